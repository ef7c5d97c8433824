/*
 * The filter hands the monitor a few system calls that the sandbox never allows, so that a hint can
 * name the caller. The monitor refuses each of them; without it, the kernel does. It also answers
 * for the changes of owner and mode in confine/owners.h, and passes on news of listen().
 */
#include <signal.h>
#include <sys/syscall.h>

#include "base/err.h"
#include "base/fd.h"
#include "base/loop.h"
#include "confine/owners.h"
#include "net/monitor/servers.h"
#include "policy/toolconfig/filter.h"
#include "run/hints.h"
#include "run/monitor/chgrp.h"
#include "run/monitor/seccomp_notify.h"

static struct {
	const struct run *run;
	int listener;
	struct notify_thread thread;
	bool kept_owner; /* root was told that a file had another owner now */
} self;

void calls_note(const struct run *run, enum refused_call call, const char *caller)
{
	const struct hint_rule *last = NULL;

	vec_each(rule, &run->policy->hints)
		if (key_is_listed(caller, rule->callers[call]) && !hint_is_moot(run, rule))
			last = rule;
	if (last)
		hint_found(last, caller);
}

static enum refused_call kind_of(const struct seccomp_data *call)
{
	if (call->arch != NOTIFY_NATIVE_ARCH)
		return CALL_OTHER_ARCHITECTURE;
	if (call->nr == SYS_clone || call->nr == SYS_unshare)
		return CALL_USER_NAMESPACE;
	if (owners_call_changes_user(call))
		return CALL_OTHER_USER;
	if (owners_call_changes_mode(call))
		return CALL_SETUID_BIT;
	if (call->nr == SYS_seccomp)
		return CALL_LISTENER;
	/* What is left is x32, which differs from x86-64 in its numbers alone. */
	return call->nr == SYS_perf_event_open ? CALL_PERF_EVENT : CALL_OTHER_ARCHITECTURE;
}

static int change_owner(const struct seccomp_notif *call, gid_t group)
{
	if (!geteuid()) {
		self.kept_owner = true;
		return 0;
	}
	if (!group_member(group))
		return EPERM;

	int error = chgrp_for_caller(self.run->sandbox.root, call, group);
	if (error == EPERM)
		owners_note_group(group);
	return error;
}

static void on_call(UNUSED void *data)
{
	struct seccomp_notif heard;

	if (calls_hear_listen(self.run) ? !notify_thread_receive(&self.thread, &heard)
	                                : !notify_receive(self.listener, &heard))
		return;

	gid_t group;
	if (heard.data.arch == NOTIFY_NATIVE_ARCH && owners_call_names_group(&heard.data, &group)) {
		notify_answer(self.listener, &heard, change_owner(&heard, group));
		return;
	}

	enum refused_call call = kind_of(&heard.data);
	if (call == CALL_SETUID_BIT && !self.kept_owner) {
		notify_let_go(self.listener, &heard);
		return;
	}

	auto_free char *caller = notify_caller_name((pid_t)heard.pid);
	calls_note(self.run, call, caller ? caller : "a program");
	if (call == CALL_OTHER_ARCHITECTURE)
		notify_signal(self.listener, &heard, SIGSYS);
	notify_answer(self.listener, &heard,
	              call == CALL_OTHER_ARCHITECTURE ? ENOSYS
	              : call == CALL_LISTENER         ? EBUSY
	                                              : EPERM);
}

bool calls_hear_listen(const struct run *run)
{
	return run->net.publish_auto && run->net.mode == NET_ALLOWLIST;
}

void calls_listen(const struct run *run, int listener)
{
	self.run = run;
	self.listener = listener;
	if (!calls_hear_listen(run)) {
		loop_watch(listener, on_call, NULL);
		return;
	}
	if (!notify_thread_start(&self.thread, listener, SYS_listen))
		die_errno("cannot start the thread that hears of new servers");
	loop_watch(self.thread.others[0], on_call, NULL);
	servers_hear(self.thread.passed);
}
