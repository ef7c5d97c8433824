/*
 * Which programs and sockets the command looked for. A decoy is a symlink that leads nowhere, first
 * on PATH or where the host has a socket. A search passes over it as if nothing were there, but the
 * kernel sets its access time. Runs in the monitor.
 */
#include "base/dirs.h"
#include "base/fd.h"
#include "base/path_search.h"
#include "policy/toolconfig/filter.h"
#include "run/backend.h"
#include "run/hints.h"

#define NOWHERE "/run/sbx/nowhere"
/* No program has this name, so only what goes through the whole folder follows it. */
#define CONTROL "sbx-decoy"

static struct {
	bool planned;
	int dir;
} self = { .dir = -1 };

static bool is_private(const struct run *run, const char *path)
{
	const struct resolved_rule *base = view_decide(&run->policy->view, path).base;

	return base && base->rule->kind == PATH_PRIVATE;
}

void decoys_plan(struct run *run)
{
	const char *path = env_get(&run->env, "PATH");

	self.planned = path && *path && sandbox_can(run->policy, CAN_MOUNT) &&
	               is_private(run, HINTS_DIR) && !run->inside;
	if (!self.planned)
		return;

	auto_free char *longer = xasprintf(HINTS_DIR ":%s", path);
	env_set(&run->env, "PATH", longer);
}

static void place(int dir, const char *name)
{
	static const struct timespec never[2] = { { 0 }, { .tv_nsec = UTIME_OMIT } };

	if (symlinkat(NOWHERE, dir, name) == 0)
		utimensat(dir, name, never, AT_SYMLINK_NOFOLLOW);
}

static bool was_followed(int dir, const char *name)
{
	struct stat st;

	return fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(st.st_mode) &&
	       st.st_atim.tv_sec != 0;
}

/* A program that the host lacks would have failed outside too. */
static char *find_on_host(const struct run *run, const char *name)
{
	const char *path = getenv("PATH");

	if (strchr(name, '/'))
		return path_join(run->policy->cwd, name);
	return search_program(path ? path : SYSTEM_PATH, name);
}

/* Scripts tell the desktop by which opener they find, and a project's tests may have their own. */
static bool needs_stand_in(const struct run *run, const char *name)
{
	auto_free char *path = find_on_host(run, name);
	const char *workspace = run->policy->workspace;

	return path && *path == '/' &&
	       (!path_below(workspace, path) || path_below(workspace, home_real()));
}

static void place_programs(const struct run *run, const struct hint_rule *rule)
{
	auto_free char *openers = rule->openers ? xstrdup(rule->openers) : NULL;
	auto_free char *programs = rule->programs ? xstrdup(rule->programs) : NULL;

	for (char *rest = openers, *name; (name = strsep(&rest, " "));) {
		char *other = name;

		strsep(&other, "=");
		if (needs_stand_in(run, other ? other : name))
			opener_place(self.dir, name);
	}
	for (char *rest = programs, *name; (name = strsep(&rest, " "));)
		place(self.dir, name);
}

static void place_socket(const struct run *run, const char *path)
{
	/* In the home, it would be reported as a file that the command had left. */
	if (!is_private(run, path) || path_below(home_real(), path) || access(path, F_OK) < 0)
		return;

	auto_free char *parent = path_parent(path);
	auto_close int dir = backend_mkdirs(run, parent, 0755);
	place(dir, path_name(path));
}

void decoys_place(const struct run *run)
{
	if (self.planned)
		self.dir = backend_mkdirs(run, HINTS_DIR, 0755);
	if (self.dir < 0)
		return;
	place(self.dir, CONTROL);
	vec_each(rule, &run->policy->hints) {
		if (hint_is_moot(run, rule))
			continue;
		place_programs(run, rule);
		vec_each(path, &rule->sockets)
			place_socket(run, *path);
	}
}

static void read_programs(const struct run *run, const struct hint_rule *rule)
{
	auto_free char *names = rule->programs ? xstrdup(rule->programs) : NULL;

	for (char *rest = names, *name; (name = strsep(&rest, " "));) {
		auto_free char *path =
			was_followed(self.dir, name) ? find_on_host(run, name) : NULL;

		if (path)
			hint_found(rule, name);
	}
}

static void read_sockets(const struct run *run, const struct hint_rule *rule)
{
	vec_each(path, &rule->sockets) {
		auto_free char *parent = path_parent(*path);
		auto_close int dir = backend_open(run, parent, O_PATH, 0);

		if (is_private(run, *path) && was_followed(dir, path_name(*path)))
			hint_found(rule, *path);
	}
}

void decoys_read(const struct run *run)
{
	/* The command itself needs no decoy: it may be given by its path, or be a link to one. */
	auto_free char *command = find_on_host(run, run->argv[0]);
	auto_resolved struct resolved real = path_resolve(command ? command : NOWHERE);
	bool telling = self.dir >= 0 && !was_followed(self.dir, CONTROL);

	vec_each(rule, &run->policy->hints) {
		if (hint_is_moot(run, rule))
			continue;
		if (!real.error && (key_is_listed(path_name(real.real), rule->programs) ||
		                    key_is_listed(path_name(run->argv[0]), rule->programs)))
			hint_found(rule, path_name(run->argv[0]));
		if (telling)
			read_programs(run, rule);
		if (self.dir >= 0)
			read_sockets(run, rule);
	}
}
