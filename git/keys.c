/* The table of git's config keys, from git-config(1). Pure. */
#include "git/keys.h"

#include <fnmatch.h>

const struct git_key git_keys[] = {
	{ "advice.*", GIT_KEY_INERT },
	{ "alias.*", GIT_KEY_ON_REQUEST | GIT_KEY_FREE_NAME },
	{ "blame.ignorerevsfile", GIT_KEY_FILE, "blame" },
	{ "branch.*", GIT_KEY_ON_REQUEST | GIT_KEY_FREE_SUBSECTION },
	{ "branch.*.*-merge-base", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "branch.*.description", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "branch.*.merge", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK | GIT_KEY_TRACKING },
	{ "branch.*.pushremote", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK | GIT_KEY_TRACKING },
	{ "branch.*.rebase", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "branch.*.remote", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK | GIT_KEY_TRACKING },
	{ "branch.autosetupmerge", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "branch.autosetuprebase", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "branch.sort", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "browser.*", GIT_KEY_FREE_SUBSECTION },
	{ "color.*", GIT_KEY_INERT | GIT_KEY_FREE_NAME },
	{ "commit.*", GIT_KEY_ON_REQUEST },
	{ "commit.gpgsign", GIT_KEY_SIGNING, GIT_COMMITTING },
	{ "commit.template", GIT_KEY_FILE, "commit" },
	{ "core.abbrev", GIT_KEY_INERT },
	{ "core.askpass", GIT_KEY_CREDENTIAL },
	{ "core.attributesfile", GIT_KEY_FILE },
	{ "core.autocrlf", GIT_KEY_INERT },
	{ "core.bare", GIT_KEY_INERT | GIT_KEY_HOST_LAYOUT | GIT_KEY_PRIVATE_LAYOUT },
	{ "core.commitgraph", GIT_KEY_INERT },
	{ "core.editor", GIT_KEY_ON_REQUEST | GIT_KEY_COMMAND },
	{ "core.eol", GIT_KEY_INERT },
	{ "core.excludesfile", GIT_KEY_ON_REQUEST | GIT_KEY_FILE,
	  "add status clean stash ls-files check-ignore" },
	{ "core.filemode", GIT_KEY_INERT },
	{ "core.fsmonitor", GIT_KEY_CREDENTIAL | GIT_KEY_HOST_LAYOUT },
	{ "core.gitproxy", GIT_KEY_CREDENTIAL },
	{ "core.ignorecase", GIT_KEY_INERT },
	{ "core.logallrefupdates", GIT_KEY_INERT },
	{ "core.longpaths", GIT_KEY_INERT },
	{ "core.pager", GIT_KEY_COMMAND },
	{ "core.precomposeunicode", GIT_KEY_INERT },
	{ "core.quotepath", GIT_KEY_INERT },
	{ "core.repositoryformatversion", GIT_KEY_INERT | GIT_KEY_PRIVATE_LAYOUT },
	{ "core.safecrlf", GIT_KEY_INERT },
	{ "core.sharedrepository", GIT_KEY_HOST_LAYOUT },
	{ "core.sparsecheckout*", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "core.splitindex", GIT_KEY_HOST_LAYOUT },
	{ "core.sshcommand", GIT_KEY_CREDENTIAL },
	{ "core.symlinks", GIT_KEY_INERT },
	{ "core.untrackedcache", GIT_KEY_INERT },
	{ "core.worktree", GIT_KEY_HOST_LAYOUT | GIT_KEY_PRIVATE_LAYOUT },
	{ "credential.*", GIT_KEY_CREDENTIAL },
	{ "diff.*", GIT_KEY_FREE_SUBSECTION },
	{ "diff.*.command", GIT_KEY_COMMAND | GIT_KEY_DISABLED },
	{ "diff.*.textconv", GIT_KEY_COMMAND | GIT_KEY_DISABLED },
	{ "diff.external", GIT_KEY_COMMAND | GIT_KEY_DISABLED },
	{ "diff.orderfile", GIT_KEY_FILE, "diff log show format-patch" },
	{ "diff.tool", GIT_KEY_ON_REQUEST },
	{ "difftool.*", GIT_KEY_ON_REQUEST | GIT_KEY_FREE_SUBSECTION },
	{ "difftool.*.cmd", GIT_KEY_COMMAND },
	{ "extensions.objectformat", GIT_KEY_INERT | GIT_KEY_PRIVATE_LAYOUT },
	{ "extensions.refstorage", GIT_KEY_INERT | GIT_KEY_HOST_LAYOUT | GIT_KEY_PRIVATE_LAYOUT },
	{ "extensions.relativeworktrees", GIT_KEY_INERT | GIT_KEY_HOST_LAYOUT },
	{ "extensions.worktreeconfig", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK | GIT_KEY_HOST_LAYOUT },
	{ "fetch.prune", GIT_KEY_INERT },
	{ "filter.*", GIT_KEY_FREE_SUBSECTION },
	{ "filter.*.clean", GIT_KEY_COMMAND | GIT_KEY_FILTER | GIT_KEY_DISABLED },
	{ "filter.*.process", GIT_KEY_COMMAND | GIT_KEY_FILTER | GIT_KEY_DISABLED },
	{ "filter.*.required", GIT_KEY_DISABLED },
	{ "filter.*.smudge", GIT_KEY_COMMAND | GIT_KEY_FILTER | GIT_KEY_DISABLED },
	{ "fetch.fsck.skiplist", GIT_KEY_FILE, "fetch pull clone" },
	{ "format.pretty", GIT_KEY_FREE_TEXT },
	{ "format.signaturefile", GIT_KEY_FILE, "format-patch send-email" },
	{ "fsck.skiplist", GIT_KEY_FILE, "fsck" },
	{ "gc.*", GIT_KEY_FREE_SUBSECTION },
	{ "gc.auto", GIT_KEY_INERT },
	{ "gpg.*", GIT_KEY_ON_REQUEST },
	{ "gpg.ssh.*", 0, "verify-commit verify-tag" },
	{ "gpg.ssh.allowedsignersfile", GIT_KEY_FILE },
	{ "gpg.ssh.revocationfile", GIT_KEY_FILE },
	{ "gpg*.program", GIT_KEY_COMMAND },
	{ "gui.*", GIT_KEY_ON_REQUEST },
	{ "guitool.*", GIT_KEY_FREE_SUBSECTION },
	{ "guitool.*.cmd", GIT_KEY_COMMAND },
	{ "hook.*", GIT_KEY_FREE_SUBSECTION },
	{ "hook.*.command", GIT_KEY_COMMAND | GIT_KEY_DISABLED },
	{ "hook.*.event", GIT_KEY_DISABLED },
	{ "http.*", GIT_KEY_CREDENTIAL },
	{ "http*.followredirects", GIT_KEY_NO_CREDENTIAL },
	{ "http*.lowspeedlimit", GIT_KEY_NO_CREDENTIAL },
	{ "http*.lowspeedtime", GIT_KEY_NO_CREDENTIAL },
	{ "http*.maxrequests", GIT_KEY_NO_CREDENTIAL },
	{ "http*.minsessions", GIT_KEY_NO_CREDENTIAL },
	{ "http*.pinnedpubkey", GIT_KEY_NO_CREDENTIAL },
	{ "http*.postbuffer", GIT_KEY_NO_CREDENTIAL },
	{ "http*.sslcipherlist", GIT_KEY_NO_CREDENTIAL },
	{ "http*.sslverify", GIT_KEY_NO_CREDENTIAL },
	{ "http*.sslversion", GIT_KEY_NO_CREDENTIAL },
	{ "http*.useragent", GIT_KEY_NO_CREDENTIAL },
	{ "http*.version", GIT_KEY_NO_CREDENTIAL },
	{ "imap.pass", GIT_KEY_CREDENTIAL },
	{ "imap.tunnel", GIT_KEY_CREDENTIAL },
	{ "include.*", GIT_KEY_HOST_LAYOUT },
	{ "include.path", GIT_KEY_INCLUDE },
	{ "includeif.*", GIT_KEY_FREE_SUBSECTION | GIT_KEY_HOST_LAYOUT },
	{ "includeif.*.path", GIT_KEY_INCLUDE },
	{ "index.*", GIT_KEY_INERT },
	{ "index.sparse", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "init.defaultbranch", GIT_KEY_INERT },
	{ "init.templatedir", GIT_KEY_FILE, "init clone" },
	{ "interactive.difffilter", GIT_KEY_COMMAND },
	{ "lfs.*", GIT_KEY_FREE_SUBSECTION },
	{ "lfs.repositoryformatversion", GIT_KEY_INERT | GIT_KEY_PRIVATE_LAYOUT },
	{ "lfs.storage", GIT_KEY_PRIVATE_LAYOUT },
	{ "mailmap.file", GIT_KEY_FILE, "log shortlog blame check-mailmap" },
	{ "maintenance.auto", GIT_KEY_INERT },
	{ "man.*", GIT_KEY_FREE_SUBSECTION },
	{ "merge.*", GIT_KEY_FREE_SUBSECTION },
	{ "merge.*.driver", GIT_KEY_COMMAND | GIT_KEY_DISABLED },
	{ "merge.conflictstyle", GIT_KEY_INERT },
	{ "merge.ff", GIT_KEY_INERT },
	{ "merge.tool", GIT_KEY_ON_REQUEST },
	{ "mergetool.*", GIT_KEY_ON_REQUEST | GIT_KEY_FREE_SUBSECTION },
	{ "mergetool.*.cmd", GIT_KEY_COMMAND },
	{ "pager.*", GIT_KEY_FREE_NAME },
	{ "pretty.*", GIT_KEY_FREE_NAME | GIT_KEY_FREE_TEXT },
	{ "pull.*", GIT_KEY_ON_REQUEST },
	{ "pull.ff", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "pull.rebase", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "push.*", GIT_KEY_ON_REQUEST },
	{ "push.autosetupremote", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "push.default", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "push.gpgsign", GIT_KEY_SIGNING, "push" },
	{ "rebase.*", GIT_KEY_ON_REQUEST },
	{ "rebase.autosquash", GIT_KEY_INERT },
	{ "rebase.autostash", GIT_KEY_INERT },
	{ "receive.fsck.skiplist", GIT_KEY_FILE, "push receive-pack" },
	{ "remote.*", GIT_KEY_FREE_SUBSECTION },
	{ "remote.*.fetch", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "remote.*.gh-resolved", GIT_KEY_INERT },
	{ "remote.*.mirror", GIT_KEY_INERT },
	{ "remote.*.partialclonefilter", GIT_KEY_INERT },
	{ "remote.*.proxy", GIT_KEY_CREDENTIAL },
	{ "remote.*.prune", GIT_KEY_INERT },
	{ "remote.*.pushurl", GIT_KEY_INERT },
	{ "remote.*.tagopt", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "remote.*.url", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ ORIGIN_UNCONFIRMED, GIT_KEY_INERT },
	{ "remote.pushdefault", GIT_KEY_INERT },
	{ "remotes.*", GIT_KEY_FREE_NAME },
	{ "rerere.*", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "secrets.allowed", GIT_KEY_FREE_NAME },
	{ "secrets.patterns", GIT_KEY_FREE_NAME | GIT_KEY_FREE_TEXT },
	{ "secrets.providers", GIT_KEY_COMMAND | GIT_KEY_FREE_NAME },
	{ "sendemail*.smtppass", GIT_KEY_CREDENTIAL },
	{ "sendemail.*", GIT_KEY_ON_REQUEST | GIT_KEY_FREE_SUBSECTION },
	{ "sendemail*.aliasesfile", GIT_KEY_FILE, "send-email" },
	{ "sequence.editor", GIT_KEY_ON_REQUEST | GIT_KEY_COMMAND },
	{ "submodule.*", GIT_KEY_FREE_SUBSECTION },
	{ "submodule.*.active", GIT_KEY_INERT | GIT_KEY_WRITTEN_BACK },
	{ "submodule.*.url", GIT_KEY_INERT },
	{ "submodule.active", GIT_KEY_INERT },
	{ "tag.*", GIT_KEY_ON_REQUEST },
	{ "tag.forcesignannotated", GIT_KEY_SIGNING, "tag" },
	{ "tag.gpgsign", GIT_KEY_SIGNING, "tag" },
	{ "tar.*", GIT_KEY_FREE_NAME },
	{ "trailer.*", GIT_KEY_FREE_NAME },
	{ "trailer.*.cmd", GIT_KEY_COMMAND },
	{ "trailer.*.command", GIT_KEY_COMMAND },
	{ "url.*", GIT_KEY_FREE_SUBSECTION },
	{ "user.*", GIT_KEY_ON_REQUEST },
	{ "user.email", GIT_KEY_INERT },
	{ "user.name", GIT_KEY_INERT },
	{ 0 },
};

/* The first row that can match `key`. Each start looks up every key of the config. */
static const struct git_key *first_row(const char *key)
{
	size_t low = 0, high = ARRAY_LEN(git_keys) - 1;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (*git_keys[middle].pattern < *key)
			low = middle + 1;
		else
			high = middle;
	}
	return &git_keys[low];
}

static bool is_candidate(const struct git_key *row, const char *key)
{
	return row->pattern && *row->pattern == *key;
}

bool git_key_is(const char *key, unsigned classes)
{
	for (const struct git_key *row = first_row(key); is_candidate(row, key); row++)
		if ((row->classes & classes) && fnmatch(row->pattern, key, 0) == 0)
			return true;
	return false;
}

const char *git_commands_using(const char *key)
{
	for (const struct git_key *row = first_row(key); is_candidate(row, key); row++)
		if (row->commands && fnmatch(row->pattern, key, 0) == 0)
			return row->commands;
	return NULL;
}

const char *git_command_of(const char *key, const char *value)
{
	if (!value || !*value)
		return NULL;
	if (skip_prefix(key, "alias."))
		return skip_prefix(value, "!");
	return git_key_is(key, GIT_KEY_COMMAND) ? value : NULL;
}
