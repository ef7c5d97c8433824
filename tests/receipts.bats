#!/usr/bin/env bats
# Receipts, --log, and the commands log, list, stop and clean.

load common
load receipts

FIXTURE=$SOURCE/tests/fixtures/receipt-v1.jsonl

# store ID: put the fixture among the receipts under this id.
store() {
	mkdir -p "$(receipts_dir)"
	cp "$FIXTURE" "$(receipts_dir)/$1.jsonl"
}

count_receipts() { find "$(receipts_dir)" -name '*.jsonl' | wc -l; }

@test "a receipt holds the command, policy, layers, status and resources" {
	run -3 sbx --name build --read "$OUTSIDE" -- sh -c 'hog take 20 spin 50; exit 3'
	[[ $(records '[.v, .event, (.run | length), (.time | test("^20.*T.*Z$"))]' | xargs) == \
		'[1,start,16,true] [1,exit,16,true]' ]]
	sbx log --json build | jq -s -e --arg work "$WORK" --arg outside "$OUTSIDE" '
		(.[0] | .name == "build" and .workspace == $work and .command[0:2] == ["sh", "-c"]
			and (.policy.paths.read | index($outside)) and (.policy.paths.write | index($work))
			and .policy.settings == ["fs.read = " + $outside]
			and .layers.seccomp and .layers.landlock >= 2)
		and (.[1] | .status == 3 and .started and .max_rss > 20e6
			and .user_ms + .system_ms >= 50 and .wall_ms >= 50)'
	[[ $(stat -c %a "$(receipts_dir)" "$(receipts_dir)"/*.jsonl | xargs) == '700 600' ]]
}

@test "the digest is that of the policy, and changes with it alone" {
	digest() { sbx "$@" && records 'select(.event == "start").digest'; }
	local plain
	plain=$(digest -- true)
	[[ $(records 'select(.event == "start").policy' | tr -d '\n' | sha256sum) == "$plain  -" ]]
	[[ $(digest -- test 1) == "$plain" ]]
	[[ $(digest --read "$OUTSIDE" -- true) != "$plain" ]]
}

@test "death by a signal and a missing command are on record" {
	# shellcheck disable=SC2016
	run -143 sbx -c 'kill $$'
	[[ $(records 'select(.event == "exit") | [.status, .signal]') == '[143,15]' ]]
	run -127 sbx -- no-such-program
	run -0 sbx log
	says 'status 127, the command did not start'
}

@test "no secret or query string is stored" {
	MY_TOKEN=hush-from-env run -0 sbx --env DB=hush-set -- true hush-from-env --password hush-next \
		'https://me:hush-user@example.test/kept?q=hush-query' 'Authorization: Bearer hush-header'
	run -1 grep -r hush "$(receipts_dir)"
	run -0 sbx log
	says 'example.test/kept'
	says 'env.set = DB=***'
}

@test "odd arguments stay valid JSON, and inert in a terminal" {
	sbx -- true $'\e[2J' $'line\nbreak' $'\xff' "$(head -c 100000 /dev/zero | tr '\0' x)"
	[[ $(records 'select(.event == "start").command | [.[2], .[-1]]') == '["line\nbreak","..."]' ]]
	run -0 sbx log
	never_says $'\e'
	run -0 sbx list --all
	never_says $'\e'
}

@test "receipts are out of reach inside, even when the home is writable" {
	sbx -- true
	run -1 sbx --write ~ -c "cat $(receipts_dir)/* || touch $(receipts_dir)/forged"
	never_says '"event"'
	[[ ! -e $(receipts_dir)/forged ]]
}

@test "a run is listed while it lives, and its receipt outlasts kill -9" {
	idle_run agent
	run -0 sbx list
	[[ ${lines[1]} =~ ^[0-9a-f]{16}\ +agent\ +running ]]
	[[ $(sbx list --json | jq '.[0].pid') == "${SPAWNED[-1]}" ]]
	run -0 sbx log agent
	says 'not yet'

	kill -KILL "${SPAWNED[-1]}"
	last_status
	run -0 sbx list
	says 'no run is going'
	run -0 sbx list --all
	says lost
	run -0 sbx log agent
	says 'sbx was killed'
	says 'touch agent.up'
}

@test "a name belongs to one live run at a time, and must be plain" {
	idle_run agent
	run -125 sbx --name agent -- true
	says "a run named 'agent' is still going"
	run -0 sbx --name other -- true
	sbx stop agent
	run -0 sbx --name agent -- true
	for name in '' ../up 'two words' .hidden 0123456789abcdef; do
		run -125 sbx --name "$name" -- true
		says "--name: '$name'"
	done
}

@test "stop ends the one run it names, gracefully and never with 0" {
	idle_run bystander
	spawn sbx -q --name agent -c 'trap "touch saved; exit 0" TERM; touch up; sleep 100 & wait'
	eventually test -e up
	run -125 sbx stop
	says 'several runs are going'
	run -0 sbx stop agent
	last_status
	((status == 143))
	[[ -e saved && $(records 'select(.event == "exit").ended_by' agent) == stop ]]
	is_live bystander
	run -0 sbx stop
	run -125 sbx stop
	says 'no run is going'
}

@test "stop ends a suspended run that ignores TERM" {
	# shellcheck disable=SC2016
	spawn sbx -q --name stubborn -c 'trap "" TERM; touch up; sleep 100'
	eventually test -e up
	kill -STOP "${SPAWNED[-1]}"
	eventually grep -q 'State:.T' "/proc/${SPAWNED[-1]}/status"
	run -0 sbx stop stubborn
	[[ $(records 'select(.event == "exit") | [.status, .ended_by]') == '[137,"stop"]' ]]
}

@test "a stale record whose process id is in use again signals nobody" {
	spawn sleep 100
	mkdir -p "$(receipts_dir)"
	head -n 1 "$FIXTURE" | jq -c ".pid = ${SPAWNED[-1]}" >"$(receipts_dir)/19b0000000000000.jsonl"
	run -125 sbx stop nightly
	says 'the run nightly has ended'
	run -125 sbx stop nobody
	says "no run has the id or name 'nobody'"
	kill -0 "${SPAWNED[-1]}"
}

@test "log means the workspace's latest run" {
	run -125 sbx log
	says 'is on record'
	sbx -- true first
	sbx -- true second
	sbx --workspace "$OUTSIDE" -- true elsewhere
	run -0 sbx log
	says 'true second'
	run -0 sbx log --workspace "$OUTSIDE"
	says 'true elsewhere'
}

@test "log --follow prints records as they come, and ends with the run" {
	idle_run agent
	spawn sh -c 'exec sbx log agent --follow >followed'
	eventually grep -q 'touch agent.up' followed
	run -1 grep status followed
	sbx stop agent
	last_status
	((status == 0))
	grep -q 'exit .*status 143 (ended by stop' followed
}

@test "the stored format of version 1 reads" {
	store 19b0000000000000
	sbx log --json nightly | cmp - "$FIXTURE"
	TZ=UTC sbx log nightly | diff -u "${FIXTURE%.jsonl}.txt" -
}

@test "damaged lines are passed over, and a newer version is refused" {
	store 19b0000000000000
	local file
	file=$(receipts_dir)/19b0000000000000.jsonl
	{ head -n 2 "$FIXTURE" && printf '\0\0\0\n[1]\n' && sed -n 3p "$FIXTURE" && printf '{"v":1,"ti'; } >"$file"
	sbx log --json nightly | cmp - <(head -n 3 "$FIXTURE")
	sed 's/"v":1/"v":2/' "$FIXTURE" >"$file"
	run -125 sbx log 19b0000000000000
	says 'from a newer sbx'
}

@test "on a full disk the run goes on, and what is stored stays whole" {
	sbx --timeout 300ms -- true
	local start
	start=$(sbx log --json | head -n 1 | wc -c)
	# A limit on file size fails a write part of the way through, as a full disk does.
	run -124 prlimit --fsize=$((start + 60)) sbx --timeout 300ms -- sleep 9
	says "cannot write this run's receipt"
	[[ $(cat "$(receipts_dir)"/*.jsonl | jq -r .event | xargs) == 'start exit start' ]]
	run -0 sbx log
	says 'could not write'

	run -0 prlimit --fsize=600 sbx -- echo ran
	says ran
	run -0 sbx list --all
}

@test "--log appends to a file, which the sandbox cannot change" {
	sbx --log run.jsonl -- true
	run -1 sbx --log run.jsonl -c 'echo forged >>run.jsonl || rm -f run.jsonl'
	says 'Read-only file system'
	[[ $(jq -r .event run.jsonl | xargs) == 'start exit start exit' ]]
	tail -n 2 run.jsonl | cmp - <(sbx log --json)
}

@test "--log refuses a symlink that a sandbox could have made, and a bad path" {
	echo precious >"$OUTSIDE/file"
	sbx -- ln -s "$OUTSIDE/file" run.jsonl
	run -125 sbx --log run.jsonl -- true
	says 'a symlink that a sandbox could have made'
	[[ $(<"$OUTSIDE/file") == precious ]]
	run -125 sbx --log missing/run.jsonl -- touch ran
	says "--log: cannot write 'missing/run.jsonl'"
	[[ ! -e ran ]]
}

@test "--log takes a pipe, which the sandbox cannot use" {
	[[ $(sbx --log /dev/stdout -- true | jq -r .event | xargs) == 'start exit' ]]
	mkfifo pipe
	spawn sh -c 'exec cat pipe >collected'
	run -2 sbx --log pipe -c 'echo forged >pipe'
	last_status
	[[ $(jq -r .event collected | xargs) == 'start exit' ]]
}

@test "runs that share a pipe do not mix their lines" {
	local long
	long=$(head -c 60000 /dev/zero | tr '\0' x)
	seq 8 | xargs -P 8 -I _ sbx --log /dev/stdout -- true "$long" | dd bs=500 status=none >collected
	[[ $(jq -r .event collected | sort | uniq -c | xargs) == '8 exit 8 start' ]]
}

@test "a collector that is absent, gone or stuck does not hold up the run" {
	mkfifo "$OUTSIDE/pipe"
	run -125 sbx --log "$OUTSIDE/pipe" -- true
	says 'nothing reads the pipe'

	spawn sh -c "head -n 1 $OUTSIDE/pipe >/dev/null; touch gone"
	run -0 sbx --log "$OUTSIDE/pipe" -c 'until [ -e gone ]; do sleep 0.02; done'
	says '1 record could not be written: Broken pipe'

	exec 8<>"$OUTSIDE/pipe"
	head -c 65536 /dev/zero >&8
	run -0 sbx --log "$OUTSIDE/pipe" -- echo ran
	says ran
	says '2 records could not be written: the reader is too slow'
}

@test "runs prune old receipts by themselves, but never a live one" {
	idle_run agent
	(cd "$(receipts_dir)" && printf 'f%015x.jsonl\n' {1..2100} | xargs touch)
	# One run in 256 does, so this fails by chance once in 10^10 times.
	for _ in {1..6000}; do
		sbx -- true
		[[ -e $(receipts_dir)/f000000000000001.jsonl ]] || break
	done
	(($(count_receipts) <= 2002))
	[[ -e $(receipts_dir)/f000000000000834.jsonl ]]
	is_live agent
}

@test "clean drops receipts by age and by total size" {
	idle_run agent
	store 0000000000100000
	sbx -- true
	run -0 sbx clean --dry-run
	says 'Would remove 1 receipt'
	(($(count_receipts) == 3))
	run -0 sbx clean
	says 'Removed 1 receipt'

	truncate -s 60M "$(receipts_dir)"/f00000000000000{1,2}.jsonl
	sbx clean
	[[ -e $(receipts_dir)/f000000000000002.jsonl && ! -e $(receipts_dir)/f000000000000001.jsonl ]]
	is_live agent
	run -125 sbx clean --older-than yesterday
	says 'give a duration'
}

@test "clean drops the cache of a workspace that is gone, and nothing else" {
	mkdir ../gone
	echo precious >"$OUTSIDE/file"
	sbx --set fs.state=~/.tool -c 'echo kept >~/.cache/note'
	sbx --workspace ../gone --set fs.state=~/.tool -c "echo login >~/.tool/note; cd ~/.cache
		ln -s $OUTSIDE link; mkdir -p locked/in $(printf 'd/%.0s' {1..300}); chmod 0 locked"
	run -0 sbx clean
	says '0 caches'
	rmdir ../gone
	run -0 sbx clean
	says "the cache of $HOME/src/gone, which is gone"
	[[ $(ls ~/.cache/sbx) == app-* && $(ls ~/.cache/sbx) != *gone* ]]
	[[ -e $OUTSIDE/file && $(sbx -c 'cat ~/.cache/note') == kept ]]
	grep -r -q login ~/.local/state/sbx/state
}
