/* Refreshing and keeping a login. Runs in the login process; distrusts the local file. */
#include "net/login/store.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/path.h"
#include "net/login/document.h"
#include "policy/fs/view.h"

/* Another's refresh is of no use if its token has less than this left. */
#define USEFUL_LIFE_MS 60000

struct login_file *store_find(struct login_store *store, struct tokens *tokens)
{
	if (document_read(login_file_read(&store->host), store->login, tokens))
		return &store->host;
	return document_read(login_file_read(&store->own), store->login, tokens) ? &store->own
	                                                                         : NULL;
}

static enum login_outcome refuse(struct buf *text, const char *format, ...) PRINTF(2);

static enum login_outcome refuse(struct buf *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buf_vprintf(text, format, args);
	va_end(args);
	return LOGIN_REFUSED;
}

/* A path in the folder of sbx's own file, named after `file`. The caller frees it. */
static char *own_path_for(const struct login_store *store, const struct login_file *file,
                          const char *suffix)
{
	auto_free char *folder = path_parent(store->own.path);
	auto_free char *name = name_for_path(file->path);

	return file == &store->own ? xasprintf("%s%s", file->path, suffix)
	                           : xasprintf("%s/%s%s", folder, name, suffix);
}

/* The lock of sbx's own file is the one that work/shared.c takes. */
static bool lock(struct login_store *store, struct login_file *file)
{
	static const strings none;
	auto_free char *path = own_path_for(store, file, ".lock");

	if (!login_lock_take(&store->lock, path, file == &store->host ? &store->lock_files : &none,
	                     file == &store->host ? &store->lock_folders : &none))
		return false;
	store->target = file;
	login_file_reread(&store->host);
	login_file_reread(&store->own);
	return true;
}

void store_unlock(struct login_store *store)
{
	if (store->target)
		login_file_release(store->target);
	login_lock_release(&store->lock);
	json_decref(store->before);
	store->before = NULL;
	store->target = NULL;
}

static enum login_outcome cannot_lock(const struct login_store *store, struct buf *text)
{
	if (errno == EAGAIN)
		return LOGIN_BUSY;
	return refuse(text, "cannot lock [login %s]: %s", store->login->name, strerror(errno));
}

static bool mark_unseen(const struct login_store *store)
{
	auto_free char *path = own_path_for(store, &store->own, SHARED_UNSEEN);
	auto_close int fd = open_beneath(AT_FDCWD, path, O_WRONLY | O_CREAT, 0600);

	return fd >= 0;
}

/* A token is spent only when its successor has somewhere to go. */
static enum login_outcome reserve(struct login_store *store, struct buf *text)
{
	auto_free char *shown = path_for_user(store->target->path);

	if (!login_file_reserve(store->target))
		return refuse(text,
		              "new tokens could not be saved in '%s' (%s), so none are asked for",
		              shown, strerror(errno));
	store->before = json_deep_copy(store->target->document);
	return LOGIN_DONE;
}

static void write_reply(const struct login_store *store, json_t *document, struct buf *text)
{
	json_auto_t *reply = document_reply(document, store->login, date_ms());

	oauth_write(reply, false, text);
}

static bool has_moved_on(const struct tokens *tokens, const struct generation *asked)
{
	return !streq(generation_of(tokens).hex, asked->hex) &&
	       (!tokens->expires || tokens->expires - date_ms() > USEFUL_LIFE_MS);
}

static enum login_outcome absent(const struct login_store *store, struct buf *text)
{
	auto_free char *shown = path_for_user(store->login->file);

	return refuse(text, "'%s' holds no login now; log in again", shown);
}

static enum login_outcome begin_refresh(struct login_store *store, const struct generation *asked,
                                        struct buf *text)
{
	struct tokens tokens;
	struct login_file *file = store_find(store, &tokens);

	if (file && !has_moved_on(&tokens, asked)) {
		if (!lock(store, file))
			return cannot_lock(store, text);
		/* Whoever had the lock before may have refreshed, or logged in or out. */
		if (store_find(store, &tokens) != file)
			return LOGIN_BUSY;
	}
	if (!file)
		return absent(store, text);
	if (has_moved_on(&tokens, asked)) {
		write_reply(store, file->document, text);
		return LOGIN_FRESH;
	}
	if (!*tokens.text[TOKEN_REFRESH])
		return refuse(text, "[login %s] has no refresh token", store->login->name);

	int64_t *oldest = &store->refreshed_at[store->refreshes % REFRESHES_MAX];
	if (llabs(date_ms() - *oldest) < REFRESHES_MINUTES * INT64_C(60000))
		return refuse(text,
		              "[login %s] has had %d refreshes in %d minutes; try again later",
		              store->login->name, REFRESHES_MAX, REFRESHES_MINUTES);
	if (reserve(store, text) != LOGIN_DONE)
		return LOGIN_REFUSED;
	*oldest = date_ms();
	store->refreshes++;
	buf_puts(text, tokens.text[TOKEN_REFRESH]);
	return LOGIN_DONE;
}

static struct login_file *find_rival(const struct login_store *store)
{
	struct tokens tokens;

	vec_each(other, &store->rivals)
		if (store_find(*other, &tokens))
			return store_find(*other, &tokens);
	return NULL;
}

/* Code inside could bring an account of its own, and later runs would then work under that. */
static enum login_outcome begin_login(struct login_store *store, struct buf *text)
{
	struct tokens tokens;

	if (store->rival)
		return refuse(text, "no login is made while $%s is set; start sbx without it",
		              store->rival);
	if (!lock(store, &store->own))
		return cannot_lock(store, text);

	struct login_file *file = store_find(store, &tokens);
	file = file ?: find_rival(store);

	auto_free char *own = path_for_user(file ? file->path : store->own.path);
	if (file && !file->is_own)
		return refuse(text, "a login made inside cannot replace yours; log in outside");
	if (file || store->own.problem)
		return refuse(
			text,
			"a login made inside cannot replace an earlier one; log in outside, or "
			"first run there: rm %s",
			own);
	return reserve(store, text);
}

/*
 * Whether the new pair follows from what the file holds. A program that takes no lock may have
 * logged out or in meanwhile, which stands; or lost a race for the token and blanked it.
 */
static bool still_applies(const struct login_store *store, json_t *document)
{
	const char *field = store->login->tokens[TOKEN_REFRESH];
	const char *spent = json_string_value(field_get(store->before, field));
	const char *now = json_string_value(field_get(document, field));

	return now && spent && (!*now || streq(now, spent));
}

static enum login_outcome rescue(const struct login_store *store, json_t *document,
                                 struct buf *text)
{
	const char *cause = strerror(errno);
	auto_free char *path = own_path_for(store, store->target, ".rescued");

	if (!login_file_save(&(struct login_file){ .path = path }, document, true))
		return refuse(text, "cannot save the new tokens in '%s': %s; log in again",
		              store->target->path, cause);
	return refuse(text, "cannot save the new tokens in '%s': %s; copy '%s' there",
	              store->target->path, cause, path);
}

static enum login_outcome finish(struct login_store *store, const struct tokens *fresh,
                                 struct buf *text)
{
	struct login_file *file = store->target;
	struct tokens tokens;
	bool is_new = !document_read(store->before, store->login, &tokens);
	json_t *current = login_file_reread(file);
	/* The file is still there, and what it holds cannot be read. */
	bool damaged = file->seen.st_ino && !json_object_size(current);
	json_auto_t *document = json_deep_copy(damaged ? store->before : current);

	if (!document)
		document = json_object();
	if (is_new || still_applies(store, document)) {
		document_update(document, store->login, fresh, date_ms());
		login_file_release(file);
		if ((file->is_own && !mark_unseen(store)) || !login_file_save(file, document, true))
			return rescue(store, document, text);
	}
	if (!document_read(document, store->login, &tokens))
		return absent(store, text);
	store->awaits_details |= is_new;
	write_reply(store, document, text);
	return LOGIN_DONE;
}

enum login_outcome store_answer(struct login_store *store, const struct login_question *question,
                                struct buf *text)
{
	enum login_outcome outcome = LOGIN_DONE;
	struct tokens tokens;

	switch (question->kind) {
	case LOGIN_USE:
		if (!store_find(store, &tokens))
			return absent(store, text);
		buf_puts(text, tokens.text[TOKEN_ACCESS]);
		return LOGIN_DONE;
	case LOGIN_REFRESH:
	case LOGIN_CREATE:
		if (store->lock.held)
			return LOGIN_BUSY;
		outcome = question->kind == LOGIN_CREATE
		                  ? begin_login(store, text)
		                  : begin_refresh(store, &question->generation, text);
		if (outcome == LOGIN_DONE)
			return outcome;
		break;
	case LOGIN_STORE:
		outcome = store->target ? finish(store, &question->tokens, text)
		                        : refuse(text, "no tokens were asked for");
		break;
	case LOGIN_CANCEL:
		break;
	}
	store_unlock(store);
	return outcome;
}

void store_take_details(struct login_store *store)
{
	const struct login *login = store->login;
	json_t *local = login_file_read(&store->local);
	const char *access = json_string_value(field_get(local, login->tokens[TOKEN_ACCESS]));
	struct generation written;
	struct tokens tokens;

	if (store->lock.held || !stand_in_read(access, login, TOKEN_ACCESS, &written) ||
	    !lock(store, &store->own))
		return;
	if (document_read(store->own.document, login, &tokens) &&
	    streq(generation_of(&tokens).hex, written.hex)) {
		json_auto_t *document = json_deep_copy(store->own.document);

		store->was_shown = true;
		document_copy_kept(document, login, local);
		store->awaits_details = !login_file_save(&store->own, document, true);
	}
	store_unlock(store);
}

void store_adopt_key(struct login_store *store)
{
	const struct login *login = store->login;
	struct tokens typed, tokens;

	if (login->tokens[TOKEN_REFRESH] || store->rival || store_find(store, &tokens) ||
	    find_rival(store) || !document_read(login_file_read(&store->local), login, &typed) ||
	    !lock(store, &store->own))
		return;
	if (!store_find(store, &tokens) && !store->own.problem) {
		json_auto_t *document =
			store->own.document ? json_deep_copy(store->own.document) : json_object();

		document_copy_login(document, login, store->local.document);

		auto_free char *own = path_for_user(store->own.path);
		if (login_file_save(&store->own, document, true))
			note("a key that was saved inside now serves all repositories as [login "
			     "%s]; "
			     "if it is not yours, run: rm %s",
			     login->name, own);
	}
	store_unlock(store);
}

/* Keep what the local file holds where the sandbox cannot read it. */
static bool set_aside(const struct login_store *store)
{
	auto_free char *path = own_path_for(store, &store->local, ".replaced");
	auto_free char *folder = path_parent(path);
	auto_close int dir = mkdirs_beneath(AT_FDCWD, folder, 0700);
	auto_buf struct buf text = { 0 };

	/* What sbx cannot read is no login of the program's, but may be in the way of one. */
	if (!read_file(AT_FDCWD, store->local.path, LOGIN_FILE_MAX, &text))
		return login_file_move_aside(&store->local);
	return replace_file_durably(dir, path_name(path), buf_str(&text), text.len, 0600);
}

void store_show(struct login_store *store)
{
	struct tokens tokens, found;
	struct login_file *source = store_find(store, &tokens);
	const char *sign = store->local.sign;

	/* Without a login there is at most a stand-in to remove, so a large file stays unparsed. */
	if (source)
		store->local.sign = NULL;

	json_t *local = login_file_reread(&store->local);
	json_auto_t *shown = local ? json_deep_copy(local) : json_object();

	store->local.sign = sign;
	store->was_shown = source;
	document_show(shown, store->login, source ? source->document : NULL);

	/* A [secret]'s stand-in that was stored as a key, and shared, serves a new repository too.
	 */
	const char *key = json_string_value(
		field_get(store->own.document, store->login->tokens[TOKEN_ACCESS]));
	if (!source && !local && key && skip_prefix(key, "sbx-stand-in"))
		document_copy_login(shown, store->login, store->own.document);
	if (local ? json_equal(local, shown) : !json_object_size(shown))
		return;

	/* It may hold a login that exists nowhere else. */
	bool unique = store->local.problem ||
	              (document_read(local, store->login, &found) &&
	               !streq(found.text[TOKEN_ACCESS], tokens.text[TOKEN_ACCESS]));
	bool empty = !json_object_size(shown);
	if ((unique && !set_aside(store)) ||
	    !(empty ? login_file_remove(&store->local)
	            : login_file_save(&store->local, shown, false)))
		die("cannot write the stand-ins of [login %s] to '%s': %s; remove that file",
		    store->login->name, store->local.path, strerror(errno));
}

/* If this fails, the program only asks its question again. */
void store_choose(struct login_store *store)
{
	struct tokens tokens;
	const struct login_file *source = store->choices.path ? store_find(store, &tokens) : NULL;

	if (!source)
		return;

	json_t *current = login_file_read(&store->choices);
	json_auto_t *chosen = current ? json_deep_copy(current) : json_object();
	if (!store->choices.problem && (source->is_own || store->was_chosen) &&
	    document_set_default(chosen, store->login->choice))
		login_file_save(&store->choices, chosen, false);
	store->was_chosen = document_has(chosen, store->login->choice);
}

char *store_notice_logout(struct login_store *store)
{
	struct login_file local = { .path = store->local.path };
	struct tokens tokens;

	/* A file with a sign may be large, and is not parsed again for this. */
	if (!store->was_shown || store->local.sign)
		return NULL;

	json_auto_t *document = login_file_read(&local);
	if (local.problem ||
	    json_string_length(field_get(document, store->login->tokens[TOKEN_ACCESS])))
		return NULL;

	const struct login_file *source = store_find(store, &tokens);
	if (!source)
		return NULL;
	store_choose(store);

	auto_free char *word = shell_quote(source->path);
	return xasprintf("logging out inside does not end [login %s], and the next run has it "
	                 "again; to end it, %s%s",
	                 store->login->name, source->is_own ? "run: rm " : "log out outside",
	                 source->is_own ? word : "");
}
