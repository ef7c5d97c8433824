#!/usr/bin/env bats
# To a calling script, sbx is the command itself.
# shellcheck disable=SC2016

load common

@test "arguments arrive byte for byte" {
	local args=('' 'two words' '!' $'new\nline' -n '--read' '$HOME' $'\xff')
	[ "$(sbx printf '<%s>' "${args[@]}")" = "$(printf '<%s>' "${args[@]}")" ]
}

@test "options end at the command's first word" {
	printf 'x\nx\n' >f
	run -0 sbx grep -c x f
	[ "$output" = 2 ]
}

@test "a program named like a subcommand runs after -- or run" {
	mkdir bin
	printf '#!/bin/sh\necho mine\n' >bin/doctor
	chmod +x bin/doctor
	[ "$(PATH=$WORK/bin:$PATH sbx -- doctor)" = mine ]
	[ "$(PATH=$WORK/bin:$PATH sbx run doctor)" = mine ]
	run -125 sbx -q doctor
	says 'comes before its options'
}

@test "-c runs a shell string with its arguments" {
	run -0 sbx -c 'echo "$0-$1"; echo two' zero one
	[ "$output" = $'zero-one\ntwo' ]
}

@test "with no command and no terminal there is an error, not a hang" {
	run -125 sbx </dev/null
	says 'no command given'
}

@test "10 MB of binary pass through unchanged" {
	head -c 10000000 /dev/urandom >"$OUTSIDE/data"
	# shellcheck disable=SC2002
	cat "$OUTSIDE/data" | sbx cat | cmp - "$OUTSIDE/data"
}

@test "process substitution works" {
	run -1 sbx diff <(echo a) <(echo b)
	says '< a'
	run -0 sbx grep --file=<(echo b) <(printf 'a\nb\n')
	[ "$output" = b ]
}

@test "other descriptors are closed, unless kept" {
	run -2 sbx -c 'echo hello >&7' 7>"$OUTSIDE/log"
	says 'Bad file descriptor'
	run -0 sbx --keep-fd 7 -c 'echo hello >&7' 7>"$OUTSIDE/log"
	[ "$(cat "$OUTSIDE/log")" = hello ]
	[ "$(sbx ls /proc/self/fd 7</dev/null | xargs)" = '0 1 2 3' ]
	run -125 sbx --keep-fd 77 true
	says 'descriptor 77 is not open'
	run -125 sbx --keep-fd 7 true 7<"$OUTSIDE"
	says 'is a directory'
}

@test "a run with nothing to report prints nothing" {
	run -0 sbx true
	[ -z "$output" ]
}

@test "exit statuses are the command's own" {
	run -42 sbx -c 'exit 42'
	run -143 sbx -c 'kill $$'
	run -127 sbx no-such-program
	says 'no-such-program: command not found'
	touch plain
	run -126 sbx ./plain
	says 'Permission denied'
}

@test "death by a signal is death by that signal" {
	for signal in 2 9 11 13 15; do
		run -0 python3 -c "import subprocess; print(subprocess.call(['sbx', '-c', 'kill -$signal \$\$']))"
		[ "$output" = "-$signal" ]
	done
}

@test "a program that exists only outside is explained" {
	cp /bin/true "$OUTSIDE/tool"
	run -127 sbx "$OUTSIDE/tool"
	says "add --read $OUTSIDE"
	run -0 sbx --read "$OUTSIDE" "$OUTSIDE/tool"
}

@test "a run cancelled at any moment is never 0" {
	run -0 python3 -c '
import subprocess, time
for step in range(60):
    run = subprocess.Popen(["sbx", "sleep", "30"])
    time.sleep(step / 5000)
    run.terminate()
    assert run.wait(20) == -15, (step, run.returncode)'
}

@test "signals sent to sbx reach the command once" {
	cp "$SOURCE/tests/support/signals.py" .
	spawn sbx python3 signals.py >out
	local pid=$!
	eventually grep -q listening out
	for signal in TERM HUP USR1; do
		kill "-$signal" "$pid"
		eventually grep -q "got SIG$signal" out
	done
	kill -USR2 "$pid"
	wait "$pid"
	grep -x 'total 3' out
}

@test "a signal to the caller's group reaches the command's children too" {
	run -0 python3 -c '
import os, signal, subprocess
run = subprocess.Popen(["sbx", "bash", "-c", "sh -c \"echo up; exec sleep 60\"; echo after"],
                       start_new_session=True, stdout=subprocess.PIPE)
run.stdout.readline()
os.killpg(run.pid, signal.SIGINT)
print(run.wait(20), run.stdout.read())'
	[ "$output" = "-2 b''" ]
}

@test "after kill -9 at any moment nothing survives and the pipes close" {
	run -0 python3 -c '
import subprocess, time
for step in range(80):
    run = subprocess.Popen(["sbx", "-c", "setsid sleep 3171 & sleep 3171"], stdout=subprocess.PIPE)
    time.sleep(step / 5000)
    run.kill()
    run.communicate(timeout=20)'
	run -1 pgrep -u "$(id -u)" -f '^sleep 3171'
}

@test "background children end with the command" {
	run -0 timeout 20 sbx -c 'setsid sleep 3172 & (sleep 3172 &); echo done'
	run -1 pgrep -u "$(id -u)" -f '^sleep 3172'
}

@test "a pipe closes when the command closes it" {
	mkfifo "$OUTSIDE/pipe"
	spawn sh -c 'exec sbx -c "exec sleep 60 >&-" >"$0"' "$OUTSIDE/pipe"
	run -0 timeout 20 cat "$OUTSIDE/pipe"
}

@test "kill 0 inside does not reach the caller" {
	run -0 setsid -w sh -c 'sbx -c "sleep 60 & kill 0; wait"; echo "alive $?"'
	says 'alive 143'
}

@test "closed standard streams stay closed" {
	sbx -c 'test ! -e /proc/self/fd/0 && test ! -e /proc/self/fd/1 && touch ran' <&- >&- 2>&-
	[ -e ran ]
}

@test "blocked and ignored signals are inherited as they were" {
	local odd=(env --block-signal=TERM --ignore-signal=INT --ignore-signal=CHLD)
	run -0 "${odd[@]}" sbx grep -E '^Sig(Blk|Ign)' /proc/self/status
	[ "$output" = "$("${odd[@]}" grep -E '^Sig(Blk|Ign)' /proc/self/status)" ]
	run -7 "${odd[@]}" sbx -c 'exit 7'
}

@test "a low descriptor limit works and is passed on" {
	new_repo
	run -0 prlimit --nofile=10:1000 sbx -c 'ulimit -n'
	[ "$output" = 10 ]
	# A commit starts the scanner, and with it the monitor holds the most.
	run -0 prlimit --nofile=64:64 sbx -c 'ulimit -n; git commit -q --allow-empty -m inside'
	[ "$output" = 64 ]
}

@test "Python's threads, pools, managers and local sockets work" {
	cat >t.py <<-'EOF'
		import asyncio, multiprocessing, socket
		assert asyncio.run(asyncio.to_thread(abs, -1)) == 1
		assert multiprocessing.Pool(2).map(abs, [-1, -2]) == [1, 2]
		assert multiprocessing.Manager().dict(a=1)["a"] == 1
		for family, address in [(socket.AF_UNIX, "/tmp/s"), (socket.AF_INET, ("127.0.0.1", 8123)),
		                        (socket.AF_INET6, ("::1", 8123))]:
		    server, client = socket.socket(family), socket.socket(family)
		    server.bind(address)
		    server.listen()
		    client.connect(address)
		for name in "localhost", socket.gethostname():
		    assert socket.getaddrinfo(name, 80, socket.AF_INET, flags=socket.AI_ADDRCONFIG)
	EOF
	run -0 sbx python3 t.py
	run -0 sbx --set net.mode=none python3 t.py
}

@test "Node's execSync works" {
	needs node
	run -0 sbx node -e 'process.stdout.write(require("child_process").execSync("echo hi"))'
	[ "$output" = hi ]
}

@test "new terminals and /proc/self in a grandchild work" {
	needs script
	run -0 sbx script -qc tty /dev/null
	says /dev/pts/0
	run -0 sbx -c 'sh -c "cat /proc/self/comm; true"'
	[ "$output" = cat ]
}

@test "headless Chromium renders a page" {
	needs chromium
	echo '<script>document.write(6 * 7)</script>' >page.html
	run -0 sbx chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
		--dump-dom "file://$WORK/page.html"
	says '>42'
}

@test "the host's servers are out of reach, except with net.mode = host" {
	spawn python3 -m http.server --bind 127.0.0.1 8124 2>/dev/null
	local dial=(bash -c ': </dev/tcp/127.0.0.1/8124')
	eventually "${dial[@]}"
	run -1 sbx "${dial[@]}"
	says 'Connection refused'
	run -0 sbx --set net.mode=host "${dial[@]}"
}

@test "mktemp works whatever TMPDIR was" {
	TMPDIR=$OUTSIDE run -0 sbx mktemp
	[[ $output == /tmp/tmp.* && ! -e $output ]]
}

@test "parallel runs share neither /tmp nor ports" {
	local serve='import socket, sys; s = socket.create_server(("127.0.0.1", 8125))'
	start_paused "touch /tmp/mine; python3 -c '$serve; print(\"paused\", flush=True); input()'"
	run -0 sbx -c "test ! -e /tmp/mine && python3 -c '$serve'"
	resume
	[ "$status" = 0 ]
}

@test "a workspace directly under /tmp works" {
	local dir
	dir=$(mktemp -d /tmp/sbx-workspace.XXXXXX)
	(cd "$dir" && sbx -c 'touch made /tmp/other')
	rm "$dir/made"
	rmdir "$dir"
}

@test "/dev/stdout works for a pipe and for a file outside" {
	[ "$(sbx -c 'echo piped >/dev/stdout')" = piped ]
	sbx -c 'echo filed >/dev/stdout' >"$OUTSIDE/out"
	[ "$(cat "$OUTSIDE/out")" = filed ]
}

@test "rename and link work between workspace folders, protected parents included" {
	new_repo
	mkdir -p a b/ci
	touch a/x b/ci/job
	run -0 sbx --protect b/ci python3 -c '
import os
os.rename("a/x", "b/x"); os.link("b/x", "a/y"); os.rename("a/y", ".git/y"); os.rename("a", "b/a")'
}

@test "the environment is an allowlist" {
	export API_TOKEN=fake-secret MYAPP_A=1 MYAPP_B=2 CI=true
	run -0 sbx env
	never_says fake-secret
	says CI=true
	says SBX=1
	run -0 sbx --env API_TOKEN --env 'MYAPP_*' --env 'LITERAL=a,b ${c}' env
	says API_TOKEN=fake-secret
	says MYAPP_B=2
	says 'LITERAL=a,b ${c}'
}

@test "the first process shows neither sbx's environment nor its flags" {
	API_TOKEN=fake-secret run sbx --name fake-name -c 'cat /proc/1/environ /proc/1/cmdline /proc/1/mem | tr -d "\0"'
	never_says fake-secret
	never_says fake-name
	says '/proc/1/mem: Permission denied'
}
