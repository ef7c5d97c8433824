/*
 * Reading refs in the reftable format. Runs outside; distrusts the held tables. Git reads them,
 * in a git directory of sbx's making that holds nothing else.
 */
#include "work/review/reftable.h"

#include "base/path.h"
#include "base/remove.h"
#include "base/strmap.h"
#include "policy/git/index.h"
#include "work/git.h"

#define LIST "tables.list"
#define LIST_SIZE_MAX (64 << 10)
#define GIT_SECONDS 60
#define FORMAT                                                                                     \
	"--format=%(refname) %(if)%(symref)%(then)" SYMBOLIC_REF                                   \
	"%(symref)%(else)%(objectname)%(end)"

static char *locate(const struct changes *changes, const char *git_dir, const char *name)
{
	auto_free char *below = xasprintf("reftable/%s", name);

	return changes_locate(changes, git_dir, below);
}

/* Git deletes the tables that it has merged, so a name must not lead out of the folder. */
static bool link_tables(const struct changes *changes, const char *git_dir, int scratch)
{
	auto_close int dir = mkdirs_beneath(scratch, "reftable", 0700);
	auto_free char *path = locate(changes, git_dir, LIST);
	auto_buf struct buf list = { 0 };

	if (dir < 0 || !read_file(AT_FDCWD, path, LIST_SIZE_MAX, &list) ||
	    strlen(buf_str(&list)) != list.len ||
	    !replace_file(dir, LIST, list.data, list.len, 0600))
		return false;
	for (char *rest = list.data, *name; (name = strsep(&rest, "\n"));) {
		if (!*name)
			continue;

		auto_free char *table = locate(changes, git_dir, name);
		auto_close int fd = strchr(name, '/') ? -1 : open_regular(AT_FDCWD, table);
		if (fd < 0 || symlinkat(table, dir, name) < 0)
			return false;
	}
	return true;
}

static bool furnish(const char *git_dir, int scratch)
{
	static const char head[] = SYMBOLIC_REF "refs/heads/.invalid\n";
	auto_free char *common = repo_read_pointer(git_dir, "commondir", "");
	size_t hash_size =
		repo_hash_size(&(struct repo){ .common_dir = common ? common : git_dir });
	auto_free char *config =
		xasprintf("[core]\nrepositoryformatversion = 1\nbare = true\n"
	                  "[extensions]\nrefstorage = reftable\nobjectformat = %s\n",
	                  hash_size == SHA1_SIZE ? "sha1" : "sha256");

	return mkdirat(scratch, "objects", 0700) == 0 && mkdirat(scratch, "refs", 0700) == 0 &&
	       replace_file(scratch, "HEAD", head, strlen(head), 0600) &&
	       replace_file(scratch, "config", config, strlen(config), 0600);
}

/* Git finds replacements through a table's index, which need not agree with a listing of it all. */
static bool list_refs(const char *scratch, ref_list *refs)
{
	const struct git git = { scratch, .seconds = GIT_SECONDS };
	auto_buf struct buf text = { 0 };

	if (git_run(&git, WORDS("for-each-ref", (FORMAT), "--include-root-refs"), &text) != 0 ||
	    git_run(&git, WORDS("for-each-ref", (FORMAT), REPLACEMENTS), &text) != 0)
		return false;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " ");

		if (line && (streq(name, "HEAD") || skip_prefix(name, "refs/")))
			refs_add(refs, name, line);
	}
	refs_sort(refs);
	return true;
}

/* With no `changes`, the host's. */
static bool read_side(const struct changes *changes, const struct change *table, ref_list *refs)
{
	auto_free char *above = path_parent(table->layer->work);
	auto_free char *path = xasprintf("%s/tables-%d", above, getpid());
	auto_close int parent = open_beneath(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);
	auto_close int scratch = remove_tree(parent, path_name(path))
	                                 ? mkdirs_beneath(parent, path_name(path), 0700)
	                                 : -1;
	bool done = scratch >= 0 && furnish(table->git_dir, scratch) &&
	            link_tables(changes, table->git_dir, scratch) && list_refs(path, refs);

	remove_tree(parent, path_name(path));
	return done;
}

const struct ref_sides *reftable_sides(const struct changes *changes, const struct change *table)
{
	static struct strmap loaded;
	auto_free char *key = path_join(table->layer->upper, table->git_dir + 1);
	struct ref_sides *sides = strmap_get(&loaded, key);

	if (!sides) {
		sides = *strmap_put(&loaded, key) = xcalloc(1, sizeof(*sides));
		sides->known = read_side(NULL, table, &sides->before) &&
		               read_side(changes, table, &sides->after);
	}
	return sides;
}
