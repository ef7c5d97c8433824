/* The pager. It runs unconfined, so it must not be a program that a sandbox has written. */
#include "work/review/pager.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/path.h"

static pid_t pager;

/* The system's folders first, and nothing from the workspace: think of its virtual environment. */
static char *safe_search_path(const struct review *review)
{
	const char *value = getenv("PATH");
	auto_free char *copy = xstrdup(value ? value : "");
	struct buf out = { 0 };

	buf_puts(&out, "/usr/local/bin:/usr/bin:/bin");
	for (char *rest = copy, *dir; (dir = strsep(&rest, ":"));) {
		auto_free char *real = dir[0] == '/' ? path_real(dir) : NULL;
		bool safe = real != NULL;

		vec_each(layer, &review->layers)
			safe = safe && !path_below(layer->path, real) &&
			       !path_below(layer->path, dir);
		if (safe)
			buf_printf(&out, ":%s", dir);
	}
	return buf_take(&out);
}

static NORETURN void become_pager(const struct review *review, const char *command, int input)
{
	/* Without the pager the output must still appear. */
	auto_free char *script =
		command ? xasprintf("%s\n[ $? != 127 ] || exec cat", command)
			: xstrdup("command -v less >/dev/null && exec less -R; exec cat");

	if (dup2(input, STDIN_FILENO) >= 0 && chdir("/") == 0 && setenv("LESS", "FRX", 0) == 0 &&
	    setenv("PATH", safe_search_path(review), 1) == 0)
		execl("/bin/sh", "sh", "-c", script, (char *)NULL);
	die_errno("cannot start the pager");
}

void pager_start(const struct review *review)
{
	const char *command = getenv("PAGER");
	int ends[2];

	if (command && (!*command || streq(command, "cat")))
		return;
	if (pipe2(ends, O_CLOEXEC) < 0)
		die_errno("cannot start the pager");
	pager = fork();
	if (pager == 0)
		become_pager(review, command, ends[0]);
	if (pager < 0 || dup2(ends[1], STDOUT_FILENO) < 0)
		die_errno("cannot start the pager");
	close(ends[0]);
	close(ends[1]);
	/* The reader may quit early or interrupt a search, and still has the terminal. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGINT, SIG_IGN);
}

void pager_finish(void)
{
	if (!pager)
		return;
	fflush(stdout);

	auto_close int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
	if (dup2(nothing, STDOUT_FILENO) < 0)
		close(STDOUT_FILENO);
	clearerr(stdout);
	TEMP_FAILURE_RETRY(waitpid(pager, NULL, 0));
}
