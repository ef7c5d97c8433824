/* The records of all the user's runs, as they are written, also of runs that start later. */
#pragma once

#include "state/receipt_read.h"

/* Each returns or takes the listener's own data for one run. */
struct feed_listener {
	/* The receipt stays open, at the same address, until `end` has returned. */
	void *(*begin)(const struct receipt_reader *receipt);
	void (*record)(void *run, const json_t *record);
	void (*end)(void *run);
};

/* Begin each live run, passing over its earlier records, and join the event loop. */
void feed_start(const struct feed_listener *listener);
