#!/usr/bin/env bats
# A developer and a sandbox work on one repository at once, and neither loses anything.
# MODEL sets how many seeds each test tries, from SEED on; tests/model/model.py has the rules.
# shellcheck disable=SC2016 # a script for a shell

load common

model() { python3 -B "$SOURCE/tests/model/model.py" "$@"; }

# shellcheck disable=SC2153 # tests/run sets SEED
try_seeds() {
	local seed failed=0
	for seed in $(seq "$SEED" $((SEED + ${MODEL:-1} - 1))); do
		model "$seed" "$@" || failed=1
		rm -rf "seed$seed"-*
	done >"$OUTSIDE/log"
	cat "$OUTSIDE/log"
	[[ -z $MODEL ]] || sed -n 's/^seed/# seed/p' "$OUTSIDE/log" >&3
	return "$failed"
}

# Put an sbx first on PATH that runs this command after each step.
sabotage() {
	mkdir "$OUTSIDE/bin"
	printf '#!/bin/sh\n%s "$@"\n{ %s; } >/dev/null 2>&1\nexit 0\n' "$(command -v sbx)" "$1" \
		>"$OUTSIDE/bin/sbx"
	chmod +x "$OUTSIDE/bin/sbx"
	PATH=$OUTSIDE/bin:$PATH
}

@test "plain runs lose nothing" {
	try_seeds 20 plain
}

@test "reviews lose nothing" {
	try_seeds 20 review
}

@test "worktrees lose nothing" {
	try_seeds 20 worktree
}

@test "undos lose nothing" {
	try_seeds 6 undo
}

@test "all modes in one repository lose nothing" {
	try_seeds 30
}

@test "the model notices lost edits" {
	sabotage 'git reset --hard; git clean -fdx'
	run -1 model 1 40 plain
	[[ ${lines[-1]} == *'lost: '* ]]
}

@test "the model notices an undo that does nothing" {
	sabotage true
	sed -i '2i [ "$1" != undo ] || exit 0' "$OUTSIDE/bin/sbx"
	run -1 model 1 40 undo
	[[ ${lines[-1]} == *' by the undo: '* ]]
}

@test "the model notices a damaged repository" {
	sabotage 'git rev-parse HEAD | tr 0-9a-f 1-9a-f0 >.git/refs/heads/broken'
	run -1 model 1 40 plain
	says 'git fsck:'
}
