/*
 * Telling that sbx was started by a script's first line. Runs outside; distrusts the arguments.
 * `env -S` leaves no trace of the script but its place among them: right after the line's words.
 */
#include "policy/fs/script.h"

#include "base/fd.h"
#include "base/text/words.h"
#include "policy.h"

#define LINE_MAX_BYTES 256 /* as in the kernel */
#define ARGUMENTS_MAX 32
#define BLANKS " \t\r"

bool script_line_gives(const char *line, char *const *argv, size_t at)
{
	size_t next = 0;

	while (*(line += strspn(line, BLANKS)) && *line != '#') {
		const char *start = line;
		auto_free char *word = shell_word(&line, BLANKS);
		size_t len = (size_t)(line - start);
		/* `env -S` expands variables and escapes, so such a word may have become anything.
		 */
		bool expanded = memchr(start, '$', len) || memchr(start, '\\', len);
		const char *joined = skip_prefix(word, "-S");

		if (!next)
			next = streq(path_name(joined ? joined : word), path_name(argv[0]));
		else if (next == at || (!expanded && !streq(word, argv[next])))
			return false;
		else
			next++;
	}
	return next == at;
}

static bool is_script_at(const char *path, char *const *argv, size_t at)
{
	char line[LINE_MAX_BYTES + 1] = "";
	struct stat st;

	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode) || access(path, X_OK) < 0)
		return false;

	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || pread(fd, line, LINE_MAX_BYTES, 0) < 0 || !skip_prefix(line, "#!"))
		return false;
	line[strcspn(line, "\n")] = '\0';
	return script_line_gives(line + strlen("#!"), argv, at);
}

void script_add_rule(struct policy *policy, char *const *argv)
{
	for (size_t at = 1; at < ARGUMENTS_MAX && argv[at]; at++) {
		auto_free char *path = path_join(policy->cwd, argv[at]);

		if (argv[at][0] == '-' || !is_script_at(path, argv, at))
			continue;
		policy_add_path(policy, PATH_READ, path, "the script that started sbx")->optional =
			true;
		return;
	}
}
