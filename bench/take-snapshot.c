/* take-snapshot: take one of the current folder as a run does, and print the bytes that it added.
 */
#include "base/err.h"
#include "work/autosave/process.h"
#include "work/snapshot.h"

int main(void)
{
	const char *rebuildable[] = { "node_modules" };
	auto_free char *workspace = getcwd(NULL, 0);
	auto_free char *run = xasprintf("%d", getpid());
	struct snapshot_request request = { .run = run,
		                            .rebuildable = { rebuildable, ARRAY_LEN(rebuildable) },
		                            .bytes_max = (uint64_t)4 << 30 };

	if (!workspace)
		die_errno("cannot find the current folder");

	auto_snapshots struct snapshot_store *store = snapshot_open(workspace);
	const struct snapshot *snapshot = snapshot_take(store, &request);
	if (!snapshot ||
	    !snapshot_prune(store, (struct snapshot_limits){ .count = SNAPSHOTS_KEPT_MAX }))
		die("%s", snapshot_error(store));
	print_line("%llu", (unsigned long long)snapshot->added);
	return 0;
}
