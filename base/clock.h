/* The monotonic clock. */
#pragma once

#include "base/common.h"

/* Milliseconds since some fixed moment. */
int64_t now_ms(void);
/* The clock of grants, which goes on while the machine sleeps. */
int64_t boot_ms(void);
