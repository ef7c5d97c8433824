/*
 * A settings file as a tree of jansson's values, for the copies that are made by key and not line
 * by line. Pure. Parsing puts credentials on the heap, so it belongs in a short-lived child.
 */
#pragma once

#include <jansson.h>

#include "policy/toolconfig/filter.h"

/* Starts a string that holds a value as its file spells it, such as a date. It is never UTF-8. */
#define TREE_RAW '\xff'

/* How keys are named, and which of them matter. The items of a list have the list's name. */
struct tree_scope {
	const char *keep; /* as in struct filter */
	/* A key that is one of these paths is named {workspace}; one above them, {above}. */
	const char *workspace, *cwd, *main_worktree;
};

/* Returns an object, or NULL if the text is malformed. With a `scope`, it may skip other keys. */
typedef json_t *tree_parse_fn(const char *text, const struct tree_scope *scope);
typedef void tree_print_fn(json_t *root, struct buf *out);

tree_parse_fn tree_parse_json; /* with comments and trailing commas */
tree_parse_fn tree_parse_toml;
tree_print_fn tree_print_json;
tree_print_fn tree_print_toml;

/* Append `key` to the dotted `name`. Returns false if it got another name for being a path. */
bool tree_name_add(const struct tree_scope *scope, struct buf *name, const char *key);
/* Whether a `keep` pattern could match `name` or a key below it. */
bool tree_may_keep(const struct tree_scope *scope, const char *name);
json_t *tree_raw(const char *text, size_t len);
/* Print a string with the quotes and escapes that JSON and TOML share. */
void tree_print_string(const char *text, size_t len, struct buf *out);

/* How a format writes tables between braces and lists between brackets. */
struct tree_style {
	void (*print_key)(const char *key, struct buf *out);
	const char *assign; /* between a key and its value */
	bool indent;        /* a line for each item, or else all on one */
};

/* Print a value and all that is in it. `depth` is its level of indentation. */
void tree_print_value(json_t *value, const struct tree_style *style, size_t depth, struct buf *out);
/* Apply a "force" line: KEY=JSON, or KEY+=JSON for an item of a list. False if it is not one. */
bool tree_force(json_t *root, const char *line);
/*
 * Give a linked worktree what is recorded under the main worktree's path, such as trust. Outside, a
 * program finds that path through git; in a private git directory it cannot.
 */
void tree_extend_to_worktree(const struct tree_scope *scope, json_t *table);

struct tree_merge {
	struct tree_scope scope;
	const char *firm; /* the keys in which the host always has its way */
	json_t *base;     /* what the host had at the last merge; NULL if this is the first */
	json_t *host, *state;
};

/* The state's settings with the host's changes. The caller releases the result. */
json_t *tree_merge(const struct tree_merge *merge);
