/* Choosing a back end's operations, and what holds for all back ends. */
#include "run/backend.h"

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
