/*
 * Under a review the workspace is an overlay, which sends no event for a change made on the host.
 * So once a process inside watches it, the monitor watches the host's folders, and says at the
 * first change that it went unheard. Runs in the monitor.
 */
#include <ctype.h>
#include <sys/sysmacros.h>
#include <termios.h>

#include "base/err.h"
#include "base/fd.h"
#include "policy/toolconfig/filter.h"
#include "run/backend.h"
#include "run/hints.h"
#include "run/monitor/dir_watch.h"

#define FIRST_LOOK_MS 100
#define LOOK_MS_MAX 10000
#define FOLDERS_MAX 256
/* The start of a list of watches is enough. */
#define WATCHES_SIZE_MAX 65536

static struct {
	const struct run *run;
	int64_t delay_ms;
	char *watcher; /* the name of the process */
	bool due;
} self;

static bool watches_device(int process, const char *fd, const char *device)
{
	auto_free char *link = xasprintf("fd/%s", fd);
	auto_free char *info = xasprintf("fdinfo/%s", fd);
	auto_buf struct buf watches = { 0 };
	char kind[32] = "";

	if (readlinkat(process, link, kind, sizeof(kind) - 1) < 0 ||
	    !streq(kind, "anon_inode:inotify"))
		return false;

	auto_close int file = open_beneath(process, info, O_RDONLY, 0);
	if (file >= 0)
		read_all(file, WATCHES_SIZE_MAX, &watches);
	return strstr(buf_str(&watches), device);
}

static char *name_if_watching(int proc, const char *pid, const char *device)
{
	auto_close int process = open_beneath(proc, pid, O_PATH | O_DIRECTORY, 0);
	auto_dir DIR *fds = list_beneath(process, "fd");
	auto_buf struct buf name = { 0 };

	for (const struct dirent *fd; (fd = next_entry(fds));)
		if (watches_device(process, fd->d_name, device) &&
		    read_file(process, "comm", NAME_MAX, &name))
			return xstrndup(buf_str(&name), strcspn(buf_str(&name), "\n"));
	return NULL;
}

static char *find_watcher(const struct run *run)
{
	auto_dir DIR *proc = backend_list(run, "/proc");
	auto_close int top = backend_open(run, run->policy->workspace, O_PATH, 0);
	char *name = NULL;
	struct stat st;

	if (fstat(top, &st) < 0)
		return NULL;

	/* As the kernel numbers it internally. */
	auto_free char *device = xasprintf(" sdev:%x ", major(st.st_dev) << 20 | minor(st.st_dev));
	for (const struct dirent *entry; !name && (entry = next_entry(proc));)
		if (isdigit((unsigned char)*entry->d_name))
			name = name_if_watching(dirfd(proc), entry->d_name, device);
	return name;
}

static void tell(void)
{
	if (self.due)
		note("'%s' watches files, but under --review it does not hear of what is saved "
		     "outside; for that, run it without --review",
		     self.watcher);
	self.due = false;
}

/* While a full-screen program has the terminal, the line waits for the end. */
static void on_change(UNUSED void *data)
{
	struct termios mode;

	watch_clear(on_change);
	self.due = true;
	if (tcgetattr(user_stderr, &mode) < 0 || mode.c_lflag & ICANON)
		tell();
}

/* From the top down, without the folders that tools fill. */
static void watch_host(const struct policy *policy)
{
	strings folders = { 0 };

	vec_push(&folders, xstrdup(policy->workspace));
	for (size_t i = 0; i < folders.len; i++) {
		auto_free char *folder = (char *)folders.at[i];
		auto_dir DIR *dir = watch_once(folder, WATCH_CONTENT, on_change)
		                            ? list_beneath(AT_FDCWD, folder)
		                            : NULL;

		for (const struct dirent *entry;
		     folders.len < FOLDERS_MAX && (entry = next_entry(dir));)
			if (entry->d_type == DT_DIR && *entry->d_name != '.' &&
			    !key_is_listed(entry->d_name, policy->fs.packages))
				vec_push(&folders, path_join(folder, entry->d_name));
	}
	free(folders.at);
}

static void look(UNUSED void *data)
{
	self.watcher = find_watcher(self.run);
	self.delay_ms = self.delay_ms * 2 < LOOK_MS_MAX ? self.delay_ms * 2 : LOOK_MS_MAX;
	if (self.watcher)
		watch_host(self.run->policy);
	else
		loop_timer(self.delay_ms, look, NULL);
}

void watchers_begin(const struct run *run)
{
	self.run = run;
	self.delay_ms = FIRST_LOOK_MS;
	if (run->policy->view.held && !quiet)
		loop_timer(self.delay_ms, look, NULL);
}

void watchers_end(void)
{
	loop_cancel(look, NULL);
	watch_clear(on_change);
	tell();
}
