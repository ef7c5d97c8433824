/* Making masked copies. Runs outside, changes nothing there, and distrusts the files. */
#include "policy/fs/masked.h"

#include "base/dirs.h"
#include "base/err.h"
#include "base/fd.h"
#include "base/spawn.h"
#include "policy/dotenv.h"

#define FILE_SIZE_MAX (256 << 10)
#define FILES_MAX 256

/* What the child hands back. */
struct result {
	const char *obstacle;
	char text[DOTENV_GROWTH_MAX * FILE_SIZE_MAX + 1];
};

static const char *mask_file(const char *path, const char *token_prefixes, struct result *result)
{
	auto_buf struct buf text = { 0 };

	if (!read_file(AT_FDCWD, path, FILE_SIZE_MAX, &text))
		return errno == EFBIG    ? "it is larger than 256 KiB"
		       : errno == EINVAL ? "it is not a regular file"
		                         : "it cannot be read";
	if (strlen(buf_str(&text)) != text.len)
		return "it is not text, or is UTF-16; save it as UTF-8";

	auto_free char *masked = dotenv_mask(buf_str(&text), token_prefixes);
	return memccpy(result->text, masked, '\0', sizeof(result->text)) ? NULL : "it is too long";
}

/*
 * Git takes a tracked file for unchanged if it has the size in the index, so the copy is filled up
 * to that with empty lines. The header gives way if there is no room for it.
 */
static char *fit_to_index(const char *text, const struct index_stamp *tracked)
{
	size_t size = tracked->size <= FILE_SIZE_MAX ? tracked->size : 0, len = strlen(text);
	struct buf copy = { 0 };

	if (len > size || len + strlen(MASKED_HEADER) <= size)
		buf_puts(&copy, MASKED_HEADER);
	buf_puts(&copy, text);
	while (copy.len < size)
		buf_putc(&copy, '\n');
	return buf_take(&copy);
}

/* A child reads the file, since init inherits this process's memory. */
static void make_copy(const struct policy *policy, struct resolved_rule *place)
{
	struct result *result = shared_alloc(sizeof(*result));
	int status;

	if (fork_and_wait(&status)) {
		result->obstacle = mask_file(place->path, policy->env.token_prefixes, result);
		_exit(0);
	}
	place->obstacle = status ? "the process that reads it failed" : result->obstacle;
	if (!place->obstacle)
		place->copy = fit_to_index(result->text, &place->tracked);
	shared_free(result);
}

void masked_make_copies(struct policy *policy)
{
	size_t count = 0;

	vec_each(place, &policy->view.places) {
		if (!place->rule->masked || place->link || !place->mode || place->obstacle)
			continue;

		struct path_decision decision = view_decide(&policy->view, place->path);
		if (decision.hide != place || !decision.host)
			continue;
		if (++count > FILES_MAX)
			place->obstacle = "there are more than 256 files to mask";
		else
			make_copy(policy, place);
	}
}

const char *masked_copy(const struct path_decision *decision)
{
	return decision->access == ACCESS_HIDDEN ? decision->by->copy : NULL;
}

void masked_report(const struct policy *policy)
{
	vec_each(place, &policy->view.places) {
		if (!place->obstacle || view_decide(&policy->view, place->path).hide != place)
			continue;

		auto_free char *from = origin_text(&place->rule->from);
		auto_free char *name = path_for_user(place->path);
		note("%s: '%s' is hidden and not masked, because %s", from, name, place->obstacle);
	}
}
