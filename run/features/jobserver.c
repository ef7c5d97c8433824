/*
 * A build tool's jobserver: a pipe of tokens, one for each job that may run. Its variable names two
 * descriptors or a named pipe. Only a pipe comes in, whatever the variable says. In the monitor.
 */
#include <ctype.h>

#include "base/text/credential.h"
#include "run/features.h"

/* What follows the last option that names the jobserver, or NULL. The caller frees it. */
static char *address_in(const char *flags)
{
	const char *address = NULL;

	/* After " -- " come the variables of the command line. */
	const char *end = strstr(flags, " -- ");
	for (const char *at = flags; (at = strstr(at, "--jobserver-")) && (!end || at < end);
	     at++) {
		const char *value = skip_prefix(at, "--jobserver-auth=");

		if (value || (value = skip_prefix(at, "--jobserver-fds=")))
			address = value;
	}
	return address ? xstrndup(address, strcspn(address, " \t")) : NULL;
}

/* The address in a caller's variable, if that is a jobserver's and comes in. */
static char *address_of(const struct policy *policy, const char *entry)
{
	if (!strstr(entry, "--jobserver-") || !env_is_listed(policy->env.jobserver, entry))
		return NULL;

	auto_free char *name = xstrndup(entry, strcspn(entry, "="));
	const char *flags = policy_get_env(policy, name);
	return flags ? address_in(flags) : NULL;
}

/* A credential among the command line's variables must not cost options such as "run nothing". */
static void keep_options(struct policy *policy, const char *entry)
{
	const char *end = strstr(entry, " -- "), *value = strchrnul(entry, '=');

	if (!end || end < value || !env_is_listed(policy->env.jobserver, entry))
		return;

	auto_free char *name = xstrndup(entry, (size_t)(value - entry));
	if (policy_get_env(policy, name) || env_is_set(&policy->env, name))
		return;

	char *options = xstrndup(value + 1, (size_t)(end - value - 1));
	if (!credential_in(name, options, policy->env.token_prefixes))
		policy_set_env(policy, name, options);
	explicit_bzero(options, strlen(options));
	free(options);
}

static bool rules(struct policy *policy, UNUSED struct error *error)
{
	for (char **entry = environ; entry && *entry; entry++) {
		keep_options(policy, *entry);

		auto_free char *address = address_of(policy, *entry);
		const char *path = address ? skip_prefix(address, "fifo:") : NULL;
		struct stat st;

		if (path && *path == '/' && lstat(path, &st) == 0 && S_ISFIFO(st.st_mode) &&
		    st.st_uid == geteuid())
			policy_add_path(policy, PATH_WRITE, path, "the jobserver")->optional = true;
	}
	return true;
}

/* sbx opens everything close-on-exec, so a descriptor without that flag came from the caller. */
static bool is_pipe_end(long fd, int wrong_mode, struct stat *st)
{
	return fd > STDERR_FILENO && fd <= INT_MAX && fcntl((int)fd, F_GETFD) == 0 &&
	       (fcntl((int)fd, F_GETFL) & O_ACCMODE) != wrong_mode && fstat((int)fd, st) == 0 &&
	       S_ISFIFO(st->st_mode);
}

/*
 * For a command that it does not take for a build tool, make closes the descriptors and leaves the
 * variable. The numbers may then be anything else, so they must be the two ends of one pipe.
 */
static void prepare(struct run *run)
{
	for (char **entry = environ; entry && *entry; entry++) {
		auto_free char *address = address_of(run->policy, *entry);
		struct stat in, out;
		char *end;

		if (!address || !isdigit((unsigned char)*address))
			continue;

		long reader = strtol(address, &end, 10);
		long writer = *end == ',' ? strtol(end + 1, &end, 10) : -1;
		if (*end || !is_pipe_end(reader, O_WRONLY, &in) ||
		    !is_pipe_end(writer, O_RDONLY, &out) || in.st_dev != out.st_dev ||
		    in.st_ino != out.st_ino)
			continue;
		vec_push(&run->kept_fds, (int)reader);
		vec_push(&run->kept_fds, (int)writer);
	}
}

const struct run_feature jobserver_feature = { .rules = rules, .prepare = prepare };
