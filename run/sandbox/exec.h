/*
 * What `sbx exec` and the leader say to each other. The leader is a child of init that starts one
 * command. The client sends the monitor a socket and a request file, which go on to init.
 */
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "base/fd.h"

/* The client may be a newer or older sbx than the run. Change this with anything below. */
#define EXEC_VERSION 1
/* Above what the kernel lets the client's own arguments be. */
#define EXEC_REQUEST_MAX (8 << 20)

enum stream_kind {
	STREAM_CLOSED,
	STREAM_PIPE,
	STREAM_TERMINAL,
	STREAM_AS_OUTPUT, /* standard error shares standard output's pipe, which keeps their order
	                   */
};

/* In the file it is followed by the caller's folder and the arguments, each ending with NUL. */
struct exec_request {
	enum stream_kind streams[3];
	uint32_t ignored_signals; /* bit N is signal N */
	uint64_t folder_device, folder_inode;
	struct termios modes;
	struct winsize size;
};

/* The descriptors that init gets. The pty comes only where the sandbox cannot make one. */
enum {
	EXEC_FD_SOCKET,
	EXEC_FD_REQUEST,
	EXEC_FD_STARTING, /* closed when the command has started */
	EXEC_FD_MASTER,
	EXEC_FD_SLAVE,
	EXEC_FDS_MAX
};

struct exec_message {
	enum {
		/* To the client. */
		EXEC_STREAMS, /* with the far end of each pipe in order, then the pty's master */
		EXEC_FAILED,  /* with errno; sbx could not start a process */
		EXEC_NOT_RUN, /* with execvp()'s errno */
		EXEC_STOPPED, /* the signal, plus NSIG for each SIGCONT that was passed on */
		EXEC_CONTINUED,
		EXEC_EXITED, /* with the wait() status */
		/* To the leader, with the signal. */
		EXEC_SIGNAL,
		EXEC_SIGNAL_GROUP,
	} type;
	int value;
};

struct launch;

/* Never blocks. A peer that has gone is noticed when reading. */
void exec_send(int socket, int type, int value);
/* Open a new pty as its master and its slave. */
bool exec_open_pty(int ends[2]);
/* In init: fork a leader for these descriptors, which stay the caller's to close. */
void exec_start(const struct launch *launch, const int *fds, size_t count);
