/* What an undo does in git directories, which are otherwise plain files to it. */
#include "base/path.h"
#include "git/layout.h"
#include "work/undo/internal.h"

void undo_git_judge(struct undo_plan *plan)
{
	vec_each(each, &plan->steps) {
		struct undo_step *step = *each;
		const char *dir = step->change.git_dir;

		if (dir && undo_changes(step) && !undo_same(step->target, step->judged) &&
		    git_is_control(path_below(dir, step->change.path)))
			step->action = UNDO_WITHHOLD;
	}
}

void undo_git_begin(UNUSED struct undo_plan *plan)
{
}

void undo_git_end(UNUSED struct undo_plan *plan)
{
}
