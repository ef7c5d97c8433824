/* Handing the sensors from init, which can make them, to the monitor, which reads them. */
#include <sys/socket.h>

#include "confine/seccomp.h"
#include "run/hints.h"
#include "run/sandbox/channel.h"

_Static_assert(SENSORS <= READY_FDS_MAX, "the monitor must have room for them");

void sensors_open(const struct run *run, int fds[SENSORS])
{
	bool ports = run->net.mode == NET_ALLOWLIST && (!quiet || run->observed);

	fds[SENSOR_CALLS] = -1;
	fds[SENSOR_PORTS_V4] = ports ? ports_open(AF_INET) : -1;
	fds[SENSOR_PORTS_V6] = ports ? ports_open(AF_INET6) : -1;
}

/* A process can have one listener above it, and a sandbox inside may need that. */
unsigned sensors_filter_options(const struct run *run)
{
	bool changes_owners = !geteuid() || getgroups(0, NULL) > 0;

	if (run->observed || run->inside || run->policy->sandbox.nested ||
	    run->policy->sandbox.leaves_listener)
		return 0;
	if (calls_hear_listen(run))
		return SECCOMP_REPORTED | SECCOMP_HEAR_LISTEN;
	return !quiet || changes_owners ? SECCOMP_REPORTED : 0;
}

void sensors_send(int channel, const int fds[SENSORS])
{
	struct message message = { .type = MESSAGE_SENSORS };
	int present[SENSORS];
	size_t count = 0;

	for (int i = 0; i < SENSORS; i++)
		if (fds[i] >= 0) {
			message.value |= 1 << i;
			present[count++] = fds[i];
		}
	if (count && !send_fds(channel, &message, sizeof(message), present, count))
		die_errno("cannot reach the monitor");
}

void sensors_receive(const struct run *run, int present, const int *fds, size_t count)
{
	const int *fd = fds;

	for (int i = 0; i < SENSORS && fd < fds + count; i++) {
		if (!(present & 1 << i))
			continue;
		if (i == SENSOR_CALLS)
			calls_listen(run, *fd++);
		else
			ports_listen(*fd++, i == SENSOR_PORTS_V4 ? AF_INET : AF_INET6);
	}
}
