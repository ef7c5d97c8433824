/*
 * Decoding a key pair for the monitor. Parsing copies it to the heap, which init would inherit, so
 * a child does that and answers through shared pages.
 */
#include "net/monitor/key_pair.h"

#include <time.h>

#include "base/fd.h"
#include "base/spawn.h"
#include "host/command.h"
#include "net/wire/aws_credentials.h"

#define CREDENTIALS_FILE_MAX ((size_t)1 << 20)
#define PROFILE_VARIABLE "AWS_PROFILE"

struct answer {
	const char *problem; /* a constant, so it has the same address in the parent */
	struct secret_value value;
};

static struct buf stand_in_file;

/* The profile that the user's own command would take. */
static const char *chosen_profile(const struct policy *policy)
{
	for (char *const *entry = host_environment(policy); *entry; entry++) {
		const char *name = skip_prefix(*entry, PROFILE_VARIABLE "=");

		if (name && *name)
			return name;
	}
	return "default";
}

/* Another part of the key, from the environment or the settings that hold its secret. */
static const char *part_beside(const struct secret *secret, const char *variable)
{
	struct lookup_query query = secret->setting;

	if (secret->source != SECRET_SETTING)
		return getenv(variable);
	if (!has_suffix(query.keys, secret->name))
		return NULL;

	auto_free char *key = xasprintf("%.*s%s", (int)(strlen(query.keys) - strlen(secret->name)),
	                                query.keys, variable);
	query.keys = key;

	const struct lookup_values *found = lookup_settings(&query);
	return found && found->len ? found->at[found->len - 1].text : NULL;
}

static const char *read_key(const struct policy *policy, const struct secret *secret, int fd,
                            const char *text, struct buf *line, int64_t *expires)
{
	auto_buf struct buf file = { 0 };

	if (secret->source == SECRET_COMMAND)
		return aws_key_from_json(text, line, expires);
	if (secret->source != SECRET_FILE)
		return aws_key_join(
			&(struct sigv4_key){ .id = part_beside(secret, KEY_ID_VARIABLE),
		                             .secret = text,
		                             .token = part_beside(secret, KEY_TOKEN_VARIABLE) },
			line);
	if (!read_all(fd, CREDENTIALS_FILE_MAX, &file))
		return "it cannot be read, or is larger than 1 MiB";
	if (strlen(buf_str(&file)) != file.len)
		return "it holds a NUL byte; save it as UTF-8";
	return aws_key_from_file(buf_str(&file), chosen_profile(policy), line);
}

static const char *decode(const struct policy *policy, const struct secret *secret, int fd,
                          const char *text, struct secret_value *value)
{
	auto_buf struct buf line = { 0 };
	int64_t expires = 0;
	const char *problem = read_key(policy, secret, fd, text, &line, &expires);

	if (problem)
		return problem;
	value->lasts_ms = expires ? (expires - time(NULL)) * 1000 : 0;
	if (expires && value->lasts_ms <= 0)
		return "the key has expired; log in again";
	return memccpy(value->text, line.data, '\0', sizeof(value->text))
	               ? NULL
	               : "the key is larger than 16 KiB";
}

const char *key_pair_decode(const struct policy *policy, const struct secret *secret, int fd,
                            struct secret_value *value)
{
	struct answer *answer = shared_alloc(sizeof(*answer));
	int status;

	if (fork_and_wait(&status)) {
		answer->problem = decode(policy, secret, fd, value->text, &answer->value);
		_exit(0);
	}

	const char *problem = status ? "no process could be made to read it" : answer->problem;
	*value = answer->value;
	shared_free(answer);
	return problem;
}

void key_pair_prepare(struct policy *policy)
{
	if (policy->net.mode == NET_ALLOWLIST && !sandbox_can(policy, INHERITS_NETWORK))
		policy_add_path(policy, PATH_FILE, KEY_STAND_IN_FILE, "a key pair's stand-in")
			->bytes = &stand_in_file;
}

static void add_profile(const char *name, const char *stand_in)
{
	buf_printf(&stand_in_file, "[%s]\naws_access_key_id = %s\naws_secret_access_key = %s\n",
	           name, stand_in, stand_in);
}

void key_pair_set_stand_ins(const struct secret *secret, struct env_policy *env)
{
	const char *profile = env_get(env, PROFILE_VARIABLE);
	bool named = profile && *profile;

	/* AWS's library for JavaScript prints a warning if it has both a profile and the variables.
	 */
	env_set(env, secret->name, named ? NULL : secret->stand_in);
	env_set(env, KEY_ID_VARIABLE, named ? NULL : secret->stand_in);
	env_set(env, KEY_TOKEN_VARIABLE, NULL);
	env_set(env, KEY_FILE_VARIABLE, KEY_STAND_IN_FILE);
	buf_free(&stand_in_file);
	add_profile("default", secret->stand_in);
	if (named && !streq(profile, "default"))
		add_profile(profile, secret->stand_in);
}

const struct buf *key_pair_file(void)
{
	return &stand_in_file;
}
