/* The monitor's side of the link to job control. run/job_control/main.h has the protocol. */
#include "run/monitor/detach.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/err.h"
#include "base/fd.h"

#define PRINTING_WAIT_MS 500

static bool end_marked;

void detach_announce(const struct job_control *job, const struct run *run)
{
	size_t size = (run->kept_fds.len + 1) * sizeof(int);
	auto_free int *list = xcalloc(1, size);

	for (size_t i = 0; i < run->kept_fds.len; i++)
		list[i] = run->kept_fds.at[i];
	list[run->kept_fds.len] = -1;
	if (!send_fds(job->link, list, size, NULL, 0))
		die_errno("cannot pass a message within sbx");
}

static bool await_answer(const struct job_control *job)
{
	char answer;

	return TEMP_FAILURE_RETRY(recv(job->link, &answer, 1, 0)) == 1;
}

void detach(const struct job_control *job)
{
	if (!await_answer(job))
		_exit(EXIT_REFUSED);
	/*
	 * A group of its own would not do. Init's exit would then count as orphaning the caller's
	 * group, and the kernel would hang up on that group if a member was stopped.
	 */
	if (setsid() < 0)
		die_errno("cannot give the monitor a session of its own");
	user_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (user_stderr < 0 || fcntl(job->link, F_SETFL, O_NONBLOCK) < 0 ||
	    dup2(job->link, STDERR_FILENO) < 0)
		die_errno("cannot queue the monitor's messages");
}

void detach_await_printing(const struct job_control *job)
{
	int queued;

	for (int ms = 0; ms < PRINTING_WAIT_MS; ms++) {
		if (ioctl(job->link, SIOCOUTQ, &queued) < 0 || !queued)
			return;
		usleep(1000);
	}
}

/* The clean-up is done, so this may wait for room in the queue. */
static void mark_end(const struct job_control *job)
{
	if (end_marked)
		return;
	end_marked = true;
	fcntl(job->link, F_SETFL, 0);
	if (messages_lost)
		say("%zu message%s dropped while sbx could not print; 'sbx log' shows what "
		    "happened",
		    messages_lost, messages_lost == 1 ? " was" : "s were");
	send(job->link, &(char){ END_MARK }, 1, MSG_NOSIGNAL);
}

void detach_end(const struct job_control *job, int status)
{
	if (messages_lost || WIFSIGNALED(status))
		mark_end(job);
}

void detach_exit(const struct job_control *job, int kept, int code)
{
	struct exit_record record = { .mark = END_MARK, .code = (unsigned char)code };

	/* If either step fails, job control waits for this process as usual. */
	if (close_others((const int[]){ job->link, job->to_init, kept }, 3))
		send(job->link, &record, sizeof(record), MSG_NOSIGNAL);
}

void run_flush_messages(void)
{
	const struct job_control *job = job_control_start();

	mark_end(job);
	await_answer(job);
	dup2(user_stderr, STDERR_FILENO);
}
