/*
 * The login process. It holds the real tokens, so that the monitor, which init copies, never does.
 * It outlives a killed sbx, to save the reply to a refresh that is under way. It distrusts the
 * gateway, whose questions have a fixed form.
 */
#include "net/login/main.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "net/confine_service.h"
#include "net/login/confine.h"
#include "net/login/document.h"

#define DETAILS_POLL_MS 100
#define STRANDED_TEXT_MAX 400

static struct login_store *stores;
static const logins *sections_of_run;

static void name_stranded(const struct login_file *file, json_t *document,
                          const struct login *login)
{
	auto_buf struct buf names = { 0 };
	const char *member;
	json_t *value;

	json_object_foreach(document, member, value)
	{
		if (names.len < STRANDED_TEXT_MAX &&
		    document_strands(document, member, sections_of_run, login->inside))
			buf_printf(&names, "%s%.80s", names.len ? ", " : "", member);
	}
	if (!names.len)
		return;

	auto_free char *shown = path_for_user(file->path);
	auto_free char *line = xasprintf("login.%s.ignore=%s", login->name, names.data);
	auto_free char *word = shell_quote(line);
	note("'%s' has a login for %s, which stays outside until the profile has a [login] section "
	     "for it; to silence this, add: --set %s",
	     shown, names.data, word);
}

static void name_unknown_form(struct login_file *file, const struct login *login)
{
	json_t *document = login_file_read(file);
	const char *member = document_unknown_member(document, sections_of_run, login->inside);

	if (!file->problem && !member) {
		if (!file->is_own)
			name_stranded(file, document, login);
		return;
	}

	auto_free char *shown = path_for_user(file->path);
	auto_free char *why = file->problem ? xstrdup(file->problem)
	                                    : xasprintf("it has '%.40s', and no token at %s",
	                                                member, login->tokens[TOKEN_ACCESS]);
	say("'%s' stays outside, since sbx does not know its form: %s; to log in inside instead, "
	    "where the login is readable, add: --set login.%s.relay=no",
	    shown, why, login->name);
}

static struct login_survey survey(void)
{
	struct login_survey found = { 0 };
	struct tokens tokens;

	for (size_t i = 0; i < sections_of_run->len; i++) {
		struct login_store *store = &stores[i];

		if (login_at(sections_of_run, store->login->inside) == store->login) {
			name_unknown_form(&store->host, store->login);
			name_unknown_form(&store->own, store->login);
		}
		store_adopt_key(store);

		const struct login_file *file = store_find(store, &tokens);
		found.present |= (uint32_t)(file != NULL) << i;
		found.of_host |= (uint32_t)(file == &store->host) << i;
	}
	return found;
}

/* False once the gateway has gone, or has sent what is no question. */
static bool answer(int gateway)
{
	static struct login_question question;
	static struct login_answer reply;
	auto_buf struct buf text = { 0 };
	ssize_t got = TEMP_FAILURE_RETRY(recv(gateway, &question, sizeof(question), 0));

	if (got < (ssize_t)offsetof(struct login_question, tokens) ||
	    question.login >= sections_of_run->len || (unsigned)question.kind > LOGIN_CANCEL ||
	    (question.kind == LOGIN_STORE && got != sizeof(question)))
		return false;
	question.generation.hex[GENERATION_LEN] = '\0';
	for (size_t kind = 0; kind < TOKEN_KINDS; kind++)
		question.tokens.text[kind][TOKEN_MAX] = '\0';
	reply.outcome = store_answer(&stores[question.login], &question, &text);
	snprintf(reply.text, sizeof(reply.text), "%s", buf_str(&text));
	return send(gateway, &reply, offsetof(struct login_answer, text) + strlen(reply.text) + 1,
	            MSG_NOSIGNAL) > 0;
}

/* Returns how long it may be until the next call, or -1. */
static int tend(void)
{
	int wait_ms = -1;

	for (size_t i = 0; i < sections_of_run->len; i++) {
		login_lock_touch(&stores[i].lock);
		if (stores[i].awaits_details)
			store_take_details(&stores[i]);
		if (stores[i].awaits_details)
			wait_ms = DETAILS_POLL_MS;
		else if (stores[i].lock.held && wait_ms < 0)
			wait_ms = LOCK_TOUCH_MS;
	}
	return wait_ms;
}

void login_main(const logins *all, struct login_store *all_stores, int control, int gateway)
{
	const int kept[] = { control, gateway };
	char byte;

	sections_of_run = all;
	stores = all_stores;
	/* The first use reads the environment, which is about to be wiped. */
	home_real();
	confinement_detach("sbx-login", kept, ARRAY_LEN(kept), (const char *[]){ NULL });
	prctl(PR_SET_PDEATHSIG, 0);

	int null = open("/dev/null", O_RDWR);
	login_confine(stores, all->len);

	struct login_survey found = survey();
	if (!write_all(control, &found, sizeof(found)) || read(control, &byte, 1) != 1)
		_exit(0);
	for (size_t i = 0; i < all->len; i++) {
		store_show(&stores[i]);
		store_choose(&stores[i]);
	}

	/* A caller that reads sbx's output to its end must not wait for this process. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	write_all(control, &byte, 1);

	while (poll(&(struct pollfd){ gateway, POLLIN }, 1, tend()) <= 0 || answer(gateway))
		continue;
	for (size_t i = 0; i < all->len; i++)
		store_unlock(&stores[i]);
	tend();
	for (size_t i = 0; i < all->len; i++) {
		auto_free char *notice = store_notice_logout(&stores[i]);

		if (notice)
			send(control, notice, strlen(notice), MSG_NOSIGNAL | MSG_DONTWAIT);
	}
	_exit(0);
}
