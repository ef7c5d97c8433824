#!/usr/bin/env bats
# Limits held by cgroup v2. These need a group of the user's, with the memory and pids controllers,
# above the one that the tests run in: 'make test-kernels' has that.

load common
load receipts
load pause

setup() {
	common_setup
	PARENT=$(dirname "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)")
	[[ -w $PARENT/cgroup.procs && $(<"$PARENT/cgroup.subtree_control") == *memory*pids* ]] ||
		skip 'no delegated cgroup v2 is at hand'
	[[ $PARENT != *.slice ]] || skip "the group above is systemd's"
	OWN=$PARENT/sbx-test-$$-$BATS_TEST_NUMBER
}

teardown() {
	common_teardown
	[[ ! -d ${OWN:-} ]] || find "$OWN" -depth -type d -exec rmdir {} +
}

group_of() { echo "$PARENT/sbx-run-$(records 'select(.event == "start").run' "$@")"; }

# Run a command as the only process of a group that is bounded already.
alone_in_a_group() {
	mkdir "$OWN"
	echo 200M >"$OWN/memory.max"
	# shellcheck disable=SC2016
	sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$OWN" "$@"
}

@test "the group has the limits, needs no watchdog, and goes with the run" {
	run -0 sbx explain --memory 64M
	says 'cgroup v2: exact'
	idle_run agent --memory 64M --processes 20
	[[ $(cat "$(group_of agent)"/{memory.max,pids.max} | xargs) == '67108864 21' ]]
	grep -qx 'Threads:.1' "/proc/$(monitor_of "${SPAWNED[-1]}")/status"
	sbx stop agent
	[[ ! -e $(group_of agent) ]]
}

@test "memory is exact, and counts what no process maps" {
	run -137 sbx --memory 64M -- hog take 100
	never_says 'hog: done'
	says 'the limit memory = 64M (--memory) was reached: the run was killed'
	reached memory
	(($(records 'select(.event == "exit").peak_memory') <= 65 << 20))
	run -137 sbx --memory 64M -- hog stash 100
	reached memory
	run -137 sbx --memory 64M -c 'head -c 40M /dev/zero >/tmp/fill; hog take 40'
	reached memory

	run -0 sbx --memory 64M -- hog take 20 stash 20
	reached
}

@test "processes is exact for every user, and named though the command carries on" {
	run -0 sbx --processes 20 -c 'hog thread 40; true'
	says 'thread failed after 18'
	reached processes
	run -0 sbx --processes 20 -- hog thread 19
	reached
}

@test "the group of a killed run is removed by the next, and a live one is not" {
	idle_run alive --memory 64M
	idle_run killed --memory 64M
	kill -KILL "${SPAWNED[-1]}"
	eventually grep -q 'populated 0' "$(group_of killed)/cgroup.events"
	sbx --memory 64M -- true
	[[ ! -e $(group_of killed) && -e $(group_of alive) ]]
	sbx stop alive
}

@test "alone in a delegated group, sbx makes the run's group beneath it" {
	run -137 alone_in_a_group sbx --memory 64M -- hog stash 100
	reached memory
	[[ -d $OWN/sbx-supervisor ]]
}

@test "a run never leaves a bounded group that it shares" {
	run -0 alone_in_a_group sh -c 'sbx explain --memory 1G; sbx --memory 1G -- cat /proc/self/cgroup; true'
	says 'a watchdog'
	[[ ${lines[-1]} == 0::/ ]]
}

@test "a pause uses the freezer, and a frozen run can be stopped" {
	local ways=(timer session vfork undumpable threads traced masked)
	spawn sbx -q --name agent --processes 200 restless "${ways[@]}"
	holds agent "${ways[@]}"
	sbx pause agent
	grep -qx 'frozen 1' "$(group_of agent)/cgroup.events"
	[[ $(records 'select(.event == "pause").method' | uniq) == cgroup ]]
	sbx stop agent
	[[ ! -e $(group_of agent) ]]
}
