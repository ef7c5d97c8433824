/*
 * Keeping a worktree's two sides together. Runs outside, and distrusts the private side. Objects
 * always reach the shared store before a ref or the index names them, so that the repository is
 * sound wherever this is killed.
 */
#include "base/dirs.h"
#include "base/err.h"
#include "base/loop.h"
#include "state/record.h"
#include "work/guard/vouch/provenance.h"
#include "work/worktree/partial.h"

/* In the state: what the sides last agreed on, as a list of refs with the names below. */
#define AGREED "agreed"
#define AGREED_HEADER "# sbx-worktree 1\n"
#define AGREED_TIP "refs/tip"
#define AGREED_TREE "refs/staged"
/* Only while that tree lags behind the branch: the commit that it goes with. */
#define AGREED_BASE "refs/staged-on"
/* Also in the state: the digest of an index with conflicts that was copied inside. */
#define CONFLICTED "conflicted-1"

#define DIVERGED "diverged/"
#define ATTEMPTS 3

struct sync {
	const struct worktree *worktree;
	enum moment moment;
	struct git git;
	struct import import;
	ref_list host;
	char *host_tip, *private_tip;
	char *tip, *tree;  /* as agreed; NULL before the first run */
	char *base;        /* the tip that `tree` goes with */
	bool diverged;     /* both sides have moved the branch */
	struct buf report; /* lines for the user, if this attempt is the last */
};

static void assign(char **slot, const char *text)
{
	char *copy = text ? xstrdup(text) : NULL;

	free(*slot);
	*slot = copy;
}

static void parse_agreed(struct sync *sync, const char *text)
{
	auto_refs ref_list agreed = { 0 };

	refs_parse(text, &agreed);
	assign(&sync->tip, refs_get(&agreed, AGREED_TIP));
	assign(&sync->tree, refs_get(&agreed, AGREED_TREE));
	assign(&sync->base, refs_get(&agreed, AGREED_BASE) ?: sync->tip);
}

static void load_agreed(struct sync *sync)
{
	auto_free char *path = path_join(sync->worktree->state, AGREED);
	auto_buf struct buf text = { 0 };

	if (!read_file(AT_FDCWD, path, PATH_MAX, &text) || !text.len)
		return;
	if (!skip_prefix(text.data, AGREED_HEADER))
		die("'%s' %s", path, record_fault(text.data, AGREED_HEADER, "remove it").text);
	parse_agreed(sync, text.data);
}

/* If this is lost, the sides seem to have diverged, which loses no work. */
static void agree(struct sync *sync, const char *tip, const char *tree, const char *base)
{
	auto_buf struct buf text = { 0 };

	if (same_object(sync->tip, tip) && same_object(sync->tree, tree) &&
	    same_object(sync->base, base))
		return;
	buf_printf(&text, AGREED_HEADER "%s " AGREED_TIP "\n%s " AGREED_TREE "\n", tip ? tip : "-",
	           tree ? tree : "-");
	if (base && !same_object(base, tip))
		buf_printf(&text, "%s " AGREED_BASE "\n", base);

	auto_close int dir = mkdirs_beneath(AT_FDCWD, sync->worktree->state, 0700);
	replace_file(dir, AGREED, text.data, text.len, 0600);
	parse_agreed(sync, text.data);
}

bool worktree_agrees_on(const struct worktree *worktree, const char *tree)
{
	struct sync sync = { .worktree = worktree };

	load_agreed(&sync);

	bool same = same_object(sync.tree, tree);
	free(sync.tip);
	free(sync.tree);
	free(sync.base);
	return same;
}

/* Git is asked only where the refs are not plain files, as in the reftable format. */
static bool read_host_refs(struct sync *sync)
{
	const struct worktree *worktree = sync->worktree;
	const char *common = worktree->source.common_dir;
	const char *const *folders =
		WORDS("refs/heads/", "refs/tags/", "refs/remotes/", "refs/notes/", worktree->saved);

	if (!has_file(common, "reftable") && refs_read_all(common, folders, &sync->host))
		return true;
	refs_free(&sync->host);
	return git_list_refs(sync->git.git_dir, folders, &sync->host);
}

static bool read_sides(struct sync *sync)
{
	const struct worktree *worktree = sync->worktree;

	if (!read_host_refs(sync))
		return false;
	assign(&sync->host_tip, refs_get(&sync->host, worktree->branch));
	sync->private_tip = refs_read(worktree->private, worktree->branch);
	load_agreed(sync);
	return true;
}

static bool is_ancestor(const struct sync *sync, const char *older, const char *newer)
{
	return git_run(&sync->git, WORDS("merge-base", "--is-ancestor", older, newer), NULL) == 0;
}

/* One ref follows the agent for as long as it only adds commits. Anything else gets a new one. */
static bool set_aside_commits(struct sync *sync)
{
	const char *tip = sync->private_tip;
	auto_free char *prefix = xasprintf("%s" DIVERGED, sync->worktree->saved);
	auto_free char *name = xasprintf("%s%.12s", prefix, tip);
	const char *old = NULL;

	vec_each(ref, &sync->host)
		if (!same_object(old, tip) && skip_prefix(ref->name, prefix) &&
		    (streq(ref->object, tip) || is_ancestor(sync, ref->object, tip))) {
			assign(&name, ref->name);
			old = ref->object;
		}
	sync->diverged = true;
	if (sync->moment == AFTER_RUN || !same_object(old, tip))
		buf_printf(&sync->report,
		           "%s was also changed outside, so the commits made inside are at %s; "
		           "merge or cherry-pick them from there\n",
		           worktree_branch_name(sync->worktree), name);
	return same_object(old, tip) || worktree_update_ref(sync->worktree, name, tip, old);
}

/* A rebase ends by moving the branch, and fails then if something else has moved it. */
static bool is_rebasing(const char *git_dir)
{
	return has_file(git_dir, "rebase-merge") || has_file(git_dir, "rebase-apply");
}

static bool publish_branch(struct sync *sync)
{
	const char *tip = sync->private_tip, *host = sync->host_tip;

	if (!tip || (same_object(tip, sync->tip) && !same_object(tip, host)))
		return true;
	if (!same_object(tip, host)) {
		if (!import_objects(&sync->import, tip, NULL))
			return false;
		if (!host || is_rebasing(sync->worktree->git_dir) ||
		    (!same_object(host, sync->tip) && !is_ancestor(sync, host, tip)))
			return set_aside_commits(sync);
		if (!worktree_update_ref(sync->worktree, sync->worktree->branch, tip, host))
			return false;
		assign(&sync->host_tip, tip);
	}
	agree(sync, tip, sync->tree, sync->base);
	return true;
}

/* Keep a tree that was staged inside, unless the commit that it was staged on has it. */
static bool keep_staged(struct sync *sync, const char *tree, const char *why)
{
	const struct worktree *worktree = sync->worktree;
	const char *tip = sync->private_tip ? sync->private_tip : sync->host_tip;
	auto_free char *committed = worktree_tree_of(worktree, tip);

	if (same_object(tree, committed))
		return true;

	auto_free char *parent = xasprintf("%s\n", tip);
	auto_free char *prefix = xasprintf("%s" KEPT "staged", worktree->saved);
	auto_free char *commit =
		import_make_commit(&sync->import, tree, parent, "Keep what was staged inside");
	auto_free char *name = commit && import_objects(&sync->import, commit, NULL)
	                               ? worktree_keep(worktree, prefix, commit)
	                               : NULL;
	if (name)
		buf_printf(&sync->report, "%s, so what was staged inside is kept as %s\n", why,
		           name);
	return name != NULL;
}

/* Is the index in `git_dir` still the one with conflicts that was copied inside? */
static bool has_adopted_conflicts(const struct sync *sync, const char *git_dir)
{
	return has_file(sync->worktree->state, CONFLICTED) &&
	       file_holds(sync->worktree->state, CONFLICTED, staged_digest(git_dir).hex);
}

/* The host's index is changed from a verified tree, never copied from the sandbox's. */
static bool stage_outside(struct sync *sync, const char *tree)
{
	const struct worktree *worktree = sync->worktree;
	bool clashed = false, done;

	if (has_adopted_conflicts(sync, worktree->git_dir)) {
		done = worktree_change_index(worktree, WORDS("read-tree", "--reset", tree), NULL);
	} else {
		/* No ref holds the agreed tree, so `git gc` may have taken it. */
		auto_free char *base = sync->tree ? worktree_tree_of(worktree, sync->tree) : NULL;

		if (!base)
			base = worktree_tree_of(worktree, sync->base ? sync->base : sync->tip);
		done = base && merge_into_index(worktree, base, tree, &clashed);
	}
	if (done && clashed)
		done = keep_staged(sync, tree,
		                   "other content was staged outside for the same file");
	if (done)
		agree(sync, sync->tip, tree, sync->tip);
	else
		buf_printf(&sync->report,
		           "cannot update the worktree's index: %s; it is tried again at the next "
		           "'sbx worktree %s'\n",
		           git_error(), worktree->name);
	return done;
}

/* The host's index is for this branch, and the branch has all the commits that were made inside. */
static bool can_stage_outside(const struct sync *sync)
{
	return sync->worktree->git_dir && sync->tip && sync->host_tip && !sync->diverged &&
	       worktree_is_on_branch(sync->worktree);
}

/* Stage outside what the new commits change, without reading the private index. */
static void follow_commits(struct sync *sync)
{
	const struct worktree *worktree = sync->worktree;

	if (!sync->tree || same_object(sync->base, sync->tip) || !can_stage_outside(sync))
		return;

	auto_free char *from = worktree_tree_of(worktree, sync->base);
	auto_free char *to = worktree_tree_of(worktree, sync->tip);
	auto_free char *tree = from && to ? tree_overlay(worktree, sync->tree, from, to) : NULL;
	if (tree)
		stage_outside(sync, tree);
}

/* Stage outside what is staged inside. True if the private index then holds nothing of its own. */
static bool publish_index(struct sync *sync)
{
	const struct worktree *worktree = sync->worktree;
	auto_free char *tree = staged_inside(&sync->import, sync->tree);

	if (!tree) {
		follow_commits(sync);
		return !staged_digest(worktree->private).hex[0] ||
		       has_adopted_conflicts(sync, worktree->private);
	}
	if (same_object(tree, sync->tree)) {
		agree(sync, sync->tip, tree, sync->tip);
		return true;
	}
	if (!can_stage_outside(sync))
		return false;
	if (import_objects(&sync->import, tree, sync->tip))
		return stage_outside(sync, tree);
	buf_printf(&sync->report, "what is staged inside is not staged outside: %s\n", git_error());
	follow_commits(sync);
	return false;
}

static bool publish(struct sync *sync)
{
	if (!publish_branch(sync))
		return false;
	if (sync->moment == AFTER_RUN)
		publish_index(sync);
	else
		follow_commits(sync);
	if (sync->moment != DURING_RUN && can_stage_outside(sync))
		sparse_follow_inside(sync->worktree);
	return sync->moment == DURING_RUN || mirror_refs(&sync->import, &sync->host, &sync->report);
}

/* See that the host has all that is staged inside, so that the private index can be replaced. */
static bool secure_index(struct sync *sync)
{
	if (publish_index(sync))
		return true;

	bool apart = sync->diverged || !sync->tip;
	auto_free char *tree = apart ? staged_inside(&sync->import, NULL) : NULL;
	return tree && keep_staged(sync, tree, "the run goes on from the branch outside");
}

static bool copy_inside(struct sync *sync, const char *tip, const struct digest *old_index)
{
	const struct worktree *worktree = sync->worktree;

	if (!worktree_may_store(worktree))
		die("cannot use the repository: %s", git_error());
	/* The sandbox could not read the other half of a split index. */
	worktree_change_index(
		worktree, WORDS("update-index", "--no-split-index", "--force-write-index"), NULL);

	/* Asked first: what the developer stages just after then counts as staged on both sides. */
	auto_free char *tree = staged_outside(worktree, sync->tree);
	if (!private_adopt(worktree, tip, sync->private_tip, old_index))
		return false;
	drop_file(worktree->state, CONFLICTED);
	if (!tree) {
		put_file(worktree->state, CONFLICTED, staged_digest(worktree->private).hex);
		tree = worktree_tree_of(worktree, tip);
	}
	agree(sync, tip, tree, tip);
	return true;
}

static bool is_index_current(struct sync *sync)
{
	auto_free char *index = path_join(sync->worktree->private, "index");
	auto_free char *tree = staged_outside(sync->worktree, sync->tree);
	struct stat st;

	return tree && same_object(tree, sync->tree) && lstat(index, &st) == 0 &&
	       S_ISREG(st.st_mode) && !sparse_sides_differ(sync->worktree);
}

/* Pass inside what was done outside, unless that would overwrite work that is only inside. */
static bool adopt(struct sync *sync)
{
	const struct worktree *worktree = sync->worktree;
	bool starting = sync->moment == BEFORE_RUN;
	bool spare = sync->private_tip ? same_object(sync->private_tip, sync->tip) ||
	                                         (starting && sync->diverged)
	                               : starting;
	bool moving = spare && sync->host_tip && !same_object(sync->private_tip, sync->host_tip);

	if (!private_show_refs(worktree, &sync->host))
		return false;
	if (!moving &&
	    (!starting || !spare || worktree_is_running(worktree) || is_index_current(sync)))
		return true;
	/* `git commit -a` moves the branch before it has replaced the index. */
	if (!starting &&
	    (has_file(worktree->git_dir, "index.lock") || !worktree_is_on_branch(worktree)))
		return false;

	const struct digest index = staged_digest(worktree->private);
	bool rebasing = moving && sync->private_tip && is_rebasing(worktree->private);
	if (!rebasing && (secure_index(sync) || !sync->private_tip))
		return copy_inside(sync, sync->host_tip, &index);
	buf_printf(
		&sync->report,
		"what was %s outside is not shown inside yet, because it would replace unfinished "
		"work there\n",
		moving ? "committed" : "staged");
	return true;
}

static void sync_clear(struct sync *sync)
{
	import_finish(&sync->import);
	refs_free(&sync->host);
	free(sync->host_tip);
	free(sync->private_tip);
	free(sync->tip);
	free(sync->tree);
	free(sync->base);
	buf_free(&sync->report);
	*sync = (struct sync){ .worktree = sync->worktree,
		               .moment = sync->moment,
		               .git = sync->git,
		               .import = sync->import };
}

static void say_report(struct sync *sync)
{
	for (char *rest = sync->report.data, *line; (line = strsep(&rest, "\n")) && *line;)
		say("%s", line);
	buf_free(&sync->report);
}

/* `git gc` on the host may hold a lock, or take a pack away, just when it is needed. */
static bool publish_patiently(struct sync *sync)
{
	for (unsigned attempt = 1;; attempt++) {
		if (read_sides(sync) && publish(sync))
			return true;
		if (attempt == ATTEMPTS)
			return false;
		sync_clear(sync);
		import_forget(sync->worktree);
		usleep(attempt * 100 * 1000);
	}
}

/* The sandbox may have wrecked the private directory. Nothing in it is deleted. */
static void start_afresh(struct sync *sync)
{
	const struct worktree *worktree = sync->worktree;
	auto_free char *aside =
		xasprintf("%s" DAMAGED "%lld", worktree->private, (long long)now_ms());

	if (worktree_is_running(worktree) || rename(worktree->private, aside) < 0)
		die("the private git directory '%s' is damaged; end the other runs in this "
		    "worktree",
		    worktree->private);
	mirror_forget(worktree);
	say("the last run damaged its git directory, so this one starts from %s; the remains are "
	    "in '%s'",
	    worktree_branch_name(worktree), aside);
	sync_clear(sync);
	if (!read_sides(sync))
		die("cannot read the repository's refs: %s", git_error());
	if (!private_furnish(worktree, true) || !adopt(sync))
		die_errno("cannot set up '%s'", worktree->private);
}

static void get_ready(struct sync *sync, bool published)
{
	const struct worktree *worktree = sync->worktree;
	bool alone = !worktree_is_running(worktree);
	/* Commits that were refused can be mended inside; ones that are gone cannot. */
	bool sound = published || !sync->private_tip ||
	             import_is_whole(&sync->import, sync->private_tip);

	if (!sync->host_tip)
		die("cannot read the branch %s: %s", worktree_branch_name(worktree), git_error());
	/* Beside a live run, the locks that adopt() needs may well be taken. */
	if (sound && private_furnish(worktree, alone) && (adopt(sync) || !alone))
		return;
	if (sync->import.no_room || (sound && is_disk_full(errno)))
		die("the disk that holds '%s' is full; make room there", worktree->state);
	start_afresh(sync);
}

bool worktree_sync(const struct worktree *worktree, enum moment moment)
{
	struct sync sync = { .worktree = worktree,
		             .moment = moment,
		             .git = worktree_git(worktree),
		             .import = { .worktree = worktree } };

	worktree_lock(worktree, LOCK_SYNC);

	struct provenance record = provenance_open(worktree->source.common_dir, NULL);
	bool done = publish_patiently(&sync);
	say_report(&sync);
	if (!done)
		say("some commits made inside have not reached the repository: %s; they are tried "
		    "again at the next 'sbx worktree %s', where you can mend them",
		    git_error(), worktree->name);
	if (moment == BEFORE_RUN)
		get_ready(&sync, done);
	else if (moment == DURING_RUN && done)
		done = adopt(&sync);
	say_report(&sync);
	sync_clear(&sync);
	if (moment != DURING_RUN)
		import_forget(worktree);
	provenance_close(&record, NULL);
	worktree_unlock(worktree, LOCK_SYNC);
	return done;
}
