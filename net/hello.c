/* A client's first bytes. Pure; distrusts them. */
#include "net/hello.h"

#include <ctype.h>

#include "base/cursor.h"
#include "net/http.h"

enum {
	RECORD_FIRST = 20,
	RECORD_HANDSHAKE = 22,
	RECORD_LAST = 24,
	RECORD_MAX = 16384,
	CLIENT_HELLO = 1,
	EXTENSION_SERVER_NAME = 0,
	EXTENSION_PROTOCOLS = 16,
};

static bool is_request_line(const char *line, size_t len)
{
	size_t target, end;

	for (size_t i = 0; i + 6 <= len; i++)
		if (isspace((unsigned char)line[i]) && strncasecmp(line + i + 1, "HTTP/", 5) == 0)
			return true;
	/* HTTP/0.9 has no version, and servers that still take it heed a host in the target. */
	if (len < 4 || strncasecmp(line, "GET ", 4) != 0)
		return false;
	for (target = 4; target < len && line[target] == ' ';)
		target++;
	for (end = target; end < len && line[end] != '/' && line[end] != ' ';)
		end++;
	return end < len && line[end] == '/' && (end == target || line[end - 1] == ':');
}

/* Servers still take a hello in SSL 2's form, which has no room for a name. */
static enum protocol guess_old_hello(const uint8_t *bytes, size_t len)
{
	if ((len > 2 && bytes[2] != CLIENT_HELLO) || (len > 3 && bytes[3] != 3))
		return PROTOCOL_OTHER;
	return len > 3 ? PROTOCOL_TLS : PROTOCOL_UNDECIDED;
}

enum protocol protocol_guess(const char *bytes, size_t len)
{
	size_t start = 0, end;

	/* Servers skip some kinds of record before the hello, so any record counts. */
	if (len && bytes[0] >= RECORD_FIRST && bytes[0] <= RECORD_LAST)
		return len < 2 ? PROTOCOL_UNDECIDED : bytes[1] == 3 ? PROTOCOL_TLS : PROTOCOL_OTHER;
	if (len && bytes[0] & 0x80)
		return guess_old_hello((const uint8_t *)bytes, len);
	while (start < len && isspace((unsigned char)bytes[start]))
		start++;
	for (end = start; end < len && http_is_token(bytes[end]);)
		end++;
	if (end < len && (end == start || !isspace((unsigned char)bytes[end])))
		return PROTOCOL_OTHER;

	const char *newline = memchr(bytes + end, '\n', len - end);
	if (newline)
		return is_request_line(bytes + start, (size_t)(newline - bytes) - start)
		               ? PROTOCOL_HTTP
		               : PROTOCOL_OTHER;
	if (len < HTTP_HEAD_MAX)
		return PROTOCOL_UNDECIDED;
	/* Too long to follow. If it could still become a request, it must fail as one. */
	while (end < len && isspace((unsigned char)bytes[end]))
		end++;
	return start == len || (end < len && bytes[end] == '/') ||
	                       (len - end > 4 && strncasecmp(bytes + end, "http", 4) == 0)
	               ? PROTOCOL_HTTP
	               : PROTOCOL_OTHER;
}

/* Bytes that follow their own length. */
static bool take_vector(struct cursor *cursor, size_t length_size, struct cursor *part)
{
	uint32_t len;

	return cur_uint(cursor, length_size, &len) && cur_take(cursor, len, part);
}

/* Exactly one name: with two, the server might heed the other. */
static bool read_server_name(struct cursor data, struct hello *hello)
{
	struct cursor list, name;
	struct endpoint parsed;
	uint32_t type;

	if (hello->name[0] || !take_vector(&data, 2, &list) || data.left ||
	    !cur_uint(&list, 1, &type) || type || !take_vector(&list, 2, &name) || list.left ||
	    !endpoint_parse((const char *)name.at, name.left, &parsed) || parsed.port)
		return false;
	memcpy(hello->name, parsed.host, sizeof(hello->name));
	return true;
}

static bool read_protocols(struct cursor data, struct hello *hello)
{
	struct cursor list, name;

	if (!take_vector(&data, 2, &list))
		return false;
	hello->lacks_http1 = true;
	while (list.left) {
		if (!take_vector(&list, 1, &name))
			return false;
		if (name.left == 8 && memcmp(name.at, "http/1.", 7) == 0)
			hello->lacks_http1 = false;
	}
	return true;
}

static bool read_hello(struct cursor body, struct hello *hello)
{
	struct cursor extensions = { 0 }, data;
	uint32_t type;

	/* Version and random; then the session, the ciphers and the compression methods. */
	if (!cur_take(&body, 2 + 32, NULL) || !take_vector(&body, 1, NULL) ||
	    !take_vector(&body, 2, NULL) || !take_vector(&body, 1, NULL) ||
	    (body.left && !take_vector(&body, 2, &extensions)) || body.left)
		return false;
	while (extensions.left)
		if (!cur_uint(&extensions, 2, &type) || !take_vector(&extensions, 2, &data) ||
		    (type == EXTENSION_SERVER_NAME && !read_server_name(data, hello)) ||
		    (type == EXTENSION_PROTOCOLS && !read_protocols(data, hello)))
			return false;
	return true;
}

enum parse hello_parse(const char *bytes, size_t len, struct hello *hello)
{
	struct cursor stream = { (const uint8_t *)bytes, len };
	auto_buf struct buf joined = { 0 };
	uint32_t type, version, size;

	*hello = (struct hello){ 0 };
	while (cur_uint(&stream, 1, &type) && cur_uint(&stream, 2, &version) &&
	       cur_uint(&stream, 2, &size)) {
		struct cursor record, body;

		if (type != RECORD_HANDSHAKE || version >> 8 != 3 || !size || size > RECORD_MAX)
			return PARSE_BAD;
		if (!cur_take(&stream, size, &record))
			break;
		buf_add(&joined, record.at, record.left);

		struct cursor message = { (const uint8_t *)joined.data, joined.len };
		if (!cur_uint(&message, 1, &type) || type != CLIENT_HELLO)
			return PARSE_BAD;
		if (!cur_uint(&message, 3, &size))
			continue;
		if (size > HELLO_MAX)
			return PARSE_BAD;
		if (cur_take(&message, size, &body))
			return !message.left && read_hello(body, hello) ? PARSE_DONE : PARSE_BAD;
	}
	return len < HELLO_MAX ? PARSE_MORE : PARSE_BAD;
}
