/* Showing long output a page at a time. */
#pragma once

#include "work/review/store.h"

/* Send standard output through $PAGER, or less, until pager_finish(). */
void pager_start(const struct review *review);
/* Wait for the reader. Does nothing if there is no pager. */
void pager_finish(void);
