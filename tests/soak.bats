#!/usr/bin/env bats
# Runs that are killed at random leave nothing behind. SOAK sets how many; the full soak is 10000.

load common

soak() { python3 "$SOURCE/tests/support/soak.py" "$1"; }

# Each run may leave its receipt.
look() {
	find "$BATS_TEST_TMPDIR" | grep -v '/receipts/[0-9a-f]*\.jsonl$' | sort
	# Under Landlock alone the private folder is in /tmp, and has the way to the home in it.
	compgen -G "/tmp/sbx-run.*/${BATS_TEST_TMPDIR#/}" || true
	cat /proc/self/mountinfo
}

@test "random kills leave no process, mount, descriptor or stray file" {
	local before
	export TMPDIR=$BATS_TEST_TMPDIR/tmp
	mkdir "$TMPDIR"
	new_repo
	echo fake-secret >.env
	soak 0
	before=$(look)
	run -0 soak "${SOAK:-300}"
	echo "# $output" >&3
	diff <(grep "^$WORK" <<<"$before") <(look | grep "^$WORK")
	# In sbx's own folders, the next run collects what a killed one could not remove.
	soak 0
	diff <(echo "$before") <(look)
}
