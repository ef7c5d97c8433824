#!/usr/bin/env bats
# sbx undo in git directories: what comes back, and what the developer has done since.
# shellcheck disable=SC2016 # the scripts are expanded inside

load common

setup() {
	common_setup
	# The sample hooks would be most of each snapshot.
	export GIT_TEMPLATE_DIR=
}

# Run a script in a sandbox that takes snapshots.
agent() { sbx -q --snapshot -c "set -e; $1"; }

# commit FILE TEXT, which the agent's scripts can use too.
commit() { echo "$2" >"$1" && git add "$1" && git commit -q -m "$2"; }
COMMIT=$(declare -f commit)$'\n:'

# Each name, type, mode, link and content in these folders.
listing() {
	find "$@" -printf '%p %y %m %l\n' | sort
	find "$@" -type f -exec sha256sum {} + | sort
}

sound() { git fsck --full --no-dangling; }
subject() { git log -1 --format=%s "$@"; }
stashes() { git stash list --format=%gs | sed 's/.*: //' | xargs; }
stash() { echo "$1" >file && git stash push -q -m "$1"; }

history_of_all_kinds() {
	new_repo
	git tag -a -m v1 v1
	git branch topic/packed
	git gc -q
	commit second two
	git branch topic/loose
	stash old
	stash new
	echo staged >staged
	git add staged
}

@test "refs, logs, stashes, the index and pruned objects come back byte for byte, and go again" {
	history_of_all_kinds
	before=$(listing .)
	agent "$COMMIT; git stash clear; git reset -q --hard HEAD~; git branch -qD topic/packed topic/loose
		git branch topic; git tag -d v1; commit file agent; git reflog expire --expire=now --all
		git gc -q --prune=now; git switch -q --detach"
	after=$(listing .)
	run -0 sbx undo
	diff <(echo "$before") <(listing .)
	run -0 sbx undo
	diff <(echo "$after") <(listing .)
}

@test "submodules, nested repositories, worktrees and LFS objects come back from junk or nothing" {
	(cd "$OUTSIDE" && new_repo)
	history_of_all_kinds
	git -c protocol.file.allow=always submodule -q add "$OUTSIDE" libs/refs
	git clone -q "$OUTSIDE" nested
	git clone -q --bare "$OUTSIDE" bare.git
	git worktree add -q trees/side
	mkdir -p .git/lfs/objects/ab/cd
	echo large >.git/lfs/objects/ab/cd/abcd
	before=$(listing .)
	agent 'chmod -R u+w . 2>/dev/null || :; rm -rf .git ./* 2>/dev/null || :'
	run -0 sbx undo
	diff <(echo "$before") <(listing .)
	agent 'chmod -R u+w . 2>/dev/null || :; echo junk | tee $(find . -type f) &>/dev/null || :'
	run -0 sbx undo
	diff <(echo "$before") <(listing .)
}

@test "a status, a fetch and a gc since the run are no conflict, and the fetch stays" {
	(cd "$OUTSIDE" && new_repo)
	git clone -q "$OUTSIDE" .
	commit mine mine
	git branch doomed
	stash old
	(cd "$OUTSIDE" && commit file early)
	git -C "$OUTSIDE" bundle create -q "$PWD/.git/early" main
	agent "$COMMIT; git fetch -q .git/early main:refs/remotes/origin/main; git stash clear
		git reset -q --hard HEAD~; git branch -qD doomed; git branch agent/new; commit added agent"
	(cd "$OUTSIDE" && commit file late)
	touch -d yesterday file
	git status -s
	git fetch -q
	git reflog expire --expire=now --all
	git gc -q --prune=now
	run -0 sbx undo
	sound
	[[ $(subject main) == mine && $(subject doomed) == mine && $(subject origin/main) == late ]]
	[[ $(stashes) == old && -z $(git status -s) && -z $(git branch --list 'agent/*') ]]
}

@test "a commit on another branch stays, with the run's commit that it builds on" {
	new_repo
	agent "$COMMIT; commit added agent; mkdir -p .git/lfs/objects/ab/cd; echo large >.git/lfs/objects/ab/cd/abcd"
	git switch -q -c other
	commit mine mine
	run -0 sbx undo
	sound
	[[ $(subject main) == one && $(git log --format=%s | xargs) == 'mine agent one' ]]
	[[ $(git status -s) == 'D  added' && -e .git/lfs/objects/ab/cd/abcd ]]
	git reflog | grep -q 'commit: mine'
}

@test "a commit on a branch that the run moved is a conflict, packed or not" {
	new_repo
	agent "$COMMIT; commit added agent"
	commit mine mine
	tip=$(git rev-parse HEAD)
	for step in : 'git pack-refs --all'; do
		$step
		before=$(listing .)
		run -1 sbx undo
		says refs/heads/main
		diff <(echo "$before") <(listing .)
	done
	run -0 sbx undo --overwrite
	sound
	[[ $(subject) == one && $(git log --format=%s "$tip" | xargs) == 'mine agent one' ]]
}

@test "what each side staged is told apart by path" {
	new_repo
	agent 'echo agent >added; git add added'
	echo mine >mine
	git add mine
	run -0 sbx undo
	[[ $(git status -s) == 'A  mine' ]]

	agent 'git update-index --chmod=+x file'
	git rm -q -f --cached file
	run -1 sbx undo
	says .git/index
}

@test "the developer's new stash stays on top of those that come back" {
	new_repo
	stash first
	stash second
	agent 'git stash drop -q "stash@{1}"; echo agent >file; git stash push -q -m agent'
	stash mine
	run -0 sbx undo
	sound
	[[ $(stashes) == 'mine second first' && $(git show stash:file) == mine ]]
}

@test "a branch that is checked out now is not deleted, and one in the way of an old one is a conflict" {
	new_repo
	git branch topic
	agent 'git branch made; git branch -qD topic'
	git switch -q made
	git branch topic/mine
	run -1 sbx undo
	says refs/heads/topic/mine
	run -0 sbx undo --overwrite
	sound
	says refs/heads/made
	[[ $(subject) == one && $(subject topic) == one ]]
}

@test "an undo of single paths in a git directory leaves it sound" {
	new_repo
	commit file two
	agent "$COMMIT; git reset -q --hard HEAD~; commit file agent; git reflog expire --expire=now --all
		git gc -q --prune=now"
	for path in objects index packed-refs logs/HEAD refs/heads/main; do
		run -0 sbx undo --to 1 -- ".git/$path"
		sound
	done
	[[ $(subject) == two ]]
}

@test "the edge of a shallow history stays while a later branch needs it" {
	(cd "$OUTSIDE" && new_repo && commit file two)
	new_repo
	git clone -q --bare "$OUTSIDE" .git/other
	git commit -q --amend -m unrelated
	agent 'git fetch -q --depth 1 "file://$PWD/.git/other" main:fetched'
	git branch mine fetched
	run -0 sbx undo
	sound
	[[ $(subject mine) == two ]]
}

@test "git's locks stop an undo, the run's stale ones go, and none comes back" {
	new_repo
	touch .git/refs/heads/old.lock
	agent "$COMMIT; commit file agent; rm .git/refs/heads/old.lock; touch .git/HEAD.lock"
	for lock in index.lock refs/heads/main.lock; do
		touch ".git/$lock"
		run ! sbx undo
		says "$lock"
		[[ $(<file) == agent ]]
		rm ".git/$lock"
	done
	run -0 sbx undo
	[[ $(subject) == one && -z $(find .git -name '*.lock') ]]
}

@test "what other worktrees did during a run in a linked one stays" {
	new_repo
	git branch idle
	git worktree add -q ../side
	git worktree add -q ../third
	cd ../side
	start_paused --snapshot "$COMMIT; commit added agent; git branch -qD idle; pause"
	(cd "$WORK" && commit file main && stash theirs && git switch -q -c next && commit file next)
	(cd ../third && commit file third && echo staged >file && git add file)
	git worktree add -q ../fourth -b fourth main
	resume
	run -0 sbx undo
	sound
	[[ $(subject) == one && $(subject idle) == one && -z $(git status -s) ]]
	[[ $(subject main) == main && $(subject next) == next && $(stashes) == theirs ]]
	[[ $(git -C "$WORK" status -sb) == '## next' && $(git -C ../fourth status -sb) == '## fourth' ]]
	[[ $(subject third) == third && $(git -C ../third status -s) == 'M  file' ]]
}

@test "what a run in a linked worktree did to the main one's git directory is taken back" {
	new_repo
	git worktree add -q ../side
	cd ../side
	before=$(listing "$HOME/src")
	agent "$COMMIT; commit file agent; git update-ref refs/heads/main HEAD"
	run -0 sbx undo
	diff <(echo "$before") <(listing "$HOME/src")
	agent "rm -rf '$WORK/.git' 2>/dev/null || :"
	wrecked=$(listing "$HOME/src")
	for state in "$before" "$wrecked" "$before"; do
		run -0 sbx undo
		diff <(echo "$state") <(listing "$HOME/src")
	done

	agent "echo junk >'$WORK/.git/logs/HEAD'; touch ran"
	run -0 sbx undo
	says "$WORK/.git/logs/HEAD"
	run -0 sbx undo -- "$WORK/.git/logs/HEAD"
	diff <(echo "$before") <(listing "$HOME/src")
}

@test "settings that were written back are undone, beside the developer's later ones" {
	new_repo
	agent 'git config branch.main.description agent'
	[[ $(git config branch.main.description) == agent ]]
	git config user.name Mine
	run -0 sbx undo
	run -1 git config branch.main.description
	[[ $(git config user.name) == Mine ]]
}

@test "an undo runs nothing of the repository's" {
	new_repo
	printf '#!/bin/sh\n[ -d %s ] && touch %s/ran\n:\n' "$OUTSIDE" "$OUTSIDE" >"$HOME/mark"
	chmod +x "$HOME/mark"
	agent 'echo agent >added; git add added; git branch made'
	echo mine >mine
	git add mine
	git pack-refs --all
	mkdir -p .git/hooks
	cp "$HOME/mark" .git/hooks/post-index-change
	cp "$HOME/mark" .git/hooks/reference-transaction
	git config core.fsmonitor "$HOME/mark"
	run -0 sbx undo
	[[ ! -e $OUTSIDE/ran ]]
	[[ $(git status -s) == 'A  mine' && -e $OUTSIDE/ran ]]
}

@test "under sbx worktree the branch, the files and the next run agree after an undo" {
	new_repo
	git branch old
	start_paused worktree job --snapshot "$COMMIT; commit file agent; git branch aside; pause
		echo staged >added; git add added"
	commit file mine
	git branch -qm old new
	git gc -q
	resume
	[[ $(subject sbx/job) == agent ]]
	cd ../app.worktrees/job
	run -0 sbx undo
	says refs/sbx/job/
	sound
	[[ $(subject) == one && $(subject main) == mine && -z $(git status -s) ]]
	[[ $(git branch --list --format='%(refname:short)' old new) == new ]]
	cd "$WORK"
	run -0 sbx worktree job -q -c 'git status -s; git log --format=%s'
	[[ $output == one && $(subject sbx/job) == one ]]
}

@test "from mid-run no hook or config comes back, and no commit that vouches for a guarded file" {
	new_repo
	plant='git update-index --add --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),mise.toml'
	start_paused --snapshot --set fs.snapshot-interval=1s "$plant; git commit -qm planted
		git init -q made; mkdir made/.git/hooks; echo planted >made/.git/hooks/pre-commit
		mkdir .git/rebase-merge; echo 'exec planted' >.git/rebase-merge/git-rebase-todo
		git -C made config core.pager planted; echo last >marker; pause
		git reset -q HEAD~; rm -rf made marker .git/rebase-merge .git/ORIG_HEAD
		git reflog expire --expire=now --all; git gc -q --prune=now"
	# The latest snapshot has the marker if going back to it would not remove that.
	has_marker() {
		number=$(sbx undo --list | awk '/during/ { n = $1 } END { print n }')
		sbx undo --diff --to "$number" &>/dev/null && ! sbx undo --diff --to "$number" | grep -q marker
	}
	eventually has_marker
	resume
	never_says 'cannot read'
	run -1 sbx undo --to "$number"
	says 'not brought back'
	[[ $(subject) == planted && -e made/.git/HEAD && -e marker ]]
	run -1 grep -r planted made/.git .git/rebase-merge
	for _ in 1 2; do
		run -0 sbx -c 'echo planted >mise.toml'
		says 'sbx restore'
		[[ ! -e mise.toml ]]
		sbx undo
		sbx undo
	done
}

@test "the developer's history still vouches after it has come back from nothing" {
	new_repo
	commit mise.toml mine
	git rm -q mise.toml
	git commit -q -m gone
	agent 'rm -rf .git 2>/dev/null || :'
	run -0 sbx undo
	run -0 sbx -c 'echo mine >mise.toml'
	[[ -e mise.toml ]]
}

@test "HEAD comes back after a git init in the wreck" {
	new_repo
	before=$(git rev-parse HEAD)
	agent 'rm -r .git/HEAD .git/refs .git/objects/*'
	git init -q -b blank
	sbx undo
	[[ $(git rev-parse HEAD) == "$before" ]]
	sound
}

@test "a repository that the run made goes, unless it has been used since" {
	agent "$COMMIT; git init -q; commit file agent"
	git status -s
	run -0 sbx undo
	[[ -z $(ls -A) ]]
	run -0 sbx undo
	agent "$COMMIT; git init -q made; cd made; commit file agent"
	git -C made branch mine
	run -0 sbx undo
	says made/.git
	cd made
	sound
	[[ $(subject mine) == agent ]]
}

# bats test_tags=reftable
@test "in the reftable format too, refs come back and later ones stay" {
	GIT_DEFAULT_REF_FORMAT=reftable history_of_all_kinds
	[[ -d .git/reftable ]] || skip 'this git has no reftable format'
	wreck="$COMMIT; git branch -qD topic/loose; git branch made; commit file agent; git gc -q"
	before=$(listing .)
	agent "git stash clear; $wreck"
	run -0 sbx undo
	diff <(echo "$before") <(listing .)

	agent "$wreck"
	git branch mine
	git gc -q
	run -0 sbx undo
	sound
	[[ $(subject) == two && $(subject topic/loose) == two && $(subject mine) == agent ]]
	[[ -z $(git branch --list made) && $(stashes) == 'new old' ]]

	agent 'git stash clear'
	git tag -a -m later later
	run -0 sbx undo
	says reflogs
	sound
	[[ $(stashes) == 'new old' && $(git show-ref -d later | wc -l) == 2 ]]

	agent "$COMMIT; commit file agent"
	commit mine mine
	run -1 sbx undo
	says refs/heads/main
}

# Things that people do with git. Each may fail, as when a branch is missing.
ACTS=('commit f$N $N' 'git switch -q -c b$N' 'git switch -q main' 'git switch -q topic/loose'
	'git branch -qD topic/packed' 'git branch -qD topic/loose' 'git branch topic' 'git branch -f topic/packed'
	'git reset -q --soft HEAD~' 'git commit -q --amend -m $N' 'git tag -f -a -m $N v1' 'git tag -d v1'
	'echo $N >s$N; git add s$N' 'git stash drop -q' 'git stash clear' 'echo $N >file; git stash -q -- file'
	'git pack-refs --all' 'git gc -q' 'git status -s' 'git commit-graph write --reachable --split'
	'git repack -qd --write-midx' 'git switch -q --detach' 'git update-index --index-version 4'
	'git reflog expire --expire=now --all; git gc -q --prune=now')

random_acts() {
	acts=
	for ((i = RANDOM % $1; i >= 0; i--)); do
		acts+="N=$RANDOM; { ${ACTS[RANDOM % ${#ACTS[@]}]}; } &>/dev/null || :; "
	done
}

refs() { git for-each-ref --format='%(refname) %(objectname)' refs/heads refs/tags; }

# SOAK sets the number of rounds.
@test "whatever both sides do with git, it stays sound, and only the run's moves of refs are taken back" {
	history_of_all_kinds
	cp -a "$WORK" "$OUTSIDE/start"
	RANDOM=$SEED
	for ((round = 0; round < ${SOAK:-3}; round++)); do
		cp -a "$OUTSIDE/start" "$HOME/$round"
		cd "$HOME/$round"
		before=$(refs)
		random_acts 6
		echo "round $round, the run: $acts"
		agent "$COMMIT; $acts touch ran"
		after=$(refs)
		random_acts 4
		echo "the developer: $acts"
		eval "$acts"
		later=$(refs)
		if sbx undo; then
			# What the developer set stays. What only the run changed is back, unless it is checked out.
			kept=$(comm -13 <(echo "$after") <(echo "$later"))
			[[ -z $(comm -23 <(echo "$kept") <(refs)) ]]
			comm -3 <(echo "$before") <(refs) | awk '{ print $1 }' | while read -r name; do
				[[ $(grep "^$name " <<<"$after") != "$(grep "^$name " <<<"$later")" ||
					$name == "$(git symbolic-ref -q HEAD)" ]]
			done
		else
			[[ $(refs) == "$later" && -e ran ]]
			sbx undo --overwrite
		fi
		[[ ! -e ran ]]
		sound
		git status -s >/dev/null
	done
}
