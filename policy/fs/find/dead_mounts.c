/*
 * Finding dead mounts. Runs outside. A call that waits for such a mount ends only when its
 * process is killed, so a child makes the calls, and only for folders on another file system.
 */
#include "policy/fs/find/dead_mounts.h"

#include <linux/openat2.h>
#include <poll.h>
#include <signal.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/spawn.h"

#define PATIENCE_MS 2000
/* Once one folder is dead, the next are likely on the same mount. */
#define LATER_PATIENCE_MS 500
/* A sandbox can name a dead path again and again. For a while after one, the wait is brief. */
#define WARY_MS 60000
#define WARY_PATIENCE_MS 100
#define KILLED_MAX 16

/* Probes that were killed. The kernel may hold one until the server answers. */
static VEC(pid_t) killed;

static bool crosses_mount(int dir, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_XDEV };
	auto_close int fd = (int)syscall(SYS_openat2, dir, *path ? path : ".", &how, sizeof(how));

	return fd < 0 && errno == EXDEV;
}

/* The file system that `path` is on, if the kernel can tell without asking one; else 0. */
static dev_t cached_device(const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_CACHED };
	auto_close int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
	struct statx st;

	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &st) == 0
	               ? makedev(st.stx_dev_major, st.stx_dev_minor)
	               : 0;
}

/* The root, the workspace and the home have answered already, or sbx would not have got here. */
static bool is_on_known_mount(const struct policy *policy, const char *entry)
{
	const char *const known[] = { policy->workspace, home_dir() };

	if (entry[0] != '/' || !crosses_mount(AT_FDCWD, entry))
		return true;
	for (size_t i = 0; i < ARRAY_LEN(known); i++) {
		const char *rest = path_below(known[i], entry);
		auto_close int dir = rest ? open(known[i], O_PATH | O_CLOEXEC) : -1;

		if (dir >= 0 && !crosses_mount(dir, rest))
			return true;
	}

	/* With /home on a partition of its own, much lies beside the home and on the same one. */
	dev_t device = cached_device(entry);
	return device && (device == cached_device(home_dir()) || device == cached_device("/"));
}

/* A byte for each folder that answers. statfs() asks the server even if all else is cached. */
static NORETURN void probe(const strings *dirs, size_t first)
{
	struct statfs unused;

	for (size_t i = first; i < dirs->len; i++) {
		statfs(dirs->at[i], &unused);
		if (!write_all(STDOUT_FILENO, "", 1))
			break;
	}
	_exit(0);
}

/* The index of the first folder from `first` on that does not answer, or the list's length. */
static size_t find_dead(const strings *dirs, size_t first, int patience_ms)
{
	int ends[2];

	if (first == dirs->len || pipe2(ends, O_CLOEXEC) < 0)
		return dirs->len;

	/* A child that cannot be killed must not hold the caller's pipes open. */
	pid_t child = child_start((struct child){ .out = ends[1] });
	if (child == 0)
		probe(dirs, first);
	close(ends[1]);

	auto_close int reports = ends[0];
	for (char byte; child > 0; first++) {
		if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = reports, .events = POLLIN }, 1,
		                            patience_ms)) == 0 &&
		    first < dirs->len) {
			kill(child, SIGKILL);
			vec_push(&killed, child);
			return first;
		}
		if (first >= dirs->len || read(reports, &byte, 1) != 1)
			break;
	}
	child_wait(child);
	return dirs->len;
}

strings dead_among(const struct policy *policy, strings dirs)
{
	strings doubtful = { 0 }, dead = { 0 };

	vec_each(dir, &dirs)
		if (!is_on_known_mount(policy, *dir))
			vec_push(&doubtful, *dir);
	for (size_t at = find_dead(&doubtful, 0, PATIENCE_MS); at < doubtful.len;
	     at = find_dead(&doubtful, at + 1, LATER_PATIENCE_MS))
		vec_push(&dead, xstrdup(doubtful.at[at]));
	vec_each(dir, &dirs)
		free((char *)*dir);
	free(dirs.at);
	free(doubtful.at);
	return dead;
}

static size_t reap_killed(void)
{
	for (size_t i = killed.len; i-- > 0;)
		if (waitpid(killed.at[i], NULL, WNOHANG) != 0)
			killed.at[i] = killed.at[--killed.len];
	return killed.len;
}

bool is_on_dead_mount(const struct policy *policy, const char *path)
{
	static int64_t wary_until;
	const strings one = { .at = &path, .len = 1 };
	bool wary = now_ms() < wary_until;

	if (is_on_known_mount(policy, path) ||
	    (reap_killed() < KILLED_MAX &&
	     find_dead(&one, 0, wary ? WARY_PATIENCE_MS : PATIENCE_MS) == one.len))
		return false;
	if (!wary)
		wary_until = now_ms() + WARY_MS;
	return true;
}

static char *without(const char *list, const char *dir)
{
	auto_free char *copy = xstrdup(list);
	struct buf kept = { 0 };
	bool any = false;

	for (char *rest = copy, *entry; (entry = strsep(&rest, ":"));) {
		if (!streq(entry, dir))
			buf_printf(&kept, "%s%s", any ? ":" : "", entry);
		any = any || !streq(entry, dir);
	}
	return buf_take(&kept);
}

static void drop(struct policy *policy, const char *dir)
{
	auto_free char *inside = without(policy_get_env(policy, "PATH"), dir);
	auto_free char *own = getenv("PATH") ? without(getenv("PATH"), dir) : NULL;

	note("'%s' does not answer, so it is left out of PATH; mend or unmount its file system",
	     dir);
	policy_set_env(policy, "PATH", inside);
	if (own)
		setenv("PATH", own, true);
}

void drop_dead_search_dirs(struct policy *policy)
{
	const char *value = policy_get_env(policy, "PATH");
	auto_free char *copy = xstrdup(value ? value : "");
	strings dirs = { 0 };

	for (char *rest = copy, *entry; (entry = strsep(&rest, ":"));)
		if (!path_below("/usr", entry) && !strings_contain(&dirs, entry))
			vec_push(&dirs, xstrdup(entry));

	strings dead = dead_among(policy, dirs);
	vec_each(dir, &dead) {
		drop(policy, *dir);
		free((char *)*dir);
	}
	free(dead.at);
}
