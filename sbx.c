/* The entry point, and the table of subcommands. */
#include <malloc.h>
#include <sys/mman.h>

#include "base/err.h"
#include "base/fd.h"
#include "cmd/cmd.h"
#include "cmd/complete.h"
#include "cmd/features.h"
#include "cmd/grant.h"
#include "cmd/runs.h"
#include "run/job_control/main.h"
#include "run/run.h"
#include "run/service/service.h"
#include "work/scanner.h"

const struct command *const commands[] = {
	&run_command,      &explain_command, &why_command,     &profiles_command,
	&doctor_command,   &trust_command,   &undo_command,    &review_command,
	&worktree_command, &hook_command,    &restore_command, &log_command,
	&list_command,     &exec_command,    &stop_command,    &pause_command,
	&resume_command,   &grant_command,   &ask_command,     &watch_command,
	&learn_command,    &check_command,   &clean_command,   NULL,
};

/* A closed standard stream must not be taken by a file of sbx's. The command finds it closed. */
static void hold_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_PATH | O_CLOEXEC) != fd)
			_exit(EXIT_REFUSED);
}

/* Map the heap that every run uses with one call. That saves 130 page faults, or 2% of a start. */
static void prepare_heap(void)
{
	enum {
		USUAL_HEAP = 576 << 10,
		PAGE = 4096,
		POPULATE_WRITE = 23
	};

	/* Otherwise malloc() would give a block of this size back to the kernel. */
	mallopt(M_MMAP_THRESHOLD, 2 * USUAL_HEAP);
	mallopt(M_TRIM_THRESHOLD, 2 * USUAL_HEAP);

	auto_free char *block = malloc(USUAL_HEAP + PAGE);
	if (block)
		madvise(block + -(uintptr_t)block % PAGE, USUAL_HEAP, POPULATE_WRITE);
}

static const struct command *find_command(const char *word)
{
	for (const struct command *const *command = commands; *command; command++)
		if (streq((*command)->name, word))
			return *command;
	return NULL;
}

/* "sbx -p x explain" is more likely a slip than a program called explain. */
static void refuse_late_subcommand(const struct invocation *invocation)
{
	const char *word = invocation->rest[0];

	if (word && !invocation->dashes && !option_value(invocation, "command") &&
	    find_command(word))
		die("a subcommand comes before its options: 'sbx %s [OPTIONS]'; to run a program "
		    "of that name, put -- before it",
		    word);
}

int main(int argc, char **argv)
{
	const struct command *named = argc > 1 ? find_command(argv[1]) : NULL;
	struct invocation invocation = { .command = named ? named : &run_command,
		                         .implied = !named,
		                         .own_argv = argv };
	int status = 0;

	if (argc == 1 && streq(argv[0], SCANNER_NAME))
		scanner_main();
	hold_standard_streams();
	umask_keep_own_rights();
	signals_save();
	if (argc == 2 && streq(argv[1], "--version")) {
		puts("sbx " VERSION);
	} else if (argc > 2 && streq(argv[1], "--complete")) {
		print_completions(argv + 2);
	} else if (argc > 2 && streq(argv[1], SERVICE_OPTION)) {
		status = call_service(argv[2], argv + 3);
	} else {
		parse_invocation(&invocation, argv + (argc > 0) + (named != NULL));
		if (!named)
			refuse_late_subcommand(&invocation);
		/*
		 * Any command that starts a run forks then. The usual one does it while it is
		 * small.
		 */
		if (invocation.command == &run_command) {
			job_control_start();
			prepare_heap();
		}
		status = invocation.command->main(&invocation);
	}
	if (fflush(stdout) != 0 || ferror(stdout))
		die_errno("cannot write to standard output");
	return status;
}
