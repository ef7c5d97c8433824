/* Finding a setting's row in the key table, and errors that name where it was written. Pure. */
#include "policy/profile/setting.h"

#include <ctype.h>

#include "base/text/units.h"

#define NAME_COMPARED_MAX 40

bool setting_fail(struct error *error, const struct setting *setting, const char *format, ...)
{
	auto_buf struct buf text = { 0 };
	va_list args;

	if (!setting->literal)
		buf_printf(&text, "%s.%s: ", setting->section->name, setting->key->name);
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	return origin_fail(error, &setting->from, "%s", buf_str(&text));
}

int setting_choice(const struct setting *setting, const char *const *choices, struct error *error)
{
	auto_buf struct buf list = { 0 };

	for (int i = 0; choices[i]; i++)
		if (strcasecmp(setting->value, choices[i]) == 0)
			return i;
	for (int i = 0; choices[i]; i++)
		buf_printf(&list, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
	setting_fail(error, setting, "'%.200s' is not valid; use %s", setting->value,
	             buf_str(&list));
	return -1;
}

char *setting_text(const struct setting *setting)
{
	const char *value = setting->value, *at = strrchr(value, '@');
	const char *scheme = strstr(value, "://");

	if (setting->glob)
		return xasprintf("%s/%s", streq(value, "/") ? "" : value, setting->glob);
	if (!(setting->key->traits & KEY_SENSITIVE) || !at)
		return xstrdup(value);
	return xasprintf("%.*s***%s", scheme && scheme < at ? (int)(scheme - value) + 3 : 0, value,
	                 at);
}

bool setting_lifetime(const struct setting *setting, int64_t *lifetime_ms, struct error *error)
{
	uint64_t ms;

	if (!parse_duration(setting->value, &ms) || ms < 1000)
		return setting_fail(error, setting,
		                    "'%s' is not " DURATION_FORM ", of a second or more",
		                    setting->value);
	*lifetime_ms = (int64_t)ms;
	return true;
}

bool setting_add_words(const struct setting *setting, const char **list, struct error *error)
{
	if (strchr(setting->value, ',') || strchr(setting->value, '\t'))
		return setting_fail(error, setting,
		                    "'%.200s' is not valid; put only spaces between the names",
		                    setting->value);

	size_t len = *list ? strlen(*list) : 0;
	const char *space = *list ? " " : "";
	char *longer = xreallocarray((char *)*list, len + strlen(setting->value) + 2, 1);

	stpcpy(stpcpy(longer + len, space), setting->value);
	*list = longer;
	return true;
}

bool setting_is(const struct setting *setting, const struct key *keys, const char *name)
{
	return setting->section->keys == keys && *setting->key->name == *name &&
	       streq(setting->key->name, name);
}

bool always_tightens(UNUSED const struct policy *policy, UNUSED const struct setting *setting,
                     UNUSED struct error *error)
{
	return true;
}

/* The edit distance between the first NAME_COMPARED_MAX letters of each. */
static size_t distance(const char *a, const char *b)
{
	size_t row[NAME_COMPARED_MAX + 1], len = strnlen(b, NAME_COMPARED_MAX);

	for (size_t j = 0; j <= len; j++)
		row[j] = j;
	for (size_t i = 0; a[i] && i < NAME_COMPARED_MAX; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= len; j++) {
			size_t changed = diagonal + (tolower((unsigned char)a[i]) != b[j - 1]);
			size_t gap = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;

			diagonal = row[j];
			row[j] = changed < gap ? changed : gap;
		}
	}
	return row[len];
}

const char *nearest_name(const char *word, const strings *names)
{
	const char *best = NULL;

	vec_each(name, names)
		if (!best || distance(word, *name) < distance(word, best))
			best = *name;
	return best;
}

bool setting_find_section(struct setting *setting, const char *header, struct error *error)
{
	size_t len = strcspn(header, " \t");
	auto_free char *word = xstrndup(header, len);
	const char *name = header + len + strspn(header + len, " \t");
	const struct section *section = sections;

	while (section->name && strcasecmp(section->name, word) != 0)
		section++;
	if (!section->name) {
		strings names = { 0 };

		for (section = sections; section->name; section++)
			vec_push(&names, section->name);
		return origin_fail(error, &setting->from,
		                   "unknown section [%.200s]; did you mean [%s]?", header,
		                   nearest_name(word, &names));
	}
	if (section->named != (*name != '\0'))
		return origin_fail(error, &setting->from, "[%.200s] is not valid; write [%s%s]",
		                   header, section->name, section->named ? " NAME" : "");
	setting->section = section;
	setting->section_name = *name ? xstrdup(name) : NULL;
	return true;
}

static const struct key *key_in(const struct section *section, const char *name)
{
	for (const struct key *key = section->keys; key->name; key++)
		if (*key->name == tolower((unsigned char)*name) && strcasecmp(key->name, name) == 0)
			return key;
	return NULL;
}

bool setting_find_key(struct setting *setting, const char *name, struct error *error)
{
	strings names = { 0 };

	setting->key = setting->section ? key_in(setting->section, name) : NULL;
	if (setting->key)
		return true;
	for (const struct section *section = sections; section->name; section++)
		if (key_in(section, name))
			return origin_fail(error, &setting->from, "the key '%s' belongs under [%s]",
			                   name, section->name);
	if (!setting->section)
		return origin_fail(error, &setting->from,
		                   "'%.200s' is outside any section; start with one, such as [fs]",
		                   name);
	for (const struct key *key = setting->section->keys; key->name; key++)
		vec_push(&names, key->name);
	return origin_fail(error, &setting->from,
	                   "unknown key '%.200s' in [%s]; did you mean '%s'?", name,
	                   setting->section->name, nearest_name(name, &names));
}
