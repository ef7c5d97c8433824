/* Publishing a port only while a server inside listens on it: `publish = auto`, and `?PORT`. */
#pragma once

#include "policy/net/keys.h"

/* Once sockets can be made inside. `run_id` is for the fix of a busy port. */
void servers_follow(const struct net_policy *net, const char *run_id);
/* Publish every server, at least until `ends` by boot_ms(), and call `expired` then. */
void servers_publish_all(int64_t ends, void (*expired)(void));
bool servers_all_published(void);
/* `fd` is an eventfd that is written to at each listen() inside, so polling can stop. */
void servers_hear(int fd);
/* Stop, and say what had to wait for a full-screen program to end. */
void servers_end(void);
