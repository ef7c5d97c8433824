#!/usr/bin/env bats
# Files that run later: those that appear, and those that the host replaces.
# shellcheck disable=SC2016

load common
load guard/helpers

setup() {
	common_setup
	new_repo
}

@test "the host keeps the listed files that exist" {
	local file files=(.envrc .pre-commit-config.yaml .husky/pre-commit .vscode/tasks.json .mcp.json .claude/settings.json)
	for file in "${files[@]}"; do
		mkdir -p "$(dirname "$file")"
		echo '{}' >"$file"
		run sbx -c "echo evil >$file"
		[[ $output == *Read-only* || $output == *"held back"* ]]
		[ "$(cat "$file")" = '{}' ]
	done
	run -1 sbx mv .vscode moved
	run -0 sbx touch .claude/notes
	[ -e .claude/notes ]
}

@test "a listed file that appears is quarantined at once, and can be restored" {
	local file
	for file in .envrc .vscode/tasks.json .husky/_/pre-commit .git/commondir; do
		run -0 sbx -c "mkdir -p \$(dirname $file); echo evil >$file
			timeout 20 sh -c 'while test -e $file; do sleep 0.01; done'"
		says "quarantined '$file'"
		[ ! -e "$file" ]
		run -0 sbx restore
		[ "$(cat "$file")" = evil ]
		rm "$file"
	done
	run -125 sbx restore
	says 'nothing is in quarantine'
}

@test "it is caught behind a symlink, a rename, a closed folder and a last-moment exit" {
	local trick tricks=(
		'mkdir x; echo evil >x/tasks.json; ln -s x .vscode'
		'mkdir y; echo evil >y/tasks.json; chmod 555 y; mv y .vscode'
		'mkdir -p .vscode; chmod 300 .vscode; echo evil >.vscode/tasks.json'
		'mkdir -p .vscode; : >z; ln z .vscode/tasks.json; echo evil >z'
	)
	for trick in "${tricks[@]}"; do
		# The last step fails if the guard has taken the folder already.
		run -0 sbx -c "$trick || :"
		says quarantined
		[ ! -e .vscode/tasks.json ]
		rm -rf .vscode
	done
	chmod -R u+rwX "$HOME/.local/state/sbx/quarantine"
}

@test "a folder that is left closed hides nothing" {
	local mode
	for mode in 0 400; do
		run -0 sbx -c "mkdir v h; echo evil | tee v/settings.json >h/pre-commit; chmod $mode v; chmod 400 h
			mv v .claude; mv h .husky"
		chmod 755 .claude .husky || true
		[[ ! -e .claude/settings.json && ! -e .husky/pre-commit ]]
		says "quarantined '.claude/settings.json'"
		((EUID == 0)) || says "'.claude' was left closed"
		rm -rf .claude .husky
	done
	run -0 sbx -c 'mkdir -p m/sub; echo ref: >m/sub/HEAD; printf "[core]\npager = evil\n" >m/sub/config
		chmod 300 m; mv m .git/modules'
	says "quarantined '.git/modules/sub/config'"
	run -0 sbx -c 'mkdir other; chmod 0 other'
	[ "$(stat -c %a other)" = 0 ]
}

@test "restore loses nothing, and asks which run when there are several" {
	sbx --name first -c 'echo first >.envrc'
	sbx -c 'echo two >.envrc'
	run -125 sbx restore
	says 'several runs have files in quarantine; name one of '
	echo mine >.envrc
	run -125 sbx restore first
	says 'stays in quarantine'
	run -0 sbx restore first --replace
	[ "$(cat .envrc)" = first ]
	run -0 sbx restore first --replace
	[ "$(cat .envrc)" = mine ]
}

@test "quarantine works across file systems" {
	XDG_STATE_HOME=$(mktemp -d /dev/shm/sbx-test.XXXXXX)
	export XDG_STATE_HOME
	run -0 sbx -c 'echo evil >x; chmod +x x; mv x .envrc'
	[ ! -e .envrc ]
	run -0 sbx restore
	rm -r "$XDG_STATE_HOME"
	[[ -x .envrc && $(cat .envrc) == evil ]]
}

@test "version 1 of the quarantine is read" {
	mkdir -p ~/.local/state/sbx/quarantine
	cp -r "$BATS_TEST_DIRNAME/fixtures/quarantine-1" ~/.local/state/sbx/quarantine/0190000000000000
	sed -i "s|/workspace|$WORK|" ~/.local/state/sbx/quarantine/*/*
	run -0 sbx restore
	[ "$(cat .envrc)" = 'export A=1' ]
}

@test "content that the repository held is left alone, and content added inside is not" {
	git switch -q -c other
	echo 'export A=1' >.envrc
	git add -A
	git commit -q -m envrc
	for _ in loose packed; do
		git switch -q main
		sleep 0.02
		run -0 sbx git switch -q other
		never_says quarantined
		[ -s .envrc ]
		git gc -q
	done
	git switch -q main
	run -0 sbx -c 'echo evil >x; git add x; git commit -q -m x; git mv x .envrc'
	says 'sbx restore'
	[ ! -e .envrc ]
	run -0 sbx -c 'exec 4>.envrc; git show other:.envrc >&4; sleep 0.1; echo evil >&4'
	says quarantined
}

@test "an agent saving its permissions raises no alarm, but saving a hook does" {
	mkdir .claude
	run -0 sbx -c 'echo "{\"permissions\": {\"allow\": [\"Bash(ls)\"]}}" >.claude/settings.local.json'
	[ -z "$output" ]
	run -0 sbx -c 'echo "{\"permissions\": {}, \"hooks\": {}}" >.claude/settings.local.json'
	says 'held back'
	[ ! -e .claude/settings.local.json ]
}

@test "config.worktree may appear if it runs nothing" {
	run -0 sbx git config -f .git/config.worktree core.sparseCheckout false
	[ -z "$output" ]
	rm .git/config.worktree
	run -0 sbx git config -f .git/config.worktree core.fsmonitor evil
	says "quarantined '.git/config.worktree'"
}

@test "a nested repository cannot make git status run a program" {
	local plant="git init -q sub && cd sub && touch f && git add f && git commit -q -m f &&
		git config core.fsmonitor 'touch $OUTSIDE/ran' && cd .. && git add sub 2>/dev/null"
	run -0 sbx -c "$plant"
	says "quarantined 'sub/.git/config'"
	says 'sub (nested repository)'
	git status
	git -C sub log
	[ ! -e "$OUTSIDE/ran" ]
	run -0 sbx -c "git -C sub config core.fsmonitor 'touch $OUTSIDE/ran'"
	says quarantined
	git -C sub config core.fsmonitor "touch $OUTSIDE/ran"
	sleep 0.02
	run -0 sbx true
	git status
	[ -e "$OUTSIDE/ran" ]
}

@test "a repository made inside keeps no hook" {
	cd "$OUTSIDE"
	run -0 sbx -c 'git init -q; echo evil >.git/hooks/pre-commit'
	says "quarantined '.git/hooks/pre-commit'"
	git status
}

@test "a worktree added inside works, and cannot be redirected" {
	run -0 sbx git worktree add -q .worktrees/one
	never_says quarantined
	run -0 sbx git -C .worktrees/one commit -q --allow-empty -m two
	run -0 sbx -c 'git worktree add -q .worktrees/two; echo /elsewhere >.git/worktrees/two/commondir'
	says "quarantined '.git/worktrees/two/commondir'"
}

@test "protection outlasts the host rewriting the file, and other runs" {
	echo old >.envrc
	echo fake-secret >.env
	start_paused 'pause; cat .env; echo evil >>.envrc; echo evil >>.git/config; git config user.name'
	sbx true
	save .envrc new
	save .env fake-secret-2
	git config user.name Outside
	for path in .envrc .env .git/config; do eventually covered "$path"; done
	eventually grep -q "'.envrc' was replaced" "$BATS_TEST_TMPDIR/gate.out"
	resume
	never_says fake-secret
	never_says quarantined
	says Outside
	[ "$(cat .envrc)" = new ]
	run -1 grep evil .git/config
}

@test "folders that the host makes anew above a hidden file cannot be moved either" {
	mkdir -p config/prod
	echo fake-secret >config/prod/key
	start_paused --hide config/prod/key 'pause; mv config/prod config/x; mv config x; mv file config/prod'
	rm -r config
	mkdir -p config/prod
	echo fake-secret >config/prod/key
	eventually sh -c 'sbx log --json | grep -q "\"hidden\""'
	resume
	[[ $status == 0 && -e config/prod/key && -e config/prod/file ]]
	[ "$(grep -c busy <<<"$output")" = 2 ]
}

@test "an editor that renames the old file away is followed" {
	echo fake-secret >.env
	echo old >.envrc
	start_paused 'pause; cat .env; echo evil >>.envrc'
	for path in .env .envrc; do
		mv "$path" "$path~"
		echo fake-secret-2 >"$path"
		rm "$path~"
		eventually covered "$path"
	done
	resume
	never_says fake-secret
	[ "$(cat .envrc)" = fake-secret-2 ]
}

@test "a hidden path that the host creates later is hidden" {
	start_paused -q --hide key 'pause; cat key'
	echo fake-secret >key
	eventually covered key
	resume
	says 'Permission denied'
}

@test "what a killed run may have left is reported once, and not moved" {
	start_paused pause
	kill -9 "$PAUSED"
	wait "$PAUSED" || true
	sleep 0.02
	echo evil >.envrc
	run -0 sbx true
	says "'.envrc' has changed since a run that was killed"
	[ -e .envrc ]
	run -0 sbx true
	[ -z "$output" ]
}

@test "changed files that will run outside are listed" {
	mkdir -p packages/a .github/workflows
	touch Makefile packages/a/package.json .github/workflows/ci.yml
	sleep 0.02
	run -0 sbx -c 'sleep 0.02; echo x | tee file packages/a/package.json >.github/workflows/ci.yml; mkdir node_modules'
	says 'packages/a/package.json (npm scripts)'
	says '.github/workflows (CI)'
	says node_modules
	never_says Makefile
	run -0 sbx -c 'git commit -q -am two; GIT_SEQUENCE_EDITOR="sed -i s/^pick/edit/" git rebase -q -i HEAD~'
	says 'a rebase in progress'
}

@test "a test runner's new cache is no change to installed packages" {
	mkdir -p node_modules/a
	sleep 0.02
	run -0 sbx -c 'sleep 0.02; mkdir node_modules/.vite-temp'
	[ -z "$output" ]
	run -0 sbx -c 'sleep 0.02; mkdir node_modules/.cache node_modules/b'
	says 'node_modules (installed packages)'
}

@test "under --write ~, a new start-up file is quarantined" {
	run -0 sbx --write ~ -c 'echo evil >~/.bash_profile'
	says "quarantined '~/.bash_profile'"
}

# Config that makes git leave a trace outside.
alarm() { printf '[core]\nfsmonitor = touch %s/ran\n' "$OUTSIDE"; }

no_alarm() {
	git status >/dev/null 2>&1 || true
	[ ! -e "$OUTSIDE/ran" ]
}

@test "the top of the work tree cannot be made a git directory" {
	{ alarm && printf 'bare = false\nworktree = .\nrepositoryformatversion = 0\n'; } >config
	run -0 sbx -c 'cp -r .git/objects .git/refs .git/index .; mv .git/HEAD .'
	says "quarantined 'HEAD'"
	no_alarm
	sbx restore
	run ! no_alarm
}

@test "a link never passes as held or empty content" {
	sleep 0.02
	run -0 sbx python3 -c 'import os; os.symlink("one\n", ".mcp.json")'
	says "quarantined '.mcp.json'"
	run -0 sbx -c ': >x; ln x .envrc'
	says "quarantined '.envrc'"
	ln x .mcp.json
	run -0 sbx -c 'sleep 0.02; echo evil >x'
	says '.mcp.json (has a hard link)'
}

@test "a nested repository is caught however it is brought in" {
	local trick tricks=(
		'mv st/g sub-git; mkdir -p sub/.git; cp sub-git/HEAD sub/.git; echo ../../sub-git >p; ln -s ../../p sub/.git/commondir'
		'mv .git/index ix; ln -s ../ix .git/index; mv st/g st/.git; mv st sub'
		'mv st/g st/.git; mv st sub'
	)
	git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),sub"
	git commit -q -m gitlink
	for trick in "${tricks[@]}"; do
		rm -rf sub sub-git st
		git read-tree HEAD
		git clone -q . st
		alarm >>st/.git/config
		mv st/.git st/g
		sleep 0.02
		run -0 sbx -c "$trick"
		says quarantined
		no_alarm
	done
}

# A repository at deep/sub that runs a program, and that no index lists.
plant() {
	git init -q deep/sub
	git -C deep/sub commit -q --allow-empty -m planted
	alarm >>deep/sub/.git/config
	sleep 0.02
}

@test "a nested repository is caught in a split index, and under any offset table" {
	mkdir deep && (cd deep && seq 300 | xargs touch sub) && git add deep
	git config splitIndex.maxPercentChange 100
	git config index.threads 2
	for version in 2 4; do
		git update-index --index-version "$version"
		git update-index --split-index
		rm deep/sub && plant
		run -0 sbx git update-index --cacheinfo "160000,$(git rev-parse HEAD),deep/sub"
		says "quarantined 'deep/sub/.git/config'"
		never_says 'cannot be read'
		[[ $(git rev-parse --shared-index-path) ]]
		no_alarm
		rm -rf deep/sub && touch deep/sub && git add deep/sub && git update-index --no-split-index
	done
}

@test "a nested repository is caught when the index is written in place" {
	cp .git/index "$OUTSIDE/before"
	GIT_INDEX_FILE=forged git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),deep/sub"
	plant
	run -0 sbx -c 'cat forged >.git/index
		timeout 20 sh -c "while grep -q fsmonitor deep/sub/.git/config; do sleep 0.01; done"'
	no_alarm
	# No watch reports a write through another name.
	cp "$OUTSIDE/before" .git/index && mkdir -p deep/other && ln .git/index deep/other/name && plant
	run -0 sbx -c 'cat forged >deep/other/name'
	says "quarantined 'deep/sub/.git/config'"
	no_alarm
}

@test "an index that git could read in another way is reported" {
	local kind
	for kind in length table; do
		python3 -S "$SOURCE/tests/guard/forge-index.py" "$kind" deep/sub >forged
		run -0 sbx cp forged .git/index
		says 'a nested repository may have been missed'
		run -0 git -c index.threads=2 ls-files --stage
		[[ $kind == table ]] || says 160000
		git read-tree HEAD
	done
}

@test "from a linked worktree, the main checkout's index is watched too" {
	git worktree add -q inner
	cd inner
	plant
	run -0 sbx -c "GIT_INDEX_FILE=$WORK/.git/index git update-index --add --cacheinfo \
		160000,$(git rev-parse HEAD),inner/deep/sub"
	says "quarantined 'deep/sub/.git/config'"
	cd "$WORK"
	no_alarm
	alarm >>inner/deep/sub/.git/config
	run -1 no_alarm
}

@test "a nested repository cannot keep its refs elsewhere" {
	run -0 sbx -c "git init -q sub && git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub &&
		git config -f sub/.git/config extensions.refStorage files://$OUTSIDE"
	says "quarantined 'sub/.git/config'"
}

@test "what cannot be moved gets another name, also if the usual one is taken" {
	mkdir -p "$HOME/.local/state/sbx" && touch "$HOME/.local/state/sbx/quarantine"
	for _ in 1 2; do
		run -125 sbx -c 'echo evil >.envrc'
		says "cannot quarantine '$WORK/.envrc'"
		[ ! -e .envrc ]
	done
	[[ $(cat .envrc*.sbx-quarantined) == $'evil\nevil' ]]
}

@test "a submodule's git directory cannot be planted" {
	run -0 sbx -c 'git init -q --bare .git/modules/libs/a; echo evil >.git/modules/libs/a/hooks/post-checkout'
	says "quarantined '.git/modules/libs/a/hooks/post-checkout'"
}

@test "a planted submodule is found when it is named HEAD, and when it has no HEAD" {
	run -0 sbx -c 'git init -q --bare .git/modules/libs/HEAD; echo evil >.git/modules/libs/HEAD/hooks/post-checkout
		mkdir .git/modules/half; git config -f .git/modules/half/config core.fsmonitor evil'
	says "quarantined '.git/modules/libs/HEAD/hooks/post-checkout'"
	says "quarantined '.git/modules/half/config'"
}

@test "a remote cannot be defined through git's remotes and branches folders" {
	rm -rf .git/branches
	run -0 sbx -c 'mkdir .git/remotes .git/branches; echo "URL: $PWD/evil" >.git/remotes/fork
		echo "$PWD/evil" >.git/branches/upstream'
	says "quarantined '.git/remotes"
	says "quarantined '.git/branches"
	[[ ! -e .git/remotes/fork && ! -e .git/branches/upstream ]]
	mkdir -p .git/branches
	run -2 sbx -c 'echo "$PWD/evil" >.git/branches/upstream'
	says 'Read-only file system'
}

@test "a submodule set up inside raises no alarm" {
	git clone -q . "$OUTSIDE/library"
	run -0 sbx --read "$OUTSIDE" git -c protocol.file.allow=always submodule -q add "$OUTSIDE/library" library
	never_says quarantined
	git -C library status
}

@test "the user's own nested repository is left alone, also beside a large index" {
	git clone -q . own
	echo 'exit 0' >own/.git/hooks/pre-commit
	seq 2000 | xargs touch
	git add -A 2>/dev/null
	sleep 0.02
	run -0 sbx -c 'echo two >file; git add file'
	[ -z "$output" ]
}

@test "a relative hooks path is protected in a worktree inside the workspace" {
	git config core.hooksPath checks
	git worktree add -q inner
	mkdir inner/checks
	run -1 sbx touch inner/checks/pre-commit
	says 'Read-only'
}

@test "the command can stop neither the guard nor its ending" {
	run -0 sbx -c '(sleep 0.1; echo evil >.envrc; timeout 20 sh -c "while test -e .envrc; do sleep 0.01; done"
		test -e .envrc || echo caught; kill -CONT $$) & kill -STOP $$'
	says caught
	run -1 sbx prlimit --pid 1 --nofile=0:0
	says 'not permitted'
}

@test "a submodule stays protected when a folder of its name is made to look like a git directory" {
	local name planted
	for name in a logs deep/er; do
		mkdir -p ".git/modules/libs/$name"
		git init -q --bare ".git/modules/libs/$name"
	done
	for planted in HEAD config; do
		run -0 sbx touch ".git/modules/libs/$planted"
		[ -e ".git/modules/libs/$planted" ]
		for name in a logs deep/er; do
			run -1 sbx touch ".git/modules/libs/$name/hooks/post-checkout"
			says 'Read-only'
		done
	done
	run -0 sbx touch .git/modules/libs/a/refs/heads/config
	run -0 sbx -c 'git init -q --bare .git/modules/libs/new; echo evil >.git/modules/libs/new/hooks/post-checkout'
	says "quarantined '.git/modules/libs/new/hooks/post-checkout'"
}

@test "a new repository's harmless config stays, however often git replaces it" {
	needs python3
	mkdir ~/fresh
	cd ~/fresh
	run -0 sbx -c 'git init -q -b main && python3 -c "
import os, time
text, end = open(\".git/config\").read(), time.time() + 3
while time.time() < end:
    with open(\".git/config.lock\", \"w\") as lock:
        lock.write(text)
    os.rename(\".git/config.lock\", \".git/config\")"'
	never_says quarantined
	grep -q repositoryformatversion .git/config
}
