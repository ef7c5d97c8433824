/* The command line. Flags for profile keys come from the key table. */
#include "base/err.h"
#include "cmd/cmd.h"
#include "policy/die.h"

enum {
	FIRST_POLICY_OPTION = 3,
	FIRST_RUN_OPTION = 6
};

const struct option_row shared_options[] = {
	{ "help", NULL, "show this help", 'h' },
	{ "quiet", NULL, "print errors only", 'q' },
	{ "workspace", "DIR", "use this directory as the workspace" },
	[FIRST_POLICY_OPTION] = { "profile", "NAME|FILE", "add profiles; names may be a list",
	                          'p' },
	{ "set", "SECTION.KEY=VALUE", "add any profile line" },
	{ "no-project-profile", NULL, "leave out the workspace's " PROJECT_PROFILE },
	[FIRST_RUN_OPTION] = { "command", "STRING", "run STRING with sh", 'c' },
	{ "name", "NAME", "name the run, for the commands that take a RUN" },
	{ "log", "FILE", "copy the run's receipt to a file or a pipe" },
	{ "keep-fd", "N", "let the command inherit descriptor N" },
	{ 0 },
};

bool takes_option(const struct command *command, const struct option_row *row)
{
	ptrdiff_t index = row - shared_options;
	unsigned needed = index >= FIRST_RUN_OPTION       ? TAKES_RUN
	                  : index >= FIRST_POLICY_OPTION  ? TAKES_POLICY
	                  : streq(row->name, "workspace") ? TAKES_WORKSPACE
	                                                  : 0;

	return (command->takes & needed) == needed;
}

const char *option_value(const struct invocation *invocation, const char *name)
{
	for (size_t i = invocation->options.len; i-- > 0;)
		if (streq(invocation->options.at[i].name, name))
			return invocation->options.at[i].value;
	return NULL;
}

void imply_profile(struct invocation *invocation)
{
	if (!invocation->dashes && !option_value(invocation, "command"))
		invocation->request.program = invocation->rest[0];
}

void die_usage(const struct invocation *invocation)
{
	die("usage: sbx %s %s", invocation->command->name, invocation->command->usage);
}

known_options list_options(const struct command *command)
{
	known_options list = { 0 };

	for (const struct option_row *row = command->options; row && row->name; row++)
		vec_push(&list, (struct known){ *row });
	for (const struct option_row *row = shared_options; row->name; row++)
		if (takes_option(command, row))
			vec_push(&list, (struct known){ *row });
	if ((command->takes & TAKES_POLICY) != TAKES_POLICY)
		return list;
	for (const struct section *section = sections; section->name; section++)
		for (const struct key *key = section->keys; key->name; key++)
			if (key->flag)
				vec_push(&list,
				         (struct known){ { key->flag,
				                           key->flag_value ? NULL : key->argument },
				                         { .section = section, .key = key } });
	return list;
}

static const struct known *find_option(const known_options *list, const char *word)
{
	auto_free char *name = xstrndup(word + 2, word[1] == '-' ? strcspn(word + 2, "=") : 0);
	strings names = { 0 };

	vec_each(known, list)
		if (word[1] == '-' ? streq(known->row.name, name) : known->row.letter == word[1])
			return known;
	if (word[1] != '-')
		die("unknown option '-%c'; see 'sbx --help'", word[1]);
	vec_each(known, list)
		vec_push(&names, known->row.name);
	die("unknown option '--%.200s'; did you mean '--%s'?", name, nearest_name(name, &names));
}

static void add_set(struct request *request, const char *text)
{
	struct setting setting = { .from = { "--set", 0, LAYER_FLAG } };
	auto_free char *name = xstrndup(text, strcspn(text, "="));
	char *dot = strrchr(name, '.');
	struct error error = { 0 };

	if (!dot || !strchr(text, '='))
		die("--set: '%.200s' is not valid; write SECTION.KEY=VALUE", name);
	setting.value = text + strlen(name) + 1;
	*dot = '\0';
	/* "secret.NAME.key" is easier to type than "secret NAME.key". */
	if (strchr(name, '.'))
		*strchr(name, '.') = ' ';
	if (!setting_find_section(&setting, name, &error) ||
	    !setting_find_key(&setting, dot + 1, &error))
		error_die(&error);
	vec_push(&request->flags, setting);
}

static void add_flag(struct request *request, struct setting setting, const char *value)
{
	setting.value = setting.key->flag_value ? setting.key->flag_value : value;
	setting.literal = true;
	setting.from = (struct origin){ xasprintf("--%s", setting.key->flag), 0, LAYER_FLAG };
	if (setting.section->keys == env_keys && strchr(value, '='))
		setting.key = &env_keys[KEY_ENV_SET];
	vec_push(&request->flags, setting);
}

static void take_option(struct invocation *invocation, const struct known *known, const char *value)
{
	const char *name = known->row.name;

	if (known->setting.key) {
		add_flag(&invocation->request, known->setting, value);
	} else if (streq(name, "set")) {
		add_set(&invocation->request, value);
	} else if (streq(name, "profile")) {
		vec_push(&invocation->request.profiles, value);
	} else if (streq(name, "help")) {
		print_help(invocation->command);
		exit(fflush(stdout) == 0 ? 0 : EXIT_REFUSED);
	} else {
		vec_push(&invocation->options, (struct given_option){ name, value });
	}
}

/* Returns the last word that it used. */
static char **parse_option(struct invocation *invocation, const known_options *list, char **word)
{
	const struct known *known = find_option(list, *word);
	bool is_long = (*word)[1] == '-';
	const char *equals = strchr(*word, '=');
	const char *value =
		is_long ? (equals ? equals + 1 : NULL) : ((*word)[2] ? *word + 2 : NULL);

	if (!known->row.argument && value)
		die("'%s': --%s takes no value; give each option as a word of its own", *word,
		    known->row.name);
	if (known->row.argument && !value && !(value = *++word))
		die("--%s needs a value: %s", known->row.name, known->row.argument);
	take_option(invocation, known, value ? value : "");
	return word;
}

/* As for env(1). After "run" or "--" the word is a program, and after -c it is the script's $0. */
static bool is_assignment(const struct invocation *invocation, const char *word)
{
	return invocation->implied && !option_value(invocation, "command") && strchr(word, '=') &&
	       env_name_is_valid(word, strcspn(word, "="));
}

void parse_invocation(struct invocation *invocation, char **word)
{
	const struct command *command = invocation->command;
	known_options list = list_options(command);
	VEC(char *) operands = { 0 };

	for (; *word && !streq(*word, "--"); word++) {
		if ((*word)[0] == '-' && (*word)[1])
			word = parse_option(invocation, &list, word);
		else if (is_assignment(invocation, *word))
			take_option(invocation, find_option(&list, "--env"), *word);
		else if (command->takes == TAKES_RUN && operands.len == command->operands_max)
			break;
		else
			vec_push(&operands, *word);
	}
	free(list.at);
	invocation->dashes = *word && streq(*word, "--");
	invocation->rest = word + invocation->dashes;
	invocation->operand_count = operands.len;
	vec_push(&operands, (char *)NULL);
	invocation->operands = operands.at;
	if (invocation->operand_count < command->operands_min ||
	    invocation->operand_count > command->operands_max ||
	    (*invocation->rest && !strstr(command->usage, "--] ") &&
	     !strstr(command->usage, "-- ")))
		die_usage(invocation);

	quiet = option_value(invocation, "quiet") != NULL;
	invocation->request.workspace = option_value(invocation, "workspace");
	invocation->request.no_project_profile =
		option_value(invocation, "no-project-profile") != NULL;
}
