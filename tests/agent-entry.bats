#!/usr/bin/env bats
# Starting an agent by its name, what it is told, resuming, and its dotenv files. Scripts stand in
# for the agents; tests/agents/claude-entry.bats has a real one.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load common

setup() {
	common_setup
	mkdir -p ~/bin ~/.config/sbx/profiles
	PATH=~/bin:$PATH
	program claude 'echo "${CLAUDE_CONFIG_DIR:+profile} ${A-} $*"'
}

program() {
	printf '#!/bin/sh\n%s\n' "$2" >~/bin/"$1"
	chmod +x ~/bin/"$1"
}

profile() { printf '%s\n' "${@:2}" >~/.config/sbx/profiles/"$1".ini; }

@test "an agent's name picks its profile, after sbx's options and before its own" {
	[[ $(sbx claude --continue -p x) == 'profile  --continue -p x' ]]
	[[ $(sbx --timeout 1m A=1 -p node claude -c) == 'profile 1 -c' ]]
	[[ $(sbx -q -- claude x) == '  x' && $(sbx run -q claude x) == '  x' ]]
	[[ $(sbx -q ~/bin/claude x) == '  x' ]]
	[[ $(sbx -c 'echo "$0${CLAUDE_CONFIG_DIR-}"' claude) == claude ]]
	new_repo
	[[ $(sbx worktree one -q claude x) == 'profile  x' ]]
	[[ $(sbx worktree one -q -- claude x) == '  x' ]]
}

@test "only a profile of the user's or sbx's that declares its program is implied" {
	program acme 'echo "${A-none}"'
	profile acme '[profile]' 'command = exec acme' '[env]' 'set = A=1'
	printf '[profile]\nprogram = acme\n[env]\nset = A=workspace\n' | tee acme.ini >acme
	[[ $(sbx acme) == none ]]
	profile acme '[profile]' 'program = acme' '[env]' 'set = A=1'
	[[ $(sbx acme) == 1 ]]
	profile more '[env]' 'set = A=2'
	[[ $(sbx -p more acme) == 2 ]]
	profile acme '[profile]' 'program = acme' '[fs]' 'hdie = x'
	run -125 sbx acme
	says acme.ini:4

	program node true
	run -125 sbx --set profile.program=bin/x true
	says 'name alone'
	sbx node
	run -0 sbx log --json
	never_says 'built-in node'
	run -0 sbx -p node true
	run -0 sbx log --json
	says 'built-in node'
}

@test "a profile that is for the agent already is not widened, and an older copy is implied" {
	profile work '[profile]' 'extends = claude' '[env]' 'set = A=work'
	[[ $(sbx -p work claude) == 'profile work ' ]]
	profile own '[profile]' 'command = exec claude' '[env]' 'set = A=own'
	[[ $(sbx -q -p own claude) == ' own ' ]]
	mv ~/.config/sbx/profiles/{own,claude}.ini
	[[ $(sbx claude) == ' own ' ]]
}

put() {
	mkdir -p "$(dirname "$1")"
	echo "$2" >"$1"
}

@test "an agent is told what it can reach, after the user's own instructions" {
	put ~/.claude/CLAUDE.md turnips
	mkdir ~/data
	local mode
	for mode in full landlock landlock; do
		ANTHROPIC_API_KEY=fake-key-0123456789 run -0 sbx -q --isolation $mode -p claude --write ~/data \
			--allow 'GET https://a.test/x' --allow b.test -c 'cat ~/.claude/CLAUDE.md'
		[[ $output == *turnips*"\`$WORK\`, \`$HOME/data\`"*'`b.test`'*'`a.test` (some requests)'*'sbx why'*'sbx log'* ]]
		[[ $(grep -c '^# Sandbox' <<<"$output") == 1 && $(grep -c turnips <<<"$output") == 1 ]]
		never_says fake-key
	done
	[[ $(<~/.claude/CLAUDE.md) == turnips ]]
	run -0 sbx -q -p claude,read-only --set net.mode=none -c 'cat ~/.claude/CLAUDE.md'
	[[ $output == *'can change none'*'reach no host'* ]]
	run -0 sbx -q -p claude --hide ~/.claude/CLAUDE.md -c 'cat ~/.claude/CLAUDE.md'
	never_says turnips
}

@test "instructions that are linked, or were written inside, are kept" {
	sbx --set fs.state=~/.claude -c 'echo parsnips >~/.claude/CLAUDE.md'
	run -0 sbx -p claude -c 'cat ~/.claude/CLAUDE.md'
	[[ $output == parsnips*'# Sandbox'* ]]
	sbx --set fs.state=~/.claude -c 'rm ~/.claude/CLAUDE.md'

	put ~/dotfiles/claude.md turnips
	mkdir ~/.claude
	ln -s ~/dotfiles/claude.md ~/.claude/CLAUDE.md
	run -0 sbx -p claude -c 'cat ~/.claude/CLAUDE.md'
	[[ $output == turnips*'# Sandbox'* ]]
	cd ~/dotfiles
	run -0 sbx -p claude -c 'echo beets >>claude.md; cat ~/.claude/CLAUDE.md'
	[[ $output == turnips*'# Sandbox'* && $(<claude.md) == $'turnips\nbeets' ]]
}

@test "a link that a sandbox leaves in the state shows nothing of the host's" {
	put ~/notes MARKER
	sbx --set fs.state=~/.claude -c 'ln -s ~/notes ~/.claude/CLAUDE.md'
	run -0 sbx -p claude -c 'cat ~/.claude/CLAUDE.md'
	says '# Sandbox'
	never_says MARKER
	sbx --set fs.state=~/.claude -c 'rm ~/.claude/CLAUDE.md; mkfifo ~/.claude/CLAUDE.md'
	run -0 sbx -p claude -c 'test -f ~/.claude/CLAUDE.md && cat ~/.claude/CLAUDE.md'
	says '# Sandbox'
}

@test "sbx log and sbx why answer inside for this run alone, with a fix that works" {
	local mode own
	own=$(dirname "$(command -v sbx)")
	sbx -q -p claude getent hosts earlier.test || true
	local script='curl -s https://one.test/; curl -s https://two.test:444/; curl -s https://one.test/'
	script+='; for _ in $(seq 500); do sbx log | grep -q two.test:444 && break; done; sbx log'
	script+='; sbx log --json; sbx why connect one.test'
	echo 192.0.2.1 two.test >>/etc/hosts
	run -1 env PATH="${PATH/$own:/}" ANTHROPIC_API_KEY=fake-key-0123456789 "$own/sbx" -q -p claude --allow two.test -c "$script"
	[[ $(grep -c '  refused  one.test' <<<"$output") == 1 ]]
	says 'fix: add: --allow two.test:444'
	says '"host":"one.test"'
	says 'start sbx again, outside, and add: --allow one.test'
	never_says earlier.test
	never_says fake-key
	run -0 eval "sbx -p claude $(advice --allow) sbx why request GET https://one.test/x"

	for mode in full landlock; do
		run -0 sbx -q --isolation $mode -p claude -c 'command -v sbx; sbx log'
		says /run/sbx/bin/sbx
		says 'No connection or request so far'
	done
	run -1 sbx -p claude -c 'chmod u+w /run/sbx/log; rm /run/sbx/log'
	[[ $(sbx -c 'ls /run/sbx') != *log* ]]
}

@test "a flood of refusals is cut short inside, and says so" {
	run -0 sbx -q -p claude -c 'getent ahostsv4 $(seq -f h%g.test 1100); sbx log'
	[[ $(grep -c '  refused  ' <<<"$output") == 1000 ]]
	says 'Later refusals are not listed'
}

# talk ID FOLDER: a conversation from outside.
talk() {
	put ~/.claude/projects/"${2//[^a-z0-9]/-}/$1.jsonl" \
		'{"type":"mode"}'$'\n''{"text":"\"cwd\":\"'"$WORK"'\"","cwd":"'"$2"'","secret":"said-in-'"$1"'"}'
}

@test "only this project's conversations come in, on request, and none goes back" {
	new_repo
	program claude 'cd ~/.claude; grep -rho "said-in-[a-z]*" projects | sort | xargs; ! [ "$1" = -c ]'
	talk one "$WORK" && talk two "$WORK/sub" && talk twin "$HOME/src-app" && talk near "$WORK-2"
	put ~/.claude/projects/"${WORK//[^a-z0-9]/-}"/one/tool-results/x said-in-part
	ln -s twin.jsonl ~/.claude/projects/"${WORK//[^a-z0-9]/-}"/link.jsonl
	local before
	before=$(find ~/.claude -printf '%p %s %T@\n')

	run -0 sbx claude one
	never_says said-in
	run -0 sbx claude --resume twin
	says "another project's"
	never_says said-in
	run -0 sbx claude --resume=one
	[[ $output == *'copied 1 conversation from outside'*$'\nsaid-in-one said-in-part' ]]
	sbx -p claude -c 'echo said-in-sandbox >>"$(ls ~/.claude/projects/*/one.jsonl)"'
	run -1 sbx claude -c
	run -0 eval "sbx -q $(advice --history) claude"
	[[ $output == 'said-in-one said-in-part said-in-sandbox said-in-two' ]]
	[[ $(find ~/.claude -printf '%p %s %T@\n') == "$before" ]]

	run -125 sbx --history true
	says 'name the agent'
	printf '[fs]\nhistory = yes\n' >.sbx.ini
	run -125 sbx claude
	says 'not trusted'
}

@test "history is found where the user has moved it, and a link in the state leads nowhere" {
	program claude 'cat ~/.claude/projects/*/*'
	talk one "$WORK"
	mv ~/.claude ~/moved
	export CLAUDE_CONFIG_DIR=~/moved
	run sbx --hide ~/moved/projects --history claude
	never_says said-in
	sbx -p claude -c "ln -s $OUTSIDE ~/.claude/projects"
	run -125 sbx --history claude
	says 'cannot bring in'
	[[ -z $(ls "$OUTSIDE") ]]
	sbx -p claude -c 'rm ~/.claude/projects'
	run -0 sbx --history claude
	says said-in-one
}

on_terminal() { script -qec "$*" /dev/null </dev/null | tr -d '\r'; }

@test "a run on a terminal ends with a line that resumes its conversation" {
	needs script
	new_repo
	program claude 'echo "${A-} $PWD $*"; [ "$1" != idle ] || exit 0; mkdir -p ~/.claude/projects/p
		for id in id-${PWD##*/} "x;y" -x; do echo "{\"cwd\":\"$PWD\"}" >>~/.claude/projects/p/$id.jsonl; done
		echo "{\"cwd\":\"/elsewhere\"}" >>~/.claude/projects/p/other.jsonl; getent hosts no.test; true'
	run -0 on_terminal sbx "'A=a b'" claude go
	[[ ${lines[-1]} == "sbx: resume this conversation with: sbx 'A=a b' claude --resume id-app" ]]
	run -0 eval "${lines[-1]#*with: }"
	says "a b $WORK --resume id-app"
	never_says 'resume this'

	run -0 on_terminal sbx worktree one --from HEAD -p claude
	run -0 eval "${lines[-1]#*with: }"
	says "$WORK.worktrees/one --resume id-one"
	run -0 on_terminal 'sbx claude -p go; sleep .02; sbx claude idle'
	never_says 'resume this'
	run -0 on_terminal sbx claude idle --resume id-app
	[[ ${lines[-1]} == 'sbx: resume this conversation with: sbx claude --resume id-app' ]]
}

@test "the agent's own folder is no workspace for a review, and a folder in it needs no copy" {
	put ~/.claude/skills/one turnips
	cd ~/.claude
	run -125 sbx --review claude
	says "the agent's own folder"
	sbx --workspace skills -p claude -c 'echo beets >>one'
	[[ $(<skills/one) == $'turnips\nbeets' ]]
}

monorepo() {
	new_repo
	put .gitignore $'.env*\n!.env.test\n/build'
	put apps/web/package.json '{}'
	put apps/web/.env.test A=tracked
	git add . && git commit -q -m two
	put apps/web/.env $'PORT=3000\nPASSWORD=FAKE'
}

# shellcheck disable=SC2120 # `run` passes arguments
seen() { sbx -q -p claude "$@" -c 'grep -Rhs = . --exclude-dir=.git | sort | xargs'; }

@test "dotenv files are hidden at any depth, but not examples or what git stores" {
	monorepo
	local name
	for name in .env.production apps/web/.env.{bak,development.local} deploy/eu/prod.env build/a/.env .vscode/.env; do
		put "$name" A=FAKE
	done
	put apps/web/.env.example A=example
	put apps/py/.env/pyvenv.cfg A=venv
	git init -q lib
	put lib/a/.env.ci A=nested && git -C lib add . && put lib/a/.env A=FAKE
	[[ $(seen) == 'A=example A=nested A=tracked A=venv' ]]
	[[ $(sbx -c 'cat apps/web/.env') == *FAKE ]]
	run -0 sbx -q -p claude -c 'rm -rf lib/a/.env.ci; git add deploy apps; git status --short apps deploy'
	never_says .env

	run -1 sbx why -p claude read apps/web/.env
	run -0 eval "seen $(advice --unhide)"
	says 'PASSWORD=FAKE PORT=3000'
	run -0 seen --mask apps/web/.env
	says 'PASSWORD=masked PORT=3000'
	never_says FAKE
	run -0 sbx --isolation landlock -p claude true
	says .env.production
}

@test "no change to the index or to a folder's mode shows a dotenv file to the next run" {
	monorepo
	mkdir -p aa/{1..1001} apps/web/node_modules/app
	put apps/web/node_modules/app/.env A=FAKE
	git add -f apps/web/node_modules/app/.env && git commit -q -m three && echo B=FAKE >>apps/web/node_modules/app/.env
	run -0 sbx -p claude -c 'git rm -qrf --cached . &&
		git update-index --add --cacheinfo "100644,$(git hash-object -w file),apps/web/.env" && chmod 300 apps/web'
	run -0 sbx -p claude -c 'chmod 700 apps/web; cat apps/web/.env apps/web/node_modules/app/.env; echo ran'
	never_says FAKE

	# What the first version of the record remembers is still hidden.
	put node_modules/app/.env A=old
	[[ $(seen) == *A=old* ]]
	cp "$SOURCE/tests/fixtures/untracked-1" ~/.cache/sbx/app-*/untracked
	[[ $(seen) != *A=old* ]]
}

@test "the search for dotenv files lists no unchanged folder, and no tree of packages" {
	needs strace
	monorepo
	mkdir -p node_modules/{1..50} src/{1..50}
	touch src/{1..50}/file
	git add src
	listings() {
		strace -fyo "$OUTSIDE/trace" -e trace=getdents64 sbx why -p claude read file >/dev/null
		grep -o "<$WORK/$1/[0-9]*>" "$OUTSIDE/trace" | sort -u | wc -l
	}
	[[ $(listings src) == 50 && $(listings node_modules) == 0 ]]
	# A folder's time counts once it is two seconds old.
	settled() { sbx -q -p claude true && [[ $(listings src) == 0 ]]; }
	eventually settled
	put src/7/.env A=FAKE
	[[ $(listings src) == 1 && $(seen) != *FAKE* ]]
}

@test "a new worktree is named as a whole, and a later change in it by itself" {
	new_repo
	put package.json '{}'
	put a/Makefile all:
	git add . && git commit -q -m two
	run -0 sbx -p claude -c 'git worktree add -q .claude/worktrees/b && echo >>package.json && sleep 0.2'
	says 'outside the sandbox: package.json (npm scripts), .claude/worktrees/b (new worktree)'
	never_says worktrees/b/
	run -0 sbx -p claude -c 'echo >>.claude/worktrees/b/package.json && sleep 0.2'
	says '.claude/worktrees/b/package.json (npm scripts)'
	run -0 sbx -p claude -c 'mkdir c && echo "gitdir: ../a" >c/.git && echo {} >c/package.json && sleep 0.2'
	says 'c/package.json (npm scripts)'
	never_says 'new worktree'
}

@test "an agent can add a worktree beside others, whose records stay read-only" {
	new_repo
	git config include.path ../team.conf
	sbx worktree one -q true
	run -128 sbx git worktree add -q .claude/worktrees/a
	# shellcheck disable=SC2016 # for the sandbox
	run -0 sbx -p claude -c 'git worktree add -q .claude/worktrees/b && [ "$(git config --local --get-regexp ^include)" = "include.path ../team.conf" ]'
	[[ $(git -C .claude/worktrees/b log --format=%s) == one ]]
	run -0 sbx -p claude -c 'cd .git/worktrees; ! touch sbx-one/HEAD && ! mv sbx-one x && ! mv ../worktrees ../x || exit
		cd ../..; git worktree prune; git gc -q'
	[[ $(sbx worktree one -q git branch --show-current) == sbx/one ]]

	# sbx's own include neither reaches the host's config nor takes the user's with it.
	run -0 sbx -p claude -c 'git init -q && git config core.filemode && git config branch.main.rebase true'
	[[ $output == true && $(git config --get-all include.path) == ../team.conf ]]
	[[ $(git config branch.main.rebase) == true && $(grep -c 'include' .git/config) == 1 ]]
}

@test "what an agent writes in the home by itself gets no message" {
	put ~/.config/mimeapps.list mine
	program claude 'mkdir -p ~/.config; echo x >~/.config/mimeapps.list'
	run -0 sbx claude
	[[ -z $output && $(<~/.config/mimeapps.list) == mine ]]
	run -0 sbx -- claude
	says 'discarded with the private home'
}

@test "a conversation that was stored under the released profile is still there" {
	program claude 'cat ~/.claude/projects/p/one.jsonl'
	sbx -p "$SOURCE/tests/fixtures/agents-1/claude.ini" -c 'mkdir -p ~/.claude/projects/p; echo old >~/.claude/projects/p/one.jsonl'
	talk one "$WORK"
	[[ $(sbx claude --resume one) == old ]]
}

@test "under a review, and inside another run, an agent starts without its dotenv files" {
	monorepo
	program claude 'cat apps/web/.env; sbx log; echo ran'
	run -0 sbx --review claude
	[[ $output == *'No connection'*ran* && $output != *FAKE* ]]
	run -0 sbx -p claude sbx claude
	[[ $output == *'No connection'*ran* && $output != *FAKE* && $output != *cannot* ]]
}
