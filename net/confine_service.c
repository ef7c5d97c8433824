/* Runs in the confined helpers, each a fresh child of the monitor. */
#include "net/confine_service.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <linux/capability.h>

#include "base/err.h"
#include "base/fd.h"
#include "confine/landlock.h"
#include "confine/seccomp.h"

#include "confine/parser.inc"

static bool is_among(const char *entry, const char *const *names)
{
	for (; *names; names++) {
		const char *rest = skip_prefix(entry, *names);

		if (rest && *rest == '=')
			return true;
	}
	return false;
}

/* clearenv() would leave the text in memory, and in /proc/PID/environ. */
static void wipe_environment(const char *const *kept)
{
	char **next = environ;

	for (char **entry = environ; entry && *entry; entry++) {
		if (is_among(*entry, kept))
			*next++ = *entry;
		else
			explicit_bzero(*entry, strlen(*entry));
	}
	if (next)
		*next = NULL;
}

void confinement_detach(const char *name, const int *fds, size_t count,
                        const char *const *variables)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	wipe_environment(variables);
	/* Not dumpable, so that no core file holds a key. */
	if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    chdir("/") < 0 || !close_others(fds, count))
		die_errno("cannot start %s", name);
	prctl(PR_SET_NAME, name);
}

void confinement_allow(int ruleset, const char *path, unsigned rights)
{
	auto_close int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd >= 0)
		landlock_allow(ruleset, fd, rights);
}

int confinement_ruleset(void)
{
	/* What the C library's resolver, its modules and OpenSSL read. */
	static const char *const readable[] = {
		"/etc",       "/usr",       "/lib",           "/lib64",
		"/nix/store", "/gnu/store", "/etc/ssl/certs", "/var/lib/ca-certificates",
	};
	int ruleset = landlock_new();

	for (size_t i = 0; i < ARRAY_LEN(readable); i++)
		confinement_allow(ruleset, readable[i], MAY_READ);
	return ruleset;
}

void confinement_enforce(int ruleset, uint32_t kept)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct had[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct __user_cap_data_struct left[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (kept && syscall(SYS_capget, &header, had) == 0)
		left[0].permitted = left[0].effective = had[0].effective & kept;
	if (syscall(SYS_capset, &header, left) < 0)
		die_errno("cannot drop a helper's capabilities");
	landlock_enforce(ruleset);
}

void confine_parser(const char *name, int output)
{
	confinement_detach(name, &output, 1, (const char *const[]){ NULL });
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		die_errno("cannot start %s", name);
	seccomp_load_filter(parser_filter, ARRAY_LEN(parser_filter));
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
}
