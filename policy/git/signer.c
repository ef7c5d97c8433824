/*
 * Choosing the signing key, its program and whose commits it signs. Runs outside; distrusts the
 * repository's config, and every file that a sandbox could have written.
 */
#include "policy/git/signer.h"

#include "base/dirs.h"
#include "base/path_search.h"
#include "policy/fs/writable.h"
#include "policy/git/settings.h"

/* From git's gpg-interface.c. Either key may name the program, and the later one counts. */
static const struct format {
	const char *name, *keys, *program;
} formats[] = {
	{ "openpgp", "gpg.program gpg.openpgp.program", "gpg" },
	{ "x509", "gpg.x509.program", "gpgsm" },
	{ "ssh", "gpg.ssh.program", "ssh-keygen" },
};

struct search {
	const struct git_settings *git;
	struct writable writable;
	struct signer found;
};

static const struct format *format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		if (streq(formats[i].name, name))
			return &formats[i];
	return NULL;
}

/* The last setting of any of `keys` that counts, up to that scope. */
static const struct git_setting *find(const struct git_settings *git, const char *keys,
                                      enum git_scope last)
{
	for (size_t i = git->all.len; i-- > 0;) {
		const struct git_setting *setting = &git->all.at[i];

		if (setting->scope <= last && setting->applies && setting->value &&
		    git_key_matches(setting->key, keys))
			return setting;
	}
	return NULL;
}

const char *signer_format(const struct policy *policy)
{
	const struct git_setting *setting = find(policy->git_settings, "gpg.format", GIT_GLOBAL);

	return setting ? setting->value : formats[0].name;
}

const struct git_setting *signer_key_setting(const struct policy *policy)
{
	return find(policy->git_settings, "user.signingkey", GIT_GLOBAL);
}

const char *signer_program_inside(const struct policy *policy, const char *format)
{
	const struct format *row = format_named(format);

	if (!row)
		return NULL;

	const struct git_setting *setting = find(policy->git_settings, row->keys, GIT_COMMAND);

	return setting ? setting->value : row->program;
}

/* Only the first problem is kept. */
static PRINTF(2) void fail(struct search *search, const char *format, ...)
{
	struct buf text = { 0 };
	va_list args;

	if (search->found.problem)
		return;
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	search->found.problem = buf_take(&text);
}

static void check_path(struct search *search, const char *path, const char *what)
{
	if (sandbox_can_modify(&search->writable, path))
		fail(search,
		     "a sandbox could change '%s' (%s); keep that outside the workspace and "
		     "any --write",
		     path, what);
}

/* The user's own value, or NULL. Its file, and each that includes that, must be out of reach. */
static const char *own_value(struct search *search, const char *keys)
{
	const struct git_setting *setting = find(search->git, keys, GIT_GLOBAL);

	if (!setting)
		return NULL;
	for (const struct git_setting *at = setting; at; at = git_setting_includer(at))
		check_path(search, at->file, setting->key);
	return *setting->value ? setting->value : NULL;
}

/* Git would take a relative path from the workspace. */
static const char *own_path(struct search *search, const char *value, const char *what)
{
	const char *path = strchr("/~", *value) ? git_config_path(value, "/") : NULL;

	if (path)
		check_path(search, path, what);
	else
		fail(search, "%s is '%s' in your git config; give an absolute path", what, value);
	return path;
}

static void find_program(struct search *search, const struct format *format)
{
	const char *name = own_value(search, format->keys) ?: format->program;
	auto_free char *dirs = safe_search_path(&search->writable);
	const char *path = strchr(name, '/') ? name : search_program(dirs, name);

	search->found.program = path ? own_path(search, path, "the signing program") : NULL;
	if (!search->found.program || access(search->found.program, X_OK) < 0)
		fail(search,
		     "the signing program '%s' is not found; install it in a folder that no "
		     "sandbox can write",
		     name);
}

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/* In the order of git's ident.c. */
static void find_identity(struct search *search)
{
	struct signer *found = &search->found;

	found->name = variable("GIT_COMMITTER_NAME") ?: own_value(search, "committer.name");
	if (!found->name)
		found->name = own_value(search, "user.name");
	found->email = variable("GIT_COMMITTER_EMAIL") ?: own_value(search, "committer.email");
	if (!found->email)
		found->email = own_value(search, "user.email") ?: variable("EMAIL");
	if (!found->email)
		fail(search, "your global git config does not say who you are; outside, run: git "
		             "config --global user.email ADDRESS");
}

const char *signer_literal_key(const char *key)
{
	return skip_prefix(key, "ssh-") ? key : skip_prefix(key, "key::");
}

static void find_ssh_key(struct search *search)
{
	struct signer *found = &search->found;

	if (found->key && !signer_literal_key(found->key))
		found->key = own_path(search, found->key, "user.signingKey");
	else if (!found->key)
		found->key_command = own_value(search, "gpg.ssh.defaultkeycommand");
	if (!found->key && !found->key_command)
		fail(search, "your global git config names no key, and a repository's is not used; "
		             "outside, run: git config --global user.signingKey KEY");
}

/* With no key named, git asks for the committer's. The keyring's folder can name programs. */
static void find_gpg_key(struct search *search)
{
	struct signer *found = &search->found;
	auto_free char *keyring = xdg_dir("GNUPGHOME", ".gnupg");

	check_path(search, keyring, "your keyring");
	if (!found->key && found->email)
		found->key = xasprintf("%s%s<%s>", found->name ?: "", found->name ? " " : "",
		                       found->email);
}

struct signer signer_find(const struct policy *policy)
{
	struct search search = { .git = policy->git_settings, .writable = policy_writable(policy) };
	const char *name = own_value(&search, "gpg.format") ?: formats[0].name;
	const struct format *format = format_named(name);

	search.found.format = name;
	if (!format) {
		fail(&search, "gpg.format is '%s' in your git config; write openpgp, x509 or ssh",
		     name);
		return search.found;
	}
	check_path(&search, home_dir(), "your home");
	find_identity(&search);
	find_program(&search, format);
	search.found.key = own_value(&search, "user.signingkey");
	if (streq(name, "ssh"))
		find_ssh_key(&search);
	else
		find_gpg_key(&search);
	return search.found;
}

char *signer_check_identity(const struct signer *signer, const struct signable *object)
{
	if (signable_same_ident(signer->email, object->email) &&
	    (!signer->name || signable_same_ident(signer->name, object->name)))
		return NULL;
	return xasprintf("its %s is %s <%s>, and the key signs only for %s%s<%s>, as in your "
	                 "global git config; for another identity, add an includeIf there",
	                 object->is_tag ? "tagger" : "committer", object->name, object->email,
	                 signer->name ?: "", signer->name ? " " : "", signer->email);
}
