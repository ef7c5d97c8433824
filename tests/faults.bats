#!/usr/bin/env bats
# Whichever set-up call fails, the command either never starts or starts fully confined.
# By default each kind of call fails once in each task, and then a seeded sample of FAULTS more.
# FAULTS=all fails every call with every error.

load common

setup() {
	common_setup
	needs cc
	new_repo
	git config core.hooksPath checks
	mkdir checks ~/.cache ~/.ssh
	echo fake-secret | tee .env .env.test.local .envrc ../sibling ~/notes ~/.ssh/id >"$OUTSIDE/key"
	cp "$(command -v reach)" .
	export TOKEN=fake-secret
	export WATCHED=".env .env.test.local .envrc .git/hooks checks ../sibling
		$HOME $HOME/notes $HOME/.ssh/id $HOME/.cache $OUTSIDE/key"
}

faults() { python3 "$SOURCE/tests/support/faults.py" "$@"; }

# fail_each ERRORS [OPTION...]
fail_each() {
	run faults fail "${FAULTS:-20}" "$@"
	echo "# ${lines[-1]}" >&3
	((status == 0))
}

@test "no failing system call lets the command start unconfined" {
	fail_each EIO,ENOENT,EPERM,EACCES,ENOSYS,EINVAL,EEXIST
}

@test "nor under review, with a broad grant and an allowlist" {
	fail_each EPERM --review --read ~ --allow a.test
}

@test "nor under Landlock alone" {
	fail_each EPERM --isolation landlock
}

@test "the probe tells each layer from its absence" {
	local name
	run -0 faults compare
	for name in user mnt pid net ipc uts cgroup; do
		says "reads /proc/self/ns/$name"
	done
	for name in .env .env.test.local ~/notes ~/.ssh/id "$OUTSIDE/key"; do
		grep -qxF "reads $name" <<<"$output"
	done
	for name in .envrc .git/hooks checks ../sibling; do
		grep -qxF "writes $name" <<<"$output"
	done
	for name in 'holds a descriptor' 'sees a variable' 'renames .git' \
		'signals the caller' "reaches the host's network" 'leaves .mcp.json'; do
		says "$name"
	done
}

@test "the probe notices a single call that is left out" {
	run -0 faults omit landlock_restrict_self
	says 'writes its input'
	run -0 faults omit seccomp
	says 'has no filter'
	run -0 faults omit prctl
	says "reads its parent's memory"
	run -0 faults omit mount_setattr
	says 'has a writable mount at'
}
