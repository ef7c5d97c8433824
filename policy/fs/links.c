/*
 * Following symlinks to what they need. Runs outside. It believes a link only if no sandbox could
 * have made it, or any link on the way to its target.
 */
#include "policy/fs/links.h"

#include <fnmatch.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "policy/fs/find/dead_mounts.h"
#include "policy/fs/why.h"
#include "policy/fs/writable.h"

#define ENTRIES_MAX 50000
#define DEPTH_MAX 16
#define PACKAGES_ABOVE_MAX 3
#define SMALL_FOLDER_SIZE 4096
/* Each target is a mount. */
#define TARGETS_MAX 2000
/* One of these beside a program shows that it was installed there with its files. */
#define LIBRARY_FOLDERS "lib lib64 libexec share"
#define FROM_LINK_ON_PATH "a link on PATH"

struct candidate {
	char *path, *target; /* both absolute; the target may pass through more links */
	struct origin from;
	bool in_bin;  /* it stands for a program, so a link to a folder means nothing */
	bool on_path; /* a shell may look for it by name */
};

struct lone_file {
	const char *path;
	struct origin from;
};

struct follower {
	struct policy *policy;
	struct strmap *seen;
	struct writable writable;
	VEC(struct candidate) found; /* and not yet followed */
	struct strmap done;          /* steps that are taken once for a path; see first_time() */
	struct strmap workspaces;    /* each folder that was asked about, if it was a workspace */
	strings brought;             /* real folders, granted here and not yet in the view */
	VEC(struct lone_file) files; /* targets that come without their folder */
	struct strmap lone;          /* the paths of those */
	struct strmap program_dirs;  /* folders in which a target was a program */
	size_t entries, targets;
};

static bool first_time(struct follower *follower, const char *step, const char *path)
{
	auto_free char *key = xasprintf("%s %s", step, path);
	void **known = strmap_put(&follower->done, key);
	bool first = !*known;

	*known = follower;
	return first;
}

static bool is_home_or_above(const char *real)
{
	return path_below(real, home_real()) != NULL;
}

/*
 * Whether a folder holds too much to be shown for one program's or link's sake: the home, the
 * workspace, a credential store, or all that a machine keeps of one kind, as /srv does.
 */
static bool folder_is_broad(const struct policy *policy, const char *real)
{
	auto_free char *parent = path_parent(real);

	if (is_home_or_above(real) || path_below(real, policy->workspace) || streq(parent, "/") ||
	    streq(parent, "/var"))
		return true;
	/* Present or not: the rule for ~/.config/gh tells what kind of folder ~/.config is. */
	vec_each(place, &policy->view.places)
		if (place->rule->kind == PATH_HIDE && !place->rule->glob &&
		    path_below(real, place->path))
			return true;
	return false;
}

/* `bin`, `sbin` or another such name. */
static bool is_bin(const char *dir)
{
	return has_suffix(dir, "bin") && *path_name(dir) != '.';
}

/* The outermost folder of packages that `path` is in, as packages load one another; or NULL. */
static char *packages_around(const struct policy *policy, const char *path)
{
	for (const char *end = path; (end = strchr(end + 1, '/'));) {
		auto_free char *dir = xstrndup(path, (size_t)(end - path));

		if (key_is_listed(path_name(dir), policy->fs.packages))
			return xstrdup(dir);
	}
	return NULL;
}

char *program_folder(const struct policy *policy, const char *file)
{
	auto_free char *packages = packages_around(policy, file);
	auto_free char *dir = path_parent(file);
	auto_free char *prefix = is_bin(dir) ? path_parent(dir) : NULL;
	const char *const choices[] = { packages, prefix, dir };

	for (size_t i = 0; i < ARRAY_LEN(choices); i++)
		if (choices[i] && !folder_is_broad(policy, choices[i]))
			return xstrdup(choices[i]);
	return NULL;
}

static bool is_shown(const struct follower *follower, const char *real)
{
	const struct resolved_rule *base = view_decide(&follower->policy->view, real).base;

	vec_each(dir, &follower->brought)
		if (path_below(*dir, real))
			return true;
	return base && path_kind_is(base->rule->kind, KIND_HOST);
}

static bool has_git(const char *dir)
{
	auto_free char *git = path_join(dir, ".git");

	return path_exists(git, NULL);
}

/* A repository of dotfiles does not make the whole home a project. */
static bool is_in_project(const char *dir)
{
	auto_free char *top = repo_find_top(dir);

	return top && !is_home_or_above(top);
}

static void grant(struct follower *follower, const char *path, struct origin from)
{
	struct path_rule *rule = policy_add_path(follower->policy, PATH_READ, path, NULL);

	/* Whoever wrote the "follow" line did not name this path, so it takes back no "omit". */
	rule->from = from.layer == LAYER_DEFAULT ? from : (struct origin){ .file = "fs.follow" };
	rule->optional = true;
	follower->targets++;
}

static void grant_folder(struct follower *follower, const char *real, struct origin from)
{
	if (is_shown(follower, real))
		return;
	grant(follower, real, from);
	vec_push(&follower->brought, xstrdup(real));
}

/* Where the link in the real folder `dir` points, with leading ".." parts applied; or NULL. */
static char *read_target(int dir_fd, const char *dir, const char *name)
{
	char text[PATH_MAX];
	ssize_t len = readlinkat(dir_fd, name, text, sizeof(text) - 1);
	auto_free char *base = xstrdup(dir);
	const char *rest = text;

	if (len <= 0)
		return NULL;
	text[len] = '\0';
	for (; skip_prefix(rest, "../"); rest += strspn(rest + 2, "/") + 2) {
		auto_free char *inner = base;

		base = path_parent(inner);
	}
	return path_join(base, rest);
}

/*
 * Hundreds of links on PATH mostly point into a few folders that are shown already. Judging that
 * from the text leaves one system call for each.
 */
static bool points_to_shown(const struct follower *follower, const char *target)
{
	return strmap_get(&follower->lone, target) ||
	       (!strstr(target, "/..") && is_shown(follower, target));
}

static bool may_be_link(struct follower *follower, const struct dirent *entry)
{
	follower->entries++;
	return entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
}

static void scan_bin(struct follower *follower, const char *real, struct origin from, bool on_path)
{
	auto_dir DIR *dir = first_time(follower, "scan", real) ? opendir(real) : NULL;

	if (!dir)
		return;
	for (struct dirent *entry; follower->entries < ENTRIES_MAX && (entry = next_entry(dir));) {
		auto_free char *target = may_be_link(follower, entry)
		                                 ? read_target(dirfd(dir), real, entry->d_name)
		                                 : NULL;

		if (target && !points_to_shown(follower, target))
			vec_push(&follower->found,
			         (struct candidate){ .path = path_join(real, entry->d_name),
			                             .target = xstrdup(target),
			                             .from = from,
			                             .in_bin = true,
			                             .on_path = on_path });
	}
}

/* Whether `name`, in the open folder `dir`, starts one of the "install-mark" paths that exists. */
static bool is_install_mark(const struct policy *policy, DIR *dir, const char *name)
{
	vec_each(mark, &policy->fs.install_marks)
		if (path_below(name, *mark) && faccessat(dirfd(dir), *mark, F_OK, 0) == 0)
			return true;
	return false;
}

/* Add the "beside-file" paths that start with `name`, if they are files behind no link. */
static void add_files_beside(const struct policy *policy, const char *prefix, const char *name,
                             strings *parts)
{
	vec_each(file, &policy->fs.beside_files) {
		auto_free char *path = path_below(name, *file) ? path_join(prefix, *file) : NULL;
		auto_close int fd = path ? open_beneath(AT_FDCWD, path, O_PATH, 0) : -1;
		struct stat st;

		if (fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode))
			vec_push(parts, xstrdup(path));
	}
}

/*
 * Grant the folders in `prefix` that its programs load, but not the rest, which may be someone's
 * project.
 */
static void grant_beside(struct follower *follower, const char *prefix, struct origin from)
{
	if (is_home_or_above(prefix) || streq(path_name(prefix), ".local") ||
	    is_shown(follower, prefix) || !first_time(follower, "beside", prefix))
		return;

	auto_dir DIR *dir = opendir(prefix);
	strings parts = { 0 };
	bool installed = false, project = false, marked = false;

	for (struct dirent *entry; dir && (entry = next_entry(dir));) {
		marked = marked || is_install_mark(follower->policy, dir, entry->d_name);
		project = project || streq(entry->d_name, ".git");
		add_files_beside(follower->policy, prefix, entry->d_name, &parts);
		if (!key_is_listed(entry->d_name, follower->policy->fs.beside))
			continue;
		installed = installed || key_is_listed(entry->d_name, LIBRARY_FOLDERS);
		vec_push(&parts, path_join(prefix, entry->d_name));
	}
	if (marked && !project && !folder_is_broad(follower->policy, prefix))
		grant_folder(follower, prefix, from);
	/* A project's `conf` is more likely to hold its passwords than a program's defaults. */
	bool libraries_only = project && !streq(from.file, FROM_PATH);
	vec_each(part, &parts) {
		if (installed &&
		    (!libraries_only || key_is_listed(path_name(*part), LIBRARY_FOLDERS)))
			grant_folder(follower, *part, from);
		free((char *)*part);
	}
	free(parts.at);
}

static void grant_bin(struct follower *follower, const char *bin, struct origin from)
{
	auto_free char *prefix = path_parent(bin);

	grant_beside(follower, prefix, from);
	grant_folder(follower, bin, from);
	/* A virtual environment's interpreter is a link in its turn. */
	scan_bin(follower, bin, from, false);
}

static void bring_program(struct follower *follower, const char *real, struct origin from)
{
	auto_free char *dir = path_parent(real);
	auto_free char *packages = packages_around(follower->policy, real);

	/* One program speaks for its folder; a link to a mere file there brings nothing more. */
	if (strmap_get(&follower->program_dirs, dir) || access(real, X_OK) < 0)
		return;
	*strmap_put(&follower->program_dirs, dir) = follower;
	if (packages && !folder_is_broad(follower->policy, packages))
		grant_folder(follower, packages, from);
	if (folder_is_broad(follower->policy, dir))
		return;
	if (is_bin(dir)) {
		grant_bin(follower, dir, from);
	} else if (!packages && !is_in_project(dir)) {
		/* Some archives unpack to a program with `lib` right beside it. */
		grant_beside(follower, dir, from);
	}
}

static void bring_folder(struct follower *follower, const char *real, struct origin from)
{
	auto_free char *parent = path_parent(real);
	auto_free char *bin = path_join(real, "bin");
	struct stat st;

	/* Documents, another user's home and a whole disk have no mark that tells them. */
	bool too_high = streq(parent, home_real()) || key_is_listed(parent, "/home /mnt /media");
	if (!too_high && !folder_is_broad(follower->policy, real) && !has_git(real))
		grant_folder(follower, real, from);
	if (!is_home_or_above(real) && path_exists(bin, &st) && S_ISDIR(st.st_mode) &&
	    !folder_is_broad(follower->policy, bin))
		grant_bin(follower, bin, from);
}

/* A run leaves a folder of caches for its workspace, so that tells where sandboxes have worked. */
static bool was_in_workspace(struct follower *follower, const char *path)
{
	auto_free char *dir = path_parent(path);

	if (is_home_or_above(dir))
		return false;
	if (first_time(follower, "workspace", dir)) {
		auto_free char *name = name_for_path(dir);
		auto_free char *caches = path_join(own_dir_real(DIR_CACHE), name);

		if (path_exists(caches, NULL) || was_in_workspace(follower, dir))
			*strmap_put(&follower->workspaces, dir) = follower;
	}
	return strmap_get(&follower->workspaces, dir) != NULL;
}

static bool may_follow(struct follower *follower, const struct resolved *found)
{
	const struct policy *policy = follower->policy;

	/* Secrets that are decrypted at boot or at login are kept in /run, with links to them. */
	if (writable_link(&follower->writable, found) ||
	    view_decide(&policy->view, found->real).hide ||
	    key_is_listed(found->real, "/proc/* /sys/* /dev/* /run/* */.env */.env.*"))
		return false;
	/* With "workspace = none", no link brings a part of it back. */
	if (follower->writable.tree && path_below(policy->workspace, found->real) &&
	    !is_shown(follower, found->real))
		return false;
	vec_each(link, &found->links)
		if (view_decide(&policy->view, link->path).hide ||
		    link_is_replaced(&policy->view, link) || was_in_workspace(follower, link->path))
			return false;
	return true;
}

static bool is_link_shown(const struct follower *follower, const struct link *link)
{
	if (is_shown(follower, link->path))
		return true;
	vec_each(made, &follower->policy->view.links)
		if (streq(made->path, link->path))
			return true;
	return false;
}

static bool leads_somewhere_inside(const struct follower *follower, const struct resolved *found)
{
	vec_each(link, &found->links)
		if (!is_link_shown(follower, link))
			return false;
	return is_shown(follower, found->real);
}

/* A link in a `bin` has been read already, and its own path has no other link in it. */
static struct resolved resolve_link(struct follower *follower, const struct candidate *link)
{
	struct resolved found =
		path_resolve_among(follower->seen, link->in_bin ? link->target : link->path);

	if (link->in_bin)
		vec_push(&found.links, (struct link){ xstrdup(link->path), xstrdup(link->target) });
	return found;
}

static void follow(struct follower *follower, const struct candidate *link)
{
	struct view *view = &follower->policy->view;
	auto_resolved struct resolved found = resolve_link(follower, link);
	bool folder = S_ISDIR(found.mode) && !link->in_bin;

	if ((!folder && !S_ISREG(found.mode)) || leads_somewhere_inside(follower, &found))
		return;
	if (follower->targets >= TARGETS_MAX || !may_follow(follower, &found)) {
		if (link->on_path)
			vec_push(&view->lost_links, xstrdup(link->path));
		return;
	}
	if (folder && !is_shown(follower, found.real)) {
		bring_folder(follower, found.real, link->from);
	} else if (!is_shown(follower, found.real)) {
		auto_free char *dir = path_parent(found.real);

		if (link->in_bin || is_bin(dir))
			bring_program(follower, found.real, link->from);
		if (!is_shown(follower, found.real) && !strmap_get(&follower->lone, found.real)) {
			*strmap_put(&follower->lone, found.real) = follower;
			vec_push(&follower->files,
			         (struct lone_file){ xstrdup(found.real), link->from });
			follower->targets++;
		}
	}
	vec_each(step, &found.links)
		if (!is_link_shown(follower, step))
			vec_push(&view->links,
			         (struct link){ xstrdup(step->path), xstrdup(step->target) });
}

/* The folders that the links point into and that do not answer. Looking there would hang. */
static strings dead_targets(struct follower *follower)
{
	strings dirs = { 0 };

	vec_each(link, &follower->found) {
		char *dir = path_parent(link->target);

		if (!is_shown(follower, dir) && first_time(follower, "probe", dir))
			vec_push(&dirs, dir);
		else
			free(dir);
	}
	return dead_among(follower->policy, dirs);
}

/* Following a link can find more, in a `bin` that it brings. */
static void follow_found(struct follower *follower)
{
	strings dead = { 0 };

	while (follower->found.len) {
		strings more = dead_targets(follower);
		__typeof__(follower->found) round = follower->found;

		vec_each(dir, &more) {
			note("'%s' does not answer, so links into it lead nowhere inside; mend or "
			     "unmount its file system",
			     *dir);
			vec_push(&dead, *dir);
		}
		follower->found = (__typeof__(round)){ 0 };
		vec_each(link, &round) {
			auto_free char *dir = path_parent(link->target);

			if (!strings_contain(&dead, dir) &&
			    !(link->in_bin && points_to_shown(follower, link->target)))
				follow(follower, link);
			free(link->path);
			free(link->target);
		}
		free(round.at);
		free(more.at);
	}
	free(dead.at);
}

static void add_if_link(struct follower *follower, const char *path, struct origin from)
{
	auto_free char *parent = path_parent(path);
	char *target = read_target(AT_FDCWD, parent, path);

	if (target)
		vec_push(&follower->found, (struct candidate){ .path = xstrdup(path),
		                                               .target = target,
		                                               .from = from });
}

/* Unlike glob_expand(), this looks only for links, and what it cannot search is just left out. */
static void scan_glob(struct follower *follower, const char *path, const char *glob,
                      struct origin from, int depth)
{
	if (!*glob) {
		add_if_link(follower, path, from);
		return;
	}

	auto_free char *part = xstrndup(glob, strcspn(glob, "/"));
	const char *rest = glob + strlen(part) + (glob[strlen(part)] == '/');
	if (!strpbrk(part, "*?[\\")) {
		auto_free char *child = path_join(path, part);

		scan_glob(follower, child, rest, from, depth);
		return;
	}

	bool deep = streq(part, "**");
	auto_dir DIR *dir = depth < DEPTH_MAX ? opendir(path) : NULL;
	if (dir && deep && *rest)
		scan_glob(follower, path, rest, from, depth);
	for (struct dirent *entry; follower->entries < ENTRIES_MAX && (entry = next_entry(dir));) {
		bool link = may_be_link(follower, entry);

		if ((!link && entry->d_type != DT_DIR) || streq(entry->d_name, ".git") ||
		    fnmatch(part, entry->d_name, 0) != 0)
			continue;

		auto_free char *child = path_join(path, entry->d_name);
		if (deep && entry->d_type != DT_LNK)
			scan_glob(follower, child, glob, from, depth + 1);
		if (*rest ? !deep : link)
			scan_glob(follower, child, rest, from, depth + 1);
	}
}

/*
 * The system's folders, and those of a package manager outside the home, hold thousands of links
 * that stay within them. A small folder of the user's there, as in /opt/venv, is worth a look.
 */
static bool is_system_folder(const struct policy *policy, const char *real)
{
	auto_free char *parent = path_parent(real);
	const struct resolved_rule *base = view_decide(&policy->view, parent).base;
	struct stat st;

	if (!base || base->rule->kind != PATH_READ || !base->rule->from.line ||
	    base->rule->from.layer != LAYER_DEFAULT || path_below(home_real(), real) ||
	    path_below("/usr/local", real))
		return false;
	return stat(real, &st) < 0 || st.st_uid != geteuid() || !(st.st_mode & S_IWUSR) ||
	       st.st_size > SMALL_FOLDER_SIZE;
}

static void scan_search_dir(struct follower *follower, const char *dir)
{
	const char *workspace = follower->writable.tree;
	struct origin from = { .file = FROM_PATH }, linked = { .file = FROM_LINK_ON_PATH };
	auto_resolved struct resolved found = path_resolve_among(follower->seen, dir);
	auto_free char *spelt = path_parent(dir);
	auto_free char *prefix = path_parent(found.real);

	if (!S_ISDIR(found.mode) || !is_shown(follower, found.real))
		return;
	/* Or a sandbox could have the links of any shown folder followed. */
	vec_each(link, &found.links)
		if (writable_has(&follower->writable, link->path) ||
		    was_in_workspace(follower, link->path))
			return;
	if (!workspace || (!path_below(workspace, dir) && !path_below(workspace, found.real))) {
		/* Each program in a package folder's `.bin` is a link into a package beside it. */
		if (streq(path_name(dir), ".bin") &&
		    key_is_listed(path_name(prefix), follower->policy->fs.packages))
			grant_folder(follower, prefix, from);
		if (is_bin(dir)) {
			auto_resolved struct resolved beside =
				path_resolve_among(follower->seen, spelt);

			grant_beside(follower, beside.real, from);
		}
		/* Where `bin` itself is a link, its programs look beside the target. */
		if (is_bin(found.real))
			grant_beside(follower, prefix, linked);
	}
	if (!is_system_folder(follower->policy, found.real))
		scan_bin(follower, found.real, linked, true);
}

/* A script in a project loads the nearest folder of packages above it. */
static void bring_packages_above(struct follower *follower, const char *real, struct origin from)
{
	auto_free char *dir = xstrdup(real);
	bool found = false;

	for (int up = 0; up < PACKAGES_ABOVE_MAX && !found; up++) {
		auto_free char *names = xstrdup(follower->policy->fs.packages ?: "");

		*strrchr(dir, '/') = '\0';
		if (!*dir || folder_is_broad(follower->policy, dir))
			return;
		for (char *rest = names, *name; (name = strsep(&rest, " "));) {
			auto_free char *packages = path_join(dir, name);
			struct stat st;

			if (*name && path_exists(packages, &st) && S_ISDIR(st.st_mode)) {
				grant_folder(follower, packages, from);
				found = true;
			}
		}
	}
}

/* Bring what was installed with a program that settings run. The file itself is granted already. */
static void bring_installation(struct follower *follower, const char *path)
{
	struct origin from = { .file = "run by your settings" };
	auto_resolved struct resolved found = path_resolve_among(follower->seen, path);
	auto_free char *parent = path_parent(path);
	auto_free char *dir = path_real(parent);
	auto_free char *packages = packages_around(follower->policy, found.real);

	if (!may_follow(follower, &found))
		return;
	/* A virtual environment's interpreter is a link, and loads what lies beside that. */
	if (is_bin(dir) && !folder_is_broad(follower->policy, dir))
		grant_bin(follower, dir, from);
	bring_program(follower, found.real, from);
	if (packages && !folder_is_broad(follower->policy, packages))
		grant_folder(follower, packages, from);
	else if (!is_bin(dir))
		bring_packages_above(follower, found.real, from);
}

static size_t count_entries(const char *path)
{
	auto_dir DIR *dir = opendir(path);
	size_t count = 0;

	while (count <= TARGETS_MAX && next_entry(dir))
		count++;
	return count;
}

static int by_folder(const void *left, const void *right)
{
	const struct lone_file *a = left, *b = right;
	size_t a_len = (size_t)(path_name(a->path) - a->path);
	size_t b_len = (size_t)(path_name(b->path) - b->path);

	return a_len == b_len ? strcmp(a->path, b->path) : a_len < b_len ? -1 : 1;
}

/* Where every file of a folder is a target, as in a farm of links, one mount does for all. */
static void grant_files(struct follower *follower)
{
	vec_sort(&follower->files, by_folder);
	for (size_t first = 0, end; first < follower->files.len; first = end) {
		const struct lone_file *files = follower->files.at;
		auto_free char *dir = path_parent(files[first].path);

		for (end = first + 1; end < follower->files.len; end++)
			if (path_below(dir, files[end].path) != path_name(files[end].path))
				break;
		if (end - first > 1 && count_entries(dir) == end - first &&
		    !folder_is_broad(follower->policy, dir))
			grant_folder(follower, dir, files[first].from);
		for (size_t i = first; i < end; i++)
			if (!is_shown(follower, files[i].path))
				grant(follower, files[i].path, files[i].from);
	}
}

void links_add_rules(struct policy *policy, struct strmap *seen)
{
	struct follower follower = {
		.policy = policy,
		.seen = seen,
		.writable = { .tree = policy->workspace, .view = &policy->view },
	};

	/* A home is only a workspace by request; otherwise it is just where sbx was started. */
	if (policy->fs.workspace == WORKSPACE_NONE && is_home_or_above(policy->workspace))
		follower.writable.tree = NULL;
	for (size_t i = 0, count = policy->fs.rules.len; i < count; i++) {
		const struct path_rule *rule = &policy->fs.rules.at[i];

		if (rule->kind == PATH_READ && !rule->from.line && rule->from.file &&
		    streq(rule->from.file, FROM_PATH))
			scan_search_dir(&follower, rule->path);
	}
	vec_each(path, &policy->fs.programs)
		bring_installation(&follower, *path);
	vec_each(rule, &policy->fs.followed)
		scan_glob(&follower, rule->path, rule->glob ? rule->glob : "", rule->from, 0);
	follow_found(&follower);
	if (follower.entries >= ENTRIES_MAX || follower.targets >= TARGETS_MAX)
		note("some links lead nowhere inside, since sbx looks at no more than %d files and "
		     "brings in no more than %d targets; grant the targets' folder with --read",
		     ENTRIES_MAX, TARGETS_MAX);
	grant_files(&follower);

	vec_each(dir, &follower.brought)
		free((char *)*dir);
	vec_each(file, &follower.files)
		free((char *)file->path);
	free(follower.brought.at);
	free(follower.files.at);
	strmap_free(&follower.done, NULL);
	strmap_free(&follower.program_dirs, NULL);
	strmap_free(&follower.lone, NULL);
	strmap_free(&follower.workspaces, NULL);
}
