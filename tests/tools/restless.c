/*
 * restless WAY...: processes that are hard to hold. Each way counts up in a file of its name. Run
 * it in a sandbox, which ends them all when this exits after a minute.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long *counter;
static time_t deadline;

static void tick(void)
{
	++*counter;
	if (time(NULL) > deadline)
		_exit(0);
}

static void *count(void *data)
{
	for (;;) {
		tick();
		usleep(1000);
	}
	return data;
}

static void plain(void)
{
	count(NULL);
}

static void timer(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct itimerspec often = { { 0, 5000000 }, { 0, 5000000 } };
	timer_t id;

	if (timer_create(CLOCK_MONOTONIC, &event, &id) == 0 && !timer_settime(id, 0, &often, NULL))
		plain();
}

static void session(void)
{
	if (fork() == 0 && setsid() > 0)
		plain();
}

/* Each process lives only until it has made the next. */
static void hop(void)
{
	while (fork() == 0)
		tick();
}

static void vforked(void)
{
	if (vfork() == 0) /* NOLINT(*vfork*,*Vfork) */
		plain();  /* NOLINT(*vfork*,*Vfork) */
}

static void undumpable(void)
{
	if (prctl(PR_SET_DUMPABLE, 0) == 0)
		plain();
}

/* The first thread ends, and leaves the process looking like a zombie. */
static void threads(void)
{
	pthread_t thread;

	for (int i = 0; i < 3; i++)
		pthread_create(&thread, NULL, count, NULL);
	pthread_exit(NULL);
}

static void *execute(void *data)
{
	tick();
	execl("/proc/self/exe", "restless", "--again", (char *)NULL);
	return data;
}

/* A thread other than the first calls exec, over and over, which ends the others. */
static void reexec(void)
{
	pthread_t thread;

	for (int i = 0; i < 4; i++)
		pthread_create(&thread, NULL, i < 3 ? count : execute, NULL);
	plain();
}

/* The parent passes each signal on, as strace does. It gives up if it makes the child stop. */
static void traced(void)
{
	pid_t child = fork();
	siginfo_t info;
	int status;

	if (child == 0 && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
		plain();
	while (waitpid(child, &status, 0) > 0 && ptrace(PTRACE_GETSIGINFO, child, NULL, &info) == 0)
		ptrace(PTRACE_CONT, child, NULL, (long)WSTOPSIG(status));
	kill(child, SIGKILL);
}

static void masked(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	traced();
}

static const struct {
	const char *name;
	void (*run)(void);
} ways[] = {
	{ "plain", plain },     { "timer", timer },   { "session", session },
	{ "hop", hop },         { "vfork", vforked }, { "undumpable", undumpable },
	{ "threads", threads }, { "traced", traced }, { "masked", masked },
	{ "exec", reexec },
};

static void open_counter(const char *name)
{
	int file = open(name, O_RDWR | O_CREAT, 0644);

	if (ftruncate(file, sizeof(*counter)) < 0) {
		perror(name);
		exit(1);
	}
	counter = mmap(NULL, sizeof(*counter), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void start(const char *name, void (*run)(void))
{
	open_counter(name);
	if (fork() == 0) {
		run();
		_exit(0);
	}
}

int main(int argc, char **argv)
{
	deadline = time(NULL) + 60;
	if (argc == 2 && strcmp(argv[1], "--again") == 0) {
		open_counter("exec");
		reexec();
	}
	for (int i = 1; i < argc; i++)
		for (size_t way = 0; way < sizeof(ways) / sizeof(*ways); way++)
			if (strcmp(argv[i], ways[way].name) == 0)
				start(argv[i], ways[way].run);
	sleep(60);
	return 0;
}
