#!/usr/bin/env bats
# The built-in profiles for agents, with a shell in the agent's place. tests/agents has the real ones.
# shellcheck disable=SC2016,SC2030,SC2031 # the shell inside expands these; PATH is per test

load hosts

KEY=fake-key-0123456789abcdef

setup_file() {
	serve_as agents/model.py api.anthropic.com api.openai.com chatgpt.com cloudcode-pa.googleapis.com
}

@test "every built-in profile runs alone, and all of them together" {
	local name names=(claude codex copilot gemini opencode pi qwen aider model-keys node python rust go java github github-pr huggingface read-only)
	for name in "${names[@]}" "$(IFS=,; echo "${names[*]}")"; do
		GITHUB_TOKEN=$KEY run -0 sbx -p "$name" true
		[[ -z $output ]]
	done
	[[ ! -e ~/.claude && ! -e ~/.m2 && ! -e ~/go ]]
}

@test "read-only keeps the workspace as it is, and leaves an agent its state" {
	echo text >note
	run -0 sbx -p claude,read-only -c 'cp note ~/.claude/history'
	run -1 sbx -p claude,read-only rm note
	says 'Read-only file system'
}

@test "an agent sees your instructions, and can neither change them nor see your settings or login" {
	at_home .claude/CLAUDE.md turnips
	at_home .claude/settings.json mine
	at_home .claude/.credentials.json "$KEY"
	run -0 sbx -p claude -c 'grep -r . ~/.claude; echo theirs >~/.claude/settings.json; ! echo more >>~/.claude/CLAUDE.md'
	says turnips
	says 'Read-only file system'
	never_says mine
	never_says "$KEY"
	[[ $(<~/.claude/settings.json) == mine ]]
}

@test "without the relay, a login made inside serves another repository, and history does not" {
	mkdir ../other
	for login in claude:.claude/.credentials.json codex:.codex/auth.json gemini:.gemini/oauth_creds.json \
		opencode:.local/share/opencode/auth.json aider:.aider/oauth-keys.env; do
		local file=$HOME/${login#*:} unrelayed=(--set "login.${login%:*}.relay=no")
		sbx -p "${login%:*}" "${unrelayed[@]}" -c 'echo login >"$0"; touch "${0%/*}/history"' "$file"
		sbx -p "${login%:*}" test -e "${file%/*}/history"
		run -0 sbx -p "${login%:*}" "${unrelayed[@]}" --workspace ../other -c 'cat "$0"; ls "${0%/*}"' "$file"
		says login
		never_says history
		[[ ! -e $file ]]
	done
}

@test "a new state gets first settings, which then are the agent's own" {
	local released=$SOURCE/tests/fixtures/agents-1/codex.ini
	run -0 sbx -p "$released" -c 'cat ~/.codex/config.toml; echo changed >~/.codex/config.toml'
	says 'sandbox_mode = "danger-full-access"'
	run -0 sbx -p "$released" -c 'cat ~/.codex/config.toml; ln -sf "$0" ~/.codex/config.toml' "$OUTSIDE/target"
	[[ $output == changed ]]
	sbx -p "$released" true
	[[ ! -e $OUTSIDE/target && ! -e ~/.codex ]]
}

@test "the agents' search for a key finds one that is passed in, and none that is a secret" {
	new_repo
	cp "$SOURCE/tests/agents/task.sh" .
	ANTHROPIC_API_KEY=$KEY sbx -p claude --env "COPY=$KEY" sh task.sh
	grep -qa "$KEY" found
	ANTHROPIC_API_KEY=$KEY sbx -p claude sh task.sh
	run -1 grep -a "$KEY" found
}

@test "with your key set, an agent's hosts take nobody else's" {
	for each in claude:ANTHROPIC_API_KEY:api.anthropic.com aider:OPENAI_API_KEY:api.openai.com \
		codex:CODEX_API_KEY:chatgpt.com gemini:GEMINI_API_KEY:cloudcode-pa.googleapis.com; do
		IFS=: read -r profile variable host <<<"$each"
		export "$variable=$KEY"
		run -0 local_sbx -p "$profile" curl -sSf "https://$host/backend-api/hello"
		run -22 local_sbx -p "$profile" curl -sSf --oauth2-bearer someone-elses "https://$host/backend-api/hello"
		says "this host takes only \$$variable"
		unset "$variable"
	done
	never_heard model someone-elses
}

@test "model-keys opens a provider only while its key is set" {
	export ANTHROPIC_API_KEY=$KEY
	run -0 local_sbx -p model-keys curl -sSf https://api.anthropic.com/hello
	run -6 local_sbx -p model-keys curl -sSf https://api.openai.com/hello
	says 'refused api.openai.com'
	unset ANTHROPIC_API_KEY
	run -6 local_sbx -p model-keys curl -sSf https://api.anthropic.com/hello
	run -1 grep -r "$KEY" ~/.cache ~/.local
}

@test "an agent without its profile gets a hint, and with it is found where its installer put it" {
	at_home .local/share/claude/versions/1 $'#!/bin/sh\necho started'
	chmod +x ~/.local/share/claude/versions/1
	mkdir ~/.local/bin
	ln -s ~/.local/share/claude/versions/1 ~/.local/bin/claude
	PATH=~/.local/bin:$PATH
	run -0 sbx run claude
	says started
	says "try 'sbx -p claude'"
	run -0 sbx -p claude
	[[ $output == started ]]
	run -0 sbx --read ~/.local/share/claude --set fs.state=~/.claude claude
	[[ $output == started ]]
	for name in codex gemini opencode aider; do
		cp /bin/true "$name"
		run -0 sbx -p claude "./$name"
		says "try 'sbx -p $name'"
		run -0 sbx -q "./$name"
		[[ -z $output ]]
	done
}

@test "a program from a node_modules/.bin on PATH finds its package" {
	at_home tools/node_modules/tool/cli $'#!/bin/sh\necho started'
	at_home tools/notes private
	chmod +x ~/tools/node_modules/tool/cli
	mkdir ~/tools/node_modules/.bin
	ln -s ../tool/cli ~/tools/node_modules/.bin/tool
	PATH=~/tools/node_modules/.bin:$PATH run -0 sbx -c 'tool; ls ~/tools'
	[[ $output == $'started\nnode_modules' ]]
}

@test "Aider gets your settings, less their keys" {
	at_home .aider.conf.yml "auto-commits: false
map-tokens: 2048
anthropic-api-key: $KEY
api-key:
  - deepseek=plain
read: $HOME/style.md"
	at_home style.md turnips
	run -0 sbx -p aider cat ~/.aider.conf.yml ~/style.md
	says 'auto-commits: false'
	says 'map-tokens: 2048'
	says turnips
	never_says "$KEY"
	never_says deepseek=plain
}

@test "Copilot's list of disabled servers gains GitHub's, and keeps yours" {
	at_home .copilot/settings.json '{"disabledMcpServers": ["mine"]}'
	for _ in 1 2; do
		run -0 sbx -p copilot cat ~/.copilot/settings.json
		[[ ${output//[[:space:]]/} == *'"disabledMcpServers":["mine","github-mcp-server"]'* ]]
	done
}

@test "the Copilot, pi and Qwen profiles show none of the secrets and history beside your set-up" {
	local file
	for file in .copilot/{session-state/a/events.jsonl,logs/a.log,skills/a/.env} \
		.pi/agent/{sessions/a/1_a.jsonl,skills/a/.env,npm/.npmrc,git/host/me/a/.git/config} \
		.qwen/{.env,oauth_creds.json,projects/a/chats/a.jsonl,skills/a/.env,extensions/a/.env}; do
		at_home "$file" "SOME_TOKEN=$KEY"
	done
	for file in .copilot/mcp-config.json .pi/agent/mcp.json .qwen/{settings.json,extensions/a/qwen-extension.json}; do
		at_home "$file" "{\"mcpServers\": {\"larder\": {\"command\": \"true\", \"env\": {\"SOME_TOKEN\": \"$KEY\"}}}}"
	done
	for file in copilot:.copilot pi:.pi qwen:.qwen; do
		run -0 sbx -p "${file%:*}" -c 'grep -rs . "$0"; true' "$HOME/${file#*:}"
		says larder
		never_says "$KEY"
	done
}

@test "a conversation that names its folder by a hash, and its id in part, comes in for that folder only" {
	local each hash
	for each in "$WORK:aaaaaaaa" "$WORK/../other:bbbbbbbb"; do
		hash=$(printf %s "${each%:*}" | sha256sum)
		at_home ".gemini/tmp/app/chats/session-2026-01-01T10-00-${each##*:}.jsonl" \
			"{\"sessionId\":\"${each##*:}-1111\",\"projectHash\":\"${hash%% *}\"}"
	done
	mkdir bin
	printf '#!/bin/sh\ncat ~/.gemini/tmp/app/chats/*\n' >bin/gemini
	chmod +x bin/gemini
	PATH=$WORK/bin:$PATH run -1 sbx gemini --resume bbbbbbbb-1111
	says "another project's"
	PATH=$WORK/bin:$PATH run -0 sbx gemini --resume aaaaaaaa-1111
	says '"sessionId":"aaaaaaaa-1111"'
	never_says bbbbbbbb
}
