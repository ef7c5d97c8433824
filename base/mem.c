/* Allocation that cannot fail, growing arrays and a string builder. Runs in every process. */
#include "base/mem.h"

#include "base/err.h"

/* die() allocates, so it cannot report this. */
static void *checked(void *memory)
{
	if (!memory) {
		fputs("sbx: out of memory\n", stderr);
		exit_refused();
	}
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t len)
{
	return checked(strndup(text, len));
}

char *xasprintf(const char *format, ...)
{
	struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	return buf_take(&text);
}

void free_pointer(void *address)
{
	free(*(void **)address);
}

void *vec_grow(void *at, size_t len, size_t *cap, size_t size)
{
	if (len < *cap)
		return at;
	*cap = len ? 2 * len : 8;
	return xreallocarray(at, *cap, size);
}

bool strings_contain(const strings *list, const char *text)
{
	vec_each(item, list)
		if (streq(*item, text))
			return true;
	return false;
}

void buf_reserve(struct buf *buf, size_t more)
{
	if (buf->data && more < buf->cap - buf->len)
		return;
	buf->cap = buf->len + (more > buf->len ? more : buf->len) + 48;
	buf->data = xreallocarray(buf->data, buf->cap, 1);
}

void buf_add(struct buf *buf, const void *bytes, size_t len)
{
	buf_reserve(buf, len);
	if (len)
		memcpy(buf->data + buf->len, bytes, len);
	buf->len += len;
	buf->data[buf->len] = '\0';
}

void buf_putc(struct buf *buf, char byte)
{
	buf_reserve(buf, 1);
	buf->data[buf->len++] = byte;
	buf->data[buf->len] = '\0';
}

void buf_puts(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
	char small[512];
	va_list again;

	va_copy(again, args);
	int len = vsnprintf(small, sizeof(small), format, args);
	if (len < 0)
		checked(NULL);
	if ((size_t)len < sizeof(small)) {
		buf_add(buf, small, (size_t)len);
	} else {
		buf_reserve(buf, (size_t)len);
		vsnprintf(buf->data + buf->len, (size_t)len + 1, format, again);
		buf->len += (size_t)len;
	}
	va_end(again);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buf_vprintf(buf, format, args);
	va_end(args);
}

void buf_truncate(struct buf *buf, size_t len)
{
	if (len < buf->len) {
		buf->len = len;
		buf->data[len] = '\0';
	}
}

const char *buf_str(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
	char *text = buf->data ? buf->data : xstrdup("");

	*buf = (struct buf){ 0 };
	return text;
}

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}
