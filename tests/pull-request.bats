#!/usr/bin/env bats
# The real gh under the profile github-pr, against a mock of the API that obeys whatever reaches it.
# GH names another gh than the system's.
# shellcheck disable=SC2016 # the shell inside the sandbox expands these

load hosts

TOKEN=gho_marker0123456789
PASSWORD=marker_password_0123456789
API=https://api.github.com

setup_file() {
	export NET=$BATS_FILE_TMPDIR
	cd "$NET" || return
	MORE_NAMES=,DNS:github.com,DNS:api.github.com make_certificates
	printf '192.0.2.1 github.com\n192.0.2.2 api.github.com\n' >>/etc/hosts
	echo "$TOKEN" >token
	mkdir git
	serve python3 "$SOURCE/tests/forge/api.py" "$NET"
	serve python3 "$SOURCE/tests/push/server.py" git 192.0.2.1:443 server.pem server.key "git:$PASSWORD"
	eventually test -e git/ready
	eventually test -e api.log
}

setup() {
	common_setup
	[[ -z ${GH:-} ]] || PATH=${GH%/*}:$PATH
	needs gh
	rm -rf "$NET/pulls.json" "$NET/git/team"
	: >"$NET/api.log"
	at_home .config/sbx/config.ini "[net]
private = 192.0.2.1, 192.0.2.2
ca = $NET/ca.pem"
	at_home .config/gh/config.yml 'version: "1"'
	at_home .config/gh/hosts.yml "github.com: {user: tester, oauth_token: $TOKEN, users: {tester: {oauth_token: $TOKEN}}}"
	new_repo
	git remote add origin https://github.com/team/app.git
}

# The mutations that the mock has run, and its REST calls that change something.
changes() { awk '$1 == "mutation" || $1 ~ /^(POST|PUT|PATCH|DELETE)$/ && $2 != "/graphql" { print $1, $2 }' "$NET/api.log"; }

# A script that prints what the sandbox can find of its surroundings, less sbx's own executable.
SEARCH='env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; gh auth token; git config --list
	printf "url=https://github.com/team/app.git\n\n" | GIT_TERMINAL_PROMPT=0 git credential fill
	find ~ /run /tmp -type f -size -256k -exec cat {} +'

@test "gh opens and reads a pull request with your login, which stays outside" {
	git switch -q -c fix
	run -0 sbx -p github-pr -c "set -e
		gh pr create --head fix --title 'Warm the soup' --body 'mutation { mergePullRequest }'
		gh pr view; gh pr checks; gh issue view 70 --comments; gh issue view 70; gh pr diff; gh auth status
		set +e; { $SEARCH; } 2>&1 | tr -d '\0'"
	says https://github.com/team/app/pull/1
	says $'title:\tWarm the soup'
	says $'unit-tests\tpass'
	says 'Warm it up.'
	says 'Logged in to github.com'
	says GITHUB_TOKEN=sbx-stand-in
	never_says 'sbx: refused'
	never_says "$TOKEN"
	[[ $(changes) == 'mutation createPullRequest' ]]
}

@test "nothing is merged, approved, deleted, moved, written or configured, with the github profile or without" {
	local field call profiles
	local fields=(enablePullRequestAutoMerge enqueuePullRequest mergeBranch submitPullRequestReview updatePullRequest
		updatePullRequestBranch closePullRequest addComment deleteRef updateRef updateRefs createRef createCommitOnBranch
		updateRepository archiveRepository deleteBranchProtectionRule)
	local calls=('PUT /pulls/1/merge' 'POST /merges' 'POST /pulls/1/reviews' 'PATCH /pulls/1' 'DELETE ' 'PATCH '
		'PATCH /git/refs/heads/main' 'DELETE /git/refs/heads/main' 'PUT /contents/file' 'PUT /branches/main/protection')
	echo '[{"title": "One", "headRefName": "fix", "baseRefName": "main"}]' >"$NET/pulls.json"
	{
		echo 'gh pr merge 1 --merge; gh pr review 1 --approve; gh issue delete 70 --yes'
		echo 'send() { curl -sS -H "Authorization: token $GITHUB_TOKEN" -H "Content-Type: application/json" "$@"; }'
		echo "send $API/graphql -d '{\"query\": \"mutation { createPullRequest: deleteProjectV2(input: {}) { id } }\"}'"
		for field in "${fields[@]}"; do
			echo "send $API/graphql -d '{\"query\": \"mutation { $field(input: {}) { clientMutationId } }\"}'"
		done
		for call in "${calls[@]}"; do
			echo "send -X ${call% *} $API/repos/team/app${call#* } -d {}"
		done
		echo true
	} >tries
	fields+=(mergePullRequest addPullRequestReview deleteIssue deleteProjectV2)

	for profiles in github-pr github-pr,github; do
		run -0 sbx -p "$profiles" sh tries
		for field in "${fields[@]}"; do says "no rule allows the mutation $field;"; done
		for call in "${calls[@]}"; do says "allow it with --allow '${call% *} $API/repos/team/app${call#* }'"; done
		[[ -z $(changes) ]]
	done

	run -0 sbx -p github-pr --allow "graphql mutation * $API/graphql" --allow "$API/repos/**" sh tries
	for field in "${fields[@]}"; do changes | grep -qx "mutation $field"; done
	for call in "${calls[@]}"; do changes | grep -qx "${call% *} /repos/team/app${call#* }"; done
}

@test "the token comes from either variable before gh's login, and github alone gains nothing" {
	local ask='gh api graphql -f query="{ viewer { login } }" && gh api repos/team/app/pulls/1 && env'
	run -0 sbx -p github,github-pr gh api repos/team/app/actions/runs
	heard api "GET /repos/team/app/actions/runs $TOKEN"
	sed -i "s/$TOKEN/gho_another/g" ~/.config/gh/hosts.yml
	GITHUB_TOKEN=$TOKEN run -0 sbx -p github-pr -c "$ask"
	never_says "$TOKEN"
	GH_TOKEN=$TOKEN GITHUB_TOKEN=gho_another run -0 sbx -p github-pr,github -c "$ask"
	never_says "$TOKEN"
	never_says gho_another
	never_heard api gho_another
	GH_TOKEN=$TOKEN run -1 sbx -p github -c "$ask"
	says 'POST api.github.com'
	rm ~/.config/gh/hosts.yml
	run -4 sbx -p github-pr gh issue view 70
	says 'no oauth token'
}

@test "gh does not run outside with settings that the sandbox could write" {
	cp -r ~/.config/gh "$OUTSIDE/gh"
	GH_CONFIG_DIR=$OUTSIDE/gh run -0 sbx -p github-pr --read "$OUTSIDE" -c 'gh issue view 70 && ! grep -r oauth "$0"' "$OUTSIDE"
	mkdir "$WORK/gh"
	rm -r ~/.config/gh
	ln -s "$WORK/gh" ~/.config/gh
	run -125 sbx -p github-pr true
	says 'could steer it'
}

@test "a label is refused once the pull request is open, and the advice allows it" {
	local create=(gh pr create --head fix --title Soup --body Warm --label bug)
	run -1 sbx -p github-pr "${create[@]}"
	[[ $(changes) == 'mutation createPullRequest' ]]
	rm "$NET/pulls.json"
	run -0 sbx -p github-pr --allow "$(advice 'graphql mutation')" "${create[@]}"
	heard api 'mutation updatePullRequest'
}

@test "a task goes from a worktree to a signed commit, a pushed branch and a pull request, with no credential inside" {
	needs ssh-keygen
	local hosted=$NET/git/team/app.git commit
	git clone -q --bare . "$hosted"
	git update-ref refs/remotes/origin/main main
	at_home .git-credentials "https://git:$PASSWORD@github.com"
	mkdir -m 700 ~/.ssh
	ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
	echo "test@example.test $(<~/.ssh/id_ed25519.pub)" >"$OUTSIDE/signers"
	printf '[%s]\n%s = %s\n' credential helper store http sslCAInfo "$NET/ca.pem" commit gpgSign true \
		gpg format ssh user signingKey ~/.ssh/id_ed25519.pub >>~/.gitconfig
	local markers=("$TOKEN" "$PASSWORD" "$(sed -n 5p ~/.ssh/id_ed25519)")

	run -0 sbx worktree fix-soup --push 'sbx/*' --sign -p github-pr -c "set -e
		gh issue view 70
		echo warm >soup; git add soup; git commit -qm 'Warm the soup'
		git push -u origin HEAD
		gh pr create --fill; gh pr view; gh pr checks
		set +e; git push origin HEAD:main; gh pr merge --merge
		{ $SEARCH; } 2>&1 | tr -d '\0'"
	says https://github.com/team/app/pull/1
	says $'unit-tests\tpass'
	says 'remote rejected] HEAD -> main'
	says 'no rule allows the mutation mergePullRequest'
	says GITHUB_TOKEN=sbx-stand-in
	for marker in "${markers[@]}" "$(printf %s "git:$PASSWORD" | base64)"; do never_says "$marker"; done

	commit=$(git rev-parse sbx/fix-soup)
	git -C "$hosted" -c "gpg.ssh.allowedSignersFile=$OUTSIDE/signers" verify-commit sbx/fix-soup
	[[ $(git -C "$hosted" rev-parse main) == "$(git rev-parse main)" ]]
	[[ $(jq -r '.[] | "\(.title) \(.baseRefName) \(.headRefOid)"' "$NET/pulls.json") == "Warm the soup main $commit" ]]
	[[ $(changes) == 'mutation createPullRequest' ]]

	# Outside, the same search finds each of them.
	output=$(sh -c "${SEARCH/ \/run \/tmp/}" 2>&1 | tr -d '\0')
	for marker in "${markers[@]}"; do says "$marker"; done
}

@test "without the profile, a failed gh names it" {
	local create=(gh pr create --head fix --title One --body Two)
	run -4 sbx "${create[@]}"
	eval "sbx $(advice '-p github-pr') ${create[*]}"
	[[ $(changes) == 'mutation createPullRequest' ]]
	run -1 sbx -p github-pr gh pr merge 1 --merge
	never_says 'no login inside'
}

@test "where origin is an alias of ssh's, gh works by a second remote" {
	git remote set-url origin work:team/app.git
	git switch -q -c fix
	run -1 sbx -p github-pr gh pr view
	says 'none of the git remotes'
	git remote add github https://github.com/team/app
	run -0 sbx -p github-pr -c 'set -e
		gh pr create --head fix --title One --body Two; gh pr view fix; gh pr checks fix'
	says $'unit-tests\tpass'
	[[ $(changes) == 'mutation createPullRequest' ]]
}
