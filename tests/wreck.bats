#!/usr/bin/env bats
# Undo against random workspaces and random damage, and snapshots and undos that are cut short.
# WRECK sets how many seeds to try, from SEED on. FAULTS=all interrupts at every point.
# shellcheck disable=SC2016,SC2153 # scripts for a shell; tests/run sets SEED

load common

PLAIN_SEED=2 # gives no repository, and so is quick

wreck() { python3 -BS "$SOURCE/tests/wreck/wreck.py" "$@"; }

# interrupt kill|fill snapshot|undo TRIES
interrupt() {
	local namespace=()
	[[ $1 == kill ]] || namespace=(unshare -Urm)
	run -0 "${namespace[@]}" python3 -BS "$SOURCE/tests/wreck/interrupt.py" "$1" "$2" "$SEED" "${FAULTS:-$3}"
	[[ -z $FAULTS ]] || echo "# ${lines[-1]}" >&3
}

# From now on each `sbx undo` is followed by this command.
after_undo() {
	mkdir -p "$OUTSIDE/bin"
	printf '#!/bin/sh\n%s "$@" || exit\n[ "$1" != undo ] || { %s; }\n' "${REAL:=$(command -v sbx)}" "$1" \
		>"$OUTSIDE/bin/sbx"
	chmod +x "$OUTSIDE/bin/sbx"
	PATH=$OUTSIDE/bin:$PATH
}

@test "random workspaces, wrecked at random, come back byte for byte" {
	needs git-lfs
	run -0 wreck "$SEED" "${WRECK:-8}"
	[[ -z $WRECK ]] || echo "# ${lines[-1]}" >&3
}

@test "the comparison notices one byte, a mode, a leftover and a touched canary" {
	local first='f=$(find . -type f -size +0 -perm -200 -links 1 | grep -x "[./a-z]*" | head -n 1)'
	after_undo "$first"'; cp -p $f ../old; printf "\\0" | dd of=$f conv=notrunc; touch -r ../old $f; rm ../old'
	run -1 wreck "$PLAIN_SEED" 1
	says 'the undo: 1 paths differ'
	after_undo 'chmod o+t .; mkdir leftover'
	run -1 wreck "$PLAIN_SEED" 1
	says 'the undo: 2 paths differ'
	after_undo 'touch ../../canary/a'
	run -1 wreck "$PLAIN_SEED" 1
	says 'the canary: 1 paths differ'
}

@test "a kill during a snapshot leaves the workspace whole, or an undo that brings it back" {
	interrupt kill snapshot 6
	says 'before it'
}

@test "an undo that is killed runs again to its end" {
	interrupt kill undo 10
	says halfway
}

@test "a full disk during a snapshot stops the run, or leaves an undo that works" {
	interrupt fill snapshot 5
	says 'before it'
}

@test "an undo that fills the disk says so, and runs again to its end" {
	interrupt fill undo 6
	says halfway
}

@test "git settings that the developer makes after a killed run are not undone in silence" {
	new_repo
	start_paused --snapshot 'pause'
	kill -9 "$PAUSED" "$MONITOR"
	wait "$PAUSED" || true
	git config core.pager mine
	undo_when_free() { run sbx undo && ((status != 125)); }
	eventually undo_when_free
	((status == 1))
	says "conflict, perhaps changed by you and not by a run: '.git/config'"
	sbx --snapshot -- touch new
	sbx undo
	[[ ! -e new && $(git config core.pager) == mine ]]
}

@test "an object comes back from under a folder, and a file in place of refs/heads goes and returns" {
	new_repo
	git pack-refs --all
	git commit -q --allow-empty -m two
	local object
	object=.git/objects/$(git rev-parse HEAD | sed 's|..|&/|')
	sbx --snapshot -c "rm -rf $object .git/refs/heads; mkdir $object; touch $object/a; echo x >.git/refs/heads"
	sbx undo
	sbx undo
	[[ $(<.git/refs/heads) == x ]]
	# Any new file of git's could name an object, so now objects are only added.
	touch .git/LATER_HEAD
	sbx undo
	[[ $(git log --format=%s) == $'two\none' ]]
}
