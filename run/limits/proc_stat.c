/* Parsing /proc/PID/stat. Pure; distrusts the process's name. */
#include "run/limits/proc_stat.h"

bool proc_stat_parse(const char *text, int64_t fields[STAT_FIELDS])
{
	/* The name, in brackets, is the process's own choice; the state follows it. */
	char *at = strrchr(text, ')');

	if (!at || strlen(at) < 3)
		return false;
	at += 3;
	for (int i = STAT_PARENT; i < STAT_FIELDS; i++)
		fields[i] = strtoll(at, &at, 10);
	return true;
}
