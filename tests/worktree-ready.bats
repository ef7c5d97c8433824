#!/usr/bin/env bats
# A new worktree gets what .worktreeinclude lists, and its setup runs once.
# shellcheck disable=SC2016,SC2154

load common
load worktree

ignore() {
	printf '%s\n' "$@" >.gitignore
	git add .gitignore
	git commit -qm ignore
}

lists() { printf '%s\n' "$@" >.worktreeinclude; }
state_of() { echo "$HOME"/.local/state/sbx/worktrees/*/"$1"; }

sets_up() {
	mkdir -p "$HOME/.config/sbx"
	printf '[worktree]\nsetup = %s\n' "$1" >"$HOME/.config/sbx/config.ini"
}

@test "files that are listed and ignored are copied once, with their modes, times and links" {
	ignore node_modules '*.local' private
	mkdir -p node_modules/{.bin,pkg} sub private
	echo 'echo ran' >node_modules/pkg/cli
	chmod 750 node_modules/pkg/cli private
	touch -d 2020-01-01 node_modules/pkg/cli
	ln -s ../pkg/cli node_modules/.bin/cli
	touch {a,not,sub/b}.local $'odd\n name.local' private/{key,unlisted} untracked
	git init -q node_modules/clone
	printf '\xef\xbb\xbfnode_modules/\r\n# note\r\n*.local\r\n!not.local\r\nuntracked\r\nfile\r\n/private/key' >.worktreeinclude
	echo edited >file
	run -0 sbx worktree a -c 'node_modules/.bin/cli; cat file; git status --porcelain; rm a.local'
	says 'copied 6 files'
	says "a repository of its own: 'node_modules/clone/'"
	[[ $output == *$'\nran\none' ]]
	cd "$TREES/a"
	[[ -e sub/b.local && -L node_modules/.bin/cli && -e private/key ]]
	[[ ! -e not.local && ! -e untracked && ! -e private/unlisted && ! -e node_modules/clone ]]
	[[ $(stat -c '%a %Y' node_modules/pkg/cli) == $(stat -c '%a %Y' "$WORK/node_modules/pkg/cli") ]]
	[[ $(stat -c %a private) == 750 ]]
	cd "$WORK"
	agent a '! test -e a.local'
}

@test "what is hidden is not copied, under any name" {
	ignore '.env*' '*.yml' keys
	mkdir keys
	echo MARKER | tee .env .env.bak .env.production flag.yml project.yml keys/key >/dev/null
	ln .env hard.yml
	ln -s .env soft.yml
	echo shown >plain.yml
	printf '[fs]\nhide = project.yml\n' >.sbx.ini
	lists '*'
	run -0 sbx worktree a -p agent --hide flag.yml --hide keys -- cat plain.yml
	says "hidden from the sandbox: '.env' and"
	says shown
	run -1 grep -rs MARKER "$TREES"

	# A masked file is left out too, and a profile in a pipe holds for the copy and for the run.
	rm .sbx.ini
	run -1 sbx worktree b --mask .env -p <(printf '[fs]\nhide = keys/key\nhide = file\n') -- cat file
	says 'file: Permission denied'
	[[ ! -e $TREES/b/.env && ! -e $TREES/b/keys/key ]]

	# A later run hides the copy wherever it would hide the original.
	run -0 agent b 'cat flag.yml project.yml .env.production'
	run -1 sbx worktree b -p agent --hide flag.yml --set "fs.hide=$HOME/s*/*/project.yml" -- \
		cat flag.yml project.yml .env.production
	never_says MARKER
	run -1 sbx worktree b --set "fs.hide=$HOME/**/app/proj*.yml" -- cat project.yml
	says 'Permission denied'
}

@test "no link is followed, in the checkout or in the worktree" {
	echo MARKER >"$OUTSIDE/secret"
	git switch -qc linked
	ln -s "$OUTSIDE" data
	git add data
	git commit -qm link
	git switch -q main
	ignore data out
	mkdir data
	touch data/new
	ln -s "$OUTSIDE" out
	lists data out out/secret ../outside "$OUTSIDE"
	sbx worktree a -q --from linked -- true
	[[ -L $TREES/a/out && $(ls "$OUTSIDE") == secret ]]
	run -1 grep -rs MARKER "$TREES"

	mv .worktreeinclude list
	ln -s list .worktreeinclude
	run -125 agent b :
	says 'it is a symlink'
	rm .worktreeinclude
	iconv -t UTF-16 list >.worktreeinclude
	run -125 agent b :
	says 'save it as UTF-8'
	mv list .worktreeinclude
	agent b 'test -e data/new'
}

@test "the list is guarded and is the developer's, and a copied file that runs later stays guarded" {
	ignore .envrc .vscode '*.local'
	mkdir .vscode
	echo mine | tee .envrc .vscode/tasks.json a.local >/dev/null
	lists a.local
	git add .worktreeinclude
	git commit -qm list
	lists .envrc .vscode
	run sbx -c 'echo a.local >>.worktreeinclude'
	run -1 grep a.local .worktreeinclude
	run -0 sbx worktree a -c 'cat .envrc .vscode/tasks.json; test ! -e a.local && echo theirs >a.local'
	never_says quarantine
	run agent a 'echo evil >>.envrc'
	[[ $(<"$TREES/a/.envrc") == mine && $(<"$TREES/a/.vscode/tasks.json") == mine ]]
	cd "$TREES/a"
	agent b 'test -e .envrc; ! test -e a.local'
}

@test "an ignored .sbx.ini that is listed applies in the worktree" {
	ignore .sbx.ini
	printf '[fs]\nhide = file\n' >.sbx.ini
	run -0 sbx worktree a cat file
	says 'does not apply there'
	run -0 sbx worktree named -p .sbx.ini true
	never_says 'does not apply there'
	lists .sbx.ini
	run -1 sbx worktree b cat file
	says 'Permission denied'
	never_says 'does not apply there'
}

@test "scripts that name the checkout are reported" {
	# As a folder, .env is a virtual environment, and is not hidden.
	ignore .env
	mkdir -p .env/bin
	printf '#!%s/.env/bin/python\n' "$WORK" >.env/bin/pip
	printf '#!/bin/sh\n' >.env/bin/other
	chmod +x .env/bin/*
	lists .env
	run -0 agent a .env/bin/other
	says "'.env/bin/pip'; make those with [worktree] setup"
}

@test "a copy that is too large or cut short starts no command, and the next run finishes it" {
	ignore '*.bin'
	echo small >a.bin
	truncate -s 65G b.bin
	lists '*.bin'
	run -125 agent a 'touch started'
	says 'more than 64 GiB'
	head -c 3000000 /dev/urandom >b.bin
	# A limit on file size kills the copier in mid-file, or with the signal ignored fails its write.
	run -125 bash -c 'ulimit -c 0 -f 1000; exec sbx worktree a -- touch started'
	says 'cut short'
	run -125 bash -c 'trap "" XFSZ; ulimit -f 1000; exec sbx worktree a -- touch started'
	says "cannot copy 'b.bin'"
	[[ -e $TREES/a/a.bin && ! -e $TREES/a/b.bin && ! -e $TREES/a/started ]]
	agent a :
	cmp b.bin "$TREES/a/b.bin"
	[[ $(ls -A "$TREES") == a ]]
}

@test "removal keeps only the copies whose content the checkout lacks" {
	ignore deps
	mkdir deps
	for name in same changed outdated; do echo $name >deps/$name; done
	ln -s same deps/link
	lists deps
	agent a :
	diff <(sed "s|@WORK@|$WORK|" "$SOURCE/tests/fixtures/ready-1/included") "$(state_of a)/included"
	run -0 sbx worktree --remove a
	never_says kept
	[[ ! -e $TREES ]]

	agent a 'touch -r deps/changed /tmp/time; echo CHANGED >deps/changed; touch -r /tmp/time deps/changed'
	echo newer >deps/outdated
	sbx worktree --remove a
	in_quarantine CHANGED
	in_quarantine outdated
	run -1 in_quarantine same
	[[ $(<deps/same) == same ]]
}

@test "setup runs once, confined, after the copies, and leaves standard input and output alone" {
	ignore '*.local'
	echo copied >a.local
	lists a.local
	echo MARKER >"$OUTSIDE/secret"
	sets_up "cat a.local - $OUTSIDE/secret; echo \"\$GIVEN\" >>log.local; git commit -q --allow-empty -m setup"
	run -0 --separate-stderr sbx worktree a --env GIVEN=yes -- cat log.local - <<<prompt
	[[ $output == $'yes\nprompt' && $stderr == *$'\ncopied\n'* && $stderr != *MARKER* ]]
	subject_is sbx/a setup
	run -0 agent a 'cat log.local'
	[[ $output == yes ]]
	sbx worktree a --setup --env GIVEN=again </dev/null
	[[ $(<"$TREES/a/log.local") == $'yes\nagain' ]]
	run -0 sbx explain
	says 'cat a.local'

	# A folder that is made again is new.
	rm -r "${TREES:?}/a"
	agent a 'test -e a.local -a -e log.local'
}

@test "a failed setup starts no command, and the printed lines run it again or skip it" {
	sets_up 'echo try >>log; test -e mended || exit 3'
	run -125 sbx worktree a -c 'echo "it started" >started'
	says 'setup failed with status 3'
	[[ ! -e $TREES/a/started ]]
	diff "$SOURCE/tests/fixtures/ready-1/pending" "$(state_of a)/pending"
	touch "$TREES/a/mended"
	eval "$(advice 'sbx worktree --setup')"
	[[ $(<"$TREES/a/started") == 'it started' ]]

	run -125 sbx worktree b touch started
	eval "$(advice 'sbx worktree --no-setup')"
	agent b 'test -e started'
	[[ $(<"$TREES/b/log") == try ]]

	sed 's/pending 1/pending 2/' "$SOURCE/tests/fixtures/ready-1/pending" >"$(state_of b)/pending"
	run -125 agent b :
	says 'from a newer sbx'
	sbx worktree b --no-setup -- true
}

@test "a setup that is killed runs again, and two runs at once run it once" {
	sets_up 'echo try >>log; until [ -e go ]; do sleep .02; done'
	tried() { [[ $(wc -l <"$TREES/a/log") == "$1" ]]; }
	spawn sbx worktree a -- touch started 2>"$OUTSIDE/errors"
	eventually tried 1
	kill $!
	wait $! || [[ $? == 143 ]]
	grep -q 'setup was killed by signal 15' "$OUTSIDE/errors"
	spawn sbx worktree a -- touch started
	eventually tried 2
	kill -9 $!
	wait $! || true
	[[ ! -e $TREES/a/started ]]

	spawn sbx worktree a -- test -e go 2>"$OUTSIDE/first"
	first=$!
	eventually tried 3
	grep -q 'the last try did not succeed' "$OUTSIDE/first"
	spawn sbx worktree a -- test -e go 2>"$OUTSIDE/second"
	eventually grep -q 'waiting for another run' "$OUTSIDE/second"
	touch "$TREES/a/go"
	wait $first
	wait $!
	tried 3
}

@test "setup in .sbx.ini needs trust, and a worktree that is there already does not run it" {
	agent old :
	printf '[worktree]\nsetup = touch done\n' >.sbx.ini
	git add .sbx.ini
	git commit -qm profile
	run -125 agent new :
	says '[worktree] setup = touch done'
	[[ ! -e $TREES/new/done ]]
	eval "$(advice 'sbx trust')"
	agent new 'test -e done'

	# Like one that the first release made, it has no record of pending steps.
	[[ ! -e $(state_of old)/pending ]]
	git -C "$TREES/old" merge -q main
	agent old '! test -e done'
}

@test "a guarded file that a killed run may have left is not copied" {
	ignore .envrc mise.toml plain
	lists .envrc mise.toml plain
	mkdir mine moved
	echo 'echo mine' | tee mine/mise.toml >moved/mise.toml
	sleep .02
	start_paused pause
	kill -KILL "$MONITOR"
	wait "$PAUSED" || true
	echo 'echo planted' | tee .envrc >plain
	mv moved elsewhere
	run -0 sbx worktree a -- true
	says "a run that was killed or is still going: '.envrc' and 1 more"
	[[ ! -e $TREES/a/.envrc && ! -e $TREES/a/elsewhere && -e $TREES/a/mine/mise.toml && -e $TREES/a/plain ]]

	# Once a run in the checkout has named it, it is the user's.
	run -0 sbx -- true
	says "'.envrc' has changed since a run that was killed"
	sbx worktree b -- true
	[[ -e $TREES/b/.envrc ]]
}
