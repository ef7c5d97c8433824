/* The snapshot process, and the monitor's side of it. It distrusts the workspace. */
#include "work/autosave/process.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "confine/landlock.h"
#include "confine/seccomp.h"
#include "net/confine_service.h"
#include "work/autosave/watch.h"
#include "work/tree/files.h"

#include "confine/snapshot.inc"

#define PROCESS_NAME "sbx-snapshot"
#define EXPIRY_STAMP ".pruned"
#define EXPIRY_INTERVAL_S 86400

_Static_assert(sizeof(struct snapshot_report) <= PIPE_BUF, "a report is written in one piece");

static void detach_from(pid_t monitor, int output)
{
	/* This needs the process to be dumpable still. */
	override_own_modes();
	confinement_detach(PROCESS_NAME, &output, output >= 0, (const char *const[]){ NULL });
	if (getppid() != monitor)
		_exit(EXIT_REFUSED);
}

static void allow_reading(int ruleset, const char *path)
{
	auto_close int dir = path ? open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0) : -1;

	if (dir >= 0)
		landlock_allow(ruleset, dir, MAY_READ);
}

static void confine(int ruleset, int store)
{
	landlock_allow(ruleset, store, MAY_READ | MAY_WRITE | MAY_CREATE);
	/* For a file of mode 0, and for root in another user's home. */
	confinement_enforce(ruleset,
	                    CAP_TO_MASK(CAP_DAC_READ_SEARCH) | CAP_TO_MASK(CAP_DAC_OVERRIDE));
	seccomp_load_filter(snapshot_filter, ARRAY_LEN(snapshot_filter));
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
}

/* Landlock needs the store's folder to exist. */
static bool confine_for(const struct snapshot_task *task, struct snapshot_report *report)
{
	auto_snapshots struct snapshot_store *store = snapshot_open(task->scope->workspace);
	auto_free char *below = xasprintf(SNAPSHOTS_DIR "/%s", path_name(snapshot_path(store)));
	auto_close int dir = own_dir_try(DIR_STATE, below);

	if (dir < 0) {
		report->error = errno;
		snprintf(report->problem, sizeof(report->problem), "cannot make '%s': %s",
		         snapshot_path(store), strerror(errno));
		return false;
	}

	int ruleset = landlock_new();
	allow_reading(ruleset, task->scope->workspace);
	vec_each(root, &task->scope->roots)
		allow_reading(ruleset, *root);
	/* Its index tells which folders hold tracked files, also where it is no root. */
	allow_reading(ruleset, task->repo->git_dir);
	allow_reading(ruleset, task->repo->common_dir);
	confine(ruleset, dir);
	return true;
}

/* The store is closed during the wait, since an open one keeps its space from being freed. */
static void await_turn(const struct snapshot_task *task)
{
	struct snapshot_store *store = snapshot_open(task->scope->workspace);
	const struct snapshot *latest = snapshot_numbered(store, task->latest);
	strings roots = task->scope->roots, left_out = { 0 };

	vec_unshare(&roots);
	vec_push(&roots, task->scope->workspace);
	vec_each(path, &task->policy->skip)
		vec_push(&left_out, xstrdup(*path));
	for (size_t i = 0; latest && i < latest->left_out.len; i++)
		vec_push(&left_out, xstrdup(latest->left_out.at[i]));
	snapshot_close(&store);
	await_change(&roots, &left_out, task->since_ns);
	vec_each(path, &left_out)
		free((char *)*path);
	free(left_out.at);
	free(roots.at);

	int64_t left = task->due_ms - now_ms();
	if (left > 0)
		nanosleep(&(struct timespec){ left / 1000, left % 1000 * 1000000 }, NULL);
}

/* How many files of the folder `before` are missing from `after`, which may be NULL. */
static uint64_t count_deleted(struct snapshot_store *store, const struct snapshot_entry *before,
                              const struct snapshot_entry *after, bool *git_deleted)
{
	auto_snapshot_folder struct snapshot_folder old = { 0 }, new = { 0 };
	uint64_t count = 0;

	if (snapshot_same(before, after) || (after && after->state != SNAPSHOT_STORED) ||
	    !snapshot_read_folder(store, before, &old) || !snapshot_read_folder(store, after, &new))
		return 0;
	/* Git deletes many files of its own as it packs them. */
	if (snapshot_child(&old, "HEAD") && snapshot_child(&old, "objects") &&
	    snapshot_child(&old, "refs")) {
		*git_deleted |= !snapshot_child(&new, "HEAD") || !snapshot_child(&new, "objects");
		return 0;
	}
	vec_each(entry, &old) {
		const struct snapshot_entry *now = snapshot_child(&new, entry->name);

		if (S_ISDIR(entry->mode))
			count += count_deleted(store, entry, now, git_deleted);
		else
			count += !now && entry->state == SNAPSHOT_STORED;
	}
	return count;
}

static void report_deleted(struct snapshot_store *store, const struct snapshot *before,
                           const struct snapshot *after, struct snapshot_report *report)
{
	vec_each(root, &before->roots)
		report->deleted +=
			count_deleted(store, root, snapshot_child(&after->roots, root->name),
		                      &report->git_deleted);
	/* Only for a count that could be a large share, since this reads every folder. */
	if (report->deleted >= DELETED_FEW && report->deleted < DELETED_MANY)
		vec_each(root, &before->roots)
			report->files_before += count_deleted(store, root, NULL, &(bool){ false });
}

/* The flags that leave out the fewest of the largest parts, if that would be enough. */
static void suggest_skips(const struct snapshot_task *task, const struct snapshot_excess *excess,
                          struct buf *flags)
{
	uint64_t left = excess->bytes;

	for (size_t i = 0; i < SNAPSHOT_LARGEST && left > task->policy->size_max; i++) {
		const char *path = excess->largest[i].path;
		const char *inside = path ? path_below(task->scope->workspace, path) : NULL;

		/* Never advise to give up history, nor a path that --set would not take as it is.
		 */
		if (!inside || streq(inside, ".git") ||
		    streq(task->scope->workspace, task->repo->git_dir ?: "") ||
		    strpbrk(path, "$\n") || has_suffix(path, " "))
			continue;

		auto_free char *setting = xasprintf("fs.snapshot-skip=%s", path);
		auto_free char *quoted = shell_quote(setting);
		buf_printf(flags, " --set %s", quoted);
		left -= MIN(left, excess->largest[i].bytes);
	}
	if (left > task->policy->size_max)
		buf_truncate(flags, 0);
}

static void suggest_fix(const struct snapshot_task *task, const struct snapshot_excess *excess,
                        struct snapshot_report *report)
{
	auto_buf struct buf flags = { 0 };
	unsigned long long megabytes = 1;

	if (!excess->bytes)
		return;
	/* A power of two, with room to grow. */
	while (megabytes << 20 < MAX(excess->bytes, task->policy->size_max) / 4 * 5)
		megabytes *= 2;
	suggest_skips(task, excess, &flags);
	if (flags.len > sizeof(report->fix) / 4 * 3)
		buf_truncate(&flags, 0);
	snprintf(report->fix, sizeof(report->fix),
	         "%s%s%sraise the limit with --set fs.snapshot-size=%llu%c",
	         flags.len ? "leave that out with" : "", buf_str(&flags), flags.len ? ", or " : "",
	         megabytes < 1024 ? megabytes : megabytes / 1024, megabytes < 1024 ? 'M' : 'G');
}

static void take(const struct snapshot_task *task, struct snapshot_report *report)
{
	auto_snapshots struct snapshot_store *store = snapshot_open(task->scope->workspace);
	const struct snapshot_request request = {
		.kind = task->kind,
		.run = task->run,
		.note = task->repo->inside_git_dir ? SNAPSHOT_NOTE_PRIVATE : NULL,
		.roots = task->scope->roots,
		.rebuildable = task->policy->rebuildable,
		.skip = task->policy->skip,
		.bytes_max = task->policy->size_max,
		.only_if_changed = task->kind == SNAPSHOT_DURING,
	};
	struct timespec now;

	/* The clock that files' times come from. */
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	report->began_ns = nanoseconds(now);

	const struct snapshot *taken = snapshot_take(store, &request);
	if (!taken) {
		report->error = errno;
		snprintf(report->problem, sizeof(report->problem), "%s", snapshot_error(store));
		if (report->error == EFBIG)
			suggest_fix(task, snapshot_excess(store), report);
		return;
	}
	report->number = taken->number;
	report->files = taken->files;
	report->bytes = taken->bytes;
	report->added = taken->added;
	report->unread = taken->unread;
	if (task->kind == SNAPSHOT_AFTER && snapshot_numbered(store, task->first))
		report_deleted(store, snapshot_numbered(store, task->first), taken, report);
	snapshot_prune(store, (struct snapshot_limits){ .bytes = 2 * task->policy->size_max,
	                                                .count = SNAPSHOTS_KEPT_MAX,
	                                                .age_ms = SNAPSHOTS_KEPT_MS });
}

static NORETURN void serve(const struct snapshot_task *task, pid_t monitor, int output)
{
	struct snapshot_report report = { 0 };

	detach_from(monitor, output);
	if (confine_for(task, &report)) {
		if (task->kind == SNAPSHOT_DURING)
			await_turn(task);
		take(task, &report);
	}
	_exit(!write_all(output, &report, sizeof(report)));
}

bool snapshot_process_start(struct snapshot_process *process, const struct snapshot_task *task)
{
	pid_t monitor = getpid();
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;

	auto_close int input = ends[0], output = ends[1];
	pid_t pid = fork();
	if (pid == 0)
		serve(task, monitor, output);
	if (pid > 0)
		*process = (struct snapshot_process){ .pid = pid, .pipe = take_fd(&input) };
	return pid > 0;
}

struct snapshot_report snapshot_process_wait(struct snapshot_process *process)
{
	struct snapshot_report report;
	bool whole =
		TEMP_FAILURE_RETRY(read(process->pipe, &report, sizeof(report))) == sizeof(report);
	int status = child_wait(process->pid);

	close_fd(&process->pipe);
	process->pid = 0;
	if (!whole) {
		report = (struct snapshot_report){ .error = EINTR };
		snprintf(report.problem, sizeof(report.problem), "its process ended early (%s)",
		         WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "an error");
	}
	report.problem[sizeof(report.problem) - 1] = report.fix[sizeof(report.fix) - 1] = '\0';
	return report;
}

static NORETURN void expire_all(pid_t monitor)
{
	detach_from(monitor, -1);

	int stores = own_dir_try(DIR_STATE, SNAPSHOTS_DIR);
	if (stores < 0)
		_exit(EXIT_REFUSED);
	confine(landlock_new(), stores);

	strings workspaces = snapshot_workspaces();
	vec_each(workspace, &workspaces) {
		auto_snapshots struct snapshot_store *store = snapshot_open(*workspace);

		snapshot_prune(store, (struct snapshot_limits){ .age_ms = SNAPSHOTS_KEPT_MS });
	}
	_exit(0);
}

void snapshots_expire(void)
{
	auto_close int stores = own_dir_try(DIR_STATE, SNAPSHOTS_DIR);
	pid_t monitor = getpid();
	struct stat st;
	int status;

	if (stores < 0 || (fstatat(stores, EXPIRY_STAMP, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	                   llabs(time(NULL) - st.st_mtime) < EXPIRY_INTERVAL_S))
		return;
	if (replace_file(stores, EXPIRY_STAMP, "", 0, 0600) && fork_and_wait(&status))
		expire_all(monitor);
}
