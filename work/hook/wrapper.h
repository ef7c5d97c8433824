/* The shell script that stands in for each hook. */
#pragma once

#include "base/mem.h"

#define WRAPPER_HEADER "#!/bin/sh\n# sbx-hooks 1\n"

/* `sbx` is the executable's path. The caller frees the text. */
char *wrapper_text(const char *sbx, const strings *options);
