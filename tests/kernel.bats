#!/usr/bin/env bats
# What differs by kernel or processor. Each gap is shown to be open exactly where doctor says so.
# shellcheck disable=SC2016

load common

# gap TEXT SCRIPT: the script succeeds if and only if doctor lists a gap with that text.
gap() {
	local listed=closed real=closed
	run -0 sbx doctor
	[[ $output != *"$1"* ]] || listed=open
	run bash -c "$2"
	((status != 0)) || real=open
	echo "doctor has it $listed, and it is $real"
	[ $listed = $real ]
}

listen() {
	spawn python3 -c 'import socket, sys, time
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1].replace("@", "\0")); server.listen(99); time.sleep(200)' "$1"
	cat >dial <<-EOF
		import socket
		socket.socket(socket.AF_UNIX).connect("${1/@/\\0}")
	EOF
	eventually python3 dial 2>/dev/null
}

@test "doctor knows whether a host socket in the workspace can be reached" {
	listen socket
	gap 'a host socket' 'sbx python3 dial'
	((status == 0)) || says PermissionError
	run -1 sbx --hide socket python3 dial
	[[ $output == *PermissionError* || $output == *ConnectionRefusedError* ]]
}

@test "doctor knows whether the host's network brings its abstract sockets" {
	listen @sbx-test
	gap 'abstract sockets' 'sbx --set net.mode=host python3 dial'
	((status == 0)) || says PermissionError
}

@test "doctor knows whether a file given as input can be truncated" {
	echo precious >"$OUTSIDE/input"
	gap truncated "sbx python3 -c 'import os; os.truncate(\"/dev/stdin\", 0)' <'$OUTSIDE/input'"
	((status == 0)) || { says PermissionError && [ -s "$OUTSIDE/input" ]; }
}

@test "doctor knows whether 'kill 0' fails in a script on a terminal; the script never gets it" {
	needs script
	cat >caller <<-'EOF'
		trap 'echo the caller got it' USR1
		sbx -c 'trap "echo delivered" USR1; kill -USR1 0'
		echo "ended with $?"
	EOF
	gap "'kill 0'" "script -qec 'sh caller' /dev/null | tee said | grep -q 'not permitted'"
	output=$(<said)
	never_says 'the caller got it'
	((status == 0)) || says delivered
}

@test "a 32-bit program dies of SIGSYS at its first call, with a hint" {
	[[ $(uname -m) == x86_64 ]] || skip 'this is not x86-64'
	needs as ld
	# exit(7)
	as --32 -o old.o <<<'.globl _start; _start: mov $1, %eax; mov $7, %ebx; int $0x80'
	ld -m elf_i386 -o old old.o
	run ./old
	((status == 7)) || skip 'this kernel runs no 32-bit programs'
	run -159 sbx ./old
	says '32-bit ones included, do not run inside'
}

@test "a 64-bit program cannot reach the 32-bit or x32 calls" {
	[[ $(uname -m) == x86_64 ]] || skip 'this is not x86-64'
	needs as ld
	local call leave='mov $60, %eax; mov $7, %edi; syscall'
	# getpid(), by each way into the kernel.
	for call in '7 mov $39, %eax; syscall' '159 mov $20, %eax; int $0x80' \
		'159 mov $0x40000027, %eax; syscall'; do
		as -o probe.o <<<".globl _start; _start: ${call#* }; $leave"
		ld -o probe probe.o
		run ./probe
		((status != 7)) || run "-${call%% *}" sbx ./probe
	done
}
