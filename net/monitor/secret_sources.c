/* Reading secrets. Runs in the monitor, and leaves no copy on its heap, which init inherits. */
#include "net/monitor/secret_sources.h"

#include <ctype.h>
#include <sys/mman.h>

#include "base/err.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/spawn.h"
#include "host/command.h"
#include "net/monitor/git_origin.h"
#include "net/monitor/key_pair.h"
#include "net/monitor/secret_scope.h"
#include "net/wire/git_http.h"
#include "policy/die.h"
#include "policy/fs/writable.h"

/* A shorter value turns up in other variables by chance. */
#define COPY_MIN 8

struct renewal {
	renewal_fn *fn;
	uint32_t index;
	const struct policy *policy;
	const struct secret *secret;
	struct host_command command;
};

static struct renewal renewals[SECRETS_MAX];
static const char *const kinds[] = { "variable", "file", "command", "setting" };

static void note_left_out(const struct secret *secret)
{
	if (secret->source == SECRET_ENV && streq(secret->argument, secret->name))
		note("[secret %s] is left out, since net.mode = host has no gateway; to hand in "
		     "the real "
		     "value, which the sandbox can then read, add: --env %s",
		     secret->name, secret->name);
	else
		note("[secret %s] is left out, since net.mode = host has no gateway", secret->name);
}

void sources_note_left_out(const struct policy *policy)
{
	vec_each(secret, &policy->net.secrets)
		if (!secret->absent && secret->hosts.all.len &&
		    !policy_get_env(policy, secret->name))
			note_left_out(secret);
}

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

static bool is_on(const char *value)
{
	return value && *value && !streq(value, "0") && strcasecmp(value, "false") != 0;
}

static bool is_left_out(const struct secret *secret)
{
	vec_each(variable, &secret->unless)
		if (is_on(getenv(*variable)))
			return true;
	return secret->optional && secret->source == SECRET_ENV && !is_set(secret->argument) &&
	       !secret->others.len;
}

static void hide_source(struct policy *policy, enum secret_source source, const char *argument)
{
	if (source == SECRET_ENV)
		policy_set_env(policy, argument, NULL);
	if (source == SECRET_FILE)
		policy_add_path(policy, PATH_HIDE, argument, "a secret's source")->sealed = true;
}

void sources_prepare(struct policy *policy)
{
	vec_each(secret, &policy->net.secrets) {
		secret->absent = is_left_out(secret);
		if (secret->absent)
			continue;
		if (policy->net.mode == NET_HOST && policy_get_env(policy, secret->name))
			continue;
		if (secret->services.len)
			key_pair_prepare(policy);
		/*
		 * Its variable is withheld only once a provider has given it a host. Until then,
		 * the user may mean to hand in that or another of its sources.
		 */
		if (!secret->hosts.all.len && secret->source == SECRET_ENV)
			continue;

		policy_set_env(policy, secret->name, NULL);
		hide_source(policy, secret->source, secret->argument);
		vec_each(other, &secret->others)
			hide_source(policy, other->source, other->argument);
		if (secret->services.len)
			policy_set_env(policy, KEY_TOKEN_VARIABLE, NULL);
	}
}

/* It goes into a header, so it is one line; the white space around it is not part of it. */
static const char *tidy(char *text)
{
	size_t start = strspn(text, " \t\r\n"), len = strlen(text + start);

	while (len && isspace((unsigned char)text[start + len - 1]))
		len--;
	memmove(text, text + start, len);
	text[len] = '\0';
	for (size_t i = 0; i < len; i++)
		if (iscntrl((unsigned char)text[i]))
			return "it is more than one line, or holds a control character";
	return len ? NULL : "it is empty";
}

static const char *read_from_file(const struct policy *policy, const struct secret *secret,
                                  struct secret_value *value)
{
	auto_resolved struct resolved found = path_resolve(secret->argument);
	struct writable writable = policy_writable(policy);
	struct stat st;

	/* Or the sandbox could have any file of the user's sent to the secret's host. */
	if (writable_link(&writable, &found))
		return "it is reached through a symlink that the sandbox could have made";

	auto_close int fd = open_beneath(AT_FDCWD, found.real, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	if (fd < 0 || fstat(fd, &st) < 0)
		return strerror(errno);
	/* Such a file was not hidden, since only a provider has brought the secret into use. */
	if (secret->others.len && !view_decide(&policy->view, found.real).hide &&
	    is_modifiable_input(policy, found.real))
		return "the sandbox could change it";
	if (S_ISREG(st.st_mode) && secret->services.len)
		return key_pair_decode(policy, secret, fd, value);
	if (!S_ISREG(st.st_mode) || st.st_size > SECRET_MAX)
		return "it is not a regular file of at most 16 KiB";

	ssize_t got = read(fd, value->text, SECRET_MAX);
	if (got < 0)
		return strerror(errno);
	value->text[got] = '\0';
	return strlen(value->text) == (size_t)got ? NULL : "it holds a NUL byte";
}

/* NULL, or a path by which the sandbox could steer the secret's command. */
static const char *find_steering(const struct policy *policy, const struct secret *secret,
                                 const char *command)
{
	vec_each(path, &secret->obeyed)
		if (is_modifiable_input(policy, *path))
			return *path;
	return find_writable_input(policy, command);
}

static const char *read_from_command(const struct policy *policy, const struct secret *secret,
                                     const char *command, struct secret_value *value)
{
	const char *writable_input = find_steering(policy, secret, command), *problem;
	struct host_command running;

	if (writable_input)
		origin_die(&secret->from,
		           "[secret %s]: '%s' will not run, since the sandbox could steer it "
		           "through '%s'",
		           secret->name, secret->argument, writable_input);
	problem = host_command_start(policy, command, true, &running);
	return problem ? problem
	               : host_command_finish(&running, HOST_COMMAND_MS, value->text,
	                                     sizeof(value->text));
}

static const char *read_from_setting(const struct secret *secret, struct secret_value *value)
{
	struct lookup_values *found = lookup_settings(&secret->setting);
	bool copied =
		found && found->len &&
		memccpy(value->text, found->at[found->len - 1].text, '\0', sizeof(value->text));

	lookup_values_free(found);
	return copied ? NULL : "it is no longer there";
}

/* The line for a shell. A program and its arguments are quoted, on the heap. */
static const char *read_stored_command(const struct secret *secret, struct secret_value *command)
{
	const char *problem = read_from_setting(secret, command);
	struct lookup_query query = secret->setting;
	auto_buf struct buf line = { 0 };

	if (problem || !secret->arguments)
		return problem;
	query.keys = secret->arguments;

	struct lookup_values *found = lookup_settings(&query);
	for (size_t i = 0; i <= (found ? found->len : 0); i++) {
		auto_free char *word = shell_quote(i ? found->at[i - 1].text : command->text);

		buf_printf(&line, "%s%s", i ? " " : "", word);
	}
	if ((found && found->problem) ||
	    !memccpy(command->text, line.data, '\0', sizeof(command->text)))
		problem = "its arguments cannot be read, or are more than 256 or 16 KiB";
	lookup_values_free(found);
	return problem;
}

/* Judging a command copies its words to the heap, so a child reads and runs this one. */
static const char *read_from_stored_command(const struct policy *policy,
                                            const struct secret *secret, struct secret_value *value)
{
	static char problem[256];
	struct {
		struct secret_value value;
		char problem[sizeof(problem)];
	} *answer = shared_alloc(sizeof(*answer));
	int status;

	if (fork_and_wait(&status)) {
		struct secret_value command = { 0 };
		const char *failure =
			read_stored_command(secret, &command)
				?: read_from_command(policy, secret, command.text, &answer->value);

		snprintf(answer->problem, sizeof(answer->problem), "%s", failure ?: "");
		_exit(0);
	}
	/* The child has said why the run must stop. */
	if (status > 0 && WIFEXITED(status))
		exit(WEXITSTATUS(status));
	snprintf(problem, sizeof(problem), "%s",
	         status ? "the process that runs it failed" : answer->problem);
	memccpy(value->text, answer->value.text, '\0', sizeof(value->text));
	shared_free(answer);
	return *problem ? problem : NULL;
}

/* Bring what the source gave into the form that the gateway takes, or empty it after a problem. */
static const char *finish_value(const struct policy *policy, const struct secret *secret,
                                struct secret_value *value, const char *problem)
{
	if (!problem && secret->services.len && secret->source != SECRET_FILE)
		problem = key_pair_decode(policy, secret, -1, value);
	if (problem || (problem = tidy(value->text)))
		*value->text = '\0';
	return problem;
}

/* A secret may be one header in a list, or what follows "Bearer". */
static void cut_out(const struct secret *secret, char *text)
{
	size_t len = strlen(text), start = secret->skipped < len ? secret->skipped : len;

	len = secret->length && secret->length < len - start ? secret->length : len - start;
	memmove(text, text + start, len);
	text[len] = '\0';
}

static const char *read_value(const struct policy *policy, const struct secret *secret,
                              struct secret_value *value)
{
	const char *problem = NULL, *set;

	if (secret->source == SECRET_FILE)
		problem = read_from_file(policy, secret, value);
	else if (secret->source == SECRET_COMMAND)
		problem = read_from_command(policy, secret, secret->argument, value);
	else if (secret->source == SECRET_SETTING && secret->names_command)
		problem = read_from_stored_command(policy, secret, value);
	else if (secret->source == SECRET_SETTING)
		problem = read_from_setting(secret, value);
	else if (!(set = getenv(secret->argument)))
		problem = "it is not set";
	else if (!memccpy(value->text, set, '\0', sizeof(value->text)))
		problem = "it is larger than 16 KiB";
	if (!problem)
		cut_out(secret, value->text);
	return finish_value(policy, secret, value, problem);
}

static bool source_is_missing(const struct policy *policy, const struct secret *secret)
{
	if (secret->source == SECRET_FILE)
		return access(secret->argument, F_OK) < 0 && errno == ENOENT;
	if (secret->source == SECRET_COMMAND)
		return host_command_is_missing(policy, secret->argument);
	return secret->source == SECRET_ENV && !is_set(secret->argument);
}

/*
 * Move on to the first source that is there, and list the others in `passed`. One that is there and
 * fails is never passed over, since the next could hold someone else's account.
 */
static void choose_source(const struct policy *policy, struct secret *secret, struct buf *passed)
{
	vec_each(other, &secret->others) {
		if (!source_is_missing(policy, secret))
			return;
		buf_printf(passed, ", and the %s '%s' is missing", kinds[secret->source],
		           secret->argument);
		secret->from = other->from;
		secret->source = other->source;
		secret->argument = other->argument;
	}
}

/* The same key is often exported under a second name, or within a URL. */
static void withhold_copies(struct env_policy *env, const struct secret *secret, const char *value,
                            size_t len)
{
	for (char **entry = environ; *entry && len >= COPY_MIN; entry++) {
		const char *equals = strchrnul(*entry, '=');

		if (!memmem(equals, strlen(equals), value, len))
			continue;

		auto_free char *name = xstrndup(*entry, (size_t)(equals - *entry));
		if (env_get(env, name) != equals + 1)
			continue;
		note("%s is not passed in, since it holds the value of [secret %s]", name,
		     secret->name);
		env_set(env, name, NULL);
	}
}

static void set_stand_ins(struct env_policy *env, const struct secret *secret, const char *value)
{
	if (env_name_is_valid(secret->name, strlen(secret->name)))
		env_set(env, secret->name, secret->stand_in);
	vec_each(entry, &secret->variables) {
		auto_free char *name = xstrndup(*entry, strcspn(*entry, "="));

		env_set(env, name, *entry + strlen(name) + 1);
	}
	if (secret->services.len)
		key_pair_set_stand_ins(secret, env);
	if (secret_is_placeholder(secret, value))
		return;
	/* A key pair is several words, each of which may have been copied alone. */
	for (size_t len; *value; value += len + (value[len] == ' ')) {
		len = strcspn(value, secret->services.len ? " " : "");
		withhold_copies(env, secret, value, len);
	}
}

/* Without a credential the rules on pushes still hold, and a public repository can be fetched. */
static void read_for_origin(const struct policy *policy, struct secret *secret,
                            struct secret_value *value, struct env_policy *env)
{
	const char *problem = finish_value(policy, secret, value,
	                                   git_origin_read_credential(policy, secret, value));
	size_t len;
	const char *token = git_pair_token(value->text, &len);

	secret->anonymous = problem;
	if (problem)
		note("there is no credential for %s: %s; fetch or push once outside, so that git "
		     "stores one",
		     secret->remote->text, problem);
	withhold_copies(env, secret, token, len);
}

struct secret_value *sources_read(const struct policy *policy, struct net_policy *net,
                                  struct env_policy *env)
{
	const secrets *all = &net->secrets;

	if (!all->len)
		return NULL;

	struct secret_value *values = mmap(NULL, all->len * sizeof(*values), PROT_READ | PROT_WRITE,
	                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (values == MAP_FAILED)
		die_errno("cannot make room for secrets");
	vec_each(secret, all) {
		auto_buf struct buf passed = { 0 };

		/* The variable may have come from the user's settings, or be an earlier secret's.
		 */
		vec_each(variable, &secret->unless)
			secret->absent |= is_on(env_get(env, *variable));
		if (secret->absent)
			continue;
		if (secret->remote) {
			read_for_origin(policy, secret, &values[secret - all->at], env);
			continue;
		}
		secret_scope_fill(secret, env);
		choose_source(policy, secret, &passed);

		const char *problem = read_value(policy, secret, &values[secret - all->at]);
		if (problem && !secret->optional)
			origin_die(&secret->from,
			           "[secret %s] has no value from the %s '%s': %s%s; mend that, or "
			           "write "
			           "'from = ?...' to run without it",
			           secret->name, kinds[secret->source], secret->argument, problem,
			           buf_str(&passed));
		secret->absent = problem;
		if (!problem)
			set_stand_ins(env, secret, values[secret - all->at].text);
	}
	return values;
}

void sources_forget(const struct net_policy *net, struct secret_value *values)
{
	if (values)
		munmap(values, net->secrets.len * sizeof(*values));
}

static void conclude(void *data)
{
	struct renewal *renewal = data;
	struct secret_value value = { 0 };

	loop_unwatch(renewal->command.exited);
	loop_cancel(conclude, renewal);
	finish_value(renewal->policy, renewal->secret, &value,
	             host_command_finish(&renewal->command, 0, value.text, sizeof(value.text)));
	renewal->fn(renewal->index, &value);
	explicit_bzero(&value, sizeof(value));
}

/* Init and the gateway have been forked by now, so a command's words may reach the heap. */
static bool start_again(struct renewal *renewal)
{
	const struct secret *secret = renewal->secret;
	struct secret_value stored = { 0 };
	const char *command = secret->names_command ? stored.text : secret->argument;
	bool started = (!secret->names_command ||
	                (!settings_are_steerable(renewal->policy, secret->setting.path ?: "/") &&
	                 !read_stored_command(secret, &stored))) &&
	               !find_steering(renewal->policy, secret, command) &&
	               !host_command_start(renewal->policy, command, false, &renewal->command);

	explicit_bzero(&stored, sizeof(stored));
	return started;
}

void source_renew(const struct policy *policy, const struct net_policy *net, uint32_t index,
                  renewal_fn *fn)
{
	struct secret_value value = { 0 };

	/* The request is the gateway's, which could have been subverted. */
	if (index >= net->secrets.len || !secret_is_renewed(&net->secrets.at[index]) ||
	    renewals[index].command.pid)
		return;

	const struct secret *secret = &net->secrets.at[index];
	struct renewal *renewal = &renewals[index];
	*renewal = (struct renewal){ .fn = fn, .index = index, .policy = policy, .secret = secret };
	if (secret->source != SECRET_COMMAND && !secret->names_command) {
		read_value(policy, secret, &value);
	} else if (start_again(renewal)) {
		loop_watch(renewal->command.exited, conclude, renewal);
		loop_timer(HOST_COMMAND_MS, conclude, renewal);
		return;
	}
	fn(index, &value);
	explicit_bzero(&value, sizeof(value));
}

void sources_stop(void)
{
	for (size_t i = 0; i < SECRETS_MAX; i++)
		if (renewals[i].command.pid)
			conclude(&renewals[i]);
}
