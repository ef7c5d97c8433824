/*
 * Reading the refs of one side of a review. Runs outside; distrusts every held name and byte, and
 * follows no symlink.
 */
#include "work/review/git/refstore.h"

#include "base/path.h"
#include "state/words.h"
#include "work/review/git/reflog.h"
#include "work/review/git/reftable.h"
#include "work/review/git/start.h"

/* In the record of the start: "loose NAME VALUE" and "stash MESSAGE OBJECT" lines. */
#define LOOSE_LIST "loose"
/* In the review's folder. */
#define REF_DRAFT "ref-draft"

void ref_store_free(struct ref_store *store)
{
	refs_free(&store->loose);
	refs_free(&store->packed);
	refs_free(&store->stashes);
}

static void read_loose(const char *dir, const char *name, ref_list *list);

static void read_folder(const char *dir, const char *name, DIR *folder, ref_list *list)
{
	if (is_opaque(dirfd(folder)))
		refs_add(list, name, "");
	for (struct dirent *entry; (entry = next_entry(folder));) {
		auto_free char *child = xasprintf("%s/%s", name, entry->d_name);

		/* Git passes over other names too. This also bounds the depth. */
		if (is_ref_name(child))
			read_loose(dir, child, list);
	}
}

/* Add the ref `name`, or all that are beneath it. */
static void read_loose(const char *dir, const char *name, ref_list *list)
{
	auto_free char *value = refs_read_file(dir, name);
	int error = errno;
	auto_free char *path = path_join(dir, name);
	struct side side;

	if (value) {
		refs_add(list, name, value);
		return;
	}
	if (error == ENOENT)
		return;

	auto_dir DIR *folder = list_beneath(AT_FDCWD, path);
	if (folder)
		read_folder(dir, name, folder, list);
	else if (!side_read(AT_FDCWD, path, &side) || side.mode)
		refs_add(list, name, is_whiteout(&side) ? "" : REF_UNKNOWN);
}

static struct side side_in(const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	struct side side;

	side_read(AT_FDCWD, path, &side);
	return side;
}

static void read_unpacked(const char *dir, struct ref_store *store)
{
	auto_free char *log = path_join(dir, STASH_LOG);

	read_loose(dir, "refs", &store->loose);
	if (S_ISREG(side_in(dir, "HEAD").mode))
		read_loose(dir, "HEAD", &store->loose);
	refs_sort(&store->loose);
	reflog_read_stashes(log, &store->stashes);
}

static void read_packed(const char *dir, struct ref_store *store)
{
	struct side side = side_in(dir, "packed-refs");

	store->has_packed = side.mode;
	if (!is_whiteout(&side) && !refs_load(dir, "packed-refs", &store->packed))
		store->unreadable = "packed-refs";
}

static bool has_tables(const char *dir)
{
	return S_ISDIR(side_in(dir, "reftable").mode);
}

void refs_on_host(const struct review *review, const struct change *top, struct ref_store *store)
{
	*store = (struct ref_store){ 0 };
	if (has_tables(top->path)) {
		reftable_read(review, NULL, top->path, (const char *[]){ top->path, NULL }, store);
		return;
	}
	/* Git packs a ref before it deletes the file, so the files are read first. */
	read_unpacked(top->path, store);
	read_packed(top->path, store);
}

void refs_held(const struct review *review, const struct changes *changes, const struct change *top,
               struct ref_store *store)
{
	auto_free char *dir = change_held_path(top);
	auto_free char *start = start_folder(review, top->path);

	*store = (struct ref_store){ 0 };
	if (side_in(dir, "reftable").mode && has_tables(dir) != has_tables(top->path)) {
		/* The command has changed the format. */
		store->unreadable = "reftable";
	} else if (!has_tables(top->path)) {
		if (top->covers && !side_in(dir, "refs").mode)
			refs_add(&store->loose, "refs", "");
		read_unpacked(dir, store);
		read_packed(dir, store);
		store->has_packed = store->has_packed || top->covers;
	} else if (side_in(dir, REFTABLE_LIST).mode) {
		/* The held list names tables of the host's, which it may have merged away since. */
		reftable_read(review, changes, top->path,
		              (const char *[]){ dir, top->path, start, NULL }, store);
	}
}

void refs_gather_held(const struct review *review, const struct change *top)
{
	auto_free char *dir = change_held_path(top);
	auto_free char *start = start_folder(review, top->path);

	reftable_gather((const char *[]){ dir, top->path, start, NULL });
}

static bool parse_loose_list(char *rest, struct ref_store *store)
{
	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		const char *kind = take_word(&line), *name = take_word(&line);

		if (!line)
			return false;
		refs_add(streq(kind, "stash") ? &store->stashes : &store->loose, name,
		         take_word(&line));
	}
	refs_sort(&store->loose);
	return true;
}

bool refs_at_start(const struct review *review, const struct change *top, struct ref_store *store)
{
	auto_free char *dir = start_folder(review, top->path);
	auto_free char *list = dir ? path_join(dir, LOOSE_LIST) : NULL;
	auto_buf struct buf text = { 0 };

	*store = (struct ref_store){ 0 };
	if (!dir)
		return false;
	if (has_tables(dir))
		reftable_read(review, NULL, top->path, (const char *[]){ dir, NULL }, store);
	else if (read_file(AT_FDCWD, list, REFS_SIZE_MAX, &text) &&
	         parse_loose_list(text.data, store))
		read_packed(dir, store);
	else
		return false;
	return !store->unreadable;
}

static void put_refs(struct buf *out, const char *kind, const ref_list *list)
{
	vec_each(ref, list) {
		buf_puts(out, kind);
		put_word(out, ref->name);
		put_word(out, ref->object);
		buf_putc(out, '\n');
	}
}

bool refs_record(const char *git_dir, int to)
{
	auto_store struct ref_store store = { 0 };
	auto_buf struct buf text = { 0 };

	if (has_tables(git_dir))
		return reftable_copy(git_dir, to);
	read_unpacked(git_dir, &store);
	put_refs(&text, "loose", &store.loose);
	put_refs(&text, "stash", &store.stashes);
	return replace_file(to, LOOSE_LIST, buf_str(&text), text.len, 0600) &&
	       (start_copy(git_dir, "packed-refs", to) || errno == ENOENT);
}

static const char *packed_value(const struct ref_store *store, const char *name)
{
	const char *value = refs_get(&store->packed, name);

	if (value)
		return value;
	return store->unreadable && store->reftable ? REF_UNKNOWN : "";
}

const char *ref_store_value(const struct ref_store *store, const char *name)
{
	const char *loose = refs_get(&store->loose, name);

	return loose && *loose ? loose : packed_value(store, name);
}

/* Does a held entry at `name`, or above it, hide the host's file? */
static bool is_hidden(const struct ref_store *held, const char *name)
{
	auto_free char *above = xstrdup(name);

	for (char *slash; !refs_get(&held->loose, above); *slash = '\0')
		if (!(slash = strrchr(above, '/')))
			return false;
	return true;
}

bool refs_unpack_held(const struct review *review, const struct change *top,
                      const struct ref_store *held, const char *name)
{
	const char *value = refs_get(&held->packed, name);

	if (!value || held->reftable || held->unreadable || !is_ref_name(name) ||
	    is_hidden(held, name))
		return true;

	auto_free char *dir = change_held_path(top);
	auto_free char *path = path_join(dir, name);
	auto_free char *above = path_parent(path);
	auto_free char *line = xasprintf("%s\n", value);
	auto_close int folder = mkdirs_beneath(AT_FDCWD, above, 0755);
	auto_close int drafts = open_beneath(AT_FDCWD, review->dir, O_PATH | O_DIRECTORY, 0);

	/* The draft is made elsewhere, since one that a kill left among the refs would be a ref. */
	return folder >= 0 && drafts >= 0 &&
	       replace_file(drafts, REF_DRAFT, line, strlen(line), 0644) &&
	       renameat(drafts, REF_DRAFT, folder, path_name(path)) == 0;
}

const char *ref_overlay_value(const struct ref_store *held, const struct ref_store *lower,
                              const char *name)
{
	const char *loose = refs_get(&held->loose, name);

	if (loose && *loose)
		return loose;
	/* Refs that seem deleted may only have been packed. */
	if (held->unreadable)
		return ref_store_value(lower, name);

	/*
	 * A packed value that is new counts even where nothing hides the host's file: the host's
	 * own `git gc` may have removed that file before the command packed the ref.
	 */
	const char *packed = packed_value(held->has_packed ? held : lower, name);
	if (is_hidden(held, name) || !streq(packed, packed_value(lower, name)))
		return packed;
	return ref_store_value(lower, name);
}
