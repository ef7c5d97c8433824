/* The login process: the only one that opens credential files. */
#pragma once

#include "net/login/store.h"

/* A bit for each login that exists, and for each that is in a file of the host's. */
struct login_survey {
	uint32_t present, of_host;
};

/*
 * In a fresh child of the monitor. On `control` it first writes a login_survey. At the monitor's
 * first byte it writes the local files, and answers with a byte. Then it serves the gateway until
 * that has gone, and last writes a message for the user about each login that was logged out of.
 */
NORETURN void login_main(const logins *all, struct login_store *stores, int control, int gateway);
