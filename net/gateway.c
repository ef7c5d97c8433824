/*
 * The gateway's process: its confinement, its orders and its listeners. It trusts the supervisor's
 * orders, and is confined because the rest of it parses what the sandbox and the network send.
 */
#include "net/gateway.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <linux/capability.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/path.h"
#include "confine/landlock.h"
#include "confine/seccomp.h"
#include "net/approval.h"
#include "net/conn.h"
#include "net/keyring.h"
#include "net/listener.h"
#include "net/report.h"
#include "net/stub.h"
#include "net/tls.h"

#include "confine/gateway.inc"

/* When the run ends: how long a server may still take to accept a connection. */
#define FINISH_DIAL_MS 1000

struct gateway gateway;

static int channel;
static bool finishing, out_of_time;

/* What the C library's resolver, its modules and OpenSSL read. */
static const char *const readable[] = {
	"/etc",
	"/usr",
	"/lib",
	"/lib64",
	"/nix/store",
	"/gnu/store",
	"/etc/ssl/certs",
	"/etc/hosts",
	"/etc/resolv.conf",
	"/var/lib/ca-certificates",
	"/run/resolvconf",
	"/run/NetworkManager",
};
static const char *const name_services[] = {
	"/run/systemd/resolve", "/run/systemd/machine", "/run/nscd",
	"/run/avahi-daemon",    "/var/lib/sss/pipes",
};

static void allow_paths(int ruleset, const char *const *paths, size_t count, unsigned rights)
{
	for (size_t i = 0; i < count; i++) {
		auto_close int fd = open(paths[i], O_PATH | O_CLOEXEC);

		if (fd >= 0)
			landlock_allow(ruleset, fd, rights);
	}
}

static void confine(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	int ruleset = landlock_new();

	allow_paths(ruleset, readable, ARRAY_LEN(readable), MAY_READ);
	allow_paths(ruleset, name_services, ARRAY_LEN(name_services), MAY_READ | MAY_CONNECT);
	if (syscall(SYS_capset, &header, none) < 0)
		die_errno("cannot drop the gateway's capabilities");
	landlock_enforce(ruleset);
	seccomp_load_filter(gateway_filter, ARRAY_LEN(gateway_filter));
}

/* Out of the terminal's reach, with no core file to hold a key, and room for many sockets. */
static void detach(void)
{
	struct rlimit files;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    chdir("/") < 0 || !close_others(&channel, 1) ||
	    fcntl(channel, F_SETFL, O_NONBLOCK) < 0 || getrlimit(RLIMIT_NOFILE, &files) < 0)
		die_errno("cannot start the gateway");
	prctl(PR_SET_NAME, "sbx-gateway");
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	conn_set_limit(files.rlim_max);
	/* Buffers come and go with each burst; mapping each afresh would cost more than filling it.
	 */
	mallopt(M_MMAP_THRESHOLD, 4 << 20);
	mallopt(M_TRIM_THRESHOLD, 8 << 20);
	mallopt(M_ARENA_MAX, 2);
}

static void give_up(UNUSED void *data)
{
	out_of_time = true;
}

static void drop_undialled(UNUSED void *data)
{
	conns_drop_undialled();
}

static void finish(int64_t deliver_ms)
{
	static struct timer patience = { drop_undialled }, deadline = { give_up };

	finishing = true;
	stub_answer_waiting();
	listeners_accept_waiting();
	conns_finish();
	timer_set(&patience, FINISH_DIAL_MS);
	timer_set(&deadline, deliver_ms);
}

static void obey(struct order *order, const char *text)
{
	switch (order->kind) {
	case ORDER_RESOLVER:
		stub_serve(order->fds[0]);
		listener_add(order->fds[1], stub_accept, 0);
		break;
	case ORDER_LISTENER:
		listener_add(order->fds[0], conn_accept, 0);
		break;
	case ORDER_FORWARD:
		for (size_t i = 0; i < order->count; i++)
			listener_add(order->fds[i], conn_accept_forward, (uint16_t)order->id);
		break;
	case ORDER_PUBLISHED:
		conn_accept_published(order);
		break;
	case ORDER_DIALLED:
		conn_accept_dialled(order->fds[0], text, (uint16_t)order->id);
		break;
	case ORDER_QUERIES:
		stub_accept_messages(order->fds[0]);
		break;
	case ORDER_GRANT:
		approval_grant(text, order->number);
		break;
	case ORDER_HOLD:
		gateway.hold_ms = order->number;
		break;
	case ORDER_ANSWER:
		approval_answer(order->id, order->number);
		break;
	case ORDER_UPLOAD_CAP:
		end_cap_uploads((uint64_t)order->number);
		break;
	case ORDER_SECRET:
		keyring_renew(order->id, text);
		conns_wake();
		break;
	case ORDER_FINISH:
		finish(order->number);
	}
}

static void read_orders(UNUSED void *data, UNUSED uint32_t events)
{
	char text[SECRET_MAX + 1];
	struct order order;

	while (order_receive(channel, &order, text))
		obey(&order, text);
	if (errno != EAGAIN)
		_exit(0);
}

void gateway_main(const struct gateway_setup *setup, int to_supervisor)
{
	static struct watch orders = { read_orders };

	channel = to_supervisor;
	gateway = (struct gateway){ *setup, setup->net };
	detach();
	upstream_find(gateway.net, &gateway.upstream);
	keyring_start();
	reactor_start();
	report_start(channel, setup->report_all);

	int null = open("/dev/null", O_RDWR);
	auto_buf struct buf authority = { 0 };
	if (null < 0 || !reactor_watch(channel, &orders, EDGES))
		die_errno("cannot start the gateway");
	/* The command waits for this. No socket has come yet, so nothing foreign is read. */
	if (setup->trust) {
		tls_start(setup->trust, &authority);
		if (!write_all(channel, authority.data, authority.len))
			_exit(EXIT_REFUSED);
	}
	confine();
	/* From here on it speaks only through events: the terminal may be a full-screen program's.
	 */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);

	while (!finishing || (conns_remain() && !out_of_time)) {
		report_flush(false);
		reactor_step();
	}
	conns_abort();
	report_flush(true);
	_exit(0);
}
