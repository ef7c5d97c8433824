/*
 * The real-time signals that sbx uses for itself. Take a new one from this list, so that no two
 * uses share a number. They count down from SIGRTMAX, since programs count up from SIGRTMIN.
 */
#pragma once

#include <signal.h>

/* Add to the end: `stop` and `grant` may be talking to a monitor of an older version. */
enum own_signal {
	OWN_SIGNAL_WATCH = 1,
	OWN_SIGNAL_STOP,
	OWN_SIGNAL_CONTROL,
	OWN_SIGNAL_INTERRUPT,
	OWN_SIGNAL_PAUSE,
	OWN_SIGNAL_HOLDER,
	OWN_SIGNAL_LEADER,
};

/* The kernel reports a change in a watched folder. */
#define WATCH_SIGNAL (SIGRTMAX - OWN_SIGNAL_WATCH)
/* `sbx stop` sends this to a monitor. */
#define STOP_SIGNAL (SIGRTMAX - OWN_SIGNAL_STOP)
/* `sbx grant` and `sbx watch` send this, to be called back. */
#define CONTROL_SIGNAL (SIGRTMAX - OWN_SIGNAL_CONTROL)
/* The broker's timer breaks off a connect() that blocks. */
#define INTERRUPT_SIGNAL (SIGRTMAX - OWN_SIGNAL_INTERRUPT)
/* Between job control and the monitor, about a pause: see run/job_control/sentinel.h. */
#define PAUSE_SIGNAL (SIGRTMAX - OWN_SIGNAL_PAUSE)
/* The monitor wakes the thread that holds a paused run. */
#define HOLDER_SIGNAL (SIGRTMAX - OWN_SIGNAL_HOLDER)
/* Init gets this in place of SIGCHLD from the leader of an exec: see member_is_exec_leader(). */
#define LEADER_SIGNAL (SIGRTMAX - OWN_SIGNAL_LEADER)
