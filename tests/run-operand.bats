#!/usr/bin/env bats
# What RUN means, as a table over the subcommands that take one.

load common
load state

ONE=0190000000010000
TWO=0190000000020000

# stored ID NAME WORKSPACE: a run that has left a receipt, a review and a quarantine. Ids are made
# from the time, so its own is replaced by ID in what it stored.
stored() {
	local id path
	mkdir -p "$3"
	sbx --workspace "$3" --name "$2" -c "cd '$3'; echo $1 >.envrc"
	sbx --workspace "$3" --name "$2" --review -c "echo $1 >'$3/held-$1'"
	for id in $(sbx list --all --json | jq -r '.[].run' | grep -v ^0190); do
		grep -rlZ "$id" "$(state_dir)" 2>/dev/null | xargs -0r sed -i "s/$id/$1/g"
		for path in "$(state_dir)"/{receipts,quarantine}/"$id"*; do
			[[ ! -e $path ]] || mv "$path" "${path/$id/$1}"
		done
	done
}

# means SUBCOMMAND ID [RUN]: the subcommand shows that run, and not the other.
means() {
	echo "--- sbx $1 ${*:3}"
	# shellcheck disable=SC2086 # several words
	run -0 sbx $1 "${@:3}"
	says "$2"
	never_says "$([[ $2 == "$ONE" ]] && echo "$TWO" || echo "$ONE")"
}

# refuses SUBCOMMAND REASON [RUN]
refuses() {
	echo "--- sbx $1 ${*:3}"
	# shellcheck disable=SC2086 # several words
	run -125 sbx $1 "${@:3}"
	says "$2"
}

SHOWING=('log --json' 'review diff' 'restore --diff')

@test "an id, a name, a prefix or nothing means the same run to log, review and restore" {
	stored $ONE first "$WORK"
	stored $TWO second "$OUTSIDE/other"
	mkdir -p sub repo
	git init -q repo
	for command in "${SHOWING[@]}"; do
		means "$command" $TWO $TWO
		means "$command" $TWO second
		means "$command" $TWO "${TWO:0:12}"
		means "$command" $ONE
		(cd sub && means "$command" $ONE)
		(cd repo && refuses "$command" "$([[ $command == review* ]] && echo 'this workspace' || pwd)")
		refuses "$command" "begins several ids" "${ONE:0:8}"
		refuses "$command" "'${ONE:0:7}'" "${ONE:0:7}"
		never_says 'begins several ids'
		refuses "$command" "'nobody'" nobody
		refuses "$command" 'names no run' ''
	done
}

@test "a workspace whose path is not UTF-8 finds its own run" {
	stored $ONE first "$WORK/"$'caf\xe9'
	stored $TWO second "$WORK/"$'caf\xe8'
	cd $'caf\xe9'
	for command in "${SHOWING[@]}"; do
		means "$command" $ONE
	done
}

@test "a name comes before a prefix" {
	stored $ONE first "$WORK"
	stored $TWO "${ONE:0:12}" "$OUTSIDE/other"
	for command in "${SHOWING[@]}"; do
		means "$command" $TWO "${ONE:0:12}"
	done
}

@test "a repeated name is the latest to log, all to a listing, and this workspace's to what acts" {
	stored $ONE twin "$WORK"
	stored $TWO twin "$OUTSIDE/other"
	means 'log --json' $TWO twin
	for command in --list --diff; do
		run -0 sbx restore twin $command
		says $ONE
		says $TWO
	done
	mkdir "$OUTSIDE/third"
	for command in 'review apply' 'review discard' restore 'restore --discard'; do
		refuses "$command --workspace $OUTSIDE/third" 'several runs have' twin
		says "$ONE for '$WORK'"
		says "$TWO for '$OUTSIDE/other'"
	done
	sbx review apply twin
	sbx restore twin
	[[ -e held-$ONE && $(<.envrc) == "$ONE" ]]
	[[ ! -e $OUTSIDE/other/held-$TWO && ! -e $OUTSIDE/other/.envrc ]]
}

@test "stop, grant and watch look among the live runs of every workspace" {
	local name id word
	sbx --name over -- true
	sbx --name near -- true
	mkdir "$OUTSIDE/far"
	for name in near far; do
		[[ $name == near ]] || cd "$OUTSIDE/far"
		spawn sbx -q --name $name --allow one.test -c 'touch up; sleep 100'
		eventually test -e up
	done
	id=$(sbx list --json | jq -r '.[] | select(.name == "near").run')
	for command in stop 'grant --for 1m' watch; do
		rule=()
		[[ $command != grant* ]] || rule=(two.test)
		refuses "$command" 'several runs are going; name one of far, near' "${rule[@]}"
		refuses "$command" 'the run over has ended' over "${rule[@]}"
		refuses "$command" "no run has the id or name 'nobody'" nobody "${rule[@]}"
		refuses "$command" 'names no run' '' "${rule[@]}"
	done
	for word in "$id" "${id:0:15}" near; do
		refuses watch "'sbx log near --follow'" "$word"
		sbx grant "$word" "host-$word.test" --for 1m
		sbx log near --json | grep -F "host-$word.test"
	done
	sbx stop "${id:0:15}"
	cd "$WORK"
	refuses watch "'sbx log far --follow'"
	sbx stop
	refuses stop 'no run is going'
}
