/*
 * The monitor's end of the services. Of the sandbox's bytes it reads only a token, and leaves the
 * rest to a child. It distrusts every name in the folder of pipes.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/spawn.h"
#include "policy/export.h"
#include "run/backend.h"
#include "run/service/pipes.h"
#include "run/service/service.h"

#define CALLS_A_SECOND 100

struct call {
	struct listener *listener;
	pid_t pid; /* 0 in a free slot */
	int exited, status;
	void *report;
};

struct listener {
	const struct service *service; /* NULL once it is closed */
	struct run *run;
	int folder, pipe;
	int64_t second_ends;
	unsigned tokens; /* in that second */
	struct call calls[SERVICE_CALLS_MAX];
};

static VEC(struct listener *) listeners;

int take_fifo(int dir, const char *name, int access)
{
	auto_close int held = open_beneath(dir, name, O_PATH, 0);
	auto_free char *again = xasprintf("/proc/self/fd/%d", held);
	struct stat st;

	if (held < 0 || fstat(held, &st) < 0 || !S_ISFIFO(st.st_mode) || st.st_nlink != 1)
		return -1;
	unlinkat(dir, name, 0);
	return open(again, access | O_NONBLOCK | O_CLOEXEC);
}

static size_t report_size(const struct listener *listener)
{
	return listener->service->report_size + 1;
}

/* The child has exited, the caller has left, or the run is over. */
static void end_call(void *data)
{
	struct call *call = data;
	const struct listener *listener = call->listener;

	/* The child goes first, since it may not have made its group yet. */
	kill(call->pid, SIGKILL);
	kill(-call->pid, SIGKILL);

	int status = child_wait(call->pid);
	unsigned char code = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_REFUSED;

	if (listener->service->served)
		listener->service->served(listener->run, call->report);
	write_all(call->status, &code, 1);
	loop_unwatch(call->exited);
	loop_unwatch(call->status);
	close_fd(&call->exited);
	close_fd(&call->status);
	munmap(call->report, report_size(listener));
	call->pid = 0;
}

static NORETURN void serve(const struct listener *listener, void *report)
{
	auto_free char *name = xasprintf("sbx-%s", listener->service->name);

	on_die(NULL);
	prctl(PR_SET_NAME, name);
	prctl(PR_SET_DUMPABLE, 0);
	signal(SIGPIPE, SIG_IGN);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		fcntl(fd, F_SETFL, 0);
	if (madvise(report, report_size(listener), MADV_DONTFORK) < 0)
		die_errno("cannot start %s", name);
	_exit(listener->service->serve(listener->run, report));
}

static void start_call(struct listener *listener, struct call *call, int *ends)
{
	void *report = mmap(NULL, report_size(listener), PROT_READ | PROT_WRITE,
	                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (report == MAP_FAILED)
		return;

	pid_t pid = child_start((struct child){ .in = ends[CALL_INPUT],
	                                        .out = ends[CALL_OUTPUT],
	                                        .err = ends[CALL_ERRORS],
	                                        .own_session = true,
	                                        .dies_with_parent = true });
	if (pid == 0)
		serve(listener, report);
	if (pid < 0) {
		munmap(report, report_size(listener));
		return;
	}
	*call = (struct call){ .listener = listener,
		               .pid = pid,
		               .exited = (int)syscall(SYS_pidfd_open, pid, 0),
		               .status = take_fd(&ends[CALL_STATUS]),
		               .report = report };
	/* No later child of the monitor may write this call's report. */
	if (call->exited < 0 || madvise(report, report_size(listener), MADV_DONTFORK) < 0) {
		end_call(call);
		return;
	}
	write_all(call->status, &(char){ CALL_TAKEN }, 1);
	loop_watch(call->exited, end_call, call);
	loop_watch(call->status, end_call, call);
}

static void take_call(struct listener *listener, const char *token)
{
	struct call *call = listener->calls, *end = call + SERVICE_CALLS_MAX;
	int ends[CALL_PIPES];
	bool whole = true;

	for (int i = 0; i < CALL_PIPES; i++) {
		auto_free char *name = xasprintf("%s.%s.%d", listener->service->name, token, i);

		ends[i] = take_fifo(listener->folder, name, i == CALL_INPUT ? O_RDONLY : O_WRONLY);
		whole &= ends[i] >= 0;
	}
	while (call < end && call->pid)
		call++;
	if (whole && call == end)
		write_all(ends[CALL_STATUS], &(char){ CALL_BUSY }, 1);
	else if (whole)
		start_call(listener, call, ends);
	for (int i = 0; i < CALL_PIPES; i++)
		close_fd(&ends[i]);
}

static void on_token(void *data);

static void listen_again(void *data)
{
	loop_watch(((struct listener *)data)->pipe, on_token, data);
}

/* In a flood, the callers wait their turn, and the monitor does its other work. */
static void keep_pace(struct listener *listener)
{
	if (now_ms() >= listener->second_ends) {
		listener->second_ends = now_ms() + 1000;
		listener->tokens = 0;
	}
	if (++listener->tokens < CALLS_A_SECOND)
		return;
	loop_unwatch(listener->pipe);
	loop_timer(listener->second_ends - now_ms(), listen_again, listener);
}

/* Stray bytes spoil the tokens behind them only until the pipe is empty. */
static void on_token(void *data)
{
	struct listener *listener = data;
	char token[CALL_TOKEN_LEN + 1] = "";

	keep_pace(listener);
	if (read(listener->pipe, token, CALL_TOKEN_LEN) == CALL_TOKEN_LEN &&
	    strspn(token, "0123456789abcdef") == CALL_TOKEN_LEN)
		take_call(listener, token);
}

bool service_open(struct run *run, const struct service *service)
{
	const struct resolved_rule *base = view_decide(&run->policy->view, EXPORT_FILE).base;
	auto_free char *parent = path_parent(EXPORT_FILE);

	/* With a grant of /run, the folder would be the host's. */
	errno = EXDEV;
	if (!run->private_dir && (!base || base->rule->kind != PATH_PRIVATE))
		return false;

	auto_close int folder = backend_open(run, parent, O_PATH | O_DIRECTORY, 0);
	if (folder < 0 || mkfifoat(folder, service->name, 0600) < 0)
		return false;

	/* As a writer too, it never sees the pipe's end. */
	int pipe = open_beneath(folder, service->name, O_RDWR | O_NONBLOCK, 0);
	if (pipe < 0)
		return false;
	/* A program that reads every file in the folder would hang here. */
	fchmod(pipe, 0200);

	struct listener *listener = xcalloc(1, sizeof(*listener));
	*listener = (struct listener){
		.service = service, .run = run, .folder = take_fd(&folder), .pipe = pipe
	};
	vec_push(&listeners, listener);
	listen_again(listener);
	return true;
}

void service_close(const struct service *service)
{
	vec_each(item, &listeners) {
		struct listener *listener = *item;

		if (listener->service != service)
			continue;
		for (size_t i = 0; i < SERVICE_CALLS_MAX; i++)
			if (listener->calls[i].pid)
				end_call(&listener->calls[i]);
		loop_cancel(listen_again, listener);
		loop_unwatch(listener->pipe);
		close_fd(&listener->pipe);
		close_fd(&listener->folder);
		listener->service = NULL;
	}
}
