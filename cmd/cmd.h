/* The subcommands, and the command line that they share. */
#pragma once

#include "run/run.h"

/* Which of the shared options a subcommand takes. */
enum {
	TAKES_WORKSPACE = 1 << 0,
	TAKES_POLICY = 1 << 1 | TAKES_WORKSPACE,
	TAKES_RUN = 1 << 2 | TAKES_POLICY, /* and its operands end its options */
};

/* An option of one subcommand. */
struct option_row {
	const char *name;     /* without the dashes */
	const char *argument; /* NULL if it takes none */
	const char *help;
	char letter;
};

struct given_option {
	const char *name, *value;
};

struct invocation {
	const struct command *command;
	bool implied; /* no subcommand was named */
	char **own_argv;
	struct request request;
	VEC(struct given_option) options; /* those that are not profile keys */
	char **operands;                  /* before any "--"; ends with NULL */
	size_t operand_count;
	bool dashes; /* "--" came before `rest` */
	char **rest; /* the command to run, or what follows "--"; ends with NULL */
};

struct command {
	const char *name;
	int (*main)(struct invocation *);
	unsigned takes;
	size_t operands_min, operands_max;
	const char *usage, *help;
	const struct option_row *options; /* ends with a row whose name is NULL */
};

extern const struct command *const commands[];
extern const struct option_row shared_options[];

/* An option that a subcommand knows: a row, or the flag of a key. */
struct known {
	struct option_row row;
	struct setting setting;
};

typedef VEC(struct known) known_options;

known_options list_options(const struct command *command);
/* Dies on anything unknown. `words` follow the subcommand's name. */
void parse_invocation(struct invocation *invocation, char **words);
/* The last value given for an option; "" for one that takes none; NULL if it was not given. */
const char *option_value(const struct invocation *invocation, const char *name);
/* Whether `row` of shared_options applies to the command. */
bool takes_option(const struct command *command, const struct option_row *row);
/* Let the command's name choose a profile, unless it follows "--" or is the $0 of a -c. */
void imply_profile(struct invocation *invocation);
NORETURN void die_usage(const struct invocation *invocation);
void print_help(const struct command *command);

/* The words that run a -c. Those after the string become $0, $1 and so on, as with sh -c. */
char **shell_command(const char *script, char **arguments);
/* The run that these options would start, with every rule in its policy, but not started. */
struct run *plan_invocation(const struct invocation *invocation);
/* Run its command to the end. `extra` features, ending with NULL, follow the usual ones. */
const struct run *run_invocation(const struct invocation *invocation,
                                 const struct run_feature *const *extra);

extern const struct command run_command, explain_command, why_command, profiles_command,
	doctor_command, trust_command, review_command, worktree_command, hook_command,
	restore_command;
