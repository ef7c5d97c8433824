/*
 * The config that git reads inside a worktree: the repository's, without its layout, and then what
 * has been set inside. Runs outside, and distrusts the latter, which the host's git never reads.
 */
#include "git/config.h"
#include "base/err.h"
#include "git/credentials.h"
#include "git/keys.h"
#include "git/merge.h"
#include "policy/git/rules.h"
#include "work/worktree/partial.h"

static void copy_entry(struct buf *out, const char *key, const char *value)
{
	if (!git_key_is(key, GIT_KEY_HOST_LAYOUT))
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
		if (git_key_is(entry->key, GIT_KEY_INCLUDE))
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
		auto_config git_config shown = { 0 };

		if (!streq(scope, "local") && !streq(scope, "worktree"))
			continue;
		if (own)
			copy_entry(out, key, value);
		else
			git_add_shown(&shown, key, value);
		vec_each(setting, &shown)
			copy_entry(out, setting->key, setting->value);
	}
}

static char *fresh_config(const struct worktree *worktree)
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
	/* A store that the repository keeps elsewhere cannot be written inside. */
	git_config_write(&config, "lfs.storage", "lfs");
	promisor_write_hint(worktree, &config);
	return buf_take(&config);
}

#define GIVEN_CONFIG GIVEN_FILES "config"
#define NAMED_KEYS_MAX 5

static struct git_file parse_text(const char *text)
{
	return git_file_parse(&(struct buf){ .data = (char *)text, .len = strlen(text) });
}

/* Empty if it cannot be read. */
static struct git_file read_config(const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	auto_buf struct buf text = { 0 };

	return parse_text(read_file(AT_FDCWD, path, GIT_CONFIG_SIZE_MAX, &text) ? buf_str(&text)
	                                                                        : "");
}

/* The keys that were set, changed or unset inside. None if `before` is empty, and so not known. */
static strings changed_keys(const struct git_file *before, const struct git_file *inside)
{
	/* A file that was emptied or broken has not had its keys unset one by one. */
	bool intact = inside->whole && git_file_values(inside, "core.repositoryformatversion").len;
	strings keys = before->text.len ? git_file_changes(before, inside) : (strings){ 0 };
	size_t kept = 0;

	vec_each(key, &keys)
		if (!git_key_is(*key, GIT_KEY_PRIVATE_LAYOUT) &&
		    (intact || git_file_values(inside, *key).len))
			keys.at[kept++] = *key;
	keys.len = kept;
	return keys;
}

static char *merge_configs(const char *fresh, const struct git_file *inside, const strings *keys)
{
	auto_git_file struct git_file host = parse_text(fresh);
	struct strmap own = { 0 };
	struct buf merged = { 0 };

	vec_each(key, keys)
		*strmap_put(&own, *key) = &own;
	vec_each(entry, &host.config)
		if (!strmap_get(&own, entry->key))
			git_config_write(&merged, entry->key, entry->value);
	vec_each(entry, &inside->config)
		if (strmap_get(&own, entry->key))
			git_config_write(&merged, entry->key, entry->value);
	return buf_take(&merged);
}

/* The config inside as this process wrote it. */
static char *at_start;

bool private_write_config(const struct worktree *worktree)
{
	auto_free char *fresh = fresh_config(worktree);
	auto_git_file struct git_file given = read_config(worktree->state, GIVEN_CONFIG);
	auto_git_file struct git_file inside = read_config(worktree->private, "config");
	strings keys = changed_keys(&given, &inside);

	free(at_start);
	at_start = keys.len ? merge_configs(fresh, &inside, &keys) : xstrdup(fresh);
	free(keys.at);
	return put_file(worktree->private, "config", at_start) &&
	       put_file(worktree->state, GIVEN_CONFIG, fresh);
}

void private_report_config(const struct worktree *worktree)
{
	if (!at_start || file_holds(worktree->private, "config", at_start))
		return;

	auto_git_file struct git_file before = parse_text(at_start);
	auto_git_file struct git_file inside = read_config(worktree->private, "config");
	auto_buf struct buf names = { 0 };
	strings keys = changed_keys(&before, &inside);

	for (size_t i = 0; i < keys.len && i < NAMED_KEYS_MAX; i++)
		buf_printf(&names, "%s%.200s", i ? ", " : "", keys.at[i]);
	if (keys.len > NAMED_KEYS_MAX)
		buf_printf(&names, " and %zu more", keys.len - NAMED_KEYS_MAX);
	if (keys.len)
		note("git's config changed only inside, where it lasts for later runs in this "
		     "worktree: %s",
		     buf_str(&names));
	free(keys.at);
}

bool private_has_settings(const struct worktree *worktree)
{
	auto_git_file struct git_file given = read_config(worktree->state, GIVEN_CONFIG);
	auto_git_file struct git_file inside = read_config(worktree->private, "config");
	strings keys = changed_keys(&given, &inside);
	bool found = false;

	vec_each(key, &keys)
		found = found || !git_key_is(*key, GIT_KEY_TRACKING);
	free(keys.at);
	return found;
}
