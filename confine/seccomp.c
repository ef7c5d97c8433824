/* Loading the compiled filters. Runs in init and in the gateway. */
#include "confine/seccomp.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/err.h"
#include "base/mem.h"
#include "confine/owners.h"
#include "confine/sandbox.inc"

/* SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV: a signal does not restart a call that is being served. */
#define WAIT_KILLABLE (1 << 5)

static int try_load(const struct sock_filter *filter, size_t len, unsigned flags)
{
	struct sock_fprog loaded = { (unsigned short)len, (struct sock_filter *)filter };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return -1;
	/* Without SPEC_ALLOW some kernels turn on a mitigation that slows every program inside. */
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
	                    SECCOMP_FILTER_FLAG_SPEC_ALLOW | flags, &loaded);
}

static int must_load(int result)
{
	if (result < 0 && errno == EBUSY)
		die("cannot mediate the network: this host already has a seccomp listener, as WSL2 "
		    "does; use full isolation, or open the whole network with: --set "
		    "net.mode=host");
	if (result < 0)
		die("cannot load the seccomp filter: %s; run 'sbx doctor'", strerror(errno));
	return result;
}

void seccomp_load_filter(const struct sock_filter *filter, size_t len)
{
	must_load(try_load(filter, len, 0));
}

int seccomp_listen(const struct sock_filter *filter, size_t len)
{
	return try_load(filter, len, SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE);
}

/* Where `filter` would allow a call, go on to what follows it. One load is quicker than several. */
static void chain(filter_steps *whole, const struct sock_filter *filter, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		struct sock_filter onward = BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)(len - i - 1));
		bool allows =
			filter[i].code == (BPF_RET | BPF_K) && filter[i].k == SECCOMP_RET_ALLOW;

		vec_push(whole, allows ? onward : filter[i]);
	}
}

#define CHAIN_IF(condition, filter) chain(&whole, filter, (condition) ? ARRAY_LEN(filter) : 0)

int seccomp_enforce(unsigned options, const struct owners *owners)
{
	const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	bool brokered = options & SECCOMP_BROKERED;
	filter_steps whole = { 0 };

	/* First, since the other filters would refuse these calls unheard. */
	CHAIN_IF(options & SECCOMP_REPORTED, reported_filter);
	CHAIN_IF((options & SECCOMP_REPORTED) && (options & SECCOMP_HEAR_LISTEN), listen_filter);
	CHAIN_IF(true, arguments_filter);
	CHAIN_IF(options & SECCOMP_NESTING, nesting_calls_filter);
	CHAIN_IF(!(options & SECCOMP_NESTING), namespaces_filter);
	CHAIN_IF(!(options & SECCOMP_NESTING), calls_filter);
	CHAIN_IF(options & SECCOMP_NO_GROUP_SIGNALS, group_signals_filter);
	CHAIN_IF(options & SECCOMP_ON_HOST, on_host_filter);
	CHAIN_IF(options & SECCOMP_NO_TRUNCATE, truncate_filter);
	CHAIN_IF(options & SECCOMP_NO_UNIX_DATAGRAMS, unix_datagrams_filter);
	CHAIN_IF(options & SECCOMP_NO_UNIX, unix_filter);
	CHAIN_IF(options & SECCOMP_NO_INTERNET, internet_filter);
	CHAIN_IF(options & SECCOMP_ONE_GROUP, one_group_filter);
	if (owners)
		owners_filter(owners, options & SECCOMP_REPORTED, &whole);
	/* Last, since a call that is handed over meets no further filter. */
	CHAIN_IF(brokered, broker_filter);
	vec_push(&whole, allow);

	int listener = -1;
	if (brokered)
		listener = must_load(seccomp_listen(whole.at, whole.len));
	else if (options & SECCOMP_REPORTED)
		listener = seccomp_listen(whole.at, whole.len);
	else
		seccomp_load_filter(whole.at, whole.len);
	free(whole.at);
	/* Something around sbx may hold the one listener, as WSL2 does. */
	if (listener < 0 && options & SECCOMP_REPORTED)
		return seccomp_enforce(options & ~(unsigned)SECCOMP_REPORTED, owners);
	return listener;
}
