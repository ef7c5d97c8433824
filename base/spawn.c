#include "base/spawn.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/err.h"
#include "base/fd.h"

static bool set_stream(int stream, int fd)
{
	return dup2(fd ? fd : open("/dev/null", O_RDWR), stream) >= 0;
}

pid_t child_start(struct child child)
{
	pid_t parent = getpid(), pid = fork();
	sigset_t none;

	if (pid != 0)
		return pid;
	if ((child.dies_with_parent &&
	     (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)) ||
	    (child.own_session && setsid() < 0) || !set_stream(STDIN_FILENO, child.in) ||
	    !set_stream(STDOUT_FILENO, child.out) || !set_stream(STDERR_FILENO, child.err) ||
	    !close_others(NULL, 0) || chdir("/") < 0)
		_exit(EXIT_NOT_EXECUTABLE);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	return 0;
}

int child_wait(pid_t pid)
{
	int status;

	return pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid ? status : -1;
}

bool fork_and_wait(int *status)
{
	pid_t pid = fork();

	*status = pid ? child_wait(pid) : 0;
	return pid == 0;
}

/* The mapping starts with its own size. */
void *shared_alloc(size_t size)
{
	size_t whole = sizeof(max_align_t) + size;
	max_align_t *start =
		mmap(NULL, whole, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		die_errno("cannot allocate memory");
	memcpy(start, &whole, sizeof(whole));
	return start + 1;
}

void shared_free(void *memory)
{
	size_t whole;

	if (!memory)
		return;

	max_align_t *start = (max_align_t *)memory - 1;
	memcpy(&whole, start, sizeof(whole));
	munmap(start, whole);
}
