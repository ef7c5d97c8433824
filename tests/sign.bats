#!/usr/bin/env bats
# --sign, with the real git, ssh-keygen, ssh-agent and gpg, and keys that each test makes.
# shellcheck disable=SC2016,SC2088 # these expand inside, or in git

load common

setup() {
	common_setup
	needs ssh-keygen
	new_repo
	mkdir ~/.ssh
	ssh-keygen -q -N '' -t ed25519 -f ~/.ssh/id
	echo "test@example.test $(<~/.ssh/id.pub)" >~/.ssh/signers
	printf '[gpg]\nformat = ssh\n[gpg "ssh"]\nallowedSignersFile = ~/.ssh/signers\n[user]\nsigningKey = ~/.ssh/id\n' >>~/.gitconfig
}

teardown() {
	[[ ! -d ~/.gnupg ]] || gpgconf --kill gpg-agent
	common_teardown
}

# Make a commit with --sign and these options, and verify it outside.
signs() {
	local before
	before=$(git rev-parse HEAD)
	run -0 sbx --sign "$@" git commit -q --allow-empty -m signed
	never_says sign
	[[ $(git rev-parse HEAD) != "$before" ]]
	git verify-commit HEAD
}

@test "commits and tags are signed in a rebase, a merge and an amend, and the key is not inside" {
	sed -n 3p ~/.ssh/id | cut -c 1-40 >marker
	run -0 sbx --sign -c 'set -e
		git switch -qc side; echo 2 >two; git add two; git commit -qm two
		git tag -m note v1; git tag light; git switch -q main
		git commit -q --allow-empty -m three; git commit -q --amend --allow-empty -m amended
		git switch -qc again side; git rebase -q main; git switch -q main; git merge -q --no-edit v1
		git verify-commit HEAD; git verify-tag v1; git log -1 --show-signature
		git init -q /tmp/own; git -C /tmp/own -c user.email=suite@example.test commit -q --allow-empty -m x
		grep -rlsF -D skip -f marker ~ /run /tmp /proc/self/environ | sort -u'
	says 'Good "git" signature for test@example.test'
	[[ ${lines[-1]} == "$WORK/marker" && ${lines[-2]} != /* ]]
	[[ $(git log --format=%G? main again | sort | tr -d '\n') == GGGGN ]]
	git verify-tag v1
	[[ $(git cat-file -t light) == commit && -z $(ls ~/.local/state/sbx/signing) ]]
	run -0 sbx log
	says 'sign commit: amended'
	says 'sign tag: v1'
}

@test "nothing but the user's commits and tags is signed" {
	git init -q --bare remote.git
	git -C remote.git config receive.certNonceSeed x
	git cat-file commit HEAD >good
	cat >try <<-'EOF'
		sign() { "$(git config gpg.ssh.program)" -Y sign -n "$1" -f "$(git config user.signingkey)" "$2"; }
		echo 'I owe you' >text
		sed '/^committer/p' good >twice
		{ cat good; head -c 1048576 /dev/zero | tr '\0' x; } >large
		for file in text twice large; do sign git $file; done
		sign file good
		git -c user.email=other@example.test commit --allow-empty -m x
		git -c user.name=Other tag -m x v2
		git push --signed ./remote.git main
		sign git good
	EOF
	run -0 sbx --sign sh try
	says 'not signed: it is neither a commit nor a tag'
	says 'not signed: the commit has a header that is repeated'
	says 'not signed: it is larger than 1 MiB'
	says "the namespace is 'file'"
	says 'its committer is Test <other@example.test>, and the key signs only for Test <test@example.test>'
	says 'its tagger is Other <test@example.test>'
	says 'not signed: it is a push certificate'
	says '6 signatures were not made'
	[[ $(echo ./*.sig) == ./good.sig && $(git rev-list --count --all) == 1 ]]
	# An older git makes the tag all the same, unsigned.
	[[ $(git tag --format='%(contents)') != *SIGNATURE* ]]
	ssh-keygen -Y verify -n git -f ~/.ssh/signers -I test@example.test -s good.sig <good
	[[ $(sbx log --json | jq -r 'select(.event == "sign") | .verdict' | uniq -c | xargs) == '6 refused 1 allowed' ]]
}

@test "the user's config chooses the key and the program, and the workspace does not" {
	ssh-keygen -q -N '' -t ed25519 -f ~/.ssh/other
	printf '#!/bin/sh\ntouch %s/ran\nexec ssh-keygen "$@"\n' "$OUTSIDE" >program
	chmod +x program
	printf '[user]\nsigningKey = ~/.ssh/id\n' >~/work.inc
	git config --global user.signingKey '~/.ssh/other'
	git config --global 'includeIf.gitdir:~/src/.path' '~/work.inc'
	git config user.signingKey '~/.ssh/other'
	git config gpg.ssh.program "$WORK/program"
	sbx --sign git commit -q --allow-empty -m signed
	[ ! -e "$OUTSIDE/ran" ]
	git config --remove-section gpg.ssh
	git verify-commit HEAD

	git config --global gpg.ssh.program "$WORK/program"
	run -125 sbx --sign true
	says "a sandbox could change '$WORK/program'"
	cp program ~/program
	git config --global gpg.ssh.program '~/program'
	sbx --sign git commit -q --allow-empty -m signed
	[ -e "$OUTSIDE/ran" ]

	cp ~/work.inc shared.inc
	printf '[include]\npath = %s/shared.inc\n' "$WORK" >>~/.gitconfig
	run -125 sbx --sign true
	says "a sandbox could change '$WORK/shared.inc' (user.signingkey)"
	printf '[user]\nemail = test@example.test\n[gpg]\nformat = ssh\n' >~/.gitconfig
	run -125 sbx --sign true
	says 'your global git config names no key'
}

@test "an agent's key signs by a file, a literal or a command, and a locked key says so" {
	ssh-keygen -q -p -N secret -f ~/.ssh/id
	run -128 sbx --sign git commit -q --allow-empty -m locked
	says 'not signed: the key is locked'
	says ssh-add

	ssh-keygen -q -p -P secret -N '' -f ~/.ssh/id
	export SSH_AUTH_SOCK=$OUTSIDE/agent
	spawn ssh-agent -D -a "$SSH_AUTH_SOCK" >/dev/null
	eventually ssh-add -q ~/.ssh/id
	rm ~/.ssh/id
	git config --global user.signingKey '~/.ssh/id.pub'
	signs
	git config --global user.signingKey "key::$(<~/.ssh/id.pub)"
	signs
	git config --global --unset user.signingKey
	git config --global gpg.ssh.defaultKeyCommand 'ssh-add -L'
	signs
	run -2 sbx --sign env "SSH_AUTH_SOCK=$SSH_AUTH_SOCK" ssh-add -l
}

@test "gpg signs, and a locked key of its says so" {
	needs gpg gpg-agent
	git config --global --unset gpg.format
	git config --global --unset user.signingKey
	mkdir -m 700 ~/.gnupg
	echo 's2k-count 65536' >~/.gnupg/gpg-agent.conf
	gpg -q --batch --passphrase '' --quick-generate-key 'Test <test@example.test>' ed25519 sign
	run -0 sbx --sign -c 'git commit -q --allow-empty -m signed && git tag -s -m x v1 && ! test -e ~/.gnupg'
	git verify-commit HEAD
	git verify-tag v1

	gpg -q --batch --passphrase secret --quick-generate-key locked@example.test ed25519 sign
	gpgconf --reload gpg-agent
	git config --global user.signingKey locked@example.test
	run -128 sbx --sign git commit -q --allow-empty -m locked
	says 'the key is locked; unlock it outside'
}

@test "a signing program gets git's arguments alone, and its words stay outside" {
	cat >~/signer <<-EOF
		#!/bin/sh
		[ -z "\$GPG_TTY" ] && [ "\$*" = '--status-fd=2 -bsau ABCD' ] || exit 1
		[ ! -e $OUTSIDE/broken ] || { echo private-words >&2; exit 1; }
		echo '[GNUPG:] SIG_CREATED ' >&2
		echo '-----BEGIN PGP SIGNATURE-----'
	EOF
	chmod +x ~/signer
	printf '[gpg]\nformat = openpgp\nprogram = ~/signer\n[user]\nsigningKey = ABCD\n' >>~/.gitconfig
	git cat-file commit HEAD >good
	local sign='/run/sbx/git-sign/program --status-fd=2 -bsau ABCD <good'
	GPG_TTY=/dev/null run -0 sbx --sign -c "$sign"
	says 'BEGIN PGP SIGNATURE'
	if [[ -n ${SOAK:-} ]]; then
		run -0 sbx --sign -c "while $sign 2>/dev/null; do :; done | wc -l"
		[[ ${lines[0]} == 2000 ]]
		says '2000 signatures in 10 minutes'
	fi
	touch "$OUTSIDE/broken"
	run -1 sbx --sign -c "$sign 2>inside"
	says 'your signing program said: private-words'
	[[ $(<inside) == *'the signing program failed'* && $(<inside) != *private-words* ]]
	[[ $(sbx log) == *failed*'sign commit: one'* && $(sbx log --json) != *private-words* ]]
}

@test "signing works without namespaces, in an inner run, in a worktree and under review" {
	signs --isolation landlock
	signs -- sbx --sign
	run -125 sbx -- sbx --sign true
	says 'start that one with --sign'
	sbx worktree task --sign -- git commit -q --allow-empty -m task
	git verify-commit "$(git log --all --format=%H --grep task)"
	sbx --review --sign -c 'git commit -q --allow-empty -m held && git verify-commit HEAD' </dev/null
}

@test "why, explain and check know signing, and a project needs trust to ask for it" {
	run -1 sbx why sign
	[[ $(advice --sign) == --sign ]]
	run -0 sbx why --sign sign
	says "with the key $HOME/.ssh/id"
	run -1 sbx -- sbx why sign
	run -0 sbx --sign -- sbx why sign
	run -0 sbx explain --sign
	says 'Signs:      commits and tags of <test@example.test>'
	[[ $(sbx explain --json | jq .sign.allowed) == false ]]
	printf '[git]\nsign = no\n[assert]\nallowed = sign\n' >.sbx.ini
	run -1 sbx check
	says 'fix: --sign'
	run -0 sbx check --sign
	sed -i s/no/yes/ .sbx.ini
	run -125 sbx true
	says 'sbx trust'
	[[ $(sbx --complete --sig) == *--sign* && $(sbx --complete why sig) == *sign* ]]
}

@test "without the flag, a commit that would have been signed names it" {
	git config --global commit.gpgSign true
	run -0 sbx git commit -q --allow-empty -m plain
	says 'git signed nothing inside'
	[[ $(advice --sign) == --sign ]]
	signs
	git config commit.gpgSign true
	run -128 sbx git commit -q --allow-empty -m plain
	says 'git has no signing key inside'
	signs
}
