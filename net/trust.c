/*
 * Trust stores. Runs in the supervisor. Only certificates are ever copied into the sandbox, since
 * a file that is named as a bundle may hold a key as well.
 */
#include "net/trust.h"

#include "base/err.h"
#include "base/fd.h"
#include "net/hostcmd.h"
#include "net/keystore.h"

#define STORE_MAX ((size_t)8 << 20)
#define BUNDLE "/run/sbx/ca-bundle.pem"
#define EXTRA "/run/sbx/ca.pem"
#define HASHED_DIR "/etc/ssl/certs"
#define REASON "trust for inspected hosts"

static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
};
static const char *const java_stores[] = { "/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts" };
/* Each of these replaces a client's own list, so it must name the whole bundle. */
static const char *const bundle_variables[] = {
	"SSL_CERT_FILE",  "CURL_CA_BUNDLE",    "REQUESTS_CA_BUNDLE", "PIP_CERT",
	"GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",      "NIX_SSL_CERT_FILE",
};
static const char *const extra_variables[] = { "NODE_EXTRA_CA_CERTS", "DENO_CERT" };

static struct trust trust;
static const char *system_bundle;
static strings java_paths;
static struct buf bundle_file, extra_file, java_file;

static void add_file(struct policy *policy, const char *path, const struct buf *bytes)
{
	policy_add_path(policy, PATH_FILE, path, REASON)->bytes = bytes;
}

/* The real path of a file of the system's, which can be covered inside; or NULL. */
static const char *system_file(const char *path)
{
	auto_resolved struct resolved found = path_resolve(path);

	return S_ISREG(found.mode) ? xstrdup(found.real) : NULL;
}

/* Java heeds no variable without announcing it on every start, so its own file is covered. */
static void cover_java_store(struct policy *policy, const char *path)
{
	const char *real = system_file(path);

	if (!real || strings_contain(&java_paths, real) || path_below(policy->workspace, real))
		return;
	vec_push(&java_paths, real);
	add_file(policy, real, &java_file);
}

static void cover_java_stores(struct policy *policy)
{
	const char *home = policy_get_env(policy, "JAVA_HOME"),
		   *path = policy_get_env(policy, "PATH");
	auto_free char *dirs = xasprintf("%s/bin:%s", home ? home : "", path ? path : "");

	for (char *rest = dirs, *dir; (dir = strsep(&rest, ":"));) {
		auto_free char *java = xasprintf("%s/java", dir);

		if (*dir != '/' || access(java, X_OK) < 0)
			continue;

		auto_free char *real = path_real(java);
		auto_free char *bin = path_parent(real);
		auto_free char *store = xasprintf("%s/../lib/security/cacerts", bin);
		auto_free char *old_store = xasprintf("%s/../jre/lib/security/cacerts", bin);
		cover_java_store(policy, store);
		cover_java_store(policy, old_store);
	}
	for (size_t i = 0; i < ARRAY_LEN(java_stores); i++)
		cover_java_store(policy, java_stores[i]);
}

void trust_prepare(struct policy *policy)
{
	for (size_t i = 0; i < ARRAY_LEN(system_bundles) && !system_bundle; i++)
		system_bundle = system_file(system_bundles[i]);
	/* For a client that is started with an empty environment. */
	if (system_bundle)
		add_file(policy, system_bundle, &bundle_file);
	add_file(policy, BUNDLE, &bundle_file);
	add_file(policy, EXTRA, &extra_file);
	cover_java_stores(policy);
	for (size_t i = 0; i < ARRAY_LEN(bundle_variables); i++)
		policy_set_env(policy, bundle_variables[i], BUNDLE);
	for (size_t i = 0; i < ARRAY_LEN(extra_variables); i++)
		policy_set_env(policy, extra_variables[i], EXTRA);
	/* Or one run could choose whom the next believes. */
	vec_each(setting, &policy->net.authorities)
		policy_add_path(policy, PATH_PROTECT, setting->value, "net.ca");
}

/* Returns how many there were, or -1. */
static int read_certificates(const char *path, struct buf *out)
{
	auto_free char *real = path_real(path);
	auto_buf struct buf file = { 0 };
	struct pem_block block;
	int count = 0;

	if (!read_file(AT_FDCWD, real, STORE_MAX, &file))
		return -1;
	for (const char *at = buf_str(&file); (at = pem_next(at, &block)); count++) {
		buf_add(out, block.start, (size_t)(at - block.start));
		buf_putc(out, '\n');
	}
	return count;
}

static const char *path_in_variable(const struct policy *policy, const char *name)
{
	const char *path = getenv(name);

	return path && *path == '/' && !sandbox_may_steer(policy, path) ? path : NULL;
}

static bool is_hashed(const char *path)
{
	auto_dir DIR *dir = opendir(path);

	for (const struct dirent *entry; (entry = next_entry(dir));)
		if (has_suffix(entry->d_name, ".0"))
			return true;
	return false;
}

const struct trust *trust_load(const struct policy *policy)
{
	const char *chosen = path_in_variable(policy, "SSL_CERT_FILE");
	const char *added = path_in_variable(policy, "NODE_EXTRA_CA_CERTS");

	if (!chosen || read_certificates(chosen, &trust.roots) <= 0) {
		if (system_bundle)
			read_certificates(system_bundle, &trust.roots);
		trust.hashed_dir = is_hashed(HASHED_DIR) ? HASHED_DIR : NULL;
	}
	if (added)
		read_certificates(added, &trust.extra);
	vec_each(setting, &policy->net.authorities) {
		int count = read_certificates(setting->value, &trust.extra);

		if (count < 0 && !(setting->optional && errno == ENOENT))
			setting_die(setting, "cannot read '%s': %s", setting->value,
			            strerror(errno));
		if (count == 0)
			setting_die(setting, "'%s' holds no certificate in PEM form",
			            setting->value);
	}
	return &trust;
}

void trust_publish(const struct buf *authority)
{
	auto_buf struct buf store = { 0 };

	buf_add(&extra_file, authority->data, authority->len);
	buf_add(&extra_file, trust.extra.data, trust.extra.len);
	buf_add(&bundle_file, extra_file.data, extra_file.len);
	buf_add(&bundle_file, trust.roots.data, trust.roots.len);
	if (!java_paths.len)
		return;
	if (!read_file(AT_FDCWD, java_paths.at[0], STORE_MAX, &store) ||
	    !keystore_write(&store, extra_file.data, &java_file))
		keystore_write(NULL, bundle_file.data, &java_file);
}
