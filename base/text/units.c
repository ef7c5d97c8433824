/* Sizes and durations. Pure. */
#include "base/text/units.h"

#include <ctype.h>

#define SIZE_LIMIT ((double)(1ULL << 50))
#define DURATION_LIMIT (366 * 86400e3)

/* Digits with an optional fraction: strtod() would also take signs, exponents and "inf". */
static bool take_number(const char **text, double *number)
{
	const char *at = *text;
	double digits = 0, scale = 1;

	if (!isdigit((unsigned char)*at))
		return false;
	while (isdigit((unsigned char)*at))
		digits = digits * 10 + (*at++ - '0');
	if (at[0] == '.' && isdigit((unsigned char)at[1])) {
		for (at++; isdigit((unsigned char)*at); at++) {
			digits = digits * 10 + (*at - '0');
			scale *= 10;
		}
	}
	*number = digits / scale;
	*text = at + strspn(at, " ");
	return true;
}

static bool round_within(double number, double limit, uint64_t *whole)
{
	if (!(number >= 1 && number <= limit))
		return false;
	*whole = (uint64_t)(number + 0.25);
	return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char letters[] = "KMGT";
	double number;

	if (!take_number(&text, &number))
		return false;

	const char *unit = *text ? strchr(letters, toupper((unsigned char)*text)) : NULL;
	if (unit) {
		number *= (double)(1ULL << (10 * (unit - letters + 1)));
		text += 1 + (text[1] == 'i');
	}
	return (!*text || strcasecmp(text, "B") == 0) && round_within(number, SIZE_LIMIT, bytes);
}

static const struct time_unit {
	const char *name;
	uint64_t ms;
} time_units[] = {
	{ "ms", 1 }, { "s", 1000 }, { "m", 60000 }, { "h", 3600000 }, { "d", 86400000 }
};

static uint64_t take_time_unit(const char **text)
{
	for (size_t i = 0; i < ARRAY_LEN(time_units); i++) {
		const char *rest = skip_prefix(*text, time_units[i].name);

		if (rest) {
			*text = rest + strspn(rest, " ");
			return time_units[i].ms;
		}
	}
	return 0;
}

bool parse_duration(const char *text, uint64_t *ms)
{
	double total = 0, number;

	for (bool first = true; first || *text; first = false) {
		if (!take_number(&text, &number))
			return false;

		uint64_t unit = first && !*text ? 1000 : take_time_unit(&text);
		if (!unit)
			return false;
		total += number * (double)unit;
	}
	return round_within(total, DURATION_LIMIT, ms);
}

struct amount_text size_text(uint64_t bytes)
{
	struct amount_text out;
	double number = (double)bytes;
	const char *unit = "BKMGT";

	for (; number >= 1024 && unit[1]; unit++)
		number /= 1024;
	snprintf(out.text, sizeof(out.text), "%.*f%c", number < 10 && *unit != 'B', number, *unit);
	return out;
}

struct amount_text duration_text(uint64_t ms)
{
	struct amount_text out;
	size_t unit = ARRAY_LEN(time_units) - 1;

	while (unit && ms < time_units[unit].ms)
		unit--;

	const struct time_unit *large = &time_units[unit], *small = large - (unit > 0);
	unsigned long long whole = ms / large->ms, rest = ms % large->ms / small->ms;
	if (unit == 1 && rest >= 100)
		snprintf(out.text, sizeof(out.text), "%llu.%llus", whole % 60, rest % 1000 / 100);
	else if (unit > 1 && rest)
		snprintf(out.text, sizeof(out.text), "%llu%s%llu%s", whole, large->name, rest,
		         small->name);
	else
		snprintf(out.text, sizeof(out.text), "%llu%s", whole, large->name);
	return out;
}
