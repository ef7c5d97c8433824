/*
 * What the policy hides and guards, for an undo. Paths are matched by name, since they may not
 * exist. The rules are today's, together with those in the receipts of the runs concerned.
 */
#include <sys/mman.h>

#include "base/err.h"
#include "base/file_time.h"
#include "base/path.h"
#include "policy.h"
#include "policy/die.h"
#include "policy/fs/glob.h"
#include "state/receipt_read.h"
#include "work/guard/vouch.h"
#include "work/tree/protect.h"
#include "work/undo/internal.h"

#define VOUCHED_SIZE_MAX (16 << 20)

struct rules {
	const struct policy *policy;
	struct protection protection;
	protected_path_list protected, hidden;
};

static void add_rule(struct rules *rules, enum path_kind kind, const char *path, const char *glob,
                     bool guarded)
{
	struct protected_path rule = {
		.path = path, .glob = glob, .protects = true, .guarded = guarded
	};

	if (kind == PATH_HIDE)
		vec_push(&rules->hidden, rule);
	else if (kind == PATH_PROTECT)
		vec_push(&rules->protected, rule);
}

static void add_policy(struct rules *rules, const struct policy *policy)
{
	vec_each(rule, &policy->fs.rules)
		if (!rule->if_linked)
			add_rule(rules, rule->kind, rule->path, rule->glob, rule->guarded);
}

static void add_recorded(struct rules *rules, const json_t *paths, enum path_kind kind)
{
	const json_t *list = json_object_get(paths, path_kind_name(kind));

	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *path = json_string_value(json_array_get(list, i));

		if (path)
			add_rule(rules, kind, xstrdup(path), NULL, true);
	}
}

/* A receipt lists the paths that existed. The lines of its settings also cover later ones. */
static void add_receipt(struct rules *rules, const char *id)
{
	auto_receipt_reader struct receipt_reader run = { 0 };

	if (!receipt_reader_open(&run, id))
		return;

	const json_t *policy = json_object_get(run.start, "policy");
	const json_t *lines = json_object_get(policy, "settings");
	add_recorded(rules, json_object_get(policy, "paths"), PATH_HIDE);
	add_recorded(rules, json_object_get(policy, "paths"), PATH_PROTECT);
	for (size_t i = 0; i < json_array_size(lines); i++) {
		const char *line = json_string_value(json_array_get(lines, i));
		const char *guard = line ? skip_prefix(line, "fs.guard = ") : NULL;

		if (guard)
			add_rule(rules, PATH_PROTECT,
			         *guard == '/' ? "/" : rules->protection.workspace,
			         xstrdup(guard + (*guard == '/')), true);
	}
}

typedef VEC(struct quarantined) taken_list;

/* What any run's guard has taken out of the workspace. */
static const taken_list *taken_from(const char *workspace)
{
	static quarantines all;
	static taken_list taken;
	static bool listed;

	if (listed)
		return &taken;
	listed = true;
	all = quarantine_list();
	vec_each(kept, &all) {
		if (kept->reason || !kept->workspace ||
		    !(path_below(kept->workspace, workspace) ||
		      path_below(workspace, kept->workspace)))
			continue;
		quarantine_load(kept);
		vec_each(item, &kept->items)
			vec_push(&taken, *item);
	}
	return &taken;
}

static const struct rules *rules_for(const struct undo_plan *plan)
{
	static struct rules rules;
	struct request request = { .workspace = plan->workspace };
	struct error error = { 0 };

	if (rules.policy)
		return &rules;
	/* The run may have broken the workspace's profile, and that must not stop the undo. */
	if (access(plan->workspace, F_OK) < 0)
		die("the workspace '%s' is gone; make an empty folder there first",
		    plan->workspace);
	rules.policy = policy_load(&request, &error);
	if (!rules.policy) {
		request.no_project_profile = true;
		error = (struct error){ 0 };
		rules.policy = policy_load(&request, &error);
	}
	if (!rules.policy)
		error_die(&error);
	rules.protection.workspace = plan->workspace;
	rules.protection.paths = &rules.protected;
	rules.protection.packages = rules.policy->fs.packages;
	add_policy(&rules, rules.policy);
	/* The guard also takes files that no rule names, such as those in a new folder of hooks. */
	vec_each(item, taken_from(plan->workspace))
		add_rule(&rules, PATH_PROTECT, item->path, NULL, true);

	undo_runs runs = undo_list_runs(plan->store);
	vec_each(run, &runs)
		add_receipt(&rules, run->id);
	free(runs.at);
	return &rules;
}

bool undo_is_hidden(const struct undo_plan *plan, const char *path)
{
	vec_each(rule, &rules_for(plan)->hidden) {
		const char *rest = path_below(rule->path, path);

		/* A rule above the workspace gave way to it. */
		if (rest && (rule->glob ? glob_covers(rule->glob, rest)
		                        : !path_below(rule->path, plan->workspace)))
			return true;
	}
	return false;
}

void undo_spare_hidden(struct undo_plan *plan)
{
	auto_receipt_reader struct receipt_reader run = { 0 };

	if (!streq(plan->target->run, plan->left->run) ||
	    !receipt_reader_open(&run, plan->left->run) ||
	    !json_is_true(json_object_get(json_object_get(run.start, "layers"), "namespaces")))
		return;

	const json_t *paths = json_object_get(json_object_get(run.start, "policy"), "paths");
	const json_t *hidden = json_object_get(paths, path_kind_name(PATH_HIDE));
	for (size_t i = 0; i < json_array_size(hidden); i++) {
		const char *path = json_string_value(json_array_get(hidden, i));
		struct undo_step *step = path ? undo_find(plan, path) : NULL;
		bool named = path && strings_contain(&plan->paths, path);

		if (step && !named && step->target && S_ISREG(step->target->mode) && step->left &&
		    S_ISREG(step->left->mode))
			step->action = UNDO_KEEP;
	}
}

static bool is_vouched(const struct undo_step *step, const struct policy *policy)
{
	const struct snapshot_entry *target = step->target;
	const struct vouch vouch = { .policy = policy, .repo = &policy->repo };

	if (!target)
		return vouch_for_deletion(&vouch, step->change.path);

	auto_close int copy = memfd_create("guarded", MFD_CLOEXEC);
	return S_ISREG(target->mode) && target->size <= VOUCHED_SIZE_MAX && copy >= 0 &&
	       snapshot_copy(step->plan->store, target, copy) &&
	       fchmod(copy, S_IRUSR | (target->mode & S_IXUSR)) == 0 &&
	       vouch_for_content(&vouch, step->change.path, copy);
}

void undo_withhold(struct undo_plan *plan)
{
	const struct rules *rules = rules_for(plan);

	vec_each(each, &plan->steps) {
		struct undo_step *step = *each;
		const struct snapshot_entry *target = undo_wanted(step);
		const struct change change = { .path = step->change.path,
			                       .held.mode = target ? target->mode : 0 };
		bool gits = step->change.git_dir && step->change.git_dir != step->change.path &&
		            strstr(step->change.path, "/.git/");

		/* A folder comes and goes with its files, which are judged one by one. */
		if (gits || S_ISDIR(change.held.mode) ||
		    (!target && (!step->present || S_ISDIR(step->present->mode))) ||
		    !is_protected(&rules->protection, &change))
			continue;
		step->change.protected = true;
		if (undo_changes(step) && !(plan->judged && undo_same(target, step->judged)) &&
		    !(is_only_guarded(&rules->protection, &change) &&
		      is_vouched(step, rules->policy)))
			step->action = UNDO_WITHHOLD;
	}
}

/* Does the file or symlink at `held` have the content that the step would bring back? */
static bool has_targets_content(const struct undo_step *step, const char *held)
{
	const struct snapshot_entry *target = step->target;
	auto_buf struct buf stored = { 0 }, kept = { 0 };
	char link[PATH_MAX];
	struct stat st;

	if (lstat(held, &st) < 0 || (st.st_mode ^ target->mode) & S_IFMT ||
	    (uint64_t)st.st_size != target->size)
		return false;

	ssize_t len = readlink(held, link, sizeof(link));
	if (len >= 0)
		buf_add(&kept, link, (size_t)len);
	/* What cannot be compared counts as the same. */
	if ((len < 0 && !read_file(AT_FDCWD, held, VOUCHED_SIZE_MAX, &kept)) ||
	    !snapshot_read(step->plan->store, target, VOUCHED_SIZE_MAX, &stored))
		return true;
	return kept.len == stored.len && memcmp(buf_str(&kept), buf_str(&stored), kept.len) == 0;
}

void undo_withhold_taken(struct undo_plan *plan)
{
	vec_each(item, taken_from(plan->workspace)) {
		/* A file's clock may be a tick behind the snapshot's. */
		if (item->deletion || !undo_find(plan, item->path) ||
		    changed_at(item->held) / 1000000000 + 1 < plan->target->time.tv_sec)
			continue;
		vec_each(each, &plan->steps) {
			struct undo_step *step = *each;
			const char *rest = path_below(item->path, step->change.path);

			if (!rest || !undo_changes(step) || step->bytes || !undo_wanted(step) ||
			    S_ISDIR(step->target->mode))
				continue;

			auto_free char *held =
				*rest ? path_join(item->held, rest) : xstrdup(item->held);
			if (has_targets_content(step, held))
				step->action = UNDO_WITHHOLD;
		}
	}
}
