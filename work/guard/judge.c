/* Deciding whether a file that has appeared may stay. Distrusts its name, type and content. */
#include "base/fd.h"
#include "base/json.h"
#include "base/stamp.h"
#include "policy/git/objects.h"
#include "work/guard/internal.h"
#include "work/quarantine.h"

#define DEPTH_MAX 8
#define ENTRIES_MAX 1000
#define SETTINGS_SIZE_MAX (1 << 20)

/* Keys that name no program and no other config. Whatever is not known is taken to. */
#define INERT_KEYS                                                                                 \
	"core.repositoryformatversion core.filemode core.bare core.logallrefupdates "              \
	"core.ignorecase "                                                                         \
	"core.precomposeunicode core.symlinks core.autocrlf core.safecrlf core.eol "               \
	"core.quotepath "                                                                          \
	"core.sparsecheckout* core.untrackedcache core.longpaths core.abbrev core.commitgraph "    \
	"extensions.objectformat extensions.worktreeconfig extensions.refstorage "                 \
	"extensions.relativeworktrees index.* user.name user.email init.defaultbranch color.* "    \
	"advice.* "                                                                                \
	"branch.*.remote branch.*.pushremote branch.*.merge branch.*.rebase branch.*.description " \
	"branch.*.*-merge-base branch.autosetupmerge branch.autosetuprebase branch.sort "          \
	"remote.*.url remote.*.pushurl "                                                           \
	"remote.*.fetch remote.*.tagopt remote.*.mirror remote.*.prune remote.*.gh-resolved "      \
	"remote.*.partialclonefilter remote.pushdefault submodule.*.url submodule.*.active "       \
	"submodule.active pull.rebase pull.ff push.default push.autosetupremote fetch.prune "      \
	"rebase.autosquash rebase.autostash merge.ff merge.conflictstyle rerere.* gc.auto "        \
	"maintenance.auto lfs.repositoryformatversion"

bool git_key_is_active(const char *key)
{
	return !git_key_matches(key, INERT_KEYS);
}

/* One judgement of a path, and of what is beneath it. */
struct trial {
	const struct guard *guard;
	int64_t since;
	bool gits; /* git's own, which no checkout brings */
	int entries;
};

static bool in_git_dir(const struct guard *guard, const char *path)
{
	const char *common = guard->run->policy->repo.common_dir;

	return strstr(path, "/.git/") || (common && path_below(common, path));
}

/* A submodule's core.worktree is harmless if the tree that it names points back. */
static bool is_own_work_tree(const char *config_path, const struct git_entry *entry)
{
	auto_free char *git_dir = path_parent(config_path);
	auto_free char *top =
		streq(entry->key, "core.worktree") ? git_config_path(entry->value, git_dir) : NULL;
	auto_free char *real = top ? path_real(top) : NULL;
	auto_free char *back = real ? repo_read_pointer(real, ".git", "gitdir: ") : NULL;

	return back && streq(back, git_dir);
}

/* A URL there keeps the refs in any folder, such as another repository. */
static bool moves_refs(const struct git_entry *entry)
{
	return streq(entry->key, "extensions.refstorage") && entry->value &&
	       strchr(entry->value, ':');
}

/* Whether the config runs nothing. Either way, `inert` gets the part that does not. */
static bool config_is_inert(const char *path, struct buf *inert)
{
	auto_config git_config config = { 0 };
	bool whole = git_config_load(path, &config);

	vec_each(entry, &config) {
		if ((git_key_is_active(entry->key) && !is_own_work_tree(path, entry)) ||
		    moves_refs(entry))
			whole = false;
		else
			git_config_write(inert, entry->key, entry->value);
	}
	return whole;
}

/* What an agent saves when the user answers "always allow". */
static bool only_permissions(const char *path)
{
	auto_buf struct buf text = { 0 };
	json_t *saved = has_suffix(path, "/.claude/settings.local.json") &&
	                                read_file(AT_FDCWD, path, SETTINGS_SIZE_MAX, &text)
	                        ? json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, NULL)
	                        : NULL;
	json_t *lists = json_object_get(saved, "permissions");

	json_object_del(lists, "allow");
	json_object_del(lists, "ask");
	json_object_del(lists, "deny");

	bool harmless = json_is_object(lists) && json_object_size(lists) == 0 &&
	                json_object_size(saved) == 1;
	json_decref(saved);
	return harmless;
}

static bool may_stay(const struct trial *trial, const char *path, const struct stat *st)
{
	const struct guard *guard = trial->guard;

	/* Through a link of either kind, it could be changed out of sight. */
	if (!S_ISREG(st->st_mode) || st->st_nlink > 1)
		return false;
	if (has_suffix(path, ".sample"))
		return true;
	/* Its writer may only just have opened it. An empty pointer breaks git, though. */
	if (st->st_size == 0 && !(guard->ending && streq(path_name(path), "commondir")))
		return true;
	if (trial->gits || !path_below(guard->run->policy->workspace, path))
		return false;
	return only_permissions(path) ||
	       repo_held_content(&guard->run->policy->repo, path, guard->start);
}

static void remove_file(const struct guard *guard, const char *path, const struct buf *replacement)
{
	auto_free char *name = guard_name(guard, path);
	auto_free char *parent = path_parent(path);
	const struct run *run = guard->run;

	if (!quarantine_add(run->id, run->policy->workspace, run->name, path)) {
		if (errno != ENOENT)
			guard_fail(guard, "quarantine", path);
		return;
	}
	if (replacement->len) {
		auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH, 0);

		replace_file(dir, path_name(path), replacement->data, replacement->len, 0644);
	}
	guard_tell("quarantined", path,
	           "quarantined '%s', which appeared during the run and would run outside the "
	           "sandbox%s; "
	           "if you want it, run 'sbx restore %s'",
	           name, replacement->len ? " (its harmless settings stay)" : "", run->id);
}

static void judge(struct trial *trial, const char *path, int depth);

static void judge_folder(struct trial *trial, const char *path, int depth)
{
	auto_dir DIR *dir = guard_watch(path, WATCH_CONTENT) ? list_beneath(AT_FDCWD, path) : NULL;
	bool searched = depth < DEPTH_MAX && (dir || errno != EACCES);

	for (struct dirent *entry; searched && (entry = next_entry(dir));) {
		auto_free char *child = path_join(path, entry->d_name);

		searched = ++trial->entries <= ENTRIES_MAX;
		judge(trial, child, depth + 1);
	}
	/* What cannot be searched cannot be judged. */
	if (!searched)
		remove_file(trial->guard, path, &(struct buf){ 0 });
}

static void judge(struct trial *trial, const char *path, int depth)
{
	auto_free char *parent = path_parent(path);
	auto_buf struct buf inert = { 0 };
	const char *name = path_name(path);
	struct stat st;

	/* What stays now may be written again, so it is watched before it is read. */
	if (lstat(path, &st) < 0 || !guard_watch(parent, WATCH_CONTENT) || lstat(path, &st) < 0)
		return;
	if (S_ISDIR(st.st_mode)) {
		judge_folder(trial, path, depth);
		return;
	}

	bool config = trial->gits && depth == 0 && S_ISREG(st.st_mode) && st.st_nlink == 1 &&
	              (streq(name, "config") || streq(name, "config.worktree"));
	if (nanoseconds(st.st_ctim) < trial->since || may_stay(trial, path, &st) ||
	    (config && config_is_inert(path, &inert)))
		return;
	remove_file(trial->guard, path, &inert);
}

void judge_path(const struct guard *guard, const char *path, int64_t since)
{
	judge(&(struct trial){ guard, since, in_git_dir(guard, path) }, path, 0);
}

void judge_git_path(const struct guard *guard, const char *path, int64_t since)
{
	judge(&(struct trial){ guard, since, true }, path, 0);
}
