/*
 * Relaying pipes for `sbx exec`. Runs in the client; whatever is inside may hold the other ends.
 *
 * Input is lent, not taken, so that `while read line; do sbx exec ...; done <list` works. A page is
 * copied into a pipe of one page, and leaves the source only when the command has read it.
 */
#include "run/exec/streams.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/fd.h"

static size_t waiting_in(int pipe)
{
	int count;

	return ioctl(pipe, FIONREAD, &count) == 0 ? (size_t)count : 0;
}

/* The peer must see the stream close when the command closes it. Its number stays taken. */
static void let_go(int fd)
{
	auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (nothing >= 0)
		dup2(nothing, fd);
}

void output_begin(struct output *output, int from, int to)
{
	struct stat st;

	output->from = from;
	output->to = to;
	output->is_file = fstat(to, &st) == 0 && S_ISREG(st.st_mode);
	fcntl(from, F_SETFL, O_NONBLOCK);
}

void output_events(const struct output *output, struct pollfd events[2])
{
	bool waits = output->start < output->end;

	events[0] = (struct pollfd){ .fd = waits ? -1 : output->from, .events = POLLIN };
	/* With no events asked for, poll() still tells that the reader has gone. */
	events[1] = (struct pollfd){ .fd = output->from < 0 ? -1 : output->to,
		                     .events = waits ? POLLOUT : 0 };
}

/* The command's next write then gets SIGPIPE, as it would have. */
static void end_output(struct output *output)
{
	close_fd(&output->from);
	output->start = output->end = 0;
}

static size_t fill(struct output *output)
{
	ssize_t got = read(output->from, output->bytes, sizeof(output->bytes));

	output->start = 0;
	output->end = got > 0 ? (size_t)got : 0;
	if (got == 0 || (got < 0 && errno != EAGAIN)) {
		end_output(output);
		if (output->to == STDOUT_FILENO)
			let_go(output->to);
	}
	return output->end;
}

/* A stream that polls as writable takes PIPE_BUF bytes at once, so signals still get through. */
static void flush(struct output *output, int timeout)
{
	while (output->start < output->end &&
	       poll(&(struct pollfd){ output->to, POLLOUT }, 1, timeout) > 0) {
		size_t len = output->end - output->start;
		ssize_t put = write(output->to, output->bytes + output->start,
		                    output->is_file || len < PIPE_BUF ? len : PIPE_BUF);

		if (put >= 0) {
			output->start += (size_t)put;
		} else if (errno != EAGAIN && errno != EINTR) {
			output->error = errno == EPIPE || errno == ECONNRESET ? 0 : errno;
			end_output(output);
		}
	}
}

void output_step(struct output *output, const struct pollfd events[2])
{
	if (events[0].revents)
		fill(output);
	if (events[0].revents || events[1].revents)
		flush(output, 0);
	if (events[1].revents & (POLLERR | POLLHUP | POLLNVAL))
		end_output(output);
}

void output_finish(struct output *output)
{
	size_t left = output->from < 0 ? 0 : waiting_in(output->from);

	flush(output, -1);
	for (size_t got; left && output->from >= 0 && (got = fill(output));) {
		left -= got < left ? got : left;
		flush(output, -1);
	}
	end_output(output);
}

void input_begin(struct input *input, int to)
{
	struct stat st;

	*input = (struct input){ .to = to, .has_room = true };
	if (fstat(STDIN_FILENO, &st) == 0)
		input->kind = st.st_mode & S_IFMT;
	if (input->kind == S_IFREG && lseek(STDIN_FILENO, 0, SEEK_CUR) < 0)
		input->kind = 0;
	fcntl(to, F_SETFL, O_NONBLOCK);
	fcntl(to, F_SETPIPE_SZ, PIPE_BUF);
}

void input_events(const struct input *input, struct pollfd events[2])
{
	events[0] = (struct pollfd){ .fd = input->to >= 0 && input->has_room ? STDIN_FILENO : -1,
		                     .events = POLLIN };
	events[1] = (struct pollfd){ .fd = input->to, .events = input->has_room ? 0 : POLLOUT };
}

/* Copy the source's next bytes into the pipe. Only a device's are taken by that. Like write(). */
static ssize_t lend(const struct input *input)
{
	char page[PIPE_BUF];
	ssize_t got;

	if (input->kind == S_IFIFO)
		return tee(STDIN_FILENO, input->to, sizeof(page), SPLICE_F_NONBLOCK);
	if (input->kind == S_IFSOCK)
		got = recv(STDIN_FILENO, page, sizeof(page), MSG_PEEK | MSG_DONTWAIT);
	else if (input->kind == S_IFREG)
		got = pread(STDIN_FILENO, page, sizeof(page), lseek(STDIN_FILENO, 0, SEEK_CUR));
	else
		got = read(STDIN_FILENO, page, sizeof(page));
	return got > 0 ? write(input->to, page, (size_t)got) : got;
}

/* Take bytes that were lent from the source. Another reader may have, so this must not wait. */
static void take(struct input *input, size_t count)
{
	static int nothing = -1;
	char page[PIPE_BUF];

	input->lent = 0;
	if (!count)
		return;
	if (input->kind == S_IFIFO && nothing < 0)
		nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
	if (input->kind == S_IFIFO &&
	    splice(STDIN_FILENO, NULL, nothing, NULL, count, SPLICE_F_NONBLOCK) < 0 &&
	    errno != EAGAIN)
		close_fd(&input->to);
	else if (input->kind == S_IFSOCK)
		recv(STDIN_FILENO, page, count, MSG_DONTWAIT);
	else if (input->kind == S_IFREG)
		lseek(STDIN_FILENO, (off_t)count, SEEK_CUR);
}

void input_finish(struct input *input)
{
	size_t unread = input->lent ? waiting_in(input->to) : 0;

	take(input, unread < input->lent ? input->lent - unread : 0);
	close_fd(&input->to);
}

void input_step(struct input *input, const struct pollfd events[2])
{
	if (events[1].revents & POLLERR) {
		input_finish(input);
		let_go(STDIN_FILENO);
	} else if (events[1].revents) {
		take(input, input->lent);
		input->has_room = true;
	} else if (events[0].revents) {
		ssize_t lent = lend(input);

		input->lent = lent > 0 ? (size_t)lent : 0;
		input->has_room = false;
		/* nohup(1) leaves an input that cannot be read, and means it as an empty one. */
		if (lent < 0 && errno != EAGAIN && errno != EBADF && errno != EPIPE &&
		    errno != ECONNRESET)
			input->error = errno;
		if (lent == 0 || (lent < 0 && errno != EAGAIN))
			close_fd(&input->to);
	}
}
