/* What fuzzers share. The Makefile has the linker send say(), note() and die() here. */
#include "tests/fuzz/fuzz.h"

#include <locale.h>
#include <sanitizer/allocator_interface.h>
#include <setjmp.h>
#include <wchar.h>

#include "base/dirs.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/remove.h"

#define BLOCKS_MAX (1 << 20)
#define PLACEHOLDER "@HOME@"
/* More than any contained function has open when it dies. */
#define FDS_LEFT_MAX 8

static jmp_buf refused;
static void *blocks[BLOCKS_MAX];
static size_t block_count;
static _Thread_local bool containing;

void wrapped_say(const char *format, ...) __asm__("__wrap_say") PRINTF(1);
void wrapped_die(const char *format, ...) __asm__("__wrap_die") PRINTF(1);
void wrapped_note(const char *format, ...) __asm__("__wrap_note")
	__attribute__((alias("__wrap_say")));
void wrapped_die_errno(const char *format, ...) __asm__("__wrap_die_errno")
	__attribute__((alias("__wrap_die")));

/* The message is made, so that the sanitizers see its arguments. */
void wrapped_say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	REQUIRE(vsnprintf(NULL, 0, format, args) >= 0);
	va_end(args);
}

void wrapped_die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	REQUIRE((containing ? vsnprintf(NULL, 0, format, args) : vfprintf(stderr, format, args)) >
	        0);
	va_end(args);
	REQUIRE(containing);
	longjmp(refused, 1);
}

static void on_malloc(const volatile void *block, UNUSED size_t size)
{
	if (containing && block_count < BLOCKS_MAX)
		blocks[block_count++] = (void *)block;
}

static void on_free(const volatile void *block)
{
	for (size_t i = block_count; containing && i-- > 0;) {
		if (blocks[i] == block) {
			blocks[i] = blocks[--block_count];
			return;
		}
	}
}

void contain(fuzz_fn *fn, char *text, size_t len)
{
	static bool hooked;
	int first_free;

	scratch();
	hooked = hooked || __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
	close(first_free = dup(STDERR_FILENO));
	containing = true;
	if (!setjmp(refused))
		fn(text, len);
	containing = false;
	while (block_count)
		free(blocks[--block_count]);
	/* libFuzzer's own, and those that outlive an input, are not close-on-exec. */
	for (int fd = first_free; fd < first_free + FDS_LEFT_MAX; fd++)
		if (fcntl(fd, F_GETFD) == FD_CLOEXEC)
			close(fd);
}

int run_case(const struct fuzz_case *cases, const uint8_t *data, size_t size)
{
	const uint8_t *end = memchr(data, '\n', size);
	size_t name_len = end ? (size_t)(end - data) : 0;

	for (; end && cases->name; cases++) {
		if (strlen(cases->name) != name_len || memcmp(cases->name, data, name_len) != 0)
			continue;

		size_t len = size - name_len - 1;
		auto_free char *text = memcpy(xcalloc(len + 1, 1), end + 1, len);
		if (cases->contained)
			contain(cases->fn, text, len);
		else
			cases->fn(text, len);
	}
	return 0;
}

static void remove_scratch(void)
{
	remove_tree(AT_FDCWD, scratch());
}

const char *scratch(void)
{
	static char *home;

	if (home)
		return home;

	auto_free char *parent = path_real(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
	home = path_join(parent, "sbx-fuzz.XXXXXX");
	REQUIRE(mkdtemp(home) && atexit(remove_scratch) == 0);
	clearenv();
	setenv("HOME", home, 1);
	/* These keep their answers, which must not be made in a contained function. */
	home_real();
	for (int which = 0; which < OWN_DIRS; which++)
		own_dir_real(which);
	return home;
}

void put_file(const char *path, const char *bytes, size_t len)
{
	auto_free char *whole = path_join(scratch(), path);
	auto_free char *parent = path_parent(whole);
	auto_close int fd = open(whole, O_WRONLY | O_CLOEXEC);

	if (fd < 0) {
		close(mkdirs_beneath(AT_FDCWD, parent, 0700));
		fd = open(whole, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	}
	/* Emptying it first would have ext4 write each version to disk. */
	REQUIRE(write_all(fd, bytes, len) && ftruncate(fd, (off_t)len) == 0);
}

void put_text(const char *path, const char *text)
{
	auto_buf struct buf whole = { 0 };

	for (const char *at; (at = strstr(text, PLACEHOLDER)); text = at + strlen(PLACEHOLDER))
		buf_printf(&whole, "%.*s%s", (int)(at - text), text, scratch());
	buf_puts(&whole, text);
	put_file(path, whole.data, whole.len);
}

/* By the C library's decoder, which shares no mistake with base/escape.c. */
bool is_inert(const char *text, size_t len)
{
	static const wchar_t reordering[] = { 0x61c,  0x200e, 0x200f, 0x2028, 0x2029,
		                              0x202a, 0x202b, 0x202c, 0x202d, 0x202e,
		                              0x2066, 0x2067, 0x2068, 0x2069, 0 };
	static locale_t utf8;
	size_t at = 0, size = 0;
	wchar_t code;

	REQUIRE(utf8 || (utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)));
	uselocale(utf8);
	for (; at < len; at += size) {
		size = mbrtowc(&code, text + at, len - at, &(mbstate_t){ 0 });
		if (size - 1 > 3 || code > 0x10ffff || (code < ' ' && code != '\n') ||
		    (code >= 0x7f && code < 0xa0) || wcschr(reordering, code))
			break;
	}
	uselocale(LC_GLOBAL_LOCALE);
	return at == len;
}
