#!/usr/bin/env bats
# Working on an agent's own folder, which its state replaces inside.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load common

write() { mkdir -p "$(dirname "$1")" && echo "$2" >"$1"; }

# As the agent does, it replaces the file.
log_in() {
	write fresh "{\"claudeAiOauth\": {\"accessToken\": \"sk-ant-oat01-$1\", \"refreshToken\": \"sk-ant-ort01-$1\", \"expiresAt\": 4102444800000}}"
	mv fresh .credentials.json
}

setup() {
	common_setup
	mkdir ~/.claude
	cd ~/.claude || return
	new_repo
	write .gitignore $'.credentials.json\nhistory.jsonl\nprojects'
	write CLAUDE.md 'Be brief.'
	write skills/soup/SKILL.md turnips
	write commands/old.md old
	write settings.json '{"model": "opus"}'
	git add . && git commit -q -m set-up
	log_in MARKER-login
	write history.jsonl MARKER-history
	write projects/other/1.jsonl MARKER-project
	write new-private MARKER-unknown
}

inside() { sbx -p claude -c "$1"; }

SEARCH='grep -rs "MARKE[R]-" ~ . /tmp; git cat-file --batch-all-objects --batch | grep -a "MARKE[R]-"; grep turnips skills/soup/SKILL.md'

@test "own work is edited and committed, from the folder or beneath it, and git tells the truth" {
	write skills/draft/SKILL.md untracked
	run -0 inside 'git status --porcelain'
	[[ $output == '?? skills/draft/' ]]
	cd skills
	run -0 inside 'echo beets >>soup/SKILL.md && sed -i s/brief/kind/ ../CLAUDE.md && git rm -q ../commands/old.md &&
		git commit -qam edit && mkdir ../agents && echo cook >../agents/cook.md && echo more >>draft/SKILL.md'
	never_says held
	cd ~/.claude
	[[ $(git log -1 --format=%s) == edit && $(<CLAUDE.md) == 'Be kind.' && ! -e commands ]]
	[[ $(git status --porcelain) == $'?? agents/\n?? new-private\n?? skills/draft/' ]]
	[[ $(<skills/draft/SKILL.md) == $'untracked\nmore' && ! -e ~/.claude.sbx-copy ]]
}

@test "the login and history stay out, also across a refresh and through a forged index" {
	start_paused -p claude "pause; { $SEARCH; } >skills/found"
	log_in MARKER-refreshed
	run -125 inside true
	says 'another run is working on'
	resume
	grep -q turnips skills/found
	run -1 grep MARKER skills/found

	inside 'git update-index --add --cacheinfo "100644,$(git rev-parse HEAD:file),new-private"'
	run -0 inside "$SEARCH"
	says "'new-private' differs from what git has"
	never_says MARKER
	[[ $(<new-private) == MARKER-unknown ]]
}

@test "settings, new files at the top, links, imports and a hook's script are held" {
	write skills/lint/hook.sh true
	write settings.json '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh ~/.claude/skills/lint/hook.sh"}]}]}}'
	git add skills settings.json
	run -0 inside 'echo {} >settings.json; echo notes >NOTES.md; ln -s ../history.jsonl skills/link; rm file
		echo @history.jsonl >>CLAUDE.md; echo false >skills/lint/hook.sh; echo make >skills/soup/.envrc'
	for name in settings.json NOTES.md skills/link file CLAUDE.md skills/lint/hook.sh skills/soup/.envrc; do
		says "'$name'"
	done
	[[ $(git diff) == '' && ! -e NOTES.md && ! -L skills/link && ! -e skills/soup/.envrc ]]
	eval "$(sed -n 's/.*to accept them: //p' <<<"$output")"
	[[ $(<settings.json) == '{}' && $(<NOTES.md) == notes && ! -e file ]]
}

@test "git's hooks cannot be changed, and a tracked credential or a skill's dotenv file is hidden" {
	write settings.json '{"env": {"GITHUB_TOKEN": "ghp_0123456789abcdefghijklmnopqrstuvwxyz"}}'
	git commit -qam token
	write skills/soup/.env PASSWORD=MARKER-dotenv
	run -0 inside 'cat settings.json skills/soup/.env; touch ~/.claude/.git/hooks/pre-commit; echo "[$(git status --porcelain)]"'
	says "'settings.json' seems to hold a credential"
	says '[]'
	never_says ghp_
	never_says MARKER
	never_says held
	[[ ! -e .git/hooks/pre-commit ]]
}

@test "a repository that once had the login or history is refused" {
	for name in .credentials.json history.jsonl projects; do
		inside true
		git add -f "$name" && git commit -qm oops && git rm -rq --cached "$name" && git commit -qm undo
		run -125 inside true
		says "has or once had '$name"
		git reset -q HEAD~2 && git reflog expire --expire=all --all
	done
}

@test "your edit during a run stays, and a killed run's work is held by the next" {
	start_paused -p claude "echo theirs >CLAUDE.md; pause"
	echo 'my own' >CLAUDE.md
	resume
	[[ $(<CLAUDE.md) == 'my own' && $(sbx restore --diff) == *+theirs* ]]

	start_paused -p claude "echo beets >skills/new; pause"
	kill -KILL "$MONITOR"
	wait "$PAUSED" || true
	eventually flock -n ~/.claude.sbx-copy true
	run -0 inside true
	says "an interrupted run's changes to 'skills/new'"
	never_says 'has changed since'
	eval "$(sed -n 's/.*to accept them: //p' <<<"$output")"
	[[ $(<skills/new) == beets ]]
}

@test "it holds for another agent, without git, and through a link" {
	write ~/config/AGENTS.md one
	write ~/config/history.jsonl MARKER-history
	ln -s config ~/.codex
	cd ~/config
	run -0 sbx -p codex -c 'echo two >>AGENTS.md; grep -rs "MARKE[R]-" ~ . || true'
	never_says MARKER
	[[ $(<AGENTS.md) == $'one\ntwo' ]]
}

@test "a read-only run gets the copy too, and one that cannot have a copy is refused" {
	run -0 sbx -p read-only -p claude -c "echo more >>CLAUDE.md; $SEARCH"
	never_says MARKER
	[[ $(<CLAUDE.md) == 'Be brief.' ]]
	run -125 sbx --isolation landlock -p claude -c true
	says 'cannot work on a copy of it without mounts'
	run -125 sbx -p claude --read missing -c true
	says 'cannot grant'
	[[ ! -e ~/.claude.sbx-copy ]]
}

@test "what a glob from above or a path through a link hides in the folder is hidden in the copy" {
	write skills/one/private MARKER-glob
	write skills/two/notes MARKER-link
	ln -s .claude/skills ~/skills
	run -1 sbx -p claude --set "fs.hide=$HOME/.cl*e/**/private" --hide ~/skills/two \
		-c 'cat skills/one/private skills/two/notes skills/soup/SKILL.md'
	says turnips
	never_says MARKER
	never_says held
}

@test "the folder's repository is not undone beside a run in the copy" {
	start_paused -p claude 'git branch made; pause'
	run -125 sbx undo
	says 'hold only its repository'
	local undo
	undo=$(grep -o 'sbx undo --workspace.*' <<<"$output")
	run -125 eval "$undo --overwrite"
	says 'is still going'
	resume
	eval "$undo"
	[[ -z $(git branch --list made) ]]
}

@test "what the run has closed in the copy still goes back, and stops no later run" {
	run -0 inside 'mkdir skills/shut; echo one | tee skills/shut/a >skills/b; chmod 0 skills/b skills/shut .'
	[[ $(<skills/shut/a) == one && $(<skills/b) == one && ! -e ~/.claude.sbx-copy ]]
	inside true
}
