/* The monitor's hold on the login process. */
#pragma once

#include "policy.h"

/*
 * With the secrets read: start it, and add the rules of the logins that exist. `net` keeps only the
 * logins that this run relays. Returns the gateway's socket to it, or -1 if there are none.
 */
int login_child_start(const struct policy *policy, struct net_policy *net);
/* The same effect on `net`, for a process that starts no sandbox: it reads the files itself. */
void logins_predict(const struct policy *policy, struct net_policy *net);
/* Have it write the files with stand-ins, and wait for that. The second dies on failure. */
void login_child_show(void);
void login_child_await(void);
/* After the gateway has ended. */
void login_child_finish(void);
/* With net.mode = host: name the logins that the command goes without. */
void logins_note_left_out(const struct policy *policy);
