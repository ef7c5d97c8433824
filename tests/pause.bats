#!/usr/bin/env bats
# sbx pause and sbx resume, without a cgroup. cgroup.bats has the freezer.
# shellcheck disable=SC2016

load common
load receipts
load pause

WAYS=(timer session vfork threads traced masked hop exec)

state_of() { ps -o state= -p "$(pgrep -f "^$1\$")"; }
has_state() { [[ $(state_of "$1") == "$2" ]]; }

@test "every process is held, whatever it does" {
	spawn sbx -q --name agent restless undumpable "${WAYS[@]}"
	holds agent undumpable "${WAYS[@]}"
	holds agent undumpable "${WAYS[@]}"
}

@test "without namespaces too, and in a nested sbx" {
	spawn sbx -q --name flat --isolation landlock restless "${WAYS[@]}"
	holds flat "${WAYS[@]}"
	sbx stop flat
	spawn sbx -q --name outer sbx -q restless plain
	holds outer plain
}

@test "a process that cannot be held is named, and the run goes on" {
	[[ $EUID != 0 ]] || skip 'permissions refuse root nothing'
	spawn sbx -q --name flat --isolation landlock restless plain undumpable
	moves plain undumpable
	run -125 sbx pause
	says 'cannot pause flat: process '
	says '(restless) may not be traced'
	moves plain undumpable
	[[ $(sbx list --json | jq '.[0].paused') == false && -z $(records 'select(.event == "pause")') ]]
}

@test "list and the receipt show a pause, and saying it twice does no harm" {
	idle_run agent
	run -0 sbx resume
	says 'agent was not paused.'
	run -0 sbx pause
	says 'agent is paused.'
	run -0 sbx pause agent
	says 'agent was paused already.'
	[[ $(sbx list) == *'agent  paused'* && $(sbx list --json | jq '.[0].paused') == true ]]
	run -0 sbx resume
	says 'agent is running again.'
	[[ $(sbx list) == *'agent  running'* && $(sbx list --json | jq '.[0].paused') == false ]]
	run -0 sbx log
	says 'pause    held by ptrace'
	says 'resume   after '

	# More often than a receipt takes repeats before it folds them.
	for _ in {1..21}; do
		sbx pause
		sbx resume
	done
	sbx pause
	[[ $(sbx list --json | jq '.[0].paused') == true ]]
	sbx stop
	[[ $(sbx list --all --json | jq '.[0].paused') == false ]]
}

@test "a stopped job stays stopped, signals arrive afterwards, and no parent sees a stop" {
	cat >parent.py <<-'EOF'
		import os, signal, subprocess
		signal.signal(signal.SIGUSR1, lambda *_: open("signalled", "w").close())
		child = subprocess.Popen(["sleep", "1902"])
		open("up", "w").close()
		os.waitpid(child.pid, os.WUNTRACED | os.WCONTINUED)
	EOF
	spawn sbx -q -c 'sleep 1901 & exec python3 parent.py'
	eventually test -e up
	eventually has_state 'sleep 1901' S
	kill -STOP "$(pgrep -f '^sleep 1901$')"
	sbx pause
	kill -USR1 "$!"
	sleep 0.1
	[[ ! -e signalled ]]
	sbx resume
	eventually test -e signalled
	eventually has_state 'sleep 1901' T
	eventually has_state 'sleep 1902' S
	kill -0 "$!"
}

@test "stop, TERM and KILL end a paused run, and leave nothing" {
	for isolation in full landlock; do
		for way in stop TERM KILL; do
			rm -f up
			spawn sbx -q --isolation "$isolation" -c \
				'trap "exit 7" TERM; setsid sleep 1903 & touch up; wait'
			eventually test -e up
			sbx pause
			if [[ $way == stop ]]; then sbx stop; else kill "-$way" "$!"; fi
			last_status
			[[ $way:$status == @(stop:7|TERM:7|KILL:137) ]]
			eventually eval '! pgrep -f "^sleep 1903$"'
		done
	done
}

@test "a paused run ends when its command is killed, and stays paused at a HUP under nohup" {
	spawn nohup sbx -q -c 'restless plain & exec sleep 1904'
	moves plain
	sbx pause
	kill -HUP "$!"
	stands plain
	kill -KILL "$(pgrep -f '^sleep 1904$')"
	last_status
	((status == 137))
}

@test "the shell sees no stop, the terminal still works, and Ctrl-C ends a paused run" {
	printf '#!/bin/bash\nsbx "$@"\n' >scripted
	chmod +x scripted
	for launcher in sbx ./scripted; do
		rm -f first second
		python3 "$SOURCE/tests/support/terminal.py" <<-EOF
			type await() { until test -e \$1; do sleep .02; done; }
			type (await first; sbx pause; sbx resume; await second; sbx pause; sleep .1; echo held \$((1+1))) &
			type $launcher -c 'touch first; read -r line; echo "got \$line"; touch second; exec sleep 60'
			see is running again
			type hello
			see got hello
			see held 2
			key C
			ready
			type echo status \$?
			see status 130
			never Stopped
		EOF
	done
}

@test "Ctrl-C ends a paused program that reads keys, and is a key again after resuming" {
	cat >keys.py <<-'EOF'
		import os, termios, time, tty
		tty.setraw(0)
		open("first", "w")
		while not os.path.exists("resumed") or termios.tcgetattr(0)[3] & termios.ISIG:
		    time.sleep(0.02)
		print("listening", flush=True)
		print("key", os.read(0, 1)[0], flush=True)
		open("second", "w")
		time.sleep(60)
	EOF
	python3 "$SOURCE/tests/support/terminal.py" <<-'EOF'
		type await() { until "$@"; do sleep .02; done; }; signals() { stty -a </dev/tty | grep -q ' isig\|^isig'; }
		type (await test -e first; sbx pause; await signals; sbx resume; touch resumed; await test -e second; sbx pause; await signals; echo held $((1+1))) &
		type sbx python3 keys.py
		see listening
		key C
		see key 3
		see held 2
		key C
		see KeyboardInterrupt
		ready
	EOF
}

@test "paused time does not count against the timeout" {
	idle_run agent --timeout 1s
	sbx pause
	sleep 1.1
	is_live agent
	sbx resume
	last_status
	((status == 124))
	records 'select(.event == "exit" or .event == "resume") | .wall_ms // .paused_ms' |
		jq -es '.[1] >= .[0] + 990'
}

@test "neither the command nor another run can pause or resume" {
	start_paused --name agent '! sbx pause agent || exit; pause'
	sbx pause agent
	for isolation in full landlock; do
		run -125 sbx -q --isolation "$isolation" sbx resume agent
		says "no run has the id or name 'agent'"
	done
	[[ $(sbx list --json | jq '.[0].paused') == true ]]
	sbx resume agent
	resume
	((status == 0))
}

@test "the guard goes on during a pause" {
	new_repo
	idle_run agent
	sbx pause
	echo 'echo planted' >.envrc
	eventually test ! -e .envrc
	[[ $(sbx list --json | jq '.[0].paused') == true ]]
}

@test "what exec started is held too, and a new exec is told of the pause" {
	for isolation in full landlock; do
		rm -f plain
		idle_run "$isolation" --isolation "$isolation"
		spawn sbx exec "$isolation" -- restless plain
		holds "$isolation" plain
		sbx pause
		run -125 sbx exec "$isolation" -- touch ran
		says 'it is paused'
		[[ ! -e ran ]]
		eval "$(advice 'sbx resume')"
		sbx exec "$isolation" -- true
		sbx pause
		sbx stop
	done
}
