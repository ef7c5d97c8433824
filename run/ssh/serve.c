/* One call of the ssh service. Runs outside, unconfined, and reads two bytes of the sandbox's. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "host/command.h"
#include "run/ssh/ssh.h"

#define SSH_FAILED 255 /* ssh's own status, as against the remote command's */

/* The caller frees it. */
static char *destination_of(const struct git_url *url)
{
	struct buf words = { 0 };

	if (url->port)
		buf_printf(&words, "-p %u ", url->port);
	if (url->user)
		buf_printf(&words, "%s@", url->user);
	buf_puts(&words, url->host);
	return buf_take(&words);
}

/* No part of a git_url holds anything that a shell reads, or starts with a dash. */
static NORETURN void exec_ssh(const struct policy *policy, const char *command,
                              const struct git_url *url, const char request[2])
{
	char *line = xasprintf(
		"%s -o SendEnv=GIT_PROTOCOL %s \"%s '%s'\"", command, destination_of(url),
		request[0] == SSH_PUSH ? "git-receive-pack" : "git-upload-pack", url->path);
	strings environment = { 0 };

	for (char *const *entry = host_environment(policy); *entry; entry++)
		if (!skip_prefix(*entry, "GIT_PROTOCOL=") && !skip_prefix(*entry, "SSH_ASKPASS"))
			vec_push(&environment, *entry);
	if (request[1] != '0')
		vec_push(&environment,
		         request[1] == '1' ? "GIT_PROTOCOL=version=1" : "GIT_PROTOCOL=version=2");
	/* BatchMode does not reach the ssh of a ProxyJump. */
	vec_push(&environment, "SSH_ASKPASS_REQUIRE=never");
	vec_push(&environment, (const char *)NULL);
	signal(SIGPIPE, SIG_DFL);
	execle("/bin/sh", "sh", "-c", line, NULL, environment.at);
	die_errno("cannot run ssh");
}

/* Returns what ssh is to read. What the server prints goes straight to the caller. */
static int start_relay(const struct push_policy *push, struct ssh_report *report)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0 || madvise(report, sizeof(*report), MADV_DOFORK) < 0)
		die_errno("cannot start the relay");

	pid_t pid = fork();
	if (pid == 0)
		ssh_relay(push, ends[1], report);
	if (pid < 0)
		die_errno("cannot start the relay");
	close(ends[1]);
	return ends[0];
}

/* The monitor kills this process's group after a call. This is for when the monitor is killed. */
static void end_group(UNUSED int signal)
{
	kill(0, SIGKILL);
}

static void read_request(char request[2])
{
	if (read(STDIN_FILENO, request, 1) != 1 || read(STDIN_FILENO, request + 1, 1) != 1 ||
	    (request[0] != SSH_FETCH && request[0] != SSH_PUSH) || request[1] < '0' ||
	    request[1] > '2')
		die("that is not a request to fetch or push");
}

int ssh_serve(const struct run *run, void *report)
{
	const struct push_policy *push = &run->policy->push;
	struct error error = { 0 };
	char request[2];

	read_request(request);

	const struct git_url *url = request[0] == SSH_PUSH ? &push->push_url : &push->fetch_url;
	if (!url->ssh)
		die("origin's URL for that is not an ssh one");

	/* It is asked anew each time, since a grant may have made more writable. */
	auto_free char *command = ssh_command(run->policy, &error);
	if (!command)
		die("%s", error.text);

	signal(SIGHUP, end_group);
	prctl(PR_SET_PDEATHSIG, SIGHUP);

	int input = request[0] == SSH_PUSH ? start_relay(push, report) : dup(STDIN_FILENO);
	pid_t ssh = child_start((struct child){ .in = input,
	                                        .out = STDOUT_FILENO,
	                                        .err = STDERR_FILENO,
	                                        .dies_with_parent = true });
	if (ssh == 0)
		exec_ssh(run->policy, command, url, request);
	close(input);

	int status = child_wait(ssh);
	if (status < 0)
		die_errno("cannot run ssh");
	if (WIFEXITED(status) && WEXITSTATUS(status) != SSH_FAILED)
		return WEXITSTATUS(status);

	auto_free char *destination = destination_of(url);
	/* Ssh may have left the pipe non-blocking. */
	fcntl(STDERR_FILENO, F_SETFL, 0);
	say("ssh failed outside the sandbox, where it cannot prompt; if the host is new or the key "
	    "is locked, the user runs 'ssh %s' or ssh-add there",
	    destination);
	return SSH_FAILED;
}
