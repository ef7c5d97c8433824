/* Work in a short-lived child, and the memory that carries its answer. */
#include "base/spawn.h"

#include <signal.h>
#include <sys/mman.h>

#include "tests/unit/check.h"

static void only_the_answer_and_the_status_come_back(void)
{
	static int private;
	int *answer = shared_alloc(sizeof(*answer)), status;

	CHECK(*answer == 0);
	if (fork_and_wait(&status)) {
		private = *answer = 42;
		_exit(7);
	}
	CHECK(status == W_EXITCODE(7, 0) && *answer == 42 && private == 0);
	CHECK(wait(NULL) < 0 && errno == ECHILD);
	shared_free(answer);
}

static void a_killed_child_is_no_success(void)
{
	int status;

	if (fork_and_wait(&status))
		_exit(raise(SIGKILL));
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static bool is_mapped(char *byte)
{
	return msync(byte - (uintptr_t)byte % (uintptr_t)getpagesize(), 1, MS_ASYNC) == 0;
}

static void freeing_unmaps_every_page(void)
{
	size_t size = 3 * (size_t)getpagesize();
	char *memory = shared_alloc(size), *end = memory + size - 1;

	CHECK(is_mapped(memory) && is_mapped(end));
	shared_free(memory);
	CHECK(!is_mapped(memory) && !is_mapped(end));
	shared_free(NULL);
}

int main(void)
{
	RUN(only_the_answer_and_the_status_come_back);
	RUN(a_killed_child_is_no_success);
	RUN(freeing_unmaps_every_page);
	return checks_failed != 0;
}
