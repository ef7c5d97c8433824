/*
 * Resolving path rules against the host. Runs outside, and distrusts each symlink in a tree that
 * a sandbox can write. It changes nothing on the host.
 */
#include "policy/fs/view.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "policy.h"
#include "policy/agent/instructions.h"
#include "policy/fs/dir_cache.h"
#include "policy/fs/find/drafts.h"
#include "policy/fs/find/pidfiles.h"
#include "policy/fs/find/untracked.h"
#include "policy/fs/glob.h"
#include "policy/fs/includes.h"
#include "policy/fs/links.h"
#include "policy/fs/masked.h"
#include "policy/fs/overlays.h"
#include "policy/fs/writable.h"
#include "policy/git/rules.h"

#define PLACES_MAX 16384

struct resolver {
	const struct policy *policy;
	struct view *view;
	struct error *error;        /* once it is set, the view is thrown away */
	struct writable untrusted;  /* where a sandbox may have made symlinks */
	struct listing listings[5]; /* of the folders that most defaults are in */
	struct strmap seen;         /* what has been looked up */
	size_t done;                /* rules resolved so far */
	/* Only these can take a default back. Searching all rules instead costs 1% of a start. */
	VEC(struct path_rule) users_rules;
};

static struct resolved_rule *add_place(struct resolver *resolver, const struct path_rule *rule,
                                       const char *path, mode_t mode)
{
	struct view *view = resolver->view;
	struct resolved_rule place = { .rule = rule,
		                       .path = xstrdup(path),
		                       .len = strlen(path),
		                       .mode = mode,
		                       .order = view->places.len };

	if (view->places.len == PLACES_MAX)
		origin_fail(resolver->error, &rule->from,
		            "there are more than %d path rules; name folders instead", PLACES_MAX);
	return vec_push(&view->places, place);
}

/* Only for the defaults: a name can exist and not be listed, as with an automounter. */
static struct resolved resolve_path(struct resolver *resolver, const struct path_rule *rule,
                                    const char *path)
{
	for (size_t i = 0; rule->from.layer == LAYER_DEFAULT && rule->from.line &&
	                   i < ARRAY_LEN(resolver->listings);
	     i++) {
		char *real = dir_cache_lacks(&resolver->listings[i], path);

		if (real)
			return (struct resolved){ .real = real, .error = ENOENT };
	}
	return path_resolve_among(&resolver->seen, path);
}

static void add_links(struct view *view, const struct resolved *found)
{
	vec_each(link, &found->links)
		vec_push(&view->links, (struct link){ xstrdup(link->path), xstrdup(link->target) });
}

/* The first symlink that a sandbox may have made and that leads out of its tree, or NULL. */
static const struct link *leaving_link(const struct resolver *resolver,
                                       const struct resolved *found)
{
	const struct link *first = NULL;

	vec_each(tree, &resolver->untrusted.trees) {
		const struct link *link = writable_link(&(struct writable){ .tree = *tree }, found);

		if (link && !path_below(*tree, found->real) && (!first || link < first))
			first = link;
	}
	return first;
}

/* Whether the rule gives more than the workspace has, so that a link within it could widen that. */
static bool gives_more(const struct policy *policy, const struct path_rule *rule)
{
	enum workspace_mode mode = policy->fs.workspace;

	return rule->from.layer != LAYER_DEFAULT &&
	       (rule->kind == PATH_SOCKET || mode == WORKSPACE_NONE ||
	        (mode == WORKSPACE_READ && rule->kind == PATH_WRITE));
}

/* False on an error, and also if the rule is optional and should be skipped. */
static bool check_grant(const struct resolver *resolver, const struct path_rule *rule,
                        const struct resolved *found, bool must_exist)
{
	const struct link *leaving = leaving_link(resolver, found);
	const struct link *link = !leaving && gives_more(resolver->policy, rule)
	                                  ? writable_link(&resolver->untrusted, found)
	                                  : leaving;
	const char *kind = path_kind_name(rule->kind);
	bool missing = found->error && (must_exist || found->error != ENOENT);

	bool implied = rule->from.layer == LAYER_DEFAULT && !rule->exact;

	if ((link || missing) && (rule->optional || implied))
		return false;
	/* The outer run has granted what it will, and an inner one cannot add to that. */
	if (missing && sandbox_can(resolver->policy, INHERITS_FILES)) {
		if (rule->from.layer == LAYER_FLAG)
			note("%s: the outer sandbox does not give '%s'", rule->from.file,
			     rule->path);
		return false;
	}
	/* GOROOT=$HOME is no reason to show the home. */
	if (implied && rule->optional && path_below(found->real, home_real()))
		return false;
	if (link)
		return origin_fail(resolver->error, &rule->from,
		                   "cannot grant '%s': the symlink '%s' %s a folder that a sandbox "
		                   "can write; name its target '%s' if you mean that",
		                   rule->path, link->path, leaving ? "leaves" : "is in",
		                   found->real);
	if (missing)
		return origin_fail(
			resolver->error, &rule->from,
			"cannot grant '%s': %s; check the path, or make it optional with "
			"'%s = ?PATH'",
			rule->path, strerror(found->error), kind);
	if (rule->kind == PATH_SOCKET && !S_ISSOCK(found->mode) && !S_ISDIR(found->mode))
		return origin_fail(resolver->error, &rule->from,
		                   "'%s' is not a socket or a folder of them; use 'read'",
		                   rule->path);
	if (rule->kind == PATH_DEVICE && !path_below("/dev", found->real))
		return origin_fail(resolver->error, &rule->from,
		                   "'%s' is not in /dev; use 'read' or 'write'", rule->path);
	if (rule->kind != PATH_DEVICE && (S_ISCHR(found->mode) || S_ISBLK(found->mode)))
		return origin_fail(resolver->error, &rule->from,
		                   "'%s' is a device; use '--set fs.device=%s'", rule->path,
		                   rule->path);
	if (path_below("/proc", found->real))
		return origin_fail(resolver->error, &rule->from,
		                   "cannot grant '%s': /proc is private to the sandbox",
		                   rule->path);
	return true;
}

/* Each has its own folder, so none is in another. */
char *store_path(const struct policy *policy, const struct path_rule *rule)
{
	const char *path = rule->moved_from ? rule->moved_from : rule->path;
	const char *in_workspace = path_below(policy->workspace, path);
	const char *in_home = path_below(home_dir(), path);
	bool relative = in_workspace && !path_below(policy->workspace, home_real());
	auto_free char *key = relative  ? xasprintf("./%s", in_workspace)
	                      : in_home ? xasprintf("~/%s", in_home)
	                                : xstrdup(path);
	auto_free char *name = name_for_path(key);
	/* Where one mode leaves mount points, the other leaves symlinks. */
	const char *mode = sandbox_can(policy, CAN_MOUNT) ? "" : "-landlock";

	if (rule->kind == PATH_SHARED)
		return xasprintf("%s/shared/%s", own_dir_real(DIR_STATE), name);

	bool cache = rule->kind == PATH_CACHE;
	auto_free char *owner = name_for_path(cache ? policy->workspace : policy_owner(policy));
	return cache ? xasprintf("%s/%s/%s%s", own_dir_real(DIR_CACHE), owner, name, mode)
	             : xasprintf("%s/state/%s/%s%s", own_dir_real(DIR_STATE), owner, name, mode);
}

/* A variable may move a tool's store into the workspace, whose files no default may cover. */
static bool covers_workspace(const struct policy *policy, const struct path_rule *rule,
                             const char *real)
{
	return rule->from.layer == LAYER_DEFAULT && !path_below(policy->workspace, home_real()) &&
	       path_below(policy->workspace, real);
}

static void resolve_overlay(struct resolver *resolver, const struct path_rule *rule,
                            const char *path)
{
	auto_resolved struct resolved found = resolve_path(resolver, rule, path);

	if (!check_grant(resolver, rule, &found, true) ||
	    covers_workspace(resolver->policy, rule, found.real))
		return;
	if (!S_ISDIR(found.mode) && !S_ISREG(found.mode)) {
		if (!rule->optional)
			origin_fail(resolver->error, &rule->from,
			            "'%s' is not a folder or a file, so it cannot have an overlay",
			            path);
		return;
	}
	add_links(resolver->view, &found);
	add_place(resolver, rule, found.real, found.mode);
}

static void resolve_store(struct resolver *resolver, const struct path_rule *rule)
{
	const struct policy *policy = resolver->policy;
	auto_free char *parent = path_parent(rule->path);
	auto_resolved struct resolved whole = path_resolve_among(&resolver->seen, rule->path);
	/*
	 * A link from the home into a workspace of dotfiles must not cover the workspace's files.
	 */
	bool at_name = rule->kind == PATH_SHARED || (path_below(policy->workspace, whole.real) &&
	                                             !path_below(policy->workspace, rule->path));
	auto_resolved struct resolved found =
		path_resolve_among(&resolver->seen, at_name ? parent : rule->path);
	auto_free char *path = path_join(found.real, at_name ? path_name(rule->path) : "");

	if (found.error == EACCES)
		found.error = ENOENT;
	if (!check_grant(resolver, rule, &found, false) ||
	    (!at_name && covers_workspace(policy, rule, path)))
		return;
	add_links(resolver->view, &found);
	struct resolved_rule *place =
		add_place(resolver, rule, path, rule->kind == PATH_SHARED ? S_IFREG : S_IFDIR);
	place->source = store_path(policy, rule);
	place->missing = whole.error != 0;
}

/* Whether the user has granted `path` itself, or something in it. */
static bool is_granted_by_name(const struct resolver *resolver, const char *path)
{
	vec_each(rule, &resolver->users_rules)
		if ((rule->kind == PATH_READ || rule->kind == PATH_WRITE) &&
		    path_below(path, rule->path))
			return true;
	return false;
}

static bool is_taken_back(const struct resolver *resolver, const struct path_rule *rule,
                          const char *path)
{
	enum path_kind opposite = rule->kind == PATH_HIDE ? PATH_UNHIDE : PATH_UNPROTECT;

	if (rule->kind == PATH_HIDE && rule->yields && is_granted_by_name(resolver, path))
		return true;
	if (rule->from.layer != LAYER_DEFAULT || rule->sealed)
		return false;
	vec_each(other, &resolver->users_rules)
		if (other->kind == opposite && !other->glob && path_below(other->path, path))
			return true;
	return false;
}

/* A restriction of the user's must not pass for one on a missing file. */
static void check_restriction(struct resolver *resolver, const struct path_rule *rule,
                              const struct resolved *found)
{
	if (rule->from.layer == LAYER_DEFAULT)
		return;
	if (found->error == ENAMETOOLONG)
		origin_fail(resolver->error, &rule->from,
		            "cannot %s '%.200s...': %s; name a folder above it",
		            path_kind_name(rule->kind), found->real, strerror(found->error));
	if (path_below("/proc", found->real))
		origin_fail(resolver->error, &rule->from,
		            "cannot %s '%s': /proc is shown whole; remove that rule",
		            path_kind_name(rule->kind), found->real);
}

/* A pattern may match a folder, and one called .env is a Python environment. */
static void check_masked_folder(struct resolver *resolver, const struct path_rule *rule)
{
	if (!rule->glob && !rule->derived && !streq(path_name(rule->path), ".env"))
		origin_fail(resolver->error, &rule->from,
		            "cannot mask '%s': it is a folder; name the files, as in '%s/*.env'",
		            rule->path, rule->path);
}

/* Through a planted link, a mask would show parts of a file that the user has never named. */
static const char *obstacle_to_masking(const struct resolver *resolver,
                                       const struct resolved *found)
{
	if (!found->mode || !leaving_link(resolver, found))
		return NULL;

	auto_free char *word = shell_quote(found->real);
	return xasprintf("the link to it leaves a folder that a sandbox can write; if you mean "
	                 "that file, add: --read %s --mask %s",
	                 word, word);
}

/* The home itself may be behind a symlink, which says nothing about the files in it. */
static bool is_linked(const struct resolved *found)
{
	vec_each(link, &found->links)
		if (!path_below(link->path, home_dir()))
			return true;
	return false;
}

static void resolve_restriction(struct resolver *resolver, const struct path_rule *rule,
                                const char *path)
{
	auto_resolved struct resolved found = resolve_path(resolver, rule, path);

	/* Through a planted link, taking back one default would take back another. */
	if (path_kind_is(rule->kind, KIND_TAKES_BACK)) {
		if (!writable_link(&resolver->untrusted, &found))
			add_place(resolver, rule, found.real, found.mode);
		return;
	}
	if ((rule->if_linked && !is_linked(&found)) || is_taken_back(resolver, rule, path))
		return;
	check_restriction(resolver, rule, &found);
	/*
	 * Most of the system's secrets are closed to the user already, and each mount takes time.
	 */
	if (rule->kind == PATH_HIDE && rule->from.layer == LAYER_DEFAULT &&
	    path_below("/etc", found.real) && note_trouble(access(found.real, R_OK) < 0))
		return;
	if (rule->kind == PATH_HIDE && S_ISDIR(found.mode) && is_default_dotenv(rule, path))
		return;
	if (rule->masked && S_ISDIR(found.mode)) {
		check_masked_folder(resolver, rule);
		return;
	}

	struct resolved_rule *place = add_place(resolver, rule, found.real, found.mode);
	place->unreachable = found.error == EACCES && path_own_folder_blocks(found.real);
	place->obstacle = rule->masked ? obstacle_to_masking(resolver, &found) : NULL;
	vec_each(link, &found.links)
		add_place(resolver, rule, link->path, S_IFLNK)->link = true;
}

static void resolve_rule(struct resolver *resolver, const struct path_rule *rule)
{
	struct view *view = resolver->view;

	if (path_kind_is(rule->kind, KIND_RESTRICTION)) {
		resolve_restriction(resolver, rule, rule->path);
	} else if (path_kind_is(rule->kind, KIND_STORE)) {
		resolve_store(resolver, rule);
	} else if (rule->kind == PATH_OVERLAY) {
		resolve_overlay(resolver, rule, rule->path);
	} else if (rule->kind == PATH_FILE) {
		auto_free char *parent = path_parent(rule->path);
		auto_resolved struct resolved found = path_resolve_among(&resolver->seen, parent);
		auto_free char *path = path_join(found.real, path_name(rule->path));

		add_links(view, &found);
		add_place(resolver, rule, path, S_IFREG)->missing =
			faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
	} else {
		auto_resolved struct resolved found = resolve_path(resolver, rule, rule->path);
		bool grant = path_kind_is(rule->kind, KIND_HOST) && !rule->source;
		struct stat source = { .st_mode = S_IFDIR };

		if (grant && !check_grant(resolver, rule, &found, true))
			return;
		if (rule->kind == PATH_PRIVATE && rule->yields && rule->optional && !found.mode)
			return;
		if (rule->source && lstat(rule->source, &source) < 0)
			origin_fail(resolver->error, NULL, "cannot use '%s': %s", rule->source,
			            strerror(errno));
		add_links(view, &found);
		struct resolved_rule *place = add_place(
			resolver, rule, found.real, grant ? found.mode : source.st_mode & S_IFMT);
		place->source = rule->source;
		place->missing = found.error != 0;
	}
}

static void resolve_rules(struct resolver *resolver, const struct path_rule *rules, size_t count)
{
	resolver->users_rules.len = 0;
	vec_each(rule, &resolver->policy->fs.rules)
		if (rule->from.layer != LAYER_DEFAULT)
			vec_push(&resolver->users_rules, *rule);
	for (size_t i = 0; i < count && !resolver->error->text; i++)
		if (!rules[i].glob && rules[i].kind != PATH_SKIP)
			resolve_rule(resolver, &rules[i]);

	glob_matches matches = glob_expand(rules, count, resolver->error);
	vec_each(match, &matches)
		if (match->rule->kind == PATH_OVERLAY)
			resolve_overlay(resolver, match->rule, match->path);
		else
			resolve_restriction(resolver, match->rule, match->path);
	free(matches.at);
	view_arrange(resolver->view, home_real());
}

/* Places point into a copy of the rules, since more rules may be added. */
static bool resolve_new_rules(struct resolver *resolver)
{
	const struct fs_policy *fs = &resolver->policy->fs;
	size_t count = fs->rules.len - resolver->done;

	if (!count)
		return true;

	struct path_rule *rules = xcalloc(count, sizeof(*rules));
	memcpy(rules, fs->rules.at + resolver->done, count * sizeof(*rules));
	resolver->done += count;
	resolve_rules(resolver, rules, count);
	return !resolver->error->text;
}

/* Fail if something that had to be hidden or protected may have been missed. */
static bool check_complete(const struct resolver *resolver)
{
	vec_each(place, &resolver->view->places) {
		const struct resolved_rule *base =
			place->unreachable ? view_decide(resolver->view, place->path).base : NULL;

		if (base && base->rule->kind == PATH_WRITE &&
		    !sandbox_can(resolver->policy, INHERITS_FILES))
			return origin_fail(
				resolver->error, &place->rule->from,
				"cannot reach '%s' to %s it; give its folders search permission "
				"(chmod u+x)",
				place->path, path_kind_name(place->rule->kind));
	}
	if (file_trouble)
		return origin_fail(resolver->error, NULL,
		                   "cannot examine the files that the policy covers: %s; mend "
		                   "that, or raise 'ulimit -n', and try again",
		                   strerror(file_trouble));
	return !resolver->error->text;
}

typedef VEC(struct resolved_rule *) place_list;

/* Take these places out of the view, and free the list. */
static void drop_places(struct view *view, place_list dropped)
{
	vec_each(place, &dropped)
		(*place)->rule = NULL;
	if (dropped.len)
		view_arrange(view, home_real());
	free(dropped.at);
}

/* Leave to the guard what lies in a guarded folder and need not be read-only, as husky's hooks. */
static void drop_yielding(struct view *view)
{
	place_list dropped = { 0 };

	vec_each(place, &view->places)
		if (place->rule->kind == PATH_PROTECT && place->rule->yields &&
		    view_decide(view, place->path).guard)
			vec_push(&dropped, place);
	drop_places(view, dropped);
}

/*
 * A default hides many a settings file, which is why it is copied. But no copy gets around a "hide"
 * of the user's, and a sandbox's symlink picks only among the files that it can read anyway.
 */
static void drop_copies_of_hidden(struct view *view)
{
	place_list dropped = { 0 };

	vec_each(place, &view->places) {
		if (!place->rule->original)
			continue;

		struct path_decision decision = view_decide(view, place->rule->original);
		const struct path_rule *hide = decision.hide ? decision.hide->rule : NULL;
		if (place->rule->steered
		            ? hide || !decision.host
		            : hide && (hide->from.layer != LAYER_DEFAULT || hide->sealed))
			vec_push(&dropped, place);
	}
	drop_places(view, dropped);
}

/* Each round adds rules that depend on what the rounds before it have found. */
static bool resolve_in_rounds(struct resolver *resolver, struct policy *policy)
{
	if (!untracked_add_rules(policy, resolver->error) || !resolve_new_rules(resolver))
		return false;
	overlays_settle(policy, &resolver->seen);
	links_add_rules(policy, &resolver->seen);
	if (!resolve_new_rules(resolver))
		return false;
	drop_yielding(&policy->view);
	includes_add_rules(policy);
	drafts_add_rules(policy);
	if (!resolve_new_rules(resolver))
		return false;
	drop_copies_of_hidden(&policy->view);
	git_adjust_hidden(policy);
	/* That may have dropped places, which only arranging removes. */
	view_arrange(&policy->view, home_real());
	masked_make_copies(policy);
	owners_find(policy);
	git_keep_copies_unstaged(policy);
	pid_files_protect(policy);
	instructions_add_rules(policy);
	if (!resolve_new_rules(resolver))
		return false;
	return true;
}

static struct listing list_in_home(const char *name)
{
	return dir_cache_read(path_join(home_dir(), name), path_join(home_real(), name));
}

bool view_resolve(struct policy *policy, struct error *error)
{
	struct resolver resolver = {
		.policy = policy,
		.view = &policy->view,
		.error = error,
		.untrusted = untrusted_trees(policy),
		.listings = { dir_cache_read(policy->workspace, policy->workspace),
		              list_in_home(""), list_in_home(".config"),
		              list_in_home(".local/share"), list_in_home(".cache") },
	};

	policy->view.held = policy->fs.workspace == WORKSPACE_REVIEW;
	policy->view.backend = policy->sandbox.backend;

	bool resolved = resolve_in_rounds(&resolver, policy) && check_complete(&resolver);
	free(resolver.untrusted.trees.at);
	free(resolver.users_rules.at);
	return resolved;
}

bool view_add(struct view *view, const struct policy *policy, const struct path_rule *rule,
              struct error *error)
{
	return view_add_all(view, policy, rule, 1, error);
}

bool view_add_all(struct view *view, const struct policy *policy, const struct path_rule *rules,
                  size_t count, struct error *error)
{
	struct view next = *view;
	struct resolver resolver = { .policy = policy,
		                     .view = &next,
		                     .error = error,
		                     .untrusted = untrusted_trees(policy) };

	/* Rules that were added earlier are in the view alone. */
	vec_each(place, &view->places)
		if (place->rule->kind == PATH_WRITE && !path_below(place->path, home_real()))
			vec_push(&resolver.untrusted.trees, place->path);
	vec_unshare(&next.places);
	vec_unshare(&next.links);
	file_trouble = 0;
	resolve_rules(&resolver, rules, count);
	free(resolver.untrusted.trees.at);
	free(resolver.users_rules.at);
	if (check_complete(&resolver)) {
		*view = next;
		return true;
	}
	free(next.places.at);
	free(next.links.at);
	return false;
}

bool shared_is_unseen(const char *common)
{
	auto_free char *mark = xasprintf("%s" SHARED_UNSEEN, common);

	return access(mark, F_OK) == 0 && access(common, F_OK) == 0;
}
