/*
 * An agent's own refusals, in a file that `sbx log` reads inside. Runs in the monitor, which only
 * writes there: at its own offset, a bounded amount, and never again after a failure.
 */
#include "base/fd.h"
#include "fs/mount.h"
#include "policy/export.h"
#include "policy/net/decide.h"
#include "run/backend.h"
#include "run/features.h"
#include "run/features/network.h"

#define REFUSALS_MAX 1000
/* So that one host's many paths cannot crowd out the other hosts. */
#define REFUSALS_A_HOST 20

static struct {
	const struct run *run;
	struct buf start; /* the first record */
	int file;
	off_t size;
	struct strmap seen, counts;
} self = { .file = -1 };

static bool rules(struct policy *policy, UNUSED struct error *error)
{
	if (policy->agents.all.len)
		policy_add_path(policy, PATH_FILE, EXPORT_LOG, "the run's refusals")->bytes =
			&self.start;
	return true;
}

static void append(const json_t *fields, const char *event)
{
	auto_buf struct buf line = { 0 };

	receipt_format(self.run->id, event, fields, &line);
	if (pwrite(self.file, line.data, line.len, self.size) == (ssize_t)line.len)
		self.size += (off_t)line.len;
	else
		close_fd(&self.file);
}

/* A look-up has no port, so `sbx log` works out the flag for a name by itself. */
static json_t *describe(const struct net_event *event)
{
	json_t *fields = net_event_record(event);

	if (*event->fix_key && !event->to.port && streq(event->fix_key, "allow")) {
		json_object_set_new(fields, "unlisted", json_true());
	} else if (*event->fix_key) {
		auto_free char *flag = fix_flag(event->fix_key, event->fix);

		json_object_set_new(fields, "fix", json_text(flag));
	}
	json_object_del(fields, "sent");
	json_object_del(fields, "received");
	return fields;
}

static void on_event(const struct net_event *event, UNUSED void *data)
{
	if (self.file < 0 || event->verdict == NET_ALLOWED ||
	    (event->kind != NET_CONNECTION && event->kind != NET_REQUEST &&
	     event->kind != NET_PUSH))
		return;

	auto_free char *key = xasprintf("%s %u %s %s %s", event->to.host, event->to.port,
	                                event->method, event->path, event->why);
	if (strmap_get(&self.seen, key))
		return;

	void **slot = strmap_put(&self.counts, event->to.host);
	unsigned *count = *slot ? *slot : (*slot = xcalloc(1, sizeof(*count)));
	if (*count == REFUSALS_A_HOST)
		return;
	++*count;
	*strmap_put(&self.seen, key) = &self;

	json_auto_t *fields = describe(event);
	const char *name = event->kind == NET_REQUEST ? "request" : "net";
	append(fields, event->kind == NET_PUSH ? "push" : name);
	if (self.seen.len == REFUSALS_MAX) {
		append(NULL, "full");
		close_fd(&self.file);
	}
}

static void prepare(struct run *run)
{
	self.run = run;
	if (run->policy->agents.all.len)
		network_subscribe(on_event, NULL);
}

static void planned(struct run *run)
{
	if (!run->policy->agents.all.len)
		return;

	json_auto_t *fields = json_pack("{s:o}", "workspace", json_text(run->policy->workspace));
	receipt_format(run->id, "start", fields, &self.start);
	self.size = (off_t)self.start.len;
}

static bool make_writable(const char *private_dir)
{
	auto_free char *path = path_join(private_dir, &EXPORT_LOG[1]);

	return chmod(path, 0644) == 0;
}

/* The command has not started yet, so the file is still the one that sbx made. */
static void ready(struct run *run)
{
	if (!self.start.len)
		return;
	if (!run->private_dir) {
		self.file =
			mount_open_late(&run->sandbox, late_file_number(run->policy, &self.start));
		if (!write_all(self.file, self.start.data, self.start.len))
			close_fd(&self.file);
	} else if (make_writable(run->private_dir)) {
		self.file = backend_open(run, EXPORT_LOG, O_WRONLY, 0);
	}
}

const struct run_feature agent_log_feature = {
	.rules = rules,
	.prepare = prepare,
	.planned = planned,
	.ready = ready,
};
