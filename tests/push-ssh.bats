#!/usr/bin/env bats
# --push with an ssh origin: the real git and ssh, against an sshd of the test's own on loopback.
# shellcheck disable=SC2016 # the shell inside the sandbox expands these

load common
load net/servers

setup_file() {
	export NET=$BATS_FILE_TMPDIR
	touch "$NET/pids"
	command -v sshd >/dev/null || return 0
	cd "$NET" || return
	ssh-keygen -q -t ed25519 -N '' -f host
	ssh-keygen -q -t ed25519 -N '' -f key
	echo '127.0.0.1 git.test' >>/etc/hosts
	# The server notes what each session was given, and then acts as a git host does.
	cat >serve <<-EOF
		echo "\$SSH_ORIGINAL_COMMAND|\$GIT_PROTOCOL|\$SSH_AUTH_SOCK" >>$NET/sessions
		HOME=$NET exec git-shell -c "\$SSH_ORIGINAL_COMMAND"
	EOF
	# Only root's sshd wants this folder, and the test has a mount namespace of its own.
	((EUID != 0)) || { mount -t tmpfs run /run && mkdir /run/sshd; }
	serve "$(command -v sshd)" -D -f /dev/null -h "$NET/host" -o PidFile=none -o StrictModes=no \
		-o ListenAddress=127.0.0.1:2222 -o AuthorizedKeysFile="$NET/key.pub" -o PermitUserRC=no \
		-o AcceptEnv=GIT_PROTOCOL -o ForceCommand="sh $NET/serve" -o MaxStartups=100
	eventually listening 2222
}

teardown_file() { stop_servers; }

setup() {
	common_setup
	needs sshd ssh
	: >"$NET/sessions"
	# Ssh would look for its files in the account's home, and not in the test's.
	git config --global core.sshCommand 'ssh -F ~/.ssh/config'
	mkdir -m 700 ~/.ssh
	cp -p "$NET/key" ~/.ssh/id_ed25519
	echo "[git.test]:2222 $(<"$NET/host.pub")" >~/.ssh/known_hosts
	cat >~/.ssh/config <<-EOF
		IdentityFile $HOME/.ssh/id_ed25519
		UserKnownHostsFile $HOME/.ssh/known_hosts
		KexAlgorithms curve25519-sha256
		Host forge
		HostName git.test
		Port 2222
		ForwardAgent yes
	EOF
	new_repo
	git commit -q --allow-empty -m two
	REMOTE="$OUTSIDE/app.git"
	git clone -q --bare . "$REMOTE"
	git remote add origin "forge:$REMOTE"
}

PUSH=(--push 'agent/*' --set git.default-branch=main)
pushing() { sbx "${PUSH[@]}" "$@"; }
remote_refs() { git -C "$REMOTE" for-each-ref --format='%(refname)' | xargs; }

@test "git fetches and pushes in each protocol version, shallow, with options and -u" {
	git -C "$REMOTE" config receive.advertisePushOptions true
	printf '#!/bin/sh\necho "option: $GIT_PUSH_OPTION_0"\n' >"$REMOTE/hooks/pre-receive"
	chmod +x "$REMOTE/hooks/pre-receive"
	run -128 sbx -- git ls-remote origin
	run -0 pushing -c 'set -e
		for v in 0 1 2; do
			git -c protocol.version=$v clone -q --depth 1 "$(git remote get-url origin)" /tmp/$v
			(cd /tmp/$v && head -c 3000000 /dev/urandom >large && git add large && git commit -qm large &&
				git -c protocol.version=$v push -q origin HEAD:refs/heads/agent/$v)
		done
		git switch -qc agent/work
		git push -u -o ci.skip origin agent/work
		git push'
	says 'option: ci.skip'
	says 'Everything up-to-date'
	never_says 'sbx:'
	[[ $(remote_refs) == 'refs/heads/agent/0 refs/heads/agent/1 refs/heads/agent/2 refs/heads/agent/work refs/heads/main' ]]
	[[ $(git rev-parse --abbrev-ref 'agent/work@{u}') == origin/agent/work ]]
	git -C "$REMOTE" fsck
	[[ $(grep upload-pack "$NET/sessions" | cut -d'|' -f2 | xargs -d '\n') == ' version=1 version=2' ]]
}

@test "a push with any other ref is refused whole, and so is another repository or command" {
	needs git-lfs
	git clone -q --bare . "$OUTSIDE/other.git"
	git -C "$REMOTE" branch agent/old
	git commit -q --allow-empty -m three
	git tag v1
	git switch -qc lfs
	printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 1\n' 1 >large
	git add large && git commit -qm large
	git switch -q main
	run -0 pushing --env "OTHER=$OUTSIDE/other.git" -c '
		try() { "$@" && echo "WENT THROUGH: $*"; }
		try git push origin HEAD:refs/heads/agent/new HEAD:main
		try git push origin v1
		try git push origin :agent/old
		try git push "forge:$OTHER" HEAD:refs/heads/agent/new
		try git push --receive-pack="touch ran;" origin HEAD:refs/heads/agent/new
		try git archive --remote origin main
		try git lfs fetch origin lfs
		git push origin HEAD:refs/heads/agent/good'
	never_says 'WENT THROUGH'
	says '[remote rejected] HEAD -> main'
	says '[remote rejected] HEAD -> agent/new'
	says '[remote rejected] v1 -> v1'
	says '[remote rejected] agent/old'
	says 'agent/*'
	says 'other: --push reaches only origin as it was at the start'
	says "refused 'touch ran;"
	says "refused 'git-upload-archive"
	says 'refused Git LFS over ssh'
	[[ $(remote_refs) == 'refs/heads/agent/good refs/heads/agent/old refs/heads/main' ]]
	[[ $(git -C "$REMOTE" log -1 --format=%s main) == two ]]
	run -1 grep -v receive-pack "$NET/sessions"
}

@test "a caller that is not git gets no further: the checks are outside" {
	cat >call.py <<-'EOF'
		import os, subprocess, sys
		def call(data, number=[0]):
		    number[0] += 1
		    token = "%016x" % number[0]
		    names = [f"/run/sbx/ssh.{token}.{i}" for i in range(4)]
		    for name in names: os.mkfifo(name)
		    ends = [os.open(name, os.O_RDONLY | os.O_NONBLOCK) for name in names]
		    send = os.open(names[0], os.O_WRONLY)
		    with open("/run/sbx/ssh", "w") as monitor: monitor.write(token)
		    import select; select.select([ends[3]], [], [])
		    answer = os.read(ends[3], 1)
		    if data is None: return answer
		    os.write(send, data); os.close(send)
		    for end in ends: os.set_blocking(end, True)
		    return b"".join(open(end, "rb").read() for end in ends[1:3])
		def line(text): return b"%04x" % (len(text) + 4) + text
		def create(ref): return line(b"0" * 40 + b" " + head + b" " + ref + b"\0report-status") + b"0000"
		head = subprocess.check_output(["git", "rev-parse", "HEAD"]).strip()
		pack = subprocess.check_output(["git", "pack-objects", "--stdout"], input=b"")
		assert b"not a request" in call(b"x2") and b"not a request" in call(b"u;")
		assert b"ng refs/heads/bad " in call(b"r0" + create(b"refs/heads/bad") + pack)
		assert b"push was refused" in call(b"r0zzzz")
		assert b"ok refs/heads/agent/a" in call(b"r0" + create(b"refs/heads/agent/a") + pack + create(b"refs/heads/second") + pack)
		assert [call(None) for _ in range(17)] == [b"+"] * 16 + [b"-"]
	EOF
	git clone -q --bare . "$OUTSIDE/other.git"
	run -0 pushing --env "OTHER=$OUTSIDE/other.git" -c 'set -e
		eval "${GIT_SSH_COMMAND%% forge *} forge 0 $OTHER - - - forge \"git-upload-pack $OTHER\"" </dev/null >/dev/null || true
		python3 call.py'
	[[ $(remote_refs) == 'refs/heads/agent/a refs/heads/main' ]]
	grep upload-pack "$NET/sessions"
	run -1 grep other.git "$NET/sessions"
}

@test "neither key nor agent is inside or forwarded, and no process outlives the run" {
	spawn ssh-agent -D -a "$BATS_TEST_TMPDIR/agent" >/dev/null
	export SSH_AUTH_SOCK=$BATS_TEST_TMPDIR/agent
	eventually ssh-add -q ~/.ssh/id_ed25519
	mv ~/.ssh/id_ed25519 ~/.ssh/unused
	start_paused --push 'agent/*' --env "MARK=$(sed -n 4p ~/.ssh/unused)" --env "AGENT=$SSH_AUTH_SOCK" '
		git push -q origin HEAD:refs/heads/agent/a || exit
		! grep -rsF -D skip -e "$MARK" ~ /run /tmp && ! SSH_AUTH_SOCK=$AGENT ssh-add -l || exit
		sleep 1000 | eval "$GIT_SSH_COMMAND forge \"git-receive-pack \$(git remote get-url origin | cut -d: -f2)\"" >/tmp/refs &
		await test -s /tmp/refs
		pause'
	local service relay
	service=$(pgrep -P "$MONITOR" -x sbx-ssh)
	relay=$(pgrep -P "$service" -x sbx-relay)
	grep -q '^Seccomp:.2' "/proc/$relay/status"
	pgrep -s "$service" -x ssh
	resume
	((status == 0))
	eventually eval "! pgrep -r R,S,D -s $service,$relay"
	run -1 grep -v '|$' "$NET/sessions"
}

@test "the user's config chooses ssh, never the workspace's, and other hosts keep theirs" {
	printf '#!/bin/sh\necho "planted $*" >&2; touch "%s/ran"; exit 1\n' "$OUTSIDE" >ssh
	chmod +x ssh
	git config core.sshCommand "$WORK/ssh"
	mv ~/.ssh/id_ed25519 ~/.ssh/work
	git config --global core.sshCommand 'ssh -F ~/.ssh/config -i ~/.ssh/work'
	PATH=$WORK:$PATH run -128 pushing -c 'git ls-remote origin && git ls-remote elsewhere.test:x'
	says refs/heads/main
	says "elsewhere.test git-upload-pack 'x'"
	git config --global core.sshCommand "$WORK/ssh"
	run -128 pushing -- git ls-remote origin
	says "the sandbox can change '$WORK/ssh'"
	# A wildcard has sbx ask the server for its default branch.
	run -125 sbx --push 'agent/*' -- true
	says "the sandbox can change '$WORK/ssh'"
	git config --global core.sshCommand 'ssh -F ~/.ssh/config'
	run -128 pushing --write ~/.ssh/config -- git ls-remote origin
	says "the sandbox can change '$HOME/.ssh/config'"
	run -125 pushing --set limits.upload=1M -- true
	says 'limits.upload cannot count'
	run -125 pushing --set net.deny=forge -- true
	says "covers origin's host"
	run -125 pushing --set net.mode=none -- true
	says 'lets nothing reach origin'
	git remote set-url origin -- "-oProxyCommand=touch $OUTSIDE/ran:x"
	run -125 pushing -- true
	[[ ! -e $OUTSIDE/ran ]]
}

@test "an unknown host or a locked key fails at once, and names the fix" {
	git remote set-url origin "ssh://git.test:2222$REMOTE"
	mv ~/.ssh/known_hosts ~/.ssh/known
	run -128 pushing -- git fetch
	says 'Host key verification failed'
	says "'ssh -p 2222 git.test'"
	run -125 sbx --push 'agent/*' -- true
	says 'first accept a new host'
	mv ~/.ssh/known ~/.ssh/known_hosts
	run -0 pushing -- git fetch
	ssh-keygen -q -p -a 1 -N passphrase -f ~/.ssh/id_ed25519
	run -128 pushing -- git fetch
	says 'Permission denied'
	says ssh-add
}

@test "it works without namespaces, in a worktree, under review and in an inner run" {
	run -0 sbx --isolation landlock "${PUSH[@]}" --set "git.origin=forge:$REMOTE" -- \
		git push origin HEAD:refs/heads/agent/landlock
	run -0 sbx worktree task "${PUSH[@]}" -- git push origin HEAD:refs/heads/agent/worktree
	run -0 pushing -- "$(command -v sbx)" -c 'git push origin HEAD:refs/heads/agent/inner'
	run -0 sbx --review "${PUSH[@]}" -- git push origin HEAD:refs/heads/agent/review
	[[ $(remote_refs) == *inner*landlock*review*worktree* ]]
}

@test "a worktree's push -u lasts for later runs, and the receipt has each ref" {
	run -1 sbx worktree fix-one --push 'sbx/*' -c 'git commit -q --allow-empty -m three &&
		git push -qu origin HEAD && git push origin HEAD:main'
	says 'refused a push of refs/heads/main'
	[[ $(git -C "$REMOTE" rev-parse sbx/fix-one) == "$(git rev-parse sbx/fix-one)" ]]
	run -0 sbx log --workspace "$WORK.worktrees/fix-one"
	says "allowed  push to forge: create refs/heads/sbx/fix-one 000000000000..$(git rev-parse --short=12 sbx/fix-one) (push = sbx/* (--push))"
	says 'refused  push to forge: update refs/heads/main'
	run -0 sbx log --workspace "$WORK.worktrees/fix-one" --json
	says "\"new\":\"$(git rev-parse sbx/fix-one)\""
	run -0 sbx worktree fix-one --push 'sbx/*' -c 'git commit -q --allow-empty -m four && git push -q'
	[[ $(git -C "$REMOTE" rev-parse sbx/fix-one) == "$(git rev-parse sbx/fix-one)" ]]
}

@test "an agent is told what it may push, and finds a refused push in its log" {
	ANTHROPIC_API_KEY=fake-key-0123456789 run -0 pushing -q -p claude -c 'git push -q origin HEAD:refs/heads/other
		sbx log; cat ~/.claude/CLAUDE.md'
	says 'push branches that match `agent/*`'
	says 'refused  push to forge: create refs/heads/other'
}
