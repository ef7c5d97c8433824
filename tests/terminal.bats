#!/usr/bin/env bats
# On a terminal, sbx is the command itself. "$((...))" keeps typed text from matching its own echo.

load common

setup() {
	common_setup
	cp "$SOURCE/tests/support/signals.py" .
	# In a script, the sandbox shares the caller's process group.
	printf '#!/bin/bash\nsbx "$@"\necho "script went on: $?"\n' >scripted
	chmod +x scripted
}

play() { python3 "$SOURCE/tests/support/terminal.py"; }

@test "one Ctrl-C reaches the handler once, as does a resize" {
	for launcher in sbx ./scripted; do
		play <<-EOF
			type $launcher python3 signals.py; echo status \$?
			see listening
			key C
			see got SIGINT
			resize 40 100
			see got SIGWINCH
			type
			see total 2
			see status 0
		EOF
	done
}

@test "Ctrl-C stops a calling script" {
	play <<-'EOF'
		type ./scripted -c 'echo up $((1+1)); exec sleep 60'
		see up 2
		key C
		ready
		type echo status $?
		see status 130
		never script went on
	EOF
}

@test "a bare dash that a script started exits cleanly, and the script has the terminal again" {
	needs dash
	# shellcheck disable=SC2016
	echo 'read -r line; echo "read $line"' >>scripted
	play <<-'EOF'
		type SHELL=$(command -v dash) ./scripted
		type echo in $((1+1)) $SBX; exit
		see in 2
		see script went on: 0
		type more
		see read more
		never Cannot set
	EOF
}

@test "Ctrl-Z then fg" {
	# It reads only once continued, or it might take what is typed for the shell.
	cat >resumed.py <<-'EOF'
		import signal
		signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])
		print("up", flush=True)
		signal.sigwait([signal.SIGCONT])
		print("read", input("continued: "))
	EOF
	for launcher in sbx ./scripted; do
		play <<-EOF
			type $launcher python3 resumed.py
			see up
			key Z
			see Stopped
			ready
			type fg
			see continued:
			type hello
			see read hello
			ready
		EOF
	done
}

@test "a program that suspends itself suspends the job" {
	(($(landlock_abi) >= 6)) && launchers=(sbx ./scripted) || launchers=(sbx)
	for launcher in "${launchers[@]}"; do
		play <<-EOF
			type $launcher -c 'kill -TSTP 0; echo back \$((1+1))'
			see Stopped
			ready
			type fg
			see back 2
		EOF
	done
}

@test "a background job stops for input, and gets the terminal from fg" {
	play <<-'EOF'
		type set -b; sbx -c 'read -r x; echo "read $x"' &
		see Stopped
		type fg
		see read -r x
		type one
		see read one
		ready
		type sbx -c 'echo up $((1+1)); until test -e go; do sleep 0.05; done; read -r x; echo "read $x"' &
		see up 2
		type (sleep 0.5; touch go) & fg %sbx
		type two
		see read two
	EOF
}

@test "/dev/tty, /dev/stdout and the terminal's name work" {
	play <<-'EOF'
		type echo piped | sbx -c 'echo to tty $((1+1)) >/dev/tty; read -r x </dev/tty; echo "read $x" >/dev/stdout'
		see to tty 2
		type typed
		see read typed
		ready
		type sbx -c 'tty; stty size'
		see /dev/console
		see 24 200
	EOF
}

@test "an inner shell has job control" {
	for launcher in sbx ./scripted; do
		play <<-EOF
			type $launcher --env 'PS1=in\$((1+1))> ' bash --norc -i
			see in2>
			type sh -c 'echo up \$((1+1)); read -r x; echo "read \$x"'
			see up 2
			key Z
			see Stopped
			see in2>
			type fg
			see read -r x
			type hello
			see read hello
			see in2>
			type exit
			ready
			type echo outer \$((1+1))
			see outer 2
			never no job control
		EOF
	done
}

@test "with no command, the user's shell starts" {
	SHELL=/bin/sh play <<-'EOF'
		type sbx
		type echo "inside=$SBX"; exit
		see inside=1
		ready
	EOF
}

@test "a pager later in the pipeline keeps the terminal" {
	needs less
	play <<-'EOF'
		type sbx seq 100000 | less; echo status $?
		see 23
		type 777g
		see 799
		type q
		see status 0
		never Stopped
	EOF
}

@test "kill 0 in a shared group does not reach the script" {
	play <<-'EOF'
		type ./scripted -c 'kill 0'
		see script went on
	EOF
}

@test "the terminal is left as it was found" {
	play <<-'EOF'
		type sh -c 'a=$(stty -g); sbx -c "stty raw -echo; kill -9 \$\$"; test "$a" = "$(stty -g)"; echo same $?'
		see same 0
		ready
		type sh -c 'sbx bash --norc -ic "kill -9 \$\$"; echo up $((1+1)); read -r x; echo "read $x"'
		see up 2
		type after
		see read after
	EOF
}

@test "TIOCSTI and TIOCLINUX are refused, also with the upper bits set" {
	# On a file the kernel's own answer is ENOTTY, so EPERM can only be the filter's.
	for request in 0x5412 0x541c 0x100005412 0xffffffff0000541c; do
		run -1 syscall ioctl 0 "$request" buffer <scripted
		says 'Inappropriate ioctl'
		run -1 sbx syscall ioctl 0 "$request" buffer <scripted
		says 'Operation not permitted'
	done
}
