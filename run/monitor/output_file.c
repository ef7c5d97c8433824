/* Outputs that the user names. Runs in the monitor; an earlier sandbox may have laid a trap. */
#include "run/monitor/output_file.h"

#include <poll.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "policy/fs/writable.h"
#include "state/lock.h"

#define READER_WAIT_MS 3000
#define RETRY_MS 20
#define RETRY_MS_MAX 2000
#define BACKLOG_MAX (1 << 20)

static void refuse_planted_links(const struct policy *policy, const char *flag,
                                 const struct resolved *found)
{
	vec_each(rule, &policy->fs.rules) {
		auto_free char *granted = rule->kind == PATH_WRITE ? path_real(rule->path) : NULL;
		const struct link *link =
			writable_link(&(struct writable){ .tree = granted }, found);

		if (link)
			die("%s: '%s' is a symlink that a sandbox could have made; "
			    "name the file itself",
			    flag, link->path);
	}
}

static bool names_descriptor(const char *path)
{
	return skip_prefix(path, "/dev/fd/") || skip_prefix(path, "/dev/std") ||
	       skip_prefix(path, "/proc/self/fd/");
}

void output_add_rule(struct policy *policy, const char *flag, const char *name)
{
	auto_free char *path = path_join(policy->cwd, name);
	auto_resolved struct resolved found = path_resolve(path);

	/* A read-only mount does not keep anyone out of a pipe. */
	if (!names_descriptor(path) && !S_ISCHR(found.mode))
		policy_add_path(policy, S_ISFIFO(found.mode) ? PATH_HIDE : PATH_PROTECT, found.real,
		                flag)
			->sealed = true;
}

int output_open(const struct policy *policy, const char *flag, const char *name)
{
	const int flags = O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	auto_free char *path = path_join(policy->cwd, name);
	auto_resolved struct resolved found = path_resolve(path);
	bool descriptor = names_descriptor(path);
	int fd;

	if (!descriptor)
		refuse_planted_links(policy, flag, &found);
	/* A collector that was started just before sbx may not have opened its pipe yet. */
	for (int waited = 0;; waited += RETRY_MS) {
		fd = descriptor ? open(path, flags)
		                : open_beneath(AT_FDCWD, found.real, flags | O_CREAT, 0600);
		if (fd >= 0 || errno != ENXIO || descriptor || !S_ISFIFO(found.mode))
			break;
		if (waited >= READER_WAIT_MS)
			die("%s: nothing reads the pipe '%s'; start its reader first", flag, name);
		poll(NULL, 0, RETRY_MS);
	}
	if (fd < 0)
		die("%s: cannot write '%s': %s; name a file or a pipe that you can write", flag,
		    name, strerror(errno));
	return fd;
}

static struct {
	int fd;
	bool pipe;
	struct buf backlog;
	int retry_ms;
	size_t lost;
	int error;
} self = { .fd = -1 };

void log_open(const struct policy *policy, const char *name)
{
	struct stat st;

	self.fd = output_open(policy, "--log", name);
	self.pipe = fstat(self.fd, &st) == 0 && S_ISFIFO(st.st_mode);
}

static void drop_backlog(int error)
{
	for (size_t i = 0; i < self.backlog.len; i++)
		self.lost += self.backlog.data[i] == '\n';
	self.error = error;
	buf_truncate(&self.backlog, 0);
}

static void send_backlog(void)
{
	struct buf *backlog = &self.backlog;
	size_t done = 0;

	/* A long record enters a pipe in pieces, which must not mix with another run's. */
	if (self.pipe && !lock_unless_busy(self.fd))
		return;
	for (ssize_t wrote = 1; wrote > 0 && done < backlog->len;) {
		wrote = write(self.fd, backlog->data + done, backlog->len - done);
		done += wrote > 0 ? (size_t)wrote : 0;
	}
	if (done) {
		memmove(backlog->data, backlog->data + done, backlog->len - done);
		buf_truncate(backlog, backlog->len - done);
		self.retry_ms = 0;
	}
	if (backlog->len && errno != EAGAIN)
		drop_backlog(errno);
	if (self.pipe && !backlog->len)
		lock_release(self.fd);
}

static void keep_sending(UNUSED void *data)
{
	send_backlog();
	if (!self.backlog.len)
		return;
	if (self.retry_ms < RETRY_MS_MAX)
		self.retry_ms += RETRY_MS + self.retry_ms / 2;
	loop_timer(self.retry_ms, keep_sending, NULL);
}

void log_write(const char *line, size_t len)
{
	bool idle = !self.backlog.len;

	if (self.fd < 0)
		return;
	if (self.backlog.len > BACKLOG_MAX)
		send_backlog();
	if (self.backlog.len > BACKLOG_MAX) {
		self.lost++;
		return;
	}
	buf_add(&self.backlog, line, len);
	if (idle)
		keep_sending(NULL);
}

void log_close(void)
{
	for (int waited = 0; self.backlog.len && waited < READER_WAIT_MS; waited += RETRY_MS) {
		poll(NULL, 0, RETRY_MS);
		send_backlog();
	}
	drop_backlog(self.error);
	if (self.lost)
		say("--log: %zu record%s could not be written: %s; 'sbx log --json' has them",
		    self.lost, self.lost == 1 ? "" : "s",
		    self.error ? strerror(self.error) : "the reader is too slow");
}
