/* Running git on the host. Runs outside; distrusts PATH, the environment and git's config. */
#include "host/git.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/path_search.h"
#include "base/spawn.h"
#include "base/text/units.h"
#include "confine/landlock.h"
#include "git/keys.h"

#define SECONDS_MAX 600
#define OUTPUT_MAX ((size_t)1 << 30)
#define MEMORY_MAX ((uint64_t)2 << 30)
#define ERROR_MAX 1000

static const char *const fixed_settings[][2] = {
	{ "core.hooksPath", "/dev/null" },
	{ "core.fsmonitor", "" },
	{ "core.alternateRefsCommand", ":" },
	{ "core.splitIndex", "false" },
	{ "submodule.recurse", "false" },
	{ "log.showSignature", "false" },
	{ "gc.auto", "0" },
	{ "maintenance.auto", "false" },
	{ "core.filesRefLockTimeout", "10000" },
	{ "core.packedRefsTimeout", "10000" },
	/* These keep honest work within MEMORY_MAX. */
	{ "core.bigFileThreshold", "64m" },
	{ "pack.windowMemory", "128m" },
	{ "pack.threads", "4" },
};

static const char *const fixed_variables[] = {
	("PATH=" SYSTEM_PATH),  "LC_ALL=C",
	"GIT_NO_LAZY_FETCH=1",  "GIT_NO_REPLACE_OBJECTS=1",
	"GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0",
	"GIT_EDITOR=:",
};

static const char *const passed_variables[] = { "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL" };

static char last_error[ERROR_MAX];

const char *git_error(void)
{
	return last_error;
}

const char *next_field(const struct buf *output, size_t *at)
{
	const char *field = *at < output->len ? output->data + *at : "";

	*at += strlen(field) + 1;
	return field;
}

bool git_fail(const char *format, ...)
{
	char text[sizeof(last_error)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	memcpy(last_error, text, strlen(text) + 1);
	return false;
}

static int fail(const char *reason)
{
	git_fail("%s", reason);
	return -1;
}

static bool refuse_link(const char *path)
{
	return git_fail("git would write through a symlink, at or above '%.400s'; remove that link",
	                path);
}

static bool is_free_of_links(const char *path)
{
	auto_dir DIR *dir = list_beneath(AT_FDCWD, path);

	if (!dir && errno == ELOOP)
		return refuse_link(path);
	if (!dir && errno != ENOENT && errno != ENOTDIR)
		return git_fail("cannot read '%.400s': %s", path, strerror(errno));
	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *child = path_join(path, entry->d_name);
		struct stat st;

		if ((entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
		    lstat(child, &st) == 0 && S_ISLNK(st.st_mode))
			return refuse_link(child);
	}
	return true;
}

bool git_may_write(const char *dir, const char *const *names)
{
	for (; *names; names++) {
		auto_free char *path = path_join(dir, *names);

		if (!is_free_of_links(path))
			return false;
	}
	return true;
}

static const char *find_git(void)
{
	static char *found;
	auto_free char *dirs = xasprintf(SYSTEM_PATH ":%s/.nix-profile/bin", home_dir());

	if (!found)
		found = search_program(dirs, "git");
	return found;
}

/* Settings go in the environment, where a key may hold any character. */
static void add_setting(strings *env, size_t *count, const char *key, const char *value)
{
	vec_push(env, xasprintf("GIT_CONFIG_KEY_%zu=%s", *count, key));
	vec_push(env, xasprintf("GIT_CONFIG_VALUE_%zu=%s", *count, value));
	++*count;
}

static char **environment(const struct git *git, const struct buf *programs)
{
	strings env = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_LEN(fixed_variables); i++)
		vec_push(&env, fixed_variables[i]);
	for (size_t i = 0; i < ARRAY_LEN(passed_variables); i++) {
		const char *value = getenv(passed_variables[i]);

		if (value && value[0] == '/')
			vec_push(&env, xasprintf("%s=%s", passed_variables[i], value));
	}
	/* A partial clone would fetch, through ssh or a helper. */
	vec_push(&env, xasprintf("GIT_ALLOW_PROTOCOL=%s", git->protocols ? git->protocols : ""));
	/* Named outright, so that git never looks for a repository. */
	vec_push(&env, xasprintf("GIT_DIR=%s", git->git_dir ? git->git_dir : "/dev/null"));
	if (git->work_tree)
		vec_push(&env, xasprintf("GIT_WORK_TREE=%s", git->work_tree));
	if (git->index)
		vec_push(&env, xasprintf("GIT_INDEX_FILE=%s", git->index));
	if (git->objects)
		vec_push(&env, xasprintf("GIT_OBJECT_DIRECTORY=%s", git->objects));
	for (const char *const *entry = git->env; entry && *entry; entry++)
		vec_push(&env, *entry);

	for (size_t i = 0; i < ARRAY_LEN(fixed_settings); i++)
		add_setting(&env, &count, fixed_settings[i][0], fixed_settings[i][1]);
	/* An empty value turns off a filter, its `required` and a hook's events. */
	for (size_t at = 0; at < programs->len;)
		add_setting(&env, &count, next_field(programs, &at), "");
	vec_push(&env, xasprintf("GIT_CONFIG_COUNT=%zu", count));
	vec_push(&env, (const char *)NULL);
	return (char **)env.at;
}

static uint64_t file_max(const struct git *git)
{
	return git->file_max ? git->file_max : OUTPUT_MAX;
}

static bool lower_limit(int resource, uint64_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return false;
	if (limit.rlim_cur > most)
		limit.rlim_cur = (rlim_t)most;
	return setrlimit(resource, &limit) == 0;
}

/* A few small objects can stand for a tree or a file of any size. */
static bool limit_git(const struct git *git)
{
	/* The write then fails, and git removes its lock files. */
	signal(SIGXFSZ, SIG_IGN);
	return lower_limit(RLIMIT_DATA, MEMORY_MAX) && lower_limit(RLIMIT_FSIZE, file_max(git));
}

static void allow(int ruleset, const char *path, unsigned rights)
{
	auto_close int fd = open_beneath(AT_FDCWD, path, O_PATH, 0);

	if (fd >= 0)
		landlock_allow(ruleset, fd, rights);
}

/* Alternates and included config may be anywhere, so only writing is confined. */
static void confine_git(const struct git *git)
{
	if (!landlock_abi())
		return;

	int ruleset = landlock_new();
	allow(ruleset, "/", MAY_READ | MAY_CONNECT);
	allow(ruleset, "/dev/null", MAY_WRITE);
	for (const char *const *dir = git->writes; dir && *dir; dir++)
		allow(ruleset, *dir, MAY_WRITE | MAY_CREATE);
	landlock_enforce(ruleset);
}

static NORETURN void become_git(const struct git *git, const char *const *args,
                                const struct buf *programs)
{
	strings argv = { 0 };

	vec_push(&argv, "git");
	vec_push(&argv, "--no-pager");
	do
		vec_push(&argv, *args);
	while (*args++);

	signal(SIGALRM, SIG_DFL);
	alarm(git->seconds ? git->seconds : SECONDS_MAX);
	confine_git(git);
	if (limit_git(git) && (!git->work_tree || chdir(git->work_tree) == 0))
		execve(find_git(), (char **)argv.at, environment(git, programs));
	dprintf(STDERR_FILENO, "cannot run git: %s", strerror(errno));
	_exit(EXIT_NOT_EXECUTABLE);
}

/* Files in memory, unlike pipes, never make either side wait for the other. */
static int memory_file(const struct buf *content)
{
	auto_close int fd = memfd_create("git", MFD_CLOEXEC);

	if (content && (!write_all(fd, content->data, content->len) || lseek(fd, 0, SEEK_SET) < 0))
		return -1;
	return take_fd(&fd);
}

static void keep_complaint(int fd)
{
	ssize_t len = pread(fd, last_error, sizeof(last_error) - 1, 0);

	while (len > 0 && last_error[len - 1] == '\n')
		len--;
	last_error[len > 0 ? len : 0] = '\0';
	for (char *at = last_error; (at = strchr(at, '\n'));)
		*at = ' ';
	if (len <= 0)
		fail("git failed");
}

static void name_limit(const struct git *git)
{
	if (strstr(last_error, strerror(EFBIG)))
		git_fail("git would write a file over the limit of %s",
		         size_text(file_max(git)).text);
	else if (strcasestr(last_error, "out of memory") || strstr(last_error, strerror(ENOMEM)))
		git_fail("git ran out of memory, of which it gets %s", size_text(MEMORY_MAX).text);
}

static const int ending_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
static volatile sig_atomic_t caught_signal, git_to_kill;

static void on_ending_signal(int number)
{
	int saved = errno;

	caught_signal = number;
	if (git_to_kill)
		kill(git_to_kill, SIGKILL);
	errno = saved;
}

/* Signals that are ignored, blocked or handled would not end sbx, and are left as they are. */
static void swap_handlers(sighandler_t from, sighandler_t to)
{
	for (size_t i = 0; i < ARRAY_LEN(ending_signals); i++) {
		struct sigaction now;

		if (sigaction(ending_signals[i], NULL, &now) == 0 && now.sa_handler == from)
			signal(ending_signals[i], to);
	}
}

/*
 * Start git and wait for it. A signal that ends sbx meanwhile takes effect once git is gone, so
 * that whoever waits for sbx finds the repository at rest.
 */
static int run_to_end(const struct git *git, const char *const *args, const struct buf *programs,
                      struct child child)
{
	swap_handlers(SIG_DFL, on_ending_signal);

	pid_t pid = child_start(child);
	if (pid == 0)
		become_git(git, args, programs);
	git_to_kill = pid > 0 && child.dies_with_parent ? pid : 0;
	if (caught_signal)
		on_ending_signal(caught_signal);

	int status = child_wait(pid);
	int saved = errno;

	git_to_kill = 0;
	swap_handlers(on_ending_signal, SIG_DFL);
	if (caught_signal)
		raise(caught_signal);
	errno = saved;
	return status;
}

static int spawn(const struct git *git, const char *const *args, const struct buf *programs,
                 struct buf *output)
{
	auto_close int in = memory_file(git->input);
	auto_close int out = memory_file(NULL);
	auto_close int err = memory_file(NULL);
	struct child child = {
		.in = git->input_fd ? git->input_fd : in,
		.out = git->output_fd ? git->output_fd : out,
		.err = err,
		.own_session = true,
		/* A git that is killed while it writes the repository can leave a lock file. */
		.dies_with_parent = !git->writes || git->writes_drafts,
	};

	if (in < 0 || out < 0 || err < 0)
		return fail(strerror(errno));

	int status = run_to_end(git, args, programs, child);
	if (status < 0 ||
	    (output && (lseek(out, 0, SEEK_SET) < 0 || !read_all(out, OUTPUT_MAX, output))))
		return fail(strerror(errno));
	if (WIFSIGNALED(status))
		return fail(WTERMSIG(status) == SIGALRM ? "git took too long" : "git was killed");
	if (status) {
		keep_complaint(err);
		name_limit(git);
	}
	return WEXITSTATUS(status);
}

/*
 * The GIT_KEY_DISABLED keys that are set, each followed by a NUL. The config chooses part of their
 * names, so they must be looked up. NULL if git cannot tell.
 */
static const struct buf *find_programs(const char *git_dir)
{
	static struct known {
		char *git_dir;
		struct buf keys;
	} recent[2]; /* a worktree's directory and the common one */
	static size_t next;

	for (size_t i = 0; i < ARRAY_LEN(recent); i++)
		if (recent[i].git_dir && streq(recent[i].git_dir, git_dir))
			return &recent[i].keys;

	auto_buf struct buf keys = { 0 };
	int status = spawn(&(struct git){ .git_dir = git_dir },
	                   WORDS("config", "-z", "--name-only", "--get-regexp", "."),
	                   &(struct buf){ 0 }, &keys);
	if (status != 0 && status != 1)
		return NULL;

	struct known *slot = &recent[next++ % ARRAY_LEN(recent)];
	free(slot->git_dir);
	slot->git_dir = xstrdup(git_dir);
	buf_truncate(&slot->keys, 0);
	for (size_t at = 0; at < keys.len;) {
		const char *key = next_field(&keys, &at);

		if (git_key_is(key, GIT_KEY_DISABLED))
			buf_add(&slot->keys, key, strlen(key) + 1);
	}
	return &slot->keys;
}

int git_run(const struct git *git, const char *const *args, struct buf *output)
{
	if (!find_git())
		return fail("git is not installed in a system folder such as /usr/bin");

	const struct buf *programs = find_programs(git->git_dir ? git->git_dir : "/dev/null");
	return programs ? spawn(git, args, programs, output) : -1;
}

pid_t git_start(const struct git *git, const char *const *args, int socket)
{
	const struct buf *programs = find_git() ? find_programs(git->git_dir) : NULL;
	struct child child = {
		.in = socket, .out = socket, .own_session = true, .dies_with_parent = true
	};
	pid_t pid = programs ? child_start(child) : -1;

	if (pid == 0)
		become_git(git, args, programs);
	return pid;
}

char *git_text(const struct git *git, const char *const *args)
{
	auto_buf struct buf output = { 0 };

	if (git_run(git, args, &output) != 0)
		return NULL;
	if (output.len && output.data[output.len - 1] == '\n')
		buf_truncate(&output, output.len - 1);
	return buf_take(&output);
}

bool git_list_refs(const char *git_dir, const char *const *patterns, ref_list *list)
{
	strings args = { 0 };

	vec_push(&args, "for-each-ref");
	vec_push(&args, "--format=%(objectname) %(refname) %(symref)");
	do
		vec_push(&args, *patterns);
	while (*patterns++);

	auto_free char *text = git_text(&(struct git){ .git_dir = git_dir }, args.at);
	free(args.at);
	if (text)
		refs_parse(text, list);
	return text != NULL;
}
