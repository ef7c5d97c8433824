/*
 * Telling a commit or a tag from all other text. Pure; distrusts the bytes. It is stricter than
 * git: each header that says who made the object comes once and in its place, so that no other
 * reader can find another person there.
 */
#include "git/signable.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

struct span {
	const char *at;
	size_t len;
};

static void skip(struct span *span, size_t count)
{
	span->at += count;
	span->len -= count;
}

static bool take_prefix(struct span *span, const char *prefix)
{
	size_t len = strlen(prefix);

	if (span->len < len || memcmp(span->at, prefix, len) != 0)
		return false;
	skip(span, len);
	return true;
}

/* The longest start of `span` whose bytes are all `in` the set, or all outside it. */
static struct span take_while(struct span *span, const char *set, bool in)
{
	struct span taken = { .at = span->at };

	while (taken.len < span->len && (strchr(set, span->at[taken.len]) != NULL) == in)
		taken.len++;
	skip(span, taken.len);
	return taken;
}

/* The rest of the next line, if that starts with `prefix` and ends. */
static bool take_line(struct span *text, const char *prefix, struct span *value)
{
	struct span rest = *text;

	if (!take_prefix(&rest, prefix))
		return false;
	*value = take_while(&rest, "\n", false);
	if (!take_prefix(&rest, "\n"))
		return false;
	*text = rest;
	return true;
}

static bool span_is(struct span span, const char *word)
{
	return take_prefix(&span, word) && !span.len;
}

/* False if it had to be cut. */
static bool copy(char *out, size_t size, struct span span)
{
	snprintf(out, size, "%.*s", (int)span.len, span.at);
	return span.len < size;
}

/* A SHA-1 or SHA-256 id. */
static bool is_object_id(struct span id)
{
	size_t digits = take_while(&id, DIGITS "abcdef", true).len;

	return !id.len && (digits == 40 || digits == 64);
}

/* NAME <EMAIL> SECONDS +HHMM */
static bool split_ident(struct span line, struct span *name, struct span *email)
{
	*name = take_while(&line, "<>", false);
	if (!name->len || name->at[--name->len] != ' ' || !take_prefix(&line, "<"))
		return false;
	*email = take_while(&line, "<>", false);
	if (!take_prefix(&line, "> "))
		return false;

	size_t digits = take_while(&line, DIGITS, true).len;
	return digits >= 1 && digits <= 18 &&
	       (take_prefix(&line, " +") || take_prefix(&line, " -")) &&
	       take_while(&line, DIGITS, true).len == 4 && !line.len;
}

static bool take_signer(struct span *text, const char *prefix, struct signable *out)
{
	struct span line, name, email;

	return take_line(text, prefix, &line) && split_ident(line, &name, &email) &&
	       copy(out->name, sizeof(out->name), name) &&
	       copy(out->email, sizeof(out->email), email);
}

/* Another reader may match a header by its start alone, so no name may start like these. */
static bool is_reserved(struct span name)
{
	static const char *const reserved[] = { "tree",   "parent", "author", "committer",
		                                "object", "type",   "tag",    "gpgsig" };

	for (size_t i = 0; i < ARRAY_LEN(reserved); i++)
		if (take_prefix(&name, reserved[i]))
			return true;
	return false;
}

/* Git adds `encoding` and `mergetag`, and an amended commit keeps those of other programs. */
static bool take_extra_header(struct span *text)
{
	struct span name = take_while(text, LETTERS DIGITS "-_:", true), value;

	if (!name.len || is_reserved(name) || !take_line(text, " ", &value))
		return false;
	while (take_line(text, " ", &value))
		continue;
	return true;
}

/*
 * Receive-pack takes any signed text for a push certificate, whatever its headers, if all that
 * follows the first empty line is commands: "OLD NEW REF". None will do too, and it then acts on
 * unsigned commands beside the certificate, while it tells its hooks that the signature is good.
 */
static const char *check_message(struct span message)
{
	if (!message.len)
		return "its message is empty, so it could pass for a push certificate; give it one";
	for (int i = 0; i < 2; i++)
		if (take_while(&message, DIGITS "abcdefABCDEF", true).len < 40 ||
		    !take_prefix(&message, " "))
			return NULL;
	return "its message starts with two object ids, so it could pass for a push certificate; "
	       "put a word before them";
}

static const char *parse_commit(struct span text, struct span tree, struct signable *out)
{
	struct span line, name, email;

	if (!is_object_id(tree))
		return "the commit's tree is not valid";
	while (take_line(&text, "parent ", &line))
		if (line.len != tree.len || !is_object_id(line))
			return "the commit's parent is not valid";
	if (!take_line(&text, "author ", &line) || !split_ident(line, &name, &email))
		return "the commit's author is missing or not valid";
	if (!take_signer(&text, "committer ", out))
		return "the commit's committer is missing or not valid";
	while (!take_prefix(&text, "\n"))
		if (!take_extra_header(&text))
			return "the commit has a header that is repeated, misplaced or not valid";
	copy(out->object, sizeof(out->object), tree);
	line = text;
	copy(out->title, sizeof(out->title), take_while(&line, "\n", false));
	return check_message(text);
}

static const char *parse_tag(struct span text, struct span object, struct signable *out)
{
	struct span type, line;

	out->is_tag = true;
	if (!is_object_id(object) || !take_line(&text, "type ", &type) ||
	    !(span_is(type, "commit") || span_is(type, "tag") || span_is(type, "tree") ||
	      span_is(type, "blob")))
		return "the tag's object is not valid";
	if (!take_line(&text, "tag ", &line))
		return "the tag's name is missing or not valid";

	struct span name = take_while(&line, " \t\r", false);
	if (!name.len || line.len)
		return "the tag's name is missing or not valid";
	if (!take_signer(&text, "tagger ", out))
		return "the tag's tagger is missing or not valid";
	if (!take_prefix(&text, "\n"))
		return "the tag has a header that is repeated, misplaced or not valid";
	copy(out->object, sizeof(out->object), object);
	copy(out->title, sizeof(out->title), name);
	return check_message(text);
}

const char *signable_parse(const char *bytes, size_t len, struct signable *out)
{
	struct span text = { .at = bytes, .len = len }, id;

	*out = (struct signable){ 0 };
	if (len > SIGNABLE_SIZE_MAX)
		return "it is larger than 1 MiB";
	if (len && memchr(bytes, '\0', len))
		return "it has a NUL byte, so it is no commit or tag";
	if (take_line(&text, "tree ", &id))
		return parse_commit(text, id, out);
	if (take_line(&text, "object ", &id))
		return parse_tag(text, id, out);
	if (take_prefix(&text, "certificate version "))
		return "it is a push certificate, and only commits and tags are signed";
	return "it is neither a commit nor a tag, and only those are signed";
}

/* Git drops these from both ends of a name or an address; newer versions keep the full stop. */
static bool is_dropped(char byte)
{
	return (unsigned char)byte <= ' ' || strchr(".,:;<>\"\\'", byte);
}

static struct span trimmed(const char *text)
{
	struct span span = { .at = text, .len = strlen(text) };

	while (span.len && is_dropped(*span.at))
		skip(&span, 1);
	while (span.len && is_dropped(span.at[span.len - 1]))
		span.len--;
	return span;
}

bool signable_same_ident(const char *own, const char *written)
{
	struct span a = trimmed(own), b = trimmed(written);

	return a.len && a.len == b.len && memcmp(a.at, b.at, a.len) == 0;
}
