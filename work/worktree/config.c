/* The config that git reads inside a worktree: the repository's, without its layout. Runs outside.
 */
#include "policy/git/config.h"
#include "base/err.h"
#include "policy/git/rules.h"
#include "work/worktree/internal.h"

/* These describe the host's layout, not the private directory's. */
#define LAYOUT_KEYS                                                                                \
	"core.bare core.worktree core.splitindex core.fsmonitor core.sharedrepository include.* "  \
	"includeif.* extensions.worktreeconfig extensions.refstorage extensions.relativeworktrees"

static void copy_entry(struct buf *out, const char *key, const char *value)
{
	if (!git_key_matches(key, LAYOUT_KEYS))
		git_config_write(out, key, value);
}

/* False if other files have a part in it, which git alone can judge. */
static bool copy_one_file(const struct worktree *worktree, struct buf *out)
{
	auto_free char *path = path_join(worktree->source.common_dir, "config");
	auto_config git_config config = { 0 };

	if (!git_config_load(path, &config) || has_file(worktree->git_dir, "config.worktree"))
		return false;
	vec_each(entry, &config)
		if (git_key_matches(entry->key, GIT_INCLUDE_KEYS))
			return false;
	vec_each(entry, &config)
		copy_entry(out, entry->key, entry->value);
	return true;
}

/* Any run can read these two files. An included one may be anywhere, and hidden from it. */
static bool is_own_config(const struct worktree *worktree, const char *origin)
{
	auto_free char *shared = xasprintf("file:%s/config", worktree->source.common_dir);
	auto_free char *single =
		xasprintf("file:%s/config.worktree", worktree_git(worktree).git_dir);

	return streq(origin, shared) || streq(origin, single);
}

/* Git lists "SCOPE\0ORIGIN\0KEY\nVALUE\0", with the includes followed. */
static void copy_from_git(const struct worktree *worktree, struct buf *out)
{
	const struct git git = worktree_git(worktree);
	auto_buf struct buf listing = { 0 };

	if (git_run(&git, WORDS("config", "-z", "--list", "--show-scope", "--show-origin"),
	            &listing) != 0)
		die("cannot read the repository's config: %s", git_error());
	for (size_t at = 0; at < listing.len;) {
		const char *scope = next_field(&listing, &at);
		bool own = is_own_config(worktree, next_field(&listing, &at));
		auto_free char *entry = xstrdup(next_field(&listing, &at));
		char *value = entry;
		const char *key = strsep(&value, "\n");

		if ((streq(scope, "local") || streq(scope, "worktree")) &&
		    (own || !git_is_credential(key, value)))
			copy_entry(out, key, value);
	}
}

char *private_config(const struct worktree *worktree)
{
	struct buf config = { 0 };

	if (!copy_one_file(worktree, &config))
		copy_from_git(worktree, &config);
	git_config_write(&config, "core.bare", "false");
	/* An sbx started inside believes only a git directory that points back. */
	git_config_write(&config, "core.worktree", worktree->path);
	git_config_write(&config, "core.logallrefupdates", "true");
	/* sbx takes these locks too, and may be slow on a busy machine. */
	git_config_write(&config, "core.packedrefstimeout", "10000");
	git_config_write(&config, "core.filesreflocktimeout", "10000");
	/* The packs that it would count are the host's. */
	git_config_write(&config, "gc.auto", "0");
	git_config_write(&config, "maintenance.auto", "false");
	return buf_take(&config);
}
