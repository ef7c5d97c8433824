# What the tests of limits and receipts share.

receipts_dir() { echo "$HOME/.local/state/sbx/receipts"; }

# records FILTER [RUN]: apply a jq filter to each record of a run, by default the latest.
records() {
	sbx log --json "${@:2}" | jq -r -c "$1"
}

# The latest run reached these limits, and no other.
reached() {
	[[ $(records 'select(.event == "limit").limit' | xargs) == "$*" ]]
}

is_live() {
	sbx list --json | jq -e --arg name "$1" 'any(.name == $name)' >/dev/null
}

# idle_run NAME [OPTION...]: start a run that lasts for the rest of the test.
idle_run() {
	spawn sbx -q --name "$@" -c "touch $1.up; exec sleep 100"
	eventually test -e "$1.up"
}

# The status of the background process that was started last.
last_status() {
	# shellcheck disable=SC2034 # read by the tests
	status=0 && wait "${SPAWNED[-1]}" || status=$?
}
