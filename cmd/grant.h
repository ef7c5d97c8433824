/* The flags of a grant, for each subcommand that takes them. */
#pragma once

#include "cmd/cmd.h"
#include "run/grant/request.h"

/*
 * The request that the options --read, --write, --publish, --forward and --for name; with none of
 * the first four, the rule `host`, which may be NULL. Dies unless there is exactly one thing.
 */
struct grant_request grant_request_parse(const struct invocation *invocation, const char *host);
/* Whether one of those four is given, so that no operand is a host's rule. */
bool grant_has_flag(const struct invocation *invocation);

extern const struct command ask_command;
