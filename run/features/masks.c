/*
 * Masked copies during a run. Runs in the monitor; distrusts the repository.
 *
 * Git inside stages no masked copy (policy/git/hidden.c). But a filter of the repository's own, or
 * another program, gets around that, and a later checkout would then put the copy in place of the
 * real file. So the end of the run looks for one in the index and among the loose objects.
 */
#include "base/err.h"
#include "base/fd.h"
#include "policy/fs/masked.h"
#include "run/backend.h"
#include "run/features.h"

struct masked_file {
	const char *name; /* from the top of the work tree */
	size_t size;
	struct digest copy;
	struct index_entry *before, *after; /* NULL if it is not in the index */
	bool was_stored;
};

static VEC(struct masked_file) files;

/* Through the sandbox's root, since under review or in a worktree git writes elsewhere. */
static void read_index(const struct run *run, bool after)
{
	const struct repo *repo = &run->policy->repo;
	auto_free char *path = path_join(repo->git_dir, "index");
	auto_close int fd = backend_open(run, path, O_RDONLY | O_NONBLOCK, 0);
	auto_index struct index_reader index = { 0 };
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) ||
	    !index_start(&index, fdopen(take_fd(&fd), "r"), repo_hash_size(repo)))
		return;
	for (const struct index_entry *entry; (entry = index_next(&index));)
		vec_each(file, &files) {
			struct index_entry **kept = after ? &file->after : &file->before;

			if (!*kept && streq(entry->path, file->name))
				*kept = memcpy(xcalloc(1, sizeof(*entry)), entry, sizeof(*entry));
		}
}

static bool is_stored(const struct run *run, const struct masked_file *file)
{
	const char *dirs[] = { run->policy->repo.git_dir, run->policy->repo.common_dir };

	for (size_t i = 0; i < ARRAY_LEN(dirs); i++) {
		auto_free char *path = xasprintf("%s/objects/%.2s/%s", dirs[i], file->copy.hex,
		                                 file->copy.hex + 2);
		auto_close int fd = backend_open(run, path, O_PATH, 0);

		if (fd >= 0)
			return true;
	}
	return false;
}

/* A filter changes the object's name, but the index still has the size of the copy. */
static bool was_staged(const struct masked_file *file)
{
	const struct index_entry *now = file->after;

	return now && (!file->before || !streq(file->before->object.hex, now->object.hex)) &&
	       (now->stamp.size == file->size || streq(now->object.hex, file->copy.hex));
}

static void planned(struct run *run)
{
	const struct repo *repo = &run->policy->repo;

	masked_report(run->policy);
	vec_each(mount, &run->plan.mounts) {
		const char *name = mount->op == MOUNT_HIDE && mount->content && repo->top
		                           ? path_below(repo->top, mount->path)
		                           : NULL;
		if (!name)
			continue;

		struct buf copy = { .data = (char *)mount->content, .len = strlen(mount->content) };
		vec_push(&files, (struct masked_file){
					 .name = name,
					 .size = copy.len,
					 .copy = git_blob_digest(&copy, repo_hash_size(repo)) });
	}
}

static void ready(struct run *run)
{
	if (files.len)
		read_index(run, false);
	vec_each(file, &files)
		file->was_stored = is_stored(run, file);
}

static void finish(struct run *run)
{
	if (!files.len || !run->started)
		return;
	read_index(run, true);
	vec_each(file, &files) {
		bool staged = was_staged(file);

		if (!staged && (file->was_stored || !is_stored(run, file)))
			continue;
		say("the masked copy of '%s' was %s git; keep it out of your commits, or a "
		    "checkout "
		    "may put it in place of the real file; 'git log --all --find-object=%s' lists "
		    "those that have it",
		    file->name, staged ? "staged in" : "stored by",
		    staged ? file->after->object.hex : file->copy.hex);
	}
}

const struct run_feature masks_feature = { .planned = planned, .ready = ready, .finish = finish };
