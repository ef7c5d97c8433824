/* Capabilities. */
#pragma once

/* Give up every capability, with no way to regain one, even as root. Dies on failure. */
void caps_drop(void);
