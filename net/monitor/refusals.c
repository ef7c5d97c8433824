/* The closing summary: each refusal once, with a count and its fix. Runs in the monitor. */
#include "net/monitor/refusals.h"

#include "base/err.h"
#include "net/monitor/advice.h"

#define KEPT_MAX 1000
#define SHOWN_MAX 25
/* A longer list has one line for each refusal. */
#define EXPLAINED_MAX 5
#define PATHS_A_HOST 3

struct entry {
	char *what, *why;
	char *name;        /* of a host that no rule allows, if it was refused at its look-up */
	const char *opens; /* what the flag in `why` opens, unless it is that one request */
	bool failed;
	unsigned long count;
};

static VEC(struct entry *) entries;
static struct strmap by_text, paths_by_host;
static unsigned long dropped;

static char *describe(const struct net_event *event)
{
	struct endpoint_text host = endpoint_text(&event->to, 0);

	if (event->kind == NET_PUSH)
		return xasprintf("a push%s%s", *event->path ? " of " : "", event->path);
	if (!*event->method)
		return xstrdup(host.text);
	return xasprintf("%s %s%s", event->method, host.text, event->path);
}

static bool is_unlisted_name(const struct net_event *event)
{
	return !event->to.port && streq(event->fix_key, "allow");
}

static char *explain(const struct net_event *event)
{
	if (!*event->fix_key || is_unlisted_name(event))
		return xstrdup(event->why);

	auto_free char *flag = fix_flag(event->fix_key, event->fix);
	return xasprintf("%s; allow it with %s", event->why, flag);
}

/* One host's many paths must not crowd out the other hosts. */
static bool has_enough_paths(const struct net_event *event)
{
	void **slot = strmap_put(&paths_by_host, event->to.host);
	unsigned *paths = *slot ? *slot : (*slot = xcalloc(1, sizeof(*paths)));

	return ++*paths > PATHS_A_HOST;
}

static struct entry *find(const char *what, const char *why, bool create)
{
	auto_free char *key = xasprintf("%s\n%s", what, why);
	struct entry *entry = strmap_get(&by_text, key);

	if (entry || !create)
		return entry;
	entry = *strmap_put(&by_text, key) = xcalloc(1, sizeof(*entry));
	*entry = (struct entry){ .what = xstrdup(what), .why = xstrdup(why) };
	return *vec_push(&entries, entry);
}

void refusals_add(const struct net_event *event)
{
	if (event->verdict == NET_ALLOWED)
		return;

	auto_free char *what = describe(event);
	auto_free char *why = explain(event);
	struct entry *entry = find(what, why, false);
	bool room = entries.len < KEPT_MAX;
	if (!entry && room && *event->method && has_enough_paths(event)) {
		auto_free char *others =
			xasprintf("other %s to %s", event->kind == NET_PUSH ? "pushes" : "requests",
		                  endpoint_text(&event->to, 0).text);

		entry = find(others, event->why, true);
	} else if (!entry && room) {
		entry = find(what, why, true);
	}
	if (!entry) {
		dropped++;
		return;
	}
	if (is_unlisted_name(event) && !entry->name)
		entry->name = xstrdup(event->to.host);
	else if (*event->fix_key && !is_unlisted_name(event) && !strstr(event->fix, "://"))
		entry->opens = fix_opens(event->fix_key, event->fix);
	entry->failed = event->verdict == NET_FAILED;
	entry->count++;
}

void refusals_add_unrouted(unsigned long count)
{
	if (count)
		find("an address", "no rule names it; allow it with --allow ADDRESS:PORT", true)
			->count = count;
}

static void print_entry(const struct entry *entry)
{
	bool for_web = false;
	auto_free char *advice = entry->name ? advice_for_name(entry->name, &for_web) : NULL;
	auto_free char *whole = for_web ? fix_flag("allow", entry->name) : NULL;

	note("%s %s (%lu time%s): %s%s%s", entry->failed ? "could not reach" : "refused",
	     entry->what, entry->count, entry->count == 1 ? "" : "s", entry->why,
	     advice ? "; " : "", advice ? advice : "");
	if (entries.len > EXPLAINED_MAX)
		return;
	if (entry->opens)
		note("  that opens %s", entry->opens);
	if (whole)
		note("  or, for all traffic to its ports 80 and 443, uploads and pushes too: %s",
		     whole);
}

void refusals_print(void)
{
	vec_each(at, &entries) {
		const struct entry *entry = *at;

		if (at - entries.at >= SHOWN_MAX)
			dropped += entry->count;
		else
			print_entry(entry);
	}
	if (dropped)
		note("refused or could not reach %lu more", dropped);
}
