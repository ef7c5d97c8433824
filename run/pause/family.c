/* Walking a run's processes. Runs in the holder; processes come and go meanwhile. */
#include "run/pause/family.h"

#include "base/fd.h"
#include "run/limits/proc_stat.h"
#include "run/limits/proc_usage.h"
#include "run/signals.h"

/* Room for the ids of all the processes that the kernel can have. */
#define PROC_FILE_MAX (32 << 20)

static pid_t init; /* as the latest walk found it */

static bool read_about(pid_t pid, pid_t tid, const char *file, struct buf *out)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, tid, file);
	return read_file(AT_FDCWD, path, PROC_FILE_MAX, out);
}

static bool read_stat(pid_t pid, int64_t fields[STAT_FIELDS])
{
	auto_buf struct buf text = { 0 };

	return read_about(pid, pid, "stat", &text) && proc_stat_parse(buf_str(&text), fields);
}

/* Append them, oldest first. */
static bool list_children(const struct member *member, pids *list)
{
	auto_buf struct buf text = { 0 };

	if (!read_about(member->pid, member->tid, "children", &text))
		return false;

	char *at = (char *)buf_str(&text);
	for (pid_t child; (child = (pid_t)strtol(at, &at, 10)) > 0;)
		vec_push(list, child);
	return true;
}

static bool visit_process(pid_t pid, bool own, void (*visit)(struct member *), pids *children)
{
	auto_free char *path = xasprintf("/proc/%d/task", pid);
	struct member leader = { .pid = pid, .tid = pid, .own = own };

	/* At once, since a process that forks and exits in a loop lives for microseconds. */
	visit(&leader);

	bool whole = list_children(&leader, children);
	auto_dir DIR *threads = opendir(path);
	for (struct dirent *entry; (entry = next_entry(threads));) {
		struct member thread = { .pid = pid,
			                 .tid = (pid_t)strtol(entry->d_name, NULL, 10),
			                 .own = own };

		if (thread.tid == pid)
			continue;
		visit(&thread);
		whole &= list_children(&thread, children);
	}
	return whole && threads;
}

bool family_walk(const struct family *family, void (*visit)(struct member *))
{
	pids todo = { 0 };
	pid_t next_own = family->first;
	int own_left = family->own;
	bool whole = true;

	vec_push(&todo, family->first);
	/* The newest first: those are the ones that may be about to fork and go. */
	while (todo.len) {
		pid_t pid = todo.at[--todo.len];
		size_t oldest_child = todo.len;
		bool own = own_left && pid == next_own;

		if (own)
			init = pid;
		whole &= visit_process(pid, own, visit, &todo);
		/* The keeper's oldest child is init, and the others are orphans. */
		if (own && --own_left && todo.len > oldest_child)
			next_own = todo.at[oldest_child];
	}
	free(todo.at);
	return whole;
}

bool family_is_visible(void)
{
	auto_buf struct buf text = { 0 };
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid() &&
	       read_about(getpid(), getpid(), "children", &text);
}

bool member_read(struct member *member)
{
	auto_buf struct buf text = { 0 };

	if (!read_about(member->pid, member->tid, "status", &text))
		return false;

	/* The kernel escapes a newline in the name, which is on the first line. */
	const char *status = buf_str(&text), *name = skip_prefix(status, "Name:\t");
	const char *state = strstr(status, "\nState:\t"), *mask = strstr(status, "\nSigBlk:\t");
	const char *pending = strstr(status, "\nSigPnd:\t");
	if (!name || !state || !mask || !pending)
		return false;
	snprintf(member->name, sizeof(member->name), "%.*s", (int)strcspn(name, "\n"), name);
	member->state = state[strlen("\nState:\t")];
	member->blocked = strtoull(mask + strlen("\nSigBlk:\t"), NULL, 16);
	member->pending = strtoull(pending + strlen("\nSigPnd:\t"), NULL, 16);
	member->tracer = (pid_t)number_after(status, "TracerPid:");
	member->switches = number_after(status, "voluntary_ctxt_switches:") +
	                   number_after(status, "nonvoluntary_ctxt_switches:");
	return true;
}

bool member_has_fresh_child(const struct member *member)
{
	pids children = { 0 };
	int64_t stat[STAT_FIELDS];
	bool found = false;

	list_children(member, &children);
	vec_each(child, &children)
		found = found || (read_stat(*child, stat) && stat[STAT_FLAGS] & HAS_NOT_EXECUTED);
	free(children.at);
	return found;
}

/*
 * Code inside can copy a name, but not this. The kernel resets an orphan's exit signal to SIGCHLD,
 * and gives a child made with CLONE_PARENT that of its maker.
 */
bool member_is_exec_leader(const struct member *member)
{
	int64_t stat[STAT_FIELDS];

	return read_stat(member->pid, stat) && stat[STAT_PARENT] == init &&
	       stat[STAT_EXIT_SIGNAL] == LEADER_SIGNAL;
}

static struct {
	int64_t caller[STAT_FIELDS];
	pid_t group;
} search;

/* The foreground group wins; failing that, that of the oldest branch, which is visited last. */
static void consider_group(struct member *member)
{
	int64_t stat[STAT_FIELDS];

	if (member->own || member->tid != member->pid ||
	    search.group == search.caller[STAT_FOREGROUND] || !read_stat(member->pid, stat))
		return;
	if (stat[STAT_SESSION] == search.caller[STAT_SESSION] &&
	    stat[STAT_GROUP] != search.caller[STAT_GROUP])
		search.group = (pid_t)stat[STAT_GROUP];
}

pid_t family_terminal_group(const struct family *family, pid_t job_control)
{
	search.group = 0;
	if (read_stat(job_control, search.caller) && search.caller[STAT_FOREGROUND] > 0)
		family_walk(family, consider_group);
	return search.group;
}
