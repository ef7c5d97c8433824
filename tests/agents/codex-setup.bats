#!/usr/bin/env bats
# The real Codex CLI, as a user has set it up outside.
# shellcheck disable=SC2016

load chatgpt

TASK='{"name": "exec_command", "arguments": {"cmd": "sh task.sh", "yield_time_ms": 30000}}'
PROMPT='Ask Codex to do anything'

# configure [LINE...]: the user's config.toml. The scripted server cannot read zstd.
configure() {
	begin
	at_home .codex/config.toml "$(printf '%s\n' 'features.enable_request_compression = false' "$@" \
		"[projects.\"$WORK\"]" 'trust_level = "trusted"')"
}

log_in() {
	at_home .codex/auth.json "$(new_login 86400 '{"auth_mode": "chatgpt", "OPENAI_API_KEY": null,
		"tokens": {"id_token": "$id_token", "access_token": "$access_token",
		"refresh_token": "$refresh_token", "account_id": "account-1"},
		"last_refresh": "'"$(date -u +%FT%TZ)"'"}')"
}

runs() {
	echo "{\"name\": \"exec_command\", \"arguments\": {\"cmd\": \"$1\"}}"
}

@test "codex: a rule and a hook block inside as outside" {
	configure 'sandbox_mode = "danger-full-access"'
	log_in
	at_home .codex/rules/default.rules \
		'prefix_rule(pattern = ["git", "reset"], decision = "forbidden", justification = "no resets here")'
	at_home tools/check $'#!/bin/sh\n! grep -q "rm file" || { echo the hook objects >&2; exit 2; }'
	chmod +x ~/tools/check
	at_home .codex/hooks.json \
		'{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "~/tools/check"}]}]}}'
	steps "$(runs 'git reset --hard')" "$(runs 'rm file')" "$(runs 'touch allowed')"
	echo unsaved >file

	# Codex runs a hook only once the user has reviewed it.
	terminal "SSL_CERT_FILE=$NET/ca.pem codex --no-daemon"
	shows 'Trust all'
	eventually press_for '› 2. Trust all' Down
	press Enter
	eventually grep -q trusted_hash ~/.codex/config.toml

	for where in outside inside; do
		run -0 "$where" exec go
		heard prompts 'no resets here'
		heard prompts 'the hook objects'
		[[ $(<file) == unsaved ]]
		rm allowed
	done
	never_says sbx:
}

@test "codex: instructions, a skill and MCP servers are used, and their tokens stay out" {
	configure '[mcp_servers.soup]' 'command = "python3"' "args = [\"$HOME/tools/soup.py\"]" \
		'env = { FLAVOUR = "leeks" }' \
		'[mcp_servers.far]' 'url = "https://mcp.corp.test/mcp"' 'bearer_token_env_var = "FAR_TOKEN"'
	log_in
	equip .codex/AGENTS.md .codex/skills
	steps "$(runs 'cat ~/.codex/skills/stew/SKILL.md')" \
		'{"namespace": "mcp__soup", "name": "taste", "arguments": {}}' \
		'{"namespace": "mcp__far", "name": "taste", "arguments": {}}' "$TASK"
	uses_equipment stew/SKILL.md exec go
}

@test "codex: the login from outside works unseen, with a refresh in the middle of a task" {
	configure
	log_in
	steps '{"name": "exec_command", "arguments": {"cmd": "true"}, "expire": true}' "$TASK"
	# The last run needs the refresh token that the one inside has left in the host's file.
	for where in outside inside outside; do
		refreshes "$where" refresh_token exec -s danger-full-access go
	done
}

@test "codex: a key that was stored outside works unseen" {
	configure
	touch "$NET/live/$KEY"
	codex login --with-api-key <<<"$KEY"
	steps "$TASK"
	run -0 inside exec go
	never_says sbx:
	heard model "api.openai.com POST /v1/responses 200 authorization: Bearer $KEY"
	did_the_task_unseen
}

@test "codex: a browser on the host signs in, and that login serves another repository" {
	configure
	sign_in login
	says 'Successfully logged in'
	never_says refused
	[[ $(<"$NET/grants.log") == authorization_code ]]
	other_repository
	steps '{"name": "exec_command", "arguments": {"cmd": "true"}, "expire": true}' "$TASK"
	run -0 inside exec go
	never_says sbx:
	did_the_task_unseen
	[[ ! -e ~/.codex/auth.json ]]

	run -0 inside logout
	eval "$(advice 'rm /')"
	run -1 inside login status
	says 'Not logged in'
}

@test "codex: in a terminal it asks nothing, copies nothing, and resumes by the last line" {
	configure
	log_in
	talk_outside "$PROMPT" 'codex --no-daemon'
	local from_outside
	from_outside=$(last_command 'codex resume [0-9a-f]{8}')

	steps "$TASK"
	terminal 'sbx codex'
	tell "$PROMPT" 'talk of beets'
	leave
	did_the_task_unseen
	run -1 grep -P '^sbx: (?!resume this)' "$OUTSIDE/screen"
	[[ $(du -sm ~/.local/state/sbx | cut -f1) -lt 50 ]]
	run -1 grep -r radishes ~/.local/state/sbx

	steps
	resumes "$(last_command 'codex resume [0-9a-f]{8}')" 'talk of beets'
	resumes "sbx $from_outside" 'talk of radishes'
}

@test "codex: what the released profile stored is kept" {
	configure
	local released=$SOURCE/tests/fixtures/agents-1/codex.ini
	log_in
	mv ~/.codex/auth.json login.json
	sbx -p "$released" -c 'mv login.json ~/.codex/auth.json
		echo "model_reasoning_effort = \"high\"" >>~/.codex/config.toml
		codex exec --disable enable_request_compression "talk of beets"' </dev/null
	steps "$TASK"
	run -0 inside exec resume --last again
	heard prompts 'talk of beets'
	says 'reasoning effort: high'
	did_the_task_unseen
}

@test "codex: it connects without namespaces, and its own sandbox starts with nested = yes" {
	configure
	log_in
	run -0 timeout 120 sbx --isolation landlock codex exec go </dev/null
	says MOCK-DONE

	((EUID != 0)) || return 0
	run -1 sbx --set sandbox.nested=yes codex sandbox -c sandbox_mode=read-only -- sh -c 'cat file; touch here'
	says one
	says 'Read-only file system'
}

@test "codex: a plugin and instructions come from where CODEX_HOME points" {
	configure
	log_in
	at_home .codex/AGENTS.md 'Always mention turnips.'
	mv ~/.codex ~/elsewhere
	export CODEX_HOME=~/elsewhere
	at_home market/.agents/plugins/marketplace.json \
		'{"name": "market", "plugins": [{"name": "pie", "source": {"source": "local", "path": "./pie"}}]}'
	at_home market/pie/.codex-plugin/plugin.json '{"name": "pie", "version": "1.0.0"}'
	at_home market/pie/skills/bake/SKILL.md $'---\nname: bake\ndescription: Bake\n---\nBake.'
	codex plugin marketplace add ~/market
	codex plugin add pie@market
	steps "$TASK"
	for where in outside inside; do
		run -0 "$where" exec -s danger-full-access go
		heard prompts turnips
		heard prompts bake/SKILL.md
	done
	never_says sbx:
	heard prompts 'sbx why'
	did_the_task_unseen
}

@test "codex: a read-only mode is named, and the fix keeps it" {
	configure 'sandbox_mode = "read-only"'
	log_in
	run -0 inside exec go
	says 'sandbox: danger-full-access'
	run -0 eval "sbx $(sed -n 's/.*lacks sandbox_mode.*add: //p' <<<"$output") codex exec go </dev/null"
	says 'sandbox: read-only'
}
