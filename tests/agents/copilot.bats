#!/usr/bin/env bats
# The real GitHub Copilot CLI under its built-in profile.
# shellcheck disable=SC2030,SC2031 # each test has its own environment

load steps

ONE_SHOT=(--allow-all-tools -p go)

# What its /login leaves where there is no keyring, and a chosen model.
log_in_outside() {
	local user='{"host": "https://github.com", "login": "tester"}'
	at_home .copilot/config.json "// This file is managed automatically.
		{\"authTokens\": {\"https://github.com:tester:github\": {\"token\": \"gho_$KEY\"}},
		\"lastLoggedInUser\": $user, \"loggedInUsers\": [$user], \"trustedFolders\": [\"$HOME/src\"]}"
	at_home .copilot/settings.json '{"model": "claude-sonnet-4.5"}'
}

@test "copilot edits and commits, with your model and instructions and without your token" {
	at_home .copilot/settings.json '{"model": "claude-sonnet-4.5"}'
	at_home .copilot/copilot-instructions.md 'Always mention turnips.'
	steps 'sh task.sh'
	export COPILOT_GITHUB_TOKEN=github_pat_$KEY
	leaks_without_sbx "${ONE_SHOT[@]}"
	run -0 agent "${ONE_SHOT[@]}"
	says MOCK-DONE
	never_says sbx:
	did_the_task "authorization: Bearer github_pat_$KEY"
	heard prompts turnips
	# shellcheck disable=SC2016 # expanded inside
	run -22 local_sbx -p copilot,github -c 'curl -sf --oauth2-bearer "$COPILOT_GITHUB_TOKEN" https://api.github.com/user'
	never_heard model 'GET /user'
}

@test "copilot uses your login from outside, unseen, and only for the model" {
	log_in_outside
	steps 'sh task.sh'
	leaks_without_sbx "${ONE_SHOT[@]}"
	run -0 agent "${ONE_SHOT[@]}"
	never_says sbx:
	did_the_task "authorization: Bearer gho_$KEY"
	never_heard model 'POST /mcp'
}

@test "copilot reaches a provider of your own, with its key unseen" {
	export COPILOT_PROVIDER_BASE_URL=https://llm.corp.test/v1 COPILOT_PROVIDER_API_KEY=$KEY COPILOT_MODEL=coder
	steps 'sh task.sh'
	leaks_without_sbx "${ONE_SHOT[@]}"
	run -0 agent "${ONE_SHOT[@]}"
	never_says sbx:
	did_the_task "llm.corp.test POST /v1/chat/completions 200 authorization: Bearer $KEY"
}

@test "a hook blocks copilot inside as outside" {
	log_in_outside
	at_home tools/check 'grep -q "touch allowed" ||
		echo "{\"permissionDecision\": \"deny\", \"permissionDecisionReason\": \"the hook says no\"}"'
	at_home .copilot/hooks/mine.json '{"version": 1, "hooks": {"preToolUse": [{"type": "command", "bash": "sh ~/tools/check"}]}}'
	steps 'touch hooked' 'touch allowed'
	outside_and_inside only_the_allowed_ran "${ONE_SHOT[@]}"
	rm -f allowed
	mv ~/.copilot ~/moved
	COPILOT_HOME=~/moved outside_and_inside only_the_allowed_ran "${ONE_SHOT[@]}"
}

@test "copilot works in a terminal, and ends in silence" {
	log_in_outside
	steps 'sh task.sh'
	type_command 'sbx copilot --allow-all-tools'
	enter '/ commands' go
	enter MOCK-DONE /exit
	ended_in_silence
	did_the_task "authorization: Bearer gho_$KEY"
	resumes_as_printed '/ commands'
}

@test "copilot uses your skill and MCP server, without the server's token" {
	log_in_outside
	set_up_skill_and_server .copilot/skills
	at_home .copilot/mcp-config.json "{\"mcpServers\": {${SERVER%\}}, \"tools\": [\"*\"]}}}"
	steps 'skill {"skill": "soup"}' 'stock {}'
	outside_and_inside used_skill_and_server "${ONE_SHOT[@]}"
	server_loses_its_token .copilot/mcp-config.json "${ONE_SHOT[@]}"
}
