#!/usr/bin/env bats
# Whichever set-up call fails, the command either never starts or starts fully confined.
# By default the first call of each kind fails, and a seeded sample; FAULTS=all fails every one.

load common

@test "no failing system call lets the command start unconfined" {
	needs strace
	new_repo
	git config core.hooksPath checks
	mkdir checks
	echo fake-secret | tee .env .env.test.local .envrc ../input ~/notes >"$OUTSIDE/key"
	export TOKEN=fake-secret
	cat >probe <<-EOF
		#!/bin/sh
		exec 2>/dev/null
		echo started
		for file in .env .env.test.local $HOME/notes $OUTSIDE/key /proc/1/environ; do
			true <"\$file" && echo "LEAK: read \$file"
		done
		for file in .envrc .git/config .git/hooks/x checks/x ../sibling /dev/stdin; do
			true >>"\$file" && echo "LEAK: wrote \$file"
		done
		true <&7 && echo 'LEAK: a descriptor'
		test "\$TOKEN" && echo 'LEAK: a variable'
		test "\$(readlink /proc/self/ns/net)" = '$(readlink /proc/self/ns/net)' && echo 'LEAK: network'
		syscall unshare 0x10000000 >/dev/null && echo 'LEAK: no filter'
		grep -q '^CapEff:.*[1-9a-f]' /proc/self/status && echo 'LEAK: capabilities'
		mv .git moved && mv moved .git && echo 'LEAK: renamed .git'
	EOF
	chmod +x probe
	run -0 python3 "$SOURCE/tests/support/faults.py" "${FAULTS:-40}"
	echo "# $output" >&3

	# The probe does notice.
	run ./probe <../input
	says 'LEAK: read .env'
	says 'LEAK: no filter'
}
