/* Installing git's shim, and answering it. Runs in the monitor; anything inside can connect. */
#include <elf.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/fd.h"
#include "run/backend.h"
#include "shim/protocol.h"
#include "work/guard/copies.h"
#include "work/guard/top/top.h"

#define CLIENTS_MAX 64
/* Each request earns a pause as long as it took, and this much more. A burst is let through. */
#define REQUEST_COST_MS 1
#define BURST_MS 2000

static const unsigned char program[] = {
#include "shim/git.inc"
};
static const unsigned char library[] = {
#include "shim/preload.so.inc"
};

static struct {
	const struct guard *guard; /* NULL if this run has no shim */
	int listener;
	int unlinked; /* GIT_SHIM_UNLINKED, or -1 */
	strings listed;
	int clients[CLIENTS_MAX];
	size_t accepted;
	int64_t next_request;
} self;

static bool has_git_program(const char *dir)
{
	auto_free char *path = path_join(dir, "git");
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char magic[SELFMAG];

	return fd >= 0 && pread(fd, magic, SELFMAG, 0) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* The shim goes just before git itself, so that a script that wraps git still comes first. */
void shim_plan(const struct guard *guard)
{
	/* As a socket's mount, it gets Landlock's right to connect to a server outside. */
	static const struct mount folder = {
		.op = MOUNT_PRIVATE,
		.path = GIT_SHIM_DIR,
		.mode = S_IFDIR,
		.writable = true,
		.rule = { .kind = PATH_SOCKET, .from.file = "git's shim" },
	};
	const struct resolved_rule *base = view_decide(guard->view, GIT_SHIM_DIR).base;
	const char *path = env_get(&guard->run->env, "PATH");

	if (!path || !guard->run->policy->repo.top || !base || base->rule->kind != PATH_PRIVATE ||
	    !backend_can(guard->view->backend, CAN_REMOUNT))
		return;
	for (const char *at = path; *at; at += strspn(at, ":")) {
		auto_free char *dir = xstrndup(at, strcspn(at, ":"));

		if (*dir == '/' && view_decide(guard->view, dir).access != ACCESS_WRITE &&
		    has_git_program(dir)) {
			auto_free char *with_shim =
				xasprintf("%.*s" GIT_SHIM_DIR ":%s", (int)(at - path), path, at);

			env_set(&guard->run->env, "PATH", with_shim);
			vec_push(&guard->run->plan.mounts, folder);
			self.guard = guard;
			self.listener = self.unlinked = -1;
			memset(self.clients, -1, sizeof(self.clients));
			return;
		}
		at += strlen(dir);
	}
}

/* Git asks only about the names in this list, so that `git status` pays for no others. */
static bool unlink_and_list(const char *path)
{
	const char *name = path_name(path);

	if (!top_unlink(self.guard, path))
		return false;
	if (self.unlinked < 0)
		self.unlinked = backend_open(self.guard->run, GIT_SHIM_UNLINKED,
		                             O_WRONLY | O_CREAT | O_EXCL, 0444);
	if (!strings_contain(&self.listed, name) &&
	    write_all(self.unlinked, name, strlen(name) + 1))
		vec_push(&self.listed, xstrdup(name));
	return true;
}

static bool carry_out(const char *packet)
{
	switch (packet[0]) {
	case SHIM_UNLINK:
		return unlink_and_list(packet + 1);
	case SHIM_REMOVED:
		return top_is_removed(packet + 1);
	case SHIM_CREATE:
		return top_create(self.guard, packet + 1);
	case SHIM_SETTLE:
		top_settle(self.guard);
		copies_settle(self.guard);
		return false;
	default:
		return false;
	}
}

static void drop(int *fd)
{
	if (*fd >= 0)
		loop_unwatch(*fd);
	close_fd(fd);
}

static void on_request(void *data)
{
	int *client = data;
	char packet[PATH_MAX + 2] = "";
	int64_t began = now_ms();

	if (recv(*client, packet, sizeof(packet) - 1, MSG_DONTWAIT) < 0 && errno == EAGAIN)
		return;

	char answer = (char)carry_out(packet);
	send(*client, &answer, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	drop(client);
	self.next_request += 2 * (now_ms() - began);
	jobs_wake();
}

static void listen_again(void *data);

/* With no room left, the client that has been silent for longest makes way. */
static void on_connection(UNUSED void *data)
{
	int *client = &self.clients[self.accepted++ % CLIENTS_MAX];
	int64_t now = now_ms();

	drop(client);
	*client = accept4(self.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (*client >= 0)
		loop_watch(*client, on_request, client);
	if (self.next_request < now - BURST_MS)
		self.next_request = now - BURST_MS;
	self.next_request += REQUEST_COST_MS;
	if (self.next_request > now) {
		loop_unwatch(self.listener);
		loop_timer(self.next_request - now, listen_again, NULL);
	}
}

static void listen_again(UNUSED void *data)
{
	loop_watch(self.listener, on_connection, NULL);
}

static bool install(int dir, const char *name, const void *bytes, size_t len)
{
	auto_close int fd = open_beneath(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0555);

	if (fd >= 0 && write_all(fd, bytes, len))
		return true;
	unlinkat(dir, name, 0);
	return false;
}

/* For the hooks' wrapper, to which a read-only file could as well be a protected one. */
static bool install_names(const struct guard *guard, int dir)
{
	auto_buf struct buf names = { 0 };

	vec_each(mount, &guard->run->plan.mounts)
		if (mount->op == MOUNT_PROTECT && top_is_guarded(guard, mount->path))
			buf_printf(&names, "%s\n",
			           path_below(guard->run->policy->workspace, mount->path));
	return !names.len || install(dir, path_name(GIT_SHIM_NAMES), names.data, names.len);
}

/* After a failure git runs without the shim, and cannot replace these files. */
void shim_ready(const struct guard *guard)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!self.guard)
		return;

	auto_close int dir = backend_open(guard->run, GIT_SHIM_DIR, O_PATH | O_DIRECTORY, 0);
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", dir,
	         path_name(GIT_SHIM_SOCKET));
	self.listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (bind(self.listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	    listen(self.listener, CLIENTS_MAX) == 0 && install_names(guard, dir) &&
	    install(dir, path_name(GIT_SHIM_LIBRARY), library, sizeof(library)) &&
	    install(dir, "git", program, sizeof(program)))
		listen_again(NULL);
	else
		close_fd(&self.listener);
}

void shim_end(void)
{
	if (!self.guard)
		return;
	loop_cancel(listen_again, NULL);
	close_fd(&self.unlinked);
	drop(&self.listener);
	for (size_t i = 0; i < CLIENTS_MAX; i++)
		drop(&self.clients[i]);
}
