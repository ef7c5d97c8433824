/* Trust stores for the gateway and for clients inside. Runs in the monitor. */
#include "net/monitor/ca_bundle.h"

#include "base/err.h"
#include "base/fd.h"
#include "host/command.h"
#include "net/monitor/ca_sources.h"
#include "net/wire/cert_formats.h"
#include "policy/die.h"
#include "policy/fs/writable.h"

#define BUNDLE "/run/sbx/ca-bundle.pem"
#define EXTRA "/run/sbx/ca.pem"
#define REASON "trust for inspected hosts"

static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
};
static const char *const java_stores[] = { "/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts" };

static struct ca_bundle bundle;
static ca_sources sources;
static strings java_paths;
static struct buf bundle_file, extra_file;
static struct keystore java_store;

static void add_file(struct policy *policy, const char *path, const struct buf *bytes)
{
	policy_add_path(policy, PATH_FILE, path, REASON)->bytes = bytes;
}

/*
 * The real path of a file that can be covered inside; or NULL. A JDK in the workspace could lead
 * anywhere.
 */
static const char *system_file(const struct policy *policy, const char *path)
{
	auto_resolved struct resolved found = path_resolve(path);

	if (!S_ISREG(found.mode) ||
	    sandbox_can_modify(&(struct writable){ .tree = policy->workspace }, path))
		return NULL;
	return xstrdup(found.real);
}

/* Java heeds no variable without announcing it on every start, so its own file is covered. */
static bool cover_java_store(struct policy *policy, const char *path)
{
	const char *real = system_file(policy, path);

	if (real && !strings_contain(&java_paths, real))
		add_file(policy, *vec_push(&java_paths, real), &java_store.bytes);
	return real;
}

static void cover_jdk(struct policy *policy, const char *java)
{
	const char *real = system_file(policy, java);

	if (!real)
		return;

	auto_free char *bin = path_parent(real);
	auto_free char *jdk = path_parent(bin);
	auto_free char *store = path_join(jdk, "lib/security/cacerts");
	auto_free char *old_store = path_join(jdk, "jre/lib/security/cacerts");
	if (!cover_java_store(policy, store))
		cover_java_store(policy, old_store);
}

static void cover_java_stores(struct policy *policy)
{
	const char *home = policy_get_env(policy, "JAVA_HOME"),
		   *path = policy_get_env(policy, "PATH");
	auto_free char *dirs = xasprintf("%s/bin:%s", home ? home : "", path ? path : "");
	struct stat st, last = { 0 };

	for (char *rest = dirs, *dir; (dir = strsep(&rest, ":"));) {
		auto_free char *java = xasprintf("%s/java", dir);

		/* /bin and /usr/bin lead to the same one. */
		if (*dir != '/' || stat(java, &st) < 0 ||
		    (st.st_dev == last.st_dev && st.st_ino == last.st_ino && java_paths.len))
			continue;
		last = st;
		cover_jdk(policy, java);
	}
	for (size_t i = 0; i < ARRAY_LEN(java_stores); i++)
		cover_java_store(policy, java_stores[i]);
}

static bool has_folder(void)
{
	vec_each(source, &sources)
		if (source->is_folder)
			return true;
	return false;
}

bool ca_bundle_prepare(struct policy *policy, bool needed)
{
	/* Inside another run, the variables name what that one has prepared. */
	if (!sandbox_can(policy, INHERITS_NETWORK))
		sources = ca_sources_prepare(policy);
	if (!needed && !has_folder())
		return false;
	for (size_t i = 0; i < ARRAY_LEN(system_bundles) && !bundle.system_bundle; i++)
		if (access(system_bundles[i], R_OK) == 0)
			bundle.system_bundle = path_real(system_bundles[i]);
	/* For a client that is started with an empty environment. */
	if (bundle.system_bundle)
		add_file(policy, bundle.system_bundle, &bundle_file);
	add_file(policy, BUNDLE, &bundle_file);
	add_file(policy, EXTRA, &extra_file);
	cover_java_stores(policy);
	/* Git needs no more than its variable, which overrides its settings. */
	vec_each(source, &sources)
		if (!source->in_git)
			ca_source_redirect(policy, source, source->is_folder ? NULL : BUNDLE);
	for (const char *const *name = ca_bundle_variables; *name; name++)
		policy_set_env(policy, *name, BUNDLE);
	for (const char *const *name = ca_extra_variables; *name; name++)
		policy_set_env(policy, *name, EXTRA);
	/* Or one run could choose whom the next believes. */
	vec_each(setting, &policy->net.authorities)
		policy_add_path(policy, PATH_PROTECT, setting->value, "net.ca");
	return true;
}

/* The gateway stands in for every program, so it trusts what any of them does. */
static void read_sources(const struct policy *policy)
{
	strings seen = { 0 };
	bool has_own_folder = false;

	vec_each(source, &sources) {
		auto_free char *real = path_real(source->path);
		bool usual = streq(source->name, "SSL_CERT_FILE");

		if (is_modifiable_input(policy, source->path) ||
		    strings_contain(&seen, source->path))
			continue;
		if (!usual) {
			read_certificates(real, &bundle.extra, NULL);
			vec_push(&seen, source->path);
		} else if (!bundle.system_bundle || !streq(real, bundle.system_bundle)) {
			read_certificates(real, &bundle.chosen, NULL);
		}
		has_own_folder |= streq(source->name, "SSL_CERT_DIR");
	}
	/* OpenSSL has a default for each of the two, and either holds the system's authorities. */
	bundle.replaces_system = bundle.chosen.len && has_own_folder;
	free(seen.at);
}

const struct ca_bundle *ca_bundle_load(const struct policy *policy)
{
	read_sources(policy);
	vec_each(setting, &policy->net.authorities) {
		int count = read_certificates(setting->value, &bundle.extra, NULL);

		if (count < 0 && !(setting->optional && errno == ENOENT))
			setting_die(setting, "cannot read '%s': %s", setting->value,
			            strerror(errno));
		if (count == 0)
			setting_die(setting, "'%s' holds no certificate in PEM form",
			            setting->value);
	}
	return &bundle;
}

void ca_bundle_draft(bool has_authority)
{
	auto_buf struct buf old = { 0 };

	buf_add(&extra_file, bundle.extra.data, bundle.extra.len);
	buf_add(&bundle_file, bundle.extra.data, bundle.extra.len);
	buf_add(&bundle_file, bundle.chosen.data, bundle.chosen.len);
	if (!bundle.replaces_system && bundle.system_bundle)
		read_certificates(bundle.system_bundle, &bundle_file, NULL);
	if (java_paths.len && (!read_file(AT_FDCWD, java_paths.at[0], STORE_MAX, &old) ||
	                       !keystore_begin(&java_store, &old, extra_file.data, has_authority)))
		keystore_begin(&java_store, NULL, bundle_file.data, has_authority);
}

const struct buf *const *ca_bundle_publish(const struct buf *authority)
{
	static const struct buf *const files[] = { &bundle_file, &extra_file, &java_store.bytes,
		                                   NULL };

	buf_add(&extra_file, authority->data, authority->len);
	buf_add(&bundle_file, authority->data, authority->len);
	if (java_paths.len)
		keystore_end(&java_store, buf_str(authority));
	return files;
}
