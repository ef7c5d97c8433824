/*
 * The gateway's process: its confinement, its messages and its listeners. It trusts the monitor's
 * messages, and is confined because the rest of it parses what the sandbox and the network send.
 */
#include "net/gateway/main.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/err.h"
#include "base/fd.h"
#include "confine/seccomp.h"
#include "net/confine_service.h"
#include "net/gateway/checks/gunzip.h"
#include "net/gateway/conn.h"
#include "net/gateway/dns_client.h"
#include "net/gateway/dns_server.h"
#include "net/gateway/events.h"
#include "net/gateway/grants.h"
#include "net/gateway/listener.h"
#include "net/gateway/secrets.h"
#include "net/gateway/tls.h"
#include "net/gateway/token_relay.h"

#include "confine/gateway.inc"

/* When the run ends: how long a server may still take to accept a connection. */
#define FINISH_DIAL_MS 1000

struct gateway gateway;

static int channel, exit_status;
static bool finishing, out_of_time;

static void confine(void)
{
	confinement_enforce(confinement_ruleset(), 0);
	seccomp_load_filter(gateway_filter, ARRAY_LEN(gateway_filter));
}

/* Leave the monitor's surroundings behind, and make room for many sockets. */
static void detach(int resolver)
{
	auto_free const char **variables = upstream_variables(gateway.net);
	const int kept[] = { channel, resolver, gateway.setup.logins };
	struct rlimit files;

	confinement_detach("sbx-gateway", kept, ARRAY_LEN(kept) - !gateway.net->logins.len,
	                   variables);
	/* A refresh must outlast a killed monitor. The end of the channel tells of that as well. */
	if (gateway.net->logins.len)
		prctl(PR_SET_PDEATHSIG, 0);
	if (fcntl(channel, F_SETFL, O_NONBLOCK) < 0 || getrlimit(RLIMIT_NOFILE, &files) < 0)
		die_errno("cannot start the gateway");
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	conn_set_limit(files.rlim_max);
	/* Buffers come and go with each burst, and mapping each one afresh would be slow. */
	mallopt(M_MMAP_THRESHOLD, 4 << 20);
	mallopt(M_TRIM_THRESHOLD, 8 << 20);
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
	dns_server_answer_waiting();
	listeners_accept_waiting();
	conns_finish();
	timer_set(&patience, FINISH_DIAL_MS);
	timer_set(&deadline, deliver_ms);
}

static void handle_message(struct gateway_message *message, const char *text)
{
	switch (message->kind) {
	case GATEWAY_RESOLVER:
		dns_server_serve(message->fds[0]);
		listener_add(message->fds[1], dns_server_accept, 0);
		break;
	case GATEWAY_LISTENER:
		listener_add(message->fds[0], conn_accept, 0);
		break;
	case GATEWAY_FORWARD:
		for (size_t i = 0; i < message->count; i++)
			listener_add(message->fds[i], conn_accept_forward, (uint16_t)message->id);
		break;
	case GATEWAY_PUBLISHED:
		conn_accept_published(message);
		break;
	case GATEWAY_FORWARDED:
		conn_accept_forwarded(message->fds[0], (uint16_t)message->id, false);
		break;
	case GATEWAY_DIALLED:
		conn_accept_dialled(message->fds[0], text, (uint16_t)message->id);
		break;
	case GATEWAY_QUERIES:
		dns_server_accept_messages(message->fds[0]);
		break;
	case GATEWAY_GRANT:
		gateway_grants_grant(text, message->number);
		break;
	case GATEWAY_HOLD:
		gateway.hold_ms = message->number;
		break;
	case GATEWAY_ANSWER:
		gateway_grants_answer(message->id, message->number);
		break;
	case GATEWAY_UPLOAD_CAP:
		stream_cap_uploads((uint64_t)message->number);
		break;
	case GATEWAY_SECRET:
		gateway_secrets_renew(message->id, text, message->number);
		conns_wake();
		break;
	case GATEWAY_FINISH:
		finish(message->number);
	}
}

void gateway_quit(int status)
{
	if (!token_relay_busy())
		_exit(status);
	exit_status = status;
	finishing = out_of_time = true;
}

static void read_messages(UNUSED void *data, UNUSED uint32_t events)
{
	char text[SECRET_MAX + 1];
	struct gateway_message message;

	while (gateway_message_receive(channel, &message, text))
		handle_message(&message, text);
	if (errno != EAGAIN)
		gateway_quit(0);
}

void gateway_main(const struct gateway_setup *setup, int to_monitor)
{
	static struct watch messages = { read_messages };

	channel = to_monitor;
	gateway = (struct gateway){ *setup, setup->net };
	detach(setup->resolver);
	upstream_find(gateway.net, HTTPS_PORT, &gateway.upstream);
	upstream_find(gateway.net, HTTP_PORT, &gateway.plain_upstream);
	gateway_secrets_start();
	gateway_loop_start();
	report_start(channel, setup->report_all);

	int null = open("/dev/null", O_RDWR);
	auto_buf struct buf authority = { 0 };
	if (null < 0 || !gateway_loop_watch(channel, &messages, EDGES) ||
	    !lookup_use_resolver(setup->resolver))
		die_errno("cannot start the gateway");
	/* The command waits for this. No socket has come yet, so nothing foreign is read. */
	if (setup->bundle) {
		tls_start(setup->bundle, &authority);
		if (!write_all(channel, authority.data, authority.len))
			_exit(EXIT_REFUSED);
	}
	if (gateway.net->push && setup->bundle)
		gunzip_load();
	confine();
	/*
	 * From here on it speaks only through events: the terminal may be a full-screen program's.
	 */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);

	while (!finishing || (conns_remain() && !out_of_time)) {
		report_flush(false);
		gateway_loop_step();
	}
	conns_abort();
	/* The old refresh token is spent, so the reply is the only copy of the login. */
	while (token_relay_busy()) {
		gateway_loop_step();
		conns_abort();
	}
	report_flush(true);
	_exit(exit_status);
}
