/*
 * The run's control group. Runs in the monitor. A group with processes cannot give controllers
 * to its children, so the new group goes beside sbx's own, or beneath it once sbx has stepped into
 * a leaf, or beneath a scope that systemd makes for the purpose. It is never made where
 * systemd has not delegated the tree, since systemd may then take its controllers away.
 */
#include "run/limits/cgroup.h"

#include <linux/magic.h>
#include <poll.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "run/limits/proc_usage.h"
#include "state/lock.h"

#define ROOT "/sys/fs/cgroup"
#define PREFIX "sbx-run-"
#define LEAF "sbx-supervisor"
#define BUSCTL "/usr/bin/busctl"
#define SYSTEM_BUS "/run/dbus/system_bus_socket"
#define SCOPE_WAIT_MS 2000
#define FILE_MAX (1 << 20)

static struct {
	char *path;
	int dir;
	pid_t job_control; /* it moves wherever the monitor does */
} self = { .dir = -1 };

static char *get(const char *group, const char *file)
{
	auto_free char *path = path_join(group, file);
	struct buf text = { 0 };

	read_file(AT_FDCWD, path, FILE_MAX, &text);
	return buf_take(&text);
}

static uint64_t get_number(const char *group, const char *file, const char *name)
{
	auto_free char *text = get(group, file);

	return number_after(text, name);
}

static bool set(const char *group, const char *file, const char *text)
{
	auto_free char *path = path_join(group, file);
	auto_close int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && write_all(fd, text, strlen(text));
}

static bool set_number(const char *group, const char *file, uint64_t number)
{
	auto_free char *text = xasprintf("%llu", (unsigned long long)number);

	return set(group, file, text);
}

/* NULL unless the host has cgroup v2 alone. */
static char *own_group(void)
{
	struct statfs fs;

	if (statfs(ROOT, &fs) < 0 || fs.f_type != CGROUP2_SUPER_MAGIC)
		return NULL;

	auto_free char *process = path_real("/proc/self");
	auto_free char *text = get(process, "cgroup");
	char *line = strstr(text, "0::/");
	if (!line || strstr(line, "/.."))
		return NULL;
	line[strcspn(line, "\n")] = '\0';
	return path_join(ROOT, line + strlen("0::/"));
}

/* `list` is the file that must name both controllers. */
static bool is_usable(const char *group, const char *list)
{
	auto_free char *controllers = get(group, list);
	auto_free char *members = path_join(group, "cgroup.procs");

	return path_below(ROOT, group) && strstr(controllers, "memory") &&
	       strstr(controllers, "pids") && access(group, W_OK) == 0 &&
	       access(members, W_OK) == 0;
}

/* The nearest group at or above `group` that is one of systemd's units, or NULL. */
static char *enclosing_unit(const char *root, const char *group)
{
	if (streq(group, root) || !path_below(root, group))
		return NULL;
	if (has_suffix(group, ".slice") || has_suffix(group, ".scope") ||
	    has_suffix(group, ".service"))
		return xstrdup(group);

	auto_free char *parent = path_parent(group);
	return enclosing_unit(root, parent);
}

static bool has_mark(const char *unit, const char *attribute)
{
	char value;

	return getxattr(unit, attribute, &value, sizeof(value)) == 1 && value == '1';
}

bool cgroup_is_delegated(const char *root, const char *group, bool under_systemd)
{
	auto_free char *unit = enclosing_unit(root, group);
	struct stat st;

	if (!unit)
		return !under_systemd;
	/* A slice is never delegated, and user@.service is delegated to the user's own systemd. */
	if (has_suffix(unit, ".slice") || skip_prefix(path_name(unit), "user@"))
		return false;
	if (has_mark(unit, "user.delegate") || has_mark(unit, "trusted.delegate"))
		return true;
	/*
	 * Older versions set no mark, but the system's manager hands a user no other unit's folder.
	 */
	return !strstr(unit, "/user@") && stat(unit, &st) == 0 && st.st_uid &&
	       st.st_uid == geteuid();
}

static bool may_manage(const char *group)
{
	return cgroup_is_delegated(ROOT, group, access("/run/systemd/system", F_OK) == 0);
}

/* Whether it holds no process but this one and, in a run, job control. */
static bool is_ours_alone(const char *group)
{
	auto_free char *members = get(group, "cgroup.procs");

	for (char *at = members; *at; at += *at == '\n') {
		long pid = strtol(at, &at, 10);

		/* A process in another PID namespace is listed as 0. */
		if (!pid || (pid != getpid() && pid != self.job_control))
			return false;
	}
	return is_usable(group, "cgroup.controllers");
}

/* A bound that the caller is under must not be left behind. */
static bool may_leave(const char *own)
{
	static const char *const bounds[] = { "memory.max", "memory.high", "cpu.max", "io.max" };

	for (size_t i = 0; i < ARRAY_LEN(bounds); i++)
		if (get_number(own, bounds[i], ""))
			return false;
	return true;
}

/* A group that can take a child as things stand, or NULL. */
static char *ready_parent(const char *own)
{
	char *parent = path_parent(own);

	if (may_leave(own) && is_usable(parent, "cgroup.subtree_control") && may_manage(parent))
		return parent;
	free(parent);
	return is_usable(own, "cgroup.subtree_control") && may_manage(own) ? xstrdup(own) : NULL;
}

/* The bus of the systemd that makes this user's scopes: for root, the system's. */
static char *manager_bus(void)
{
	return getuid() ? xasprintf("/run/user/%u/bus", getuid()) : xstrdup(SYSTEM_BUS);
}

static bool has_manager(const char *own)
{
	auto_free char *bus = manager_bus();
	auto_free char *manager =
		getuid() ? xasprintf(ROOT "/user.slice/user-%u.slice/user@%u.service", getuid(),
	                             getuid())
			 : xstrdup(ROOT "/system.slice");

	return may_leave(own) && is_usable(manager, "cgroup.controllers") &&
	       access(bus, W_OK) == 0 && access(BUSCTL, X_OK) == 0;
}

bool cgroup_available(void)
{
	auto_free char *own = own_group();
	auto_free char *parent = own ? ready_parent(own) : NULL;

	return parent || (own && ((is_ours_alone(own) && may_manage(own)) || has_manager(own)));
}

static bool ask_for_scope(const char *unit)
{
	auto_free char *bus = manager_bus();
	auto_free char *address = xasprintf("--address=unix:path=%s", bus);
	auto_free char *pid = xasprintf("%d", getpid());
	auto_free char *parent = xasprintf("%d", self.job_control);
	/* clang-format off */
	const char *argv[] = {
		BUSCTL, address, "--quiet", "--timeout=2", "call", "org.freedesktop.systemd1",
		"/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
		"StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", "3",
		"PIDs", "au", "2", parent, pid,
		"Delegate", "b", "true",
		"CollectMode", "s", "inactive-or-failed",
		"0", NULL
	};
	/* clang-format on */
	pid_t child = child_start((struct child){ .dies_with_parent = true });

	if (child == 0) {
		execve(BUSCTL, (char **)argv, (char *[]){ NULL });
		_exit(EXIT_NOT_EXECUTABLE);
	}
	return child_wait(child) == 0;
}

/* systemd answers first and moves the process afterwards. */
static char *move_to_scope(const struct run *run)
{
	auto_free char *unit = xasprintf("sbx-%s.scope", run->id);

	if (!ask_for_scope(unit))
		return NULL;
	for (int waited = 0; waited < SCOPE_WAIT_MS; waited++) {
		auto_free char *own = own_group();

		if (own && streq(path_name(own), unit) && is_ours_alone(own))
			return xstrdup(own);
		poll(NULL, 0, 1);
	}
	return NULL;
}

/* The leaf stays until whoever made `own` removes it. */
static bool step_into_leaf(const char *own)
{
	auto_free char *leaf = path_join(own, LEAF);

	return (mkdir(leaf, 0755) == 0 || errno == EEXIST) && set(leaf, "cgroup.procs", "0") &&
	       set_number(leaf, "cgroup.procs", (uint64_t)self.job_control) &&
	       set(own, "cgroup.subtree_control", "+memory +pids");
}

static char *make_parent(const struct run *run, const char *own)
{
	char *parent = ready_parent(own);

	self.job_control = run->pid;
	if (parent)
		return parent;
	if (is_ours_alone(own) && may_manage(own))
		parent = xstrdup(own);
	else if (has_manager(own))
		parent = move_to_scope(run);
	if (parent && step_into_leaf(parent))
		return parent;
	free(parent);
	return NULL;
}

/* Groups that a killed monitor left. A live one holds a lock on its own. */
static void sweep(int parent)
{
	auto_dir DIR *list = list_beneath(parent, "");

	for (struct dirent *entry; (entry = next_entry(list));) {
		auto_close int dir =
			skip_prefix(entry->d_name, PREFIX)
				? lock_open(parent, entry->d_name, O_RDONLY, LOCK_EX | LOCK_NB)
				: -1;

		if (dir >= 0)
			unlinkat(parent, entry->d_name, AT_REMOVEDIR);
	}
}

static bool make_group(const char *parent)
{
	auto_close int dir = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* No other run may sweep between making the group and locking it. */
	if (dir < 0 || !lock_take(dir, LOCK_EX))
		return false;
	sweep(dir);
	if (mkdir(self.path, 0755) == 0)
		self.dir = open(self.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return self.dir >= 0 && lock_take(self.dir, LOCK_EX);
}

static bool set_limits(const struct limit *limits, const char *own)
{
	uint64_t memory = limits[LIMIT_MEMORY].amount, tasks = limits[LIMIT_PROCESSES].amount;
	uint64_t inherited = get_number(own, "pids.max", "");

	/* Init is one of them. */
	tasks = tasks && (!inherited || tasks < inherited) ? tasks + 1 : inherited;
	if (tasks && !set_number(self.path, "pids.max", tasks))
		return false;
	/* A kernel without swap has no such file. */
	return !memory || (set_number(self.path, "memory.max", memory) &&
	                   (set(self.path, "memory.swap.max", "0") || errno == ENOENT) &&
	                   set(self.path, "memory.oom.group", "1"));
}

bool cgroup_create(const struct run *run)
{
	auto_free char *own = own_group();
	auto_free char *parent = own ? make_parent(run, own) : NULL;

	if (!parent)
		return false;
	self.path = xasprintf("%s/" PREFIX "%s", parent, run->id);
	if (make_group(parent) && set_limits(run->policy->limits, own))
		return true;
	cgroup_remove();
	return false;
}

bool cgroup_enter(pid_t pid)
{
	return set_number(self.path, "cgroup.procs", (uint64_t)pid);
}

bool cgroup_freeze(bool frozen)
{
	return self.dir >= 0 && set_number(self.path, "cgroup.freeze", frozen);
}

bool cgroup_is_frozen(void)
{
	return get_number(self.path, "cgroup.events", "frozen ");
}

struct cgroup_report cgroup_remove(void)
{
	/* The host, or a group above, may run out too; only `oom` says that this one did. */
	struct cgroup_report report = {
		.out_of_memory = get_number(self.path, "memory.events", "oom ") &&
		                 get_number(self.path, "memory.events", "oom_kill "),
		.out_of_processes = get_number(self.path, "pids.events", "max "),
		.peak_memory = get_number(self.path, "memory.peak", ""),
	};

	rmdir(self.path);
	close_fd(&self.dir);
	return report;
}
