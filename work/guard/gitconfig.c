/*
 * Inside, the repository's config is a private copy, so that `git push -u` and its like work.
 * When the run ends, the harmless changes go back to the host. Distrusts the copy.
 */
#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "fs/mount.h"
#include "work/git.h"
#include "work/guard/internal.h"

#define CHANGES_MAX 200
#define WRITES_MAX 200
#define VALUE_MAX 4096
#define WRITE_ATTEMPTS 20
#define RETRY_US 50000

/* Of the inert keys, those that ordinary work sets. */
#define KEPT_KEYS                                                                                  \
	"branch.* remote.*.url remote.*.fetch remote.*.tagopt submodule.*.active pull.* push.* "   \
	"rerere.*"

struct copy {
	const struct mount *mount;
	struct buf given; /* the text last put into the copy */
	struct buf host;  /* the host's text at that time */
};

static VEC(struct copy) copies;

/* All the values of a key, in order, in a form that can be compared. */
static char *values_of(const git_config *config, const char *key)
{
	struct buf text = { 0 };

	vec_each(entry, config)
		if (streq(entry->key, key))
			git_config_write(&text, entry->key, entry->value);
	return buf_take(&text);
}

static bool same_values(const git_config *a, const git_config *b, const char *key)
{
	auto_free char *left = values_of(a, key);
	auto_free char *right = values_of(b, key);

	return streq(left, right);
}

/* The keys that differ, which point into the two configs; at most CHANGES_MAX. */
static strings changed_keys(const git_config *before, const git_config *after)
{
	const git_config *sides[] = { after, before };
	strings keys = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(sides); i++)
		vec_each(entry, sides[i])
			if (keys.len < CHANGES_MAX && !strings_contain(&keys, entry->key) &&
			    !same_values(before, after, entry->key))
				vec_push(&keys, entry->key);
	return keys;
}

static git_config parse(const struct buf *text)
{
	git_config config = { 0 };

	git_config_parse(buf_str(text), text->len, &config);
	return config;
}

/* A copy that is missing or damaged counts as unchanged, not as emptied. */
static git_config read_copy(const struct guard *guard, const struct copy *copy)
{
	auto_buf struct buf text = { 0 };
	git_config config = { 0 };

	if (read_file(guard->run->site.root, copy->mount->source + 1, GIT_CONFIG_SIZE_MAX, &text) &&
	    text.len && git_config_parse(text.data, text.len, &config))
		return config;
	git_config_free(&config);
	return parse(&copy->given);
}

void config_begin(const struct guard *guard, const struct mount *mount)
{
	struct copy copy = { .mount = mount };

	read_file(guard->run->site.root, mount->source + 1, GIT_CONFIG_SIZE_MAX, &copy.given);
	buf_add(&copy.host, copy.given.data, copy.given.len);
	vec_push(&copies, copy);
}

/* Until it was covered again, the host's file was open to the sandbox. */
static void report_active_changes(const struct guard *guard, const struct copy *copy,
                                  const git_config *before, const git_config *after)
{
	auto_free char *name = guard_name(guard, copy->mount->path);
	strings keys = changed_keys(before, after);
	auto_config git_config whole = { 0 };

	if (keys.len == CHANGES_MAX || !git_config_load(copy->mount->path, &whole))
		guard_tell("replaced", copy->mount->path,
		           "'%s' was replaced during the run, and cannot be compared; read it "
		           "before you run git",
		           name);
	vec_each(key, &keys) {
		const char *value = git_config_get(after, *key);

		if (value && (git_key_is_active(*key) || has_suffix(*key, "url")))
			guard_tell(
				"replaced", copy->mount->path,
				"'%s' was replaced during the run, and now sets %.200s; if you did "
				"not, "
				"remove it before you run git: it was writable inside for a moment",
				name, *key);
	}
	free(keys.at);
}

static void refresh(const struct guard *guard, struct copy *copy)
{
	auto_config git_config old_host = parse(&copy->host);
	auto_config git_config inside = read_copy(guard, copy);
	strings own = changed_keys(&old_host, &inside);

	buf_truncate(&copy->host, 0);
	read_file(AT_FDCWD, copy->mount->path, GIT_CONFIG_SIZE_MAX, &copy->host);

	auto_config git_config host = parse(&copy->host);
	report_active_changes(guard, copy, &old_host, &host);

	/* Where both sides changed a key, the host's value wins. */
	buf_truncate(&copy->given, 0);
	vec_each(entry, &host)
		if (!strings_contain(&own, entry->key) ||
		    !same_values(&old_host, &host, entry->key))
			git_config_write(&copy->given, entry->key, entry->value);
	vec_each(entry, &inside)
		if (strings_contain(&own, entry->key) && same_values(&old_host, &host, entry->key))
			git_config_write(&copy->given, entry->key, entry->value);
	mount_write_copy(&guard->run->site, copy->mount, &copy->given);
	free(own.at);
}

void config_refresh(const struct guard *guard, const struct mount *mount)
{
	vec_each(copy, &copies)
		if (copy->mount == mount)
			refresh(guard, copy);
}

static bool has_url(const git_config *config, const char *remote, size_t len)
{
	auto_free char *key = xasprintf("remote.%.*s.url", (int)len, remote);

	return git_config_get(config, key) != NULL;
}

/* A path would do as a remote, and pushing to it runs its hooks. */
static bool is_network_url(const char *url)
{
	return skip_prefix(url, "https://") || skip_prefix(url, "ssh://") ||
	       (skip_prefix(url, "git@") && url[strcspn(url, ":/")] == ':');
}

static bool is_new_network_remote(const git_config *host, const git_config *inside,
                                  const char *name, size_t len)
{
	auto_free char *url_key = xasprintf("remote.%.*s.url", (int)len, name);
	bool good = !has_url(host, name, len) && has_url(inside, name, len);

	vec_each(entry, inside)
		if (streq(entry->key, url_key))
			good = good && entry->value && is_network_url(entry->value);
	return good;
}

/* Each value costs a run of git, and room in the host's file. */
static bool fits(const git_config *inside, const char *key)
{
	static size_t writes;
	auto_free char *text = values_of(inside, key);
	size_t needed = 1;

	vec_each(entry, inside)
		needed += streq(entry->key, key);
	if (writes + needed > WRITES_MAX || strlen(text) > VALUE_MAX)
		return false;
	writes += needed;
	return true;
}

static bool may_keep(const git_config *host, const git_config *inside, const char *key)
{
	const char *remote = skip_prefix(key, "remote.");

	if (git_key_is_active(key) || !git_key_matches(key, KEPT_KEYS) || !fits(inside, key))
		return false;
	/* Where an existing remote leads is the user's to change. */
	if (remote)
		return is_new_network_remote(host, inside, remote,
		                             (size_t)(strrchr(remote, '.') - remote));
	vec_each(entry, inside) {
		const char *value = entry->value ? entry->value : "";

		if (streq(entry->key, key) && has_suffix(key, "remote") && !streq(value, ".") &&
		    !has_url(host, value, strlen(value)) &&
		    !is_new_network_remote(host, inside, value, strlen(value)))
			return false;
	}
	return true;
}

/* Git gives up at once if another holds the lock. Status 5 is nothing to unset. */
static bool edit(const char *file, const char *action, const char *key, const char *value)
{
	auto_free char *dir = path_parent(file);

	for (int attempt = 0; attempt < WRITE_ATTEMPTS; attempt++) {
		int status =
			git_run(&(struct git){ .writes = WORDS(dir) },
		                WORDS("config", "--file", file, action, "--", key, value), NULL);

		if (status == 0 || status == 5)
			return true;
		usleep(RETRY_US);
	}
	return false;
}

static bool write_back(const char *file, const git_config *inside, const char *key)
{
	bool first = true;

	vec_each(entry, inside) {
		if (!streq(entry->key, key))
			continue;
		if (!edit(file, first ? "--replace-all" : "--add", key,
		          entry->value ? entry->value : "true"))
			return false;
		first = false;
	}
	return !first || edit(file, "--unset-all", key, NULL);
}

static void explain_dropped(const struct copy *copy, const git_config *inside, const char *key,
                            const char *why)
{
	const char *value = git_config_get(inside, key);
	auto_free char *key_word = shell_quote(key);
	auto_free char *value_word = value ? shell_quote(value) : NULL;

	guard_tell("dropped", copy->mount->path,
	           "a git setting made inside was not kept, %s; to apply it: git config "
	           "%s%s%.300s%s%.300s",
	           why, has_suffix(copy->mount->path, ".worktree") ? "--worktree " : "",
	           value ? "" : "--unset-all ", key_word, value ? " " : "",
	           value ? value_word : "");
}

/* A later `git push` or `git pull` of the user's may now go there. */
static void explain_remote(const struct copy *copy, const git_config *inside, const char *key)
{
	if (git_key_matches(key, "remote.*.url"))
		guard_tell("kept", copy->mount->path,
		           "kept a git remote that was added inside: %.200s = %.300s", key,
		           git_config_get(inside, key));
}

static void end(const struct guard *guard, struct copy *copy)
{
	auto_buf struct buf text = { 0 };

	/* A descriptor opened while the file was uncovered can write to it at any time. */
	if (!read_file(AT_FDCWD, copy->mount->path, GIT_CONFIG_SIZE_MAX, &text) ||
	    text.len != copy->host.len || !streq(buf_str(&text), buf_str(&copy->host)))
		refresh(guard, copy);
	buf_truncate(&text, 0);

	read_file(guard->run->site.root, copy->mount->source + 1, GIT_CONFIG_SIZE_MAX, &text);
	if (streq(buf_str(&text), buf_str(&copy->host)))
		return;

	auto_config git_config host = parse(&copy->host);
	auto_config git_config inside = read_copy(guard, copy);
	strings keys = changed_keys(&host, &inside);
	bool stuck = false;
	vec_each(key, &keys) {
		if (!may_keep(&host, &inside, *key))
			explain_dropped(copy, &inside, *key,
			                "since only a few harmless ones are written back");
		else if (stuck || (stuck = !write_back(copy->mount->path, &inside, *key)))
			explain_dropped(copy, &inside, *key,
			                "since the config could not be written");
		else
			explain_remote(copy, &inside, *key);
	}
	free(keys.at);
}

void config_end(const struct guard *guard)
{
	vec_each(copy, &copies)
		end(guard, copy);
}
