/* Asking whether held changes to guarded files are vouched for. Runs outside; distrusts them. */
#include "work/review/vouched.h"

#include "policy.h"
#include "work/guard/vouch.h"
#include "work/review/protect.h"

static bool is_vouched(const struct vouch *vouch, const struct change *change)
{
	/* A folder comes and goes with its files, which are judged one by one. */
	if (S_ISDIR(change->host.mode) || S_ISDIR(change->held.mode))
		return !change->host.mode || !change->held.mode;
	if (!change->held.mode)
		return vouch_for_deletion(vouch, change->path);

	auto_close int fd =
		S_ISLNK(change->held.mode)
			? open_beneath(change->held_top, change->below, O_PATH | O_NOFOLLOW, 0)
			: open_regular(change->held_top, change->below);
	return fd >= 0 && vouch_for_content(vouch, change->path, fd);
}

void release_vouched(const struct review *review, struct changes *changes)
{
	const struct protection protection = review_protection(review);

	static struct repo repo;
	static struct vouch vouch;

	vec_each(change, &changes->all) {
		if (!change->protected || !is_only_guarded(&protection, change))
			continue;
		if (!vouch.repo) {
			struct request request = { .workspace = review->workspace,
				                   .no_project_profile = true };
			struct error error = { 0 };

			/* If the policy cannot be loaded, no key counts as harmless. */
			repo = repo_open(review->workspace);
			vouch = (struct vouch){ .policy = policy_load(&request, &error),
				                .repo = &repo };
		}
		change->protected = !is_vouched(&vouch, change);
	}
}
