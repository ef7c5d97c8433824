/* The network's part in a run. Runs in the supervisor and in init. */
#include "run/network.h"

#include "net.h"

static void prepare(struct run *run)
{
	net_prepare(run->policy);
}

static void setup(struct run *run)
{
	net_enter(run->policy);
}

const struct run_part network_part = { .prepare = prepare, .setup = setup };
