#!/usr/bin/env bats
# When a run takes snapshots, and who can reach them. What an undo does with them is in undo.bats.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load common

setup() {
	common_setup
	STORES=$HOME/.local/state/sbx/snapshots
	echo private-marker >notes
}

# The kinds of snapshot that the latest run took, in order; a failure has "!" after it.
taken() {
	sbx log --json | python3 -c '
import json, sys
records = [json.loads(line) for line in sys.stdin]
print(*(r["action"] + "!" * ("error" in r) for r in records if r["event"] == "snapshot"))'
}

has_taken() { [[ $(taken) == "$1" ]]; }

# A field of the latest run's first snapshot.
first() { sbx log --json | grep -m1 '"event":"snapshot"' | grep -o "\"$1\":[0-9]*" | cut -d: -f2; }

# Succeeds once the snapshot process waits for a change, and sets WATCHER.
is_watching() {
	WATCHER=$(pgrep -P "$MONITOR" -x sbx-snapshot) && grep -q '^State:.S' "/proc/$WATCHER/status"
}

switches() { grep ctxt_switches "/proc/$WATCHER/status"; }

@test "--snapshot takes one before and one after, silently, and a plain run takes none" {
	run -0 sbx -- true
	[[ ! -e $STORES ]]
	run -0 sbx --snapshot -c 'echo more >>notes'
	[[ -z $output ]]
	has_taken 'before after'
	run -0 sbx log
	says 'snapshot 1, before the run (1 files, 15'
	says 'snapshot 2, after the run'
	[[ -z $(find "$STORES" -perm /077) ]]
}

@test "an agent's profile and the bare shell take them, unless any layer says no" {
	run -0 sbx -p agent -- true
	has_taken 'before after'
	SHELL=/bin/bash script -qec sbx /dev/null <<<exit
	has_taken 'before after'
	mkdir -p ~/.config/sbx
	printf '[fs]\nsnapshot = no\n' >~/.config/sbx/config.ini
	run -0 sbx -p agent -- true
	has_taken ''
	run -0 sbx explain -p agent
	says 'Snapshots:  none ('
	run -0 sbx -p agent --set fs.snapshot=auto -- true
	has_taken 'before after'
}

@test "a project needs trust to turn snapshots off or make them hold less" {
	local line
	for line in 'snapshot = no' 'rebuildable = src' 'snapshot-size = 1K' 'snapshot-interval = 9h' \
		'snapshot-keep = target' 'snapshot-skip = notes'; do
		printf '[fs]\n%s\n' "$line" >.sbx.ini
		run -125 sbx -p agent -- true
		says "$line"
		says 'is not trusted'
	done
	printf '[fs]\nsnapshot = yes\n' >.sbx.ini
	run -0 sbx -- true
	has_taken 'before after'
	run -0 sbx explain -p agent
	says 'the command does not start'
}

@test "bad values are refused with their form" {
	run -125 sbx --set fs.snapshot=maybe -- true
	says 'use no, yes or auto'
	run -125 sbx --set fs.snapshot-size=big -- true
	says 'give a size'
	run -125 sbx --set fs.snapshot-interval=5ms -- true
	says 'a second or more'
	local folder
	for folder in /data ../data . '!data'; do
		run -125 sbx --set "fs.rebuildable=$folder" -- true
		says "give a folder's name"
	done
}

@test "rebuildable folders are left out, and a line can take one back" {
	mkdir -p web/node_modules target data/raw
	touch web/node_modules/a target/b data/raw/c
	sbx --snapshot -- true
	[[ $(first files) == 2 ]]
	sbx --snapshot --set fs.snapshot-keep=target -- true
	[[ $(first files) == 3 ]]
	sbx --snapshot --set fs.rebuildable=data/raw/ -- true
	[[ $(first files) == 1 ]]
}

@test "past the size limit, a default snapshot is skipped and one that was asked for stops the run" {
	mkdir 'raw data'
	head -c 300000 /dev/urandom >'raw data/blob'
	head -c 200000 /dev/urandom >model.bin
	run -125 sbx --snapshot --set fs.snapshot-size=100K -- touch ran
	says 'cannot take a snapshot'
	[[ ! -e ran ]]
	run -0 sbx -p agent --set fs.snapshot-size=100K -- touch ran
	[[ ${#lines[@]} == 1 && -e ran ]]
	says "'sbx undo' cannot undo this run"
	says "K in 'raw data', "
	says "K in 'model.bin'; "
	has_taken 'before!'

	local fixes=${output#*out with }
	eval "sbx --snapshot --set fs.snapshot-size=100K ${fixes%%, or *} -- true"
	eval "sbx --snapshot --set fs.snapshot-size=100K ${fixes##*limit with } -- true"
}

@test "a run that grows past the limit goes on, and keeps its first snapshot" {
	run -3 sbx --snapshot --set fs.snapshot-size=100K -c 'head -c 300000 /dev/urandom >blob; exit 3'
	says 'the one from before it stays'
	has_taken 'before after!'
}

@test "a change at any depth brings a snapshot in mid-run, and an idle run does not wake" {
	mkdir -p a/b/c node_modules
	echo old >a/b/c/file
	sleep .02
	start_paused --snapshot --set fs.snapshot-interval=1s pause
	eventually is_watching
	sleep .2
	local before
	before=$(switches)
	touch node_modules/ignored
	sleep 1
	[[ $(switches) == "$before" ]]
	has_taken before
	echo new >a/b/c/file
	eventually has_taken 'before during'
	mkdir -p x/y
	eventually has_taken 'before during during'
	resume
	has_taken 'before during during after'
}

@test "with more folders than descriptors, changes are still noticed" {
	mkdir -p d/{1..300}
	sleep .02
	ulimit -n 200
	start_paused --snapshot --set fs.snapshot-interval=1s pause
	touch d/{1,150,300}/new
	eventually has_taken 'before during'
	resume
	[[ $status == 0 && $output == paused ]]
}

@test "the snapshot process is confined, and the run's first snapshot outlasts a clean" {
	start_paused --snapshot pause
	eventually is_watching
	grep -q '^Seccomp:.2' "/proc/$WATCHER/status"
	grep -q '^NoNewPrivs:.1' "/proc/$WATCHER/status"
	run -0 sbx clean --older-than 1ms --discard-snapshots
	says 'Kept 1 snapshot of'
	resume
	[[ ! -e /proc/$WATCHER ]]
}

@test "no sandbox can reach the store" {
	sbx --snapshot -- true
	grep -rqa private-marker "$STORES"
	local probe="cat $STORES/app-*/1.snap || rm -r $STORES || mv $HOME/.local $HOME/moved"
	run ! sbx --snapshot --workspace "$HOME" -c "$probe"
	says "$STORES"
	run ! sbx --read "$BATS_TEST_TMPDIR" -c "$probe"
	says "$STORES"
	run ! sbx --isolation landlock --snapshot -c "$probe"
	says 'Permission denied'
	has_taken 'before after'
	run ! sbx --isolation landlock --read "$HOME" -c "$probe"
	says 'Permission denied'
	run -125 sbx --isolation landlock --workspace "$HOME" -c "$probe"
	says "sbx's own files"
	grep -rqa private-marker "$STORES"
}

@test "a run that cannot change the workspace takes none" {
	local options
	mkdir out
	for options in --review '-p read-only' '--set fs.workspace=none'; do
		# shellcheck disable=SC2086 # several words
		run -0 sbx --snapshot $options -- true
		[[ ! -e $STORES ]]
		# shellcheck disable=SC2086
		run -0 sbx explain --snapshot $options
		says 'Snapshots:  none, since'
	done
	run -0 sbx --snapshot -p read-only --write out -- true
	has_taken 'before after'
}

@test "inside another run, only a snapshot that was asked for is an error" {
	run -0 sbx -- "$(command -v sbx)" -p agent -- true
	[[ -z $output ]]
	run -125 sbx -- "$(command -v sbx)" --snapshot -- true
	says 'give --snapshot to the outer sbx'
}

@test "a git directory elsewhere is held if the run can write it" {
	new_repo
	git worktree add -q ../linked
	cd ../linked
	run -0 sbx explain --snapshot
	says "with $WORK/.git"
	sbx --snapshot -- true
	(($(first files) > 10))
	cd "$WORK"
	run -0 sbx worktree fix --snapshot -- true
	run -0 sbx clean --dry-run
	says 'Kept 2 snapshots of '"$HOME/src/linked"
	[[ $(grep -c '^Kept 2 snapshots' <<<"$output") == 2 ]]
}

@test "only a run that deleted a great deal names sbx undo" {
	new_repo
	touch {1..20}
	run -0 sbx --snapshot -c 'rm 1 2 3 4 5 6; git gc -q'
	[[ -z $output ]]
	run -0 sbx --snapshot -c 'rm -f ./* .git/HEAD'
	says "this run deleted 16 files and git's history"
	says "run 'sbx undo "
}

@test "clean shows and frees the space, but not the only copy of an emptied workspace" {
	sbx --snapshot -- true
	mkdir ../gone ../emptied
	touch ../{gone,emptied}/file
	sbx --snapshot --workspace ../gone -- true
	sbx --snapshot --workspace ../emptied -- rm file
	rm -r ../gone ../emptied

	run -0 sbx clean --dry-run
	says 'Would remove 2 snapshots'
	run -0 sbx clean
	says "2 snapshots of $HOME/src/gone, which is gone"
	says "Kept 2 snapshots of $WORK: "
	run -0 sbx clean --older-than 1ms
	says "Kept 2 snapshots of $HOME/src/emptied"
	says 'add --discard-snapshots'
	never_says "Kept 2 snapshots of $WORK"
	run -0 sbx clean --discard-snapshots
	[[ -z $(ls "$STORES") ]]
}

@test "the stores of other workspaces are pruned by age, once a day" {
	sbx --snapshot -- true
	local stamp
	stamp=$(stat -c %i%y "$STORES/.pruned")
	sbx --snapshot -- true
	[[ $(stat -c %i%y "$STORES/.pruned") == "$stamp" ]]

	# Under this clock, every snapshot so far is years old.
	cc -shared -fPIC -DFAST=CLOCK_REALTIME -DSPEED=2 -o "$OUTSIDE/clock.so" "$SOURCE/tests/net/fast-clock.c"
	touch -d '2 days ago' "$STORES/.pruned"
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 LD_PRELOAD=$OUTSIDE/clock.so \
		sbx --snapshot --workspace "$OUTSIDE" -- true
	[[ $(ls "$STORES") == outside-* ]]
}

@test "a slow first snapshot says so, and an interrupt ends it before the command starts" {
	sbx --snapshot -- true
	local lock pid parent child
	exec {lock}<"$(echo "$STORES"/app-*/lock)"
	flock "$lock"
	# A shell starts a background job with SIGINT ignored.
	spawn env --default-signal=INT sbx --snapshot -- touch ran 2>"$OUTSIDE/said" {lock}<&-
	pid=$!
	eventually grep -q "taking a snapshot of $WORK" "$OUTSIDE/said"
	parent=$(monitor_of "$pid")
	child=$(pgrep -P "$parent" -x sbx-snapshot)
	kill -INT "$pid"
	status=0
	wait "$pid" || status=$?
	[[ $status == 130 && ! -e ran ]]
	eventually bash -c "! grep -qs '^State:.[RS]' /proc/$child/status"
}

@test "in an agent's own folder they hold the git directory, and not the login" {
	mkdir ~/.claude
	cd ~/.claude
	new_repo
	echo '{"note": "login-marker"}' >.credentials.json
	run -0 sbx -p claude -- true
	run -0 sbx clean --dry-run
	says "Kept 2 snapshots of $HOME/.claude/.git:"
	run -1 grep -rqa login-marker "$STORES"
	run -0 sbx -p claude -c 'git commit -qm new --allow-empty; rm "$(git rev-parse --git-dir)/HEAD"'
	eval "$(advice 'sbx undo')"
	[[ $(git log --format=%s) == one ]]
}

@test "on a full disk, a default snapshot is skipped and one that was asked for stops the run" {
	head -c 2000000 /dev/urandom >blob
	export XDG_STATE_HOME=$OUTSIDE
	run -125 unshare -rm sh -c 'mount -t tmpfs -o size=1m small "$XDG_STATE_HOME" &&
		sbx -p agent -- touch ran && sbx --snapshot -- touch asked'
	[[ ${#lines[@]} == 2 && -e ran && ! -e asked ]]
	[[ ${lines[0]} == *'cannot undo this run'*'No space left on device; make room'* ]]
	[[ ${lines[1]} == *'cannot take a snapshot'*'No space left on device'* ]]
}
