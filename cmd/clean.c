/*
 * sbx clean: drop old receipts and snapshots, orphaned caches, and what the quarantine holds twice.
 * It never touches reviews, worktrees or trust, and in states only what a profile calls expendable.
 */
#include "work/clean.h"

#include "base/err.h"
#include "base/text/units.h"
#include "cmd/runs.h"
#include "run/monitor/control.h"

#define KEEP_MS (30 * 86400000ULL)

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static int clean_main(struct invocation *invocation)
{
	struct cleaning how = {
		.age_ms = duration_option(invocation, "older-than", KEEP_MS),
		.dry_run = option_value(invocation, "dry-run"),
		.discard = option_value(invocation, "discard-quarantine"),
		.discard_snapshots = option_value(invocation, "discard-snapshots"),
	};
	const char *verb = how.dry_run ? "Would remove" : "Removed";
	const char *age = option_value(invocation, "older-than");
	size_t left = 0;
	struct freed receipts = receipts_prune(how.age_ms, how.dry_run);
	struct freed items = clean_quarantine(&how, &left);
	struct freed caches = clean_caches(&how);
	struct freed snapshots = clean_snapshots(&how);

	clean_states(&how, &caches);
	if (!how.dry_run)
		control_sweep();
	print_line("%s %zu receipt%s and %zu cache%s: %s.", verb, receipts.count,
	           plural(receipts.count), caches.count, plural(caches.count),
	           size_text(receipts.bytes + caches.bytes).text);
	if (snapshots.count)
		print_line("%s %zu snapshot%s: %s%s.", verb, snapshots.count,
		           plural(snapshots.count), how.dry_run ? "about " : "",
		           size_text(snapshots.bytes).text);
	if (items.count)
		print_line("%s %zu item%s from quarantine: %s.", verb, items.count,
		           plural(items.count), size_text(items.bytes).text);
	if (left)
		print_line("Kept %zu old item%s in quarantine that may exist nowhere else; to see "
		           "what giving "
		           "them up would delete, run 'sbx clean --discard-quarantine --older-than "
		           "%s --dry-run'",
		           left, plural(left), age ? age : "30d");
	return 0;
}

static const struct option_row options[] = {
	{ "older-than", "DURATION", "the age from which things are old; by default 30d" },
	{ "discard-quarantine", NULL, "also delete what is old in quarantine, for good" },
	{ "discard-snapshots", NULL, "also delete old snapshots that may be the only copy" },
	{ "dry-run", NULL, "only say what would go", 'n' },
	{ 0 },
};

const struct command clean_command = {
	.name = "clean",
	.main = clean_main,
	.usage = "[--older-than DURATION] [--discard-quarantine] [--discard-snapshots] [--dry-run]",
	.help = "drop old receipts and snapshots, and what belongs to workspaces that are gone",
	.options = options,
};
