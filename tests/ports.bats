#!/usr/bin/env bats
# --publish auto, and granting a port to a live run.
# shellcheck disable=SC2016 # the shell inside expands

load common
load net/servers

setup() {
	common_setup
	cp "$SOURCE/tests/net/ports.py" .
	SAID=$OUTSIDE/said
}

teardown() {
	common_teardown
	[[ ! ${SPAWNED[*]} ]] || wait "${SPAWNED[@]}" || true
}

# Start ports.py in a run named "app", with these options.
start() {
	mkfifo "$OUTSIDE"/{in,out}
	exec {ORDERS}<>"$OUTSIDE/in" {ANSWERS}<>"$OUTSIDE/out"
	sbx --name app "$@" python3 ports.py <"$OUTSIDE/in" >"$OUTSIDE/out" 2>"$SAID" 3>&- &
	RUN=$!
	SPAWNED+=("$RUN")
	inside ready
}

# Give it one order, and print its answer.
inside() {
	local answer
	echo "$*" >&"$ORDERS"
	read -r -t "$PATIENCE" answer <&"$ANSWERS"
	echo "$answer"
	[[ $answer != failed* ]]
}

# A server on the host's loopback.
host_server() {
	mkfifo "$OUTSIDE/host"
	exec {HOST}<>"$OUTSIDE/host"
	python3 ports.py <"$OUTSIDE/host" >/dev/null 3>&- &
	SPAWNED+=("$!")
	echo "serve $1 $2" >&"$HOST"
	eventually listening "$2"
}

# The server behind this address and port says that it listens on the port $3, or else the same.
reaches() {
	[[ $(timeout 10 bash -c 'head -n 1 <"/dev/tcp/$1/$2"' - "$1" "$2" 2>/dev/null) == "port ${3:-$2}" ]]
}

free() { ! listening "$1"; }

logged() { sbx log app | grep -qF "$1"; }

switches() { grep ctxt "/proc/$(monitor_of "$RUN")"/task/*/status; }

# The looks that follow an event take 6.4 seconds to die down, so this is left to SOAK.
idles_and_still_hears() {
	local before
	sleep 8
	before=$(switches)
	sleep 2
	[[ $(switches) == "$before" ]]
	inside close 4001
	eventually free 4001
	sleep 8
	inside serve 127.0.0.1 4005
	eventually reaches 127.0.0.1 4005
}

@test "auto publishes each kind of local server over both families, and frees its port" {
	local port
	start --publish auto
	inside serve 127.0.0.2 4000
	inside serve 127.0.0.1 4001
	inside serve ::1 4002
	inside serve 0.0.0.0 4003
	inside serve :: 4004
	for port in 4001 4002 4003 4004; do
		eventually reaches 127.0.0.1 "$port"
		reaches ::1 "$port"
		run ! reaches 192.0.2.1 "$port"
	done
	free 4000
	inside close 4001
	eventually free 4001
	inside serve 127.0.0.1 4001
	eventually reaches 127.0.0.1 4001
	eventually logged 'freed: localhost:4001'
	logged 'published: localhost:4002'
	[[ $(grep -c http://localhost:4001 "$SAID") == 1 && $(wc -l <"$SAID") == 4 ]]
	[[ -z $SOAK ]] || idles_and_still_hears
}

@test "auto publishes the server of an exec, also without the seccomp listener" {
	local listener
	for listener in yes no; do
		start --publish auto --set "sandbox.listener=$listener"
		spawn sbx exec app -- sh -c '{ echo serve ::1 4001; sleep 1000; } | python3 ports.py' >/dev/null
		eventually reaches 127.0.0.1 4001
		sbx stop app
		free 4001
		rm "$OUTSIDE"/{in,out}
	done
}

@test "under auto, refused calls keep their hints, and a published port is not taken for the host's" {
	run -1 sbx --publish auto unshare -U true
	says 'sandbox.nested'
	spawn sbx --publish auto -c '{ echo fetch 4001; echo serve 127.0.0.1 4001; sleep 1000; } | python3 ports.py &
		until [ -e over ]; do sleep 0.02; done; exit 1' >/dev/null 2>"$SAID"
	eventually listening 4001
	touch over
	wait "$!" || true
	run -1 grep -e --forward "$SAID"
}

@test "auto names a taken port once, and its fix works" {
	host_server ::1 4001
	start --publish auto
	inside serve 127.0.0.1 4001
	eventually grep -q "port 4001 inside is not published, since the host's port of that number is taken" "$SAID"
	run ! reaches 127.0.0.1 4001
	inside serve 127.0.0.1 4005
	eventually reaches 127.0.0.1 4005
	run -0 grep 4001 "$SAID"
	((${#lines[@]} == 1))
	eval "$(advice 'sbx grant')"
	reaches 127.0.0.1 4002 4001
}

@test "auto leaves out denied ports, those that the run relies on, and sbx's own listeners" {
	HTTPS_PROXY=http://127.0.0.1:4004 start --publish auto --deny localhost:4001 --forward 4002:4003 \
		--allow 192.0.2.1:80
	inside serve 127.0.0.1 4001
	inside serve 127.0.0.1 4003
	inside serve 127.0.0.1 4004
	inside serve 127.0.0.1 50051
	eventually reaches 127.0.0.1 50051
	[[ $(ss -Hltn | wc -l) == 2 ]]
	run -0 cat "$SAID"
	[[ $output == *"port 4001 inside is not published, since "*"localhost:4001"* ]]
	says "port 4003 inside is not published, since this run uses the host's own server"
	says "port 4004 inside is not published, since this run uses the host's own server"
}

@test "auto ignores brief ephemeral servers, and limits ports and messages" {
	local port
	start --publish auto
	inside churn 300
	for port in {4001..4070}; do
		inside serve 127.0.0.1 "$port"
	done >/dev/null
	eventually logged '64 servers are published already'
	[[ $(ss -Hltn4 | wc -l) == 64 ]]
	eventually grep -q 'more servers have started' "$SAID"
	[[ $(grep -c 'localhost:40..$' "$SAID") == 20 && $(wc -l <"$SAID") == 21 ]]
}

@test "auto prints nothing over a full-screen program" {
	cat >screen.sh <<-'EOF'
		stty -icanon
		{ echo serve 127.0.0.1 4001; until [ -e drawn ]; do sleep 0.02; done
			stty icanon </dev/tty; echo serve 127.0.0.1 4002; until [ -e over ]; do sleep 0.02; done; } | python3 ports.py
	EOF
	spawn python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' sbx --name app --publish auto sh screen.sh >"$SAID"
	eventually reaches 127.0.0.1 4001
	touch drawn
	eventually grep -q localhost:4002 "$SAID"
	run -1 grep localhost:4001 "$SAID"
	logged 'published: localhost:4001'
	touch over
	wait "$!"
}

@test "auto needs trust in .sbx.ini, and why and explain know it" {
	run -1 sbx why publish 4001
	says '--publish 4001'
	printf '[net]\npublish = auto\n' >.sbx.ini
	run -125 sbx true
	says 'sbx trust'
	rm .sbx.ini
	run -0 sbx why --publish auto publish 4001
	says 'publish = auto'
	run -1 sbx why --publish auto publish 80
	says 'no port below 1024'
	run -0 sbx explain --publish auto
	[[ $output =~ publish\ +=\ auto ]]
	[[ $(sbx --complete --publish a | cut -f1 | xargs) == 'none auto' ]]
	run -125 sbx --forward auto true
	says 'is not PORT'
}

@test "a run with no network rule is granted ports both ways, until they expire" {
	host_server 127.0.0.1 4001
	start
	inside serve ::1 4002
	run -1 inside fetch 4003
	free 4004
	run -0 sbx grant app --forward 4003:4001 --for 1h
	says "reach the host's localhost:4001 at its own port 4003 for 1h"
	[[ $(inside fetch 4003) == 'port 4001' ]]
	sbx grant app --publish 4004:4002
	reaches 127.0.0.1 4004 4002
	sbx grant app --publish 4002 --for 50ms
	sbx grant app --forward 4001 --for 50ms
	eventually logged 'expired: forward 4001'
	logged 'expired: publish 4002'
	free 4002
	run -1 inside fetch 4001
	reaches ::1 4004 4002
	inside fetch 4003
}

@test "why inside follows a granted port" {
	cp "$(command -v sbx)" sbx
	start
	run -1 inside run ./sbx why connect localhost:4001
	run -1 inside run ./sbx why publish 4002
	sbx grant app --forward 4001
	sbx grant app --publish 4002
	inside run ./sbx why connect localhost:4001
	inside run ./sbx why publish 4002
	run -1 inside run ./sbx grant app --publish 4003
	free 4003
}

@test "a grant of auto covers servers that listen already, and ends" {
	start
	inside serve 127.0.0.1 4001
	sbx grant app --publish auto --for 50ms
	eventually logged 'expired: publish auto'
	free 4001
	sbx grant app --publish auto
	eventually reaches 127.0.0.1 4001
	inside close 4001
	eventually free 4001
}

@test "a denied, busy or bad port is refused, and leaves the run as it was" {
	host_server ::1 4001
	start --deny localhost:4005 --deny 'POST http://localhost:4006' --forward 4007
	inside serve 127.0.0.1 4001
	run -125 sbx grant app --forward 4008:4005
	says 'localhost:4005'
	run -1 inside fetch 4008
	run -125 sbx grant app --publish 4005:4001
	says 'localhost:4005'
	run -125 sbx grant app --forward 4006
	says 'cannot be enforced'
	run -125 sbx grant app --publish 4007
	says 'both published and forwarded'
	run -125 sbx grant app --forward 4007:4001
	says 'already leads elsewhere'
	run -125 sbx grant app --publish 0
	says 'from 1 to 65535'
	run -125 sbx grant app --forward 4001
	says "cannot listen on the sandbox's port 4001"
	run -125 sbx grant app --publish 4001
	says "cannot listen on the host's port 4001"
	[[ $(ss -Hltn | wc -l) == 1 ]]
	eval "$(advice 'sbx grant')"
	reaches 127.0.0.1 4002 4001
}

@test "a run without namespaces says that it cannot be granted a port" {
	start --isolation landlock --publish auto
	run -125 sbx grant app --forward 4001
	says 'without namespaces'
	run -125 sbx grant app --publish 4001
	says "on the host's loopback already"
}

@test "net.mode = none refuses the grant of a port" {
	start --set net.mode=none
	run -125 sbx grant app --publish 4001
	says 'its net.mode is none'
}

@test "net.mode = host refuses the grant of a port, and a question about one" {
	start --set net.mode=host
	run -125 sbx grant app --publish 4002:4001
	says "shares the host's ports already"
	run -125 sbx grant app --forward 4002:4001
	says "shares the host's ports already"
	free 4002
	run -1 sbx --set net.mode=host -- sbx ask --publish 4001
	says "shares the host's ports already"
}

@test "a nested run refuses the grant of a port, and the outer run takes it" {
	start_paused --name outer 'sbx --name inner -c "touch up; exec sleep 100" & await test -e up
		for flag in --publish --forward; do sbx grant inner $flag 4001; echo "status $?"; done
		kill $!; pause'
	free 4001
	sbx grant outer --publish 4001
	run ! free 4001
	resume
	[[ $(grep -c 'status 125' <<<"$output") == 2 ]]
	[[ $(grep -c 'inside another' <<<"$output") == 2 ]]
}
