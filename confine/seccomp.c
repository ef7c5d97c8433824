/* Loading the compiled filters. Runs in init and in the gateway. */
#include "confine/seccomp.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/err.h"
#include "base/mem.h"
#include "confine/sandbox.inc"

typedef VEC(struct sock_filter) program;

void seccomp_load_filter(const struct sock_filter *filter, size_t len)
{
	struct sock_fprog loaded = { (unsigned short)len, (struct sock_filter *)filter };

	/* Without SPEC_ALLOW some kernels turn on a mitigation that slows every program inside. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &loaded) <
	            0)
		die("cannot load the seccomp filter: %s; run 'sbx doctor'", strerror(errno));
}

/* Where `filter` would allow a call, go on to what follows it. One load is quicker than several. */
static void chain(program *whole, const struct sock_filter *filter, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		struct sock_filter onward = BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)(len - i - 1));
		bool allows =
			filter[i].code == (BPF_RET | BPF_K) && filter[i].k == SECCOMP_RET_ALLOW;

		vec_push(whole, allows ? onward : filter[i]);
	}
}

void seccomp_enforce(unsigned options)
{
	const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	program whole = { 0 };

	if (options & SECCOMP_NO_GROUP_SIGNALS)
		chain(&whole, group_signals_filter, ARRAY_LEN(group_signals_filter));
	chain(&whole, arguments_filter, ARRAY_LEN(arguments_filter));
	chain(&whole, calls_filter, ARRAY_LEN(calls_filter));
	vec_push(&whole, allow);
	seccomp_load_filter(whole.at, whole.len);
	free(whole.at);
}
