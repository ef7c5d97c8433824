#!/usr/bin/env bats
# The quarantine: keeping, restore, and clean. `keep` stands for any command that replaces files.
# shellcheck disable=SC2317 # kill_at_each_step calls the functions that it is given

load common
load state

make_tree() {
	mkdir -p "$1"/{sub/empty,closed}
	echo text >"$1/sub/file"
	echo secret >"$1/closed/file"
	printf '#!/bin/sh\n' >"$1/program"
	chmod 750 "$1/program"
	ln -s "$OUTSIDE" "$1/link"
	mkfifo "$1/pipe"
	truncate -s 1G "$1/sparse"
	echo end >>"$1/sparse"
	chmod 0 "$1/closed/file"
	chmod 500 "$1/closed"
}

describe_tree() { (cd "$1" && find . ! -type l -printf '%p %y %m %T@\n' -o -printf '%p %l\n' | sort); }

# kill_at_each_step PREPARE CHECK COMMAND...: kill COMMAND before each call that changes a file.
kill_at_each_step() {
	local call nth kills=0
	for call in renameat2 renameat linkat unlinkat fsync; do
		for ((nth = 1; ; nth++)); do
			rm -rf "$(state_dir)" && find . -mindepth 1 -delete
			$1
			run strace -qq -o /dev/null -e "trace=?$call" -e "inject=?$call:signal=KILL:when=$nth" "${@:3}"
			$2 || {
				echo "killed at $call number $nth"
				return 1
			}
			((status == 137)) || break
			((++kills))
		done
	done
	((status == 0 && kills > 0))
}

@test "a folder with every kind of file crosses file systems and comes back the same" {
	state_elsewhere
	make_tree tree
	head -c 70M /dev/urandom >tree/large
	local before sum
	before=$(describe_tree tree) sum=$(cksum tree/large)
	run -0 keep move "$WORK/tree"
	[[ -z $output && -z $(ls -A) ]]
	(($(du -sm "$ELSEWHERE" 2>/dev/null | cut -f1) < 80))
	run -0 sbx restore "$KEPT"
	[[ $(describe_tree tree) == "$before" && $(cksum tree/large) == "$sum" && $(ls -A) == tree ]]
	[[ $(tail -c 4 tree/sparse) == end && -z $(ls "$(state_dir)/quarantine") ]]
	chmod -R u+rwX tree
}

@test "across file systems, the copy is on disk before the original goes" {
	state_elsewhere
	echo text >file
	strace -qq -y -o ../calls -e trace=fsync,unlinkat keep move "$WORK/file"
	run -0 grep -E -o "fsync\(.*(1\.part|$KEPT)>|unlinkat.*sbx-quarantined" ../calls
	[[ ${lines[0]} == fsync*1.part\> && ${lines[1]} == fsync*$KEPT\> && ${lines[2]} == unlinkat* ]]
}

@test "a file that is being written, or that does not fit, is not moved across file systems" {
	state_elsewhere
	mkdir logs
	exec {log}>logs/out
	run -125 keep move "$WORK/logs"
	says busy
	echo late >&"$log"
	exec {log}>&-
	run -125 strace -qq -o /dev/null -e inject=ftruncate:error=ENOSPC keep move "$WORK/logs"
	says 'No space'
	[[ $(<logs/out) == late && $(ls -A) == logs && -z $(sbx restore --list 2>&1) ]]
	run -0 keep move "$WORK/logs"
	[[ $(kept_versions logs) == late ]]
}

# Start a command, and stop it just after its first call of this kind. `carry_on` lets it finish.
stop_after() {
	spawn strace -qq -o ../calls -e "trace=$1" -e "inject=$1:signal=STOP:when=${NTH:-1}" "${@:2}" >../out 2>&1
	TRACER=$!
	eventually grep -qs 'stopped by SIGSTOP' ../calls
}

carry_on() {
	kill -CONT "$(pgrep -P "$TRACER")"
	wait "$TRACER"
	output=$(<../out)
}

@test "what is saved during a move or a replacement is not lost" {
	state_elsewhere
	echo old >file
	stop_after fsync keep move "$WORK/file"
	echo saved >file
	echo appended >>"$(echo .*.sbx-quarantined)"
	carry_on
	[[ $(<file) == saved && $(kept_versions file) == $'old\nappended' && $(ls -A) == file ]]

	unset XDG_STATE_HOME
	rm ../calls
	echo new >file.draft
	stop_after linkat keep replace "$WORK/file"
	echo last >saving && mv saving file
	carry_on
	[[ $(<file) == new && $(kept_versions file) == $'last\nsaved' && $(ls -A) == file ]]
}

@test "a move that is killed at any step leaves the whole folder within reach" {
	state_elsewhere
	prepare() { mkdir dir && echo a >dir/a && echo b >dir/b; }
	check() { [[ -e dir ]] || sbx restore "$KEPT"; [[ $(cat dir/a dir/b) == $'a\nb' ]]; }
	kill_at_each_step prepare check keep move "$WORK/dir"
}

@test "a replacement that is killed at any step can be repeated, and keeps one copy" {
	prepare() { echo old >file && echo new >file.draft; }
	check() {
		# A caller makes its draft anew, over whatever has that name.
		[[ $(<file) == new ]] || { rm -f file.draft && echo new >file.draft && keep replace "$WORK/file"; }
		[[ $(<file) == new && $(kept_versions file) == old ]]
	}
	kill_at_each_step prepare check keep replace "$WORK/file"
	state_elsewhere
	kill_at_each_step prepare check keep replace "$WORK/file"
}

@test "restore --replace loses neither side when it is killed at any step, and then repeated" {
	prepare() { echo theirs >file && keep move "$WORK/file" && echo mine >file; }
	check() {
		sbx restore "$KEPT" --replace && [[ -e file ]] &&
			[[ $({ cat file && kept_versions file; } | sort -u | xargs) == 'mine theirs' ]]
	}
	kill_at_each_step prepare check sbx restore "$KEPT" --replace
	state_elsewhere
	kill_at_each_step prepare check sbx restore "$KEPT" --replace
}

@test "a restore that is killed at any step is finished by the next" {
	state_elsewhere
	prepare() { mkdir dir && echo a >dir/a && keep move "$WORK/dir"; }
	check() {
		[[ -z $(sbx restore --list) ]] || sbx restore "$KEPT" || return
		[[ $(<dir/a) == a && $(ls -A) == dir && -z $(sbx restore --list) ]]
	}
	kill_at_each_step prepare check sbx restore "$KEPT"
}

@test "the guard takes a large file across file systems" {
	state_elsewhere
	run -0 sbx -c 'head -c 70M /dev/zero | tr "\0" x >x; mv x .envrc'
	says "quarantined '.envrc'"
	[[ -z $(ls -A) ]]
	run -0 sbx restore
	[[ $(stat -c %s .envrc) == $((70 << 20)) ]]
}

@test "what restore puts back during a run stays, and vouches for no later run" {
	for _ in here elsewhere; do
		start_paused 'mkdir -p .husky; echo wanted >x; mv x .husky/pre-commit; pause'
		eventually test ! -e .husky/pre-commit
		eventually sbx restore
		resume
		[[ $(<.husky/pre-commit) == wanted ]]
		rm -r .husky
		state_elsewhere
	done
	run -0 sbx -c 'mkdir .husky; echo wanted >.husky/pre-commit'
	says quarantined
}

@test "what sbx replaced does not get in the way of a plain restore, and paths pick from it" {
	echo old | tee a >b
	echo new | tee a.draft >b.draft
	keep replace "$WORK"/{a,b}
	sbx -c 'echo taken >.envrc'
	run -0 sbx restore
	[[ $output == "restored $WORK/.envrc" && $(cat a b) == $'new\nnew' ]]
	run -0 sbx restore "$KEPT" --replace -- b
	[[ $(cat a b) == $'new\nold' ]]
	run -125 sbx restore "$KEPT" -- c
	says 'nothing with that path'
}

@test "a folder joins one that is there, on any file system, but git directories stay apart" {
	for _ in here elsewhere; do
		mkdir -p dir/git && echo old | tee dir/{same,missing,1.part,git/HEAD} >dir/git/ref
		keep move "$WORK/dir"
		mkdir -p dir/git && echo old >dir/same && echo new | tee dir/1.part >dir/git/HEAD
		run -125 sbx restore "$KEPT"
		says "restored what '$WORK/dir' lacked"
		[[ $(cat dir/{same,missing,1.part} | xargs) == 'old old new' && ! -e dir/git/ref ]]
		[[ $(kept_versions dir | xargs) == 'old old old' ]]
		run -0 sbx restore "$KEPT" --replace
		[[ $(cat dir/{same,missing,1.part,git/ref} | xargs) == 'old old old old' ]]
		[[ $(kept_versions dir | xargs) == 'new new' ]]
		rm -r dir
		[[ -n ${ELSEWHERE:-} ]] || state_elsewhere
	done
}

@test "listing a run that has nothing in quarantine is an error" {
	run -0 sbx restore --list
	run -0 sbx restore unknown --list
	says "nothing is in quarantine from the run 'unknown'"
}

@test "only the newest version of a path comes back, and a copy is not kept twice" {
	echo first >file
	keep copy "$WORK/file" "$WORK/file"
	keep copy "$WORK/file"
	rm file && echo second >file
	keep move "$WORK/file"
	run -0 sbx restore "$KEPT"
	says 'older versions stay'
	[[ $(<file) == second && $(kept_versions file) == first ]]
}

@test "one quarantine holds thousands of items, added by two processes at once" {
	mkdir a b
	touch {a,b}/{1..1200}
	spawn keep move "$WORK"/a/*
	keep move "$WORK"/b/*
	wait $!
	run -0 sbx restore "$KEPT"
	[[ $(find a b -type f | wc -l) == 2400 ]]
}

@test "restore does not look into the quarantines of other workspaces, and clean removes empty ones" {
	local all
	all=$(state_dir)/quarantine
	mkdir -p "$all"/0180000000000{100..399}
	printf 'sbx-quarantine 1\n\n/elsewhere' | tee "$all"/0180000000000{100..399}/run >/dev/null
	sbx -c 'echo taken >.envrc'
	strace -qq -o ../calls sbx restore
	(($(wc -l <../calls) < 300 * 10))
	[[ $(find "$all" -mindepth 1 -maxdepth 1 | wc -l) == 300 ]]
	sbx clean
	[[ -z $(ls "$all") ]]
}

@test "clean deletes from quarantine only what is back in place, unless told to discard" {
	echo same >same && echo only >only
	keep move "$WORK"/{same,only}
	echo same >same && echo else >only
	sbx -c 'echo recent >.envrc'
	touch -d '40 days ago' "$(state_dir)/quarantine/$KEPT"
	run -0 sbx clean --discard-quarantine --dry-run
	says 'Would remove 2 items'
	run -0 sbx clean
	says "$WORK/same in quarantine $KEPT, which is back in its place"
	[[ $(kept_versions "$WORK" | sort | xargs) == 'only recent' ]]
	touch -d '40 days ago' "$(state_dir)/quarantine/$KEPT"
	run -0 sbx clean --discard-quarantine
	[[ $(kept_versions "$WORK") == recent && $(cat same only) == $'same\nelse' ]]
}

@test "clean leaves a copy whose original is about to be replaced" {
	echo old | tee a >b
	NTH=2 stop_after linkat keep copy "$WORK"/{a,b}
	run -0 sbx clean --older-than 1ms --discard-quarantine
	carry_on
	[[ $(kept_versions a) == old ]]
}

@test "restore --discard needs a run, and deletes only that run's files" {
	sbx --name first -c 'echo first >.envrc'
	sbx -c 'echo second >.envrc'
	run -125 sbx restore --discard
	says 'takes a run'
	run -125 sbx restore '' --discard
	says 'names no run'
	run -0 sbx restore first --discard
	[[ $(kept_versions .envrc) == second && ! -e .envrc ]]
}

@test "version 2 of the quarantine is read, and what a killed restore of version 1 left" {
	local all
	all=$(state_dir)/quarantine
	mkdir -p "$all"
	cp -r "$SOURCE/tests/fixtures/quarantine-1" "$all/0190000000000000"
	cp -r "$SOURCE/tests/fixtures/quarantine-2" "$all/0190000000000000-apply"
	sed -i "s|/workspace|$WORK|" "$all"/*/*
	echo aside >.00000000000000aa.sbx-quarantined
	echo displaced >"$all/0190000000000000/1.displaced"
	run -0 sbx restore 0190000000000000-apply
	[[ $(cat notes big) == $'replaced\naside' ]]
	run -0 sbx restore nightly
	[[ $(<.envrc) == 'export A=1' && $(kept_versions .envrc) == displaced ]]
	sed -i 's/quarantine 1/quarantine 3/' "$all"/*/run
	run -0 sbx clean --older-than 1ms --discard-quarantine
	says 'from a newer sbx'
	[[ -e $all/0190000000000000/1.displaced ]]
}

@test "version 1 of the record of a restored file is read, and vouches only for that content" {
	sbx -c 'echo other >.envrc'
	sbx restore
	rm .envrc
	cp "$SOURCE/tests/fixtures/restored-1" "$(state_dir)"/restored/*
	run -0 sbx -c 'echo "export A=2" >x; mv x .envrc'
	says quarantined
	run -0 sbx -c 'echo "export A=1" >x; mv x .envrc'
	[[ -e .envrc ]]
}
