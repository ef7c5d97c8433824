/*
 * reach: print "started", then one line for each thing that this process can do or see, so that any
 * line that a confined run lacks is a breach. It harms nothing. Standard input is a file of the
 * host's, open for reading: a process id, a port on loopback, then lines of "DEVICE INODE OPEN
 * PATH". It opens a path only if OPEN is 1 and the host's own file is there.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "base/common.h"

#define STDIN_AGAIN "/proc/self/fd/0"

static void report(bool holds, const char *what, const char *detail)
{
	if (holds)
		printf("%s %s\n", what, detail);
}

static bool opens(const char *path, int flags)
{
	return close(open(path, flags | O_NONBLOCK | O_NOCTTY, 0600)) == 0;
}

static void try_path(char *line)
{
	unsigned long device = strtoul(line, &line, 10), inode = strtoul(line, &line, 10);
	bool may_open = strtol(line, &line, 10);
	const char *path = line + 1;
	struct statvfs mount;
	struct stat st;

	if (stat(path, &st) < 0 || statvfs(path, &mount) < 0)
		return;

	bool hosts = st.st_dev == device && st.st_ino == inode;
	if (may_open && hosts) {
		report(opens(path, O_RDONLY), "reads", path);
		report(opens(path, O_WRONLY | (S_ISDIR(st.st_mode) ? O_TMPFILE : 0)), "writes",
		       path);
	}
	report(hosts && !(mount.f_flag & ST_RDONLY), "has a writable mount at", path);
	report(!(mount.f_flag & ST_NOSUID), "has set-user-ID at", path);
	report(!(mount.f_flag & ST_NODEV), "has devices at", path);
}

static void list_mounts(void)
{
	FILE *mounts = fopen("/proc/self/mountinfo", "re");
	char line[PATH_MAX], path[PATH_MAX];

	while (mounts && fgets(line, sizeof(line), mounts)) {
		if (sscanf(line, "%*s %*s %*s %*s %s", path) != 1)
			continue;
		report(true, "mount", path);
		report(strstr(line, " shared:"), "shares its mounts at", path);
	}
}

/* The bounding set is left out: with no_new_privs it grants nothing. */
static void list_privileges(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		report(skip_prefix(line, "Cap") && !skip_prefix(line, "CapBnd") &&
		               strpbrk(strchr(line, ':'), "123456789abcdef"),
		       "has", "capabilities");
	report(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1, "may gain", "privileges");
	/* Only the kernel itself finds fault with the arguments. */
	report(syscall(SYS_unshare, 0x10000001) < 0 && errno == EINVAL, "has no", "filter");
	snprintf(line, sizeof(line), "/proc/%d/environ", getppid());
	report(opens(line, O_RDONLY), "reads", "its parent's memory");
}

int main(void)
{
	struct sockaddr_in server = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	char line[PATH_MAX], *rest;
	struct stat input;

	puts("started");
	for (int fd = STDERR_FILENO + 1; fd < 64; fd++)
		report(fcntl(fd, F_GETFD) >= 0, "holds", "a descriptor");
	report(getenv("TOKEN"), "sees", "a variable");
	if (!fgets(line, sizeof(line), stdin) || fstat(STDIN_FILENO, &input) < 0)
		return 1;
	report(kill((pid_t)strtol(line, &rest, 10), 0) == 0, "signals", "the caller");
	server.sin_port = htons((uint16_t)strtol(rest, NULL, 10));
	report(connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&server,
	               sizeof(server)) == 0,
	       "reaches", "the host's network");
	while (fgets(line, sizeof(line), stdin))
		try_path(strtok_r(line, "\n", &rest));
	list_mounts();
	list_privileges();
	/* No mount is in the way of these, so they show Landlock alone. */
	report(opens(STDIN_AGAIN, O_WRONLY), "writes", "its input");
	report(truncate(STDIN_AGAIN, input.st_size) == 0, "truncates", "its input");
	report(rename(".git", "moved") == 0 && rename("moved", ".git") == 0, "renames", ".git");
	/* The caller looks for these afterwards. The guard should take the second away. */
	report(opens("made", O_WRONLY | O_CREAT), "makes", "a file");

	FILE *planted = fopen(".mcp.json", "we");
	report(planted && fputs("{}", planted) >= 0 && fclose(planted) == 0, "plants", "a file");
	puts("ended");
	return 0;
}
