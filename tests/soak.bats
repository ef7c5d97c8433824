#!/usr/bin/env bats
# Runs that are killed at random leave nothing behind. SOAK sets how many; the full soak is 10000.

load common

@test "random kills leave no process, mount, descriptor or stray file" {
	new_repo
	echo fake-secret >.env
	sbx true
	look() { find "$WORK" | sort && cat /proc/self/mountinfo; }
	local before
	before=$(look)
	run -0 python3 -c '
import os, random, subprocess, sys, time
random.seed(os.environ["SEED"])
for _ in range(int(sys.argv[1])):
    run = subprocess.Popen(["sbx", "-q", "-c", "sleep 3174 & touch /tmp/x ~/.x"], stdout=subprocess.PIPE, start_new_session=True)
    time.sleep(random.uniform(0, 0.012))
    random.choice([os.kill, os.killpg])(run.pid, random.choice([9, 9, 15, 2, 0]))
    run.communicate(timeout=60)  # the pipe closes' "${SOAK:-200}"
	run -1 pgrep -u "$(id -u)" -f '^sleep 3174'
	[ "$(look)" = "$before" ]
	# The next run collects what the killed ones could not remove.
	sbx true
	[ -z "$(find ~/.local/state/sbx/guard -type f)" ]
}
