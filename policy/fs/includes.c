/* Copies of the files that `Include` lines name, in the syntax of ssh_config(5). Runs outside. */
#include "policy/fs/includes.h"

#include <glob.h>
#include <strings.h>

#include "base/fd.h"
#include "base/text/words.h"
#include "policy/fs/writable.h"

#define SIZE_MAX_BYTES (1 << 20)
#define FILES_MAX 256
#define BLANKS " \t\r"

struct includer {
	struct policy *policy;
	const char *base; /* where relative names start: the first file's folder */
	strings read;     /* real paths */
};

static void visit(struct includer *includer, const char *path);

static void visit_matches(struct includer *includer, const char *word)
{
	auto_free char *pattern = path_join(includer->base, word);
	glob_t matches;

	if (glob(pattern, 0, NULL, &matches) != 0)
		return;
	for (size_t i = 0; i < matches.gl_pathc; i++)
		visit(includer, matches.gl_pathv[i]);
	globfree(&matches);
}

static void visit_line(struct includer *includer, const char *line)
{
	line += strspn(line, BLANKS);

	size_t len = strcspn(line, BLANKS "=");
	if (len != strlen("include") || strncasecmp(line, "include", len) != 0)
		return;
	for (line += len + strspn(line + len, BLANKS "="); *line && *line != '#';
	     line += strspn(line, BLANKS)) {
		auto_free char *word = shell_word(&line, BLANKS);

		visit_matches(includer, word);
	}
}

static void visit(struct includer *includer, const char *path)
{
	struct policy *policy = includer->policy;
	struct writable writable = policy_writable(policy);
	auto_resolved struct resolved found = path_resolve(path);
	struct path_decision decision = view_decide(&policy->view, found.real);
	auto_buf struct buf text = { 0 };
	struct stat st;

	/* A copy would beat a "hide", so what is not readable inside anyway is not even read. */
	if (!decision.host || decision.access != ACCESS_READ || writable_link(&writable, &found) ||
	    includer->read.len == FILES_MAX || strings_contain(&includer->read, found.real) ||
	    !read_file(AT_FDCWD, found.real, SIZE_MAX_BYTES, &text))
		return;
	/* Only the included files have their owner checked. */
	if (includer->read.len && stat(found.real, &st) == 0 && st.st_uid == 0)
		policy_add_file(policy, found.real, xstrdup(buf_str(&text)), "fs.own-includes");
	vec_push(&includer->read, xstrdup(found.real));
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		visit_line(includer, line);
}

void includes_add_rules(struct policy *policy)
{
	/* Root's files keep their owner for root, and where there is no user namespace. */
	if (geteuid() == 0 || !sandbox_can(policy, CAN_MOUNT))
		return;
	vec_each(path, &policy->fs.includers) {
		auto_free char *base = path_parent(*path);
		struct includer includer = { .policy = policy, .base = base };

		visit(&includer, *path);
		vec_each(file, &includer.read)
			free((char *)*file);
		free(includer.read.at);
	}
}
