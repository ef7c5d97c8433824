#!/usr/bin/env bats
# --push with an https origin: the real git and git-lfs, against git http-backend.
# shellcheck disable=SC2016 # the shell inside the sandbox expands these

load common
load net/servers

HOST=https://a.test:8443
PASSWORD=fake-password-0123456789

setup_file() {
	export NET=$BATS_FILE_TMPDIR
	cd "$NET" || return
	make_certificates
	echo '192.0.2.1 a.test b.test' >>/etc/hosts
	serve python3 "$SOURCE/tests/push/server.py" . 8443 server.pem server.key "me:$PASSWORD"
	eventually test -e ready
}

teardown_file() { stop_servers; }

setup() {
	common_setup
	rm -rf "$NET"/{app.git,other.git,redirect,storage}
	: >"$NET/requests.log"
	new_repo
	git clone -q --bare . "$NET/app.git"
	git -C "$NET/app.git" config receive.advertisePushOptions true
	git remote add origin "$HOST/app.git"
	echo "https://me:$PASSWORD@a.test:8443" >"$HOME/.git-credentials"
	git config --global credential.helper store
	cp "$SOURCE/tests/push/odd_pushes.py" .
}

pushing() {
	sbx --set net.private=192.0.2.1 --set "net.ca=$NET/ca.pem" --set git.default-branch=main \
		--push 'agent/*' "$@"
}

branches() { git -C "$NET/app.git" for-each-ref --format='%(refname:short)' | xargs; }
heard() { grep -qE -- "$1" "$NET/requests.log"; }
never_heard() { ! grep -E -- "$1" "$NET/requests.log"; }

@test "git fetches and pushes in each protocol version, and the credential is nowhere inside" {
	printf '#!/bin/sh\necho "option: $GIT_PUSH_OPTION_0"\n' >"$NET/app.git/hooks/pre-receive"
	chmod +x "$NET/app.git/hooks/pre-receive"
	git commit -q --allow-empty -m two
	COPY=$PASSWORD run -0 pushing --env COPY -c 'set -e
		for v in 0 1 2; do
			git -c protocol.version=$v fetch -q origin
			git -c protocol.version=$v push -q origin HEAD:agent/v$v
		done
		git clone -q --depth 1 -b agent/v2 "$(git remote get-url origin)" /tmp/shallow
		cd /tmp/shallow; git switch -qc agent/large
		head -c 3M /dev/urandom >large; git add large; git commit -qm large
		git push -u -o hello origin agent/large
		env; git config -l; cat ~/.git-credentials /proc/*/environ 2>&1 | tr -d "\0"'
	says "option: hello"
	says "set up to track"
	never_says "$PASSWORD"
	[[ $(branches) == "agent/large agent/v0 agent/v1 agent/v2 main" ]]
	heard 'git-receive-pack mine chunked'
	never_heard ' (none|other)'
}

@test "git prints why a push is refused, and the server hears nothing of it" {
	git -C "$NET/app.git" branch agent/old
	git commit -q --allow-empty -m two
	run -1 pushing -c 'git push origin HEAD:agent/ok HEAD:main; git push origin :agent/old'
	says "[remote rejected] HEAD -> main (sbx: "
	says "HEAD -> agent/ok (sbx: nothing was pushed"
	says "[remote rejected] agent/old (sbx: "
	never_heard POST
	run -1 pushing -c 'head -c 3M /dev/urandom >large; git add large; git commit -qm large
		git push origin HEAD:refs/heads/large'
	says "[remote rejected] HEAD -> large (sbx: "
	never_heard chunked
	[[ $(branches) == "agent/old main" ]]
}

@test "no coding, spelling, other secret or wider rule gets a push past the rules" {
	TOKEN=$PASSWORD run -0 pushing --allow a.test:8443 --set 'secret TOKEN.host=a.test' \
		--set 'secret TOKEN.user=me' -- python3 odd_pushes.py a.test:8443 "$(git rev-parse HEAD)"
	says "with [secret TOKEN] the command can change any branch through the API of a.test"
	[[ $(branches) == "agent/bytes agent/expect agent/gzip agent/plain agent/token main" ]]
	# Beside those five, the probe.
	[[ $(grep -c '^POST.*receive-pack' "$NET/requests.log") == 6 ]]
}

@test "the credential does not follow a redirect" {
	git clone -q --bare . "$NET/other.git"
	echo /app.git /other.git >"$NET/redirect"
	run -128 pushing --allow a.test:8443 -- git fetch origin
	heard '^GET /app.git/info/refs.* mine'
	heard '^GET /other.git/info/refs.* none'
	never_heard 'other.git.* mine'
}

@test "the user's own config chooses the helper, or else gh does, and never the workspace" {
	needs gh
	git config credential.helper "!touch $OUTSIDE/ran; :"
	git config --global --unset credential.helper
	GH_ENTERPRISE_TOKEN=$PASSWORD run -128 pushing -- git fetch origin
	says "there is no credential for $HOST/app.git"
	never_heard ' (mine|other)'
	mkdir -p "$HOME/.config/gh"
	printf 'a.test:8443:\n  user: me\n  oauth_token: %s\n' "$PASSWORD" >"$HOME/.config/gh/hosts.yml"
	run -0 pushing -- git fetch origin
	[[ ! -e $OUTSIDE/ran ]]
	git config --global credential.helper "$WORK/helper"
	run -125 pushing -- true
	says "could steer it through '$WORK/helper'"
	git config --global --unset credential.helper
	git config --global include.path "$WORK/more"
	run -125 pushing -- true
	says "could steer it through '$WORK/more'"
}

@test "the memory of init and of the monitor does not hold the credential" {
	((EUID == 0)) || skip "only root can read init's memory"
	local memory=$SOURCE/tests/net/memory.py monitor
	spawn sbx --push topic -c 'touch started; sleep 60'
	eventually test -e started
	monitor=$(monitor_of "$!")
	run -1 python3 "$memory" "$(pgrep -P "$monitor" -x sandbox-init)" "$PASSWORD"
	run -1 python3 "$memory" "$monitor" "$PASSWORD"
	run -0 python3 "$memory" "$(pgrep -P "$monitor" -x sbx-gateway)" "$PASSWORD"
}

@test "a push URL of its own takes the pushes, and the other only serves fetches" {
	git clone -q --bare . "$NET/other.git"
	git remote set-url origin "$HOST/other.git"
	git remote set-url --push origin "$HOST/app.git"
	run -0 pushing -c "set -e; git fetch origin; git push origin HEAD:agent/one
		if git push $HOST/other.git HEAD:agent/two; then exit 1; fi
		for operation in download upload; do
			curl -s -d '{\"objects\": [], \"operation\": \"'\$operation'\"}' $HOST/other.git/info/lfs/objects/batch
		done"
	says '{"objects": []}sbx: refused: [git] push uploads only to the URL that origin pushes to'
	[[ $(branches) == "agent/one main" ]]
	never_heard 'other.git.*receive-pack'
}

@test "a nested sbx pushes under the same rules" {
	run -1 pushing -- sbx -c 'git push origin HEAD:agent/nested; git push origin HEAD:refs/heads/bad'
	says "[remote rejected] HEAD -> bad (sbx: "
	[[ $(branches) == "agent/nested main" ]]
}

@test "LFS objects go up and come down, locks work, and a storage host needs a rule" {
	needs git-lfs
	git lfs install >/dev/null
	git lfs track '*.bin'
	echo first >a.bin
	git add .gitattributes a.bin
	git commit -qm first
	run -0 pushing -c 'set -e; git push -q origin HEAD:agent/lfs
		GIT_TRACE=1 GIT_CURL_VERBOSE=1 git clone -q -b agent/lfs "$(git remote get-url origin)" /tmp/c
		grep -x first /tmp/c/a.bin
		git lfs lock a.bin; git lfs unlock --force a.bin || git lfs unlock a.bin'
	says '"Authorization": "Basic ****'
	never_says "$(printf %s "me:$PASSWORD" | base64)"
	says "does not break other people's locks"
	says "Unlocked a.bin"
	heard '^POST /app.git/info/lfs/verify mine'

	echo https://b.test:8443/storage >"$NET/storage"
	echo second >a.bin
	git commit -qam second
	run -1 pushing -- git -c lfs.transfer.maxretries=1 -c lfs.transfer.maxretrydelay=0 push origin HEAD:agent/lfs
	says "refused b.test"
	says "--allow"
	run -0 pushing --allow 'PUT https://b.test:8443/storage/*' -- git push origin HEAD:agent/lfs
	heard '^PUT /storage/.* none'
}

@test "a first use of LFS inside is named, with a line that sends the content" {
	needs git-lfs
	git lfs install --skip-repo >/dev/null
	git config --global http.sslCAInfo "$NET/ca.pem"
	run -0 pushing -- git push -q origin HEAD:agent/lfs
	never_says 'Git LFS'
	run -0 pushing -c 'set -e; echo "*.bin filter=lfs" >.gitattributes; echo first >a.bin
		git add .gitattributes a.bin; git commit -qm first; git push -q origin HEAD:agent/lfs'
	says 'sent pointers without their content'
	local line=${output##*outside, run: }
	run -1 grep '^PUT ' "$NET/requests.log"
	run -0 sh -c "${line%%$'\n'*}"
	heard '^PUT '
}

@test "the server is asked for its default branch, with no helper that the sandbox can write" {
	local asking=(sbx --set net.private=192.0.2.1 --set "net.ca=$NET/ca.pem" --push '*')
	git -C "$NET/app.git" branch -m main trunk
	git config --global http.sslCAInfo "$NET/ca.pem"
	run -1 "${asking[@]}" -c 'git push origin HEAD:refs/heads/other && git commit -q --allow-empty -m two &&
		git push origin HEAD:trunk'
	says "'*' does not cover the default branch"
	[[ $(branches) == 'other trunk' ]]

	# Without a helper, gh gives the credential.
	mkdir "$OUTSIDE/bin"
	printf '#!/bin/sh\necho username=me; echo password=%s\n' "$PASSWORD" >"$OUTSIDE/bin/gh"
	chmod +x "$OUTSIDE/bin/gh"
	: >"$HOME/.git-credentials"
	PATH=$OUTSIDE/bin:$PATH run -0 "${asking[@]}" -- true
	[[ ! -s $HOME/.git-credentials ]]

	printf '#!/bin/sh\ntouch %s/ran\n' "$OUTSIDE" >helper
	chmod +x helper
	git config --global credential.helper "$WORK/helper"
	run -125 "${asking[@]}" -- true
	says "could steer it through '$WORK/helper'"
	[[ ! -e $OUTSIDE/ran ]]
}

# By address, since in that mode the command reads the host's /etc/hosts.
@test "it works in Landlock mode" {
	local url=https://192.0.2.1:8443/app.git
	git remote set-url origin "$url"
	sed -i s/a.test/192.0.2.1/ "$HOME/.git-credentials"
	run -1 pushing --isolation landlock --set "git.origin=$url" -c \
		'git push origin HEAD:agent/landlock; git push origin HEAD:refs/heads/bad'
	says "[remote rejected] HEAD -> bad (sbx: "
	[[ $(branches) == "agent/landlock main" ]]
}

@test "without a gateway the run says that the flag does nothing" {
	run -0 sbx --push topic --set net.mode=host -- true
	says "adds no credential and limits nothing"
}
