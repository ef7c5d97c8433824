/*
 * Holding threads with ptrace. Runs in the holder, and distrusts the processes that it holds.
 *
 * SIGSTOP would not do: any SIGCONT undoes it, a timer's too, and the parent sees it. After
 * PTRACE_SEIZE and PTRACE_INTERRUPT a thread runs no more code of its own until the tracer has
 * gone. Signals stay pending meanwhile, and a job that was stopped goes back to being stopped.
 */
#include "run/pause/tracer.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "run/limits/proc_usage.h"

/* A debugger's process that SIGURG has not stopped after this many rounds gets SIGSTOP. */
#define GENTLE_ROUNDS 20
#define BIT(signal) (1ULL << ((signal)-1))

struct sighting {
	pid_t tid;
	uint64_t switches;
};

struct round {
	VEC(struct sighting) seen;
	VEC(struct member) debugged; /* those that have another tracer */
	bool found_more;
	char obstacle[256]; /* empty if each thread was at rest */
	bool refused;       /* the obstacle is one that waiting is unlikely to remove */
};

static struct {
	struct round now, before;
	int signalled_rounds;
	pids stopped; /* the processes that were sent SIGSTOP */
} self;

static void note_obstacle(const struct member *member, bool refused, const char *why)
{
	if (self.now.refused)
		return;
	self.now.refused = refused;
	snprintf(self.now.obstacle, sizeof(self.now.obstacle), "process %d (%s) %s", member->pid,
	         member->name, why);
}

static const char *explain_refusal(void)
{
	auto_buf struct buf scope = { 0 };

	read_file(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16, &scope);
	if (*buf_str(&scope) == '3')
		return "may not be traced, since kernel.yama.ptrace_scope is 3";
	if (*buf_str(&scope) == '2')
		return "may not be traced: kernel.yama.ptrace_scope is 2, which needs isolation = "
		       "full, or its program is unreadable";
	return "may not be traced: it is not dumpable, which needs isolation = full, or its "
	       "program is unreadable, or this host forbids ptrace";
}

/* The parent of a vfork() cannot stop before its child calls exec, but it cannot run either. */
static bool is_at_rest(const struct member *member)
{
	return member->state == 't' || (member->state == 'D' && member_has_fresh_child(member));
}

static void take_hold(struct member *member)
{
	bool seized = !member->own && ptrace(PTRACE_SEIZE, member->tid, NULL, NULL) == 0;

	if (seized)
		ptrace(PTRACE_INTERRUPT, member->tid, NULL, NULL);
	if (!member_read(member) || seized) {
		self.now.found_more = true;
		return;
	}
	vec_push(&self.now.seen,
	         (struct sighting){ member->tid, member->own ? 0 : member->switches });
	if (member->state == 'Z' || member->state == 'X')
		return;
	if (member->own) {
		/* Init goes on serving, but it must not be about to start the command. */
		if (member->state == 'R' || (member->state == 'D' && !is_at_rest(member)))
			note_obstacle(member, false, "is busy");
	} else if (!member->tracer) {
		if (!member_is_exec_leader(member))
			note_obstacle(member, true, explain_refusal());
	} else if (member->tracer != gettid()) {
		vec_push(&self.now.debugged, *member);
	} else if (!is_at_rest(member)) {
		/* A thread that calls exec changes its id, so the first interruption can miss. */
		ptrace(PTRACE_INTERRUPT, member->tid, NULL, NULL);
		note_obstacle(member, false, "is in a system call that cannot be interrupted");
	}
}

static bool was_seen(pid_t tid)
{
	vec_each(sighting, &self.now.seen)
		if (sighting->tid == tid)
			return true;
	return false;
}

static void send_stop(const struct member *member)
{
	tgkill(member->pid, member->tid, SIGSTOP);
	vec_each(pid, &self.stopped)
		if (*pid == member->pid)
			return;
	vec_push(&self.stopped, member->pid);
}

/*
 * A thread has only one tracer. But at any signal it stops to wait for that tracer, which is held.
 * Debuggers pass SIGURG on in silence, and programs ignore it or expect spurious ones.
 */
static void hold_debugged(void)
{
	bool signalled = false;

	vec_each(member, &self.now.debugged) {
		if (!was_seen(member->tracer)) {
			note_obstacle(member, true,
			              "is traced from outside the run; detach from it");
			continue;
		}
		/* In the parent of a vfork() the signal stays pending, and will stop it in time. */
		if (member->state == 't' ||
		    (member->pending & ~member->blocked & (BIT(SIGURG) | BIT(SIGSTOP)) &&
		     is_at_rest(member)))
			continue;
		note_obstacle(member, false, "has a tracer, and does not stop for it");
		signalled = true;
		if (member->blocked & BIT(SIGURG) || self.signalled_rounds > GENTLE_ROUNDS)
			send_stop(member);
		else
			tgkill(member->pid, member->tid, SIGURG);
	}
	self.signalled_rounds += signalled;
}

/* If two rounds see the same threads at rest, and none has run in between, none is missing. */
static bool is_unchanged(void)
{
	if (self.now.seen.len != self.before.seen.len)
		return false;
	for (size_t i = 0; i < self.now.seen.len; i++)
		if (self.now.seen.at[i].tid != self.before.seen.at[i].tid ||
		    self.now.seen.at[i].switches != self.before.seen.at[i].switches)
			return false;
	return true;
}

static bool is_quiet(const struct round *round)
{
	return round->seen.len && !round->found_more && !*round->obstacle;
}

static void next_round(void)
{
	free(self.before.seen.at);
	free(self.before.debugged.at);
	self.before = self.now;
	self.now = (struct round){ 0 };
}

enum tracer_progress tracer_round(const struct family *family, char *obstacle, size_t size)
{
	next_round();
	tracer_collect();
	if (!family_walk(family, take_hold))
		self.now.found_more = true;
	/* By now the tracers are likely to be held, and will not answer. */
	if (!self.now.found_more)
		hold_debugged();
	if (is_quiet(&self.now) && is_quiet(&self.before) && is_unchanged())
		return TRACER_HOLDS_ALL;
	snprintf(obstacle, size, "%s",
	         *self.now.obstacle ? self.now.obstacle
	                            : "its processes come and go faster than they can be held");
	return self.now.found_more ? TRACER_FOUND_MORE : TRACER_WAITING;
}

void tracer_collect(void)
{
	int status;

	for (pid_t tid; (tid = waitpid(-1, &status, WNOHANG | __WALL | __WNOTHREAD)) > 0;) {
		/*
		 * A signal came between the seizing and the interruption. Deliver it, or it would
		 * be lost. The thread stops again before the first instruction of its handler.
		 */
		if (WIFSTOPPED(status) && status >> 16 != PTRACE_EVENT_STOP) {
			ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
			ptrace(PTRACE_CONT, tid, NULL, (long)WSTOPSIG(status));
		}
	}
}

static void undo_stop(struct member *member)
{
	vec_each(pid, &self.stopped)
		if (*pid == member->tid)
			kill(*pid, SIGCONT);
}

void tracer_end(const struct family *family)
{
	/* This voids each SIGSTOP before its tracer can pass it on. The walk skips reused ids. */
	if (self.stopped.len)
		family_walk(family, undo_stop);
	next_round();
	next_round();
	self.stopped.len = 0;
	self.signalled_rounds = 0;
}
