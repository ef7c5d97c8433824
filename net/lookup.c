/*
 * One thread for each name that is being looked up, so that a slow one holds up no other. Runs in
 * the gateway; the threads touch nothing but their own `struct lookup`.
 */
#include "net/lookup.h"

#include <pthread.h>

#include "base/fd.h"
#include "base/loop.h"
#include "net/reactor.h"

#define THREADS_MAX 512
#define HOSTS_MAX 100000
#define STACK_SIZE ((size_t)512 * 1024)
/* Long enough to serve a burst of connections, and shorter than any record's lifetime in use. */
#define REMEMBER_MS 2000

struct lookup {
	char *host;
	bool running;
	int64_t stale_at;
	struct addresses found;
	LIST_HEAD(, lookup_wait) waits;
};

static struct strmap lookups;
static int finished[2] = { -1, -1 }; /* carries pointers to look-ups */
static size_t threads;

static void *work(void *data)
{
	struct lookup *lookup = data;

	resolve(lookup->host, &lookup->found);
	write_all(finished[1], &lookup, sizeof(lookup));
	return NULL;
}

static void tell_waits(struct lookup *lookup)
{
	for (struct lookup_wait *wait; (wait = LIST_FIRST(&lookup->waits));) {
		lookup_cancel(wait);
		wait->fn(wait->data, &lookup->found);
	}
}

static void on_finished(UNUSED void *data, UNUSED uint32_t events)
{
	struct lookup *lookup;

	if (read(finished[0], &lookup, sizeof(lookup)) != sizeof(lookup))
		return;
	threads--;
	lookup->running = false;
	lookup->stale_at = lookup->found.len ? now_ms() + REMEMBER_MS : 0;
	tell_waits(lookup);
}

static bool start_thread(struct lookup *lookup)
{
	static struct watch watch = { on_finished };
	pthread_attr_t attributes;
	pthread_t thread;

	if (finished[0] < 0 &&
	    (pipe2(finished, O_CLOEXEC) < 0 || !reactor_watch(finished[0], &watch, EPOLLIN)))
		return false;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	lookup->running =
		threads < THREADS_MAX && !pthread_create(&thread, &attributes, work, lookup);
	pthread_attr_destroy(&attributes);
	threads += lookup->running;
	return lookup->running;
}

void lookup_start(const char *host, struct lookup_wait *wait)
{
	struct lookup *lookup = strmap_get(&lookups, host);

	if (!lookup && lookups.len == HOSTS_MAX) {
		wait->fn(wait->data,
		         &(struct addresses){ .problem = "the run has dialled too many hosts" });
		return;
	}
	if (!lookup) {
		lookup = *strmap_put(&lookups, host) = xcalloc(1, sizeof(*lookup));
		lookup->host = xstrdup(host);
	}
	wait->waiting = true;
	LIST_INSERT_HEAD(&lookup->waits, wait, link);
	if (!lookup->running && now_ms() >= lookup->stale_at && !start_thread(lookup))
		lookup->found = (struct addresses){ .problem = "too many look-ups are under way" };
	if (!lookup->running)
		tell_waits(lookup);
}

void lookup_cancel(struct lookup_wait *wait)
{
	if (wait->waiting)
		LIST_REMOVE(wait, link);
	wait->waiting = false;
}
