#!/usr/bin/env bats
# The real opencode, as a user has set it up outside.
# shellcheck disable=SC2016

load chatgpt

PROMPT='Ask anything'

# configure [MEMBERS]: the user's opencode.jsonc.
configure() {
	begin
	at_home .config/opencode/opencode.jsonc "{ // mine
		\"model\": \"openai/gpt-5.5\", ${1:-} }"
}

log_in() {
	at_home .local/share/opencode/auth.json "$(new_login 86400 '{"openai": {"type": "oauth",
		"access": "$access_token", "refresh": "$refresh_token", "accountId": "account-1",
		"expires": 4102444800000}}')"
}

runs() {
	echo "{\"name\": \"bash\", \"arguments\": {\"command\": \"$1\", \"description\": \"Do it\"}}"
}

@test "opencode: a deny rule and a plugin's hook block inside as outside" {
	configure '"permission": {"bash": {"*": "allow", "git reset*": "deny"},
		"read": {"*": "allow", "*secret.*": "deny"}}'
	log_in
	at_home .config/opencode/plugins/check.js 'export const Check = async () => ({
		"tool.execute.before": async (_, { args }) => {
			if (args.command === "rm file") throw new Error("the hook objects") } })'
	echo unsaved >file
	echo swordfish >secret.txt
	steps "$(runs 'git reset --hard')" "$(runs 'rm file')" "$(runs 'touch allowed')" \
		"{\"name\": \"read\", \"arguments\": {\"filePath\": \"$WORK/secret.txt\"}}"
	for where in outside inside; do
		run -0 "$where" run go
		heard prompts 'has specified a rule'
		heard prompts 'the hook objects'
		never_heard prompts swordfish
		[[ $(<file) == unsaved ]]
		rm allowed
	done
	never_says sbx:
}

@test "opencode: instructions, a skill and MCP servers are used, and their tokens stay out" {
	configure '"instructions": ["~/notes/style.md"], "mcp": {
		"soup": {"type": "local", "command": ["python3", "'"$HOME"'/tools/soup.py"],
			"environment": {"FLAVOUR": "leeks"}},
		"far": {"type": "remote", "url": "https://mcp.corp.test/mcp", "oauth": false,
			"headers": {"Authorization": "Bearer {env:FAR_TOKEN}"}}}'
	log_in
	equip .config/opencode/AGENTS.md .claude/skills
	at_home notes/style.md 'Never mention swedes.'
	steps '{"name": "skill", "arguments": {"name": "stew"}}' '{"name": "soup_taste", "arguments": {}}' \
		'{"name": "far_taste", "arguments": {}}' "$(runs 'sh task.sh')"
	uses_equipment swedes run go
}

@test "opencode: the login from outside works unseen, with refreshes in the middle of a task" {
	configure
	log_in
	touch "$NET/brief"
	steps "$(runs 'sleep 3; sh task.sh')"
	# The last run needs the refresh token that the one inside has left in the host's file.
	for where in outside inside outside; do
		sed -i -E 's/"expires": ?[0-9]+/"expires": 1/' ~/.local/share/opencode/auth.json
		refreshes "$where" $'refresh_token\nrefresh_token' run --title t go
	done
}

@test "opencode: stored keys work unseen, and one that no section describes stays out" {
	configure
	touch "$NET/live/$KEY"
	at_home .local/share/opencode/auth.json "{\"openai\": {\"type\": \"api\", \"key\": \"$KEY\"},
		\"anthropic\": {\"type\": \"api\", \"key\": \"$KEY-2\"}, \"acme\": {\"type\": \"api\", \"key\": \"$KEY-3\"}}"
	steps "$(runs 'sh task.sh')"
	run -0 inside run go
	[[ $(grep sbx: <<<"$output") == "sbx: "*" has a login for acme, "*ignore=acme ]]
	heard model "api.openai.com POST /v1/responses 200 authorization: Bearer $KEY"
	did_the_task_unseen
	# The server knows no such API, but notes the key.
	run inside run -m anthropic/claude-sonnet-4-5 go
	heard model "api.anthropic.com POST /v1/messages 400 x-api-key: $KEY-2"
}

@test "opencode: Google's key comes in under the name that it reads" {
	configure
	for where in outside inside; do
		GOOGLE_GENERATIVE_AI_API_KEY=$KEY run "$where" run -m google/gemini-2.5-flash go
		heard model "x-goog-api-key: $KEY"
	done
}

@test "opencode: the model that you last chose is used, and no hosted one" {
	begin
	log_in
	at_home .local/state/opencode/model.json '{"recent": [{"providerID": "openai", "modelID": "gpt-5.4"}]}'
	for where in outside inside; do
		run -0 "$where" run go
		heard prompts '"model":"gpt-5.4"'
	done

	# With no login, opencode outside sends the prompt to its makers' free model.
	rm ~/.local/share/opencode/auth.json
	run outside run go
	heard model 'opencode.ai POST'
	forget
	run sbx --timeout 15s opencode run go </dev/null
	says '--allow opencode.ai'
	never_heard model 'opencode.ai POST'
}

@test "opencode: a browser on the host signs in, and that login serves another repository" {
	configure
	sign_in auth login -p openai -m 'ChatGPT Pro/Plus (browser)'
	says 'Login successful'
	never_says refused
	other_repository
	steps "$(runs 'sh task.sh')"
	run -0 inside run go
	never_says sbx:
	did_the_task_unseen
	[[ ! -e ~/.local/share/opencode/auth.json ]]
}

@test "opencode: in a terminal it asks nothing, and resumes by the last line" {
	configure
	log_in
	talk_outside "$PROMPT" opencode
	local from_outside
	from_outside=$(last_command 'opencode -s ')

	# With no conversation, --continue would fail.
	terminal 'sbx opencode'
	shows "$PROMPT"
	leave
	run -1 grep sbx: "$OUTSIDE/screen"

	steps "$(runs 'sh task.sh')"
	terminal 'sbx opencode'
	tell "$PROMPT" 'talk of beets'
	heard prompts 'the search is over'
	leave
	did_the_task_unseen
	run -1 grep -P '^sbx: (?!resume this)' "$OUTSIDE/screen"
	run -1 grep -r radishes ~/.local/state/sbx

	steps
	resumes "$(last_command 'opencode (-s |--)')" 'talk of beets'

	# All projects' conversations share one database, so one from outside has to be exported.
	outside export "${from_outside##* }" >chat.json
	inside import chat.json
	run -0 inside run -s "${from_outside##* }" again
	heard prompts 'talk of radishes'
}

@test "opencode: what the released profile stored is kept" {
	configure
	log_in
	mv ~/.local/share/opencode/auth.json login.json
	sbx -p "$SOURCE/tests/fixtures/agents-1/opencode.ini" --allow chatgpt.com -c '
		mv login.json ~/.local/share/opencode/auth.json
		echo "{\"instructions\": [\"mine.md\"]}" >~/.config/opencode/opencode.jsonc
		opencode run "talk of beets"' </dev/null
	echo 'Never mention swedes.' >mine.md
	steps "$(runs 'sh task.sh')"
	run -0 inside run --continue again
	heard prompts 'talk of beets'
	heard prompts swedes
	did_the_task_unseen
}

@test "opencode: its set-up and login come from where the XDG variables point" {
	configure '"permission": {"bash": {"*": "allow", "git reset*": "deny"}}'
	log_in
	at_home .config/opencode/AGENTS.md 'Always mention turnips.'
	mv ~/.config ~/config
	mv ~/.local/share ~/data
	export XDG_CONFIG_HOME=~/config XDG_DATA_HOME=~/data
	steps "$(runs 'git reset --hard')" "$(runs 'sh task.sh')"
	run -0 inside run go
	never_says sbx:
	for text in turnips 'sbx why' 'has specified a rule'; do
		heard prompts "$text"
	done
	did_the_task_unseen
}
