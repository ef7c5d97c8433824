# What the tests of `sbx pause` share. `restless WAY` counts up in the file WAY.

# moves WAY...: each of them counts on.
moves() {
	local way before
	for way; do
		eventually test -s "$way"
		before=$(od -An -tu8 "$way")
		eventually differs "$way" "$before"
	done
}

differs() { [[ $(od -An -tu8 "$1") != "$2" ]]; }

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
