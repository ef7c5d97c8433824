/*
 * Reading the commands of a push. Pure; distrusts every byte. It accepts only what git's send-pack
 * writes, which is less than receive-pack reads, so that no server can find another command there.
 */
#include "net/wire/push.h"

#include <stdio.h>

#define PACKET_MAX 65520
#define HEX "0123456789abcdef"
#define SIGNATURE "-----BEGIN "
#define REFUSED_WHOLE "nothing was pushed, since another ref was refused"

enum place {
	AT_START, /* where shallow lines may come */
	IN_COMMANDS,
	AT_CERT,
	IN_CERT_HEADER,
	IN_CERT_COMMANDS,
	IN_CERT_SIGNATURE,
	AFTER_CERT,
	IN_OPTIONS,
	AT_PACK,
};

static void read_capabilities(char *list, struct push_request *request)
{
	for (const char *word; (word = strsep(&list, " "));) {
		request->report |= streq(word, "report-status") || streq(word, "report-status-v2");
		request->side_band |= streq(word, "side-band-64k");
		request->has_options |= streq(word, "push-options");
		request->sha256 |= streq(word, "object-format=sha256");
	}
}

/* These return NULL or the problem. "OLD NEW REF" */
static const char *add_command(const char *line, struct push_request *request)
{
	size_t len = request->sha256 ? 64 : 40;
	struct push_command command = { 0 };

	if (strspn(line, HEX) != len || line[len] != ' ' || strspn(line + len + 1, HEX) != len ||
	    line[2 * len + 1] != ' ')
		return "a command does not start with two object ids";

	const char *ref = line + 2 * len + 2;
	for (const char *at = ref; *at; at++)
		if ((unsigned char)*at <= ' ' || *at == 0x7f)
			return "a ref's name holds a blank or a control character";
	if (!*ref || strlen(ref) > PATH_MAX)
		return "a ref's name is empty or too long";
	if (request->commands.len == PUSH_COMMANDS_MAX)
		return "it has more than 1000 refs";
	memcpy(command.old_id, line, len);
	memcpy(command.new_id, line + len + 1, len);
	command.ref = xstrdup(ref);
	vec_push(&request->commands, command);
	return NULL;
}

/* Only the first line after the shallow ones has capabilities, after a NUL. */
static const char *read_first(char *line, size_t len, enum place *place,
                              struct push_request *request)
{
	const char *shallow = skip_prefix(line, "shallow ");
	size_t text_len = strlen(line);

	if (shallow) {
		size_t digits = strspn(shallow, HEX);

		return (digits == 40 || digits == 64) && shallow + digits == line + len
		               ? NULL
		               : "a shallow line has no object id";
	}
	if (text_len < len) {
		char *list = line + text_len + 1;

		if (list + strcspn(list, "\t\r\n") != line + len)
			return "its capabilities hold a control character";
		/* The server ignores the value, and would read options that were not counted. */
		if (strstr(list, "push-options="))
			return "its capabilities give push-options a value";
		read_capabilities(list, request);
	}
	request->certified = streq(line, "push-cert");
	*place = request->certified ? AT_CERT : IN_COMMANDS;
	return request->certified ? NULL : add_command(line, request);
}

/*
 * The server joins a certificate's packets, and takes for commands all between the first empty line
 * and the last line that starts a signature. So each packet must be one line, and there must be
 * only one such start. To the server an empty line is two newlines, so the first cannot be one.
 */
static const char *read_certificate(const char *line, enum place *place,
                                    struct push_request *request)
{
	bool signature = skip_prefix(line, SIGNATURE);

	if (*place == AT_CERT) {
		if (!streq(line, "certificate version 0.1"))
			return "its certificate does not start with its version";
		*place = IN_CERT_HEADER;
	} else if (streq(line, "push-cert-end")) {
		if (*place != IN_CERT_SIGNATURE)
			return "its certificate has no signature";
		*place = AFTER_CERT;
	} else if (signature) {
		if (*place != IN_CERT_COMMANDS || !request->commands.len)
			return "its certificate has a signature in the wrong place";
		*place = IN_CERT_SIGNATURE;
	} else if (*place == IN_CERT_COMMANDS) {
		return add_command(line, request);
	} else if (*place == IN_CERT_HEADER && !*line) {
		*place = IN_CERT_COMMANDS;
	} else if (strspn(line, HEX "ABCDEF ") > 80) { /* two object ids */
		return "its certificate has a command in the wrong place";
	}
	return NULL;
}

static const char *read_line(const char *bytes, size_t len, enum place *place,
                             struct push_request *request)
{
	bool ended = len && bytes[len - 1] == '\n';
	auto_free char *line = xcalloc(1, len + 1);

	len -= ended;
	memcpy(line, bytes, len);
	if (*place == AT_START)
		return read_first(line, len, place, request);
	if (strcspn(line, "\n") != len)
		return "a line holds a NUL or a newline";
	if (*place == IN_COMMANDS)
		return add_command(line, request);
	if (*place == IN_OPTIONS)
		return ++request->options > PUSH_OPTIONS_MAX ? "it has more than 100 options"
		                                             : NULL;
	if (*place == AFTER_CERT)
		return "it has commands beside a certificate";
	/* Older servers read each of these lines into a buffer of 1024 bytes. */
	if (!ended || len > 1000)
		return "a line of its certificate is too long or has no end";
	return read_certificate(line, place, request);
}

static const char *read_flush(enum place *place, const struct push_request *request)
{
	if (*place >= AT_CERT && *place <= IN_CERT_SIGNATURE)
		return "its certificate has no end";
	*place = *place != IN_OPTIONS && request->has_options ? IN_OPTIONS : AT_PACK;
	return NULL;
}

enum parse push_parse(const char *bytes, size_t len, struct push_request *request)
{
	enum place place = AT_START;

	push_request_free(request);
	while (place != AT_PACK && !request->problem) {
		size_t left = len - request->size;
		char digits[5] = "";

		if (left >= 4)
			memcpy(digits, bytes + request->size, 4);

		size_t stated = strtoul(digits, NULL, 16);
		size_t size = stated ? stated : 4;
		if (left >= 4 &&
		    (strspn(digits, HEX) != 4 || (stated && stated <= 4) || stated > PACKET_MAX))
			request->problem = "a packet's length is not valid";
		else if (request->size + size > PUSH_START_MAX)
			request->problem = "it has more than 1 MiB before its pack";
		else if (left < size)
			return PARSE_MORE;
		else if (!stated)
			request->problem = read_flush(&place, request);
		else
			request->problem =
				read_line(bytes + request->size + 4, size - 4, &place, request);
		request->size += request->problem ? 0 : size;
	}
	return request->problem ? PARSE_BAD : PARSE_DONE;
}

void push_request_free(struct push_request *request)
{
	vec_each(command, &request->commands)
		free(command->ref);
	free(request->commands.at);
	*request = (struct push_request){ 0 };
}

static bool is_null_id(const char *id)
{
	return !id[strspn(id, "0")];
}

static struct push_decision decide(const struct push_policy *push,
                                   const struct push_command *command)
{
	return push_decide(push, command->ref, is_null_id(command->new_id));
}

bool push_allowed(const struct push_policy *push, const struct push_request *request)
{
	vec_each(command, &request->commands)
		if (!decide(push, command).allowed)
			return false;
	return !request->problem;
}

static void put_packet(struct buf *out, const char *head, const char *text, size_t len)
{
	buf_printf(out, "%04zx%s", 4 + strlen(head) + len, head);
	buf_add(out, text, len);
}

void push_refusal(const struct push_policy *push, const struct push_request *request,
                  struct buf *out)
{
	auto_buf struct buf report = { 0 };

	/* Without a report, or all of the refs to put in one, only a fatal error reaches the user.
	 */
	if (request->problem || !request->report) {
		auto_free char *text =
			xasprintf("sbx: the push was refused, since %s\n",
		                  request->problem ? request->problem
		                                   : "a ref is not allowed; see 'sbx log'");

		put_packet(out, request->side_band ? "\3" : "ERR ", text, strlen(text));
		return;
	}
	put_packet(&report, "unpack ok\n", "", 0);
	vec_each(command, &request->commands) {
		struct push_decision decision = decide(push, command);
		auto_free char *line = xasprintf("%s sbx: %s\n", command->ref,
		                                 decision.allowed ? REFUSED_WHOLE : decision.why);

		put_packet(&report, "ng ", line, strlen(line));
	}
	buf_puts(&report, "0000");
	if (!request->side_band) {
		buf_add(out, report.data, report.len);
		return;
	}
	for (size_t at = 0, room = PACKET_MAX - 5; at < report.len; at += room)
		put_packet(out, "\1", report.data + at,
		           report.len - at < room ? report.len - at : room);
	buf_puts(out, "0000");
}

size_t push_event_count(const struct push_request *request)
{
	return request->problem ? 1 : request->commands.len;
}

#define SET(field, ...) (void)!snprintf(field, sizeof(field), __VA_ARGS__)

struct net_event push_event(const struct push_policy *push, const struct push_request *request,
                            size_t index)
{
	struct net_event event = { .kind = NET_PUSH, .verdict = NET_REFUSED };

	if (request->problem) {
		SET(event.why, "%s", request->problem);
		return event;
	}

	const struct push_command *command = &request->commands.at[index];
	struct push_decision decision = decide(push, command);
	const char *change = is_null_id(command->old_id) ? "create" : "update";

	SET(event.method, "%s", is_null_id(command->new_id) ? "delete" : change);
	SET(event.path, "%.255s", command->ref);
	SET(event.old_id, "%s", command->old_id);
	SET(event.new_id, "%s", command->new_id);
	if (!decision.allowed) {
		SET(event.why, "%.*s", (int)sizeof(event.why) - 1, decision.why);
	} else if (!push_allowed(push, request)) {
		SET(event.why, REFUSED_WHOLE);
	} else {
		auto_free char *from = origin_text(&decision.rule->from);

		event.verdict = NET_ALLOWED;
		SET(event.rule, "push = %.100s (%.100s)", decision.rule->value, from);
	}
	return event;
}
