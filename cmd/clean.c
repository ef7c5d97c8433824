/* sbx clean: drop old receipts and orphaned caches. State, reviews and quarantine are not its. */
#include "base/err.h"
#include "base/units.h"
#include "cmd/runs.h"
#include "run/control.h"
#include "run/sweep.h"

#define KEEP_MS (30 * 86400000ULL)

static void print_cache(const char *workspace, uint64_t bytes)
{
	print_line("%6s  the cache of %s, which is gone", size_text(bytes).text, workspace);
}

static int clean_main(struct invocation *invocation)
{
	bool dry_run = option_value(invocation, "dry-run");
	struct freed receipts =
		archive_prune(duration_option(invocation, "older-than", KEEP_MS), dry_run);
	struct freed caches = sweep_caches(dry_run, print_cache);

	if (!dry_run)
		control_sweep();
	print_line("%s %zu receipt%s and %zu cache%s: %s.", dry_run ? "Would remove" : "Removed",
	           receipts.count, receipts.count == 1 ? "" : "s", caches.count,
	           caches.count == 1 ? "" : "s", size_text(receipts.bytes + caches.bytes).text);
	return 0;
}

static const struct option_row options[] = {
	{ "older-than", "DURATION", "the age from which receipts go; by default 30d" },
	{ "dry-run", NULL, "only say what would go", 'n' },
	{ 0 },
};

const struct command clean_command = {
	"clean",
	clean_main,
	0,
	0,
	0,
	"[--older-than DURATION] [--dry-run]",
	"drop old receipts, and the caches of workspaces that are gone",
	options,
};
