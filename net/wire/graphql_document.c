/*
 * A parser for executable GraphQL documents (the October 2021 specification, section 2, with the
 * later \u{...} escape). Pure; distrusts all of its input.
 *
 * It is stricter than the grammar wherever a server's lexer might end a comment or a string at
 * another place, since that server would then run a field that was text here.
 */
#include <ctype.h>

#include "net/wire/graphql.h"

#define BOM "\xef\xbb\xbf"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define BLOCK_QUOTE "\"\"\""
#define MALFORMED "its GraphQL document is malformed"
#define TOO_DEEP "its GraphQL document nests more than 64 deep"
#define UNCLEAR_STRING "servers differ on where one of its GraphQL strings ends; use a variable"

struct name {
	const char *at;
	size_t len;
};

/* A field at the top of a definition, or a fragment spread at any depth. */
struct use {
	struct name name;
	bool is_spread, at_top;
};

struct definition {
	struct name name; /* empty for an anonymous operation */
	bool is_fragment;
	enum graphql_type type;
	size_t first_use, end_use;
	bool entered;       /* measure() is inside it */
	unsigned height;    /* of its longest chain of spreads, once that is known */
	unsigned collected; /* a bit for each type under which its fields were taken */
};

/* After a failure `at` is an empty string, so that every loop ends. */
struct parser {
	const char *at, *problem;
	unsigned depth;
	bool quotes_mislead; /* see skip_comment() */
	VEC(struct definition) definitions;
	VEC(struct use) uses;
};

static void fail(struct parser *parser, const char *problem)
{
	parser->problem = parser->problem ?: problem;
	parser->at = "";
}

static bool same(struct name a, struct name b)
{
	return a.len == b.len && memcmp(a.at, b.at, a.len) == 0;
}

static bool is_word(struct name name, const char *word)
{
	return same(name, (struct name){ word, strlen(word) });
}

static const char *check_characters(const char *text)
{
	for (const char *c = text; *c; c++) {
		if (*c == '\r' && c[1] != '\n')
			return "its GraphQL document has a carriage return without a line feed";
		if ((unsigned char)*c < ' ' && !strchr("\t\n\r", *c))
			return "its GraphQL document has a control character";
	}
	return NULL;
}

/*
 * Some servers first escape the line breaks that seem to be inside strings, by counting quotes. A
 * comment at which that count is wrong would swallow the next line there.
 */
static void skip_comment(struct parser *parser)
{
	bool in_quotes = false;
	const char *c;

	for (c = parser->at; *c && *c != '\n'; c++) {
		in_quotes ^= *c == '"';
		parser->quotes_mislead |= skip_prefix(c, "\\\"") || skip_prefix(c, BLOCK_QUOTE);
		/* U+0085, U+2028 and U+2029 end a line for some regular expressions. */
		if (skip_prefix(c, "\xc2\x85") || skip_prefix(c, "\xe2\x80\xa8") ||
		    skip_prefix(c, "\xe2\x80\xa9"))
			fail(parser, "a comment in its GraphQL document has a Unicode line break");
	}
	if (in_quotes || parser->quotes_mislead)
		fail(parser,
		     "servers differ on where one of its GraphQL comments ends; remove them");
	parser->at = parser->problem ? "" : c;
}

/* The first byte of the next token, or 0 at the end. */
static char peek(struct parser *parser)
{
	for (;;) {
		parser->at += strspn(parser->at, " \t\r\n,");
		if (*parser->at == '#')
			skip_comment(parser);
		else if (skip_prefix(parser->at, BOM))
			parser->at += strlen(BOM);
		else
			return *parser->at;
	}
}

static bool take(struct parser *parser, const char *punctuator)
{
	if (!peek(parser) || !skip_prefix(parser->at, punctuator))
		return false;
	parser->at += strlen(punctuator);
	return true;
}

static void expect(struct parser *parser, const char *punctuator)
{
	if (!take(parser, punctuator))
		fail(parser, MALFORMED);
}

/* Whether a list goes on; if not, `closer` has been taken or the parser has failed. */
static bool goes_on(struct parser *parser, const char *closer)
{
	if (!peek(parser))
		fail(parser, MALFORMED);
	return !parser->problem && !take(parser, closer);
}

/* Each call is paired with a decrement of `depth`. */
static void descend(struct parser *parser)
{
	if (++parser->depth > GRAPHQL_DEPTH_MAX)
		fail(parser, TOO_DEEP);
}

/* Empty if the next token is no name. */
static struct name take_name(struct parser *parser)
{
	peek(parser);

	struct name name = { parser->at, graphql_name_len(parser->at) };
	parser->at += name.len;
	if (name.len > GRAPHQL_NAME_MAX)
		fail(parser, "a name in its GraphQL document is longer than 128 bytes");
	return name;
}

static struct name expect_name(struct parser *parser)
{
	struct name name = take_name(parser);

	if (!name.len)
		fail(parser, MALFORMED);
	return name;
}

/* Each of these three returns what follows the token that starts at `c`, or NULL. */

static const char *after_escape(const char *c)
{
	if (c[1] != 'u')
		return c[1] && strchr("\"\\/bfnrt", c[1]) ? c + 2 : NULL;
	if (c[2] == '{') {
		size_t len = strspn(c + 3, HEX_DIGITS);

		return len && c[3 + len] == '}' ? c + 4 + len : NULL;
	}
	for (size_t i = 2; i < 6; i++)
		if (!isxdigit((unsigned char)c[i]))
			return NULL;
	return c + 6;
}

static const char *after_string(const char *c)
{
	for (c++; c && *c != '"'; c = *c == '\\' ? after_escape(c) : c + 1)
		if (!*c || *c == '\n' || *c == '\r')
			return NULL;
	return c ? c + 1 : NULL;
}

static const char *after_number(const char *c)
{
	c += *c == '-';

	size_t len = strspn(c, DIGITS);
	if (!len || (*c == '0' && len > 1))
		return NULL;
	c += len;
	if (*c == '.' && isdigit((unsigned char)c[1]))
		c += 1 + strspn(c + 1, DIGITS);
	if (*c == 'e' || *c == 'E') {
		c += 1 + (c[1] == '+' || c[1] == '-');
		if (!isdigit((unsigned char)*c))
			return NULL;
		c += strspn(c, DIGITS);
	}
	return *c == '.' || graphql_name_len(c) ? NULL : c;
}

static const char *after_block_string(struct parser *parser)
{
	for (const char *c = parser->at + 3; (c = strstr(c, BLOCK_QUOTE)); c += 3) {
		if (c[-1] != '\\')
			return c + 3;
		/* A lexer may pair the backslashes, or take the last three of four quotes. */
		if (c[-2] == '\\' || c[3] == '"') {
			fail(parser, UNCLEAR_STRING);
			break;
		}
	}
	return NULL;
}

static void parse_literal(struct parser *parser)
{
	const char *end = skip_prefix(parser->at, BLOCK_QUOTE) ? after_block_string(parser)
	                  : *parser->at == '"'                 ? after_string(parser->at)
	                                                       : after_number(parser->at);

	if (!end || *end == '"') {
		fail(parser, end ? UNCLEAR_STRING : MALFORMED);
		return;
	}
	/* A string that ends in an escaped backslash looks as if its last quote were escaped. */
	parser->quotes_mislead |= end[-1] == '"' && end[-2] == '\\';
	parser->at = end;
}

static void parse_value(struct parser *parser, bool is_const);

static void parse_pair(struct parser *parser, bool is_const)
{
	expect_name(parser);
	expect(parser, ":");
	parse_value(parser, is_const);
}

static void parse_value(struct parser *parser, bool is_const)
{
	if (take(parser, "[")) {
		for (descend(parser); goes_on(parser, "]");)
			parse_value(parser, is_const);
		parser->depth--;
	} else if (take(parser, "{")) {
		for (descend(parser); goes_on(parser, "}");)
			parse_pair(parser, is_const);
		parser->depth--;
	} else if (!is_const && take(parser, "$")) {
		expect_name(parser);
	} else if (!take_name(parser).len) {
		parse_literal(parser);
	}
}

static void parse_arguments(struct parser *parser, bool is_const)
{
	if (!take(parser, "("))
		return;
	do
		parse_pair(parser, is_const);
	while (goes_on(parser, ")"));
}

static void parse_directives(struct parser *parser, bool is_const)
{
	while (take(parser, "@")) {
		expect_name(parser);
		parse_arguments(parser, is_const);
	}
}

static void parse_type(struct parser *parser)
{
	if (take(parser, "[")) {
		descend(parser);
		parse_type(parser);
		expect(parser, "]");
		parser->depth--;
	} else {
		expect_name(parser);
	}
	take(parser, "!");
}

static void parse_variables(struct parser *parser)
{
	if (!take(parser, "("))
		return;
	do {
		expect(parser, "$");
		expect_name(parser);
		expect(parser, ":");
		parse_type(parser);
		if (take(parser, "="))
			parse_value(parser, true);
		parse_directives(parser, true);
	} while (goes_on(parser, ")"));
}

static void add_use(struct parser *parser, struct use use)
{
	if (parser->uses.len == GRAPHQL_USES_MAX)
		fail(parser,
		     "its GraphQL document has more than 4096 top-level fields and spreads");
	else
		vec_push(&parser->uses, use);
}

static void parse_selections(struct parser *parser, bool at_top);

static void parse_field(struct parser *parser, bool at_top)
{
	struct name name = expect_name(parser);

	if (take(parser, ":"))
		name = expect_name(parser); /* the first was an alias */
	if (at_top)
		add_use(parser, (struct use){ .name = name, .at_top = true });
	parse_arguments(parser, false);
	parse_directives(parser, false);
	if (peek(parser) == '{')
		parse_selections(parser, false);
}

/* What follows "...": a fragment's name, or an inline fragment, whose fields stay at this level. */
static void parse_spread(struct parser *parser, bool at_top)
{
	struct name name = take_name(parser);
	bool is_inline = !name.len || is_word(name, "on");

	if (!is_inline)
		add_use(parser, (struct use){ .name = name, .is_spread = true, .at_top = at_top });
	else if (name.len)
		expect_name(parser);
	parse_directives(parser, false);
	if (is_inline)
		parse_selections(parser, at_top);
}

static void parse_selections(struct parser *parser, bool at_top)
{
	expect(parser, "{");
	descend(parser);
	do {
		if (take(parser, "..."))
			parse_spread(parser, at_top);
		else
			parse_field(parser, at_top);
	} while (goes_on(parser, "}"));
	parser->depth--;
}

static struct definition *find(struct parser *parser, struct name name, bool is_fragment)
{
	vec_each(definition, &parser->definitions)
		if (definition->is_fragment == is_fragment && same(definition->name, name))
			return definition;
	return NULL;
}

/* All that comes before a definition's selections. */
static void parse_heading(struct parser *parser, struct definition *definition)
{
	struct name keyword = expect_name(parser);

	definition->name = take_name(parser);
	definition->is_fragment = is_word(keyword, "fragment");
	if (definition->is_fragment) {
		if (is_word(definition->name, "on") || !is_word(take_name(parser), "on"))
			fail(parser, MALFORMED);
		expect_name(parser);
	} else {
		for (definition->type = 0; definition->type < GRAPHQL_TYPES; definition->type++)
			if (is_word(keyword, graphql_type_names[definition->type]))
				break;
		if (definition->type == GRAPHQL_TYPES)
			fail(parser, "its GraphQL document may hold only operations and fragments");
		parse_variables(parser);
	}
	parse_directives(parser, false);
}

static void parse_definition(struct parser *parser)
{
	struct definition definition = { .name = { "", 0 },
		                         .type = GRAPHQL_QUERY,
		                         .first_use = parser->uses.len };

	if (peek(parser) != '{')
		parse_heading(parser, &definition);
	parse_selections(parser, true);
	definition.end_use = parser->uses.len;
	if (find(parser, definition.name, definition.is_fragment))
		fail(parser, "its GraphQL document defines a name twice");
	if (parser->definitions.len == GRAPHQL_DEFINITIONS_MAX)
		fail(parser, "its GraphQL document has more than 512 operations and fragments");
	vec_push(&parser->definitions, definition);
}

/* Follow the spreads, once from each definition: all must be defined, and none may lead back. */
static void measure(struct parser *parser, struct definition *definition)
{
	if (definition->entered)
		fail(parser, "its GraphQL fragments form a cycle");
	if (definition->height || parser->problem)
		return;
	definition->entered = true;
	definition->height = 1;
	for (size_t i = definition->first_use; i < definition->end_use && !parser->problem; i++) {
		const struct use *use = &parser->uses.at[i];
		struct definition *fragment = use->is_spread ? find(parser, use->name, true) : NULL;

		if (use->is_spread && !fragment)
			fail(parser,
			     "its GraphQL document uses a fragment that it does not define");
		if (!fragment)
			continue;
		measure(parser, fragment);
		if (fragment->height >= definition->height)
			definition->height = fragment->height + 1;
	}
	definition->entered = false;
	if (definition->height > GRAPHQL_DEPTH_MAX)
		fail(parser, TOO_DEEP);
}

/* A server must be able to tell which operation is meant (sections 5.2.2.1 and 6.1). */
static void check_choice(struct parser *parser, const char *operation)
{
	size_t operations = 0;

	vec_each(definition, &parser->definitions)
		operations += !definition->is_fragment;
	if (!operations)
		fail(parser, "its GraphQL document has no operation");
	else if (operations > 1 && (!operation || find(parser, (struct name){ "", 0 }, false)))
		fail(parser, "several GraphQL operations need a name each, and an operationName");
	else if (operation && !find(parser, (struct name){ operation, strlen(operation) }, false))
		fail(parser, "its operationName is not in its GraphQL document");
}

static void add_field(graphql_fields *fields, enum graphql_type type, struct name name)
{
	struct graphql_field field = { .type = type };

	memcpy(field.name, name.at, name.len);
	vec_each(other, fields)
		if (other->type == type && streq(other->name, field.name))
			return;
	vec_push(fields, field);
}

static void collect(struct parser *parser, struct definition *definition, enum graphql_type type,
                    graphql_fields *fields)
{
	if (definition->collected & 1u << type)
		return;
	definition->collected |= 1u << type;
	for (size_t i = definition->first_use; i < definition->end_use; i++) {
		const struct use *use = &parser->uses.at[i];

		if (!use->is_spread)
			add_field(fields, type, use->name);
		else if (use->at_top)
			collect(parser, find(parser, use->name, true), type, fields);
	}
}

const char *graphql_parse_document(const char *text, const char *operation, graphql_fields *fields)
{
	struct parser parser = { .at = text, .problem = check_characters(text) };

	while (!parser.problem && peek(&parser))
		parse_definition(&parser);
	check_choice(&parser, operation);
	vec_each(definition, &parser.definitions)
		measure(&parser, definition);
	for (enum graphql_type type = 0; type < GRAPHQL_TYPES && !parser.problem; type++)
		vec_each(definition, &parser.definitions)
			if (!definition->is_fragment && definition->type == type)
				collect(&parser, definition, type, fields);
	free(parser.definitions.at);
	free(parser.uses.at);
	return parser.problem;
}
