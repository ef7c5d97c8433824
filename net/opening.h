/* The first phase of a connection to a name: see what the client speaks, and check it. */
#pragma once

#include "net/conn.h"

bool opening_step(struct conn *conn);
/* Record that an inspected TLS connection carried a request, or that its client left without one.
 */
void opening_note_trust(const struct endpoint *to, bool trusted);
/* Report the hosts whose clients always left. */
void opening_report_distrust(void);
