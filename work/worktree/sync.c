/*
 * Keeping a worktree's two sides together. Runs outside, and distrusts the private side. Objects
 * always reach the shared store before a ref or the index names them, so that the repository is
 * sound wherever this is killed.
 */
#include "base/dirs.h"
#include "base/err.h"
#include "base/loop.h"
#include "work/worktree/internal.h"

/* In the state: what the sides last agreed on, as a list of refs with the two names below. */
#define AGREED "agreed"
#define AGREED_HEADER "# sbx-worktree 1\n"
#define AGREED_TIP "refs/tip"
#define AGREED_TREE "refs/staged"

#define DIVERGED "diverged/"
#define DETACHED "detached"
#define ATTEMPTS 3

struct sync {
	const struct worktree *worktree;
	enum moment moment;
	struct git git;
	struct import import;
	ref_list host;
	char *host_tip, *private_tip;
	char *tip, *tree;  /* as agreed; NULL before the first run */
	bool diverged;     /* both sides have moved the branch */
	struct buf report; /* lines for the user, if this attempt is the last */
};

static void assign(char **slot, const char *text)
{
	char *copy = text ? xstrdup(text) : NULL;

	free(*slot);
	*slot = copy;
}

static void load_agreed(struct sync *sync)
{
	auto_free char *path = path_join(sync->worktree->state, AGREED);
	auto_buf struct buf text = { 0 };
	auto_refs ref_list agreed = { 0 };

	if (!read_file(AT_FDCWD, path, PATH_MAX, &text) || !text.len)
		return;
	if (!skip_prefix(text.data, AGREED_HEADER))
		die("'%s' was written by a newer sbx; use that one", path);
	refs_parse(text.data, &agreed);
	assign(&sync->tip, refs_get(&agreed, AGREED_TIP));
	assign(&sync->tree, refs_get(&agreed, AGREED_TREE));
}

/* If this is lost, the sides seem to have diverged, which loses no work. */
static void agree(struct sync *sync, char **slot, const char *object)
{
	if (same_object(*slot, object))
		return;
	assign(slot, object);

	auto_close int dir = mkdirs_beneath(AT_FDCWD, sync->worktree->state, 0700);
	auto_free char *text =
		xasprintf(AGREED_HEADER "%s " AGREED_TIP "\n%s " AGREED_TREE "\n",
	                  sync->tip ? sync->tip : "-", sync->tree ? sync->tree : "-");
	replace_file(dir, AGREED, text, strlen(text), 0600);
}

/* Git is asked only where the refs are not plain files, as in the reftable format. */
static bool read_host_refs(struct sync *sync)
{
	const struct worktree *worktree = sync->worktree;
	const char *common = worktree->source.common_dir;
	const char *const *command =
		WORDS("for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads/",
	              "refs/tags/", "refs/remotes/", "refs/notes/", worktree->saved);

	if (!has_file(common, "reftable") && refs_read_all(common, command + 2, &sync->host))
		return true;
	refs_free(&sync->host);

	auto_free char *text = git_text(&sync->git, command);
	if (text)
		refs_parse(text, &sync->host);
	return text != NULL;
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

static bool set_aside_commits(struct sync *sync)
{
	auto_free char *name = xasprintf("%s" DIVERGED "%.12s", sync->worktree->saved,
	                                 sync->tip ? sync->tip : sync->private_tip);

	sync->diverged = true;
	if (sync->moment == AFTER_RUN ||
	    !same_object(refs_get(&sync->host, name), sync->private_tip))
		buf_printf(&sync->report,
		           "%s was also changed outside, so the commits made inside are at %s; "
		           "merge or cherry-pick them from there\n",
		           worktree_branch_name(sync->worktree), name);
	return worktree_update_ref(sync->worktree, name, sync->private_tip, NULL);
}

static bool publish_branch(struct sync *sync)
{
	const char *tip = sync->private_tip, *host = sync->host_tip;

	if (!tip || (same_object(tip, sync->tip) && !same_object(tip, host)))
		return true;
	if (!same_object(tip, host)) {
		if (!import_objects(&sync->import, tip, NULL))
			return false;
		if (!host || (!same_object(host, sync->tip) &&
		              git_run(&sync->git, WORDS("merge-base", "--is-ancestor", host, tip),
		                      NULL) != 0))
			return set_aside_commits(sync);
		if (!worktree_update_ref(sync->worktree, sync->worktree->branch, tip, host))
			return false;
		assign(&sync->host_tip, tip);
	}
	agree(sync, &sync->tip, tip);
	return true;
}

static char *tree_of(struct sync *sync, const char *commit)
{
	auto_free char *name = xasprintf("%s^{tree}", commit);

	return git_text(&sync->git, WORDS("rev-parse", "--verify", name));
}

/* The host's index is rebuilt from a verified tree, never copied from the sandbox's. */
static bool publish_index(struct sync *sync, bool moved)
{
	const struct worktree *worktree = sync->worktree;

	if (!sync->tree || !worktree->git_dir || !sync->tip ||
	    !same_object(sync->tip, sync->host_tip))
		return true;

	auto_free char *tree =
		sync->moment == DURING_RUN ? NULL : staged_inside(&sync->import, sync->tree);
	if (tree && !streq(tree, sync->tree) && !import_objects(&sync->import, tree, sync->tip)) {
		buf_printf(&sync->report, "what is staged inside is not staged outside: %s\n",
		           git_error());
		assign(&tree, NULL);
	}
	bool unstaged = sync->moment == AFTER_RUN && !has_file(worktree->private, "index");
	if (!tree && (moved || unstaged) && !(tree = tree_of(sync, sync->tip)))
		return false;
	if (!tree || streq(tree, sync->tree) || !worktree_is_on_branch(worktree))
		return true;

	if (worktree_change_index(worktree, WORDS("read-tree", "--reset", tree), NULL))
		agree(sync, &sync->tree, tree);
	else
		buf_printf(&sync->report,
		           "cannot update the worktree's index: %s; check what the agent made, and "
		           "then run 'git reset' there\n",
		           git_error());
	return true;
}

static void describe_saved(struct sync *sync, const char *inside, const char *name)
{
	const char *branch = skip_prefix(inside, "refs/heads/");
	const char *tag = skip_prefix(inside, "refs/tags/");

	if (branch || tag)
		buf_printf(&sync->report, "the %s '%s' changed only inside; it is kept as %s\n",
		           branch ? "branch" : "tag", branch ? branch : tag, name);
	else
		buf_printf(&sync->report, "%s is kept as %s\n",
		           streq(inside, "HEAD")         ? "the detached HEAD"
		           : streq(inside, "refs/stash") ? "the latest stash"
		                                         : inside,
		           name);
}

/* What the agent has dropped. */
static void drop_mirrors(struct sync *sync, const ref_list *own)
{
	vec_each(ref, &sync->host) {
		const char *rest = skip_prefix(ref->name, sync->worktree->saved);

		if (!rest || skip_prefix(rest, DIVERGED))
			continue;

		auto_free char *inside = xasprintf("refs/%s", rest);
		if (!refs_get(own, streq(rest, DETACHED) ? "HEAD" : inside))
			worktree_update_ref(sync->worktree, ref->name, NULL, NULL);
	}
}

/* Work that is not on the branch is mirrored where it is in no one's way. */
static bool publish_others(struct sync *sync)
{
	auto_refs ref_list own = { 0 };

	private_own_refs(sync->worktree, &sync->host, &own);
	if (own.len > SAVED_MAX)
		buf_printf(&sync->report,
		           "more than %d branches and tags changed inside; the rest stay there\n",
		           SAVED_MAX);
	drop_mirrors(sync, &own);
	vec_each(ref, &own) {
		const char *rest = skip_prefix(ref->name, "refs/");
		auto_free char *name =
			xasprintf("%s%s", sync->worktree->saved, rest ? rest : DETACHED);

		if (ref - own.at >= SAVED_MAX ||
		    same_object(ref->object, refs_get(&sync->host, name)))
			continue;
		if (!import_objects(&sync->import, ref->object, NULL) ||
		    !worktree_update_ref(sync->worktree, name, ref->object, NULL))
			return false;
		describe_saved(sync, ref->name, name);
	}
	return true;
}

static bool publish(struct sync *sync)
{
	auto_free char *before = sync->tip ? xstrdup(sync->tip) : NULL;

	if (!publish_branch(sync))
		return false;

	bool moved = !same_object(before, sync->tip);
	if ((moved || sync->moment == AFTER_RUN) && !publish_index(sync, moved))
		return false;
	return sync->moment == DURING_RUN || publish_others(sync);
}

static bool adopt_index(struct sync *sync, bool always)
{
	auto_free char *index = path_join(sync->worktree->private, "index");
	auto_free char *tree = staged_outside(sync->worktree, sync->tree);
	struct stat st;

	if (!always && same_object(tree, sync->tree) && lstat(index, &st) == 0 &&
	    S_ISREG(st.st_mode))
		return true;
	if (!worktree_may_store(sync->worktree))
		die("cannot use the repository: %s", git_error());
	/* The sandbox could not read the other half of a split index. */
	worktree_change_index(sync->worktree,
	                      WORDS("update-index", "--no-split-index", "--force-write-index"),
	                      NULL);
	if (!private_take_index(sync->worktree))
		return false;
	if (!tree)
		tree = tree_of(sync, sync->host_tip);
	agree(sync, &sync->tree, tree);
	return true;
}

/* Pass inside what was done outside, unless that would overwrite commits that are only inside. */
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
	if (moving && !private_set_branch(worktree, sync->host_tip, sync->private_tip))
		return false;
	if (moving)
		agree(sync, &sync->tip, sync->host_tip);
	return !(moving || (starting && !worktree_is_running(worktree))) ||
	       adopt_index(sync, moving);
}

static void sync_clear(struct sync *sync)
{
	import_finish(&sync->import);
	refs_free(&sync->host);
	free(sync->host_tip);
	free(sync->private_tip);
	free(sync->tip);
	free(sync->tree);
	buf_free(&sync->report);
	*sync = (struct sync){ sync->worktree, sync->moment, sync->git, sync->import };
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
		xasprintf("%s-damaged-%lld", worktree->private, (long long)now_ms());

	if (worktree_is_running(worktree) || rename(worktree->private, aside) < 0)
		die("the private git directory '%s' is damaged; end the other runs in this "
		    "worktree",
		    worktree->private);
	say("the last run damaged its git directory, so this one starts from %s; the remains are "
	    "in "
	    "'%s'",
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
	if (!sound || !private_furnish(worktree, alone) || (!adopt(sync) && alone))
		start_afresh(sync);
}

bool worktree_sync(const struct worktree *worktree, enum moment moment)
{
	struct sync sync = { worktree, moment, worktree_git(worktree), { worktree } };

	worktree_lock(worktree, LOCK_SYNC);

	bool done = publish_patiently(&sync);
	for (char *rest = sync.report.data, *line; (line = strsep(&rest, "\n")) && *line;)
		say("%s", line);
	if (!done)
		say("some commits made inside have not reached the repository: %s; they are tried "
		    "again at the next 'sbx worktree %s', where you can mend them",
		    git_error(), worktree->name);
	if (moment == BEFORE_RUN)
		get_ready(&sync, done);
	else if (moment == DURING_RUN && done)
		done = adopt(&sync);
	sync_clear(&sync);
	if (moment != DURING_RUN)
		import_forget(worktree);
	worktree_unlock(worktree, LOCK_SYNC);
	return done;
}
