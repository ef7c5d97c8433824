/*
 * The hooks folders and includes that git's config comes to name during a run. Runs in the
 * monitor. What is read here can only add protection. policy/git/rules.c does the same walk for
 * what the config names at the start.
 */
#include "base/dirs.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "policy/git/rules.h"
#include "work/guard/internal.h"

#define SOURCES_MAX 1024

/* A config file, a hooks folder, or a symlink on the way to either. */
struct source {
	char *path;
	int64_t changed;
};

struct config_watch {
	struct job job;
	const char *top, *shared, *own; /* the work tree, its config and its config.worktree */
	const char *hooks;              /* the usual folder */
	bool root;                      /* the workspace's own repository */
	VEC(struct source) sources;     /* as they were last read */
};

static struct strmap followed;

/* Watch the file, and return its change time. */
static int64_t watch_source(const char *path)
{
	auto_free char *parent = path_parent(path);

	return guard_watch(parent, WATCH_INDEX) ? changed_at(path) : 0;
}

static void add_source(struct config_watch *watch, const char *path)
{
	vec_push(&watch->sources,
	         (struct source){ .path = xstrdup(path), .changed = watch_source(path) });
}

/* The real path, which the caller frees. A link on the way could be changed, so it is watched. */
static char *resolve(struct config_watch *watch, const char *path)
{
	auto_resolved struct resolved found = path_resolve(path);

	vec_each(link, &found.links)
		add_source(watch, link->path);
	return xstrdup(found.real);
}

static void protect_hooks(const struct guard *guard, struct config_watch *watch, const char *path)
{
	auto_free char *real = resolve(watch, path);
	auto_free char *itself = xasprintf("%s/.", real);

	/* A hook that is added later may be a symlink too. */
	add_source(watch, itself);
	cover_protect(guard, real, true);

	auto_dir DIR *dir = list_beneath(AT_FDCWD, real);
	for (struct dirent *entry; watch->sources.len < SOURCES_MAX && (entry = next_entry(dir));) {
		if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
			continue;

		auto_free char *hook = path_join(real, entry->d_name);
		auto_free char *target = resolve(watch, hook);
		if (!path_below(real, target))
			cover_protect(guard, target, true);
	}
}

/* An include counts whatever its condition, which may come true later. */
static void read_config(const struct guard *guard, struct config_watch *watch, const char *path,
                        int depth)
{
	auto_config git_config config = { 0 };
	auto_free char *dir = path_parent(path);
	auto_free char *real = resolve(watch, path);

	if (watch->sources.len >= SOURCES_MAX) {
		errno = EMFILE;
		guard_fail(guard, "follow one more of git's includes at", path);
		return;
	}
	add_source(watch, real);
	if (depth > 0)
		cover_protect(guard, real, true);
	scan_config(real, &config);
	vec_each(entry, &config) {
		bool hooks = streq(entry->key, "core.hookspath");
		bool include = skip_prefix(entry->key, "include") &&
		               depth < GIT_INCLUDE_DEPTH_MAX &&
		               git_key_is(entry->key, GIT_KEY_INCLUDE);
		auto_free char *named =
			hooks || include ? git_config_path(entry->value, hooks ? watch->top : dir)
					 : NULL;

		if (named && hooks)
			protect_hooks(guard, watch, named);
		else if (named && !guard_has_failed())
			read_config(guard, watch, named, depth + 1);
	}
}

static void read_user_config(const struct guard *guard, struct config_watch *watch)
{
	const char *chosen = getenv("GIT_CONFIG_GLOBAL");
	auto_free char *xdg = xdg_dir("XDG_CONFIG_HOME", ".config");
	auto_free char *in_xdg = path_join(xdg, "git/config");
	auto_free char *in_home = path_join(home_dir(), ".gitconfig");

	read_config(guard, watch, in_xdg, 0);
	read_config(guard, watch, chosen && *chosen == '/' ? chosen : in_home, 0);
}

static void check(const struct guard *guard, struct job *job)
{
	struct config_watch *watch = (struct config_watch *)job;
	bool changed = !watch->sources.len;

	/* The policy has only just read these files. */
	if (guard->surveying) {
		watch_source(watch->shared);
		job_queue_after(job, GUARD_IDLE_WORK_MS);
		return;
	}
	vec_each(source, &watch->sources)
		changed = changed || watch_source(source->path) != source->changed;
	if (!changed)
		return;
	vec_each(source, &watch->sources)
		free(source->path);
	watch->sources.len = 0;
	read_config(guard, watch, watch->shared, 0);
	read_config(guard, watch, watch->own, 0);
	if (watch->root) {
		read_user_config(guard, watch);
		protect_hooks(guard, watch, watch->hooks);
	}
}

void hookspath_follow(const struct repo *repo, bool root)
{
	void **slot = strmap_put(&followed, repo->top);

	if (*slot)
		return;

	struct config_watch *watch = xcalloc(1, sizeof(*watch));
	*watch = (struct config_watch){ .job.run = check,
		                        .top = xstrdup(repo->top),
		                        .shared = path_join(repo->common_dir, "config"),
		                        .own = path_join(repo->git_dir, "config.worktree"),
		                        .hooks = path_join(repo->common_dir, "hooks"),
		                        .root = root };
	*slot = watch;
	job_queue(&watch->job);
}

void hookspath_guard_unasked(const struct guard *guard, const struct repo *repo, bool trusted)
{
	static const char *const names[] = { UNASKED_HOOKS };
	auto_free char *shared = path_join(repo->common_dir, "config");
	auto_free char *own = path_join(repo->git_dir, "config.worktree");
	auto_config git_config config = { 0 };

	scan_config(shared, &config);
	scan_config(own, &config);
	vec_each(entry, &config) {
		auto_free char *named = streq(entry->key, "core.hookspath")
		                                ? git_config_path(entry->value, repo->top)
		                                : NULL;
		auto_free char *real = named ? path_real(named) : NULL;

		for (size_t i = 0; real && i < ARRAY_LEN(names); i++) {
			auto_free char *hook = path_join(real, names[i]);

			cover_protect(guard, hook, trusted);
		}
	}
}
