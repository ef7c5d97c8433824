#!/usr/bin/env bats
# The real pi under its built-in profile.
# shellcheck disable=SC2030,SC2031 # each test has its own environment

load steps

settings() {
	at_home .pi/agent/settings.json "{\"defaultProvider\": \"openrouter\", \"defaultModel\": \"openai/gpt-4o\"${1:+, $1}}"
}

@test "pi edits and commits, with your model and instructions and without your key" {
	settings
	at_home .pi/agent/AGENTS.md 'Always mention turnips.'
	steps 'sh task.sh'
	export OPENROUTER_API_KEY=$KEY
	leaks_without_sbx -p go
	run -0 agent -p go
	says MOCK-DONE
	never_says sbx:
	did_the_task "authorization: Bearer $KEY"
	heard prompts turnips
	heard prompts '"openai/gpt-4o"'
	forget_requests
	run -0 agent --continue -p again
	heard prompts 'the search is over'
}

@test "pi uses the key that its /login saved outside, unseen" {
	settings
	at_home .pi/agent/auth.json "{\"openrouter\": {\"type\": \"api_key\", \"key\": \"$KEY\"}}"
	steps 'sh task.sh'
	leaks_without_sbx -p go
	run -0 agent -p go
	never_says sbx:
	did_the_task "authorization: Bearer $KEY"
}

@test "pi reaches a provider of your own with its key unseen, and stops for one that it cannot reach" {
	at_home .pi/agent/settings.json '{"defaultProvider": "corp", "defaultModel": "coder"}'
	run -125 agent -p go
	says defaultProvider
	at_home .pi/agent/models.json "{\"providers\": {\"corp\": {\"baseUrl\": \"https://llm.corp.test/v1\",
		\"api\": \"openai-completions\", \"apiKey\": \"$KEY\", \"models\": [{\"id\": \"coder\", \"maxTokens\": 999}]}}}"
	steps 'sh task.sh'
	leaks_without_sbx -p go
	run -0 agent -p go
	never_says sbx:
	did_the_task "llm.corp.test POST /v1/chat/completions 200 authorization: Bearer $KEY"
}

@test "an extension that your settings name blocks pi inside as outside" {
	settings "\"extensions\": [\"$HOME/tools/check.ts\"]"
	at_home tools/check.ts 'export default (pi) => pi.on("tool_call", (call) =>
		call.input.command == "touch allowed" ? undefined : { block: true, reason: "the hook says no" })'
	steps 'touch hooked' 'touch allowed'
	OPENROUTER_API_KEY=$KEY outside_and_inside only_the_allowed_ran -p go
	rm -f allowed
	settings
	mkdir ~/.pi/agent/extensions && mv ~/tools/check.ts ~/.pi/agent/extensions/ && mv ~/.pi/agent ~/moved
	PI_CODING_AGENT_DIR=~/moved OPENROUTER_API_KEY=$KEY outside_and_inside only_the_allowed_ran -p go
}

@test "pi works in a terminal, and ends in silence" {
	settings
	steps 'sh task.sh'
	export OPENROUTER_API_KEY=$KEY
	type_command
	enter gpt-4o go
	enter MOCK-DONE /quit
	ended_in_silence
	did_the_task "authorization: Bearer $KEY"
	resumes_as_printed gpt-4o
}

# It has no tool for skills: the model reads the file that the system prompt names.
used_the_listed_skill() {
	heard prompts "<location>$HOME/.pi/agent/skills/soup/SKILL.md"
	used_skill_and_server
}

@test "pi uses your skill and MCP server, without the server's token" {
	settings
	set_up_skill_and_server .pi/agent/skills
	at_home .pi/agent/mcp.json "{\"mcpServers\": {${SERVER%\}}, \"exposure\": \"direct\"}}}"
	steps "read {\"path\": \"$HOME/.pi/agent/skills/soup/SKILL.md\"}" 'stock {}'
	export OPENROUTER_API_KEY=$KEY
	outside_and_inside used_the_listed_skill -p go
	server_loses_its_token .pi/agent/mcp.json -p go
}
