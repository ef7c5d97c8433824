/* The one rule for the operand RUN. It reads no file: the candidates and the filter are given. */
#include "cmd/run_operand.h"

#include "base/err.h"
#include "base/path.h"
#include "state/receipt_write.h"

typedef bool run_test(const struct run_query *query, const struct run_candidate *candidate);

static bool is_here(const struct run_query *query, const struct run_candidate *candidate)
{
	return candidate->workspace && streq(candidate->workspace, query->workspace);
}

static bool is_around_here(const struct run_query *query, const struct run_candidate *candidate)
{
	return candidate->workspace && path_below(candidate->workspace, query->workspace);
}

static bool is_first_choice(UNUSED const struct run_query *query,
                            const struct run_candidate *candidate)
{
	return !candidate->last_resort;
}

bool run_fits(const struct run_query *query, const struct run_candidate *candidate)
{
	if (!query->word)
		return !query->workspace || is_here(query, candidate);
	for (size_t i = 0; i < candidate->id_count; i++)
		if (streq(candidate->ids[i], query->word))
			return true;
	return candidate->name && streq(candidate->name, query->word);
}

static bool may_be_meant(const struct run_query *query, const struct run_candidate *candidate)
{
	return run_fits(query, candidate) ||
	       (!query->word && !query->exact_workspace && is_around_here(query, candidate));
}

/* The id that the word begins, unless it is a whole id or a name. Otherwise the word itself. */
static const char *expand_prefix(const struct run_query *query, const run_candidates *runs)
{
	const char *word = query->word, *found = NULL;

	if (!word || strlen(word) < RUN_PREFIX_MIN)
		return word;
	vec_each(run, runs)
		if (run_fits(query, run))
			return word;
	vec_each(run, runs) {
		for (size_t i = 0; i < run->id_count; i++) {
			const char *id = run->ids[i];

			if (strlen(id) != RUN_ID_LEN || !skip_prefix(id, word))
				continue;
			if (found && !streq(found, id))
				die("'%s' begins several ids, such as %s and %s; give more of it",
				    word, found, id);
			found = id;
		}
	}
	return found ? found : word;
}

/* If any pass the test, drop the others. */
static bool prefer(const struct run_query *query, run_candidates *runs, run_test *test)
{
	size_t count = 0;

	vec_each(run, runs)
		if (test(query, run))
			runs->at[count++] = *run;
	if (count)
		runs->len = count;
	return count > 0;
}

static void prefer_nearest(const struct run_query *query, run_candidates *runs)
{
	if (query->workspace && !prefer(query, runs, is_here))
		prefer(query, runs, is_around_here);
}

void runs_keep_meant(const struct run_query *query, run_candidates *runs)
{
	struct run_query whole = *query;
	size_t count = 0;

	if (query->word && !*query->word)
		die("an empty word names no run; give an id or a name");
	whole.word = expand_prefix(query, runs);
	vec_each(run, runs)
		if (may_be_meant(&whole, run) &&
		    (!query->filter || query->filter(run, query->context)))
			runs->at[count++] = *run;
	runs->len = count;

	if (!query->word)
		prefer_nearest(query, runs);
	prefer(query, runs, is_first_choice);
	if (query->word && !query->only_shows)
		prefer_nearest(query, runs);
}

void runs_refuse_several(const struct run_query *query, const run_candidates *runs)
{
	auto_buf struct buf names = { 0 };

	if (runs->len < 2)
		return;
	vec_each(run, runs) {
		buf_puts(&names, names.len ? ", " : "");
		/* They share the word, so only their ids tell them apart. */
		buf_puts(&names, query->word && run->id_count ? run->ids[0] : run->label);
		if (query->word && run->workspace)
			buf_printf(&names, " for '%s'", run->workspace);
	}
	die("several runs %s; name one of %.2000s", query->having, names.data);
}
