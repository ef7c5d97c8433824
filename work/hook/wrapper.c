/*
 * The text of a hook's wrapper, from data/hook-wrapper.in. Pure. Outside, the script uses only the
 * shell's built-ins and the git that called it, which git puts first on PATH. Anyone can set SBX,
 * so that counts only where sbx is missing, as it is in a sandbox that does not show it.
 */
#include "work/hook/wrapper.h"

#include "base/digest.h"
#include "base/escape.h"
#include "shim/protocol.h"
#include "work/hook.h"

/* What follows the header. Each @NAME@ is filled in. */
static const unsigned char script[] = {
#include "data/hook-wrapper.in.inc"
	0
};

struct placeholder {
	const char *name, *value;
};

static void add_words(struct buf *text, const strings *words)
{
	vec_each(word, words) {
		auto_free char *quoted = shell_quote(*word);

		buf_printf(text, " %s", quoted);
	}
}

char *hook_install_command(const strings *options)
{
	struct buf command = { 0 };

	buf_puts(&command, "sbx hook install");
	add_words(&command, options);
	return buf_take(&command);
}

/* The last line, by which sbx can tell that nobody has edited the rest. */
static char *digest_line(const char *text, size_t len)
{
	return xasprintf("# sha256 %s\n", digest_sha256(text, len).hex);
}

/* In one pass, so that a user's text that looks like a placeholder stays as it is. */
static void fill_in(const struct placeholder *placeholders, struct buf *text)
{
	for (const char *at = (const char *)script; *at;) {
		const struct placeholder *found = placeholders;

		while (found->name && !skip_prefix(at, found->name))
			found++;
		if (found->name) {
			buf_puts(text, found->value);
			at += strlen(found->name);
		} else {
			buf_putc(text, *at++);
		}
	}
}

char *wrapper_text(const char *sbx, const strings *options)
{
	auto_free char *program = shell_quote(sbx);
	auto_free char *again = hook_install_command(options);
	auto_free char *again_word = shell_quote(again);
	auto_buf struct buf words = { 0 };
	struct buf text = { 0 };

	add_words(&words, options);

	const struct placeholder placeholders[] = {
		{ "@SBX@", program },
		{ "@INSTALL@", again_word },
		{ "@OPTIONS@", buf_str(&words) },
		{ "@WRAPPERS@", HOOK_WRAPPERS },
		{ "@GUARDED@", GIT_SHIM_NAMES },
		{ 0 },
	};
	buf_puts(&text, WRAPPER_HEADER);
	fill_in(placeholders, &text);

	auto_free char *last = digest_line(text.data, text.len);
	buf_puts(&text, last);
	return buf_take(&text);
}

bool wrapper_is_unchanged(const struct buf *text)
{
	const char *end = text->len ? memrchr(text->data, '\n', text->len - 1) : NULL;
	size_t len = end ? (size_t)(end - text->data) + 1 : 0;
	auto_free char *last = digest_line(buf_str(text), len);

	return end && text->len == len + strlen(last) && streq(end + 1, last);
}
