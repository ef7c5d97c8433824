/* The part of a run that leaves its rules where `sbx why` finds them inside. In the monitor. */
#include "policy/export.h"

#include "base/fd.h"
#include "run/backend.h"
#include "run/features.h"

static struct buf text;
/* It is held open for grants, since by then the command could have put anything at its path. */
static int file = -1;

static bool rules(struct policy *policy, UNUSED struct error *error)
{
	/* The path is adjusted later, with every other that starts at /run/sbx. */
	if (!sandbox_can(policy, CAN_MOUNT))
		policy_set_env(policy, EXPORT_VARIABLE, EXPORT_FILE);
	return true;
}

/* An inner run is bound by the outer one's rules too. */
static void supervise(struct run *run)
{
	export_policy(run->policy, &run->net, run->private_dir, &text);
	export_id(run->id, &text);
	if (sandbox_can(run->policy, INHERITS_POLICY) && !export_read(&text))
		buf_truncate(&text, 0);
}

/* A failure stops nothing: `sbx why` then says that it cannot answer. */
static void ready(struct run *run)
{
	const struct resolved_rule *base = view_decide(&run->policy->view, EXPORT_FILE).base;
	auto_free char *parent = path_parent(EXPORT_FILE);

	/* With a grant of /run, the folder would be the host's. */
	if (!run->private_dir && (!base || base->rule->kind != PATH_PRIVATE))
		return;

	auto_close int dir = backend_mkdirs(run, parent, 0755);
	file = open_beneath(dir, path_name(EXPORT_FILE), O_WRONLY | O_CREAT | O_EXCL | O_APPEND,
	                    0444);
	if (file >= 0 && !write_all(file, text.data, text.len)) {
		unlinkat(dir, path_name(EXPORT_FILE), 0);
		close_fd(&file);
	}
	buf_free(&text);
}

void export_live_grant(const char *rule, int64_t duration_ms)
{
	auto_buf struct buf record = { 0 };

	export_grant(rule, duration_ms, &record);
	if (file >= 0 && !write_all(file, record.data, record.len))
		close_fd(&file);
}

void export_live_paths(const struct policy *policy)
{
	auto_buf struct buf records = { 0 };

	export_paths(policy, &records);
	if (file >= 0 && !write_all(file, records.data, records.len))
		close_fd(&file);
}

void export_live_port(bool forward, const struct port_pair *pair, int64_t duration_ms)
{
	auto_buf struct buf record = { 0 };

	export_port_grant(forward, pair, duration_ms, &record);
	if (file >= 0 && !write_all(file, record.data, record.len))
		close_fd(&file);
}

const struct run_feature export_feature = { .rules = rules,
	                                    .supervise = supervise,
	                                    .ready = ready };
