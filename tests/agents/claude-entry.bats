#!/usr/bin/env bats
# The real Claude Code, started by its name: what it is told, resuming, and how a run ends.
# shellcheck disable=SC2030,SC2031 # each test has its own variables

load agent

# The user's own line, in a terminal. `sbx` there has what the test's server needs.
type_line() {
	needs tmux
	mkdir -p ~/.config/sbx
	printf '[net]\nprivate = 192.0.2.1\nca = %s\n' "$NET/ca.pem" >~/.config/sbx/config.ini
	tmux -S "$OUTSIDE/tmux" new-session -d -x 200 -y 50 -P -F '#{pane_pid}' >"$OUTSIDE/pid" \
		"$1; echo ended: \$?; read _" 3>&-
}

@test "claude is told of the sandbox, asks sbx, and ends with only a line that resumes it" {
	export CLAUDE_CODE_OAUTH_TOKEN=$KEY
	at_home .claude/CLAUDE.md 'Always mention turnips.'
	echo 'sbx why connect example.test; sbx log' >task.sh
	mkdir .claude
	echo '{"permissions": {"allow": ["Bash(sh task.sh)"]}}' >.claude/settings.json
	type_line 'sbx -p node claude'
	shows 'Yes, I trust this folder'
	eventually press_for '❯ Yes, I trust this folder' Down
	press Enter
	enter 'shift+tab to cycle' go
	enter MOCK-DONE /exit
	shows 'ended: 0'
	heard prompts turnips
	heard prompts 'You and your commands run inside sbx'
	heard prompts 'add: --allow example.test'
	heard prompts 'No connection or request so far'

	local own
	own=$(grep '^claude --resume' "$OUTSIDE/screen")
	run -0 grep '^sbx:' "$OUTSIDE/screen"
	[[ $output == "sbx: resume this conversation with: sbx -p node $own" ]]
	truncate -s 0 "$NET/prompts.log"
	run -0 eval "${output#*with: } -p again </dev/null"
	heard prompts 'add: --allow example.test'
}

@test "claude resumes a conversation from outside once it is named" {
	export ANTHROPIC_API_KEY=$KEY CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
	local id=11111111-2222-4333-8444-555555555555
	NODE_EXTRA_CA_CERTS=$NET/ca.pem claude --session-id $id -p 'remember parsnips' </dev/null
	truncate -s 0 "$NET/prompts.log"
	run local_sbx claude --continue -p again </dev/null
	never_heard prompts parsnips
	run -0 local_sbx claude --resume $id -p again </dev/null
	says 'copied 1 conversation'
	heard prompts parsnips
	run -1 grep -r '"again"' ~/.claude/projects
}

@test "claude works in a worktree of sbx's, with options on either side and a line that resumes it" {
	export CLAUDE_CODE_OAUTH_TOKEN=$KEY
	mkdir .claude
	echo '{"permissions": {"allow": ["Bash(sh task.sh)"]}}' >.claude/settings.json
	git add . && git commit -q -m task
	type_line 'sbx worktree -p node fix --from HEAD --name soup claude --verbose'
	shows 'Yes, I trust this folder'
	eventually press_for '❯ Yes, I trust this folder' Down
	press Enter
	enter 'shift+tab to cycle' 'go parsnips'
	enter MOCK-DONE /exit
	shows 'ended: 0'
	[[ $(git log -1 --format=%s sbx/fix) == 'edit by the agent' && $(git log -1 --format=%s) == task ]]

	run -0 grep '^sbx: resume' "$OUTSIDE/screen"
	says 'with: sbx worktree -p node fix --name soup claude --resume '
	truncate -s 0 "$NET/prompts.log"
	run -0 eval "${output#*with: } -p again </dev/null"
	heard prompts parsnips
}

@test "claude makes a worktree beside one of sbx's, and says why it has no background" {
	export ANTHROPIC_API_KEY=$KEY
	local id=11111111-2222-4333-8444-555555555555
	git add task.sh && git commit -q -m task
	sbx worktree one true
	run -0 local_sbx claude -w two --session-id $id -p 'go parsnips' --allowedTools Bash </dev/null
	[[ $(git log -1 --format=%s worktree-two) == 'edit by the agent' ]]
	truncate -s 0 "$NET/prompts.log"
	run -0 local_sbx claude --resume $id -p again </dev/null
	heard prompts parsnips
	heard prompts worktrees/two
	heard prompts 'Status:'
	never_heard prompts '(unavailable)'

	run -1 local_sbx claude --bg go </dev/null
	says 'would be killed when the sandbox ends'
}

@test "claude works on its own folder, and finds neither the login nor the history" {
	mkdir -p ~/.claude/{skills/soup,projects/other}
	cd ~/.claude
	echo turnips >skills/soup/SKILL.md
	git init -q . && git add . && git commit -q -m one
	echo '{"other": "MARKER-1"}' | tee .credentials.json history.jsonl >projects/other/1.jsonl
	echo '{"name": "Bash", "input": {"command": "echo beets >>skills/soup/SKILL.md; git add -A; git commit -qm more; command grep -rs -e MARKE.-1 -e bee.s ~ >skills/found"}}' >"$NET/call.json"
	ANTHROPIC_API_KEY=$KEY run -0 agent -p go --allowedTools Bash
	never_says 'held back'
	[[ $(<skills/soup/SKILL.md) == $'turnips\nbeets' && $(git show --format= --name-only) == skills/soup/SKILL.md ]]
	[[ $(git log -1 --format=%s) == more ]]
	heard prompts 'The workspace is a copy of'
	grep -q SKILL.md:beets skills/found
	run -1 grep MARKER-1 skills/found
	never_heard prompts MARKER-1
}
