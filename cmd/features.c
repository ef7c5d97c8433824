/* The features of a run, in order. The list is here because run/ cannot include work/. */
#include "cmd/features.h"

#include "base/err.h"
#include "run/ask/questions.h"
#include "run/features.h"
#include "run/features/network.h"
#include "run/features/programs.h"
#include "run/features/seed.h"
#include "run/grant/grant.h"
#include "run/pause/pause.h"
#include "run/service/service.h"
#include "run/sign/sign.h"
#include "run/ssh/ssh.h"
#include "work/autosave/feature.h"
#include "work/guard.h"
#include "work/guard/vouch/provenance.h"
#include "work/review.h"
#include "work/settle.h"
#include "work/setup_copy.h"
#include "work/shared.h"

/* Each step of a run goes down this list, except `finish`, which goes up. */
static const struct {
	const struct run_feature *feature;
	enum backend_capability unless; /* left out where an outer run does this job */
} usual[] = {
	/* First, so that its `finish` comes last and records the final status. */
	{ .feature = &receipts_feature },
	{ .feature = &requests_feature },
	/* Early, so that the line for resuming is the last that the user sees. */
	{ .feature = &agent_history_feature, .unless = INHERITS_FILES },
	/* Before all that changes the workspace in its `finish`, so that the snapshot has that. */
	{ .feature = &snapshots_feature },
	/* Before the guard, which still looks at the copy in its own `finish`. */
	{ .feature = &setup_copy_feature },
	{ .feature = &exec_feature },
	{ .feature = &limits_feature },
	{ .feature = &pause_feature },
	/* Before the network, so that it still hears the events of the network's `finish`. */
	{ .feature = &net_log_feature, .unless = INHERITS_NETWORK },
	{ .feature = &push_feature, .unless = INHERITS_NETWORK },
	{ .feature = &grants_feature },
	{ .feature = &inherited_fds_feature },
	{ .feature = &jobserver_feature },
	{ .feature = &review_feature },
	{ .feature = &stores_feature, .unless = INHERITS_FILES },
	/* After the stores, since it copies files into them. */
	{ .feature = &shared_feature, .unless = INHERITS_FILES },
	{ .feature = &merged_settings_feature, .unless = INHERITS_FILES },
	{ .feature = &masks_feature, .unless = INHERITS_FILES },
	{ .feature = &settle_feature, .unless = INHERITS_FILES },
	{ .feature = &network_feature, .unless = INHERITS_NETWORK },
	/* Before the guard, so that its `finish` sees the files that the guard has left. */
	{ .feature = &provenance_feature, .unless = INHERITS_FILES },
	{ .feature = &guard_feature, .unless = INHERITS_FILES },
	{ .feature = &leftovers_feature },
	{ .feature = &lost_settings_feature },
	{ .feature = &hints_feature },
	{ .feature = &programs_feature },
	{ .feature = &seed_feature },
	{ .feature = &overrides_feature },
	{ .feature = &shell_feature },
	/* After the network, whose rules it describes. */
	{ .feature = &agent_tell_feature, .unless = INHERITS_FILES },
	{ .feature = &agent_log_feature, .unless = INHERITS_FILES },
	{ .feature = &export_feature },
	/* After that, which makes the folder for its pipe. */
	{ .feature = &ask_feature, .unless = INHERITS_POLICY },
	{ .feature = &ssh_feature },
	{ .feature = &sign_feature },
	/* Last, so that a run which another feature refuses takes none. */
	{ .feature = &first_snapshot_feature },
};

const struct run_feature *const *choose_features(const struct policy *policy,
                                                 const struct run_feature *const *extra)
{
	VEC(const struct run_feature *) features = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(usual); i++)
		if (!sandbox_can(policy, usual[i].unless))
			vec_push(&features, usual[i].feature);
	for (; extra && *extra; extra++)
		vec_push(&features, *extra);
	vec_push(&features, (const struct run_feature *)NULL);
	return features.at;
}

static const struct service *const services[] = {
	&ssh_service,
	&sign_service,
	NULL,
};

int call_service(const char *name, char **arguments)
{
	for (const struct service *const *service = services; *service; service++)
		if (streq((*service)->name, name))
			return (*service)->client(arguments);
	die("there is no service '%s'", name);
}
