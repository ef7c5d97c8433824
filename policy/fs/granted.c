/* Resolving a live grant. Runs in the monitor, changes nothing, and distrusts the granted tree. */
#include "policy/fs/granted.h"

#include "base/dirs.h"
#include "policy/fs/find/drafts.h"
#include "policy/fs/find/pidfiles.h"
#include "policy/fs/find/untracked.h"
#include "policy/fs/masked.h"
#include "policy/git/rules.h"

static const char reason[] = "a grant";

bool paths_overlap(const char *a, const char *b)
{
	return path_below(a, b) || path_below(b, a);
}

bool granted_shows(const struct view *view, const char *path)
{
	const struct resolved_rule *base = view_decide(view, path).base;

	return base && base->rule->from.file == reason;
}

static struct path_rule rule_for(const char *path, bool writable)
{
	return (struct path_rule){ .kind = writable ? PATH_WRITE : PATH_READ,
		                   .path = path,
		                   .from = { .file = reason, .layer = LAYER_FLAG } };
}

static bool check_restrictions(const struct view *view, const struct granted *granted,
                               struct error *error)
{
	struct path_decision decision = view_decide(view, granted->real);
	const struct resolved_rule *by = decision.hide       ? decision.hide
	                                 : granted->writable ? decision.protect
	                                                     : NULL;

	if (!by)
		return true;

	auto_free char *from = origin_text(&by->rule->from);
	return origin_fail(error, NULL, "'%s' is %s (%s), and no grant passes that; %s", by->path,
	                   decision.hide ? "hidden" : "protected", from,
	                   by->rule->sealed ? "nor does any flag"
	                                    : "'sbx why' gives the flags for a new run");
}

bool granted_check(const struct policy *now, const char *path, bool writable,
                   struct granted *granted, struct error *error)
{
	struct path_rule rule = rule_for(path, writable);
	struct view view = now->view;

	/* view_add() would advise a profile's '?PATH', which a grant does not take. */
	if (access(path, F_OK) < 0 && errno == ENOENT)
		return origin_fail(error, NULL, "%s; check the path, or create it first",
		                   strerror(ENOENT));
	if (!view_add(&view, now, &rule, error))
		return false;
	*granted = (struct granted){ .writable = writable };
	vec_each(place, &view.places) {
		if (place->rule == &rule) {
			granted->real = place->path;
			granted->mode = place->mode;
		}
	}
	free(view.places.at);
	free(view.links.at);
	if (!granted->real || !(S_ISDIR(granted->mode) || S_ISREG(granted->mode)))
		return origin_fail(error, NULL, "only a folder or a regular file can be granted");
	if (streq(granted->real, "/"))
		return origin_fail(error, NULL, "the root cannot be granted; name a folder in it");
	return check_restrictions(&now->view, granted, error);
}

/* The lines of the default profile that start at the workspace, and the rules for a repository. */
static bool add_workspace_defaults(const struct policy *start, struct policy *folder,
                                   struct error *error)
{
	vec_each(rule, &start->fs.rules) {
		const char *rest = path_below(start->workspace, rule->path);

		if (rest && rule->from.layer == LAYER_DEFAULT && rule->from.line &&
		    !rule->derived && !rule->untracked &&
		    path_kind_is(rule->kind, KIND_RESTRICTION))
			vec_push(&folder->fs.rules, *rule)->path =
				path_join(folder->workspace, rest);
	}
	return git_protect_work_tree(folder, error) && untracked_add_rules(folder, error);
}

/* An optional exact read keeps a live process's pid file read-only. */
static bool restricts(const struct path_rule *rule)
{
	return path_kind_is(rule->kind, KIND_RESTRICTION) ||
	       (rule->kind == PATH_READ && rule->exact && rule->optional);
}

/*
 * Resolve the restrictions among `rules` from index `first` on. A glob is searched only if it can
 * reach the folder. The places point into a copy, which is never freed.
 */
static bool resolve(const struct policy *start, struct policy *folder,
                    const struct fs_policy *rules, size_t first, struct error *error)
{
	VEC(struct path_rule) chosen = { 0 };

	for (size_t i = first; i < rules->rules.len; i++) {
		const struct path_rule *rule = &rules->rules.at[i];
		auto_free char *top = rule->glob ? path_real(rule->path) : NULL;

		if (restricts(rule) && (!top || paths_overlap(top, folder->workspace)))
			vec_push(&chosen, *rule);
	}
	return !chosen.len || view_add_all(&folder->view, start, chosen.at, chosen.len, error);
}

/* Keep the places that concern the grant. What the run showed from its start has its own. */
static void keep_places(const struct policy *start, struct policy *folder, bool even_shown)
{
	vec_each(place, &folder->view.places) {
		bool grant = place->rule->from.file == reason;
		bool shown = view_decide(&start->view, place->path).host;

		if (!grant &&
		    (!restricts(place->rule) || !paths_overlap(folder->workspace, place->path) ||
		     (shown && (!even_shown || path_below(start->workspace, place->path)))))
			place->rule = NULL;
	}
	view_arrange(&folder->view, home_real());
}

bool granted_resolve(const struct policy *start, struct granted *granted, struct error *error)
{
	struct path_rule *rule = xcalloc(1, sizeof(*rule));
	struct policy folder = *start;
	bool like_workspace =
		S_ISDIR(granted->mode) && !path_below(start->workspace, granted->real);

	/* The code that restricts a workspace is given the folder in its place. */
	*rule = rule_for(granted->real, granted->writable);
	folder.workspace = granted->real;
	folder.repo = like_workspace ? repo_open(granted->real) : (struct repo){ 0 };
	folder.env = (struct env_policy){ 0 };
	folder.fs.workspace = WORKSPACE_WRITE;
	memset(&folder.fs.rules, 0, sizeof(folder.fs.rules));
	folder.view = (struct view){ .backend = start->view.backend };
	vec_push(&folder.view.places, (struct resolved_rule){ .rule = rule,
	                                                      .path = rule->path,
	                                                      .len = strlen(rule->path),
	                                                      .mode = granted->mode });
	if (!resolve(start, &folder, &start->fs, 0, error))
		return false;
	keep_places(start, &folder, false);
	git_hide_credentials(&folder);
	if ((like_workspace && !add_workspace_defaults(start, &folder, error)) ||
	    !resolve(start, &folder, &folder.fs, 0, error))
		return false;

	size_t resolved = folder.fs.rules.len;
	drafts_add_rules(&folder);
	pid_files_protect(&folder);
	if (!resolve(start, &folder, &folder.fs, resolved, error))
		return false;
	keep_places(start, &folder, true);
	if (like_workspace) {
		git_adjust_hidden(&folder);
		view_arrange(&folder.view, home_real());
	}
	masked_make_copies(&folder);

	granted->places.len = granted->rules.len = 0;
	vec_each(place, &folder.view.places)
		vec_push(&granted->places, *place);
	vec_each(own, &folder.fs.rules)
		if (own->guarded && own->glob)
			vec_push(&granted->rules, *own);
	free(folder.fs.rules.at);

	bool allowed = check_restrictions(&folder.view, granted, error);
	free(folder.view.places.at);
	return allowed;
}

/* A lead stands where nothing is shown, so a grant may remove the need for one. */
struct policy granted_begin(const struct policy *start)
{
	struct policy copy = *start;

	vec_unshare(&copy.fs.rules);
	vec_unshare(&copy.view.places);
	memset(&copy.view.hidden_files, 0, sizeof(copy.view.hidden_files));
	vec_each(place, &copy.view.places)
		if (place->rule->kind == PATH_LEAD && !streq(place->path, "/dev"))
			place->rule = NULL;
	return copy;
}

void granted_add(struct policy *copy, const struct granted *granted, const char *prefix)
{
	/* A mask of the start has no masked copy if nothing showed its file then. */
	vec_each(old, &copy->view.places)
		vec_each(place, &granted->places)
			if (place->copy && !old->copy && old->rule && old->rule->masked &&
			    !*prefix && streq(old->path, place->path))
				old->rule = NULL;
	vec_each(place, &granted->places) {
		struct resolved_rule *added = vec_push(&copy->view.places, *place);

		added->path = *prefix ? xasprintf("%s%s", prefix, place->path) : place->path;
		added->len = strlen(added->path);
		added->order = SIZE_MAX / 2 + copy->view.places.len;
	}
	vec_each(rule, &granted->rules)
		vec_push(&copy->fs.rules, *rule)->path =
			*prefix ? xasprintf("%s%s", prefix, rule->path) : rule->path;
}

void granted_finish(struct policy *copy)
{
	view_arrange(&copy->view, home_real());
	drafts_list_files(&copy->view);
}

void granted_release(struct policy *copy)
{
	free(copy->fs.rules.at);
	free(copy->view.places.at);
	free(copy->view.hidden_files.at);
}
