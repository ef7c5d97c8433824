/*
 * Rules from host commands, and the cache that keeps a slow tool out of every start. The cache
 * holds rules and never a command's output, which may have a password in a URL.
 */
#include "net/monitor/allow_from.h"

#include <time.h>

#include "base/digest.h"
#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "host/command.h"
#include "policy/die.h"
#include "state/record.h"

#define OUTPUT_MAX 32768
#define CACHE_DIR "allow-from"
#define CACHE_HEADER "sbx allow-from 1\n"
#define CACHE_SECONDS 3600

/* A change to a variable with one of these in its name makes the answers stale. */
static const char *const telling_words[] = { "PATH",   "HOME",   "REGISTR", "INDEX",  "PROXY",
	                                     "MIRROR", "CONFIG", "URL",     "CHANNEL" };

/* One `allow-from` line on its way to an answer. */
struct query {
	const struct setting *setting;
	struct digest name; /* of its entry in the cache */
	struct host_command running;
	const char *problem;
	struct buf rules;
	bool asked;
};

static bool is_telling(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(telling_words); i++)
		if (strcasestr(name, telling_words[i]))
			return true;
	return false;
}

static void add_stamp(struct buf *key, const char *path, bool folders_too)
{
	struct stat st;

	/* Unlike the time of modification, that of the change cannot be set back. */
	if (stat(path, &st) == 0 && (S_ISREG(st.st_mode) || folders_too))
		buf_printf(key, "%s %llu %lld %lld.%ld\n", path, (unsigned long long)st.st_ino,
		           (long long)st.st_size, (long long)st.st_ctim.tv_sec, st.st_ctim.tv_nsec);
}

/* By digest, so that no password in a proxy's URL is left on the heap. */
static void add_variable(struct buf *key, const char *entry)
{
	const char *value = strchr(entry, '=') + 1;

	buf_puts(key, digest_sha256(entry, strlen(entry)).hex);
	/* It may name the very file that a tool takes its settings from. */
	if (*value == '/')
		add_stamp(key, value, false);
}

/* The value that a host command will see, or NULL. */
static const char *host_variable(const struct policy *policy, const char *name)
{
	for (char *const *entry = host_environment(policy); *entry; entry++) {
		const char *rest = skip_prefix(*entry, name);

		if (rest && *rest == '=')
			return rest + 1;
	}
	return NULL;
}

/* Stamp the files in which a package manager may keep its mirrors. Returns as describe_machine().
 */
static const char *add_stamps(const struct policy *policy, const struct tool_settings *tool,
                              struct buf *key)
{
	vec_each(file, &tool->files) {
		auto_free char *variable = settings_file_variable(*file);
		auto_free char *path = settings_file_path(
			*file, variable ? host_variable(policy, variable) : NULL);

		if (!path || *path != '/')
			continue;
		if (is_modifiable_input(policy, path))
			return xstrdup(path);
		add_stamp(key, path, true);
	}
	return NULL;
}

/* What every answer depends on. Returns NULL, or a configuration file that the sandbox could write.
 */
static const char *describe_machine(const struct policy *policy, struct buf *key)
{
	for (char *const *entry = host_environment(policy); *entry; entry++) {
		auto_free char *name = xstrndup(*entry, strcspn(*entry, "="));

		if (is_telling(name))
			add_variable(key, *entry);
	}
	vec_each(tool, &policy->tools) {
		/* An agent's settings hold no mirror, and change all the time. */
		if (providers_read(&policy->net.providers, tool))
			continue;

		const char *modifiable = add_stamps(policy, tool, key);
		if (modifiable)
			return modifiable;
	}
	return NULL;
}

static struct digest cache_name(const struct policy *policy, const struct setting *setting,
                                const struct buf *machine)
{
	auto_buf struct buf key = { 0 };

	buf_printf(&key, "%c%s\n%s", setting->optional ? '?' : '!', setting->value,
	           buf_str(machine));
	for (char *const *entry = host_environment(policy); *entry; entry++) {
		auto_free char *name = xstrndup(*entry, strcspn(*entry, "="));

		if (name[0] && name[1] && strstr(setting->value, name))
			add_variable(&key, *entry);
	}
	return digest_sha256(key.data, key.len);
}

/* A registry's files often lie outside the path of its index, so the whole origin is opened. */
static void add_download_rule(const char *word, struct buf *rules)
{
	const char *start = strcasestr(word, "http");
	struct url url;

	if (start && url_split(start, &url))
		buf_printf(rules, "GET,HEAD %s://%.*s/**\n", scheme_name(url.scheme),
		           (int)url.authority_len, url.authority);
}

/* A line is a rule, or holds URLs as a tool lists them. */
static void read_line(char *line, struct buf *rules)
{
	struct host_rule rule = { 0 };
	size_t methods = strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ,*");
	bool is_rule =
		strstr(line, "://") ? methods && line[methods] == ' ' : strpbrk(line, ".:") != NULL;

	if (is_rule && !net_rule_parse(line, &rule))
		buf_printf(rules, "%s\n", line);
	else
		for (char *word; (word = strsep(&line, " \t,|'\"<>"));)
			add_download_rule(word, rules);
	host_rule_free(&rule);
}

static const char *read_answer(struct host_command *running, struct buf *rules)
{
	static char output[OUTPUT_MAX];
	const char *problem = host_command_finish(running, HOST_COMMAND_MS, output, sizeof(output));

	bool silent = !output[strspn(output, " \t\r\n")];
	for (char *rest = output, *line; !problem && (line = strsep(&rest, "\r\n"));)
		read_line(line + strspn(line, " \t"), rules);
	explicit_bzero(output, sizeof(output));
	return problem || silent || rules->len ? problem : "it printed no URL or rule";
}

static bool recall(int dir, const char *name, struct buf *rules)
{
	auto_buf struct buf file = { 0 };
	struct stat st;
	time_t now = time(NULL);

	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || st.st_mtime > now + 1 ||
	    now - st.st_mtime > CACHE_SECONDS ||
	    !record_read(dir, name, CACHE_HEADER, (size_t)4 * OUTPUT_MAX, &file))
		return false;
	buf_puts(rules, file.data + strlen(CACHE_HEADER));
	return true;
}

/* Keys change with the environment, so the stale answers go whenever a new one is stored. */
static void remember(int dir, const char *name, const struct buf *rules)
{
	auto_dir DIR *list = list_beneath(dir, "");
	struct stat st;

	for (const struct dirent *entry; (entry = next_entry(list));)
		if (fstatat(dir, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		    time(NULL) - st.st_mtime > CACHE_SECONDS)
			unlinkat(dir, entry->d_name, 0);
	record_write(dir, name, CACHE_HEADER, "%s", buf_str(rules));
}

static void add_rules(struct net_policy *net, const struct setting *setting, char *rules)
{
	for (char *line; (line = strsep(&rules, "\n")) && *line;) {
		struct host_rule *rule = xcalloc(1, sizeof(*rule));
		const char *problem = net_rule_parse(line, rule);

		if (problem)
			setting_die(setting, "'%s' gave '%s': %s", setting->value, line, problem);
		rule->from = setting->from;
		net_add_rule(net, rule);
	}
}

static void refuse_steered(const struct setting *setting, const char *path)
{
	if (!setting->optional)
		setting_die(setting,
		            "'%s' will not run, since the sandbox could steer it through '%s'; "
		            "give the hosts with net.allow",
		            setting->value, path);
	note("skipped 'allow-from = %s', since the sandbox could steer it through '%s'",
	     setting->value, path);
}

static void start(const struct policy *policy, struct query *query)
{
	const struct setting *setting = query->setting;

	query->problem =
		host_command_start(policy, setting->value, !setting->optional, &query->running);
}

static void conclude(struct query *query, int cache)
{
	const struct setting *setting = query->setting;

	if (!query->problem)
		query->problem = read_answer(&query->running, &query->rules);
	if (query->problem && !setting->optional)
		setting_die(setting, "'%s' failed: %s", setting->value, query->problem);
	/* A missing tool may be installed at any moment. */
	if (!query->running.not_found)
		remember(cache, query->name.hex, &query->rules);
}

void allow_from_apply(const struct policy *policy, struct net_policy *net)
{
	if (!policy->net.allow_from.len || policy->net.mode != NET_ALLOWLIST)
		return;

	auto_close int cache = own_dir_try(DIR_CACHE, CACHE_DIR);
	auto_buf struct buf machine = { 0 };
	const char *writable_config = describe_machine(policy, &machine);
	VEC(struct query) queries = { 0 };

	vec_each(setting, &policy->net.allow_from) {
		if (setting->optional && host_command_is_missing(policy, setting->value))
			continue;

		const char *steered = find_writable_input(policy, setting->value);
		if (steered || writable_config) {
			refuse_steered(setting, steered ? steered : writable_config);
			continue;
		}

		struct query *query = vec_push(&queries, (struct query){ .setting = setting });
		query->name = cache_name(policy, setting, &machine);
		query->asked = !recall(cache, query->name.hex, &query->rules);
	}
	/* Optional commands have no terminal to share, so they run side by side. */
	vec_each(query, &queries)
		if (query->asked && query->setting->optional)
			start(policy, query);
	vec_each(query, &queries) {
		if (query->asked && !query->setting->optional)
			start(policy, query);
		if (query->asked)
			conclude(query, cache);
		add_rules(net, query->setting, query->rules.data);
	}
	free(queries.at);
}
