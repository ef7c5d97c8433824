#!/usr/bin/env bats
# The rules for pushes, whatever carries them. tests/unit/push.c has the parser's corners.

load common

setup() {
	common_setup
	new_repo
}

# An origin over ssh whose default branch is trunk. The stand-in for ssh runs the command here.
ssh_origin() {
	git init -q --bare -b trunk "$OUTSIDE/app.git"
	git push -q "$OUTSIDE/app.git" main:trunk
	mkdir "$OUTSIDE/bin"
	cat >"$OUTSIDE/bin/ssh" <<-'EOF'
		#!/bin/bash
		exec sh -c "${!#}"
	EOF
	chmod +x "$OUTSIDE/bin/ssh"
	PATH=$OUTSIDE/bin:$PATH
	git remote add origin "git@git.test:$OUTSIDE/app.git"
}

# Push to a server that advertises the capabilities in $1, and judges by the pattern agent/*.
push_to_judge() {
	local line zero
	zero=$(git rev-parse HEAD | tr 1-9a-f 0)
	line="$zero capabilities^{}|$1"
	printf '%04x%s\n0000' $((${#line} + 5)) "$line" | tr '|' '\0' >"$OUTSIDE/refs"
	git push --receive-pack="cat '$OUTSIDE/refs'; judge-push 'agent/*' #" "$OUTSIDE" "${@:2}"
}

@test "git prints the refusal for each ref, with and without side-band" {
	git tag v1
	for band in side-band-64k ''; do
		run -1 push_to_judge "report-status $band" main main:agent/x v1
		says "side-band=$((${#band} > 0))"
		says "main -> main (sbx: only branches that match 'agent/*' can be pushed; to allow it, run with --push main)"
		says 'main -> agent/x (sbx: nothing was pushed, since another ref was refused)'
		says 'v1 -> v1 (sbx: only branches can be pushed'
	done
	# This report needs several packets.
	run -1 push_to_judge 'report-status-v2 side-band-64k' main:refs/heads/other-{1..600}
	[[ $(grep -c 'remote rejected.*sbx: only branches that match' <<<"$output") == 600 ]]
}

@test "what git sends is read: shallow, SHA-256, options and a certificate" {
	git init -q --object-format=sha256 "$OUTSIDE/full"
	git -C "$OUTSIDE/full" commit -q --allow-empty -m one
	git -C "$OUTSIDE/full" commit -q --allow-empty -m two
	git clone -q --depth 1 "file://$OUTSIDE/full" "$OUTSIDE/shallow"
	cd "$OUTSIDE/shallow"
	cat >"$OUTSIDE/gpg" <<-'EOF'
		#!/bin/sh
		cat >/dev/null
		printf '\n[GNUPG:] SIG_CREATED \n' >&2
		printf -- '-----BEGIN PGP SIGNATURE-----\n\nAAAA\n-----END PGP SIGNATURE-----\n'
	EOF
	chmod +x "$OUTSIDE/gpg"
	git config gpg.program "$OUTSIDE/gpg"
	for signed in 0 1; do
		run -1 push_to_judge 'report-status push-options push-cert=1 object-format=sha256' \
			--signed=$signed -o ci.skip -o two main main:agent/x
		says "refs=2 options=2 sha256=1 certified=$signed"
		says 'main -> main (sbx: only branches that match'
	done
}

@test "origin follows pushurl, insteadOf and pushInsteadOf, and its login is never shown" {
	git remote add origin short:team/app
	git config --global url.https://wrong.test/.insteadOf sho
	git config --global url.https://me:MARKER@git.test/.insteadOf short:
	run -0 sbx explain --push 'agent/*'
	says 'Pushes:     to https://git.test/team/app'
	says 'of agent/*, but not the default branch'
	never_says MARKER
	git config --global url.git@git.test:.pushInsteadOf short:
	run -0 sbx explain --push x
	says 'Pushes:     to git@git.test:team/app'
	says 'fetching from https://git.test/team/app'
	git config remote.origin.pushurl short:me/fork
	run -0 sbx why --push x push x
	says 'origin is https://git.test/me/fork'
}

@test "an origin that is missing or cannot be carried stops the run" {
	run -125 sbx --push x -- true
	says 'no remote named origin'
	git remote add origin http://me:MARKER@git.test/app
	run -125 sbx --push x -- true
	says 'not encrypted'
	never_says MARKER
	git remote set-url origin https://git.test/app
	run -125 sbx --push 'refs/tags/*' -- true
	says "give a branch's name"
	git remote set-url --add origin https://git.test/mirror
	run -125 sbx --push x -- true
	says 'several values'
}

@test "an earlier run cannot choose where pushes go" {
	run -0 sbx -- git remote add origin https://git.test/chosen
	run -125 sbx why --push x push x
	says 'origin was added inside a sandbox, as https://git.test/chosen'
	eval "$(advice 'git config --unset')"
	run -0 sbx -- sh -c 'git remote set-url origin https://git.test/moved &&
		git config remote.origin.pushurl https://git.test/moved &&
		git config url.https://git.test/moved.insteadOf https://git.test/chosen'
	run -0 sbx why --push x push x
	says 'origin is https://git.test/chosen'

	run -125 sbx why --push x --isolation landlock push x
	says 'an earlier run could have moved origin'
	run -0 sbx why --push x --isolation landlock --set git.origin=https://git.test/chosen push x
	run -125 sbx why --push x --set git.origin=https://git.test/other push x
	says 'which git.origin does not name'

	git config include.path ../tracked
	git config -f tracked remote.origin.pushurl https://git.test/moved
	run -125 sbx why --push x push x
	says 'which a sandbox can write'
}

@test "a file that a sandbox can write does not choose origin, from any scope or by an include" {
	git remote add origin git@git.test:app
	git config -f "$OUTSIDE/other" remote.origin.pushurl git@git.test:other
	git config include.path "$OUTSIDE/other"
	run -0 sbx why --push x push x
	says 'origin is git@git.test:other'
	git config include.path ../tracked
	git config -f tracked include.path "$OUTSIDE/other"
	run -125 sbx why --push x push x
	says 'tracked, which a sandbox can write'

	git config --unset include.path
	git config --global "includeIf.gitdir:$WORK/.path" "$WORK/team"
	git config -f team url.git@git.test:moved.insteadOf git@git.test:app
	run -125 sbx why --push x push x
	says 'team, which a sandbox can write'
}

@test "a file that a sandbox can write does not choose ssh, nor steer the git that asks the server" {
	ssh_origin
	git config -f "$OUTSIDE/other" core.sshCommand "$OUTSIDE/bin/ssh"
	git config --global "includeIf.gitdir:$WORK/.path" "$OUTSIDE/other"
	run -0 sbx --push '*' -- true
	git config --global "includeIf.gitdir:$WORK/.path" "$WORK/team"
	git config -f team include.path "$OUTSIDE/other"
	run -125 sbx --push '*' -- true
	says "the sandbox can change '$WORK/team'"

	# With http.proxy and http.sslVerify there, it would choose who gets the credential.
	git config --global --remove-section "includeIf.gitdir:$WORK/"
	mv ~/.gitconfig gitconfig
	ln -s "$WORK/gitconfig" ~/.gitconfig
	run -125 sbx --push '*' -- true
	says "could steer it through '$HOME/.gitconfig'"
}

@test "a run in a worktree, or under review, cannot choose where pushes go" {
	local move=(sh -c 'git remote set-url origin https://git.test/moved; pwd')
	git remote add origin https://git.test/app
	run -0 --separate-stderr sbx worktree one -- "${move[@]}"
	local tree=$output
	run -0 sbx worktree one --push x -- true
	says 'no credential for https://git.test/app'
	run -0 env -C "$tree" sbx why --push x push x
	says 'origin is https://git.test/app'
	run -0 sbx --review -- sh -c 'git remote set-url origin https://git.test/moved; touch new'
	run sbx review apply
	says '.git/config is protected'
	run -0 sbx why --push x push x
	says 'origin is https://git.test/app'
}

@test "the server names the default branch, whatever origin/HEAD says" {
	ssh_origin
	git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/decoy
	run -1 sbx --push '*' -- sh -c "$(readlink -f "$(command -v sbx)") why push decoy && $(readlink -f "$(command -v sbx)") why push trunk"
	says 'allowed: push decoy'
	says "'*' does not cover the default branch"
	says 'add: --push trunk'
	rm -rf "$OUTSIDE/app.git"
	run -125 sbx --push '*' -- true
	says 'name it with: --set git.default-branch=BRANCH'
	run -0 sbx --push '*' --set git.default-branch=trunk -- true
}

@test "a project's push needs trust, and can be asserted" {
	ssh_origin
	printf '%s\n' '[git]' 'push = *' '[assert]' 'allowed = push agent/x' 'refused = push trunk' \
		'refused = push :agent/x' 'refused = push refs/tags/v1' >.sbx.ini
	run -125 sbx check
	says '[git] push = *'
	eval "$(advice 'sbx trust')"
	run -0 sbx check
	says '4 passed, 0 failed'
	run -1 sbx check --push trunk
	says 'it was allowed: push = trunk (--push)'
}

@test "without --push, a failed push names the flag" {
	git remote add origin https://git.test/app
	git switch -q -c fix/one
	run -128 sbx -- git push origin HEAD
	says 'with your credential kept outside, add: --push fix/one'
	eval "sbx why $(advice --push) push fix/one"
	run -128 sbx -- git ls-remote https://other.test/app
	never_says --push

	# The default branch is offered only to a command that pushes.
	git switch -q main
	run -128 sbx -- git fetch
	eval "sbx why $(advice --push) push agent/one"
	run -1 eval "sbx why $(advice --push) push main"
	run -128 sbx -- git push origin HEAD
	says 'add: --push main'
}

@test "tags that git adds unasked can be left out, and many refused refs are still called pushes" {
	ssh_origin
	git config --global push.followTags true
	git config --global push.default current
	git switch -q -c agent/one
	for tag in v1 v2 v3 v4; do git tag -m "$tag" "$tag"; done
	run -1 sbx --push agent/one git push
	says 'refused other pushes to git.test'
	eval "sbx --push agent/one $(advice 'git push --no' | tr -d ')')"
	[[ $(git -C "$OUTSIDE/app.git" for-each-ref --format='%(refname:short)' | xargs) == 'agent/one trunk' ]]
}

@test "an ssh origin stays on ssh under a profile that rewrites its host to https" {
	ssh_origin
	git remote set-url origin "git@github.com:$OUTSIDE/app.git"
	run -0 sbx -p github git remote get-url origin
	says https://github.com/
	run -0 sbx -p github --push agent/one -c 'git fetch && git push origin HEAD:refs/heads/agent/one &&
		git ls-remote --get-url git@github.com:team/other'
	says https://github.com/team/other
	git -C "$OUTSIDE/app.git" rev-parse --verify agent/one
}
