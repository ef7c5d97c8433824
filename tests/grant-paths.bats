#!/usr/bin/env bats
# sbx grant --read and --write: where a path appears, what stays closed in it, and how it ends.

load common
load receipts

setup() {
	common_setup
	LIB=$HOME/src/lib
	mkdir -p "$LIB" "$HOME/data/sub"
	echo code >"$LIB/code"
	echo note >"$HOME/data/sub/note"
}

teardown() {
	[[ -z ${MONITOR:-} ]] || kill -CONT "$MONITOR" 2>/dev/null || true
	common_teardown
}

# live [OPTION...]: start a run called "live", whose one shell carries out what `inside` gives it.
live() {
	mkfifo "$BATS_TEST_TMPDIR/jobs" "$BATS_TEST_TMPDIR/answers"
	exec {JOBS}<>"$BATS_TEST_TMPDIR/jobs" {ANSWERS}<>"$BATS_TEST_TMPDIR/answers"
	# shellcheck disable=SC2016
	sbx "$@" --name live -c 'while read -r job; do eval "$job" 2>&1; echo "status $?"; done' \
		<"$BATS_TEST_TMPDIR/jobs" >"$BATS_TEST_TMPDIR/answers" 2>"$BATS_TEST_TMPDIR/said" 3>&- &
	LIVE=$!
	SPAWNED+=("$LIVE")
	inside true
}

inside() {
	local line
	echo "$1" >&"$JOBS"
	while IFS= read -r -t "$PATIENCE" line <&"$ANSWERS"; do
		[[ $line != "status "* ]] || return "${line#status }"
		echo "$line"
	done
	return 99
}

finish() {
	echo exit >&"$JOBS"
	wait "$LIVE" || true
	output=$(<"$BATS_TEST_TMPDIR/said")
	echo "$output"
}

closed() { ! inside "cat $1" >/dev/null; }
holds() { [[ $(inside "cat $1") == "$2" ]]; }
save() { echo "$2" >"$1.new" && mv "$1.new" "$1"; }
expired() { sbx log live | grep -q "expired: $1"; }

# grant_briefly OPTION PATH: a grant that lasts until `let_expire`, since the monitor is stopped.
grant_briefly() {
	MONITOR=$(monitor_of "$LIVE")
	sbx grant live "$@" --for 500ms && kill -STOP "$MONITOR"
}

let_expire() { kill -CONT "$MONITOR" && eventually expired "$1"; }

@test "a folder in the home appears in its place, and another under /run/sbx/grants" {
	live
	closed "$LIB/code"
	run -0 sbx grant live --read ../lib
	says "live may read $LIB until it ends."
	holds "$LIB/code" code
	run -1 inside "touch $LIB/new"
	says 'Read-only file system'
	run -0 sbx grant --write /usr/share/doc --for 1h
	says '(at /run/sbx/grants/usr/share/doc) for 1h'
	says "'sbx undo' do not cover it"
	inside 'test -d /run/sbx/grants/usr/share/doc/git'
	run -0 sbx log live
	says "granted: read $LIB"
}

@test "a tree that appears elsewhere keeps its hides, also when the host replaces one" {
	echo SECRET >"$HOME/.netrc"
	echo SECRET >"$HOME/data/key"
	git config --global http.extraHeader 'Authorization: Bearer SECRET'
	live --hide "$HOME/data/key"
	run -125 sbx grant live --read "$HOME/.gitconfig"
	says 'holds a credential'
	run -0 sbx grant live --read "$HOME"
	at=/run/sbx/grants$HOME
	says "(at $at)"
	holds "$at/data/sub/note" note
	run inside "grep -rs SECRET $at; ls $at/.local/state/sbx $at/src/app"
	never_says SECRET
	never_says receipts
	save "$HOME/data/key" SECRET
	eventually closed "$at/data/key"
	run -0 inside "$(command -v sbx) why read $at/data/sub/note"
	run -1 inside "$(command -v sbx) why read $HOME/data/sub/note"
	says "$at/data/sub/note"
	sbx grant live --write "$HOME"
	[[ -d $HOME/.config/sbx ]]
	run -2 inside "echo x >$at/.config/sbx/config.ini"
	says 'Permission denied'
	inside "touch $at/.config/other"
}

@test "what a flag or a restriction refuses is refused, and the run goes on" {
	mkdir "$HOME/.ssh"
	touch "$HOME/.bashrc"
	ln -s "$HOME/data" planted
	live --hide "$HOME/data/sub"
	refused() {
		run -125 sbx grant live "$1" "$2"
		says "$3"
	}
	refused --read "$HOME/.ssh" 'is hidden'
	refused --read "$HOME/data/sub/note" 'is hidden (--hide)'
	refused --write "$HOME/.bashrc" 'is protected'
	refused --read "$HOME/.local/state/sbx/receipts" "sbx's own files"
	refused --read planted 'leaves a folder that a sandbox can write'
	refused --read "$HOME/missing" 'No such file'
	refused --read /proc/1 '/proc is private'
	refused --read /dev/zero 'is a device'
	refused --read / 'the root'
	refused --read '' 'it is empty'
	run -125 sbx grant live --read "$LIB" --write "$LIB"
	says 'one host, path or port'
	run -125 inside "$(command -v sbx) grant live --read $LIB"
	closed "$LIB/code"
	sbx grant live --read "$LIB"
	holds "$LIB/code" code
}

@test "a granted repository is hidden, protected and guarded like a workspace" {
	live
	(cd "$LIB" && new_repo && mkdir deep && echo SECRET >.env && echo mine | tee .envrc >deep/mise.toml)
	spawn env -C "$LIB" sleep 100
	eventually test "/proc/$!/cwd" -ef "$LIB"
	echo $! >"$LIB/server.pid"
	sbx grant live --write "$LIB"
	inside "cd $LIB && echo two >file && git commit -qam two"
	closed .env
	for file in .git/hooks/pre-commit .git/config .envrc deep/mise.toml server.pid; do
		run -2 inside "echo x >>$file"
		says 'Read-only file system'
	done
	run -1 inside 'mv .git moved'
	save "$LIB/.env" SECRET
	eventually closed .env
	inside 'echo planted >.mcp.json'
	eventually test ! -e "$LIB/.mcp.json"
	finish
	says "quarantined '~/src/lib/.mcp.json'"
	never_says mise.toml
	[[ $(cat "$LIB/.envrc" "$LIB/deep/mise.toml" | xargs) == 'mine mine' ]]
	eval "$(advice 'sbx restore')"
	[[ $(<"$LIB/.mcp.json") == planted ]]
}

@test "a hide covers what has appeared since the start, and a mask shows its copy" {
	echo 'API_TOKEN=ghp_0123456789abcdefghijABCDEFGHIJ012345' >"$HOME/data/vars.env"
	live --hide "$HOME/data/**/*.pem" --hide "$HOME/data/later" --mask "$HOME/data/vars.env"
	echo SECRET | tee "$HOME/data/sub/new.pem" >"$HOME/data/later"
	sbx grant live --read "$HOME/data"
	run inside "grep -rs . $HOME/data"
	says note
	says API_TOKEN
	never_says SECRET
	never_says ghp_0123456789abcdefghij
}

@test "what the command has put at the destination steers nothing and comes back" {
	live
	inside "ln -s $WORK $HOME/data"
	run -0 sbx grant live --read "$HOME/data/sub" --for 300ms
	says 'in the way is now at'
	[[ ! -e $WORK/sub ]]
	eventually expired "read $HOME/data/sub"
	[[ $(inside "readlink $HOME/data") == "$WORK" ]]
	inside "rm $HOME/data; mkdir $HOME/data; echo own >$HOME/data/mine"
	sbx grant live --read "$HOME/data"
	holds "$HOME/data/sub/note" note
	holds "$HOME/data.*.sbx-moved/mine" own
}

@test "a grant that cannot be mounted leaves the run as it was" {
	live
	sbx grant live --read "$LIB/code"
	rm "$LIB/code"
	mkdir "$LIB/code"
	echo SECRET >"$LIB/code/.env"
	state="ls -A $LIB; cat $LIB/code /proc/self/mountinfo"
	before=$(inside "$state")
	run -125 sbx grant live --write "$LIB/code"
	says 'cannot be mounted'
	[[ $(inside "$state") == "$before" ]]
	run -1 inside "$(command -v sbx) why write $LIB/code/new"
	sbx grant live --read "$HOME/data/sub"
	inside "echo lost >$HOME/data/beside"
	finish
	says 'discarded with the private home: ~/data/beside'
}

@test "a single file follows the host's saves" {
	live
	sbx grant live --write "$LIB/code"
	inside "echo more >>$LIB/code"
	[[ $(xargs <"$LIB/code") == 'code more' ]]
	save "$LIB/code" saved
	eventually holds "$LIB/code" saved
	[[ $(inside "ls $LIB") == code ]]
}

@test "at expiry nothing more opens, an open file goes on, and hidden ones stay hidden" {
	echo SECRET >"$LIB/.env"
	live
	grant_briefly --write "$LIB"
	inside "cd $LIB && exec 7>>code"
	let_expire "write $LIB"
	closed code
	closed "$LIB/code"
	run inside 'cat .env; test -s .env'
	[[ $status == 1 ]]
	never_says SECRET
	inside 'echo late >&7'
	grep -q late "$LIB/code"
	run -1 inside "cd /; $(command -v sbx) why read $LIB/code"
	says "sbx grant"
	eval "$(advice 'sbx grant')"
	holds "$LIB/code" $'code\nlate'
}

@test "after expiry the folder is the user's again" {
	live
	sbx grant live --write "$LIB" --for 200ms
	eventually expired "write $LIB"
	echo mine >"$LIB/.envrc"
	sbx grant live --write "$LIB"
	run -2 inside "echo x >>$LIB/.envrc"
	finish
	never_says quarantined
	[[ $(<"$LIB/.envrc") == mine ]]
}

@test "grants stack: writing ends and reading stays, and a process below keeps its hides" {
	echo SECRET >"$HOME/data/sub/key"
	live --hide "$HOME/data/sub/key"
	sbx grant live --read "$HOME/data/sub"
	sbx grant live --read "$HOME/data/sub" --for 1ms
	inside "cd $HOME/data/sub"
	grant_briefly --write "$HOME/data"
	inside "touch $HOME/data/sub/new"
	let_expire "write $HOME/data"
	holds note note
	run -1 inside "touch $HOME/data/sub/newer"
	[[ $(inside "ls $HOME/data") == sub ]]
	sbx grant live --write "$HOME/data"
	save "$HOME/data/sub/key" SECRET
	eventually closed key
	eventually closed "$HOME/data/sub/key"
}

@test "a grant within one that expires lasts" {
	live
	sbx grant live --write "$HOME/data" --for 300ms
	sbx grant live --read "$HOME/data/sub"
	eventually expired "write $HOME/data"
	eventually holds "$HOME/data/sub/note" note
	run -1 inside "touch $HOME/data/sub/new"
}

@test "a folder above the workspace leaves the workspace as it was" {
	new_repo
	echo SECRET >.env
	live
	grant_briefly --read "$HOME/src"
	holds ../lib/code code
	inside "touch one $WORK/two"
	run -1 inside 'touch ../lib/new'
	let_expire "read $HOME/src"
	closed ../lib/code
	inside "touch three $WORK/four && git add -A && git commit -qm more"
	run -2 inside 'echo x >.git/hooks/pre-commit'
	sbx grant live --write "$HOME/src"
	save .env SECRET
	eventually closed .env
	closed "$WORK/.env"
	run -1 inside "mv $WORK $HOME/src/moved"
}

@test "a read-only workspace becomes writable with its protections" {
	new_repo
	live -p read-only
	run -125 sbx grant live --write . --for 1m
	says 'leave out --for'
	sbx grant live --write .
	inside "cd $WORK && touch new"
	run -2 inside 'echo x >>.git/config'
	inside 'echo planted >.envrc'
	eventually test ! -e .envrc
}

@test "under review a path can be read and not written" {
	echo SECRET >"$LIB/.env"
	live --review
	run -125 sbx grant live --write "$LIB"
	says 'holds its changes for review'
	sbx grant live --read "$LIB"
	sbx grant live --read "$HOME/src"
	holds "$LIB/code" code
	save "$LIB/.env" SECRET
	eventually closed "$LIB/.env"
	inside "touch $WORK/held"
	[[ ! -e held ]]
}

@test "a worktree's run is not granted the checkout" {
	new_repo
	live worktree job
	for path in "$WORK" "$WORK/file" "$HOME/src"; do
		run -125 sbx grant live --write "$path"
		says 'only through its branch'
	done
	sbx grant live --write "$LIB"
	sbx grant live --read "$WORK"
}

@test "without mounts it says that it cannot" {
	live --isolation landlock
	run -125 sbx grant live --read "$LIB"
	says 'isolation = landlock'
}
