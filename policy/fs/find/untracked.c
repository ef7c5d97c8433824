/*
 * Searching the workspace for untracked files with certain names. Runs outside, runs no git, and
 * distrusts the tree and each index.
 *
 * The search covers every folder that an index names, and a bounded number of others, nearest the
 * top first. A folder is listed again only if its change time differs, which no sandbox can set.
 * One that held such a file last time is searched whatever the index says now, since a sandbox can
 * empty that.
 *
 * The record is HEADER and then strings that end with a NUL. The first has the patterns. Each
 * folder has "D", its change time in hexadecimal, a space and its path; then "d" and the name of
 * each subfolder, "f" and the name of each matching file, and "g" if it has a .git.
 */
#include "policy/fs/find/untracked.h"

#include <time.h>

#include "base/dirs.h"
#include "base/fd.h"
#include "base/file_time.h"
#include "git/index.h"
#include "policy/fs/glob.h"
#include "policy/toolconfig/filter.h"
#include "state/record.h"

#define HEADER "sbx-untracked 1\n"
#define RECORD_NAME "untracked"
#define RECORD_SIZE_MAX (64 << 20)
#define INDEX_FOLDERS_MAX 200000
/* For folders that no index names: how many, and how many names one start reads in them. */
#define OTHER_FOLDERS_MAX 1000
#define OTHER_NAMES_MAX 50000
/* A change in the same tick of the file system's clock would leave the time as it is. */
#define SETTLED_NS 2000000000

struct search {
	struct policy *policy;
	struct error *error;
	int top;
	int64_t now;
	bool same_patterns;
	struct strmap earlier; /* each folder's place in the last record */
	struct strmap wanted;  /* the folders that are always searched */
	struct strmap stored;  /* matching files whose content is in an index */
	VEC(char *) queue;
	size_t other_folders, other_names, matches;
};

/* The new record; empty if it is the same as the old one. */
static struct buf record;

static void put(struct buf *out, char type, const char *text)
{
	buf_putc(out, type);
	buf_add(out, text, strlen(text) + 1);
}

static const char *next_string(const char *text)
{
	return text + strlen(text) + 1;
}

static char *below(const char *folder, const char *name)
{
	return xasprintf("%s%s%s", folder, *folder ? "/" : "", name);
}

static bool name_matches(const struct fs_policy *fs, const char *name)
{
	return key_is_listed(name, fs->untracked) && !key_is_listed(name, fs->untracked_except);
}

/* Mark a folder, and those above it, as always searched. */
static void want(struct search *search, const char *folder)
{
	auto_free char *path = xstrdup(folder);

	for (char *slash = path; slash && !strmap_get(&search->wanted, path);) {
		*strmap_put(&search->wanted, path) = search;
		if ((slash = strrchr(path, '/')))
			*slash = '\0';
	}
}

static char *record_path(const struct policy *policy)
{
	auto_free char *owner = name_for_path(policy->workspace);

	return xasprintf("%s/%s/" RECORD_NAME, own_dir_real(DIR_CACHE), owner);
}

static void read_earlier(struct search *search, const char *patterns, struct buf *bytes)
{
	auto_free char *path = record_path(search->policy);
	const char *at = record_read(AT_FDCWD, path, HEADER, RECORD_SIZE_MAX, bytes), *folder = "";
	size_t len = bytes->len;

	if (!at || bytes->data[len - 1])
		return;
	search->same_patterns = streq(at, patterns);
	for (at = next_string(at); at < bytes->data + len; at = next_string(at)) {
		if (*at == 'D' && strchr(at, ' ')) {
			folder = strchr(at, ' ') + 1;
			*strmap_put(&search->earlier, folder) = (void *)at;
		} else if (*at == 'f') {
			want(search, folder);
		}
	}
}

/* Note the folders that a repository's index names, and the matching files that it has as they are.
 */
static void read_index(struct search *search, const char *top)
{
	const struct policy *policy = search->policy;
	auto_free char *real = path_join(policy->workspace, top);
	struct repo repo = *top ? repo_open(real) : repo_inside(&policy->repo);
	auto_index struct index_reader index = { 0 };
	char last[PATH_MAX] = "";

	if (!repo.git_dir || !index_open(&index, &repo))
		return;
	for (const struct index_entry *entry; (entry = index_next(&index));) {
		const char *slash = strrchr(entry->path, '/'),
			   *name = slash ? slash + 1 : entry->path;
		size_t len = entry->stamp.mode == GIT_MODE_SUBMODULE ? strlen(entry->path)
		             : slash                                 ? (size_t)(slash - entry->path)
		                                                     : 0;

		if ((strncmp(last, entry->path, len) != 0 || last[len]) &&
		    search->wanted.len < INDEX_FOLDERS_MAX) {
			*(char *)mempcpy(last, entry->path, len) = '\0';

			auto_free char *folder = below(top, last);
			want(search, folder);
		}
		if (S_ISREG(entry->stamp.mode) && name_matches(&policy->fs, name) &&
		    search->stored.len < GLOB_MATCHES_MAX) {
			auto_free char *file = below(top, entry->path);
			auto_free char *path = path_join(policy->workspace, file);

			/* A sandbox can edit the index, but not to a digest that it does not know.
			 */
			if (index_entry_matches(entry, path))
				*strmap_put(&search->stored, file) = search;
		}
	}
}

static bool is_folder(DIR *dir, const struct dirent *entry)
{
	struct stat st;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISDIR(st.st_mode);
}

/* Append the folder's entries as a record has them. False if it cannot be listed. */
static bool list_folder(struct search *search, const char *folder, struct buf *out)
{
	auto_dir DIR *dir = list_beneath(search->top, folder);
	bool wanted = strmap_get(&search->wanted, folder);
	size_t count = 0;

	for (struct dirent *entry; (wanted || count < OTHER_NAMES_MAX) && (entry = next_entry(dir));
	     count++) {
		if (streq(entry->d_name, ".git"))
			put(out, 'g', "");
		else if (is_folder(dir, entry))
			put(out, 'd', entry->d_name);
		else if (name_matches(&search->policy->fs, entry->d_name))
			put(out, 'f', entry->d_name);
	}
	search->other_names += wanted ? 0 : count;
	return dir != NULL;
}

/* Append the folder to the record, from the last one if it is unchanged or has been closed. */
static void record_folder(struct search *search, const char *folder)
{
	const char *earlier = strmap_get(&search->earlier, folder);
	auto_buf struct buf entries = { 0 };
	struct stat st = { 0 };

	if (fstatat(search->top, folder, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0
	            ? errno != EACCES
	            : !S_ISDIR(st.st_mode))
		return;

	int64_t changed = nanoseconds(st.st_ctim);
	bool known = earlier && search->same_patterns && changed &&
	             strtoll(earlier + 1, NULL, 16) == changed;
	if (!known && search->other_names >= OTHER_NAMES_MAX &&
	    !strmap_get(&search->wanted, folder))
		return;

	bool listed = !known && list_folder(search, folder, &entries);
	bool settled = known || (listed && search->now - changed > SETTLED_NS);
	buf_printf(&record, "D%llx %s%c", settled ? (unsigned long long)changed : 0, folder, '\0');
	buf_add(&record, buf_str(&entries), entries.len);
	for (const char *at = earlier && !listed ? next_string(earlier) : ""; *at && *at != 'D';
	     at = next_string(at))
		put(&record, *at, at + 1);
}

/* As a default, it can be taken back or masked, and stops no run that cannot enforce it. */
static void hide(struct search *search, const char *file)
{
	struct policy *policy = search->policy;

	if (strmap_get(&search->stored, file))
		return;
	if (++search->matches > GLOB_MATCHES_MAX) {
		origin_fail(search->error, &policy->fs.untracked_from,
		            "more than %d untracked files have such names, the last '%s'; remove "
		            "them, or add: --set fs.hide-untracked-except=NAME",
		            GLOB_MATCHES_MAX, file);
		return;
	}

	struct path_rule *rule = policy_add_below(policy, PATH_HIDE, policy->workspace, file, NULL);
	rule->from = policy->fs.untracked_from;
	rule->from.layer = LAYER_DEFAULT;
	rule->untracked = true;
}

static void enqueue(struct search *search, const char *path)
{
	const char *packages = search->policy->fs.packages;

	if (strmap_get(&search->wanted, path) || (!key_is_listed(path_name(path), packages) &&
	                                          search->other_folders++ < OTHER_FOLDERS_MAX))
		vec_push(&search->queue, xstrdup(path));
}

static void visit(struct search *search, const char *folder)
{
	size_t start = record.len;

	record_folder(search, folder);

	const char *first = buf_str(&record) + start, *end = buf_str(&record) + record.len;
	for (const char *at = first; at < end; at = next_string(at))
		if (*at == 'g')
			read_index(search, folder);
	for (const char *at = first; at < end; at = next_string(at)) {
		auto_free char *path = *at == 'd' || *at == 'f' ? below(folder, at + 1) : NULL;

		if (*at == 'd')
			enqueue(search, path);
		else if (*at == 'f')
			hide(search, path);
	}
}

bool untracked_add_rules(struct policy *policy, struct error *error)
{
	const struct fs_policy *fs = &policy->fs;

	if (!fs->untracked || fs->workspace == WORKSPACE_NONE)
		return true;

	auto_free char *patterns = xasprintf("%s / %s", fs->untracked,
	                                     fs->untracked_except ? fs->untracked_except : "");
	auto_close int top = open_beneath(AT_FDCWD, policy->workspace, O_PATH | O_DIRECTORY, 0);
	auto_buf struct buf earlier = { 0 };
	struct search search = { .policy = policy, .error = error, .top = top };
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	search.now = nanoseconds(now);
	read_earlier(&search, patterns, &earlier);
	buf_truncate(&record, 0);
	buf_printf(&record, HEADER "%s%c", patterns, '\0');
	want(&search, "");
	enqueue(&search, "");
	for (size_t i = 0; i < search.queue.len; i++) {
		auto_free char *folder = search.queue.at[i];

		if (!error->text)
			visit(&search, folder);
	}
	if (record.len == earlier.len && !memcmp(record.data, earlier.data, record.len))
		buf_free(&record);
	free(search.queue.at);
	strmap_free(&search.earlier, NULL);
	strmap_free(&search.wanted, NULL);
	strmap_free(&search.stored, NULL);
	return !error->text;
}

/* The folder is the one that holds the workspace's caches, and `sbx clean` removes it with them. */
void untracked_save(const struct policy *policy)
{
	if (!record.len)
		return;

	auto_free char *path = record_path(policy);
	auto_free char *folder = path_parent(path);
	auto_close int dir = open_beneath(AT_FDCWD, folder, O_PATH | O_DIRECTORY, 0);
	replace_file(dir, RECORD_NAME, record.data, record.len, 0600);
	buf_free(&record);
}
