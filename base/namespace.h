/* Doing one thing in a sandbox's namespace, from outside it. */
#pragma once

#include "base/common.h"

/*
 * Call `fn` in the namespace that is open as `space`, with every capability there, and return its
 * result, or -1. It shares the caller's memory, descriptors and errno, and has a small stack.
 */
int namespace_visit(int space, int (*fn)(void *), void *data);
