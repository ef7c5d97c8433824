/* Any profile is either read, expanded and applied, or refused with a message. */
#include <sanitizer/allocator_interface.h>
#include <setjmp.h>

#include "base/dirs.h"
#include "base/err.h"
#include "policy.h"
#include "policy/expand.h"
#include "policy/ini.h"
#include "tests/fuzz/fuzz.h"

#define BLOCKS_MAX (1 << 20)

static jmp_buf refused;
/* A policy lives until exit, so what each input allocates is noted here and freed afterwards. */
static void *blocks[BLOCKS_MAX];
static size_t block_count;
static _Thread_local bool noting;

/* These stand in for base/err.c. */
bool quiet;

void say(UNUSED const char *format, ...)
{
}

void note(UNUSED const char *format, ...)
{
}

void print_line(UNUSED const char *format, ...)
{
}

void die(UNUSED const char *format, ...)
{
	longjmp(refused, 1);
}

void die_errno(UNUSED const char *format, ...)
{
	longjmp(refused, 1);
}

static void on_malloc(const volatile void *block, UNUSED size_t size)
{
	if (noting && block_count < BLOCKS_MAX)
		blocks[block_count++] = (void *)block;
}

static void on_free(const volatile void *block)
{
	for (size_t i = block_count; noting && i-- > 0;) {
		if (blocks[i] == block) {
			blocks[i] = blocks[--block_count];
			return;
		}
	}
}

static void apply(const char *text, size_t len)
{
	struct policy *policy = xcalloc(1, sizeof(*policy));
	settings lines = { 0 };

	policy->workspace = policy->cwd = "/workspace";
	ini_read(text, len, (struct origin){ "fuzz.ini" }, &lines);
	vec_each(line, &lines) {
		size_t first = policy->settings.len;

		REQUIRE(line->from.line > 0 && !strpbrk(line->value, "\r\n"));
		setting_expand(line, policy->workspace, &policy->settings);
		for (size_t i = first; i < policy->settings.len; i++) {
			REQUIRE(!(line->key->traits & KEY_PATH) ||
			        policy->settings.at[i].value[0] == '/');
			line->key->apply(policy, &policy->settings.at[i]);
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static bool started;

	if (!started) {
		clearenv();
		setenv("HOME", "/home/user", 1);
		home_dir();
		started = __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
	}
	noting = true;
	if (!setjmp(refused))
		apply((const char *)data, size);
	noting = false;
	while (block_count)
		free(blocks[--block_count]);
	return 0;
}
