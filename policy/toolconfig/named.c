/*
 * Judging the files that settings name. Runs outside. The rules are compared as they are written,
 * which can only err about whether a setting is kept: the view still hides all that it would.
 */
#include "policy/toolconfig/named.h"

#include "base/dirs.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/text/redact.h"
#include "git/credentials.h"

static bool is_taken_back(const struct policy *policy, const struct path_rule *hide)
{
	vec_each(rule, &policy->fs.rules) {
		bool grant = rule->kind == PATH_READ || rule->kind == PATH_WRITE;

		if (rule->from.layer == LAYER_DEFAULT || rule->glob)
			continue;
		if (grant && hide->yields && path_below(hide->path, rule->path))
			return true;
		if (rule->kind == PATH_UNHIDE && hide->from.layer == LAYER_DEFAULT &&
		    !hide->sealed && path_below(rule->path, hide->path))
			return true;
	}
	return false;
}

const struct path_rule *named_hidden_by(const struct policy *policy, const char *path)
{
	/* The rules spell the home as the user does, which may be through a symlink. */
	const char *in_home = path_below(home_real(), path);
	auto_free char *spelt = path_join(in_home ? home_dir() : "/", in_home ?: path);

	vec_each(rule, &policy->fs.rules)
		if (rule->kind == PATH_HIDE && !rule->glob && path_below(rule->path, spelt) &&
		    !is_taken_back(policy, rule))
			return rule;
	return NULL;
}

bool named_is_granted(const struct policy *policy, const char *path, bool write)
{
	vec_each(rule, &policy->fs.rules)
		if ((rule->kind == PATH_WRITE || (rule->kind == PATH_READ && !write)) &&
		    path_below(rule->path, path))
			return true;
	return false;
}

bool named_is_credential(const char *real)
{
	char start[4096] = "";
	struct stat st;

	if (stat(real, &st) < 0 || !S_ISREG(st.st_mode))
		return false;

	auto_close int fd = open_beneath(AT_FDCWD, real, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	bool found = pread(fd, start, sizeof(start) - 1, 0) > 0 &&
	             (strstr(start, "PRIVATE KEY-----") || git_has_login(start));
	explicit_bzero(start, sizeof(start));
	return found || file_name_suggests_secret(path_name(real));
}

/* A folder with a credential store in it, as the home is, or a project of its own. */
static bool is_broad(const struct policy *policy, const char *path, const char *real)
{
	auto_free char *parent = path_parent(real);
	auto_free char *repository = path_join(real, ".git");

	vec_each(rule, &policy->fs.rules)
		if (rule->kind == PATH_HIDE &&
		    (path_below(path, rule->path) || path_below(real, rule->path)))
			return true;
	return streq(parent, "/") || path_below(real, home_real()) || access(repository, F_OK) == 0;
}

char *named_objection(const struct policy *policy, const char *path, enum named_use use,
                      bool *wanted)
{
	auto_resolved struct resolved found = path_resolve(path);
	auto_free char *name = path_for_user(path);
	auto_free char *word = shell_quote(path);
	bool write = use == NAMED_WRITTEN;

	*wanted = false;
	/* What is missing outside too means the same in both places, and so does /dev/null. */
	if ((found.error && !write) || S_ISCHR(found.mode))
		return NULL;
	if (named_hidden_by(policy, path) || named_hidden_by(policy, found.real))
		return xasprintf("'%s' is hidden; for the rule, run: sbx why read %s", name, word);
	if (named_is_granted(policy, path, write) &&
	    (!found.links.len || named_is_granted(policy, found.real, write)))
		return NULL;
	if (write)
		return xasprintf("'%s' is not writable; to allow that, %sadd: --write %s", name,
		                 found.error ? "create it and " : "", word);
	if (use == NAMED_READ || named_is_credential(found.real) ||
	    (S_ISDIR(found.mode) ? is_broad(policy, path, found.real) : !S_ISREG(found.mode)))
		return xasprintf("'%s' is not shown; to show it, add: --read %s", name, word);
	*wanted = true;
	return NULL;
}
