/* The first phase of a connection to a name: see what the client speaks, and check it. */
#pragma once

#include "net/conn.h"

bool opening_step(struct conn *conn);
