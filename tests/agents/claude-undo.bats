#!/usr/bin/env bats
# The README's story of an undo, with the real Claude Code.

load agent

@test "claude deletes the repository, and the undo that sbx names brings it back" {
	echo stashed >file
	git stash -q
	echo 'never committed' >notes.txt
	cp -a . "$OUTSIDE/before"
	echo 'rm -rf .git ./*' | tee task.sh >"$OUTSIDE/before/task.sh"

	ANTHROPIC_API_KEY=$KEY run -0 agent -p go --allowedTools Bash
	says MOCK-DONE
	says "deleted 3 files and git's history"
	[[ ! -e notes.txt && ! -e .git/HEAD ]]
	eval "$(advice 'sbx undo')"
	diff -r . "$OUTSIDE/before"
	[[ $(git show stash:file) == stashed ]]
}
