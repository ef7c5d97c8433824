/* What init and the monitor send to the gateway: one message each, with up to three sockets. */
#pragma once

#include "base/common.h"

#define SECRET_MAX 16384
#define GATEWAY_FDS_MAX 3

enum gateway_message_kind {
	GATEWAY_RESOLVER,  /* its UDP socket and its TCP listener */
	GATEWAY_LISTENER,  /* for the virtual addresses, on port `number`; `id` too, or 0 for all */
	GATEWAY_FORWARD,   /* listeners for the forward whose inside port is `id` */
	GATEWAY_PUBLISHED, /* a client from the host, and fresh sockets inside to reach port `id` */
	GATEWAY_FORWARDED, /* a client of a granted forward, for the host's port `id` */
	GATEWAY_DIALLED,   /* a connection that was meant for the address in `text` and port `id` */
	GATEWAY_QUERIES,   /* a socket whose messages are look-ups */
	GATEWAY_GRANT,     /* the rule in `text`, for `number` milliseconds */
	GATEWAY_HOLD,      /* ask about unlisted hosts, waiting `number` milliseconds; 0 stops */
	GATEWAY_ANSWER,    /* to question `id`: yes if `number` is not 0 */
	GATEWAY_UPLOAD_CAP, /* `number` bytes */
	GATEWAY_SECRET,     /* secret `id` is now `text`, if any; `number` is its lasts_ms */
	GATEWAY_FINISH,     /* deliver what is left for up to `number` milliseconds, and exit */
};

struct gateway_message {
	enum gateway_message_kind kind;
	uint32_t id;
	int64_t number;
	size_t count;
	int fds[GATEWAY_FDS_MAX];
};

/* `text` may be NULL. Closes the sockets, whether or not they could be sent. */
bool gateway_message_send(int channel, struct gateway_message *message, const char *text);
/* False at the end of the channel, or with errno EAGAIN if nothing is there yet. */
bool gateway_message_receive(int channel, struct gateway_message *message,
                             char text[SECRET_MAX + 1]);
void gateway_message_close(struct gateway_message *message);
