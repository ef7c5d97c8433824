/* The copies on disk: locking a slot, its record, and what a killed run left. Distrusts the tree.
 */
#include "base/dirs.h"
#include "base/err.h"
#include "base/remove.h"
#include "state/lock.h"
#include "state/record.h"
#include "work/guard/copies/internal.h"
#include "work/guard/held.h"

#define SLOTS_MAX 1000
#define RECORD_SIZE_MAX (256 << 20)
#define ID_SIZE_MAX 64

struct node *slot_node(struct slot *slot, const char *path)
{
	struct node *node = strmap_get(&slot->by_path, path);

	if (node)
		return node;
	node = xcalloc(1, sizeof(*node));
	node->path = xstrdup(path);
	*strmap_put(&slot->by_path, path) = node;
	vec_push(&slot->nodes, node);
	if (!streq(path, slot->workspace)) {
		auto_free char *parent = path_parent(path);

		vec_push(&slot_node(slot, parent)->children, node);
	}
	return node;
}

char *slot_path(const struct slot *slot, const char *path)
{
	return path_join(slot->tree, path_below(slot->workspace, path));
}

void slot_list(struct slot *slot, struct node *node, DIR *dir)
{
	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *path = path_join(node->path, entry->d_name);

		slot_node(slot, path);
	}
}

/* What the copy has when it holds no change. */
static const struct version *resting_version(const struct node *node)
{
	return kind_of(&node->kept) ? &node->kept : &node->base;
}

static void put_version(struct buf *record, const struct version *version)
{
	buf_printf(record, "%s ", kind_of(version) ? version->text : "-");
}

static void put_stamp(struct buf *record, const struct sighting *seen, const struct version *of)
{
	struct stamp stamp = same_version(&seen->version, of) ? seen->stamp : (struct stamp){ 0 };

	buf_printf(record, "%llu.%lld ", stamp.inode, stamp.changed);
}

bool slot_save(struct slot *slot)
{
	auto_buf struct buf record = { 0 };

	if (!slot->unsaved)
		return true;
	buf_printf(&record, RECORD_HEADER "%s%c", slot->workspace, '\0');
	vec_each(each, &slot->nodes) {
		const struct node *node = *each;

		if (!kind_of(resting_version(node)))
			continue;
		put_version(&record, &node->base);
		put_version(&record, &node->kept);
		put_stamp(&record, &node->host, &node->base);
		put_stamp(&record, &node->copy, resting_version(node));
		buf_printf(&record, "%s%c", path_below(slot->workspace, node->path), '\0');
	}
	slot->unsaved = !replace_file(slot->fd, "record", record.data, record.len, 0600);
	return !slot->unsaved;
}

/* These two return what follows the field, or NULL. */
static const char *take_version(const char *text, struct version *version)
{
	size_t len = text ? strcspn(text, " ") : 0;

	if (!len || len >= sizeof(version->text) || !text[len])
		return NULL;
	if (*text != '-')
		memcpy(version->text, text, len);
	return text + len + 1;
}

static const char *take_stamp(const char *text, struct stamp *stamp)
{
	char *end;

	if (!text)
		return NULL;
	stamp->inode = strtoull(text, &end, 10);
	if (*end != '.')
		return NULL;
	stamp->changed = strtoll(end + 1, &end, 10);
	return *end == ' ' ? end + 1 : NULL;
}

static bool load_row(struct slot *slot, const char *text)
{
	struct node row = { 0 };

	text = take_version(take_version(text, &row.base), &row.kept);
	text = take_stamp(take_stamp(text, &row.host.stamp), &row.copy.stamp);
	if (!text || !*text || *text == '/')
		return false;

	auto_free char *path = path_join(slot->workspace, text);
	struct node *node = slot_node(slot, path);
	node->base = row.base;
	node->kept = row.kept;
	node->host = (struct sighting){ .version = row.base, .stamp = row.host.stamp };
	node->copy =
		(struct sighting){ .version = *resting_version(&row), .stamp = row.copy.stamp };
	return true;
}

/* False, with a message, if it is damaged or from a newer sbx. */
static bool load_record(struct slot *slot)
{
	auto_buf struct buf record = { 0 };

	errno = 0;

	const char *row = record_read(slot->fd, "record", RECORD_HEADER, RECORD_SIZE_MAX, &record);
	bool valid = row || errno == ENOENT;
	slot->unsaved = !row;
	while (row && valid && (row += strlen(row) + 1) < record.data + record.len)
		valid = load_row(slot, row);
	if (!valid)
		say("'%s/record' %s", slot->dir,
		    record_fault(buf_str(&record), RECORD_HEADER,
		                 "take what you need from that folder and empty it")
		            .text);
	return valid;
}

/* Who is told of a held change: a run's guard, or else only the killed run's quarantine. */
struct holder {
	const struct guard *guard;
	struct held *held;
};

static bool hold(const struct holder *holder, struct file_at from, const char *path)
{
	return holder->guard ? held_add(holder->guard, from, path)
	                     : held_keep(holder->held, from, path);
}

static bool host_has(const char *path, const struct version *version)
{
	auto_free char *parent = path_parent(path);
	auto_close int dir = open_beneath(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
	struct sighting host = { 0 };

	side_look((struct file_at){ .dir = dir, .name = path_name(path) }, &host);
	return same_version(&host.version, version);
}

/* Without a base, the next comparison takes the host's file for new, and copies it. */
static void forget(struct slot *slot, struct node *node)
{
	node->base = node->kept = (struct version){ 0 };
	slot->unsaved = true;
	vec_each(child, &node->children)
		forget(slot, *child);
}

static bool hold_children(struct slot *slot, struct node *node, int dir,
                          const struct holder *holder, int depth);

static bool hold_node(struct slot *slot, struct node *node, int dir, const struct holder *holder,
                      int depth)
{
	struct file_at file = { .dir = dir, .name = path_name(node->path) };
	const struct version *now = &node->copy.version;
	struct stat st = { 0 };

	if (kind_of(&node->base) == IS_MOUNT_POINT)
		return true;
	side_look(file, &node->copy);

	bool was_file = has_content(&node->base);
	if (!kind_of(now) || (kind_of(now) == IS_FOLDER && depth < CARRIED_DEPTH_MAX)) {
		auto_close int inner = kind_of(now) ? force_open_folder(dir, file.name) : -1;

		/* The newest item is restored first, so a deletion makes room for the folder. */
		if ((kind_of(now) && inner < 0) ||
		    !hold_children(slot, node, inner, holder, depth + 1) ||
		    (was_file && !host_has(node->path, &(struct version){ 0 }) &&
		     !hold(holder, (struct file_at){ .dir = slot->fd, .name = "none" },
		           node->path)))
			return false;
		/* An empty folder that the host lacks is no change worth keeping. */
		if (!kind_of(now) || (kind_of(&node->base) != IS_FOLDER &&
		                      unlinkat(dir, file.name, AT_REMOVEDIR) == 0))
			forget(slot, node);
		return true;
	}
	if (same_version(now, resting_version(node)) && kind_of(now) != IS_FOLDER)
		return true;
	/* Nothing runs inside any more, so the name cannot become a symlink meanwhile. */
	if (fstatat(dir, file.name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode) &&
	    !(st.st_mode & S_IRUSR) &&
	    fchmodat(dir, file.name, (st.st_mode & ACCESSPERMS) | S_IRUSR, 0) < 0)
		return false;

	bool worth_keeping = S_ISREG(st.st_mode) || S_ISLNK(st.st_mode) || S_ISDIR(st.st_mode);
	if (worth_keeping && !(has_content(now) && host_has(node->path, now)) &&
	    !hold(holder, file, node->path))
		return false;
	forget(slot, node);
	return remove_tree(dir, file.name);
}

static bool hold_children(struct slot *slot, struct node *node, int dir,
                          const struct holder *holder, int depth)
{
	auto_dir DIR *list = dir < 0 ? NULL : list_beneath(dir, ".");
	bool whole = dir < 0 || list;

	slot_list(slot, node, list);
	vec_each(child, &node->children)
		whole = hold_node(slot, *child, dir, holder, depth) && whole;
	return whole;
}

static bool hold_beneath(struct slot *slot, struct node *node, const struct holder *holder)
{
	auto_free char *path = slot_path(slot, node->path);
	auto_close int dir = force_open_folder(AT_FDCWD, path);

	return dir < 0 ? errno == ENOENT : hold_children(slot, node, dir, holder, 0);
}

bool slot_hold_changes(struct slot *slot, struct node *node, const struct guard *guard)
{
	return hold_beneath(slot, node, &(struct holder){ .guard = guard });
}

static char *slots_of(const char *workspace)
{
	auto_free char *name = name_for_path(workspace);

	return xasprintf("%s/copies/%s", own_dir_real(DIR_STATE), name);
}

static void slot_free(struct slot *slot)
{
	vec_each(node, &slot->nodes) {
		free((char *)(*node)->path);
		free((*node)->children.at);
		free(*node);
	}
	for (size_t i = 0; i < slot->by_path.cap; i++)
		free(slot->by_path.slots[i].key);
	free(slot->by_path.slots);
	free(slot->nodes.at);
	free(slot->dir);
	free(slot->tree);
	close_fd(&slot->lock);
	close_fd(&slot->fd);
	free(slot);
}

/* NULL on failure: EWOULDBLOCK if a run has it, ENOENT if it is missing and not to be made. */
static struct slot *slot_lock(const char *slots, int number, const char *workspace, bool make)
{
	struct slot *slot = xcalloc(1, sizeof(*slot));

	slot->dir = xasprintf("%s/%d", slots, number);
	slot->tree = path_join(slot->dir, "tree");
	slot->workspace = workspace;
	slot->fd = make ? mkdirs_beneath(AT_FDCWD, slot->dir, 0700)
	                : open_beneath(AT_FDCWD, slot->dir, O_PATH | O_DIRECTORY, 0);
	slot->lock = slot->fd < 0
	                     ? -1
	                     : lock_open(slot->fd, "lock", O_RDWR | O_CREAT, LOCK_EX | LOCK_NB);
	if (slot->lock >= 0)
		return slot;

	int saved = errno;
	slot_free(slot);
	errno = saved;
	return NULL;
}

/*
 * The lock's file keeps its size, and a first byte of zero marks it free. Changing the size would
 * cost a short run more than all else here.
 */
static bool read_user(const struct slot *slot, char id[ID_SIZE_MAX])
{
	memset(id, 0, ID_SIZE_MAX);
	return pread(slot->lock, id, ID_SIZE_MAX - 1, 0) > 0 && *id;
}

static bool write_user(const struct slot *slot, const char *id)
{
	return pwrite(slot->lock, id, strlen(id) + 1, 0) == (ssize_t)strlen(id) + 1;
}

/* Load the record, and hold what a killed run left. False if the slot cannot be used. */
static bool slot_open(struct slot *slot)
{
	char id[ID_SIZE_MAX];

	if (!load_record(slot))
		return false;
	if (!read_user(slot, id))
		return true;

	struct held held = { .kept = { .id = id, .workspace = slot->workspace } };
	bool whole = hold_beneath(slot, slot_node(slot, slot->workspace),
	                          &(struct holder){ .held = &held });

	held_report(&held, "a run was killed; ");
	return whole && remove_tree(slot->fd, "draft") && slot_save(slot) && write_user(slot, "");
}

static void recover_from(const char *slots, int number, const char *workspace)
{
	char id[ID_SIZE_MAX];

	for (; number < SLOTS_MAX; number++) {
		struct slot *slot = slot_lock(slots, number, workspace, false);

		if (!slot && errno != EWOULDBLOCK)
			return;
		if (slot && read_user(slot, id))
			slot_open(slot);
		if (slot)
			slot_free(slot);
	}
}

void copies_recover(const char *workspace)
{
	auto_free char *slots = slots_of(workspace);

	recover_from(slots, 0, workspace);
}

struct slot *slot_take(const char *workspace, const char *id)
{
	auto_free char *slots = slots_of(workspace);

	for (int number = 0; number < SLOTS_MAX; number++) {
		struct slot *slot = slot_lock(slots, number, workspace, true);

		if (!slot && errno != EWOULDBLOCK)
			return NULL;
		if (!slot)
			continue;
		if (slot_open(slot) && write_user(slot, id)) {
			recover_from(slots, number + 1, workspace);
			return slot;
		}
		slot_free(slot);
	}
	return NULL;
}

bool slot_has_neighbours(const struct slot *slot)
{
	auto_free char *slots = path_parent(slot->dir);
	int busy = 0;

	for (int number = 0; number < SLOTS_MAX; number++) {
		struct slot *other = slot_lock(slots, number, slot->workspace, false);

		if (other)
			slot_free(other);
		else if (errno == EWOULDBLOCK)
			busy++;
		else
			break;
	}
	return busy > 1;
}

/* Init has a copy of the descriptor, and may outlast this process, so closing would not unlock. */
void slot_release(struct slot *slot, bool whole)
{
	if (slot_save(slot) && whole)
		write_user(slot, "");
	lock_release(slot->lock);
}

/* The last slot goes first, since a search ends at the first one that is missing. */
static bool prune_from(const char *slots, int number, const char *workspace)
{
	struct slot *slot = slot_lock(slots, number, workspace, false);

	if (!slot)
		return errno == ENOENT;

	bool removed = prune_from(slots, number + 1, workspace) && slot_open(slot) &&
	               remove_tree(slot->fd, "tree") && remove_tree(AT_FDCWD, slot->dir);
	slot_free(slot);
	return removed;
}

void copies_prune(void)
{
	auto_free char *top = path_join(own_dir_real(DIR_STATE), "copies");
	auto_dir DIR *dir = list_beneath(AT_FDCWD, top);

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *slots = path_join(top, entry->d_name);
		auto_free char *path = path_join(slots, "0/record");
		auto_buf struct buf record = { 0 };
		const char *workspace =
			record_read(AT_FDCWD, path, RECORD_HEADER, RECORD_SIZE_MAX, &record);

		if (workspace && *workspace == '/' && access(workspace, F_OK) < 0 &&
		    errno == ENOENT && prune_from(slots, 0, workspace))
			rmdir(slots);
	}
}
