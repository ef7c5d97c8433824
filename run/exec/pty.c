/*
 * Relaying a terminal for `sbx exec`. Runs in the client, with SIGTTIN and SIGTTOU blocked. The
 * caller's terminal never goes inside, and gets none of the pty's modes.
 *
 * When sbx is a whole job, the terminal is made raw and the pty does its work. In a script or a
 * pipeline others use the terminal too, so it is raw only while the command has changed the pty's
 * modes, as an editor or a password prompt does. Until then whole lines are passed in, and Ctrl-C
 * signals the caller's group as usual.
 */
#include "run/exec/pty.h"

/* No event tells of a change of the pty's modes, or of a shell's `fg` for a job that is running. */
#define RECHECK_MS 50
/* Far more than a pty holds. It ends the last reading if a background child goes on writing. */
#define LAST_READS_MAX 64

static struct {
	int in, out; /* the caller's terminal, or -1 */
	int master;
	bool whole_job, raw;
	struct termios first; /* the pty's modes at the start */
	struct termios saved; /* the terminal's, while it is raw */
	struct buf typed;     /* not yet taken by the pty */
	struct buf echoed;    /* lines that the terminal has shown, and the pty will echo again */
} self = { .in = -1, .out = -1, .master = -1 };

/* Job control applies only to the controlling terminal. */
static bool in_foreground(void)
{
	pid_t group = tcgetpgrp(self.in);

	return group == getpgrp() || (group < 0 && errno == ENOTTY);
}

void pty_describe(struct exec_request *request)
{
	dev_t device = 0;
	bool piped = false;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		struct stat st;

		if (fstat(fd, &st) < 0)
			continue;
		piped = piped || S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode);
		if (!S_ISCHR(st.st_mode) || !isatty(fd) || (self.in >= 0 && st.st_rdev != device))
			continue;
		request->streams[fd] = STREAM_TERMINAL;
		device = st.st_rdev;
		self.in = self.in < 0 ? fd : self.in;
		self.out = fd;
	}
	if (self.in < 0)
		return;
	self.whole_job = self.in == STDIN_FILENO && !piped && getpgrp() == getpid();
	tcgetattr(self.in, &request->modes);
	ioctl(self.in, TIOCGWINSZ, &request->size);
	/* These would be the modes of the shell's line editor, or of a pager. */
	if (!in_foreground() || piped) {
		request->modes.c_lflag |= ICANON | ECHO | ISIG;
		request->modes.c_iflag |= ICRNL;
	}
	self.first = request->modes;
}

void pty_open(int master)
{
	self.master = master;
	fcntl(master, F_SETFL, O_NONBLOCK);
}

bool pty_resize(void)
{
	struct winsize size;

	if (self.master >= 0 && ioctl(self.in, TIOCGWINSZ, &size) == 0)
		ioctl(self.master, TIOCSWINSZ, &size);
	return self.master >= 0;
}

static void set_raw(bool raw)
{
	if (raw && !self.raw && tcgetattr(self.in, &self.saved) == 0) {
		struct termios modes = self.saved;

		cfmakeraw(&modes);
		modes.c_cflag = self.saved.c_cflag;
		self.raw = tcsetattr(self.in, TCSANOW, &modes) == 0;
		pty_resize();
	} else if (!raw && self.raw) {
		/* In the background, the modes are another job's by now. */
		if (in_foreground())
			tcsetattr(self.in, TCSANOW, &self.saved);
		self.raw = false;
	}
}

static void follow_modes(void)
{
	struct termios now;
	bool changed = tcgetattr(self.master, &now) == 0 &&
	               (now.c_lflag != self.first.c_lflag || now.c_iflag != self.first.c_iflag);

	set_raw((self.whole_job || changed) && in_foreground());
}

/* A pager further down the pipeline reads single keys, and those are not for the command. */
static bool may_read(void)
{
	struct termios now;

	return self.raw || (self.in == STDIN_FILENO && in_foreground() &&
	                    tcgetattr(self.in, &now) == 0 && now.c_lflag & ICANON);
}

int pty_events(struct pollfd events[2])
{
	events[0] = (struct pollfd){ .fd = self.master, .events = POLLIN };
	events[1] = (struct pollfd){ .fd = -1, .events = POLLIN };
	if (self.master < 0)
		return -1;
	follow_modes();
	if (self.typed.len)
		events[0].events |= POLLOUT;
	else if (may_read())
		events[1].fd = self.in;
	return self.raw && self.whole_job ? -1 : RECHECK_MS;
}

static void drop_front(struct buf *buf, size_t count)
{
	if (!count)
		return;
	memmove(buf->data, buf->data + count, buf->len - count);
	buf_truncate(buf, buf->len - count);
}

/* Remove what a terminal that is not raw does itself: the echo, and the CR before each LF. */
static size_t remove_doubles(char *bytes, size_t len)
{
	size_t kept = 0, matched = 0;

	for (size_t i = 0; i < len; i++) {
		if (bytes[i] == '\r' && i + 1 < len && bytes[i + 1] == '\n' &&
		    self.first.c_oflag & OPOST && self.first.c_oflag & ONLCR)
			continue;
		if (!kept && matched < self.echoed.len && bytes[i] == self.echoed.data[matched])
			matched++;
		else
			bytes[kept++] = bytes[i];
	}
	drop_front(&self.echoed, kept ? self.echoed.len : matched);
	return kept;
}

/* False if there was nothing to show. */
static bool show(void)
{
	char bytes[16 << 10];
	ssize_t got = read(self.master, bytes, sizeof(bytes));

	if (got == 0 || (got < 0 && errno != EAGAIN)) {
		set_raw(false);
		close_fd(&self.master);
	}
	if (got <= 0)
		return false;

	size_t len = self.raw ? (size_t)got : remove_doubles(bytes, (size_t)got);
	for (size_t done = 0; done < len;) {
		ssize_t put = write(self.out, bytes + done, len - done);

		if (put < 0 && errno != EAGAIN)
			break;
		if (put < 0)
			poll(&(struct pollfd){ self.out, POLLOUT }, 1, -1);
		else
			done += (size_t)put;
	}
	return true;
}

static void read_keys(short events)
{
	char bytes[4096];

	/* Closing the master hangs the command up in turn. */
	if (events & (POLLHUP | POLLERR | POLLNVAL)) {
		close_fd(&self.master);
		return;
	}
	/* The modes may have changed since poll() began, and another reader may have come first. */
	if (!may_read() || poll(&(struct pollfd){ self.in, POLLIN }, 1, 0) <= 0)
		return;

	ssize_t got = read(self.in, bytes, sizeof(bytes));
	if (got < 0)
		return;
	buf_add(&self.typed, bytes, (size_t)got);
	if (self.raw)
		return;
	buf_add(&self.echoed, bytes, (size_t)got);
	/* Only Ctrl-D ends a read without a newline. */
	if (!got || bytes[got - 1] != '\n')
		buf_putc(&self.typed, (char)self.first.c_cc[VEOF]);
}

void pty_step(const struct pollfd events[2])
{
	if (events[0].revents & ~POLLOUT) {
		/* A prompt for a password must not appear while the terminal still echoes. */
		follow_modes();
		show();
	}
	if (events[1].revents && self.master >= 0)
		read_keys(events[1].revents);
	if (self.typed.len && self.master >= 0) {
		ssize_t put = write(self.master, self.typed.data, self.typed.len);

		drop_front(&self.typed, put > 0 ? (size_t)put : 0);
	}
}

bool pty_release(void)
{
	bool was_raw = self.raw;

	for (int i = 0; i < LAST_READS_MAX && self.master >= 0 && show(); i++)
		continue;
	set_raw(false);
	return was_raw;
}
