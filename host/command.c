/*
 * Host commands. Runs in the monitor and in `sbx why`. It distrusts the current directory, and
 * every path in the command or the environment: think of a virtual environment in the workspace.
 */
#include "host/command.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/path_search.h"
#include "base/spawn.h"
#include "policy/fs/writable.h"

#define SEPARATORS " \t\n:;,=|&()<>`'\""
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-"

static const char *safe_dirs;
static VEC(char *) kept; /* the environment, ending with NULL */

bool is_modifiable_input(const struct policy *policy, const char *path)
{
	struct writable writable = policy_writable(policy);

	return sandbox_can_modify(&writable, path);
}

/* What the shell would run for this name, or NULL. Commands share most of their words. */
static const char *find_program(const char *name)
{
	static struct strmap known;
	void **path = strmap_put(&known, name);

	if (!*path)
		*path = search_program(safe_dirs, name) ?: xstrdup("");
	return *(char *)*path ? *path : NULL;
}

/* The host path that a word of a command or a variable could name, or NULL. */
static char *path_of_word(const char *word, bool is_command)
{
	static const char *const homes[] = { "~/", "$HOME/", "${HOME}/" };

	for (size_t i = 0; i < ARRAY_LEN(homes); i++)
		if (skip_prefix(word, homes[i]))
			return path_join(home_dir(), word + strlen(homes[i]));
	if (strchr(word, '/'))
		return path_join("/", *word == '-' ? strchr(word, '/') : word);

	const char *program = is_command && *word ? find_program(word) : NULL;
	return program ? xstrdup(program) : NULL;
}

static char *find_redirected(const struct policy *policy, const char *text, bool is_command)
{
	auto_free char *copy = xstrdup(text);

	for (char *rest = copy, *word; (word = strsep(&rest, SEPARATORS));) {
		char *path = path_of_word(word, is_command);

		if (path && is_modifiable_input(policy, path))
			return path;
		free(path);
	}
	/* A path with a space in it has just been cut apart. */
	if (strstr(text, policy->workspace) && strpbrk(policy->workspace, SEPARATORS))
		return xstrdup(policy->workspace);
	return *text == '/' && is_modifiable_input(policy, text) ? xstrdup(text) : NULL;
}

/* A secret or a URL may have slashes too, but names no file. */
static bool may_hold_path(const struct policy *policy, const char *entry, const char *equals)
{
	struct url url;

	vec_each(secret, &policy->net.secrets)
		if (secret->source == SECRET_ENV && skip_prefix(entry, secret->argument) == equals)
			return false;
	return strchr(equals, '/') && !url_split(equals + 1, &url);
}

/* A package manager hands the project's own configuration to the scripts that it runs. */
static bool is_from_project_script(const char *entry)
{
	static const char *const pairs[] = {
#include "data/script-variables.words.inc"
	};

	_Static_assert(ARRAY_LEN(pairs) % 2 == 0, "each line has a prefix and a variable");
	for (size_t i = 0; i < ARRAY_LEN(pairs); i += 2)
		if (skip_prefix(entry, pairs[i]) && getenv(pairs[i + 1]))
			return true;
	return false;
}

static bool is_safe_variable(const struct policy *policy, const char *entry)
{
	const char *equals = strchr(entry, '=');

	if (!equals || skip_prefix(entry, "PATH="))
		return false;
	if (is_from_project_script(entry))
		return false;

	auto_free char *steered = may_hold_path(policy, entry, equals)
	                                  ? find_redirected(policy, equals + 1, false)
	                                  : NULL;
	return !steered;
}

char *const *host_environment(const struct policy *policy)
{
	struct writable writable = policy_writable(policy);
	size_t count = 0;

	if (kept.len)
		return kept.at;
	safe_dirs = safe_search_path(&writable);
	vec_push(&kept, xasprintf("PATH=%s", safe_dirs));
	while (environ[count])
		count++;

	bool *safe = shared_alloc(count);
	int status;

	/*
	 * Looking for paths copies the text to the heap, which init and the gateway inherit, and
	 * any variable may be a credential. So a child does it.
	 */
	if (fork_and_wait(&status)) {
		for (size_t i = 0; i < count; i++)
			safe[i] = is_safe_variable(policy, environ[i]);
		_exit(0);
	}
	if (status != 0)
		die("cannot examine the environment for host commands; raise 'ulimit -u', or free "
		    "some memory");
	for (size_t i = 0; i < count; i++)
		if (safe[i])
			vec_push(&kept, environ[i]);
	shared_free(safe);
	vec_push(&kept, (char *)NULL);
	return kept.at;
}

void host_environment_set(const struct policy *policy, const char *name, const char *value)
{
	auto_free char *prefix = xasprintf("%s=", name);
	auto_free char *entry = xasprintf("%s%s", prefix, value);
	size_t at = 0;

	host_environment(policy);
	if (!is_safe_variable(policy, entry))
		return;
	while (kept.at[at] && !skip_prefix(kept.at[at], prefix))
		at++;
	if (!kept.at[at])
		vec_push(&kept, (char *)NULL);
	kept.at[at] = xstrdup(entry);
}

const char *find_writable_input(const struct policy *policy, const char *command)
{
	/* Every tool reads its configuration from here. */
	auto_free char *config = xdg_dir("XDG_CONFIG_HOME", ".config");

	host_environment(policy);
	if (is_modifiable_input(policy, home_dir()))
		return home_dir();
	return is_modifiable_input(policy, config) ? xstrdup(config)
	                                           : find_redirected(policy, command, true);
}

bool host_command_is_missing(const struct policy *policy, const char *command)
{
	static const char *const built_in[] = { ".",     ":",      "cd",     "command", "echo",
		                                "eval",  "exec",   "export", "hash",    "printf",
		                                "read",  "set",    "test",   "true",    "type",
		                                "umask", "ulimit", "unset" };
	auto_free char *copy = xstrdup(command);
	char *rest, *word = strtok_r(copy, " \t", &rest);

	host_environment(policy);
	if (strchr(command, ';') || strstr(command, "||"))
		return false;
	while (word && strchr(word, '=') && !word[strspn(word, PLAIN "=${:}")])
		word = strtok_r(NULL, " \t", &rest);
	if (!word || word[strspn(word, PLAIN)] || skip_prefix(command, "PATH="))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(built_in); i++)
		if (streq(word, built_in[i]))
			return false;
	return !find_program(word);
}

const char *host_command_start(const struct policy *policy, const char *command, bool attended,
                               struct host_command *running)
{
	char *const *environment = host_environment(policy);
	struct child child = { .err = attended ? STDERR_FILENO : 0, .own_session = !attended };
	int ends[2];

	/* The pipe holds more than any answer may be, and a command that fills it fails at once. */
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return strerror(errno);
	child.out = ends[1];
	*running =
		(struct host_command){ .pid = child_start(child), .exited = -1, .output = ends[0] };
	if (running->pid == 0) {
		execle("/bin/sh", "sh", "-c", command, NULL, environment);
		_exit(EXIT_NOT_EXECUTABLE);
	}
	close(ends[1]);
	if (running->pid > 0)
		running->exited = (int)syscall(SYS_pidfd_open, running->pid, 0);
	if (running->exited >= 0)
		return NULL;

	const char *problem = strerror(errno);
	host_command_finish(running, 0, (char[1]){ 0 }, 1);
	return problem;
}

const char *host_command_finish(struct host_command *running, int wait_ms, char *out, size_t size)
{
	static char problem[64];
	bool late = TEMP_FAILURE_RETRY(
			    poll(&(struct pollfd){ running->exited, POLLIN }, 1, wait_ms)) <= 0;

	if (running->pid > 0 && late)
		kill(getpgid(running->pid) == running->pid ? -running->pid : running->pid, SIGKILL);

	int status = child_wait(running->pid);
	ssize_t got = read(running->output, out, size);
	size_t len = got > 0 ? (size_t)got : 0;
	close_fd(&running->exited);
	close_fd(&running->output);
	running->pid = 0;
	running->not_found = status == W_EXITCODE(EXIT_NOT_FOUND, 0);
	out[len < size ? len : 0] = '\0';
	if (late)
		return "it did not finish within a minute";
	if (len == size)
		snprintf(problem, sizeof(problem), "it printed more than %zu bytes", size - 1);
	else if (!WIFEXITED(status))
		snprintf(problem, sizeof(problem), "it was killed");
	else if (running->not_found)
		return "it was not found; host commands run in /, with no folder on PATH that the "
		       "sandbox can write";
	else if (WEXITSTATUS(status))
		snprintf(problem, sizeof(problem), "it exited with status %d", WEXITSTATUS(status));
	else
		return strlen(out) == len ? NULL : "it printed a NUL byte";
	return problem;
}
