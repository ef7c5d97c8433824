/*
 * What passes between `sbx ask` and the monitor, through named pipes beside the run's exported
 * rules. A socket would not do: Landlock refuses a connection to one that was made outside.
 *
 * The asker makes a pipe for the replies, "ask.TOKEN", and closing that withdraws its question. It
 * writes one record of ASK_RECORD bytes to the pipe "ask". Each field ends with a NUL, and NULs
 * fill the rest. KIND is the flag of a grant.
 *
 *	"ask1" TOKEN KIND VALUE REASON
 *
 * Each reply has two fields, WORD and TEXT:
 *
 *	queued    the run's id; one of the next two follows
 *	granted   what the command may do
 *	refused   empty, since the cause could tell what the host has
 *	error     why nobody is asked
 */
#pragma once

#include "run/grant/request.h"

#define ASK_PIPE "ask"
/* The kernel never mixes a write of this size with another. */
#define ASK_RECORD PIPE_BUF
#define ASK_TOKEN_LEN 16
#define ASK_VALUE_MAX 3000
#define ASK_REASON_MAX 1000

struct ask_question {
	const char *token;            /* hexadecimal digits */
	struct grant_request request; /* with no duration, which is the owner's choice */
	const char *reason;
};

/* The fields must be within their limits. */
void ask_encode(const struct ask_question *question, char record[ASK_RECORD]);
/*
 * Pure. The question points into `record`. After a failure, `token` is still set if it is valid,
 * and else NULL.
 */
bool ask_decode(const char record[ASK_RECORD], struct ask_question *question);
/* Point to the first `count` fields, and return their length; 0 if they are not all there. */
size_t ask_fields(const char *bytes, size_t len, const char **fields, size_t count);

static inline bool ask_is_path(const struct grant_request *request)
{
	return request->kind == GRANT_READ || request->kind == GRANT_WRITE;
}
