#!/usr/bin/env bats
# sbx watch --all: the refusals of every run, holding, and the command of --notify.

load common
load receipts

teardown() {
	common_teardown
	[[ ! -S $OUTSIDE/tmux ]] || tmux -S "$OUTSIDE/tmux" kill-server || true
}

# watch_all OPTION...: its output goes to $SEEN.
watch_all() {
	SEEN=$OUTSIDE/seen
	spawn sbx watch --all "$@" >"$SEEN" 2>&1
	WATCHER=${SPAWNED[-1]}
	eventually grep -qi watching "$SEEN"
}

on_terminal() {
	needs tmux
	tmux -S "$OUTSIDE/tmux" -f /dev/null new-session -d -x 100 -y 40 "sbx watch $*; echo ended with \$?; sleep 100" 3>&-
	eventually shows Watching
}

shows() { tmux -S "$OUTSIDE/tmux" capture-pane -p 2>/dev/null | grep -qF -- "$1"; }
press() { tmux -S "$OUTSIDE/tmux" send-keys "$1"; }
seen() { grep -qF -- "$1" "$SEEN"; }
# shellcheck disable=SC2016
look_up() { sbx -q "${@:2}" -c "for host in $1; do"' getent hosts "$host."; done; true'; }

# A command for --notify, which adds one line of JSON to $NOTES for each call.
make_notifier() {
	NOTES=$OUTSIDE/notes
	cat >"$OUTSIDE/notifier" <<-EOF
		#!/bin/sh
		jq -c '{record: ., arguments: \$ARGS.positional, env: env}' --args -- "\$@" >>"$NOTES"
	EOF
	chmod +x "$OUTSIDE/notifier"
}

notes() { [[ -e $NOTES && $(wc -l <"$NOTES") == "$1" ]]; }

@test "watch --all names the refusals of live and later runs, and no earlier ones" {
	look_up ended.test
	start_paused -q --name first 'getent hosts before.test.; pause; getent hosts after.test.'
	watch_all
	resume
	mkdir ../other
	(cd ../other && look_up later.test --name second)
	eventually seen 'second in ~/src/other  refused  later.test'
	seen 'first in ~/src/app  refused  after.test'
	run -1 grep -e before.test -e ended.test "$SEEN"
	[[ $(grep -c later.test "$SEEN") == 1 ]]
}

@test "a stopped watcher holds up no run, and catches up; an idle one does not wake" {
	idle_run idle
	watch_all --json
	kill -STOP "$WATCHER"
	look_up one.test --name one
	look_up two.test --name two
	kill -CONT "$WATCHER"
	eventually seen two.test
	jq -s -e --arg work "$WORK" 'any(.host == "one.test" and .name == "one" and .workspace == $work and (.run | length) == 16)' "$SEEN"
	rests() {
		local before
		before=$(grep ctxt "/proc/$WATCHER/status")
		sleep 0.5
		[[ $(grep ctxt "/proc/$WATCHER/status") == "$before" ]]
	}
	eventually rests
}

@test "a suspended run does not hold up the watcher, which leaves no socket behind" {
	idle_run stuck
	local monitor
	monitor=$(monitor_of "${SPAWNED[-1]}")
	kill -STOP "$monitor"
	watch_all
	look_up other.test
	eventually seen other.test
	[[ -n $(ls ~/.local/state/sbx/calls) ]]
	kill "$WATCHER"
	wait "$WATCHER"
	kill -CONT "$monitor"
	[[ -z $(ls ~/.local/state/sbx/calls) ]]
}

@test "watch --all holds connections only with --hold" {
	on_terminal --all
	run ! sbx -q -- curl -fsS http://new.test/
	eventually shows 'refused  new.test'
	press q
	eventually shows 'ended with 0'
	tmux -S "$OUTSIDE/tmux" kill-server
	rm -f "$OUTSIDE/tmux"

	on_terminal --all --hold
	# Until the watcher has reached the run, the host is refused at once.
	spawn sbx -q --name held -c 'while sleep .05; do curl -s http://new.test/; done'
	eventually shows 'held in ~/src/app: allow new.test:80?'
	press a
	granted() { [[ $(records 'select(.event == "grant").rule' held) == new.test:80 ]]; }
	eventually granted
}

@test "options of watch that do not fit together are refused" {
	run -125 sbx watch --all one
	says 'leave out either'
	run -125 sbx watch --all --hold
	says '--hold needs a terminal'
	run -125 sbx watch --json
	says '--json needs --all'
	run -125 sbx watch --all --notify ' '
	says 'needs a command'
}

@test "--notify gets foreign text as data, and no variable that leads into a workspace" {
	make_notifier
	# shellcheck disable=SC2016
	local folder='-$(touch hit);<b>\033'$'\e'
	mkdir -- "$folder"
	STEER=/usr/lib:$WORK/$folder/lib KEPT=/usr/lib watch_all --notify "$OUTSIDE/notifier 'two words'"
	(cd -- "$folder" && look_up one.test --name run)
	eventually notes 1
	# shellcheck disable=SC2016
	jq -e '.arguments[0:2] == ["two words", "sbx: run in ~/src/app/-$(touch hit);?b??033?x1b"]
		and (.arguments | length) == 3 and (.arguments[2] | startswith("refused one.test"))
		and .record.host == "one.test" and .env.KEPT and (.env.STEER | not)' "$NOTES"
}

@test "--notify is limited in rate" {
	make_notifier
	watch_all --notify "$OUTSIDE/notifier"
	look_up "$(echo {1..30}.test)"
	eventually seen 30.test
	eventually notes 5
	sleep 0.3
	notes 5
}

@test "--notify runs nothing that a sandbox could have written" {
	make_notifier
	cp "$OUTSIDE/notifier" .
	ln -s "$WORK/notifier" "$OUTSIDE/link"
	sbx -- true
	PATH=$WORK:$PATH run -125 sbx watch --all --notify notifier
	says 'PATH is not searched'
	run -125 sbx watch --all --notify ./notifier
	says 'a relative path'
	for command in "$WORK/notifier" "$OUTSIDE/link" "sh $WORK/notifier"; do
		run -125 sbx watch --all --notify "$command"
		says 'a sandbox could have changed'
	done

	watch_all --notify "$OUTSIDE/notifier"
	look_up one.test
	eventually notes 1
	look_up two.test --write "$OUTSIDE"
	eventually seen 'no longer runs'
	notes 1
}

@test "watch --all follows 1,000 live runs" {
	(($(ulimit -Hn) >= 4096)) || skip 'the limit on open files is too low'
	sbx -q --name model -- true
	# One process stands for all their monitors: it holds each receipt's lock, and calls nobody back.
	cat >monitors.py <<-'EOF'
		import fcntl, json, os, resource, signal, sys
		resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
		signal.signal(signal.SIGRTMAX - 3, signal.SIG_IGN)
		signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
		start = json.loads(open(sys.argv[1]).readline())
		files = [open(f"{os.path.dirname(sys.argv[1])}/{n:016x}.jsonl", "a") for n in range(1000)]
		for n, file in enumerate(files):
		    fcntl.lockf(file, fcntl.LOCK_EX)
		    print(json.dumps(start | {"name": f"run{n}"}), file=file, flush=True)
		open("up", "w")
		signal.sigwait([signal.SIGUSR1])
		for file in files:
		    print('{"event": "net", "verdict": "refused", "host": "a.test"}', file=file, flush=True)
	EOF
	spawn python3 monitors.py "$(receipts_dir)"/*.jsonl
	local monitors=${SPAWNED[-1]}
	eventually test -e up
	ulimit -Sn 1024
	watch_all --json
	seen '"runs":1000'
	kill -USR1 "$monitors"
	all_seen() { [[ $(jq -r 'select(.host).name' "$SEEN" | sort -u | wc -l) == 1000 && -z $(ls ~/.local/state/sbx/calls) ]]; }
	eventually all_seen
}

@test "one watcher answers the questions of several runs, asked before it began or after" {
	make_notifier
	mkdir ../other
	spawn sbx -q --name first -c 'sbx ask a.test --reason "-x <b>" ; echo $? >first'
	asked() { [[ -n $(records 'select(.event == "ask")' first) ]]; }
	eventually asked
	on_terminal --all --notify "$OUTSIDE/notifier"
	eventually shows 'first in ~/src/app asks to reach a.test'
	cd ../other
	spawn sbx -q --name second -c 'sbx ask b.test; echo $? >second'
	eventually shows '[s]kip (1 more)'
	press s
	eventually shows 'second in ~/src/other asks to reach b.test'
	press n
	eventually test -s second
	eventually shows 'first in ~/src/app asks to reach a.test'
	press r
	eventually test -s ../app/first
	[[ $(<second) == 1 && $(<../app/first) == 0 ]]
	eventually notes 2
	[[ $(jq -r '.arguments[1]' "$NOTES" | head -n 1) == 'asks to reach a.test; it says: -x ?b?' ]]
}

@test "watch --all names a published server, and one whose port is taken with a grant that works" {
	local listen='import socket, sys, time
servers = [socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[2:]]
open(sys.argv[1], "w")
time.sleep(100)'
	spawn /usr/bin/python3 -c "$listen" taken 5183
	eventually test -e taken
	make_notifier
	watch_all --notify "$OUTSIDE/notifier"
	spawn sbx -q --publish auto -- /usr/bin/python3 -c "$listen" up 5183 5193
	eventually seen ' published: localhost:5193'
	eventually seen 'unpublished: localhost:5183'
	eventually notes 1
	run -0 eval "$(grep -o 'sbx grant [0-9a-f]* --publish [0-9:]*' "$SEEN")"
	says 'from its own port 5183'
}
