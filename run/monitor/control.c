/* The connection between a monitor and its owner. Runs in both; distrusts whoever connects. */
#include "run/monitor/control.h"

#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>

#include "base/dirs.h"
#include "base/loop.h"
#include "run/features.h"
#include "state/receipt_read.h"

#define CALLS "calls"
#define ANSWER_SECONDS 5

static int open_calls(void)
{
	auto_free char *path = path_join(own_dir_real(DIR_STATE), CALLS);

	return open_beneath(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
}

/* Through the descriptor, since the folder's path may be longer than an address. */
static struct sockaddr_un address_in(int dir, const char *id, int token)
{
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s.%d", dir, id,
	         token);
	return address;
}

static bool ring(int monitor, int token)
{
	siginfo_t info = { .si_signo = CONTROL_SIGNAL, .si_code = SI_QUEUE };

	info.si_pid = getpid();
	info.si_uid = getuid();
	info.si_int = token;
	return syscall(SYS_pidfd_send_signal, monitor, CONTROL_SIGNAL, &info, 0) == 0;
}

static bool peer_is(int socket, pid_t pid)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == pid;
}

bool control_call_begin(struct control_call *call, const char *id, int monitor, pid_t pid)
{
	auto_close int dir = own_dir_make(DIR_STATE, CALLS);
	auto_close int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	*call = (struct control_call){ .listener = -1, .id = id, .pid = pid };
	/* Not the process id, which callers in different containers can share. */
	if (listener < 0 || getrandom(&call->token, sizeof(call->token), 0) != sizeof(call->token))
		return false;
	call->token &= INT_MAX;

	struct sockaddr_un address = address_in(dir, id, call->token);
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0)
		return false;
	call->listener = take_fd(&listener);
	if (listen(call->listener, 4) < 0 || !ring(monitor, call->token))
		control_call_end(call);
	return call->listener >= 0;
}

int control_call_accept(const struct control_call *call, int flags)
{
	auto_close int socket = accept4(call->listener, NULL, NULL, SOCK_CLOEXEC | flags);

	return peer_is(socket, call->pid) ? take_fd(&socket) : -1;
}

void control_call_end(struct control_call *call)
{
	int saved = errno;

	if (call->listener < 0)
		return;
	close_fd(&call->listener);

	int dir = open_calls();
	unlink(address_in(dir, call->id, call->token).sun_path);
	close_fd(&dir);
	errno = saved;
}

int control_call_await(const struct control_call *call)
{
	const struct timeval patience = { ANSWER_SECONDS };
	int64_t deadline = now_ms() + ANSWER_SECONDS * 1000L;
	int socket = -1;

	for (int64_t left; socket < 0 && (left = deadline - now_ms()) > 0;)
		if (poll(&(struct pollfd){ call->listener, POLLIN }, 1, (int)left) > 0)
			socket = control_call_accept(call, 0);
	if (socket < 0)
		errno = ETIMEDOUT;
	else if (setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0)
		close_fd(&socket);
	return socket;
}

int control_call(const char *id, int monitor, pid_t pid)
{
	struct control_call call;
	int socket = control_call_begin(&call, id, monitor, pid) ? control_call_await(&call) : -1;

	control_call_end(&call);
	return socket;
}

/* Only the sender is served, so putting another socket in its place gains nothing. */
int control_call_back(const char *id, int token, pid_t sender)
{
	auto_close int dir = open_calls();
	auto_close int caller = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = address_in(dir, id, token);

	errno = 0;

	bool connected = connect(caller, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	                 peer_is(caller, sender);

	/* A caller that is killed cannot remove it. */
	if (connected || errno == ECONNREFUSED)
		unlink(address.sun_path);
	return connected ? take_fd(&caller) : -1;
}

bool control_send_fds(int socket, const json_t *message, const struct control_fds *fds)
{
	char text[CONTROL_MESSAGE_MAX];
	size_t len = json_dumpb(message, text, sizeof(text), JSON_COMPACT);

	errno = EMSGSIZE;
	return len && len <= sizeof(text) &&
	       send_fds(socket, text, len, fds ? fds->at : NULL, fds ? fds->count : 0);
}

bool control_send(int socket, const json_t *message)
{
	return control_send_fds(socket, message, NULL);
}

void control_fds_close(struct control_fds *fds)
{
	while (fds->count)
		close_fd(&fds->at[--fds->count]);
}

json_t *control_receive_fds(int socket, struct control_fds *fds)
{
	char text[CONTROL_MESSAGE_MAX];
	struct control_fds passed = { .count = fds ? CONTROL_FDS_MAX : 0 };
	ssize_t got = recv_fds(socket, text, sizeof(text), passed.at, &passed.count);

	/* The peer closed with our messages unread. That is reported once, before its own. */
	if (got < 0 && errno == ECONNRESET) {
		passed.count = fds ? CONTROL_FDS_MAX : 0;
		got = recv_fds(socket, text, sizeof(text), passed.at, &passed.count);
	}

	json_t *message = got > 0 ? json_loadb(text, (size_t)got, 0, NULL) : NULL;
	if (!json_is_object(message)) {
		json_decref(message);
		message = NULL;
		control_fds_close(&passed);
		if (got >= 0)
			errno = got ? EBADMSG : ECONNRESET;
	}
	if (fds)
		*fds = passed;
	return message;
}

json_t *control_receive(int socket)
{
	return control_receive_fds(socket, NULL);
}

void control_sweep(void)
{
	auto_close int calls = open_calls();
	auto_dir DIR *dir = list_beneath(calls, "");

	for (struct dirent *entry; (entry = next_entry(dir));) {
		auto_free char *id = xstrndup(entry->d_name, RUN_ID_LEN);

		if (!receipts_is_live(id))
			unlinkat(calls, entry->d_name, 0);
	}
}

bool control_sweep_run(const char *id, int64_t age_ms)
{
	auto_close int calls = open_calls();
	auto_dir DIR *dir = list_beneath(calls, "");
	bool left = false;
	struct stat st;

	for (struct dirent *entry; (entry = next_entry(dir));) {
		if (!skip_prefix(entry->d_name, id) ||
		    fstatat(calls, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		if (age_ms && llabs(time(NULL) - st.st_mtime) * 1000 < age_ms)
			left = true;
		else
			unlinkat(calls, entry->d_name, 0);
	}
	return left;
}
