#!/usr/bin/env bats
# sbx learn.

load net

# The lines that are proposed, and those that are left out.
proposed() { grep -E '^[a-z]+ = ' "${1:-learned.ini}" | paste -s -d '|'; }
left_out() { grep -A 1 '^# LEFT OUT: ' learned.ini | grep -qxF "# $1"; }
learn() { sbx learn --output learned.ini "$@"; }

@test "a learned profile makes a real build pass that failed before" {
	needs make cc curl
	mkdir -p ~/sdk/include ~/artifacts
	echo '#define ANSWER 42' >~/sdk/include/answer.h
	printf '#include <answer.h>\nint main(void) { return ANSWER - 42; }\n' >main.c
	printf '%s\n' 'all: program notes' \
		'program: ; cc -I ~/sdk/include -o ~/artifacts/program main.c' \
		'notes: ; curl -fsS -o notes http://a.test/hello' >Makefile
	run -2 net -- make -k
	run -2 learn -- make -k
	grep -q '^# cc1 tried to look for .*/sdk/include$' learned.ini
	# The linker is reached only once the compiler has its header.
	run -2 learn -p ./learned.ini --set net.private=192.0.2.1 -- make -k
	[[ $(proposed) == *'read = ~/sdk/include|allow = a.test|write = ~/artifacts' ]]
	rm notes
	run -0 net -p ./learned.ini -- make
	~/artifacts/program
	[[ $(<notes) == hello ]]
}

@test "a command that lacks nothing gets no line, and keeps its status and output" {
	new_repo
	run -7 --separate-stderr sbx learn -c 'git status -s >/tmp/x; cat /nowhere; touch ~/.new; echo out; exit 7'
	[[ ${lines[0]} == out && -z $(proposed <(echo "$output")) ]]
	run -0 sbx learn -- python3 -c 'import os, tempfile; tempfile.TemporaryFile(); os.path.exists("/sys/kernel")'
	[[ $output == 'sbx: the command seems to lack no file or host' ]]
}

@test "without --output the lines are printed, each with its reason" {
	echo data >"$OUTSIDE/data"
	run -1 --separate-stderr sbx learn -- cat "$OUTSIDE/data"
	[[ $output == "[fs]"$'\n'"# cat tried to read $OUTSIDE/data"$'\n'"read = $OUTSIDE/data" ]]
}

@test "relative paths, symlinks, odd names and the command itself are learned" {
	mkdir -p ~/tools ~/real ../sibling
	printf '#!/bin/sh\ncat ../sibling/a\\ #b link ~/alias/file\n' >~/tools/tool
	chmod +x ~/tools/tool
	echo 1 >'../sibling/a #b'
	echo 2 >"$OUTSIDE/target"
	echo 3 >~/real/file
	ln -s "$OUTSIDE/target" link
	ln -s real ~/alias
	run -127 learn -- ~/tools/tool
	run -1 learn -p ./learned.ini -- ~/tools/tool
	run -0 sbx -p ./learned.ini -- ~/tools/tool
	[[ ${lines[*]} == '1 2 3' ]]
}

@test "many files of a folder become the folder, but never the home or one with a credential" {
	mkdir ~/data ~/mixed
	touch ~/data/{a,b,c} ~/mixed/{a,b,c,server.key} ~/{a,b,c}
	run learn -c 'cat ~/data/a ~/data/b ~/data/c ~/mixed/a ~/mixed/b ~/mixed/c ~/a ~/b ~/c'
	[[ $(proposed) == 'read = ~/a|read = ~/b|read = ~/c|read = ~/data|read = ~/mixed/a|read = ~/mixed/b|read = ~/mixed/c' ]]
}

@test "credentials, broad folders, sockets and files that run later are marked and left out" {
	mkdir -p ~/.ssh ~/.config/tool ~/.cargo/bin ~/project
	touch ~/.ssh/id_ed25519 ~/.config/tool/token.json ~/project/.env .env .envrc
	python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' ~/daemon.sock
	run learn -c 'cat ~/.ssh/id_ed25519 ~/.config/tool/token.json .env ~/.local/state/sbx/receipts/*
		cat ~/project; cat ~/.config; touch .envrc ~/.cargo/bin/x /usr/bin/x ../x
		curl -s --unix-socket ~/daemon.sock http://daemon/'
	cat learned.ini
	[[ -z $(proposed) ]]
	for line in 'unhide = ~/.ssh' 'read = ~/.config/tool/token.json' 'unhide = .env' 'read = ~/project' \
		'unprotect = .envrc' 'write = ~/.cargo/bin' 'write = /usr/bin' 'write = ~/src' \
		'socket = ~/daemon.sock'; do
		left_out "$line"
	done
	run -1 grep state/sbx learned.ini
}

@test "hosts are learned with their ports, but not past a deny or into a private network" {
	run learn --allow a.test --allow 'GET http://api.test:8080/v1/**' --deny b.test -c \
		'curl -s stranger.test a.test:8080 a.test b.test'
	cat learned.ini
	[[ $(proposed) == 'allow = a.test:8080|allow = stranger.test' ]]
	left_out 'allow = b.test'
	grep -q '^# private = 192.0.2.1' learned.ini
}

@test "a file name cannot write a line of its own, nor the command the profile" {
	touch "$OUTSIDE/"$'x\nwrite = ~\n' "$OUTSIDE/\${HOME}"
	run learn -- sh -c 'cat "$@"; echo "write = /" >>learned.ini' sh "$OUTSIDE"/*
	says 'Read-only file system'
	[[ -z $(proposed) ]]
	grep -q 'a profile cannot spell this name' learned.ini
	sbx -p ./learned.ini -- true
}

@test "a second round adds to the profile, and repeats nothing" {
	touch "$OUTSIDE/one"
	printf '[env]\nset = MINE=kept' >learned.ini
	run learn -- cat "$OUTSIDE/one"
	run learn -- cat "$OUTSIDE/one"
	[[ $(proposed) == "set = MINE=kept|read = $OUTSIDE/one" ]]
}
