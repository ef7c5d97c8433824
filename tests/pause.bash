# What the tests of `sbx pause` share. `restless WAY` counts up in the file WAY.

# moves WAY...: each of them counts on.
moves() {
	local before
	# restless makes the files in order.
	eventually test -s "${*: -1}"
	before=$(cksum "$@")
	eventually all_differ "$before" "$@"
}

all_differ() { ! cksum "${@:2}" | grep -Fx "$1"; }

# stands WAY...: none of them does.
stands() {
	local before
	before=$(cksum "$@")
	sleep 0.1
	diff <(echo "$before") <(cksum "$@")
}

# holds RUN WAY...: pausing stops each of them, and resuming lets each go on.
holds() {
	moves "${@:2}"
	sbx pause "$1"
	stands "${@:2}"
	sbx resume "$1"
	moves "${@:2}"
}
