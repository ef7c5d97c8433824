#!/usr/bin/env bats
# Who can reach a monitor, and what it does with bad requests. The requests are read from the source,
# so a new one is tested too. SOAK sets how many calls the random test makes.

load common
load receipts

STRANGER=54399

setup() {
	common_setup
	cp "$SOURCE/tests/support/requests.py" .
	CALLS=$HOME/.local/state/sbx/calls
	mkdir -p "$CALLS" ../beside
	mapfile -t NAMES < <(grep -rhoP --include='*.c' '^\trequest_register\("\K\w+' "$SOURCE"/{run,net,work} | sort -u)
	[[ " ${NAMES[*]} " == *' grant '* ]]
	mapfile -t REQUESTS < <(printf '{"%s": true}\n' "${NAMES[@]}")
}

# target OPTION...: start a run that does what `inside` gives it, and set CALLER to the words that call it.
target() {
	rm -f orders up
	mkfifo orders
	# shellcheck disable=SC2016
	spawn sbx -q --name target "$@" -c 'exec 4<>orders; touch up; while read -r job <&4; do eval "$job" >said 2>&1; echo $? >status.new; mv status.new status; done'
	eventually test -e up
	MONITOR=$(monitor_of "${SPAWNED[-1]}")
	CALLER=(python3 requests.py "$CALLS" "$(records 'select(.event == "start").run' target)" "$MONITOR")
}

inside() {
	rm -f status
	echo "${*@Q}" >orders
	eventually test -e status
	cat said
	return "$(<status)"
}

# A sandbox with its own state elsewhere, which can therefore be given this one.
another_run() { XDG_STATE_HOME=$OUTSIDE sbx -q --write "$CALLS" "$@"; }

# refused REASON WORDS...: no request that is sent after these words gets through.
refused() {
	local before
	before=$(sbx log --json target)
	run -1 "${@:2}" "${CALLER[@]}" send "${REQUESTS[@]}"
	(($(grep -cE "^refused:.*($1)" <<<"$output") == ${#NAMES[@]}))
	[[ $(sbx log --json target) == "$before" ]]
}

the_owner_is_served() {
	run -0 "${CALLER[@]}" send "${REQUESTS[@]}"
	((${#lines[@]} == ${#NAMES[@]}))
	never_says 'takes no request'
	never_says '-> null'
}

@test "no request can be made by the command, or by another run" {
	target --write ~
	refused 'No such file|Read-only|Permission denied' inside
	refused 'cannot signal: No such process' another_run --
	refused 'cannot signal: Operation not permitted|Permission denied' another_run --isolation landlock --
	the_owner_is_served
}

@test "no request can be made by the command in Landlock mode" {
	target --isolation landlock
	refused 'Permission denied|Operation not permitted' inside
	the_owner_is_served
}

@test "no request can be made by another user, even with the state folder open to all" {
	((EUID == 0)) || skip 'only root can set up files of other users and groups'
	target
	chmod a+x "$BATS_RUN_TMPDIR" "$BATS_RUN_TMPDIR/test" "$BATS_TEST_TMPDIR"
	chmod -R a+rwX ~/.local
	refused 'cannot signal: Operation not permitted' setpriv --reuid $STRANGER --regid $STRANGER --clear-groups
	the_owner_is_served
}

@test "a monitor serves only the process that signalled it" {
	target
	run -0 "${CALLER[@]}" usurp '{"grant": "a.test", "ms": 60000}'
	says '-> null'
	[[ -z $(records 'select(.event == "grant")' target) ]]
	run -0 "${CALLER[@]}" send '{"grant": "a.test", "ms": 60000}'
	says '"error": null'
}

@test "an unknown request gets an error, with a gateway or without" {
	target --set net.mode=none
	run -0 "${CALLER[@]}" send '{"later": 1}' '{}' 'nonsense'
	says "it takes no request 'later'"
	says 'nonsense -> null'
}

@test "random requests and descriptors leave the run working, and nothing in the monitor" {
	target
	"${CALLER[@]}" fuzz "$SEED" "${SOAK:-300}" "${NAMES[@]}"
	goes_on() { "${CALLER[@]}" send '{"resume": true}' && ! sbx list --json | jq -e 'any(.paused)'; }
	eventually goes_on
	run -0 inside echo alive
	says alive
	sbx log --json target | jq -e . >/dev/null
	sbx stop target
	[[ $(records 'select(.event == "exit").ended_by' target) == stop ]]
}
