/* The fixed messages between init and the monitor, and between init and job control. */
#pragma once

#include <sys/resource.h>

#include "base/err.h"
#include "base/fd.h"

enum message_type {
	/* From the monitor. */
	MESSAGE_GO,
	MESSAGE_SIGNAL_ALL,
	MESSAGE_EXEC, /* with the descriptors that run/sandbox/exec.h lists */
	/* From job control. */
	MESSAGE_SIGNAL, /* job control received this signal */
	MESSAGE_SIGNAL_GROUP,
	MESSAGE_FOREGROUND, /* give the command the terminal */
	/* To the monitor. */
	MESSAGE_READY,       /* with up to READY_FDS_MAX descriptors for the back end */
	MESSAGE_SENSORS,     /* with a bit for each of run/hints.h's that comes with it */
	MESSAGE_EXEC_FAILED, /* with errno */
	/* To job control. */
	MESSAGE_STOPPED, /* the signal, plus NSIG for each SIGCONT that init has been told of */
	MESSAGE_CONTINUED,
	/* To both. */
	MESSAGE_EXITED, /* with this wait() status, and nothing else is left running */
};

#define READY_FDS_MAX 3
#define CONTINUES_MAX 65536

struct message {
	enum message_type type;
	int value;
	struct rusage usage; /* with MESSAGE_EXITED */
};

/* A peer that has gone is noticed when reading. Any other loss would leave both waiting. */
static inline void channel_send(int channel, enum message_type type, int value)
{
	struct message message = { type, value };

	if (type == MESSAGE_EXITED)
		getrusage(RUSAGE_CHILDREN, &message.usage);
	if (!send_fds(channel, &message, sizeof(message), NULL, 0) && errno != EPIPE &&
	    errno != ECONNRESET)
		die_errno("cannot pass a message within sbx");
}
