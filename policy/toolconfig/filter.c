/* Judging one setting, whatever the format of its file. Pure; any byte may be a credential's. */
#include "policy/toolconfig/filter.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text/credential.h"
#include "base/text/redact.h"

#define CUT_PATH "/removed/"
#define PATTERN_MAX 256
/* A file may have any number of settings. Those past this many are dropped without a record. */
#define RECORDED_MAX 200
#define SWITCH_LENGTH_MAX 5 /* "false" */

/* Copy the next pattern of a list, and move past it. False at the end. */
static bool next_pattern(const char **list, char pattern[PATTERN_MAX])
{
	if (!*list || !*(*list += strspn(*list, " ")))
		return false;

	size_t len = strcspn(*list, " "), kept = len < PATTERN_MAX ? len : PATTERN_MAX - 1;
	*(char *)mempcpy(pattern, *list, kept) = '\0';
	*list += len;
	return true;
}

bool filter_lists(const char *list, const char *name, const char *value)
{
	for (char pattern[PATTERN_MAX]; next_pattern(&list, pattern);) {
		char *wanted = pattern;

		strsep(&wanted, "=");
		/* Most patterns differ in their first letter, and fnmatch() is slow to tell. */
		if (isalpha((unsigned char)*pattern) && (*pattern ^ *name) & ~0x20)
			continue;
		if (fnmatch(pattern, name, FNM_CASEFOLD) == 0 &&
		    (!wanted || fnmatch(wanted, value, FNM_CASEFOLD) == 0))
			return true;
	}
	return false;
}

bool filter_names_outright(const char *keep, const char *name)
{
	for (char pattern[PATTERN_MAX]; next_pattern(&keep, pattern);)
		if (!has_suffix(pattern, "*") && fnmatch(pattern, name, 0) == 0)
			return true;
	return false;
}

/* A key may be a URL with a login, or a token that was pasted into the wrong place. */
static bool name_holds_credential(const struct filter *filter, const char *name)
{
	const char *slashes = strstr(name, "//");
	const char *host = slashes ? slashes + 2 : "";

	/* Most names are plain words, and the full test would be a third of a copy's cost. */
	if (!slashes && !strpbrk(name, "0123456789@= "))
		return false;
	return (memchr(host, '@', strcspn(host, "/")) && !strstr(name, "ssh://git@")) ||
	       credential_in("", name, filter->token_prefixes);
}

/* Takes `reason`. */
static void record(struct filter *filter, const char *name, char *reason, bool expected)
{
	const char *shown = name_holds_credential(filter, name) ? "a setting" : name;
	bool known = filter->dropped.len >= (expected ? RECORDED_MAX / 2 : RECORDED_MAX);

	vec_each(other, &filter->dropped)
		known = known || (streq(other->name, shown) && streq(other->reason, reason));
	if (known)
		free(reason);
	else
		vec_push(&filter->dropped, (struct dropped_setting){ .name = xstrdup(shown),
		                                                     .reason = reason,
		                                                     .expected = expected });
}

void filter_record(struct filter *filter, const char *name, const char *reason)
{
	filter->withheld = true;
	record(filter, name, xstrdup(reason), filter_lists(filter->drop, name, ""));
}

static bool is_in_broken_table(const struct filter *filter, const char *name)
{
	vec_each(table, &filter->broken)
		if (skip_prefix(name, *table))
			return true;
	return false;
}

static void break_table(struct filter *filter, const char *name)
{
	if (filter->broken.len == RECORDED_MAX)
		return;
	for (const char *dot = name; filter->whole && (dot = strchr(dot, '.')); dot++) {
		auto_free char *table = xstrndup(name, (size_t)(dot - name));

		if (key_is_listed(table, filter->whole)) {
			vec_push(&filter->broken, xasprintf("%s.", table));
			return;
		}
	}
}

/* Take off the quotes and brackets, and put `separator` between the items of a list. */
static void make_plain(const char *value, char separator, char *plain)
{
	const char *start = plain;
	bool list = value[strspn(value, " \t")] == '[';
	char quote = '\0';

	for (; *value; value++) {
		bool at_start = plain == start || plain[-1] == separator;
		bool ends_item =
			strchr("\r\n", *value) || (list && !quote && strchr("[],", *value));

		if (quote ? *value == quote : at_start && strchr("\"'", *value))
			quote = (char)(quote ? '\0' : *value);
		else if (ends_item && !at_start)
			*plain++ = separator;
		else if (!ends_item && (!at_start || !isblank((unsigned char)*value)))
			*plain++ = *value;
	}
	while (plain > start && isspace((unsigned char)plain[-1]))
		plain--;
	*plain = '\0';
}

/* A table's name counts too, as in API_TOKEN = { value = "..." }. */
static const char *credential_at(const struct filter *filter, const char *name, const char *plain)
{
	if (name_holds_credential(filter, name))
		return "its name may hold a credential";
	if (streq(plain, "true") || streq(plain, "false"))
		return NULL;
	for (const char *part = name, *dot; (dot = strchr(part, '.')); part = dot + 1)
		if (strlen(plain) > SWITCH_LENGTH_MAX &&
		    name_suggests_secret(part, (size_t)(dot - part)))
			return "its name suggests a credential";
	return credential_in(name, plain, filter->token_prefixes);
}

static bool is_reference(const char *value)
{
	return skip_prefix(value, "${") && streq(value + strcspn(value, ":-}"), "}");
}

/* Why the setting stays out, or NULL. `plain` is room for a copy of `value`. */
static char *objection(struct filter *filter, const char *name, const char *value, char *plain,
                       bool *expected)
{
	bool outright = filter_names_outright(filter->keep, name);
	const char *reason = NULL;

	make_plain(value, ' ', plain);
	/* TOKEN=${NAME} holds no credential, and works if the user passes that variable in. */
	if (!outright && filter->check && is_reference(plain) &&
	    credential_at(filter, name, plain) && key_is_listed(name, filter->keep)) {
		*expected = true;
	} else if (!outright) {
		*expected = filter_lists(filter->drop, name, plain);
		if (*expected || filter_lists(filter->report, name, plain))
			reason = "the profile leaves it out";
		else if (!key_is_listed(name, filter->keep))
			reason = "no 'keep' line names it";
		else
			reason = credential_at(filter, name, plain);
	}
	filter->withheld = filter->withheld || reason;
	if (reason)
		return xstrdup(reason);
	make_plain(value, '\n', plain);
	return filter->check ? filter->check(filter, name, plain) : NULL;
}

/*
 * Without its mirror a program would fetch from the public registry, and perhaps another package
 * of the same name. So an address whose path holds a credential keeps its host, and fails there.
 */
static bool keep_host(struct filter *filter, const char *name, const char *value, struct buf *out)
{
	if (!strstr(value, "://") || !credential_at(filter, name, value))
		return false;

	auto_buf struct buf cut = { 0 };
	buf_reserve(&cut, strlen(value) * sizeof(CUT_PATH));
	for (const char *scheme; (scheme = strstr(value, "://"));) {
		const char *host = scheme + strlen("://");
		const char *path = host + strcspn(host, "/" URL_ENDS);
		bool has_path = path > host && *path == '/';

		buf_add(&cut, value, (size_t)(path - value));
		buf_puts(&cut, has_path ? CUT_PATH : "");
		value = path + (has_path ? strcspn(path, URL_ENDS) : 0);
	}
	buf_puts(&cut, value);

	auto_free char *plain = xcalloc(cut.len + 1, 1);
	bool expected = false;
	auto_free char *reason = objection(filter, name, cut.data, plain, &expected);
	if (!reason)
		buf_puts(out, cut.data);
	explicit_bzero(plain, cut.len);
	explicit_bzero(cut.data, cut.len);
	return !reason;
}

bool filter_setting(struct filter *filter, const char *name, const char *value, size_t len,
                    struct buf *out)
{
	auto_buf struct buf clean = { 0 };
	auto_free char *plain = xcalloc(len + 1, 1);
	bool expected = false;

	if (is_in_broken_table(filter, name))
		return false;
	/* The value only shrinks, so it never moves, and no copy is left on the heap. */
	buf_reserve(&clean, len + 1);

	bool parted = copy_value(value, len, &clean);
	char *reason = objection(filter, name, buf_str(&clean), plain, &expected);
	if (!reason && !parted)
		reason = xstrdup("the login in its address cannot be told from the rest");

	bool kept = !reason;
	filter->withheld = filter->withheld || clean.len < len;
	if (kept)
		buf_add(out, buf_str(&clean), clean.len);
	if (kept && clean.len < len)
		record(filter, name, xstrdup("only the login or query of its address is left out"),
		       true);
	if (!kept) {
		record(filter, name, reason, expected);
		kept = !expected && keep_host(filter, name, buf_str(&clean), out);
	}
	if (!kept && !expected)
		break_table(filter, name);
	explicit_bzero(clean.data, len);
	explicit_bzero(plain, len);
	return kept;
}

void filter_private_keys(char *text, struct filter *filter)
{
	static const char mark[] = "PRIVATE KEY";

	for (char *found = text; (found = strstr(found, mark));) {
		char *start = found, *end = strstr(found + strlen(mark), mark);

		while (start > text && start[-1] != '\n')
			start--;
		found += strlen(mark);
		if (!memmem(start, (size_t)(found - start), "-----BEGIN", 10))
			continue;
		found = end ? end + strcspn(end, "\n") : strchr(found, '\0');
		for (; start < found; start++)
			*start = *start == '\n' ? '\n' : ' ';
		filter->withheld = true;
		record(filter, "a private key", xstrdup("it is a credential"), true);
	}
}

bool filter_run(filter_fn *format, char *text, struct filter *filter, struct buf *out)
{
	size_t before = out->len;
	bool valid = format(text, filter, out);

	if (!valid || !filter->broken.len)
		return valid;
	buf_truncate(out, before);
	return format(text, filter, out);
}

void filter_free(struct filter *filter)
{
	vec_each(setting, &filter->dropped) {
		free(setting->name);
		free(setting->reason);
	}
	vec_each(table, &filter->broken)
		free((char *)*table);
	free(filter->dropped.at);
	free(filter->broken.at);
}
