#!/usr/bin/env bats
# sbx hook: the repository's hooks, run confined.
# shellcheck disable=SC2016 # scripts are expanded inside the sandbox

load common

setup() {
	common_setup
	new_repo
	echo fake >"$HOME/token"
	# Says where it runs, by what it can read.
	PROBE="if cat $HOME/token >/dev/null 2>&1; then echo unconfined; else echo sandboxed; fi"
}

hook() {
	printf '#!/bin/sh\n%s\n' "$2" >"${3:-.git/hooks}/$1"
	chmod +x "${3:-.git/hooks}/$1"
}

commit() { git commit -q --allow-empty -m "${1:-message}"; }

snapshot() {
	find . -printf '%p %y %m %l\n' | sort
	find . -type f -exec sha256sum {} + | sort
}

pre_commit_config() {
	needs pre-commit
	hook check "$PROBE"'; ! grep -H forbidden "$@"' .
	cat >.pre-commit-config.yaml <<-END
		repos:
		- repo: local
		  hooks:
		  - {id: check, name: check, entry: ./check, language: system, files: file, verbose: true}
	END
	git add . && commit config
}

@test "a plain hook runs confined after install, and unconfined after uninstall" {
	hook pre-commit "$PROBE"
	run -0 commit
	[[ $output == unconfined ]]
	run -0 sbx hook install
	says 'now run confined, as will any added later: pre-commit'
	run -0 commit
	[[ $output == sandboxed ]]
	hook commit-msg "$PROBE"
	run -0 commit
	[[ $output == $'sandboxed\nsandboxed' ]]
	sbx hook uninstall
	run -0 commit
	[[ $output == $'unconfined\nunconfined' ]]
}

@test "arguments, input and exit status arrive intact" {
	hook pre-push 'printf "[%s]" "$@"; cat; exit 42'
	sbx hook install
	run -42 .git/sbx-hooks/pre-push '' 'a b' --read '$x*' <<<input
	[[ $output == '[][a b][--read][$x*]input' ]]
	git init -q --bare "$OUTSIDE/remote"
	run -1 git push "$OUTSIDE/remote" main
	says "[$OUTSIDE/remote]refs/heads/main $(git rev-parse main) refs/heads/main 0000"
	[[ -z $(git -C "$OUTSIDE/remote" for-each-ref) ]]
}

@test "a hook sees the same staged files, in a clone and a worktree, and can block the commit" {
	hook pre-commit 'git diff --cached --name-only | xargs; [ ! -e block ]'
	touch b c && git add b c && commit
	git worktree add -q "$OUTSIDE/linked"
	commits() {
		for dir in "$WORK" "$OUTSIDE/linked"; do
			cd "$dir"
			echo x | tee -a file b c >/dev/null && git add b
			git commit -qm path -- c
			git commit -qm staged
			git commit -qam all
		done 2>&1
	}
	expected=$(commits)
	[[ $expected == $'c\nb\nfile\nc\nb\nfile' ]]
	sbx hook install
	[[ $(commits) == "$expected" ]]
	for dir in "$WORK" "$OUTSIDE/linked"; do
		touch "$dir/block"
		run -1 git -C "$dir" commit --allow-empty -m blocked
		[[ $(git -C "$dir" log -1 --format=%s) == all ]]
	done
}

@test "a hook may edit the message and stage a fix" {
	hook pre-commit 'echo fixed >file; git add file'
	hook commit-msg 'echo Checked: yes >>"$1"'
	sbx hook install
	echo two >file && git commit -qam two
	[[ $(git show HEAD:file) == fixed && $(git log -1 --format=%B) == *'Checked: yes' ]]
}

@test "a hook cannot undo its confinement" {
	hook pre-commit 'for f in .git/sbx-hooks/pre-commit .git/sbx-hooks/config .git/hooks/pre-commit; do
		echo "# changed" >>$f; done; mv .git/sbx-hooks .git/gone; git config --unset include.path
		git config core.hooksPath .git/hooks; '"$PROBE"
	sbx hook install
	commit
	run -0 commit
	says 'Read-only file system'
	says sandboxed
	run -1 grep -rx '# changed' .git/hooks .git/sbx-hooks
}

@test "options reach each run, and installing again replaces them" {
	echo data >"$OUTSIDE/it's here"
	hook pre-commit "echo \"\$MODE\"; cat \"$OUTSIDE/it's here\""
	(cd / && sbx hook --env 'MODE=a $b' --workspace "$WORK" install --read "$OUTSIDE/it's here")
	run -0 commit
	[[ $output == $'a $b\ndata' ]]
	sbx hook install
	run -1 commit
	says 'No such file'
	[[ $(git config --get-all include.path | wc -l) == 1 ]]
}

@test "bad options, and a profile or an sbx that a hook could change, install nothing" {
	printf '[fs]\nhide = x\n' | tee hooks.ini >"$OUTSIDE/hooks.ini"
	cp "$(command -v sbx)" own-sbx
	before=$(snapshot)
	run -125 sbx hook install --read /missing
	says "cannot grant '/missing'"
	run -125 sbx hook install -p ./hooks.ini
	says 'is in the repository, where a sandbox could change it'
	run -125 ./own-sbx hook install
	says 'is in the repository, where a hook could replace it'
	run -125 sbx hook remove
	says usage
	[[ $(snapshot) == "$before" ]]
	sbx hook install -p "$OUTSIDE/hooks.ini"
}

@test "uninstall restores every byte" {
	hook pre-commit :
	git config core.hooksPath .git/hooks
	printf '# no newline' >>.git/config
	chmod 640 .git/config
	before=$(snapshot)
	sbx hook install
	sbx hook install --env A=b
	[[ $(snapshot) != "$before" ]]
	sbx hook uninstall
	[[ $(snapshot) == "$before" ]]
	run -0 sbx hook uninstall
	says 'were not confined'
	[[ $(snapshot) == "$before" ]]
}

@test "uninstall keeps the settings and files that others added since" {
	sbx hook install
	git config --add include.path extra
	git config alias.st status
	hook post-merge 'echo theirs' .git/sbx-hooks
	run -0 sbx hook uninstall
	says 'holds files that sbx did not write'
	[[ $(git config --get-all include.path) == extra && $(git config alias.st) == status ]]
	[[ $(ls .git/sbx-hooks) == post-merge ]]
	run -1 git config core.hooksPath
}

@test "an option that looks like one of the wrapper's placeholders arrives as it is" {
	hook pre-commit 'echo "got $X"'
	sbx hook install --env 'X=@SBX@ @OPTIONS@'
	run -0 commit
	says 'got @SBX@ @OPTIONS@'
}

@test "an installation in the first format is removed" {
	before=$(snapshot)
	cp -r "$SOURCE/tests/fixtures/hooks-1" .git/sbx-hooks
	printf '\n[include]\n\tpath = sbx-hooks/config\n' >>.git/config
	sbx hook uninstall
	[[ $(snapshot) == "$before" ]]
}

@test "hooks are found through core.hooksPath, the user's or the repository's" {
	mkdir "$HOME/hooks" "$OUTSIDE/hooks"
	hook pre-commit "echo user; $PROBE" "$HOME/hooks"
	hook pre-commit "echo local; $PROBE" "$OUTSIDE/hooks"
	# shellcheck disable=SC2088 # git expands it
	git config --global core.hooksPath '~/hooks'
	sbx hook install
	run -0 commit
	[[ $output == $'user\nsandboxed' ]]
	git config core.hooksPath "$OUTSIDE/hooks"
	run -0 commit
	[[ $output == $'local\nsandboxed' ]]
}

@test "a worktree's own core.hooksPath, which would take over, is reported" {
	git config extensions.worktreeConfig true
	git config --worktree core.hooksPath .githooks
	run -125 sbx hook install
	says 'its hooks are not confined'
}

@test "hooks that the config defines, which stay unconfined, are reported" {
	run -0 sbx hook install
	never_says 'not confined'
	git config hook.lint.command true
	run -0 sbx hook install
	says '(hook.NAME.command) are not confined'
}

@test "without its sbx, a hook fails and does not run" {
	hook pre-commit "$PROBE"
	cp "$(command -v sbx)" "$OUTSIDE/sbx"
	"$OUTSIDE/sbx" hook install
	rm "$OUTSIDE/sbx"
	run -1 commit
	says 'is gone; install the hooks again: sbx hook install'
	never_says unconfined
}

@test "inside a sandbox or an agent's worktree, the hook runs in that sandbox" {
	hook pre-commit "$PROBE"
	sbx hook install
	run -0 sbx -- git commit -q --allow-empty -m m
	[[ $output == sandboxed ]]
	run -0 sbx worktree a -q -- git commit -q --allow-empty -m m
	[[ $output == sandboxed ]]
}

@test "SBX=1 in the environment does not free a hook" {
	hook pre-commit "$PROBE"
	sbx hook install
	SBX=1 run -0 commit
	[[ $output == sandboxed ]]
}

@test "inside a sandbox, a hook runs whether or not sbx is shown there" {
	hook pre-commit "$PROBE"'; git cat-file -e HEAD:file && echo "mode=${MODE-}"'
	cp "$(command -v sbx)" "$OUTSIDE/sbx"
	"$OUTSIDE/sbx" hook install --env MODE=inner
	run -0 sbx -- git commit -q --allow-empty -m m
	[[ $output == $'sandboxed\nmode=' ]]
	run -0 sbx --read "$OUTSIDE" -- git commit -q --allow-empty -m m
	[[ $output == $'sandboxed\nmode=inner' ]]
	run -0 sbx worktree a -q --read "$OUTSIDE" -- git commit -q --allow-empty -m m
	[[ $output == $'sandboxed\nmode=inner' ]]
	run -0 sbx --review -q --read "$OUTSIDE" -- git commit -q --allow-empty -m m
	says $'sandboxed\nmode=inner'
}

@test "a bare repository's hooks run confined" {
	git init -q --bare "$OUTSIDE/remote"
	hook pre-receive "$PROBE"'; read -r _ new _; git log -1 --format=%s $new' "$OUTSIDE/remote/hooks"
	sbx hook install --workspace "$OUTSIDE/remote"
	run -0 git push -q "$OUTSIDE/remote" main
	says 'remote: sandboxed'
	says 'remote: one'
}

@test "the real pre-commit runs confined, sets unstaged changes aside and honours SKIP" {
	pre_commit_config
	pre-commit install
	run -0 sbx hook install
	says 'run: sbx hook install -p pre-commit'
	echo two >file && git add file && echo forbidden >>file
	run -0 commit
	says sandboxed
	[[ $(cat file) == $'two\nforbidden' ]]
	run -1 git commit -qam blocked
	says file:forbidden
	SKIP=check git commit -qam skipped
}

@test "pre-commit is stopped before a protected file could cost the unstaged changes" {
	echo one >.envrc
	pre_commit_config
	pre-commit install
	sbx hook install --protect .envrc
	echo two >.envrc && echo draft >file
	run -1 commit
	says '.envrc is read-only inside, so pre-commit cannot set its unstaged changes aside'
	[[ $(cat file) == draft ]]
	git add .envrc
	commit
	[[ $(cat file) == draft ]]
}

@test "the pre-commit profile installs a hook repository once, and keeps it for the workspace" {
	needs pre-commit
	mkdir "$OUTSIDE/hooks" && cd "$OUTSIDE/hooks" && new_repo
	hook probe "$PROBE" .
	echo '- {id: probe, name: probe, entry: probe, language: script, always_run: true, verbose: true}' \
		>.pre-commit-hooks.yaml
	git add . && commit && git tag v1 && cd "$WORK"
	echo "repos: [{repo: $OUTSIDE/hooks, rev: v1, hooks: [{id: probe}]}]" >.pre-commit-config.yaml
	git add .
	sbx hook install -p pre-commit --read "$OUTSIDE/hooks"
	GIT_CONFIG=/dev/null pre-commit install
	run -0 commit
	says 'Initializing environment'
	says sandboxed
	run -0 commit
	never_says 'Initializing environment'
	says sandboxed
}

@test "the pre-commit profile allows cloning from GitHub and fetching packages, and no pushing" {
	run -0 sbx why -p pre-commit request GET https://pypi.org/simple/ruff/
	run -1 sbx why request POST https://github.com/a/b/git-upload-pack
	run -0 sbx why -p pre-commit request POST https://github.com/a/b/git-upload-pack
	run -0 sbx why -p pre-commit request GET 'https://github.com/a/b/info/refs?service=git-upload-pack'
	run -1 sbx why -p pre-commit request POST https://github.com/a/b/git-receive-pack
}

@test "the real husky runs confined, also after it installs itself again" {
	needs node
	[[ -d $SOURCE/build/tools/node_modules/husky ]] || skip 'husky is missing; run tests/fetch-tools'
	mkdir node_modules && cp -r "$SOURCE/build/tools/node_modules/husky" node_modules
	node node_modules/husky/bin.js
	echo "$PROBE; test ! -e block" >.husky/pre-commit
	run -0 commit
	[[ $output == unconfined ]]
	before=$(snapshot)
	sbx hook install
	sbx hook uninstall
	[[ $(snapshot) == "$before" ]]
	sbx hook install
	node node_modules/husky/bin.js
	run -0 commit
	[[ $output == sandboxed ]]
	touch block
	run -1 commit
	says 'husky - pre-commit script failed (code 1)'
	HUSKY=0 commit
	sbx hook uninstall
	[[ $(git config core.hooksPath) == .husky/_ ]]
}

@test "one hook can be wrapped by hand" {
	hook pre-commit '[ "$1" = --confined ] || exec sbx -- "$0" --confined "$@"; shift'$'\n'"$PROBE"
	SBX=1 run -0 commit
	[[ $output == sandboxed ]]
}
