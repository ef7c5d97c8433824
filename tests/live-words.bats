#!/usr/bin/env bats
# The words that people try first with a live run either work, or get an error that names the right ones.

load common
load receipts

# nameless FOLDER: a run there, without --name.
nameless() {
	mkdir -p "$1"
	spawn sbx -q --workspace "$1" -c "touch '$1/up'; exec sleep 100"
	eventually test -e "$1/up"
}

@test "a live run goes by its folder's name, unless a run has that name or two share it" {
	nameless ~/one/fix
	nameless ~/one/other
	[ "$(sbx exec fix -- pwd)" = ~/one/fix ]
	run -125 sbx exec one -- pwd
	says "no run has the id or name 'one'"

	[ "$(echo pwd | sbx exec other)" = ~/one/other ]
	run -125 sbx exec bash
	says "a command goes after '--'"

	sbx --name other -- true
	run -125 sbx grant other --publish auto
	says 'the run other has ended'

	nameless ~/two/fix
	run -125 sbx pause fix
	says 'several runs are going in a folder of that name'
}

@test "a path or port without its option, and a path that is missing, are named as such" {
	idle_run box
	mkdir ../lib
	for word in ../lib ~/src/lib .; do
		run -125 sbx grant "$word"
		says 'is a path; put --read or --write before it'
	done
	run -125 sbx grant box 5173 --for 1m
	says 'is a port; put --publish'
	run -125 sbx exec -- sbx ask /srv
	says 'is a path'
	run -125 sbx grant --read ../missing
	says 'No such file or directory; check the path, or create it first'

	run -1 sbx exec -- sbx why read ../lib
	says "ask: sbx ask --read $HOME/src/lib --reason"
	sbx grant --read ../lib
}

@test "inside, the commands for a live run say that they belong outside" {
	for command in pause 'stop box' 'grant --publish auto'; do
		run -125 sbx --name box -c "sbx $command"
		says 'this is inside a sandbox'
	done
	run -0 sbx -- sbx list
	says 'a sandbox sees neither its own run'
	run -125 sbx pause
	[[ $output == 'sbx: no run is going' ]]
}
