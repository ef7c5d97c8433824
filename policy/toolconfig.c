/*
 * Package managers keep their mirrors and their credentials in the same files. The sandbox gets
 * copies with a list of known settings, so that a tool inside uses the registry that it would
 * outside. Runs outside.
 */
#include "policy/toolconfig.h"

#include <sys/mman.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "policy/toolconfig/filter.h"

#define CONFIG_SIZE_MAX (1 << 20)

#define NPM_KEYS                                                                                   \
	"registry @*:registry replace-registry-host omit-lockfile-registry-resolved "              \
	"ignore-scripts min-release-age minimum-release-age before engine-strict "                 \
	"legacy-peer-deps save-exact save-prefix package-lock prefer-offline audit fund "          \
	"update-notifier"
#define YARN_KEYS "registry @*:registry ignore-scripts"
#define PIP_KEYS                                                                                   \
	"index-url extra-index-url find-links no-index trusted-host only-binary no-binary "        \
	"prefer-binary require-hashes require-virtualenv timeout retries "                         \
	"disable-pip-version-check"
#define UV_KEYS                                                                                    \
	"index-url extra-index-url index-strategy exclude-newer no-build pip.index-url "           \
	"pip.extra-index-url index.name index.url index.default index.explicit"
#define CARGO_KEYS                                                                                 \
	"source.*.replace-with source.*.registry source.*.local-registry source.*.directory "      \
	"source.*.git source.*.branch source.*.tag source.*.rev registries.*.index "               \
	"registries.*.protocol registry.default net.offline net.git-fetch-with-cli"
#define GO_KEYS "GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB GOTOOLCHAIN"
#define MAVEN_KEYS                                                                                 \
	"offline pluginGroups.pluginGroup activeProfiles.activeProfile mirrors.mirror.id "         \
	"mirrors.mirror.url mirrors.mirror.mirrorOf mirrors.mirror.mirrorOfLayouts "               \
	"mirrors.mirror.layout mirrors.mirror.blocked profiles.profile.id "                        \
	"profiles.profile.activation.activeByDefault profiles.profile.*epository.id "              \
	"profiles.profile.*epository.url profiles.profile.*epository.layout "                      \
	"profiles.profile.*epository.*.enabled profiles.profile.*epository.*.checksumPolicy"

/* Each `path` is below the home. */
static const struct config {
	const char *path;
	const char *variable, *below; /* where the host keeps it instead, if the variable is set */
	filter_fn *filter;
	const char *keys;
	const char *inside; /* if it is not `path`; of two copies there, the later shows */
} configs[] = {
	{ ".npmrc", "NPM_CONFIG_USERCONFIG", "", filter_lines, NPM_KEYS },
	{ ".yarnrc", NULL, NULL, filter_lines, YARN_KEYS },
	{ ".pip/pip.conf", NULL, NULL, filter_ini, PIP_KEYS },
	{ ".config/pip/pip.conf", "PIP_CONFIG_FILE", "", filter_ini, PIP_KEYS },
	{ ".config/uv/uv.toml", NULL, NULL, filter_toml, UV_KEYS },
	{ ".cargo/config.toml", "CARGO_HOME", "config.toml", filter_toml, CARGO_KEYS },
	/* A mount point stays in the cache, where an empty "config" would mask config.toml. */
	{ ".cargo/config", "CARGO_HOME", "config", filter_toml, CARGO_KEYS, ".cargo/config.toml" },
	{ ".config/go/env", "GOENV", "", filter_lines, GO_KEYS },
	{ ".m2/settings.xml", NULL, NULL, filter_xml, MAVEN_KEYS },
};

static const char *const variables[] = {
	"npm_config_registry",
	"NPM_CONFIG_REGISTRY",
	"YARN_REGISTRY",
	"PIP_INDEX_URL",
	"PIP_EXTRA_INDEX_URL",
	"PIP_TRUSTED_HOST",
	"UV_DEFAULT_INDEX",
	"UV_INDEX",
	"UV_INDEX_URL",
	"UV_EXTRA_INDEX_URL",
	"GOPROXY",
	"GONOPROXY",
	"GOPRIVATE",
	"GOSUMDB",
	"GONOSUMDB",
};

static char *source_of(const struct config *config)
{
	const char *moved = config->variable ? getenv(config->variable) : NULL;
	const char *in_xdg = skip_prefix(config->path, ".config/");

	if (moved && *moved == '/')
		return path_join(moved, config->below);
	if (!in_xdg)
		return path_join(home_dir(), config->path);

	auto_free char *xdg = xdg_dir("XDG_CONFIG_HOME", ".config");
	return path_join(xdg, in_xdg);
}

/* The file goes into a mapping of its own, since init inherits the heap and the stack. */
static void filter_file(const struct config *config, const char *source, struct buf *copy)
{
	auto_free char *real = path_real(source);
	auto_close int fd = open_beneath(AT_FDCWD, real, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	char *text = mmap(NULL, CONFIG_SIZE_MAX + 1, PROT_READ | PROT_WRITE,
	                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (text == MAP_FAILED)
		die_errno("cannot make room for '%s'", source);

	ssize_t len = pread(fd, text, CONFIG_SIZE_MAX + 1, 0);
	const char *after_bom = skip_prefix(text, "\xef\xbb\xbf");
	if (len > CONFIG_SIZE_MAX) {
		note("'%s' is larger than 1 MiB, so its settings do not apply inside", source);
	} else if (!config->filter(after_bom ? after_bom : text, config->keys, copy)) {
		note("'%s' is malformed, so its settings do not apply inside", source);
		buf_truncate(copy, 0);
	}
	munmap(text, CONFIG_SIZE_MAX + 1);
}

static void add_config(struct policy *policy, const struct config *config)
{
	auto_free char *source = source_of(config);
	auto_buf struct buf copy = { 0 };

	if (access(source, R_OK) == 0)
		filter_file(config, source, &copy);
	if (!copy.len)
		return;

	struct path_rule *rule = policy_add_below(policy, PATH_FILE, home_dir(),
	                                          config->inside ? config->inside : config->path,
	                                          "your settings, less credentials");
	rule->content = buf_take(&copy);
	rule->optional = true;
}

static void add_variable(struct policy *policy, const char *name)
{
	const char *value = getenv(name);
	auto_buf struct buf copy = { 0 };

	if (value && !policy_get_env(policy, name) && copy_value(value, strlen(value), &copy))
		policy_set_env(policy, name, buf_str(&copy));
}

void toolconfig_add_rules(struct policy *policy)
{
	for (size_t i = 0; i < ARRAY_LEN(configs); i++)
		add_config(policy, &configs[i]);
	for (size_t i = 0; i < ARRAY_LEN(variables); i++)
		add_variable(policy, variables[i]);
}
