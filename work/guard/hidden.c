/*
 * Hidden files that the host edits during a run. Runs in the monitor, and distrusts their
 * folders. It covers editors' drafts as they appear, and at the end names each file that has been
 * readable for a moment.
 */
#include "base/dirs.h"
#include "base/escape.h"
#include "base/fd.h"
#include "policy/fs/find/drafts.h"
#include "run/backend.h"
#include "work/guard/internal.h"

#define DRAFTS_MAX 1024
/* No built-in profile shows this folder of the home. */
#define SECRETS_FOLDER ".secrets"

struct draft_folder {
	struct job job;
	const char *path;
};

struct window {
	const char *path;
	bool only_drafts;
};

static VEC(struct window *) windows;
static struct strmap windows_by_path;

/* A default .env that appears stays visible: it is as likely the command's own. */
bool hidden_when_it_appears(const struct path_rule *rule, const char *path)
{
	return !is_default_dotenv(rule, path) && !path_below("/etc", path);
}

static bool has_hidden_drafts(const struct hidden_file *file)
{
	bool in_etc = file->rule->from.layer == LAYER_DEFAULT && path_below("/etc", file->path);

	return !in_etc && (file->exists || hidden_when_it_appears(file->rule, file->path));
}

void hidden_note_window(const char *path, bool draft)
{
	struct window *window = strmap_get(&windows_by_path, path);

	if (!window) {
		window = xcalloc(1, sizeof(*window));
		*window = (struct window){ .path = path, .only_drafts = true };
		*strmap_put(&windows_by_path, path) = window;
		vec_push(&windows, window);
	}
	window->only_drafts = window->only_drafts && draft;
}

/* The mount exists only inside, so the editor can still rename or delete its draft. */
static void cover_drafts(const struct guard *guard, struct job *job)
{
	const char *folder = ((struct draft_folder *)job)->path;
	auto_dir DIR *dir =
		guard_watch(folder, WATCH_NAMES) ? list_beneath(AT_FDCWD, folder) : NULL;
	int count = 0;

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *path = path_join(folder, entry->d_name);
		const struct hidden_file *owner = draft_owner(guard->run->policy, path);
		struct stat st;

		if (!owner || !has_hidden_drafts(owner) || lstat(path, &st) < 0 ||
		    !S_ISREG(st.st_mode))
			continue;
		if (++count > DRAFTS_MAX) {
			errno = EMFILE;
			guard_fail(guard, "hide any more drafts in", folder);
			return;
		}

		struct mount mount = { .op = MOUNT_HIDE,
			               .path = path,
			               .mode = S_IFREG,
			               .in_host = true,
			               .rule = mount_rule_of(owner->rule) };
		if (!cover_is_mounted(guard, path) && cover_mount(guard, &mount))
			hidden_note_window(owner->path, true);
	}
}

void hidden_watch_drafts(const struct guard *guard)
{
	static struct strmap watched;

	vec_each(file, &guard->view->hidden_files) {
		if (!backend_can(guard->view->backend, CAN_REMOUNT) || !has_hidden_drafts(file))
			continue;

		struct draft_folder *folder = strmap_get(&watched, file->dir);
		if (!folder) {
			folder = *strmap_put(&watched, file->dir) = xcalloc(1, sizeof(*folder));
			folder->job = (struct job){ .run = cover_drafts, .urgent = true };
			folder->path = file->dir;
		}
		job_queue(&folder->job);
	}
}

/*
 * The commands that move the file out of sight and leave a symlink, or NULL if that would not do.
 * Neither command overwrites anything, so pasting them twice does no harm.
 */
static char *recipe_for(const struct guard *guard, const char *path)
{
	const char *workspace = guard->run->policy->workspace;
	const char *name = path_below(workspace, path);
	const struct resolved_rule *hide = view_decide(guard->view, path).hide;
	struct stat st;

	if (!name || (hide && hide->tracked.mode) || lstat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return NULL;

	auto_free char *project = name_for_path(workspace);
	auto_free char *usual =
		xasprintf("%s/" SECRETS_FOLDER "/%s/%s", home_real(), project, name);
	auto_free char *target = path_exists(usual, NULL)
	                                 ? xasprintf("%s-%s", usual, guard->run->id)
	                                 : xstrdup(usual);
	auto_free char *folder = path_parent(target);
	auto_free char *real = path_real(folder);
	struct path_decision shown = view_decide(guard->view, real);
	if (shown.host && shown.access != ACCESS_HIDDEN)
		return NULL;

	auto_free char *folder_word = shell_quote(folder);
	auto_free char *from = shell_quote(path);
	auto_free char *to = shell_quote(target);
	return xasprintf("mkdir -p %s && chmod 700 %s && mv -nT %s %s && ln -sT %s %s", folder_word,
	                 folder_word, from, to, to, from);
}

void hidden_end(const struct guard *guard)
{
	vec_each(each, &windows) {
		const struct window *window = *each;
		auto_free char *name = guard_name(guard, window->path);
		auto_free char *recipe = recipe_for(guard, window->path);

		guard_tell(
			"exposed", window->path,
			"%s'%s' %s during the run, and so was readable inside for a moment; %s%s",
			window->only_drafts ? "a draft of the hidden file " : "the hidden file ",
			name, window->only_drafts ? "was written" : "was replaced",
			recipe ? "to prevent that, keep it outside and link to it: "
			       : "to prevent that, edit it only in a folder that is not shown",
			recipe ? recipe : "");
	}
}
