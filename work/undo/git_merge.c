/*
 * Taking the run's part out of a file of git's that has changed again since: an index by path, a
 * config by key, a reflog by line. Runs outside; distrusts each version.
 */
#include "base/path.h"
#include "git/index.h"
#include "git/merge.h"
#include "git/refs.h"
#include "work/undo/git.h"

/* In an entry of gitformat-index(5). */
#define ENTRY_MODE 24
#define ENTRY_FILE_SIZE 36
#define ENTRY_OBJECT 40
#define FLAG_EXTENDED 0x4000
#define NAME_LEN_MAX 0xfff

struct staged {
	char *path;
	uint32_t flags, mtime;
	char *fields; /* from the times to the object name, as the file has them */
};

struct index {
	struct buf file;
	VEC(struct staged) entries;
	size_t hash_size, next;
	bool sparse;
};

static void index_free(struct index *index)
{
	vec_each(entry, &index->entries)
		free(entry->path);
	free(index->entries.at);
	buf_free(&index->file);
}

/* A split index does not count, since most of its entries are in another file. */
static bool parse_index(struct index *index, size_t hash_size)
{
	auto_index struct index_reader reader = { 0 };
	struct index_extension extension = { 0 };

	if (!index_start(&reader, fmemopen(index->file.data, index->file.len, "r"), hash_size))
		return false;
	index->hash_size = hash_size;
	for (off_t at = ftello(reader.file); index_next(&reader); at = ftello(reader.file))
		vec_push(&index->entries, (struct staged){ .path = xstrdup(reader.entry.path),
		                                           .flags = reader.entry.flags,
		                                           .mtime = reader.entry.stamp.mtime,
		                                           .fields = index->file.data + at });
	while (index_next_extension(&reader, &extension) && !streq(extension.name, "link"))
		index->sparse = index->sparse || streq(extension.name, "sdir");
	return extension.was_last;
}

/* A missing index stages nothing. Only the right size of object name reads to the end. */
static bool load_index(const struct undo_step *step, enum undo_tree tree, struct index *index)
{
	for (size_t size = SHA1_SIZE; size <= SHA256_SIZE; size += SHA256_SIZE - SHA1_SIZE) {
		if (!entry_in(step, tree) ||
		    (read_version(step, tree, &index->file) && parse_index(index, size)))
			return true;
		index_free(index);
		*index = (struct index){ 0 };
	}
	return false;
}

bool git_index_is_sound(const struct undo_step *step, enum undo_tree tree)
{
	auto_buf struct buf file = { 0 };

	return read_version(step, tree, &file) && skip_prefix(buf_str(&file), "DIRC");
}

/* The entries of one path: one for each stage. */
struct stages {
	const struct staged *at;
	size_t len, hash_size;
};

static struct stages take_stages(struct index *index, const char *path)
{
	struct stages stages = { .hash_size = index->hash_size };

	while (index->next < index->entries.len && streq(index->entries.at[index->next].path, path))
		stages.at = &index->entries.at[index->next++] - stages.len++;
	return stages;
}

static bool same_stages(struct stages a, struct stages b)
{
	if (a.len != b.len || (a.len && a.hash_size != b.hash_size))
		return false;
	for (size_t i = 0; i < a.len; i++)
		if (a.at[i].flags != b.at[i].flags ||
		    memcmp(a.at[i].fields + ENTRY_MODE, b.at[i].fields + ENTRY_MODE, 4) != 0 ||
		    memcmp(a.at[i].fields + ENTRY_OBJECT, b.at[i].fields + ENTRY_OBJECT,
		           a.hash_size) != 0)
			return false;
	return true;
}

static const char *next_path(const struct index *indexes)
{
	const char *first = NULL;

	for (const struct index *index = indexes; index < indexes + TREES; index++) {
		const char *path = index->next < index->entries.len
		                           ? index->entries.at[index->next].path
		                           : NULL;

		if (path && (!first || strcmp(path, first) < 0))
			first = path;
	}
	return first;
}

static void put_number(struct buf *out, uint32_t value, size_t size)
{
	while (size--)
		buf_putc(out, (char)(value >> 8 * size));
}

/*
 * Git distrusts the times in an entry that is as new as its index. The merged index is newer, so
 * such an entry loses its size, which is git's own way to have the file read again.
 */
static void put_entry(struct buf *out, const struct staged *entry, size_t hash_size, time_t written)
{
	size_t start = out->len, len = strlen(entry->path);
	uint32_t more_flags = entry->flags >> 16;

	buf_add(out, entry->fields, ENTRY_OBJECT + hash_size);
	if (entry->mtime >= written)
		memset(out->data + start + ENTRY_FILE_SIZE, 0, 4);
	put_number(out,
	           entry->flags | (more_flags ? FLAG_EXTENDED : 0) |
	                   (uint32_t)(len < NAME_LEN_MAX ? len : NAME_LEN_MAX),
	           2);
	if (more_flags)
		put_number(out, more_flags, 2);
	buf_puts(out, entry->path);
	do
		buf_putc(out, '\0');
	while ((out->len - start) % 8);
}

struct index_merge {
	struct buf entries;
	uint32_t count;
	struct strmap paths;
	bool run_changed, changed_since, restores, conflict;
	bool tangled; /* one path is both a file and a folder */
};

static bool has_entry_above(const struct strmap *paths, const char *path)
{
	auto_free char *above = xstrdup(path);

	for (char *slash; (slash = strrchr(above, '/'));) {
		/* A sparse index has entries for folders, which end with the slash. */
		slash[1] = '\0';
		if (strmap_get(paths, above))
			return true;
		slash[0] = '\0';
		if (strmap_get(paths, above))
			return true;
	}
	return false;
}

static void merge_path(struct index_merge *merge, const struct undo_step *step,
                       struct index *indexes, const char *path)
{
	struct stages target = take_stages(&indexes[TREE_TARGET], path);
	struct stages left = take_stages(&indexes[TREE_LEFT], path);
	struct stages present = take_stages(&indexes[TREE_PRESENT], path);
	bool by_run = !same_stages(target, left), since = !same_stages(left, present);
	bool restore = by_run && !same_stages(target, present);
	struct stages chosen = restore ? target : present;

	merge->run_changed = merge->run_changed || by_run;
	merge->changed_since = merge->changed_since || since;
	merge->restores = merge->restores || restore;
	merge->conflict = merge->conflict || (restore && since);
	if (!chosen.len)
		return;
	merge->tangled = merge->tangled || has_entry_above(&merge->paths, path);
	*strmap_put(&merge->paths, path) = merge;
	for (size_t i = 0; i < chosen.len; i++, merge->count++)
		put_entry(&merge->entries, &chosen.at[i], chosen.hash_size,
		          (restore ? step->target : step->present)->mtime.tv_sec);
}

static void restore_merged_index(struct undo_step *step, const struct index_merge *merge,
                                 const struct index *indexes)
{
	auto_buf struct buf file = { 0 };

	buf_puts(&file, "DIRC");
	put_number(&file, 3, 4);
	put_number(&file, merge->count, 4);
	buf_add(&file, buf_str(&merge->entries), merge->entries.len);
	if (indexes[TREE_TARGET].sparse || indexes[TREE_PRESENT].sparse)
		buf_add(&file, "sdir\0\0\0\0", 8);

	struct digest sum = indexes[TREE_PRESENT].hash_size == SHA1_SIZE
	                            ? digest_sha1(file.data, file.len)
	                            : digest_sha256(file.data, file.len);
	for (const char *at = sum.hex; *at; at += 2)
		put_number(&file, (uint32_t)strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16), 1);
	restore_bytes(step, &file);
}

bool git_merge_index(struct undo_step *step)
{
	bool as_left = !step || undo_same(step->left, step->present), readable = true;
	struct index indexes[TREES] = { 0 };
	struct index_merge merge = { 0 };

	if (!step || (as_left && undo_same(step->target, step->left)))
		return true;
	for (enum undo_tree tree = 0; tree < TREES; tree++)
		readable = load_index(step, tree, &indexes[tree]) && readable;
	for (const char *path; readable && (path = next_path(indexes));)
		merge_path(&merge, step, indexes, path);
	if (readable) {
		step->minor = !merge.run_changed && step->target && step->left;
		as_left = !merge.changed_since;
	}
	if (readable && step->action == UNDO_CONFLICT && step->present) {
		if (as_left)
			step->action = UNDO_RESTORE;
		else if (!merge.restores)
			step->action = UNDO_KEEP;
		else if (!merge.tangled)
			restore_merged_index(step, &merge, indexes);
		if (merge.conflict)
			step->action = UNDO_CONFLICT;
	}
	for (enum undo_tree tree = 0; tree < TREES; tree++)
		index_free(&indexes[tree]);
	buf_free(&merge.entries);
	strmap_free(&merge.paths, NULL);
	return as_left;
}

static struct git_file load_config(const struct undo_step *step, enum undo_tree tree)
{
	auto_buf struct buf text = { 0 };
	bool found = read_version(step, tree, &text);
	struct git_file file = git_file_parse(&text);

	file.whole = file.whole && found;
	return file;
}

bool git_config_brings_unjudged(const struct undo_step *step)
{
	struct undo_step earlier = *step;

	earlier.target = step->judged;

	auto_git_file struct git_file judged = load_config(&earlier, TREE_TARGET);
	auto_git_file struct git_file target = load_config(step, TREE_TARGET);
	auto_git_file struct git_file present = load_config(step, TREE_PRESENT);
	strings changed = git_file_changes(&target, &present);
	bool brings = !judged.whole || !target.whole || !present.whole;

	vec_each(key, &changed)
		brings = brings || !git_file_same(&target, &judged, *key);
	free(changed.at);
	return brings;
}

/* Is it branch.NAME.*, for a branch that another worktree worked on? */
static bool is_their_key(const struct git_dir *dir, const char *key)
{
	const char *rest = skip_prefix(key, "branch."), *end = rest ? strrchr(rest, '.') : NULL;
	auto_free char *branch = end ? xasprintf("refs/heads/%.*s", (int)(end - rest), rest) : NULL;

	return branch && strmap_get(&dir->theirs, branch);
}

void git_merge_config(const struct git_dir *dir, struct undo_step *step)
{
	auto_git_file struct git_file target = load_config(step, TREE_TARGET);
	auto_git_file struct git_file left = load_config(step, TREE_LEFT);
	auto_git_file struct git_file present = load_config(step, TREE_PRESENT);
	auto_buf struct buf merged = { 0 };
	strings changed = git_file_changes(&target, &left), keys = { 0 };
	bool conflict = false, wanted = step->action == UNDO_CONFLICT;

	vec_each(key, &changed) {
		if (is_their_key(dir, *key)) {
			wanted = true;
		} else if (!git_file_same(&present, &target, *key)) {
			vec_push(&keys, *key);
			conflict =
				conflict || step->doubted || !git_file_same(&present, &left, *key);
		}
	}
	if (wanted && target.whole && left.whole && present.whole &&
	    git_file_edit(&present, &target, &keys, &merged)) {
		restore_bytes(step, &merged);
		step->action = conflict ? UNDO_CONFLICT : keys.len ? UNDO_RESTORE : UNDO_KEEP;
	}
	free(changed.at);
	free(keys.at);
}

struct lines {
	struct buf text;
	strings all;
	struct strmap known;
};

/* A reflog's line without its old value, which git rewrites when the line before it goes. */
static const char *line_key(const char *line)
{
	const char *space = strchr(line, ' ');

	return space ? space + 1 : line;
}

static struct lines load_lines(const struct undo_step *step, enum undo_tree tree)
{
	struct lines lines = { 0 };

	read_version(step, tree, &lines.text);
	for (char *rest = lines.text.data, *line; (line = strsep(&rest, "\n"));)
		if (*line) {
			vec_push(&lines.all, line);
			*strmap_put(&lines.known, line_key(line)) = line;
		}
	return lines;
}

static bool has_line(const struct lines *lines, const char *line)
{
	return strmap_get(&lines->known, line_key(line)) != NULL;
}

static void lines_free(struct lines *lines)
{
	buf_free(&lines->text);
	free(lines->all.at);
	strmap_free(&lines->known, NULL);
}
#define auto_lines __attribute__((cleanup(lines_free)))

char *git_merge_log(const struct git_dir *dir, struct undo_step *step,
                    bool (*keep)(const struct git_dir *dir, const char *line))
{
	auto_lines struct lines target = load_lines(step, TREE_TARGET);
	auto_lines struct lines left = load_lines(step, TREE_LEFT);
	auto_lines struct lines present = load_lines(step, TREE_PRESENT);
	auto_buf struct buf merged = { 0 };
	const char *last = "";
	bool differs = false;

	vec_each(line, &target.all)
		if (has_line(&present, *line) || !has_line(&left, *line))
			buf_printf(&merged, "%s\n", last = *line);
		else
			differs = true;
	vec_each(line, &present.all)
		if (!has_line(&target, *line) &&
		    (!has_line(&left, *line) || (keep && keep(dir, *line)))) {
			buf_printf(&merged, "%s\n", last = *line);
			differs = true;
		}
	if (differs && !merged.len)
		step->target = NULL;
	if (differs && merged.len)
		restore_bytes(step, &merged);
	step->action = UNDO_RESTORE;
	return xstrndup(line_key(last), strcspn(line_key(last), " "));
}

void git_merge_shallow(struct undo_step *step)
{
	auto_lines struct lines target = load_lines(step, TREE_TARGET);
	auto_lines struct lines present = load_lines(step, TREE_PRESENT);
	auto_buf struct buf merged = { 0 };

	vec_each(line, &target.all)
		buf_printf(&merged, "%s\n", *line);
	vec_each(line, &present.all)
		if (is_object_name(*line) && !has_line(&target, *line))
			buf_printf(&merged, "%s\n", *line);
	if (merged.len)
		restore_bytes(step, &merged);
}
