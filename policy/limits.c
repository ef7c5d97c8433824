/* The [limits] section. Pure. */
#include "policy/limits.h"

#include "base/text/units.h"
#include "policy.h"

/* The kernel has no more process ids than this. */
#define PROCESSES_MAX 4194303

static bool parse_count(const char *text, uint64_t *count)
{
	*count = strtoull(text, NULL, 10);
	return !text[strspn(text, "0123456789")] && *count && *count <= PROCESSES_MAX;
}

static const struct form {
	bool (*parse)(const char *, uint64_t *);
	const char *description;
	uint64_t least; /* what sbx itself needs, and far below any use */
} forms[LIMIT_KINDS] = {
	[LIMIT_TIMEOUT] = { parse_duration, DURATION_FORM },
	[LIMIT_MEMORY] = { parse_size, SIZE_FORM, 4 << 20 },
	[LIMIT_PROCESSES] = { parse_count, "a whole number from 1 to 4194303" },
	[LIMIT_CPU_TIME] = { parse_duration, DURATION_FORM },
	[LIMIT_FILE_SIZE] = { parse_size, SIZE_FORM },
	[LIMIT_TMP_SIZE] = { parse_size, SIZE_FORM, 256 << 10 },
	[LIMIT_UPLOAD] = { parse_size, SIZE_FORM },
};

static bool read_amount(const struct setting *setting, uint64_t *amount, struct error *error)
{
	const struct form *form = &forms[setting->key - limit_keys];

	*amount = 0;
	if (strcasecmp(setting->value, "none") == 0)
		return true;
	if (!form->parse(setting->value, amount))
		return setting_fail(error, setting, "'%.200s' is not valid; give %s, or none",
		                    setting->value, form->description);
	if (*amount < form->least)
		return setting_fail(error, setting,
		                    "'%s' is too small to start a sandbox; give at least %s",
		                    setting->value, size_text(form->least).text);
	return true;
}

static bool set_limit(struct policy *policy, const struct setting *setting, struct error *error)
{
	struct limit *limit = &policy->limits[setting->key - limit_keys];

	*limit = (struct limit){ .text = setting->value, .from = setting->from };
	return read_amount(setting, &limit->amount, error);
}

static bool is_lower(const struct policy *policy, const struct setting *setting,
                     struct error *error)
{
	uint64_t old = policy->limits[setting->key - limit_keys].amount;
	uint64_t amount;

	return read_amount(setting, &amount, error) && (!old || (amount && amount <= old));
}

const struct key limit_keys[] = {
	[LIMIT_TIMEOUT] = { "timeout", "timeout", "DURATION", 0, set_limit, is_lower,
	                    "end the run after this long, with status 124" },
	[LIMIT_MEMORY] = { "memory", "memory", "SIZE", 0, set_limit, is_lower,
	                   "bound the memory of all its processes together" },
	[LIMIT_PROCESSES] = { "processes", "processes", "NUMBER", 0, set_limit, is_lower,
	                      "bound its processes and threads" },
	[LIMIT_CPU_TIME] = { "cpu-time", NULL, "DURATION", 0, set_limit, is_lower,
	                     "bound the processor time of all its processes together" },
	[LIMIT_FILE_SIZE] = { "file-size", NULL, "SIZE", 0, set_limit, is_lower,
	                      "bound each file that it writes" },
	[LIMIT_TMP_SIZE] = { "tmp-size", NULL, "SIZE", 0, set_limit, is_lower,
	                     "bound /tmp and the other private folders together" },
	[LIMIT_UPLOAD] = { "upload", NULL, "SIZE", 0, set_limit, is_lower,
	                   "bound the bytes that leave through the gateway" },
	{ 0 },
};
