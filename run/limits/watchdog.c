/*
 * The watchdog: a thread of the monitor. A census of thousands of processes takes long, and so can
 * the guard's work; in the event loop, either would hold up the other.
 */
#include "run/limits/watchdog.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "base/err.h"
#include "base/fd.h"
#include "run/backend.h"
#include "run/limits/proc_usage.h"

/* It looks again when a program that takes memory this fast could have reached the limit. */
#define BYTES_PER_MS (4 << 20)
#define PAUSE_MS_MIN 10
#define MEMORY_PAUSE_MS_MAX 1000
#define TASKS_PAUSE_MS 100
/* It rests this many times as long as it worked, however many processes there are. */
#define REST_FACTOR 10
/* What the kernel spends on an empty file. */
#define INODE_BYTES 1024

struct watchdog {
	const struct run *run;
	struct watchdog_orders orders;
	struct limit_findings *findings;
	int proc;
	dev_t tmp; /* of the private folders */
	sem_t started;
	int error; /* why it could not start */
};

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

uint64_t tmp_used(const struct run *run, bool *full)
{
	struct statfs fs;

	if (fstatfs(run->sandbox.staging, &fs) < 0)
		return 0;
	*full |= fs.f_blocks && !fs.f_bavail;
	return (fs.f_blocks - fs.f_bfree) * (uint64_t)fs.f_bsize +
	       (fs.f_files - fs.f_ffree) * INODE_BYTES;
}

/* The command is among them, and when it dies init ends whatever this missed. */
static NORETURN void kill_for(const struct watchdog *dog, enum limit_kind kind)
{
	dog->findings->cause = kind;
	dog->findings->reached[kind] = dog->findings->killed = true;
	for (;;) {
		pids list = proc_usage_list(dog->proc);

		vec_each(pid, &list) {
			auto_free char *name = xasprintf("%d", *pid);
			auto_close int process = open_beneath(dog->proc, name, O_RDONLY, 0);

			syscall(SYS_pidfd_send_signal, process, SIGKILL, NULL, 0);
		}
		free(list.at);
		poll(NULL, 0, TASKS_PAUSE_MS);
	}
}

/* How much shared memory the whole host has gained: the most that memfds inside can have. */
static uint64_t shared_growth(void)
{
	static uint64_t lowest = UINT64_MAX;
	struct sysinfo host = { 0 };

	sysinfo(&host);

	uint64_t now = (uint64_t)host.sharedram * host.mem_unit;
	lowest = least(lowest, now);
	return now - lowest;
}

/* A page that moves between processes during one count is counted twice, so a second decides. */
static uint64_t check_memory(const struct watchdog *dog, uint64_t resident, uint64_t tmp)
{
	uint64_t limit = dog->orders.memory, used = resident + tmp;

	if (used + shared_growth() > limit)
		used = proc_usage_memory(dog->proc, dog->tmp) + tmp;
	if (used > limit)
		used = least(used, proc_usage_memory(dog->proc, dog->tmp) + tmp);
	if (used > dog->findings->peak_memory)
		dog->findings->peak_memory = used;
	if (used > limit)
		kill_for(dog, LIMIT_MEMORY);
	return least((limit - used) / BYTES_PER_MS, MEMORY_PAUSE_MS_MAX);
}

/* Returns how long no limit can be passed by much. */
static uint64_t check(const struct watchdog *dog)
{
	const struct watchdog_orders *orders = &dog->orders;
	bool *reached = dog->findings->reached;
	struct proc_usage now = proc_usage_take(dog->proc, orders->memory != 0);
	uint64_t tmp = tmp_used(dog->run, &reached[limit_on_tmp(dog->run->policy->limits)]);
	uint64_t pause = orders->tasks ? TASKS_PAUSE_MS : INT_MAX;

	if (orders->tasks_noted && now.tasks >= orders->tasks_noted)
		reached[LIMIT_PROCESSES] = true;
	if (orders->tasks && now.tasks > orders->tasks)
		kill_for(dog, LIMIT_PROCESSES);
	if (orders->cpu_ms && now.cpu_ms >= orders->cpu_ms &&
	    proc_usage_take(dog->proc, false).cpu_ms >= orders->cpu_ms)
		kill_for(dog, LIMIT_CPU_TIME);
	if (orders->cpu_ms)
		pause = least(pause, (orders->cpu_ms - least(now.cpu_ms, orders->cpu_ms)) /
		                             (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
	return orders->memory ? least(pause, check_memory(dog, now.resident, tmp)) : pause;
}

/* Not the wall clock: on a busy machine that would stretch the pauses when they matter most. */
static uint64_t own_cpu_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

static NORETURN void keep_watch(const struct watchdog *dog)
{
	for (uint64_t pause = PAUSE_MS_MIN;;) {
		poll(NULL, 0, (int)pause);

		uint64_t before = own_cpu_us();
		pause = check(dog);

		uint64_t rest = PAUSE_MS_MIN + (own_cpu_us() - before) * REST_FACTOR / 1000;
		if (pause < rest)
			pause = rest;
	}
}

/* It takes a table of descriptors of its own, which the guard's watches cannot use up. */
static void *start_thread(void *data)
{
	struct watchdog *dog = data;

	if (unshare(CLONE_FILES) < 0 ||
	    !close_others((int[]){ dog->proc, dog->run->sandbox.staging }, 2))
		dog->error = errno;
	sem_post(&dog->started);
	if (dog->error)
		return NULL;
	keep_watch(dog);
}

void watchdog_start(const struct run *run, struct watchdog_orders orders,
                    struct limit_findings *findings)
{
	static struct watchdog dog;
	auto_close int proc = backend_open(run, "/proc", O_PATH | O_DIRECTORY, 0);
	struct stat tmp;
	pthread_t thread;

	if (proc < 0 || fstat(run->sandbox.staging, &tmp) < 0)
		die_errno("cannot start the watchdog that enforces [limits]");
	/* It kills every process that it finds, so this must be a /proc that sbx is not in. */
	if (faccessat(proc, "self", F_OK, 0) == 0)
		die("these [limits] need a sandbox with processes of its own; lift them with "
		    "'none'");
	/* Before the command can start. */
	shared_growth();

	dog = (struct watchdog){
		.run = run, .orders = orders, .findings = findings, .proc = proc, .tmp = tmp.st_dev
	};
	sem_init(&dog.started, 0, 0);
	errno = pthread_create(&thread, NULL, start_thread, &dog);
	if (!errno) {
		TEMP_FAILURE_RETRY(sem_wait(&dog.started));
		errno = dog.error;
	}
	if (errno)
		die_errno("cannot start the watchdog that enforces [limits]");
}
