/* The receipt of a run: its first and last records, and the file. Runs in the monitor. */
#include <sys/wait.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/loop.h"
#include "base/text/redact.h"
#include "confine/landlock.h"
#include "run/features.h"
#include "run/monitor/output_file.h"
#include "state/receipt_read.h"
#include "state/receipt_write.h"

/* One run in this many prunes, which takes as long as a start; so does any with a large receipt. */
#define PRUNE_ODDS 256
#define LARGE_RECEIPT (256 << 10)
#define COMMAND_BYTES_MAX (64 << 10)
/* A shorter value is more likely a switch, and would blot out half of the command. */
#define SECRET_LEN_MIN 8

static struct {
	int fd;
	off_t size;
	size_t lost;
	int64_t began;
} self = { .fd = -1 };

static void store_line(const char *line, size_t len)
{
	log_write(line, len);
	if (self.fd >= 0 && write_all(self.fd, line, len)) {
		self.size += (off_t)len;
		return;
	}
	if (!self.lost++)
		say("cannot write this run's receipt in '%s': %s; the run goes on",
		    own_dir(DIR_STATE), strerror(errno));
	/* Half a line would spoil the next one. A receipt without its start is of no use. */
	if (self.fd >= 0 && (ftruncate(self.fd, self.size) < 0 || !self.size))
		close_fd(&self.fd);
}

static void add_if_secret(strings *known, const char *entry)
{
	const char *value = strchr(entry, '=');

	if (value && strlen(value + 1) >= SECRET_LEN_MIN &&
	    name_suggests_secret(entry, (size_t)(value - entry)))
		vec_push(known, value + 1);
}

/* What the caller's shell may have put into the command line. */
static strings known_secrets(const struct run *run)
{
	strings known = { 0 };

	for (char **entry = environ; *entry; entry++)
		add_if_secret(&known, *entry);
	if (!run)
		return known;
	vec_each(entry, &run->env.set)
		add_if_secret(&known, *entry);
	vec_each(secret, &run->net.secrets) {
		const char *value = secret->source == SECRET_ENV ? getenv(secret->argument) : NULL;

		if (value && strlen(value) >= SECRET_LEN_MIN)
			vec_push(&known, value);
	}
	return known;
}

static json_t *describe_command(char **argv, const strings *known)
{
	json_t *words = json_array();
	size_t bytes = 0;

	for (char **word = argv; *word; word++) {
		bytes += strlen(*word) + 1;
		if (bytes > COMMAND_BYTES_MAX) {
			json_array_append_new(words, json_string("..."));
			break;
		}

		auto_free char *clean = redact_argument(argv, word, known);
		json_array_append_new(words, json_text(clean));
	}
	return words;
}

json_t *receipt_command(const struct run *run, char **argv)
{
	strings known = known_secrets(run);
	json_t *words = describe_command(argv, &known);

	free(known.at);
	return words;
}

static json_t *describe_paths(const struct view *view)
{
	json_t *by_rule = json_object();

	vec_each(place, &view->places) {
		const char *rule = path_kind_name(place->rule->kind);

		if (place->link || (!place->mode && place->rule->from.layer == LAYER_DEFAULT) ||
		    view_decide_at(view, place).by != place)
			continue;
		if (!json_object_get(by_rule, rule))
			json_object_set_new(by_rule, rule, json_array());
		json_array_append_new(json_object_get(by_rule, rule), json_text(place->path));
	}
	return by_rule;
}

/* Any variable's value, and any command that fetches a secret, may be the secret itself. */
static json_t *describe_setting(const struct setting *setting, const strings *known)
{
	const char *name = setting->section_name;
	auto_free char *value = setting_text(setting);
	bool variable = setting->section->keys == env_keys && strchr(value, '=');
	bool source = name && skip_prefix(value, "command:");

	if (variable || source)
		strchr(value, variable ? '=' : ':')[1] = '\0';

	auto_free char *clean = redact(value, known);
	auto_free char *line = xasprintf("%s%s%s.%s = %s%s", setting->section->name,
	                                 name ? "." : "", name ? name : "", setting->key->name,
	                                 clean, variable || source ? REDACTED : "");
	return json_text(line);
}

/* The built-in default follows from the version, and the path rules are there as resolved. */
static json_t *describe_policy(const struct policy *policy, const strings *known)
{
	json_t *profiles = json_array(), *lines = json_array();

	vec_each(profile, &policy->profiles)
		json_array_append_new(profiles, json_text(*profile));
	vec_each(setting, &policy->settings)
		if (setting->from.layer != LAYER_DEFAULT)
			json_array_append_new(lines, describe_setting(setting, known));
	return json_pack("{s:o, s:o, s:o}", "profiles", profiles, "settings", lines, "paths",
	                 describe_paths(&policy->view));
}

static json_t *describe_layers(const struct policy *policy)
{
	static const char *const networks[] = {
		[NET_HOST] = "host", [NET_ALLOWLIST] = "allowlist", [NET_NONE] = "none"
	};

	return json_pack("{s:b, s:i, s:b, s:s}", "namespaces", sandbox_can(policy, HAS_NAMESPACES),
	                 "landlock", landlock_abi(), "seccomp", true, "network",
	                 networks[policy->net.mode]);
}

static json_t *describe_start(const struct run *run)
{
	const struct policy *policy = run->policy;
	strings known = known_secrets(run);
	json_t *described = describe_policy(policy, &known);
	auto_free char *text = json_dumps(described, JSON_COMPACT | JSON_ENSURE_ASCII);
	json_t *start = json_pack(
		"{s:o, s:o, s:o, s:o, s:i, s:s, s:o, s:s, s:o}", "name", json_text(run->name),
		"command", describe_command(run->argv, &known), "workspace",
		json_text(policy->workspace), "cwd", json_text(policy->cwd), "pid", run->pid, "sbx",
		VERSION, "layers", describe_layers(policy), "digest",
		digest_sha256(text, text ? strlen(text) : 0).hex, "policy", described);

	free(known.at);
	return start;
}

static void prepare(struct run *run)
{
	if (run->name && !receipts_claim_name(run->name))
		die("a run named '%s' is still going; choose another name, or 'sbx stop %s'",
		    run->name, run->name);
	if (run->log_file)
		log_open(run->policy, run->log_file);
}

static void supervise(struct run *run)
{
	json_t *start = describe_start(run);

	self.began = now_ms();
	self.fd = receipts_create(run->id);
	receipt_begin(run->id, start, store_line);
}

static json_int_t milliseconds(struct timeval time)
{
	return (json_int_t)time.tv_sec * 1000 + time.tv_usec / 1000;
}

static void set_if(json_t *record, const char *field, uint64_t number)
{
	if (number)
		json_object_set_new(record, field, json_integer((json_int_t)number));
}

static json_t *describe_exit(const struct run *run)
{
	struct limits_outcome outcome = limits_outcome();
	int signal = WIFSIGNALED(run->status) ? WTERMSIG(run->status) : 0;
	json_t *record = json_pack("{s:i, s:b, s:s*, s:I, s:I, s:I, s:I}", "status",
	                           signal ? 128 + signal : WEXITSTATUS(run->status), "started",
	                           run->started && !run->exec_error, "ended_by", outcome.ended_by,
	                           "wall_ms", (json_int_t)(now_ms() - self.began), "user_ms",
	                           milliseconds(run->usage.ru_utime), "system_ms",
	                           milliseconds(run->usage.ru_stime), "max_rss",
	                           (json_int_t)run->usage.ru_maxrss * 1024);

	set_if(record, "signal", (uint64_t)signal);
	set_if(record, "peak_memory", outcome.peak_memory);
	set_if(record, "lost", self.lost);
	return record;
}

static void finish(struct run *run)
{
	receipt_end(describe_exit(run));
	log_close();
	if (strtoull(run->id, NULL, 16) % PRUNE_ODDS == 0 || self.size > LARGE_RECEIPT || self.lost)
		receipts_prune(UINT64_MAX, false);
}

const struct run_feature receipts_feature = { .prepare = prepare,
	                                      .supervise = supervise,
	                                      .finish = finish };
