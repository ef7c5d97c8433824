#!/usr/bin/env bats
# sbx exec: a command in a live run behaves as it would in a run of its own, and gains nothing.
# shellcheck disable=SC2016 # the scripts are for the shell inside

load common
load receipts

play() { python3 "$SOURCE/tests/support/terminal.py"; }
inside() { sbx exec box "$@"; }
ends() { records 'select(.event == "exec" and .action == "end") | .status // .outcome' box | xargs; }
has_ends() { [ "$(ends)" = "$1" ]; }
nobody_runs() { ! pgrep -u "$UID" -fx "$1" >/dev/null; }

@test "exec has the run's layers, files, network and variables, and nothing of the caller's" {
	mkdir sub
	echo secret >"$OUTSIDE/key"
	local facts='grep -E "^(Seccomp|NoNewPrivs|Cap)" /proc/self/status; readlink /proc/self/ns/*; ulimit -f; env | sort'
	spawn sbx -q --name box --env OWN=run --set limits.file-size=1M -c "{ $facts; } >/tmp/facts; touch up; exec sleep 100"
	eventually test -e up
	[ "$(CALLER=1 OWN=caller inside -c "$facts")" = "$(inside -- cat /tmp/facts)" ]
	[ "$(inside -c 'echo $OWN')" = run ]
	run -1 inside -- cat "$OUTSIDE/key"
	says 'No such file'

	run -0 inside -c 'ls /proc/$$/fd; readlink /proc/$$/fd/0; readlink -v /proc/$PPID/fd/3 || true' <"$OUTSIDE/key" 7<"$OUTSIDE"
	[[ $output == $'0\n1\n2\npipe:'*'Permission denied' ]]

	[ "$(cd sub && inside -c 'pwd')" = "$WORK/sub" ]
	[ "$(cd "$OUTSIDE" && inside -- pwd)" = "$WORK" ]
	[ "$(cd "$HOME" && inside -- pwd)" = "$WORK" ]
	[ "$(sbx --complete exec b | xargs)" = 'none box' ]
	[ "$(echo 'echo $((6 * 7))' | sbx exec)" = 42 ]
}

@test "statuses, signals and the receipt" {
	idle_run box
	touch plain
	run -7 inside -c 'exit $1' -- name 7
	run -127 inside -- missing
	says 'missing: command not found'
	run -126 inside -- ./plain
	says 'Permission denied'
	run -0 python3 -c 'import subprocess; print(subprocess.call(["sbx", "exec", "-c", "kill -USR1 $$"]))'
	[ "$output" = -10 ]

	spawn sbx exec -c 'trap "exit 3" TERM; touch trapped; while :; do sleep .02; done'
	eventually test -e trapped
	kill $!
	last_status
	[ "$status" = 3 ]

	spawn sbx exec -c 'touch begun; sleep 171; :'
	eventually test -e begun
	kill -KILL $!
	eventually nobody_runs 'sleep 171'

	MY_TOKEN=marker-12345678 inside -- true marker-12345678 --password=hunter2
	eventually has_ends '7 127 126 138 3 hung up 0'
	run -0 sbx log box
	says 'exec     2: missing'
	says '2: ended (status 127)'
	run -1 grep -r -e marker-1234 -e hunter2 "$(receipts_dir)"
}

@test "pipes carry anything, close early, and keep the input that was not read" {
	idle_run box
	head -c 5000000 /dev/urandom >data
	inside -- cat <data | inside -c 'cat /dev/stdin >/dev/stdout' >copy
	cmp copy data
	inside -c 'echo out; echo err >/dev/stderr' >out 2>err
	[ "$(<out) $(<err)" = 'out err' ]
	[ "$(inside -c 'for i in 1 3 5; do echo $i; echo $((i + 1)) >&2; done' 2>&1 | xargs)" = '1 2 3 4 5 6' ]
	run -141 bash -o pipefail -c 'sbx exec -- yes | head -n 1'
	yes | inside -- head -n 1
	[ "$(inside -c 'test -e /proc/$$/fd/0 || echo closed' <&-)" = closed ]

	some() { inside -- true && inside -c 'read -r _' && inside -- dd bs=1 count=5000 status=none >/dev/null && cat; }
	seq 9000 >numbers
	tail -c +5003 numbers >rest
	some <numbers | cmp - rest
	seq 9000 | some | cmp - rest

	# The reader sees the end while the command goes on, and a background child holds nothing up.
	sbx exec -c 'exec >&-; until [ -e seen ]; do sleep .02; done' | { cat && touch seen; }
	[ "$(inside -c 'sleep 100 & echo last' 2>&1)" = last ]
	run -125 bash -c 'sbx exec -- echo lost >/dev/full'
	says 'No space left'
	run -125 inside -- cat </
	says 'Is a directory'
	inside -- cat 0>/dev/null
	# shellcheck disable=SC2046 # many words
	[ "$(inside -c 'echo $#' -- $(seq 30000))" = 29999 ]
}

@test "exec ends with the run, and obeys its limit on processes" {
	idle_run box --set limits.processes=4
	spawn sbx exec -c 'trap "" TERM; touch begun; exec sleep 100' 2>err
	eventually test -e begun
	if ((UID)); then
		run -125 inside -- true
		says 'limit of processes'
	fi
	kill "${SPAWNED[0]}"
	last_status
	[ "$status" = 137 ]
	grep 'the run box has ended' err
	eventually has_ends "$( ((UID == 0)) || echo '125 ')ended with the run"
	run -125 inside -- true
	says 'has ended'
}

@test "only the owner outside can exec" {
	idle_run box
	cp "$(command -v sbx)" own-sbx
	./own-sbx exec box -- touch allowed
	run -125 inside -- ./own-sbx exec box -- touch refused
	says 'no run has'
	run -125 sbx -- ./own-sbx exec box -- touch refused
	says 'no run has'
	[[ -e allowed && ! -e refused ]]
}

@test "on a terminal: Ctrl-C, Ctrl-Z, resizing, a shell's jobs, and the modes afterwards" {
	idle_run box
	cp "$SOURCE/tests/support/signals.py" .
	printf '#!/bin/bash\nsbx "$@"\necho "script went on: $?"\n' >scripted
	chmod +x scripted
	for launcher in sbx ./scripted; do
		play <<-EOF
			type stty -g >before; $launcher exec -- python3 signals.py; echo status \$?
			see listening
			key C
			see got SIGINT
			resize 40 100
			see got SIGWINCH
			type
			see total 2
			see status 0
			type $launcher exec -c 'echo up \$((1+1)); read -r a; echo "got \$a"; stty raw -echo'
			see up 2
			key Z
			see Stopped
			ready
			type fg
			see exec -c
			type word
			see got word
			ready
			type stty -g | cmp - before && echo same \$((2+2))
			see same 4
		EOF
	done
	play <<-'EOF'
		type ./scripted exec -c 'echo up $((1+1)); exec sleep 60'
		see up 2
		key C
		ready
		never script went on
		type ./scripted exec -c 'stty -echo; echo word$((1+1)):; read -r a; echo length ${#a}'
		see word2:
		type hunter2
		see length 7
		never hunter2
		ready
		type sbx exec -c 'echo up $((2+1)); exec bash --norc -i'
		see up 3
		type sh -c 'echo job $((2+2)); exec sleep 60'
		see job 4
		key Z
		see Stopped
		type kill -9 %1; tty; exit 5
		see /dev/pts/0
		ready
		type echo status $?
		see status 5
	EOF
}

@test "under --review, what exec writes is held too" {
	new_repo
	mkdir sub
	spawn sbx -q --name box --review -- sleep 100
	eventually inside -- true
	(cd sub && inside -- touch held)
	inside -- test -e sub/held
	[ ! -e sub/held ]
}

@test "exec works in Landlock mode, and says that it cannot in a nested run" {
	idle_run box --isolation landlock
	echo secret >"$OUTSIDE/key"
	[ "$(echo in | inside -- cat)" = in ]
	run -1 inside -- cat "$OUTSIDE/key"
	says 'Permission denied'
	play <<-'EOF'
		type sbx exec -c 'test -t 0 && echo up $((1+1)); exec sleep 60'
		see up 2
		key C
		ready
		type echo status $?
		see status 130
	EOF

	cp "$(command -v sbx)" own-sbx
	run -125 sbx -c './own-sbx -q --name in -c "touch in.up; sleep 100" &
		until [ -e in.up ]; do sleep .02; done; ./own-sbx exec in -- true'
	says 'inside another sandbox'
}

@test "200 at once, some killed, leave nothing behind" {
	idle_run box
	local monitor pids=() i before
	monitor=$(monitor_of "${SPAWNED[0]}")
	holdings() {
		ls "/proc/$monitor/fd" "$HOME/.local/state/sbx/calls"
		((UID)) || ls "/proc/$(pgrep -P "$monitor" -x sandbox-init)/fd"
		ps -o comm= --ppid "$(pgrep -P "$monitor" -x sandbox-init)"
	}
	is_as_before() { [ "$(holdings)" = "$before" ]; }
	all_began() { [ "$(find . -name 'began.*' | wc -l)" = 200 ]; }
	inside -- true
	eventually has_ends 0
	before=$(holdings)

	mkfifo gate
	exec 8<>gate
	for i in {1..200}; do
		sbx exec box -c 'exec <gate; : >began.$0; read -r _; exit 7' -- "$i" 3>&- 8>&- &
		pids+=($!)
	done
	eventually all_began
	kill -KILL "${pids[@]:0:30}"
	kill -TERM "${pids[@]:30:30}"
	wait "${pids[@]:0:60}" 2>/dev/null || true
	exec 8>&-
	for i in "${pids[@]:60}"; do
		wait "$i" || status=$?
		[ "$status" = 7 ]
		status=0
	done
	eventually is_as_before
	[ "$(ends | grep -o -e 'hung up' -e 143 -e 7 | sort | uniq -c | xargs)" = '30 143 140 7 30 hung up' ]

	# As of a client that was killed before it could signal the monitor.
	touch "$HOME/.local/state/sbx/calls/"{"$(records 'select(.event == "start").run')",other}.1
	sbx stop box
	[ "$(ls "$HOME/.local/state/sbx/calls")" = other.1 ]
}
