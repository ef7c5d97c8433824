/* One line of a profile, or one flag, and the table rows that give it meaning. */
#pragma once

#include "policy/error.h"

struct policy;
struct setting;

enum key_traits {
	KEY_LIST = 1 << 0,      /* repeats add up; otherwise the last one counts */
	KEY_COMMAS = 1 << 1,    /* a value with no "://" may hold several, between commas */
	KEY_COMMAND = 1 << 2,   /* runs to the end of the line, and is not expanded */
	KEY_OPTIONAL = 1 << 3,  /* takes a leading "?" */
	KEY_PATH = 1 << 4,      /* "~" expands, and the value is made absolute */
	KEY_GLOB = 1 << 5,      /* a path that may hold wildcards */
	KEY_SENSITIVE = 1 << 6, /* a URL whose user and password are never shown */
};

/* One row drives the profile key, its flag, --help and explain. */
struct key {
	const char *name;
	const char *flag;     /* without the dashes; NULL if there is only --set */
	const char *argument; /* the value's name in --help */
	unsigned traits;
	/* Check the value and record it in the policy. */
	bool (*apply)(struct policy *, const struct setting *, struct error *);
	/* Does it take away from the policy so far? Such a line needs no trust. NULL: never. */
	bool (*tightens)(const struct policy *, const struct setting *, struct error *);
	const char *help;
	int variant;            /* for an `apply` that serves several keys */
	const char *flag_value; /* the flag takes no argument and sets this */
	const char *flag_help;  /* if the flag does less than the key */
};

struct section {
	const char *name;
	const struct key *keys; /* ends with a row whose name is NULL */
	bool named;             /* written [section NAME] */
};

/* Ends with a row whose name is NULL. */
extern const struct section sections[];

/* Settings, and the strings in them, live until exit. */
struct setting {
	const struct section *section;
	const char *section_name; /* the NAME of [section NAME] */
	const struct key *key;
	const char *value; /* expanded, and one item of a list, by the time `apply` sees it */
	const char *glob;  /* for KEY_GLOB: the pattern below `value`, or NULL */
	bool optional;
	/* From a flag of its own: ${} stays, and paths start at the current directory. */
	bool literal;
	struct origin from;
};

typedef VEC(struct setting) settings;

/* Record "section.key: message" at the setting's line, and return false. */
bool setting_fail(struct error *error, const struct setting *setting, const char *format, ...)
	PRINTF(3);
/* The index of the value in `choices`, which ends with NULL; or -1 and an error. */
int setting_choice(const struct setting *setting, const char *const *choices, struct error *error);
/* Set `*lifetime_ms` from a duration of a second or more. */
bool setting_lifetime(const struct setting *setting, int64_t *lifetime_ms, struct error *error);
/* Add the value to `*list`, which is NULL or what this function left there. */
bool setting_add_words(const struct setting *setting, const char **list, struct error *error);
/* Whether it sets the key `name` of the section whose table is `keys`. */
bool setting_is(const struct setting *setting, const struct key *keys, const char *name);
/* The value as it may be shown. The caller frees it. */
char *setting_text(const struct setting *setting);

/* The tightens() of a key that always does. */
bool always_tightens(const struct policy *policy, const struct setting *setting,
                     struct error *error);

/* Set the section from the text between brackets, or the key from its name. */
bool setting_find_section(struct setting *setting, const char *header, struct error *error);
bool setting_find_key(struct setting *setting, const char *name, struct error *error);
/* The closest of `names` to a misspelt `word`, or NULL if there are none. */
const char *nearest_name(const char *word, const strings *names);
