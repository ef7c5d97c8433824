/*
 * Partial clones, which fetch an object from a promisor remote when it is first needed. Runs
 * outside. Git's own fetch would start whatever the config names, such as ssh or a credential
 * helper, and that may be a script in a workspace. So sbx's git never fetches by itself, and the
 * one fetch here starts only programs that come with git.
 */
#include "base/err.h"
#include "base/escape.h"
#include "git/config.h"
#include "work/worktree/partial.h"

/* As git fetches a missing object. For a tree, the remote sends all the trees beneath it too. */
#define FETCH_OPTIONS                                                                              \
	"--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none",     \
		"--stdin"
#define NO_NEGOTIATION "fetch.negotiationAlgorithm=noop"
/* One for the trees, one for the files, and one to spare. */
#define ROUNDS 3

#define HINT_HELPER "sbx-hint"

static void add_remote(strings *remotes, const char *key, const char *value)
{
	const char *rest = skip_prefix(key, "remote.");
	bool promises = has_suffix(key, ".partialclonefilter") ||
	                (has_suffix(key, ".promisor") && git_config_is_true(value));
	char *name = NULL;

	if (streq(key, "extensions.partialclone") && value)
		name = xstrdup(value);
	else if (rest && promises && strchr(rest, '.'))
		name = xstrndup(rest, (size_t)(strrchr(rest, '.') - rest));
	if (name && !strings_contain(remotes, name))
		vec_push(remotes, name);
	else
		free(name);
}

/* Git writes these keys in the repository's own config, where no sandbox can set them. */
static const strings *promisor_remotes(const struct worktree *worktree)
{
	static strings remotes; /* a process works on one repository */
	static bool known;

	if (known)
		return &remotes;

	auto_free char *path = path_join(worktree->source.common_dir, "config");
	auto_config git_config config = { 0 };

	known = true;
	git_config_load(path, &config);
	vec_each(entry, &config)
		add_remote(&remotes, entry->key, entry->value);
	return &remotes;
}

bool is_partial_clone(const struct worktree *worktree)
{
	return promisor_remotes(worktree)->len > 0;
}

const char *promisor_missing_option(const struct worktree *worktree)
{
	return is_partial_clone(worktree) ? "--missing=allow-promisor" : "--missing=error";
}

bool promisor_was_needed(void)
{
	return strstr(git_error(), "from promisor remote") != NULL;
}

/* To make an index sparse, git wants the content of each file in it. It can do without both. */
int promisor_run(const struct git *git, const char *const *args, struct buf *output)
{
	size_t len = output ? output->len : 0;
	int status = git_run(git, args, output);
	strings longer = { 0 };

	if (status <= 1 || !promisor_was_needed())
		return status;
	if (output && output->len > len)
		buf_truncate(output, len);
	vec_push(&longer, "-c");
	vec_push(&longer, "index.sparse=false");
	do
		vec_push(&longer, *args);
	while (*args++);
	status = git_run(git, longer.at, output);
	free(longer.at);
	return status;
}

/*
 * The option that limits `git rev-list` to the sparse cone. It takes the patterns as a blob. Git
 * also reads the rules in the folders above a file, wherever the patterns leave them out.
 */
static char *cone_filter(const struct worktree *worktree)
{
	auto_free char *objects = path_join(worktree->source.common_dir, "objects");
	auto_buf struct buf patterns = { 0 };
	struct git git = worktree_git(worktree);

	if (!sparse_read_patterns(worktree, &patterns))
		return xstrdup("--no-filter");
	buf_puts(&patterns, "\n.gitattributes\n.gitignore\n");
	git.input = &patterns;
	git.writes = WORDS(objects);

	auto_free char *blob = git_text(&git, WORDS("hash-object", "-w", "--stdin"));
	if (!blob)
		die("cannot store the sparse patterns: %s", git_error());
	return xasprintf("--filter=sparse:oid=%s", blob);
}

/* Replace `missing` with a line for each object, and return their number. */
static size_t list_missing(const struct worktree *worktree, const char *tree, const char *filter,
                           struct buf *missing)
{
	const struct git git = worktree_git(worktree);
	auto_free char *listing = git_text(&git, WORDS("rev-list", "--objects", "--no-walk",
	                                               "--missing=print", "--quiet", filter, tree));
	size_t count = 0;

	buf_truncate(missing, 0);
	for (char *rest = listing, *line; (line = strsep(&rest, "\n"));)
		if (*line == '?' && is_object_name(line + 1)) {
			buf_printf(missing, "%s\n", line + 1);
			count++;
		}
	return count;
}

/* No ssh, remote helper, proxy command, credential helper, prompt or chosen upload-pack. */
static bool fetch_from(const struct worktree *worktree, const char *remote,
                       const struct buf *missing)
{
	static const char *const passed[] = { "https_proxy",   "HTTPS_PROXY",   "http_proxy",
		                              "all_proxy",     "ALL_PROXY",     "no_proxy",
		                              "NO_PROXY",      "SSL_CERT_FILE", "GIT_SSL_CAINFO",
		                              "GIT_SSL_CAPATH" };
	auto_free char *objects = path_join(worktree->source.common_dir, "objects");
	strings env = { 0 };

	vec_push(&env, xstrdup("GIT_ASKPASS="));
	for (size_t i = 0; i < ARRAY_LEN(passed); i++)
		if (getenv(passed[i]))
			vec_push(&env, xasprintf("%s=%s", passed[i], getenv(passed[i])));
	vec_push(&env, (const char *)NULL);

	const struct git git = { .git_dir = worktree_git(worktree).git_dir,
		                 .protocols = "https:http:file",
		                 .env = env.at,
		                 .input = missing,
		                 .file_max = GIT_CONTENT_MAX,
		                 .writes = WORDS(objects),
		                 .writes_drafts = true };
	int status = git_run(&git,
	                     WORDS("-c", NO_NEGOTIATION, "-c", "credential.helper=", "fetch", "-q",
	                           "--upload-pack=git-upload-pack", FETCH_OPTIONS, "--", remote),
	                     NULL);
	free_strings(&env);
	return status == 0;
}

static bool fetch(const struct worktree *worktree, const struct buf *missing)
{
	vec_each(remote, promisor_remotes(worktree))
		if (fetch_from(worktree, *remote, missing))
			return true;
	return false;
}

/* The user's own git fetches the trees as ls-tree reads them, and then the files in one go. */
static NORETURN void refuse(const struct worktree *worktree, const char *tree, const char *filter)
{
	const char *git = worktree_git_command(worktree);
	auto_buf struct buf options = { 0 };

	for (const char *const *option = WORDS(FETCH_OPTIONS); *option; option++)
		buf_printf(&options, " %s", *option);
	say("this partial clone lacks files of %s, and sbx, which runs no ssh or credential helper "
	    "outside, could not fetch them: %s",
	    worktree_branch_name(worktree), git_error());
	die("fetch them yourself, and then try again: %s ls-tree -rd %s >/dev/null && %s rev-list "
	    "--objects --no-walk --missing=print %s %s | sed -n 's/^?//p' | %s -c " NO_NEGOTIATION
	    " fetch%s -- %s",
	    git, tree, git, filter, tree, git, buf_str(&options),
	    shell_quote(promisor_remotes(worktree)->at[0]));
}

bool promisor_fetch(const struct worktree *worktree, const char *tree)
{
	if (!is_partial_clone(worktree))
		return false;

	auto_free char *filter = cone_filter(worktree);
	auto_buf struct buf missing = { 0 };
	unsigned round = 0;

	for (; list_missing(worktree, tree, filter, &missing); round++) {
		if (round == 0)
			note("fetching the files of %s that this partial clone lacks",
			     worktree_branch_name(worktree));
		if (round == ROUNDS)
			git_fail("the remote did not send them all");
		if (round == ROUNDS || !fetch(worktree, &missing))
			refuse(worktree, tree, filter);
	}
	return round > 0;
}

/*
 * Git asks the remote in extensions.partialClone last, so only after the real ones have failed. A
 * name that ends with "::" makes it run `git remote-NAME`, here an alias that prints the hint. By
 * then git has noted the name in the config, where it would show as a remote.
 */
void promisor_write_hint(const struct worktree *worktree, struct buf *config)
{
	if (!is_partial_clone(worktree))
		return;
	/* An old clone names its remote only in the key that is replaced below. */
	vec_each(remote, promisor_remotes(worktree)) {
		auto_free char *key = xasprintf("remote.%s.promisor", *remote);

		git_config_write(config, key, "true");
	}

	auto_free char *text = xasprintf(
		"sbx: this partial clone lacks an object that git cannot fetch from inside; "
		"run the same git command outside, in %s, or let the run reach the remote "
		"with --allow",
		worktree->path);
	auto_free char *quoted = shell_quote(text);
	auto_free char *alias = xasprintf("!git config --remove-section remote." HINT_HELPER
	                                  ":: 2>/dev/null; printf '%%s\\n' %s >&2; false",
	                                  quoted);
	git_config_write(config, "extensions.partialclone", HINT_HELPER "::");
	git_config_write(config, "alias.remote-" HINT_HELPER, alias);
}
