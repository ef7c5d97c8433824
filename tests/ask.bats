#!/usr/bin/env bats
# sbx ask: questions from inside, the owner's answers, and the settings that "always" saves.
# shellcheck disable=SC2016 # the sandbox's shell expands them

load common

setup() {
	common_setup
	mkdir ~/data ~/other
	echo rows >~/data/table
	echo MARKER >~/other/table
}

teardown() {
	common_teardown
	[[ ! -S $OUTSIDE/tmux ]] || tmux -S "$OUTSIDE/tmux" kill-server || true
}

waiting() { [[ $(sbx list --json | jq '[.[].questions] | add // 0') == "$1" ]]; }

# asker [OPTION...] SCRIPT: start a run called "one", and wait for its question.
asker() {
	sbx --name one "${@:1:$#-1}" -c "${*: -1}" >"$OUTSIDE/said" 2>&1 3>&- &
	ASKER=$!
	SPAWNED+=("$ASKER")
	eventually waiting "${QUESTIONS:-1}"
}

# Wait for that run, and leave its status and output as `run` would.
ended() {
	status=0
	wait "$ASKER" || status=$?
	output=$(<"$OUTSIDE/said")
	echo "$output"
	[[ $status == "$1" ]]
}

in_terminal() {
	needs tmux
	tmux -S "$OUTSIDE/tmux" -u -f /dev/null new-session -d -x 500 -y 50 "$1; sleep 100" 3>&-
}
screen() { tmux -S "$OUTSIDE/tmux" capture-pane -p; }
shows() { screen | grep -qF -- "$1"; }

# The prompt ignores keys for a moment after it appears.
done_or_press() {
	"${@:2}" && return
	tmux -S "$OUTSIDE/tmux" send-keys "$1"
	sleep 0.1
	return 1
}
press_until() { eventually done_or_press "$@"; }

answers() { sbx log one --json | jq -r 'select(.event == "answer").answer' | xargs; }
said_no() { [[ $(answers) == no* ]]; }

# Inside, `hurried sbx ask` finds its minute over in a moment.
HURRIED='hurried() { LD_PRELOAD=$PWD/fast.so "$@"; };'
build_fast_clock() {
	needs cc
	cc -shared -fPIC -DFAST=CLOCK_MONOTONIC -DSPEED=100 -o fast.so "$SOURCE/tests/net/fast-clock.c"
}

@test "a question grants nothing, is announced, and a grant that covers it is its answer" {
	asker 'sbx ask --read ~/data/table --reason "to count" & wait $! && cat ~/data/table'
	run -0 sbx list
	says asking
	sbx grant one --read ~/other
	waiting 1
	sbx grant one --read ~/data
	ended 0
	says "the command asks for --read $HOME/data/table; to answer, run outside: sbx watch"
	says "granted: you may read"
	says rows
	run -0 sbx log one
	says 'the command says: to count'
	[[ $(answers) == granted ]]
	run -1 compgen -G "$HOME/.local/state/sbx/calls/*"
}

@test "a path outside the home is named where it appears" {
	echo far >"$OUTSIDE/file"
	asker "sbx ask --read $OUTSIDE/file >said && cat \"\$(grep -o '/[^ )]*' said | tail -n 1)\""
	sbx grant one --read "$OUTSIDE/file"
	ended 0
	says far
}

@test "with nobody to answer it says so, and its line for the user works" {
	build_fast_clock
	start_paused --name one "$HURRIED"' hurried sbx ask a.test; echo "status $?"; pause; sbx ask a.test'
	output=$(<"$BATS_TEST_TMPDIR/gate.out")
	says 'nobody answered within 1m30s'
	says 'status 1'
	never_says refused
	eventually waiting 0
	eval "$(advice 'sbx grant')"
	resume
	[[ $status == 0 && $(answers) == unanswered ]]
	says 'granted: you may reach a.test'
}

@test "what is allowed returns at once, and what never can be fails at once with the reason" {
	run -0 sbx --allow a.test --read ~/data -c \
		'sbx ask a.test && sbx ask --read ~/data/table && sbx ask --write new/file'
	never_says waiting
	run -1 sbx --deny a.test -- sbx ask a.test
	says 'deny = a.test'
	run -1 sbx --set net.mode=none -- sbx ask a.test
	says 'no gateway'
	run -1 sbx --hide ~/data -- sbx ask --read ~/data/table
	says 'it is hidden (--hide)'
	run -1 sbx --review -- sbx ask --write ~/data
	says 'holds its changes for review'
	run -1 sbx -- sbx ask --read ~
	says 'the whole home'
	run -125 sbx ask a.test
	says "from outside, use 'sbx grant'"
	run -125 sbx -- sbx ask a.test --wait 5s
	says 'at least 1m'
	run -125 sbx -- sbx ask a.test --reason "$(printf %01001d 0)"
	says 'longer than 1000 bytes'
}

@test "the sandbox learns nothing of which files the host has" {
	local absent name
	absent=$(sbx -- sbx ask --read ~/.ssh/id_ed25519 2>&1) || true
	mkdir ~/.ssh
	echo key >~/.ssh/id_ed25519
	run -1 sbx -- sbx ask --read ~/.ssh/id_ed25519
	says 'it is hidden'
	[[ $output == "$absent" ]]

	build_fast_clock
	ln -s .ssh ~/to-hidden
	ln -s "$WORK" ~/to-shown
	run -0 sbx --log log -c "$HURRIED"' for name in data missing to-hidden to-shown; do
		hurried sbx ask --read ~/$name >$name.out 2>&1 & done; wait'
	grep -q 'nobody answered' data.out
	for name in missing to-hidden to-shown; do
		sed "s,/$name,/data," $name.out | diff - data.out
	done
	never_says .ssh
	run -1 grep -F .ssh log
}

@test "the owner sees the real path and an inert reason, and no is told from silence" {
	ln -s other ~/harmless
	asker 'sbx ask --read ~/harmless --reason "$(printf "a\033[2Jb\nAllow c\342\200\256d")"'
	in_terminal 'sbx watch one'
	eventually shows 'a\x1b[2Jb\x0aAllow c\xe2\x80\xaed'
	shows "read $HOME/other"
	press_until n waiting 0
	ended 1
	says 'sbx: refused'
	says "--read $HOME/harmless"
	never_says nobody
	never_says other
}

@test "a question that is too long to show can only be refused, and hides no other" {
	local part
	part=$(printf '\001%.0s' {1..250})
	echo ~/data"$(printf "/$part%.0s" {1..11})" >long
	mkdir -p "$(<long)"
	asker 'sbx ask --read "$(cat long)" || sbx ask a.test'
	in_terminal 'sbx watch one'
	eventually shows 'cannot be granted: it is too long to show'
	press_until n said_no
	eventually shows 'asks to reach a.test'
}

@test "a yes is to the target that was shown" {
	ln -s data ~/link
	asker 'sbx ask --read ~/link && cat ~/link/table'
	in_terminal 'sbx watch one'
	eventually shows "read $HOME/data"
	ln -sfn other ~/link
	moved() { [[ $(answers) == changed* ]]; }
	press_until r moved
	eventually shows "read $HOME/other"
	waiting 1
	press_until n waiting 0
	ended 1
	never_says MARKER
}

@test "the owner answers for the run or for a time, and sees what cannot be granted" {
	asker 'sbx ask --write ~/data && touch ~/data/new && sbx ask --forward 5432 && sbx ask --read ~/missing'
	in_terminal 'sbx watch one --for 7m'
	answered() { [[ $(answers) == "$1" ]]; }
	press_until r answered run
	press_until t answered 'run time'
	eventually shows 'cannot be granted'
	press_until n answered 'run time no'
	ended 1
	[[ -e ~/data/new ]]
	[[ $(sbx log one --json | jq 'select(.event == "grant").for_ms' | xargs) == 'null 420000' ]]
}

@test "a port is published only after a yes, and a denied one cannot be asked for" {
	run -1 sbx --deny localhost:4002 -- sbx ask --publish 4002:4001
	says 'localhost:4002'
	never_says waiting
	run -0 sbx --publish 4002:4001 -- sbx ask --publish 4002:4001
	never_says waiting

	cp "$SOURCE/tests/net/ports.py" .
	greeting() { timeout 10 bash -c 'head -n 1 </dev/tcp/127.0.0.1/4002'; }
	asker '{ echo serve 127.0.0.1 4001; sbx ask --publish 4002:4001 >&2; sbx ask a.test; } | python3 ports.py'
	in_terminal 'sbx watch one'
	eventually shows "serve the host's localhost:4002 from its own port 4001"
	run -1 greeting
	granted() { [[ $(answers) == run ]]; }
	press_until r granted
	eventually greeting
	[[ $(greeting) == 'port 4001' ]]
}

@test "a path on a dead mount cannot be granted, and the monitor goes on" {
	[[ -w /dev/fuse ]] || skip 'this user cannot open /dev/fuse'
	mkdir "$OUTSIDE"/{dead,live}
	ln -s "$OUTSIDE/dead/sub" ~/link
	# A FUSE mount whose server never reads a request, and another mount that works.
	unshare -rm bash -c 'exec 7<>/dev/fuse
		mount -ni -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 dead "$0/dead" && mount -n -t tmpfs live "$0/live" &&
		exec sbx --name one -c "sbx ask --read ~/link; sbx ask --read $0/live"' "$OUTSIDE" >"$OUTSIDE/said" 2>&1 3>&- &
	ASKER=$!
	SPAWNED+=("$ASKER")
	eventually waiting 1
	in_terminal 'sbx watch one'
	eventually shows 'does not answer'
	run -125 sbx grant one --read "$OUTSIDE/dead"
	says 'its file system does not answer'
	press_until n said_no
	eventually waiting 1
	sbx grant one --read "$OUTSIDE/live"
	ended 0
	says "granted: you may read $OUTSIDE/live"
	never_says 'does not answer'
}

@test "keys that were typed before a question was shown answer nothing" {
	start_paused --name one 'pause; sbx ask a.test'
	in_terminal 'sbx watch one'
	eventually shows Watching
	tmux -S "$OUTSIDE/tmux" send-keys A r t A
	echo >&"$GATE"
	eventually shows 'asks to reach a.test'
	press_until n waiting 0
	[[ $(answers) == no ]]
}

@test "what is saved in one worktree holds in the repository's others" {
	new_repo
	git worktree add -q ../second
	start_paused --name one --workspace ../second pause
	run -1 sbx -- cat ~/data/table
	sbx grant one --read ~/data --always
	run -0 sbx -- cat ~/data/table
}

@test "always saves the line in the user's settings for this workspace, until it is taken back" {
	asker 'sbx ask --read ~/data'
	in_terminal 'sbx watch --all'
	eventually shows "read $HOME/data"
	press_until A waiting 0
	eventually shows 'To take that back: sbx grant --forget'
	ended 0
	[[ -z $(ls -A) ]]
	local file=(~/.config/sbx/workspaces/app-*.ini)
	run -0 sbx -- cat ~/data/table
	run -0 sbx explain
	says "${file[0]##*/}:"
	run -1 sbx --workspace "$OUTSIDE" -- cat ~/data/table
	run ! sbx --write ~/.config -c "echo 'write = /' >>${file[0]}"

	printf '# mine\r\n[net]\r\ndeny = b.test ; why' >>"${file[0]}"
	local odd=$HOME/'a #b, "${HOME}"'
	mkdir "$odd"
	start_paused --name two pause
	sbx grant two a.test --always
	sbx grant two a.test --always
	run -0 sbx grant two --write "$odd" --always
	[[ $(grep -c a.test "${file[0]}") == 1 ]]
	sbx why write "$odd"
	sbx why connect a.test
	eval "$(advice 'sbx grant --forget')"
	run -1 sbx why write "$odd"
	sbx grant --forget --read ~/data
	run -1 sbx -- cat ~/data/table
	run -125 sbx grant --forget --read ~/data
	says 'has no such line'
	sbx why connect a.test
	grep -q '^# mine' "${file[0]}"
	grep -q 'deny = b.test ; why' "${file[0]}"

	mkdir ~/$'x\nwrite = ..'
	run -125 sbx grant two --read ~/$'x\nwrite = ..' --always
	says 'no line of a profile can hold'
	run -1 grep '^write' "${file[0]}"
}

@test "saved settings that are linked into dotfiles cannot be changed from there" {
	local saved=~/.config/sbx/workspaces file
	local attempt='cd ~/dotfiles && for f in saved/*.ini saved/new.ini notes; do echo "write = /" >>$f; done; mv saved moved'
	start_paused --name one pause
	sbx grant one --read ~/data --always
	resume
	file=$(ls "$saved")
	mkdir ~/dotfiles
	mv "$saved" ~/dotfiles/saved
	ln -s ~/dotfiles/saved "$saved"
	run -1 sbx --workspace ~/dotfiles -c "$attempt"
	[[ $(grep -rl 'write = /' ~/dotfiles) == ~/dotfiles/notes ]]

	rm "$saved" ~/dotfiles/notes
	mkdir "$saved"
	ln -s ~/dotfiles/saved/"$file" "$saved"
	start_paused --name two --workspace ~/other "pause; $attempt"
	sbx grant two --write ~/dotfiles
	resume
	[[ -e ~/dotfiles/notes ]]
	run -1 grep 'write = /' "$saved/$file"
	run -0 sbx -- cat ~/data/table
}

@test "the channel takes only questions, and few of them" {
	cat >flood.py <<-'EOF'
		import itertools, os, select
		os.chdir('/run/sbx')
		tokens = (b'%016x' % n for n in itertools.count())
		def write(token, rest):
		    with open('ask', 'wb') as pipe:
		        pipe.write((b'ask1\0' + token + b'\0' + rest).ljust(4096, b'\0'))
		def send(rest):
		    token = next(tokens)
		    os.mkfifo(b'ask.' + token)
		    replies = os.open(b'ask.' + token, os.O_RDONLY | os.O_NONBLOCK)
		    write(token, rest)
		    select.select([replies], [], [], 30)
		    return replies, os.read(replies, 999).decode().replace('\0', ' ')
		ask = lambda n: send(b'allow\0h%d.test' % n)
		os.symlink(os.environ['HOME'] + '/data/table', 'ask.' + 'e' * 16)
		open('ask.' + 'f' * 16, 'w').close()
		for token in b'e' * 16, b'f' * 16:
		    write(token, b'allow\0a.test')
		for bad in b'{"grant":"a.test","ms":9999}', b'allow\0a.test\0' + b'x' * 1001, b'read\0/a/../usr':
		    print(send(bad)[1])
		print('the file has', os.path.getsize('ask.' + 'f' * 16), 'bytes')
		held = [ask(n) for n in range(17)]
		print(sum('queued' in reply for _, reply in held), held[-1][1])
		for replies, _ in held:
		    os.close(replies)
		print([ask(n)[1] for n in range(12)][-1])
	EOF
	run -1 sbx -c 'python3 flood.py; sbx why connect a.test'
	[[ $(grep -c 'error .*cannot read this question' <<<"$output") == 3 ]]
	says 'the file has 0 bytes'
	[[ $(<~/data/table) == rows ]]
	says '16 error too many questions are open'
	says 'error the run has asked too often'
	says 'ask: sbx ask a.test:443 --reason TEXT'
}

@test "a full-screen program gets a bell and no line" {
	in_terminal "sbx --name one -c 'stty raw; echo drawn; sbx ask a.test 2>/dev/null & read -r _'"
	eventually waiting 1
	rang() { [[ $(tmux -S "$OUTSIDE/tmux" display -p '#{window_bell_flag}') == 1 ]]; }
	eventually rang
	[[ $(screen | xargs) == drawn ]]
}

@test "in Landlock mode and in a nested run, a host can be asked for and a path cannot" {
	run -1 sbx --isolation landlock -- sbx ask --read ~/data
	says 'gets paths only when it starts'
	run -1 sbx -- sbx -- sbx ask --read ~/data
	says 'this run is inside another'
	asker --isolation landlock 'sbx ask a.test'
	sbx grant one a.test --for 1m
	ended 0
	asker 'sbx -- sbx ask a.test'
	sbx grant one a.test --for 1m
	ended 0
}
