/* Waiting for a change anywhere in a workspace. */
#pragma once

#include "base/mem.h"

/*
 * Return once something in `roots`, outside the folders `left_out`, may have changed at or after
 * `since_ns` on the real-time clock. Where changes cannot be watched for, that is at once.
 * The caller has SIGIO blocked, and descriptors to spare: each folder takes one while this waits.
 */
void await_change(const strings *roots, const strings *left_out, int64_t since_ns);
