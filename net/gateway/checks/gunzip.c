/* gzip (RFC 1952) through zlib. In the gateway; distrusts the bytes. */
#include "net/gateway/checks/gunzip.h"

#include <dlfcn.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_ONLY 16

struct gunzip {
	z_stream stream;
	bool ended;
};

static struct {
	typeof(inflateInit2_) *start;
	typeof(inflate) *step;
	typeof(inflateEnd) *end;
} zlib;

void gunzip_load(void)
{
	void *library = dlopen("libz.so.1", RTLD_NOW);

	if (!library)
		return;
	zlib.start = dlsym(library, "inflateInit2_");
	zlib.step = dlsym(library, "inflate");
	zlib.end = dlsym(library, "inflateEnd");
}

struct gunzip *gunzip_start(void)
{
	struct gunzip *gunzip = xcalloc(1, sizeof(*gunzip));

	if (zlib.start && zlib.step && zlib.end &&
	    zlib.start(&gunzip->stream, MAX_WBITS + GZIP_ONLY, ZLIB_VERSION, sizeof(z_stream)) ==
	            Z_OK)
		return gunzip;
	free(gunzip);
	return NULL;
}

bool gunzip_feed(struct gunzip *gunzip, const char *bytes, size_t len, struct buf *out, size_t max)
{
	z_stream *stream = &gunzip->stream;
	unsigned char block[16384];

	stream->next_in = (const unsigned char *)bytes;
	stream->avail_in = (unsigned)len;
	while (!gunzip->ended && out->len <= max) {
		stream->next_out = block;
		stream->avail_out = sizeof(block);

		int result = zlib.step(stream, Z_NO_FLUSH);
		if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
			return false;
		buf_add(out, block, sizeof(block) - stream->avail_out);
		gunzip->ended = result == Z_STREAM_END;
		if (stream->avail_out)
			break;
	}
	return !gunzip->ended || !stream->avail_in;
}

void gunzip_free(struct gunzip *gunzip)
{
	if (gunzip)
		zlib.end(&gunzip->stream);
	free(gunzip);
}
