/* Decoding the start of a gzip body, with a zlib that is loaded only by runs that may need it. */
#pragma once

#include "base/mem.h"

struct gunzip;

/* Before the gateway is confined. */
void gunzip_load(void);
/* NULL if there is no zlib. */
struct gunzip *gunzip_start(void);
/*
 * Append what these bytes decode to, until `out` is longer than `max`. False if they are malformed,
 * or follow the first member: servers differ on whether they read a second.
 */
bool gunzip_feed(struct gunzip *gunzip, const char *bytes, size_t len, struct buf *out, size_t max);
void gunzip_free(struct gunzip *gunzip);
