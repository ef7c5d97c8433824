/* Writing harmless git settings back to the host. Runs in the monitor; distrusts the settings. */
#include "work/guard/git/writeback.h"

#include "git/keys.h"
#include "work/guard/internal.h"
#include "work/scanner.h"

/* Bytes that a run may add to the host's file. */
#define KEY_SIZE_MAX 4096
#define TOTAL_SIZE_MAX (256 << 10)

static struct git_values urls_of(const struct git_file *file, const char *remote, size_t len)
{
	auto_free char *key = xasprintf("remote.%.*s.url", (int)len, remote);

	return git_file_values(file, key);
}

/* A path would do as a remote, and pushing to it runs its hooks. */
static bool is_network_url(const char *url)
{
	return skip_prefix(url, "https://") || skip_prefix(url, "ssh://") ||
	       (skip_prefix(url, "git@") && url[strcspn(url, ":/")] == ':');
}

/* Stops counting once past KEY_SIZE_MAX. */
static size_t size_of(struct git_values values)
{
	size_t size = 0;

	for (size_t i = 0; i < values.len && size <= KEY_SIZE_MAX; i++)
		size += strlen(values.at[i]->key) + values.at[i]->end - values.at[i]->start;
	return size;
}

static bool is_new_network_remote(const struct git_file *host, const struct git_file *inside,
                                  const char *name, size_t len)
{
	struct git_values urls = urls_of(inside, name, len);
	bool good = urls.len && !urls_of(host, name, len).len && size_of(urls) <= KEY_SIZE_MAX;

	for (size_t i = 0; good && i < urls.len; i++)
		good = urls.at[i]->value && is_network_url(urls.at[i]->value);
	return good;
}

/* Once config.worktree is on, these would hold for every worktree, and git moves them there. */
static bool places_work_tree(const struct git_file *host)
{
	struct git_values bare = git_file_values(host, "core.bare");

	return git_file_values(host, "core.worktree").len ||
	       (bare.len && git_config_is_true(bare.at[bare.len - 1]->value));
}

static bool is_harmless(const struct git_file *host, const struct git_file *inside, const char *key)
{
	const char *remote = skip_prefix(key, "remote.");
	struct git_values values = git_file_values(inside, key);

	if (!git_key_is(key, GIT_KEY_WRITTEN_BACK))
		return false;
	/*
	 * The first sparse checkout turns on config.worktree, which is guarded whether it is read
	 * or not. Turning that off would take away settings of the user's.
	 */
	if (streq(key, "extensions.worktreeconfig"))
		return values.len == 1 && git_config_is_true(values.at[0]->value) &&
		       !places_work_tree(host);
	/* Where an existing remote leads is the user's to change. */
	if (remote)
		return is_new_network_remote(host, inside, remote,
		                             (size_t)(strrchr(remote, '.') - remote));
	for (size_t i = 0; has_suffix(key, "remote") && i < values.len; i++) {
		const char *name = values.at[i]->value ? values.at[i]->value : "";

		if (!streq(name, ".") && !urls_of(host, name, strlen(name)).len &&
		    !is_new_network_remote(host, inside, name, strlen(name)))
			return false;
	}
	return true;
}

/*
 * All or none: a branch may name a new remote, and if that were left out, git would take the name
 * for a path.
 */
static bool fits(const struct git_file *inside, const strings *keys)
{
	size_t total = 0;

	vec_each(key, keys)
		total += size_of(git_file_values(inside, *key));
	return total <= TOTAL_SIZE_MAX;
}

/* `--push` sends a credential to origin, so one that a sandbox chose is marked as such. */
static bool mark_origin(struct buf *text)
{
	const char *key = ORIGIN_UNCONFIRMED;
	auto_buf struct buf line = { 0 };

	git_config_write(&line, key, "true");

	auto_git_file struct git_file mark = scan_config_file(&line);
	auto_git_file struct git_file file = scan_config_file(text);
	buf_truncate(text, 0);
	return mark.config.len &&
	       git_file_edit(&file, &mark, &(strings){ .at = &key, .len = 1 }, text);
}

static bool write_keys(const char *path, const struct git_file *host, const struct git_file *inside,
                       const strings *keys, struct quarantine *kept)
{
	auto_buf struct buf text = { 0 };
	bool replaces = false;

	if (!fits(inside, keys) || !git_file_edit(host, inside, keys, &text) ||
	    (strings_contain(keys, "remote.origin.url") && !mark_origin(&text))) {
		errno = EFBIG;
		return false;
	}
	vec_each(key, keys)
		replaces = replaces || git_file_values(host, *key).len;
	return config_swap(path, &host->text, &text, replaces ? kept : NULL);
}

static const char *reason_for(int error)
{
	if (error == EEXIST)
		return "git's lock on the config stayed taken";
	if (error == EFBIG)
		return "the config could not take so much";
	return "the config could not be written";
}

/* A later `git push` or `git pull` of the user's may now go there. */
static void tell_remote(const char *path, struct git_values urls)
{
	for (size_t i = 0; i < urls.len; i++)
		guard_tell("kept", path, "kept a git remote that was added inside: %s = %s",
		           urls.at[i]->key, urls.at[i]->value);
}

bool writeback(struct pending *pending, const struct git_file *host, const struct git_file *inside,
               struct quarantine *kept)
{
	strings changes = git_file_changes(host, inside);
	strings harmless = { 0 };

	vec_each(key, &changes) {
		if (size_of(git_file_values(inside, *key)) > KEY_SIZE_MAX)
			pending_add(pending, host, inside, *key, reason_for(EFBIG));
		else if (is_harmless(host, inside, *key))
			vec_push(&harmless, *key);
		else
			pending_add(pending, host, inside, *key,
			            "only a few harmless ones are written back");
	}

	bool written = !harmless.len || write_keys(pending->path, host, inside, &harmless, kept);
	int error = errno;
	vec_each(key, &harmless) {
		if (!written)
			pending_add(pending, host, inside, *key, reason_for(error));
		else if (git_key_matches(*key, "remote.*.url"))
			tell_remote(pending->path, git_file_values(inside, *key));
	}
	free(changes.at);
	free(harmless.at);
	errno = error;
	return written;
}
