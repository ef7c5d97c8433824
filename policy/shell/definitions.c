/*
 * Choosing which of a shell's definitions come in. Pure. The listing holds the user's credentials,
 * so this runs in a process that ends before init is made.
 *
 * Variables are where start-up files keep secrets, so one comes in only if it is asked for: by the
 * profile, or, unless it is exported, by a definition that comes in. Anything else comes in unless
 * it seems to hold a credential.
 */
#include "policy/shell/definitions.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/strmap.h"
#include "base/text/credential.h"
#include "base/text/redact.h"
#include "policy/env.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define NAME_CHARACTERS CAPITALS "abcdefghijklmnopqrstuvwxyz"

enum {
	KNOWN_SECRET_MIN = 6,
	NAMED_MAX = 8, /* in the message */
};

enum kind {
	VARIABLE,
	EXPORTED,
	ALIAS,
	FUNCTION,
	SETTING,
	KINDS
};

static const char *const kinds[] = { "variable", "exported", "alias", "function", "setting" };

struct definition {
	enum kind kind;
	const char *name, *detail, *code;
	bool judged, chosen, suspect;
};

struct chooser {
	const struct definition_rules *rules;
	VEC(struct definition) all;
	strings secrets;                 /* the values of the variables that hold credentials */
	struct strmap variables;         /* those that are not exported */
	VEC(struct definition *) unread; /* chosen, and not yet searched for variables' names */
};

static bool parse(const struct buf *listing, struct chooser *chooser)
{
	const char *end = buf_str(listing) + listing->len;
	const char *at =
		memmem(buf_str(listing), listing->len, LISTING_START, sizeof(LISTING_START) - 1);

	if (!at)
		return false;
	for (at += sizeof(LISTING_START) - 1; at < end && *at;) {
		const char *fields[4];
		enum kind kind = 0;

		for (size_t i = 0; i < ARRAY_LEN(fields); at += strlen(at) + 1) {
			if (at >= end)
				return false;
			fields[i++] = at;
		}
		while (kind < KINDS && !streq(kinds[kind], fields[0]))
			kind++;
		if (kind == KINDS)
			return false;
		vec_push(&chooser->all, (struct definition){ .kind = kind,
		                                             .name = fields[1],
		                                             .detail = fields[2],
		                                             .code = fields[3] });
	}
	return end - at >= (ptrdiff_t)sizeof(LISTING_END) - 1 &&
	       memcmp(at, LISTING_END, sizeof(LISTING_END) - 1) == 0;
}

/* The length of "$name" or "${...}"; of "$(", only those two, since a command follows. */
static size_t expansion_length(const char *text)
{
	size_t len = 2, depth = 1;

	if (text[1] != '{')
		return 1 + (text[1] == '(' ? 1 : strspn(text + 1, NAME_CHARACTERS));
	for (; text[len] && depth; len++)
		depth += text[len] == '{' ? 1 : text[len] == '}' ? -1 : 0;
	return len;
}

/*
 * Rewrite code so that credential_in() sees its literal values: token=$1 holds no secret, while
 * TOKEN=${TOKEN:-x} and `set TOKEN x` do. "0" stands for what is computed or empty.
 */
static char *literals_of(const char *code)
{
	struct buf out = { 0 };

	for (const char *at = code; *at;) {
		size_t word = strspn(at, NAME_CHARACTERS);

		if (*at == '$') {
			size_t name = at[1] == '{' ? strspn(at + 2, NAME_CHARACTERS) : 0;
			const char *after = at + 2 + name;

			if (name && *after == ':' && (after[1] == '-' || after[1] == '=') &&
			    isalnum((unsigned char)after[2])) {
				buf_printf(&out, "0 %.*s=", (int)name, at + 2);
				at = after + 2;
				continue;
			}
			buf_puts(&out, at[1] == '\'' ? "" : "0 ");
			at += expansion_length(at);
		} else if (word) {
			bool assigns = at[word] == ' ' && strspn(at, CAPITALS) == word &&
			               name_suggests_secret(at, word) &&
			               !strchr("-<>|&;", at[word + 1]);

			/* In code, a variable called "key" is nearly always a table's or a
			 * keyboard's. */
			bool lone_key = at > code && isspace((unsigned char)at[-1]) &&
			                skip_prefix(at, "key=");

			buf_add(&out, at, lone_key ? 1 : word);
			buf_puts(&out, assigns ? "=" : "");
			at += word + assigns;
		} else {
			bool empty =
				*at == '=' && (strchr("\n;(`", at[1]) ||
			                       (at[1] == ' ' && at > code && at[-1] != ' ') ||
			                       skip_prefix(at, "=\"\"") || skip_prefix(at, "=''"));

			buf_putc(&out, *at++);
			buf_puts(&out, empty ? "0 " : "");
		}
	}
	return buf_take(&out);
}

static bool code_has_credential(const struct definition_rules *rules, const char *code)
{
	auto_free char *literals = literals_of(code);

	/* Line by line, so that "*" stays within one command. */
	auto_free char *copy = rules->shell->drop.len ? xstrdup(code) : NULL;
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
		vec_each(pattern, &rules->shell->drop)
			if (fnmatch(*pattern, line, 0) == 0)
				return true;
	return credential_in("", literals, rules->token_prefixes);
}

static bool is_suspect(const struct chooser *chooser, const struct definition *item)
{
	const struct definition_rules *rules = chooser->rules;
	const char *file = item->kind == FUNCTION ? strchr(item->detail, '/') : NULL;

	/* As in alias x="curl -u $LOGIN", where the value went into the text. */
	vec_each(secret, &chooser->secrets)
		if (strstr(item->code, *secret) || strstr(item->detail, *secret))
			return true;
	if (file && rules->is_shown(file, rules->context))
		return false;
	if (item->kind == SETTING)
		return code_has_credential(rules, item->code);
	if (item->kind == ALIAS || item->kind == FUNCTION)
		return name_suggests_secret(item->name, strlen(item->name)) ||
		       code_has_credential(rules, item->kind == ALIAS ? item->detail : item->code);
	/* The profile's variables may hold code, as a prompt does. The keys of a table count too.
	 */
	return (*item->detail && credential_in(item->name, "x", NULL)) ||
	       (!env_is_listed(rules->shell->keep, item->name) &&
	        credential_in("", item->detail, rules->token_prefixes)) ||
	       code_has_credential(rules, item->detail) || code_has_credential(rules, item->code);
}

static void judge(struct chooser *chooser, struct definition *item)
{
	const struct definition_rules *rules = chooser->rules;

	if (item->judged)
		return;
	item->judged = true;
	if (env_is_listed(rules->shell->skip, item->name) ||
	    (item->kind <= EXPORTED && rules->is_set(item->name, rules->context)))
		return;
	item->suspect = is_suspect(chooser, item);
	item->chosen = !item->suspect;
	if (item->chosen)
		vec_push(&chooser->unread, item);
}

static void judge_variables_in(struct chooser *chooser, const char *code)
{
	for (size_t len; *code; code += len ? len : 1) {
		len = strspn(code, NAME_CHARACTERS);

		auto_free char *name = len ? xstrndup(code, len) : NULL;
		struct definition *variable = name ? strmap_get(&chooser->variables, name) : NULL;
		if (variable)
			judge(chooser, variable);
	}
}

/* A name in lower case, such as "key", is more likely to be left over from a loop. */
static void note_variable(struct chooser *chooser, struct definition *item)
{
	bool capitals = !item->name[strspn(item->name, CAPITALS)];

	if (item->kind == VARIABLE)
		*strmap_put(&chooser->variables, item->name) = item;
	if ((item->kind == EXPORTED || capitals) && strlen(item->detail) >= KNOWN_SECRET_MIN &&
	    *item->detail != '/' && !env_is_listed(chooser->rules->shell->keep, item->name) &&
	    credential_in(item->name, item->detail, chooser->rules->token_prefixes))
		vec_push(&chooser->secrets, item->detail);
}

/* Variables go unnamed, since it is no news that a token's stays out. */
static void name_suspects(const struct chooser *chooser, struct buf *out)
{
	size_t count = 0;

	vec_each(item, &chooser->all) {
		bool expected = item->kind <= EXPORTED &&
		                !env_is_listed(chooser->rules->shell->keep, item->name);

		if (item->suspect && !expected && count++ < NAMED_MAX)
			buf_printf(out, "%s%.60s", count > 1 ? ", " : "", item->name);
	}
	if (count > NAMED_MAX)
		buf_printf(out, " and %zu more", count - NAMED_MAX);
}

bool definitions_choose(const struct buf *listing, const struct definition_rules *rules,
                        struct buf *code, struct buf *left_out)
{
	struct chooser chooser = { .rules = rules };

	if (!parse(listing, &chooser)) {
		free(chooser.all.at);
		return false;
	}
	vec_each(item, &chooser.all)
		if (item->kind <= EXPORTED)
			note_variable(&chooser, item);
	vec_each(item, &chooser.all)
		if (item->kind > EXPORTED || env_is_listed(rules->shell->keep, item->name))
			judge(&chooser, item);
	while (chooser.unread.len)
		judge_variables_in(&chooser, chooser.unread.at[--chooser.unread.len]->code);
	vec_each(item, &chooser.all)
		if (item->chosen)
			buf_printf(code, "%s\n", item->code);
	name_suspects(&chooser, left_out);

	free(chooser.all.at);
	free(chooser.secrets.at);
	free(chooser.unread.at);
	strmap_free(&chooser.variables, NULL);
	return true;
}
