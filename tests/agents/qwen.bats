#!/usr/bin/env bats
# The real Qwen Code under its built-in profile.

load steps

# What its /auth command writes for the Coding Plan, and more members.
settings() {
	at_home .qwen/settings.json "{\"env\": {\"BAILIAN_CODING_PLAN_API_KEY\": \"$KEY\"},
		\"modelProviders\": {\"openai\": [{\"id\": \"qwen3-coder-plus\", \"envKey\": \"BAILIAN_CODING_PLAN_API_KEY\",
			\"baseUrl\": \"https://coding-intl.dashscope.aliyuncs.com/v1\"}]},
		\"security\": {\"auth\": {\"selectedType\": \"openai\"}}, \"model\": {\"name\": \"qwen3-coder-plus\"}${1:+, $1}}"
}

@test "qwen edits and commits, with your plan and instructions and without your key" {
	settings
	at_home .qwen/QWEN.md 'Always mention turnips.'
	steps 'sh task.sh'
	leaks_without_sbx -y go
	run -0 agent -y go
	says MOCK-DONE
	never_says sbx:
	did_the_task "authorization: Bearer $KEY"
	heard prompts turnips
	forget_requests
	run -0 agent --continue -y again
	heard prompts 'the search is over'
}

@test "qwen's settings and instructions come from where QWEN_HOME points" {
	settings
	at_home .qwen/QWEN.md 'Always mention turnips.'
	mv ~/.qwen ~/moved
	steps 'sh task.sh'
	QWEN_HOME=~/moved run -0 agent -y go
	never_says sbx:
	did_the_task "authorization: Bearer $KEY"
	heard prompts turnips
}

@test "qwen reaches a gateway that your environment names" {
	export OPENAI_API_KEY=$KEY OPENAI_BASE_URL=https://llm.corp.test/v1 OPENAI_MODEL=coder
	steps 'sh task.sh'
	leaks_without_sbx -y go
	run -0 agent -y go
	never_says sbx:
	did_the_task "llm.corp.test POST /v1/chat/completions 200 authorization: Bearer $KEY"
}

@test "a deny rule and a hook block qwen inside as outside" {
	set_up_hook
	settings "\"hooks\": {\"PreToolUse\": $HOOK}, \"permissions\": {\"deny\": [\"Bash(touch denied)\"]}"
	steps 'touch denied' 'touch hooked' 'touch allowed'
	outside_and_inside only_the_allowed_ran -y go
}

@test "qwen works in a terminal, and ends in silence" {
	settings '"permissions": {"allow": ["Bash(sh task.sh)"]}'
	steps 'sh task.sh'
	type_command
	enter 'Type your message' go
	enter MOCK-DONE /quit
	ended_in_silence
	did_the_task "authorization: Bearer $KEY"
	resumes_as_printed 'Type your message'
}

@test "qwen uses your skill and MCP server, without the server's token" {
	set_up_skill_and_server .qwen/skills
	settings "\"mcpServers\": {${SERVER%\}}, \"alwaysLoadTools\": true}}"
	steps 'skill {"skill": "soup"}' 'stock {}'
	outside_and_inside used_skill_and_server -y go
	server_loses_its_token .qwen/settings.json -y go
}
