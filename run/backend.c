/* Choosing a back end's operations, and what holds for all back ends. */
#include "run/backend.h"

#include "base/fd.h"
#include "confine/landlock.h"
#include "policy/die.h"

const struct backend *backend_of(const struct policy *policy)
{
	static const struct backend *const backends[] = {
		[BACKEND_NAMESPACES] = &namespaces_backend,
		[BACKEND_LANDLOCK] = &landlock_backend,
		[BACKEND_INNER] = &inner_backend,
	};

	return backends[policy->sandbox.backend];
}

strings backend_check(const struct policy *policy, const struct fs_plan *plan)
{
	const struct backend *backend = backend_of(policy);
	struct error error = { 0 };
	strings lost = backend->check ? backend->check(policy, plan, &error) : (strings){ 0 };

	die_on_error(&error);
	return lost;
}

strings backend_gaps(const struct policy *policy)
{
	strings gaps = { 0 };

	backend_of(policy)->add_gaps(policy, &gaps);
	if (policy->sandbox.nested)
		vec_push(&gaps,
		         "nested = yes: no Landlock file rules, so visible host sockets and "
		         "files given as input are open; protected files can be replaced, hidden "
		         "ones moved, and the run's control group changed");
	if (policy->owners.foreign)
		vec_push(&gaps, "root keeps its rights over the shown files of the users who own "
		                "the workspace and the granted paths");
	if (policy->owners.users.len && !geteuid())
		vec_push(&gaps, "a change of owner to any other user or group succeeds, and "
		                "changes nothing");
	if (!landlock_has_scopes())
		vec_push(&gaps, "in a pipeline or script on a terminal, 'kill 0' inside fails "
		                "(until Linux 6.12)");
	return gaps;
}

int backend_open(const struct run *run, const char *path, int flags, mode_t mode)
{
	return backend_of(run->policy)->open(run, path, flags, mode);
}

int backend_mkdirs(const struct run *run, const char *path, mode_t mode)
{
	return backend_of(run->policy)->mkdirs(run, path, mode);
}

bool backend_mount(const struct run *run, const struct live_mount *live)
{
	const struct backend *backend = backend_of(run->policy);

	errno = EOPNOTSUPP;
	return backend->mount && backend->mount(run, live);
}

DIR *backend_list(const struct run *run, const char *path)
{
	return list_take(backend_open(run, path, O_RDONLY | O_DIRECTORY, 0));
}

bool backend_stat(const struct run *run, const char *path, struct stat *st)
{
	auto_close int fd = backend_open(run, path, O_PATH | O_NOFOLLOW, 0);

	return fd >= 0 && fstat(fd, st) == 0;
}

bool backend_is_mount(const struct run *run, const char *path)
{
	auto_close int fd = backend_open(run, path, O_PATH | O_NOFOLLOW, 0);
	struct statx st;

	return fd >= 0 && statx(fd, "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, 0, &st) == 0 &&
	       st.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

int open_in_root(const struct run *run, const char *path, int flags, mode_t mode)
{
	return open_beneath(run->sandbox.root, path + 1, flags, mode);
}

int mkdirs_in_root(const struct run *run, const char *path, mode_t mode)
{
	return mkdirs_beneath(run->sandbox.root, path + 1, mode);
}
