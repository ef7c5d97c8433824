/*
 * The command of `sbx watch --notify`. It runs outside every sandbox, with text that a sandbox
 * chose, at times that a sandbox chose. No shell is involved.
 */
#include "cmd/watch/notify.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/path_search.h"
#include "base/spawn.h"
#include "base/text/words.h"
#include "cmd/watch/prompt.h"
#include "policy/fs/writable.h"
#include "state/receipt_read.h"

/* This many may start at once; then one for each interval. As many wait, and the rest are counted.
 */
#define BURST 5
#define INTERVAL_MS 10000
#define RUNNING_MS_MAX 60000
#define TEXT_MAX 1000

struct notice {
	char *title, *text, *input;
	size_t more; /* later ones that found no room */
};

/* One command of each kind runs at a time. */
struct lane {
	struct notice waiting[BURST];
	size_t count;
	int64_t paid_until; /* each start adds an interval */
	pid_t pid;
	int exited;
};

static struct {
	strings words; /* empty if there is no command */
	struct writable writable;
	struct lane lanes[NOTICE_KINDS];
	bool failure_told;
} self;

/* Whether the text, or a part as in "A:B" or "--config=FILE", is a path that a sandbox can write.
 */
static bool names_writable(const char *text)
{
	/* A path may itself hold some of these. */
	static const char *const separators[] = { "", ":=", ":= \t\"'" };

	for (size_t i = 0; i < ARRAY_LEN(separators); i++) {
		auto_free char *copy = xstrdup(text);

		for (char *rest = copy, *part; (part = strsep(&rest, separators[i]));)
			if (*part == '/' && sandbox_can_modify(&self.writable, part))
				return true;
	}
	return false;
}

static const char *writable_word(void)
{
	vec_each(word, &self.words)
		if (names_writable(*word))
			return *word;
	return NULL;
}

static void add_tree(const char *real)
{
	if (self.words.len && real && *real == '/' && !strings_contain(&self.writable.trees, real))
		vec_push(&self.writable.trees, xstrdup(real));
}

void notify_add_record(const json_t *record)
{
	if (streq(receipt_text(record, "event"), "grant") &&
	    streq(receipt_text(record, "kind"), "write"))
		add_tree(receipt_text(record, "rule"));
}

/* A workspace that holds the home is writable only by a grant. */
static void add_workspace(const json_t *start)
{
	const char *workspace = receipt_text(start, "workspace");

	if (!path_below(workspace, home_real()))
		add_tree(workspace);
}

void notify_add_run(const json_t *start)
{
	const json_t *paths = json_object_get(json_object_get(start, "policy"), "paths");
	const json_t *writes = json_object_get(paths, "write");

	add_workspace(start);
	for (size_t i = 0; i < json_array_size(writes); i++)
		add_tree(json_string_value(json_array_get(writes, i)));
}

/* What earlier runs left in their workspaces is still there. */
static void add_runs_on_record(void)
{
	auto_ids strings ids = receipts_ids();

	add_tree(own_dir_real(DIR_CACHE));
	add_tree(own_dir_real(DIR_STATE));
	vec_each(id, &ids) {
		auto_receipt_reader struct receipt_reader run = { 0 };

		if (!receipt_reader_open(&run, *id))
			continue;
		add_workspace(run.start);
		if (!receipts_is_live(*id))
			continue;
		notify_add_run(run.start);
		for (json_t *record; (record = receipt_reader_next(&run)); json_decref(record))
			notify_add_record(record);
	}
}

static char *find_program(const char *name)
{
	char *path = strchr(name, '/') ? xstrdup(name) : search_program(SYSTEM_PATH, name);

	if (!path)
		die("--notify: '%.200s' is not in the system's folders, and PATH is not searched; "
		    "give its absolute path",
		    name);
	if (*path != '/')
		die("--notify: '%.200s' is a relative path; give an absolute one", name);
	if (access(path, X_OK) < 0)
		die_errno("--notify: cannot run '%.200s'", name);
	return path;
}

void notify_start(const char *command)
{
	for (const char *at = command; *(at += strspn(at, " \t\n"));) {
		bool in_home = skip_prefix(at, "~/");
		auto_free char *word = shell_word(&at, " \t\n");
		auto_free char *whole = in_home ? path_join(home_dir(), word + 2) : xstrdup(word);

		vec_push(&self.words, self.words.len ? xstrdup(whole) : find_program(whole));
	}
	if (!self.words.len)
		die("--notify needs a command, as in '--notify notify-send'");
	add_runs_on_record();
	if (writable_word())
		die("--notify: a sandbox could have changed '%.200s'; keep it outside every "
		    "workspace "
		    "and write grant",
		    writable_word());
}

static NORETURN void become_command(const struct notice *notice)
{
	strings argv = self.words, env = { 0 };

	vec_push(&argv, notice->title);
	vec_push(&argv, notice->more ? xasprintf("%s (and %zu more)", notice->text, notice->more)
	                             : notice->text);
	vec_push(&argv, (const char *)NULL);
	vec_push(&env, "PATH=" SYSTEM_PATH);
	for (char **entry = environ; *entry; entry++)
		if (!skip_prefix(*entry, "PATH=") && !names_writable(*entry))
			vec_push(&env, *entry);
	vec_push(&env, (const char *)NULL);
	execve(argv.at[0], (char **)argv.at, (char **)env.at);
	_exit(EXIT_NOT_EXECUTABLE);
}

static void tell_failure(const char *how)
{
	if (self.failure_told)
		return;
	self.failure_told = true;
	prompt_clear();
	say("the command of --notify %s; this is said only once", how);
}

static void start_next(void *data);

static void on_overdue(void *data)
{
	const struct lane *lane = data;

	kill(-lane->pid, SIGKILL);
}

static void on_exited(void *data)
{
	struct lane *lane = data;
	int status = child_wait(lane->pid);

	loop_cancel(on_overdue, lane);
	loop_unwatch(lane->exited);
	close_fd(&lane->exited);
	lane->pid = 0;
	if (status != 0) {
		auto_free char *how =
			WIFEXITED(status) ? xasprintf("failed with status %d", WEXITSTATUS(status))
					  : xstrdup("was killed, or took over a minute");

		tell_failure(how);
	}
	start_next(lane);
}

static void run_command(struct lane *lane, const struct notice *notice)
{
	auto_close int input = memfd_create("notice", MFD_CLOEXEC);

	if (input < 0 || pwrite(input, notice->input, strlen(notice->input), 0) < 0) {
		tell_failure("cannot be started");
		return;
	}

	pid_t pid = child_start((struct child){ .in = input, .own_session = true });
	if (pid == 0)
		become_command(notice);
	if (pid < 0) {
		tell_failure("cannot be started");
		return;
	}
	lane->pid = pid;
	lane->exited = (int)syscall(SYS_pidfd_open, pid, 0);
	if (lane->exited < 0)
		die_errno("cannot wait for the command of --notify");
	loop_watch(lane->exited, on_exited, lane);
	loop_timer(RUNNING_MS_MAX, on_overdue, lane);
}

static void start_next(void *data)
{
	struct lane *lane = data;
	int64_t now = now_ms(), early = lane->paid_until - now - (int64_t)(BURST - 1) * INTERVAL_MS;

	if (lane->pid || !lane->count || !self.words.len)
		return;
	if (early > 0) {
		loop_timer(early, start_next, lane);
		return;
	}
	if (writable_word()) {
		prompt_clear();
		say("the command of --notify no longer runs, since a sandbox could have changed "
		    "'%s'",
		    writable_word());
		self.words.len = 0;
		return;
	}

	struct notice notice = lane->waiting[0];
	memmove(lane->waiting, lane->waiting + 1, --lane->count * sizeof(notice));
	lane->paid_until = (lane->paid_until > now ? lane->paid_until : now) + INTERVAL_MS;
	run_command(lane, &notice);
	free(notice.title);
	free(notice.text);
	free(notice.input);
}

/*
 * Desktop notifications are markup, and some senders decode backslash escapes, so those characters
 * become '?'. The record on the command's input is exact.
 */
static char *plain_text(const char *text)
{
	struct buf plain = { 0 };
	size_t len = strnlen(text, TEXT_MAX);

	escape_text(&plain, text, len);
	buf_puts(&plain, text[len] ? "..." : "");
	for (char *at = plain.data; at && (at = strpbrk(at, "<>&\\"));)
		*at = '?';
	return buf_take(&plain);
}

void notify(enum notice_kind kind, const char *title, const char *text, const json_t *record)
{
	struct lane *lane = &self.lanes[kind];

	if (!self.words.len)
		return;
	if (lane->count == BURST) {
		lane->waiting[BURST - 1].more++;
		return;
	}

	auto_free char *line = json_dumps(record, JSON_COMPACT | JSON_ENSURE_ASCII);
	lane->waiting[lane->count++] =
		(struct notice){ .title = plain_text(title),
		                 .text = plain_text(text),
		                 .input = xasprintf("%s\n", line ? line : "{}") };
	/* Not at once: the runs that have just started are heard of first. */
	loop_timer(0, start_next, lane);
}
