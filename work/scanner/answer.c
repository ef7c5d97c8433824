/*
 * Answering each question. Runs in the scanner, or in the monitor before the command starts.
 * Trusts the question's form, and distrusts every file and text that it names.
 */
#include "base/fd.h"
#include "base/path.h"
#include "base/text/words.h"
#include "git/gitlinks.h"
#include "git/tips.h"
#include "policy/toolconfig/harmless.h"
#include "policy/toolconfig/lists.h"
#include "work/scanner/message.h"

#define TRACE_TAIL (64 << 20)

static struct repo take_repo(struct cursor *in)
{
	struct repo repo = { 0 };

	repo.top = take_string(in);
	repo.git_dir = take_string(in);
	repo.common_dir = take_string(in);
	return repo;
}

/* False if the answer has grown too long. It is then cut back to `len`. */
static bool fits(struct buf *out, size_t len)
{
	if (out->len <= MESSAGE_SIZE_MAX)
		return true;
	buf_truncate(out, len);
	return false;
}

static void answer_config(struct cursor text, struct buf *out)
{
	auto_config git_config config = { 0 };

	put_number(out, git_config_parse((const char *)text.at, text.left, &config));
	vec_each(entry, &config) {
		put_number(out, entry->header_start);
		put_number(out, entry->header_end);
		put_number(out, entry->start);
		put_number(out, entry->end);
		put_string(out, entry->key);
		put_number(out, entry->value != NULL);
		put_string(out, entry->value);
		if (!fits(out, 0)) {
			put_number(out, false);
			return;
		}
	}
}

static bool is_harmless(struct cursor in)
{
	struct harmless_keys allowed = { 0 };
	struct cursor before;
	uint32_t comments;

	allowed.keys = take_string(&in);
	allowed.scopes = take_string(&in);
	if (!cur_uint(&in, 4, &comments) || !cur_vector(&in, 4, &before))
		return false;
	if (!*allowed.keys)
		return json_differs_only_in_layout(before, in, comments);
	allowed.comments = comments;
	/* An empty list would match the empty key. */
	if (!*allowed.scopes)
		allowed.scopes = NULL;
	return json_differs_only_in(before, in, &allowed);
}

static void answer_tips(struct cursor in, struct buf *out)
{
	struct repo repo = take_repo(&in);
	auto_buf struct buf list = { 0 };

	put_number(out, tips_read(repo.common_dir, repo_hash_size(&repo), &list));
	buf_puts(out, buf_str(&list));
}

static bool holds(struct cursor in, int store)
{
	const char *tips = take_string(&in);
	const char *path = take_string(&in);

	return history_holds(store, tips, path, take_string(&in));
}

static void answer_brought(struct cursor in, int store, struct buf *out)
{
	struct history_change change = { 0 };
	auto_buf struct buf list = { 0 };

	change.old_tips = take_string(&in);
	change.new_tips = take_string(&in);
	change.names = take_string(&in);
	change.staged = (const char *)in.at;
	change.staged_len = in.left;
	put_number(out, history_list_brought(store, &change, &list));
	buf_add(out, buf_str(&list), list.len);
}

static void answer_gitlinks(struct cursor in, int fd, struct buf *out)
{
	struct repo repo = take_repo(&in);
	auto_index struct index_reader index = { 0 };
	auto_gitlinks struct gitlinks found = { 0 };

	if (lseek(fd, 0, SEEK_SET) < 0 ||
	    !index_start(&index, fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r"), repo_hash_size(&repo)))
		put_number(out, SCANNED_NO_INDEX);
	else
		put_number(out,
		           gitlinks_read(&index, &repo, &found) ? SCANNED_WHOLE : SCANNED_IN_PART);
	put_string(out, found.shared);
	vec_each(path, &found.paths)
		put_string(out, *path);
}

static enum staged_state compare_staged(struct cursor in)
{
	struct repo repo = take_repo(&in);
	const char *name = take_string(&in);
	auto_free char *path = path_join(repo.top, name);
	auto_index struct index_reader index = { 0 };
	struct index_extension extension = { 0 };

	if (!index_open(&index, &repo))
		return STAGED_SAME_OR_UNKNOWN;
	for (const struct index_entry *entry; (entry = index_next(&index));)
		if (streq(entry->path, name)) {
			if (entry->flags & INDEX_STAGE_MASK)
				return STAGED_UNMERGED;
			return index_entry_matches(entry, path) ? STAGED_SAME_OR_UNKNOWN
			                                        : STAGED_DIFFERS;
		}
	/* A split index has more entries in another file. */
	while (!index.left && index_next_extension(&index, &extension))
		if (streq(extension.name, "link"))
			return STAGED_SAME_OR_UNKNOWN;
	return !index.left && path_exists(path, NULL) ? STAGED_NOT_LISTED : STAGED_SAME_OR_UNKNOWN;
}

static bool put_event(struct buf *out, const struct trace_event *event)
{
	size_t len = out->len;

	buf_putc(out, (char)event->kind);
	buf_putc(out, (char)event->elsewhere);
	buf_putc(out, (char)event->in_stash);
	put_string(out, event->kind == TRACE_COMMAND ? event->command : NULL);
	put_string(out, event->text);
	return fits(out, len);
}

/* Each git logs "start ARGS", then "worktree PATH" if it has one, then "cmd_name NAME (...)". */
static void answer_trace(const char *top, int fd, struct buf *out)
{
	struct trace_event current = { .kind = TRACE_COMMAND, .command = "", .text = "" };
	auto_buf struct buf text = { 0 };
	bool has_room = true;

	if (lseek(fd, -TRACE_TAIL, SEEK_END) < 0)
		lseek(fd, 0, SEEK_SET);
	read_all(fd, TRACE_TAIL, &text);
	for (char *rest = text.data, *line; has_room && (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " ");
		struct trace_event event = current;

		if (!line)
			continue;
		event.text = line;
		if (streq(name, "start")) {
			current.text = line;
			current.elsewhere = false;
		} else if (streq(name, "worktree")) {
			const char *quoted = line;
			auto_free char *path = shell_word(&quoted, "");

			current.elsewhere = !path_below(top, path);
		} else if (streq(name, "cmd_name")) {
			current.command = strsep(&line, " ");
			current.in_stash = line && strstr(line, "stash/");
			has_room = put_event(out, &current);
		} else if (streq(name, "error") || skip_prefix(name, "child_start[")) {
			event.kind = streq(name, "error") ? TRACE_ERROR : TRACE_CHILD;
			has_room = put_event(out, &event);
		}
	}
}

static void answer_lists(struct cursor in, struct buf *out)
{
	const char *keys = take_string(&in);
	struct cursor from;

	if (cur_vector(&in, 4, &from) && json_add_lists(from, in, keys, out))
		fits(out, 0);
}

void answer_question(struct cursor question, const int *fds, struct buf *answer)
{
	uint32_t kind = 0;

	cur_uint(&question, 4, &kind);
	switch ((enum question)kind) {
	case ASK_CONFIG:
		answer_config(question, answer);
		break;
	case ASK_HARMLESS:
		put_number(answer, is_harmless(question));
		break;
	case ASK_TIPS:
		answer_tips(question, answer);
		break;
	case ASK_HOLDS:
		put_number(answer, holds(question, fds[0]));
		break;
	case ASK_BROUGHT:
		answer_brought(question, fds[0], answer);
		break;
	case ASK_GITLINKS:
		answer_gitlinks(question, fds[0], answer);
		break;
	case ASK_STAGED:
		put_number(answer, compare_staged(question));
		break;
	case ASK_LISTS:
		answer_lists(question, answer);
		break;
	case ASK_TRACE:
		answer_trace(take_string(&question), fds[0], answer);
		break;
	}
}
