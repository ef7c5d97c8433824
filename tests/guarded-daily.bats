#!/usr/bin/env bats
# Everyday commands that meet a guarded file: each works, or sbx says why not.
# shellcheck disable=SC2016
load common

TOOLS=$SOURCE/build/tools/node_modules

setup() {
	common_setup
	new_repo
	git branch bare
	mkdir .vscode
	echo '{"a":1}' >.mcp.json && echo 'echo a' >.envrc && echo '{"b":1}' >.vscode/tasks.json
	git add -A && git commit -qm guarded
}

@test "git add -A does not bring back what git has removed or moved" {
	run -0 sbx -c 'git rm -q .mcp.json; git mv .envrc moved; git status -s; git add -A; git commit -qm gone'
	never_says '??'
	never_says 'held back'
	[[ $(git ls-files .mcp.json .envrc moved) == moved ]]
	[[ ! -e .mcp.json && ! -e .envrc && -z $(git status --porcelain) ]]
}

@test "a file that is written after git removed it is found, and so is its name elsewhere" {
	mkdir sub && echo other >sub/.envrc
	run -0 sbx -c 'git rm -q .mcp.json .envrc; echo {} >.mcp.json; git status -s -uall'
	says '?? .mcp.json'
	says '?? sub/.envrc'
	never_says '?? .envrc'
}

@test "rm, mv and sed -i on a guarded file or folder are explained, and the fix works" {
	local script flags
	for script in 'rm .mcp.json' 'true && mv "./.envrc" other' 'sed -i s/a/b/ .mcp.json' \
		'rm -rf .vscode/' 'git mv .vscode other'; do
		echo "$script"
		run ! sbx -c "$script"
		says 'is guarded, so'
		flags=$(sed -n 's/.*unguarded, add: //p' <<<"$output")
		eval "sbx $flags -c \"\$script\""
		git reset -q --hard && git clean -qfd
	done
	run -1 sbx -- rm .envrc
	says "'.envrc' is guarded, so only git can remove, rename or replace it"
}

@test "a failure with another cause gets no such hint" {
	local script
	for script in 'grep -i z .mcp.json' 'rm -f x; grep z .envrc' 'sed -n p .envrc; false' \
		'rm .vscode/tasks.json; false' 'git rm -q --cached .envrc; false' 'false install' "echo 'a"; do
		run ! sbx -- sh -c "$script"
		never_says 'is guarded'
		never_says 'hooks are read-only'
	done
}

@test "a hook manager that cannot install is told to run outside" {
	printf 'pre-commit:\n  commands:\n    a:\n      run: "true"\n' >lefthook.yml
	run ! sbx -- pre-commit install
	says "run 'pre-commit install' outside the sandbox"
	run ! sbx --read "$TOOLS" -c "$TOOLS/.bin/lefthook install"
	says "run 'lefthook install' outside the sandbox"
	pre-commit install
	[[ -x .git/hooks/pre-commit ]]
}

@test "many new files in one folder are summed up, and all come back" {
	run -0 sbx -c 'mkdir new; for i in 1 2 3 4 5 6 7 8; do echo make >new/$i; done; mv new .husky'
	[[ $(grep -c "quarantined '" <<<"$output") == 3 ]]
	says "quarantined 5 more in '.husky'"
	sbx restore
	[[ $(cat .husky/* | wc -l) == 8 ]]
}

@test "one apply brings a reviewed switch to a branch that lacks the guarded files" {
	sbx --review -- git switch -q bare
	run -0 sbx review apply
	never_says 'not applied'
	[[ ! -e .envrc && ! -e .vscode && -z $(git status --porcelain) ]]
	[[ -z $(sbx review list 2>/dev/null) ]]
}

@test "a reviewed deletion that no commit has stays held" {
	sbx --review -c 'git commit -q --allow-empty -m other; rm .envrc'
	run -1 sbx review apply
	says 'not applied: .envrc is protected'
	[[ -e .envrc ]]
}

@test "restore calls a deletion a deletion" {
	sbx -- git rm -q .envrc
	run -0 sbx restore --replace
	says "deleted $WORK/.envrc"
}

@test "what one restore displaced is not in the way of the next" {
	local round
	for round in 2 3 4; do
		sbx -c "echo '{\"b\":$round}' >.vscode/tasks.json"
		run -0 sbx restore --diff
		[[ $(grep -c '^+{' <<<"$output") == 1 ]]
		says "+{\"b\":$round}"
		sbx restore --replace
		[[ $(<.vscode/tasks.json) == "{\"b\":$round}" ]]
	done
	# The displaced versions stay, and two runs with held changes still need an id.
	[[ $(sbx restore --list | wc -l) == 3 ]]
	sbx -c 'echo 5 >.vscode/tasks.json'
	sbx -c 'echo 6 >.vscode/tasks.json'
	run -125 sbx restore --replace
	says 'several runs have files in quarantine; name one of '
}
