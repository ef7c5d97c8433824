/* The questions of `sbx watch` on its terminal. A sandbox chooses their text and their timing. */
#include "cmd/watch/prompt.h"

#include <sys/ioctl.h>
#include <termios.h>

#include "base/err.h"
#include "base/escape.h"
#include "base/loop.h"

/* A key that was meant for a question that has just gone must not answer the next one. */
#define SETTLE_MS 700

static struct {
	void (*leave)(void); /* NULL without a terminal */
	struct termios usual;
	VEC(struct prompt) queue;
	size_t rows; /* that the first takes on the screen; 0 if it is not there */
	int64_t deaf_until;
} self;

void prompt_clear(void)
{
	if (!self.rows)
		return;
	fputs("\r\033[K", stdout);
	while (--self.rows)
		fputs("\033[A\033[K", stdout);
	fflush(stdout);
}

/*
 * Break the lines here, to know how many to erase. None is cut, since its end may be what counts.
 * No character is wider than its bytes.
 */
static void print_rows(const char *margin, const char *text)
{
	struct winsize size = { 0 };
	auto_buf struct buf inert = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	escape_text(&inert, text, strlen(text));

	size_t width = (size.ws_col >= 16 ? size.ws_col : 80) - strlen(margin) - 1;
	for (size_t at = 0, len; at < inert.len; at += len) {
		len = inert.len - at < width ? inert.len - at : width;
		while ((inert.data[at + len] & 0xc0) == 0x80)
			len--;
		printf("%s%s%.*s", self.rows++ ? "\n" : "", margin, (int)len, inert.data + at);
	}
}

void prompt_show(void)
{
	if (!self.queue.len || self.rows)
		return;

	const struct prompt *first = self.queue.at;
	auto_free char *choices =
		self.queue.len > 1
			? xasprintf("%s, [s]kip (%zu more): ", first->choices, self.queue.len - 1)
			: xasprintf("%s: ", first->choices);

	if (first->context)
		print_rows("  | ", first->context);
	fputs("\033[1m", stdout);
	print_rows("", first->question);
	fputs("\033[m", stdout);
	print_rows("", choices);
}

static void release(const struct prompt *prompt)
{
	json_decref(prompt->message);
	free(prompt->context);
	free(prompt->question);
	free(prompt->choices);
}

static struct prompt take(size_t index, bool by_key)
{
	struct prompt taken = self.queue.at[index];

	prompt_clear();
	memmove(self.queue.at + index, self.queue.at + index + 1,
	        (--self.queue.len - index) * sizeof(taken));
	if (index == 0)
		tcflush(STDIN_FILENO, TCIFLUSH);
	if (index == 0 && !by_key)
		self.deaf_until = now_ms() + SETTLE_MS;
	return taken;
}

static void settle(size_t index, char key)
{
	struct prompt prompt = take(index, key != NO_KEY);

	prompt.answer(&prompt, key);
	release(&prompt);
}

/* Settle those that are overdue, and wait for the next. */
static void on_deadline(UNUSED void *data)
{
	int64_t now = now_ms(), next = 0;

	for (size_t i = self.queue.len; i-- > 0;) {
		int64_t deadline = self.queue.at[i].deadline;

		if (deadline && deadline <= now)
			settle(i, NO_KEY);
		else if (deadline && (!next || deadline < next))
			next = deadline;
	}
	if (next)
		loop_timer(next - now, on_deadline, NULL);
}

void prompt_add(struct prompt prompt)
{
	if (!self.leave) {
		release(&prompt);
		return;
	}
	prompt_clear();
	if (!self.queue.len)
		tcflush(STDIN_FILENO, TCIFLUSH);
	vec_push(&self.queue, prompt);
	if (prompt.deadline)
		loop_timer(0, on_deadline, NULL);
}

void prompt_withdraw(const void *owner, const json_t *id)
{
	for (size_t i = self.queue.len; i-- > 0;) {
		const struct prompt *open = &self.queue.at[i];

		if (open->owner == owner &&
		    (!id || json_equal(json_object_get(open->message, "id"), id))) {
			struct prompt prompt = take(i, false);

			release(&prompt);
		}
	}
}

static void on_key(UNUSED void *data)
{
	char key = NO_KEY;
	ssize_t got = read(STDIN_FILENO, &key, 1);

	/* The key may have been flushed since the loop saw it. */
	if (got == 0 && isatty(STDIN_FILENO))
		return;
	if (got != 1 || key == 'q' || key == CEOF) {
		self.leave();
	} else if (!self.rows || key == NO_KEY || now_ms() < self.deaf_until) {
		return;
	} else if (key == 's') {
		struct prompt skipped = take(0, true);

		vec_push(&self.queue, skipped);
	} else if (strchr(self.queue.at[0].keys, key)) {
		settle(0, key);
	}
}

bool prompt_start(void (*leave)(void))
{
	if (tcgetattr(STDIN_FILENO, &self.usual) < 0 || !isatty(STDOUT_FILENO))
		return false;

	struct termios keys = self.usual;
	keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	keys.c_cc[VMIN] = 0;
	keys.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &keys);
	self.leave = leave;
	on_die(prompt_finish);
	loop_watch(STDIN_FILENO, on_key, NULL);
	return true;
}

void prompt_finish(void)
{
	while (self.queue.len)
		settle(0, NO_KEY);
	fflush(stdout);
	if (self.leave)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &self.usual);
}
