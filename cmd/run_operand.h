/*
 * What the operand RUN means, for every subcommand that takes one; sbx(1) has the rule under
 * "Naming a run". A subcommand lists what it has stored about runs, and says what it can act on.
 */
#pragma once

#include "base/mem.h"

/* The fewest digits that stand for an id. Fewer might be a name that is no longer in use. */
#define RUN_PREFIX_MIN 8

/* A receipt, a review or a quarantine. */
struct run_candidate {
	const char *label;            /* what the user calls it */
	const char *name, *workspace; /* or NULL */
	const char *const *ids;       /* each of them names it */
	size_t id_count;
	void *item; /* the subcommand's own */
	/* Set by the filter: it is meant only if nothing else is. */
	bool last_resort;
};

typedef VEC(struct run_candidate) run_candidates;

struct run_query {
	const char *word;      /* NULL if RUN was left out */
	const char *workspace; /* the current one; NULL if it makes no difference */
	/* Only a word reaches a workspace around this one. A repository is its own project. */
	bool exact_workspace;
	/* The subcommand only shows, so a repeated name means each of its runs. */
	bool only_shows;
	/* Whether it can act on this one, as in "is live". NULL accepts all. */
	bool (*filter)(struct run_candidate *candidate, const void *context);
	const void *context;
	const char *having; /* what the filter asks, to follow "several runs" */
};

/* Whether the query has this one's whole id or name, or without a word, its very workspace. */
bool run_fits(const struct run_query *query, const struct run_candidate *candidate);
/* Keep those that the query means, in their order. Dies if the word is empty or an unclear prefix.
 */
void runs_keep_meant(const struct run_query *query, run_candidates *runs);
/* Dies, naming each, if there are several. */
void runs_refuse_several(const struct run_query *query, const run_candidates *runs);
