/* The start of a push, as git's receive-pack reads it (gitprotocol-pack(5)), and its refusal. No
 * I/O. */
#pragma once

#include "net/event.h"
#include "net/wire/tls_hello.h"
#include "policy/git/push.h"

#define PUSH_START_MAX (1 << 20) /* bytes before the pack */
#define PUSH_COMMANDS_MAX 1000
#define PUSH_OPTIONS_MAX 100

struct push_command {
	char old_id[65], new_id[65];
	char *ref;
};

struct push_request {
	size_t size;         /* of all before the pack */
	const char *problem; /* after PARSE_BAD */
	/* None in git's probe, or when it has nothing to push. Then pass on only `size` bytes. */
	VEC(struct push_command) commands;
	size_t options;
	bool report, side_band, has_options, sha256; /* the client's capabilities */
	bool certified;                              /* the commands came in a push certificate */
};

/*
 * Read `bytes`, which are all of the stream so far, without HTTP's codings. PARSE_MORE never comes
 * with more than PUSH_START_MAX. `request` starts as { 0 }, may be used again, and must be freed.
 */
enum parse push_parse(const char *bytes, size_t len, struct push_request *request);
void push_request_free(struct push_request *request);
#define auto_push __attribute__((cleanup(push_request_free)))

/* After PARSE_DONE: do the rules allow every command? */
bool push_allowed(const struct push_policy *push, const struct push_request *request);
/*
 * Append the server's whole answer to a push that is not allowed, or that was PARSE_BAD. Git reads
 * it only when it has sent its pack, so discard that first. Over HTTP it is the body of a 200 with
 * the type application/x-git-receive-pack-result.
 */
void push_refusal(const struct push_policy *push, const struct push_request *request,
                  struct buf *out);
/* How many events tell of the push, allowed, refused or PARSE_BAD; and one of them, less its `to`.
 */
size_t push_event_count(const struct push_request *request);
struct net_event push_event(const struct push_policy *push, const struct push_request *request,
                            size_t index);
