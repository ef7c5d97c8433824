/* Sockets in the sandbox's network namespace, made by init or by the monitor. */
#pragma once

#include "policy/net/address.h"

typedef int socket_fn(int domain, int type, int protocol);

/*
 * Monitor: `socket` is one from inside. From now on, inside_socket() calls `make`, which is the
 * back end's operation. Until then, and so in init, its sockets are local.
 */
void inside_locate(int socket, socket_fn *make);
/* That operation for a namespace of the host's kernel: the one that holds the located socket. */
int namespace_socket(int domain, int type, int protocol);
/* Non-blocking and close-on-exec. Failures set errno. */
int inside_socket(int domain, int type, int protocol);
/* How often an address had no route there. The kernel keeps no record of which. */
unsigned long inside_count_unrouted(void);
/* Bind a new socket, and listen if it is a stream. Closes it on failure; passes -1 through. */
int socket_serve(int fd, const struct address *address, uint16_t port);
