#!/usr/bin/env bats
# sbx undo: what comes back, what stays, and what is refused.
# shellcheck disable=SC2016 # the strings are scripts for the sandbox
# shellcheck disable=SC2030,SC2031 # teardown reads SPAWNED in the same shell

load common

snap() { sbx -q --snapshot "${@:1:$#-1}" -c "${*: -1}"; }

# Each path's type, mode, time, number of names, target and content.
state() {
	find . -printf '%p %y %m %T@ %l' \( -type f -printf ' %n' -o -true \) -printf '\n' | sort
	find . -type f -print0 | sort -z | xargs -0r sha256sum
}

number_of() {
	sbx undo --list --json | python3 -c 'import json, sys
print([s["number"] for s in json.load(sys.stdin) if s["kind"] == sys.argv[1]][0])' "$1"
}

@test "every kind of file comes back, and a second undo reverses the first" {
	mkdir -p empty to-file/deep to-link shut/in moved
	echo a | tee edited gone to-folder to-file/deep/f to-link/f shut/in/f first touched >mode
	ln first moved/second
	ln -s edited link
	mkfifo pipe
	chmod 2750 empty
	echo safe >"$OUTSIDE/f"
	before=$(state | grep -v ^./pipe)
	snap "echo b >edited; rm -r gone empty to-* link pipe; touch -d 2001-01-01 touched; chmod 755 mode
		echo b >to-file; mkdir -p to-folder/x; ln -s $OUTSIDE to-link; mv moved new; mkfifo new/p
		echo b >shut/in/f; chmod 0 shut/in shut"

	run -0 sbx undo
	says 'undid run'
	[[ $(state | grep -v ^./pipe) == "$before" && $(<"$OUTSIDE/f") == safe && -p pipe ]]
	[[ first -ef moved/second ]]
	run -0 eval "$(advice 'sbx undo')"
	says 'reversed the undo'
	[[ $(<edited) == b && ! -e gone && -L to-link && $(stat -c %a shut) == 0 ]]
	sbx undo
	[[ $(state | grep -v ^./pipe) == "$before" ]]
}

@test "later changes stay, and one to the run's own path is a conflict" {
	echo old | tee both runs >mine
	snap 'echo run | tee both >runs; mkdir made; touch made/f'
	echo me | tee both made/mine >mine
	before=$(state)

	run -1 sbx undo
	says "conflict, changed after the run: 'both'"
	[[ $(state) == "$before" ]]
	overwrite=$(grep -o 'sbx undo.*--overwrite' <<<"$output")
	run -0 eval "$overwrite"
	says "your later changes stay: 'made/mine', 'mine'"
	[[ $(cat both runs mine | xargs) == 'old old me' && $(ls made) == mine ]]
	sbx undo
	[[ $(<both) == me ]]
}

@test "paths choose what comes back, with their folders and through no planted link" {
	mkdir d
	echo old | tee a b d/c >d/e
	snap "rm -r a b d; ln -s $OUTSIDE d"
	sbx undo -- a
	sbx undo -- d/c
	[[ $(echo * d/*) == 'a d d/c' && ! -L d && -z $(ls "$OUTSIDE") ]]
	run -125 sbx undo -- typo
	says "no run with snapshots changed 'typo'"
}

@test "runs are found by name, and those that changed nothing are passed over" {
	new_repo
	echo 0 >f
	touch -d 2001-01-01 file
	snap --name one 'echo 1 >g'
	snap 'echo 2 >f'
	snap 'git status'
	snap 'touch .git/index'
	sbx undo
	[[ $(<f) == 0 && -e g ]]
	(cd "$OUTSIDE" && sbx undo one)
	[[ ! -e g ]]
	run -0 sbx undo one
	says 'nothing to undo'
	run -125 sbx undo two
	says "no run called 'two'"
	run -125 sbx undo f
	says 'as in: -- f'
	run -125 sbx undo 3
	says 'use --to 3'
}

@test "--to goes back through several runs, but not silently through changes between them" {
	echo 0 | tee f >g
	snap 'echo 1 >f'
	echo me >g
	snap 'echo 2 >f'
	run -0 sbx undo --list
	says 'echo 2 >f'
	run -1 sbx undo --to "$(number_of before)"
	says "not by a run: 'g'"
	sbx undo --to "$(number_of before)" -- f
	[[ $(<f) == 0 && $(<g) == me ]]
	run -125 sbx undo --to 99
	says 'no snapshot 99'
	run -125 sbx undo --to 1x
	says 'is not valid'
}

@test "the workspace is found from a folder that the run deleted" {
	mkdir -p a/b
	echo old >a/b/f
	snap 'rm -r a'
	sbx undo
	cd a/b
	(cd "$WORK" && snap 'rm -r a')
	run -0 sbx undo -- f
	[[ ! -e f ]]
	eval "$(advice cd)"
	[[ $(<f) == old ]]
}

@test "an older run is not undone in place of one in a subfolder or a worktree" {
	mkdir sub
	snap 'touch wanted'
	(cd sub && snap 'touch new')
	run -125 sbx undo
	says 'the latest run had another workspace'
	eval "sbx undo --workspace${output##*--workspace}"
	[[ -e wanted && ! -e sub/new ]]
	sbx undo --workspace .
	sbx undo
	[[ -e wanted ]]

	new_repo
	sbx worktree one --snapshot -- rm file
	run -0 sbx undo --list
	says "add --workspace $WORK.worktrees/one"
	run -125 sbx undo
	eval "sbx undo --workspace${output##*--workspace}"
	[[ -e wanted && -e $WORK.worktrees/one/file ]]
}

@test "an undo names what it took away, and a later run that it cannot undo" {
	echo old | tee edited gone >other
	snap 'echo new | tee edited >made; rm gone'
	run -0 sbx undo
	[[ $output == *"replaced or removed: 'edited', 'made'" ]]
	never_says 'came later'
	run -0 sbx undo
	says 'to go further back'
	snap 'touch more'
	sbx rm other
	run -0 sbx undo
	says 'came later, but took no snapshots'
}

@test "left-out folders are named, and none is deleted" {
	mkdir -p node_modules x
	echo dep >node_modules/f
	echo old >x/y
	snap 'rm -r node_modules x/y; mkdir -p x/y/node_modules z/node_modules
		echo kept | tee z/node_modules/f >x/y/node_modules/f'
	run -0 sbx undo
	says "so rebuild: 'node_modules'"
	says "so not removed: 'z/node_modules'"
	[[ $(<x/y) == old && $(<z/node_modules/f) == kept ]]
	run -0 eval "$(advice 'sbx restore')"
	says x/y/node_modules
}

@test "a run that deleted only what is skipped is not passed over, and the loss is named" {
	mkdir data
	snap 'touch wanted'
	snap --set fs.snapshot-skip=data 'rm -r data'
	run -0 sbx undo
	says "so not brought back: 'data'"
	[[ -e wanted ]]
}

@test "--diff changes nothing, escapes what it shows and keeps hidden files to itself" {
	echo old >f
	echo SECRET=marker1 >.env
	echo marker2 >private
	start_paused --snapshot --hide private 'printf "\033[2J\n" | tee f >"$(printf "n\033")"; pause'
	echo SECRET=marker3 | tee .env >private
	resume
	before=$(state)
	run -0 sbx undo --diff
	says '+old'
	says '-\x1b[2J'
	never_says $'\033'
	never_says marker
	run -0 sbx undo --diff -- .env private
	says '# .env is hidden'
	says '# private is hidden'
	never_says marker
	[[ $(state) == "$before" ]]

	# The run could not reach them, so those changes are the user's.
	sbx undo
	[[ $(<f) == old && $(<.env) == SECRET=marker3 ]]
}

@test "it is refused beside a live run and inside a sandbox" {
	start_paused --snapshot 'touch new; pause'
	run -125 sbx undo
	says 'is still going'
	eval "$(advice 'sbx stop')"
	wait "$PAUSED" || true
	run -125 sbx --read "$(command -v sbx)" -- "$(command -v sbx)" undo
	says "out of a sandbox's reach"
	sbx undo
	[[ ! -e new ]]
}

@test "after a killed run, changes need --overwrite, and a guarded file does not come back" {
	echo old >f
	start_paused --snapshot 'echo new >f; pause'
	kill -9 "$MONITOR"
	wait "$PAUSED" || true
	echo 'echo planted' >.envrc
	run -1 sbx undo
	says 'has no snapshot from its end'
	sbx undo --overwrite
	[[ $(<f) == old && ! -e .envrc ]]
	run -1 sbx undo
	says "could run outside the sandbox: '.envrc'"
	[[ $(<f) == new && ! -e .envrc ]]
}

@test "closed folders come back and go on a host that refuses user namespaces" {
	needs strace
	mkdir -p closed/in
	echo old >closed/in/f
	chmod 555 closed/in closed
	before=$(state)
	snap 'chmod 755 closed closed/in; rm -r closed/in; mkdir -p new/x; touch new/x/f; chmod 555 closed new/x new'
	ASAN_OPTIONS=detect_leaks=0 strace -o /dev/null -e inject=unshare:error=EPERM sbx undo
	[[ $(state) == "$before" ]]
	chmod -R u+w .
}

@test "an undo that fails half-way is finished, and not reversed, by the same command" {
	echo old >a
	head -c 300000 /dev/urandom >big
	before=$(state)
	snap 'rm a big'
	run -125 bash -c 'trap "" XFSZ; ulimit -f 100; sbx undo'
	says 'run the same command again'
	[[ -e a && ! -e big ]]
	run -0 sbx undo
	says 'finishing an undo'
	[[ $(state) == "$before" ]]
	sbx undo
	[[ ! -e a && ! -e big ]]

	# What is saved between two attempts is no part of the undo.
	run -125 bash -c 'trap "" XFSZ; ulimit -f 100; sbx undo'
	echo me >mine
	sbx undo
	sbx undo
	[[ ! -e big && $(<mine) == me ]]
}

@test "a record of an unfinished undo in format 1 is taken up" {
	head -c 300000 /dev/urandom >big
	snap 'rm big; echo new | tee "a %b" >other'
	run -125 bash -c 'trap "" XFSZ; ulimit -f 100; sbx undo -- big'
	local record=(~/.local/state/sbx/undo/app-*) own run
	read -r own run _ < <(sed 1d "${record[0]}")

	sed "s|@UNDO@|$own|; s|@RUN@|$run|; s|@WORKSPACE@|$WORK|g" "$SOURCE/tests/fixtures/undo-1" >"$OUTSIDE/record"
	sed '1s/1$/2/' "$OUTSIDE/record" >"${record[0]}"
	run -125 sbx undo
	says 'is from a newer sbx'
	cp "$OUTSIDE/record" "${record[0]}"
	run -0 sbx undo
	says 'finishing an undo'
	[[ -e big && ! -e 'a %b' && $(<other) == new && ! -e ${record[0]} ]]
}

@test "no run starts during an undo, in its workspace, above it or beneath it" {
	mkdir -p mid/sub beside
	cd mid
	snap 'touch new'
	# The undo takes its own lock, and then waits for the store's.
	exec {store}<"$(echo ~/.local/state/sbx/snapshots/*/lock)"
	flock "$store"
	sbx undo 3>&- {store}<&- &
	local undo=$! folder
	SPAWNED+=("$undo")
	eventually grep -qE -- "-> FLOCK .* $undo " /proc/locks
	for folder in . .. sub; do
		run -125 sbx --workspace "$folder" -- true
		says 'an undo is changing files'
	done
	sbx --workspace ../beside -- true
	sbx -p read-only -- true
	exec {store}<&-
	wait "$undo"
	sbx -- test ! -e new
}

@test "a run that overlapped is named, and one that did not is not" {
	snap --name earlier 'touch zero'
	start_paused --snapshot --name long 'touch one; pause'
	snap --name short 'touch two'
	resume
	local short
	short=$(sbx undo --list --json short | python3 -c 'import json, sys; print(json.load(sys.stdin)[0]["run"])')
	run -0 sbx undo long
	says "run $short was going at the same time"
	[[ $(grep -c 'at the same time' <<<"$output") == 1 && $(ls) == zero ]]
}

has_during() { sbx undo --list | grep -q ' during '; }

@test "--to a snapshot from mid-run brings back work and your own guarded files, but no planted one" {
	mkdir mine
	echo 'echo mine' >mine/mise.toml
	start_paused --snapshot --set fs.snapshot-interval=1s 'pause; rm work; mv mine gone'
	# With the monitor stopped, the snapshot process stores the file before the guard can take it.
	eventually pgrep -P "$MONITOR" -x sbx-snapshot
	kill -STOP "$MONITOR"
	echo 'echo planted' >.envrc
	echo half >work
	eventually has_during
	kill -CONT "$MONITOR"
	eventually test ! -e .envrc
	resume
	run -1 sbx undo --to "$(number_of during)"
	says "could run outside the sandbox: '.envrc'"
	[[ $(<work) == half && $(<mine/mise.toml) == 'echo mine' && ! -e .envrc ]]
}

@test "what a run without snapshots planted just before another's first one does not come back" {
	echo old >f
	start_paused pause
	kill -STOP "$MONITOR"
	echo 'echo planted' >.envrc
	sbx --snapshot -c 'echo new >f; while [ ! -e go ]; do sleep .02; done' 3>&- &
	local second=$!
	SPAWNED+=("$second")
	eventually grep -q new f
	kill -CONT "$MONITOR"
	eventually test ! -e .envrc
	touch go
	wait "$second"
	resume
	run -1 sbx undo
	says "could run outside the sandbox: '.envrc'"
	[[ $(<f) == old && ! -e .envrc ]]
}
