/* A plan without mounts. Runs in the monitor and in init; distrusts what is in the stores. */
#include "run/backend/landlock/files.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/inside_sbx.h"
#include "base/remove.h"
#include "confine/landlock.h"
#include "policy/export.h"
#include "policy/fs/masked.h"
#include "state/lock.h"

#define OWN_FILES "/run/sbx/"
#define PRIVATE_PREFIX "sbx-run."
#define PRIVATE_PATTERN PRIVATE_PREFIX "XXXXXX"

static bool is_store(const struct mount *mount)
{
	return mount->op == MOUNT_BIND &&
	       (mount->rule.kind == PATH_CACHE || mount->rule.kind == PATH_STATE);
}

static bool is_masked_by_outer_run(const char *path)
{
	static struct buf bytes;
	static exported_runs runs;

	if (inside_sbx() && !bytes.len && export_read(&bytes))
		runs = export_parse(&bytes);
	vec_each(run, &runs) {
		struct path_decision decision = view_decide(&(*run)->policy.view, path);

		if (masked_copy(&decision))
			return true;
	}
	return false;
}

/* By an outer sandbox, or by the file's own permissions. */
static bool is_enforced_already(const struct policy *policy, const struct resolved_rule *place,
                                const struct path_rule *rule)
{
	if (!sandbox_can(policy, INHERITS_FILES))
		return false;
	if (!place->mode)
		return rule->from.layer != LAYER_FLAG;
	if (rule->masked && is_masked_by_outer_run(place->path))
		return true;

	auto_close int fd = open(place->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd < 0 || (rule->kind == PATH_PROTECT && access(place->path, W_OK) < 0);
}

/* `rule` covers `place`, which `grant` makes writable all the same: Landlock's rights only add. */
static void check_restriction(const struct policy *policy, const struct resolved_rule *place,
                              const struct path_rule *rule, const struct path_rule *grant,
                              strings *lost, struct error *error)
{
	if (is_enforced_already(policy, place, rule) ||
	    (!place->mode && rule->kind == PATH_PROTECT))
		return;
	if (rule->kind == PATH_HIDE && rule->sealed && !sandbox_can(policy, INHERITS_FILES))
		fail_unenforceable(policy, &grant->from, "a grant that covers sbx's own files",
		                   error);
	if (rule->from.layer != LAYER_DEFAULT && !rule->derived)
		fail_unenforceable(policy, &rule->from,
		                   xasprintf(place->rule == rule ? "'%s = %s' in a writable folder"
		                                                 : "'%s' on the writable '%s'",
		                             rule->guarded  ? "guard"
		                             : rule->masked ? "mask"
		                                            : path_kind_name(rule->kind),
		                             place->path),
		                   error);

	const char *rest = path_below(policy->workspace, place->path);
	char *name = rest && *rest ? xstrdup(rest) : path_for_user(place->path);
	if (place->mode && !strings_contain(lost, name))
		vec_push(lost, (const char *)name);
	else
		free(name);
}

/* A restriction may lie inside a write grant, or the grant inside the restriction. */
static void check_place(const struct policy *policy, const struct resolved_rule *place,
                        strings *lost, struct error *error)
{
	struct path_decision decision = view_decide(&policy->view, place->path);
	const struct resolved_rule *covering[] = { decision.hide, decision.protect };

	if (!decision.host || decision.base->rule->kind != PATH_WRITE)
		return;
	for (size_t i = 0; i < ARRAY_LEN(covering); i++)
		if (covering[i] && (place == covering[i] ||
		                    (place == decision.base && covering[i]->len < place->len)))
			check_restriction(policy, place, covering[i]->rule, decision.base->rule,
			                  lost, error);
}

strings files_check(const struct policy *policy, const struct fs_plan *plan, struct error *error)
{
	strings lost = { 0 };

	vec_each(place, &policy->view.places)
		if (!place->link)
			check_place(policy, place, &lost, error);
	vec_each(mount, &plan->mounts) {
		auto_free char *parent = path_parent(mount->path);
		struct path_decision above = view_decide(&policy->view, parent);

		if (mount->op == MOUNT_HIDE && mount->content &&
		    !is_masked_by_outer_run(mount->path))
			fail_unenforceable(policy, &mount->rule.from, "a masked copy of a file",
			                   error);
		if (mount->rule.kind == PATH_MAPPED)
			fail_unenforceable(policy, &mount->rule.from, "a private view of a folder",
			                   error);
		if (mount->rule.kind == PATH_READ && above.host && above.access == ACCESS_WRITE)
			fail_unenforceable(policy, &mount->rule.from,
			                   "reading alone inside a writable folder", error);
		/* Without an optional cache, a folder that is shown read-only just stays so. */
		if (mount->rule.kind == PATH_CACHE && mount->rule.optional && above.host &&
		    above.access == ACCESS_READ)
			continue;
		if (is_store(mount) && (mount->in_host || !path_below(home_real(), mount->path)) &&
		    mount->rule.from.layer != LAYER_DEFAULT && !sandbox_can(policy, INHERITS_FILES))
			fail_unenforceable(policy, &mount->rule.from,
			                   "a cache or state outside the private home", error);
	}
	return lost;
}

/* Inside another sandbox, the store that it mounted is the one to use. NULL if there is none. */
static const char *source_of(const struct policy *policy, const struct mount *mount)
{
	if (!is_store(mount) || !sandbox_can(policy, INHERITS_FILES))
		return mount->source;
	return access(mount->path, W_OK) == 0 ? mount->path : NULL;
}

char *files_relocate(const char *text, const char *private_dir)
{
	struct buf out = { 0 };

	for (const char *found; (found = strstr(text, OWN_FILES)); text = found + strlen(OWN_FILES))
		buf_printf(&out, "%.*s%s" OWN_FILES, (int)(found - text), text, private_dir);
	buf_puts(&out, text);
	return buf_take(&out);
}

void files_point_arguments(char **argv, const char *private_dir)
{
	for (char **word = argv; *word; word++)
		*word = files_relocate(*word, private_dir);
}

static void place_item(int top, const char *path, const char *target, const struct buf *content)
{
	auto_free char *parent = path_parent(path);
	auto_close int dir = mkdirs_beneath(top, parent + 1, 0700);
	const char *name = path_name(path);

	/* ELOOP: it is beneath a link already made, and is reached through that. */
	if (dir < 0 && errno == ELOOP)
		return;

	bool placed = false;
	if (dir >= 0 && content)
		placed = replace_file(dir, name, content->data, content->len,
		                      skip_prefix(buf_str(content), "#!") ? 0555 : 0444);
	else if (dir >= 0 && target)
		placed = symlinkat(target, dir, name) == 0;
	if (!placed && (dir < 0 || errno != EEXIST))
		die_errno("cannot put '%s' in the private home", path);
}

/* As in a sandbox with mounts, a copy of settings can be changed, and starts as never read. */
static void make_writable(int top, const char *path)
{
	static const struct timespec unread[2] = { { 0 }, { .tv_nsec = UTIME_OMIT } };
	auto_close int fd = open_beneath(top, path + 1, O_RDONLY | O_NONBLOCK, 0);

	if (fd >= 0 && (fchmod(fd, 0644) < 0 || futimens(fd, unread) < 0))
		die_errno("cannot put '%s' in the private home", path);
}

/* What would be mounted inside a store is linked from there, and stays for the next run. */
static void place_mount(const struct policy *policy, const struct mount *mount, int top,
                        const char *private_dir)
{
	auto_free char *parent = path_parent(mount->path);
	const struct resolved_rule *above = view_decide(&policy->view, parent).base;
	bool in_store =
		above && (above->rule->kind == PATH_CACHE || above->rule->kind == PATH_STATE);
	auto_close int store = in_store && !sandbox_can(policy, INHERITS_FILES)
	                               ? open_beneath(AT_FDCWD, above->source, O_PATH, 0)
	                               : -1;
	const char *path = in_store ? mount->path + above->len : mount->path;

	if (in_store && store < 0)
		return;

	const char *source = mount->op == MOUNT_BIND ? source_of(policy, mount) : NULL;
	if (source) {
		place_item(in_store ? store : top, path, source, NULL);
	} else if (mount->late_file) {
		place_item(in_store ? store : top, path, NULL,
		           policy->fs.rules.at[mount->late_file - 1].bytes);
	} else if (mount->op == MOUNT_FILE) {
		auto_free char *text = files_relocate(mount->content, private_dir);

		place_item(in_store ? store : top, path, NULL,
		           &(struct buf){ .data = text, .len = strlen(text) });
		if (mount->writable)
			make_writable(in_store ? store : top, path);
	}
}

/* A variable that names a copy of settings must follow it into the private home. */
static void follow_copies(const struct policy *policy, struct env_policy *env,
                          const char *private_dir)
{
	vec_each(copy, &policy->copies) {
		const struct resolved_rule *base = view_decide(&policy->view, copy->path).base;

		if (!copy->variable || !base || !base->rule->writable ||
		    !path_below(home_real(), copy->path))
			continue;

		auto_free char *moved = path_join(private_dir, copy->path + 1);
		env_set(env, copy->variable, moved);
	}
}

/* Move the path in a variable into the private home, and with it what PATH has beneath it. */
static void follow_home(struct env_policy *env, const char *name, const char *private_dir)
{
	const char *value = env_get(env, name), *search = env_get(env, "PATH");

	if (!value || !path_below(home_real(), value))
		return;

	auto_free char *moved = path_join(private_dir, value + 1);
	auto_free char *folders = search ? xstrdup(search) : NULL;
	auto_buf struct buf path = { 0 };

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
		buf_printf(&path, "%s%s%s", path_below(value, folder) ? private_dir : "", folder,
		           rest ? ":" : "");
	if (search)
		env_set(env, "PATH", buf_str(&path));
	env_set(env, name, moved);
}

/* So must one that names a state, which is linked from there. */
static void follow_states(const struct policy *policy, struct env_policy *env,
                          const char *private_dir)
{
	vec_each(place, &policy->view.places) {
		if (place->rule->kind != PATH_STATE || !path_below(home_real(), place->path))
			continue;
		vec_each(entry, &env->set) {
			const char *value = strchr(*entry, '=');
			const char *below =
				value ? skip_prefix(value + 1, place->rule->path) : NULL;

			/* A file directly in it counts too, as a seed is. */
			if (below && (!*below || (*below == '/' && !strpbrk(below + 1, "/:"))))
				*entry = xasprintf("%.*s=%s%s%s", (int)(value - *entry), *entry,
				                   private_dir, place->path, below);
		}
	}
}

static void point_environment(const struct policy *policy, struct env_policy *env,
                              const char *private_dir)
{
	auto_free char *tmp = path_join(private_dir, "tmp");
	auto_free char *home = path_join(private_dir, home_real() + 1);

	vec_each(entry, &env->set)
		if (strstr(*entry, OWN_FILES))
			*entry = files_relocate(*entry, private_dir);
	follow_copies(policy, env, private_dir);
	follow_states(policy, env, private_dir);
	env_set(env, "TMPDIR", tmp);
	if (view_decide(&policy->view, home_real()).host)
		return;
	env_set(env, "HOME", home);
	for (size_t i = policy->env.home_moved.len; i-- > 0;) {
		auto_free char *name = xstrdup(policy->env.home_moved.at[i]);
		char *value = strchr(name, '=');

		if (value)
			*value++ = '\0';
		if (!value)
			follow_home(env, name, private_dir);
		else if (!env_get(env, name))
			env_set(env, name, value);
	}
}

/*
 * A run that was killed before its keeper began, or after it ended, has left its folder unlocked.
 */
static void remove_abandoned(const char *parent)
{
	auto_dir DIR *dir = list_beneath(AT_FDCWD, parent);
	struct stat st;

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_close int fd =
			skip_prefix(entry->d_name, PRIVATE_PREFIX) &&
					strlen(entry->d_name) == strlen(PRIVATE_PATTERN)
				? open_beneath(dirfd(dir), entry->d_name, O_RDONLY | O_DIRECTORY, 0)
				: -1;

		if (fd >= 0 && fstat(fd, &st) == 0 && st.st_uid == geteuid() &&
		    lock_take(fd, LOCK_EX | LOCK_NB))
			remove_tree(dirfd(dir), entry->d_name);
	}
}

/* A new folder, locked until the monitor exits; or NULL. Until then another run may remove it. */
static char *make_locked(const char *parent)
{
	for (;;) {
		auto_free char *path = path_join(parent, PRIVATE_PATTERN);

		if (!mkdtemp(path))
			return NULL;

		auto_close int fd = open_beneath(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
		if (fd < 0 ? errno != ENOENT : !lock_take(fd, LOCK_SH))
			return NULL;
		if (fd >= 0 && path_exists(path, NULL)) {
			take_fd(&fd);
			return xstrdup(path);
		}
	}
}

/* A link to a folder that holds copies of settings must lead to those, in the private home. */
static char *link_target(const struct policy *policy, const struct link *link,
                         const char *private_dir)
{
	auto_free char *real = path_real(link->path);
	bool private = path_below(home_real(), real) && !view_decide(&policy->view, real).host;

	vec_each(copy, &policy->copies)
		if (private && path_below(link->path, copy->path))
			return path_join(private_dir, real + 1);
	return xstrdup(real);
}

char *files_build(const struct policy *policy, const struct fs_plan *plan, struct env_policy *env)
{
	const char *tmp = getenv("TMPDIR");
	auto_free char *parent = path_real(
		sandbox_can(policy, INHERITS_FILES) && tmp && tmp[0] == '/' ? tmp : "/tmp");

	remove_abandoned(parent);

	char *private_dir = make_locked(parent);
	auto_close int top = private_dir ? open_beneath(AT_FDCWD, private_dir, O_PATH, 0) : -1;
	auto_close int home = top < 0 ? -1 : mkdirs_beneath(top, home_real() + 1, 0700);

	if (home < 0 || (mkdirat(top, "tmp", 0700) < 0 && errno != EEXIST))
		die_errno("cannot make a temporary directory in '%s'", parent);
	vec_each(mount, &plan->mounts)
		if (!mount->in_host &&
		    (path_below(home_real(), mount->path) || skip_prefix(mount->path, OWN_FILES)))
			place_mount(policy, mount, top, private_dir);
	vec_each(link, &plan->links)
		if (path_below(home_real(), link->path) && !streq(link->path, home_real())) {
			auto_free char *target = link_target(policy, link, private_dir);

			place_item(top, link->path, target, NULL);
		}
	point_environment(policy, env, private_dir);
	return private_dir;
}

static bool is_hole(const struct policy *policy, const struct mount *mount)
{
	if (mount->op == MOUNT_FILE)
		return sandbox_closes_file(policy, mount->path);
	return (mount->op == MOUNT_HIDE && !mount->content) || mount->op == MOUNT_PRIVATE ||
	       mount->op == MOUNT_TERMINALS || is_store(mount);
}

/*
 * Nothing can cover it when it appears. A dotenv file or a system's secret is left, as with mounts.
 */
static bool is_hidden_in_advance(const struct policy *policy, const struct resolved_rule *place)
{
	bool excused =
		is_default_dotenv(place->rule, place->path) ||
		(place->rule->from.layer == LAYER_DEFAULT && path_below("/etc", place->path));

	return !place->mode && place->rule->kind == PATH_HIDE && !excused &&
	       view_decide(&policy->view, place->path).access == ACCESS_HIDDEN;
}

/* An outer sandbox's folders are private already, unless the workspace or the home is in one. */
static void allow_shared(const struct policy *policy, int ruleset)
{
	static const char *const outer[] = { "/tmp", "/var/tmp", "/run", "/dev/pts",
		                             "/dev/console" };
	const unsigned all = MAY_READ | MAY_WRITE | MAY_CREATE | MAY_IOCTL | MAY_CONNECT;
	const strings none = { 0 };

	landlock_allow_around(ruleset, "/proc", MAY_READ, &none);
	landlock_allow_around(ruleset, "/dev/shm", MAY_READ | MAY_WRITE | MAY_CREATE, &none);
	for (size_t i = 0; sandbox_can(policy, INHERITS_FILES) && i < ARRAY_LEN(outer); i++)
		if (!path_below(outer[i], policy->workspace) && !path_below(outer[i], home_real()))
			landlock_allow_around(ruleset, outer[i], all, &none);
}

void files_allow(const struct policy *policy, const struct fs_plan *plan, const char *private_dir,
                 int ruleset)
{
	const strings none = { 0 };
	strings holes = { 0 };

	vec_each(mount, &plan->mounts)
		if (mount->in_host && is_hole(policy, mount))
			vec_push(&holes, mount->path);
	vec_each(place, &policy->view.places)
		if (is_hidden_in_advance(policy, place))
			vec_push(&holes, place->path);
	vec_each(mount, &plan->mounts) {
		const char *source = mount->op == MOUNT_BIND ? source_of(policy, mount) : NULL;

		if (source)
			landlock_allow_around(ruleset, source, mount_rights(mount),
			                      mount_rights(mount) & MAY_CREATE ? &none : &holes);
	}
	landlock_allow_around(ruleset, private_dir, MAY_READ | MAY_WRITE | MAY_CREATE, &none);
	allow_shared(policy, ruleset);
	free(holes.at);
}
