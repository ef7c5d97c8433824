/*
 * Completion, from the tables of commands, options and keys. It runs at a key press, in any
 * directory, so it reads nothing from the workspace.
 */
#include "cmd/complete.h"

#include "cmd/runs.h"
#include "policy/profile/profiles.h"

/* Shells put a completion on the command line as it is. */
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-=,"

struct line {
	const struct command *command;
	bool named; /* the first word is its name */
	known_options options;
	size_t operands;  /* so far */
	const char *word; /* the one being typed */
};

/* Offer `name` in place of `part`, which is the end of the word. */
static void offer(const struct line *line, const char *part, const char *name, const char *help)
{
	auto_free char *whole = xasprintf("%.*s%s", (int)(part - line->word), line->word, name);

	if (skip_prefix(name, part) && !whole[strspn(whole, PLAIN)])
		printf("%s%s%s\n", whole, help ? "\t" : "", help ? help : "");
}

static void offer_profiles(const struct line *line, const char *value)
{
	const char *comma = strrchr(value, ',');
	strings names = profile_names();

	puts(*value == '.' || *value == '~' || strchr(value, '/') ? "files" : "none");
	vec_each(name, &names)
		offer(line, comma ? comma + 1 : value, *name, NULL);
	free(names.at);
}

static void offer_keys(const struct line *line, const char *value)
{
	const char *dot = strrchr(value, '.');

	if (strchr(value, '=')) {
		puts("files");
		return;
	}
	puts("none");
	for (const struct section *section = sections; section->name; section++) {
		/* The keys of [secret NAME] follow once "secret.NAME." is typed. */
		bool has_name =
			dot && dot != strchr(value, '.') && skip_prefix(value, section->name);

		if (section->named != has_name)
			continue;
		for (const struct key *key = section->keys; key->name; key++) {
			auto_free char *name =
				xasprintf("%s.%s=", has_name ? "" : section->name, key->name);

			offer(line, has_name ? dot : value, name, key->help);
		}
	}
}

static void offer_auto(const struct line *line, const char *value)
{
	puts("none");
	offer(line, value, PUBLISH_AUTO, "each server that starts inside");
}

static void offer_value(const struct line *line, const struct option_row *row, const char *value)
{
	if (streq(row->name, "profile"))
		offer_profiles(line, value);
	else if (streq(row->name, "set"))
		offer_keys(line, value);
	else if (streq(row->name, "publish"))
		offer_auto(line, value);
	else if (streq(row->argument, "DIR"))
		puts("directories");
	else
		puts(streq(row->argument, "PATH") || streq(row->argument, "FILE") ? "files"
		                                                                  : "none");
}

/* The option that `word` starts with, if it takes a value. */
static const struct option_row *valued_option(const struct line *line, const char *word)
{
	vec_each(known, &line->options) {
		const struct option_row *row = &known->row;
		const char *rest = word[1] == '-' ? skip_prefix(word + 2, row->name) : NULL;
		bool named = rest ? !*rest || *rest == '='
		                  : word[1] && word[1] == row->letter && !word[2];

		if (named && row->argument)
			return row;
	}
	return NULL;
}

static void offer_option(const struct line *line)
{
	const struct option_row *row = valued_option(line, line->word);
	const char *equals = strchr(line->word, '=');

	if (row && equals) {
		offer_value(line, row, equals + 1);
		return;
	}
	puts("none");
	vec_each(known, &line->options) {
		const struct key *key = known->setting.key;
		auto_free char *name = xasprintf("--%s", known->row.name);

		offer(line, line->word, name,
		      !key             ? known->row.help
		      : key->flag_help ? key->flag_help
		                       : key->help);
	}
}

/* The words of a usage line in lower case are the verbs, as in "install [OPTIONS] | uninstall". */
static void offer_verbs(const struct line *line)
{
	auto_free char *usage = xstrdup(line->command->usage);

	for (char *rest = usage, *word; (word = strsep(&rest, " |"));)
		if (*word >= 'a' && *word <= 'z')
			offer(line, line->word, word, NULL);
}

static void offer_live_runs(const struct line *line)
{
	auto_ids strings ids = receipts_announced_ids();

	vec_each(id, &ids) {
		auto_receipt_reader struct receipt_reader run = { 0 };

		if (receipt_reader_open(&run, *id))
			offer(line, line->word, run_label(&run), NULL);
	}
}

static void offer_operand(const struct line *line)
{
	if (line->operands >= line->command->operands_max) {
		puts("none");
	} else if (line->command == &profiles_command) {
		offer_profiles(line, line->word);
	} else if (line->operands) {
		puts(strstr(line->command->usage, " PATH |") ? "files" : "none");
	} else {
		puts("none");
		offer_verbs(line);
		if (line->command == &exec_command || line->command == &stop_command ||
		    line->command == &pause_command || line->command == &resume_command)
			offer_live_runs(line);
	}
}

static bool command_starts(const struct line *line, const char *word)
{
	bool assigns = !line->named && word != line->word && strchr(word, '=') &&
	               env_name_is_valid(word, strcspn(word, "="));

	return *word != '-' && !assigns && line->command->takes == TAKES_RUN &&
	       line->operands == line->command->operands_max;
}

/* Read the words before the last as parse_invocation() would, but forgiving anything. */
static void follow(struct line *line, char **words, size_t at)
{
	for (; !command_starts(line, words[at]); at++) {
		const char *word = words[at];

		if (word == line->word) {
			(*word == '-' ? offer_option : offer_operand)(line);
			return;
		}
		if (streq(word, "--") && !strstr(line->command->usage, "COMMAND")) {
			puts("files");
			return;
		}
		if (streq(word, "--")) {
			at++;
			break;
		}
		line->operands += *word != '-' && line->named;

		const struct option_row *row = *word == '-' ? valued_option(line, word) : NULL;
		if (row && !strchr(word, '=') && words[++at] == line->word) {
			offer_value(line, row, line->word);
			return;
		}
	}
	printf("command %zu\n", at + 1);
}

void print_completions(char **words)
{
	struct line line = { .command = &run_command, .word = words[0] };

	for (char **word = words + 1; *word; word++)
		line.word = *word;
	for (const struct command *const *command = commands; *command; command++) {
		if (words[1] && streq((*command)->name, words[0])) {
			line.command = *command;
			line.named = true;
		}
	}
	line.options = list_options(line.command);
	follow(&line, words, line.named);
	for (const struct command *const *command = commands; *command && !words[1]; command++)
		offer(&line, line.word, (*command)->name, (*command)->help);
	if (!words[1] && *line.word == '-')
		offer(&line, line.word, "--version", "print the version");
	free(line.options.at);
}
