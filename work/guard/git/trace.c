/* Having git keep a trace, and finding it afterwards. Runs in the monitor. */
#include "work/guard/git/trace.h"

#include "base/fd.h"
#include "run/backend.h"

/* Without mounts, this folder and the variable that names it both move to a temporary one. */
#define TRACE_DIR "/run/sbx"
#define TRACE TRACE_DIR "/git-trace"

void trace_enable(struct env_policy *env)
{
	if (env_get(env, "GIT_TRACE2"))
		return;
	env_set(env, "GIT_TRACE2", TRACE);
	env_set(env, "GIT_TRACE2_BRIEF", "1");
}

bool trace_is_enabled(const struct env_policy *env)
{
	const char *target = env_get(env, "GIT_TRACE2");

	return target && has_suffix(target, TRACE);
}

void trace_begin(const struct run *run)
{
	int dir = trace_is_enabled(&run->env) ? backend_mkdirs(run, TRACE_DIR, 0755) : -1;

	close_fd(&dir);
}

struct trace trace_read(const struct run *run)
{
	const struct policy *policy = run->policy;
	auto_close int fd = backend_open(run, TRACE, O_RDONLY | O_NONBLOCK, 0);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return (struct trace){ 0 };
	return scan_trace(fd, policy->repo.top ? policy->repo.top : policy->workspace);
}
