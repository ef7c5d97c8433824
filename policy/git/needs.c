/* Finding what git lacks inside. Runs outside; distrusts the paths, and grants nothing. */
#include "policy/git/needs.h"

#include <elf.h>

#include "base/dirs.h"
#include "base/fd.h"
#include "base/path_search.h"
#include "base/text/words.h"
#include "policy/fs/links.h"

#define LINKS_MAX 40 /* as in the kernel */
#define FIRST_LINE_MAX 256
#define WORDS_MAX 64
#define BLANKS " \t\r\n"
#define OPERATORS ";|&()<>"

static bool is_shown(const struct view *view, const char *real)
{
	struct path_decision decision = view_decide(view, real);

	if (decision.host)
		return decision.access != ACCESS_HIDDEN;
	/* `sbx worktree` maps a folder, and the user's config is replaced by a copy. */
	if (decision.base &&
	    (decision.base->rule->kind == PATH_MAPPED || decision.base->rule->kind == PATH_FILE))
		return true;
	vec_each(link, &view->links)
		if (streq(link->path, real))
			return true;
	return false;
}

/* Resolve `path` up to its first symlink. If there is one, *rest is what follows it. */
static char *walk_to_link(const char *path, const char **rest)
{
	char *here = xstrdup("/");
	struct stat st;

	for (const char *at = path; *(at += strspn(at, "/"));) {
		auto_free char *name = xstrndup(at, strcspn(at, "/"));
		auto_free char *before = here;

		at += strlen(name);
		here = streq(name, "..") ? path_parent(before) : path_join(before, name);
		if (lstat(here, &st) == 0 && S_ISLNK(st.st_mode)) {
			*rest = at;
			break;
		}
	}
	return here;
}

char *missing_file(const struct policy *policy, const char *path)
{
	auto_free char *spelt = xstrdup(path);

	if (access(path, F_OK) < 0)
		return NULL;
	for (int links = 0; links < LINKS_MAX; links++) {
		const char *rest = NULL;
		auto_free char *here = walk_to_link(spelt, &rest);
		char target[PATH_MAX] = "";

		/*
		 * A grant brings in the links on its way, so it is spelt from the first missing
		 * one.
		 */
		if (!is_shown(&policy->view, here))
			return xasprintf("%s%s", here, rest ? rest : "");
		if (!rest || readlink(here, target, sizeof(target) - 1) < 0)
			break;

		auto_free char *dir = path_parent(here);
		auto_free char *start = path_join(dir, target);
		char *next = xasprintf("%s%s", start, rest);
		free(spelt);
		spelt = next;
	}
	return NULL;
}

/* Where the shell outside finds a program, or NULL. */
static char *find_program(const char *name)
{
	const char *dirs = getenv("PATH");

	return *name ? search_program(dirs ? dirs : SYSTEM_PATH, name) : NULL;
}

char *program_interpreter(const char *path)
{
	auto_free char *real = path_real(path);
	auto_close int fd = open_beneath(AT_FDCWD, real, O_RDONLY | O_NONBLOCK, 0);
	char line[FIRST_LINE_MAX] = "";

	if (fd < 0 || pread(fd, line, sizeof(line) - 1, 0) < 0 || !skip_prefix(line, "#!"))
		return NULL;
	line[strcspn(line, "\n")] = '\0';

	char *state = NULL;
	const char *word = strtok_r(line + 2, BLANKS, &state);
	if (!word || word[0] != '/')
		return NULL;
	if (!streq(path_name(word), "env"))
		return xstrdup(word);
	do
		word = strtok_r(NULL, BLANKS, &state);
	while (word && (word[0] == '-' || strchr(word, '=')));
	if (!word)
		return NULL;
	return word[0] == '/' ? xstrdup(word) : find_program(word);
}

char *program_loader(const char *real)
{
	auto_close int fd = open_beneath(AT_FDCWD, real, O_RDONLY | O_NONBLOCK, 0);
	char path[PATH_MAX] = "";
	Elf64_Ehdr head;
	Elf64_Phdr part;

	if (pread(fd, &head, sizeof(head), 0) != sizeof(head) ||
	    memcmp(head.e_ident, ELFMAG, SELFMAG) != 0 || head.e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	for (uint64_t i = 0; i < head.e_phnum; i++) {
		if (pread(fd, &part, sizeof(part), (off_t)(head.e_phoff + i * sizeof(part))) !=
		    sizeof(part))
			break;
		if (part.p_type == PT_INTERP &&
		    pread(fd, path, sizeof(path) - 1, (off_t)part.p_offset) > 0 && *path == '/')
			return xstrdup(path);
	}
	return NULL;
}

char *missing_for_program(const struct policy *policy, const char *path)
{
	char *missing = missing_file(policy, path);
	auto_free char *interpreter = missing ? NULL : program_interpreter(path);

	if (interpreter)
		missing = missing_file(policy, interpreter);

	/* A program in a `bin` needs what was installed with it. */
	auto_free char *dir = missing ? path_parent(missing) : NULL;
	char *folder = dir && streq(path_name(dir), "bin") ? program_folder(policy, missing) : NULL;
	if (!folder)
		return missing;
	free(missing);
	return folder;
}

/* The file that a word of a command names, or NULL. Git runs commands at the top of the tree. */
static char *file_named_by(const struct policy *policy, const char *word, bool is_program)
{
	static const char *const homes[] = { "~/", "$HOME/", "${HOME}/" };

	if (word[0] == '-' && strchr(word, '='))
		word = strchr(word, '=') + 1;
	for (size_t i = 0; i < ARRAY_LEN(homes); i++)
		if (skip_prefix(word, homes[i]))
			return path_join(home_dir(), word + strlen(homes[i]));
	if (strchr(word, '/'))
		return path_join(policy->workspace, word);
	return is_program ? find_program(word) : NULL;
}

char *missing_for_command(const struct policy *policy, const char *command, char **word)
{
	bool is_program = true;

	for (int count = 0; *command && count < WORDS_MAX; count++) {
		auto_free char *text = shell_word(&command, BLANKS OPERATORS);
		auto_free char *path = file_named_by(policy, text, is_program);
		size_t gap = strspn(command, BLANKS OPERATORS);
		struct stat st;

		/* Other kinds, such as /dev/stdin and /tmp, have their like inside. */
		bool is_file = path && !path_below("/dev", path) && !path_below("/proc", path) &&
		               stat(path, &st) == 0 && S_ISREG(st.st_mode);
		char *missing = NULL;
		if (is_file)
			missing = is_program ? missing_for_program(policy, path)
			                     : missing_file(policy, path);
		if (missing) {
			*word = xstrdup(text);
			return missing;
		}
		is_program = strcspn(command, ";|&(") < gap;
		command += gap;
	}
	return NULL;
}
