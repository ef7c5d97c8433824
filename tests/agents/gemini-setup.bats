#!/usr/bin/env bats
# The real Gemini CLI as its user has set it up outside: settings, login and history.

load steps

ONE_SHOT=(-y -m gemini-2.5-flash -p go)

# settings LOGIN [MEMBERS]: the user has chosen how to log in, and trusts the folder above the workspace.
settings() {
	at_home .gemini/settings.json "// mine
		{\"security\": {\"auth\": {\"selectedType\": \"$1\"}}${2:+, $2}}"
	at_home .gemini/trustedFolders.json "{\"$HOME/src\": \"TRUST_FOLDER\", \"/srv/other-client\": \"TRUST_FOLDER\"}"
}

# A Google login whose access token has expired.
log_in_outside() {
	at_home .gemini/oauth_creds.json '{"access_token": "fake-key-access-old", "refresh_token": "fake-key-refresh",
		"id_token": "fake-key-identity", "scope": "email", "token_type": "Bearer", "expiry_date": 1000}'
}

@test "a deny rule and a hook block gemini inside as outside" {
	set_up_hook
	settings gemini-api-key "\"hooks\": {\"BeforeTool\": $HOOK}"
	at_home .gemini/policies/mine.toml '[[rule]]
		toolName = "run_shell_command"
		commandPrefix = "touch denied"
		decision = "deny"
		priority = 100'
	steps 'touch denied' 'touch hooked' 'touch allowed'
	GEMINI_API_KEY=$KEY outside_and_inside only_the_allowed_ran "${ONE_SHOT[@]}"
	rm -f allowed
	mkdir ~/moved && mv ~/.gemini ~/moved/
	GEMINI_CLI_HOME=~/moved GEMINI_API_KEY=$KEY outside_and_inside only_the_allowed_ran "${ONE_SHOT[@]}"
}

used_the_extension_too() {
	used_skill_and_server
	heard prompts 'Always mention leeks'
	heard prompts 'Always mention turnips'
}

@test "gemini uses your skill, MCP server, extension and imported instructions, without their secrets" {
	set_up_skill_and_server .gemini/skills
	settings gemini-api-key "\"mcpServers\": {$SERVER}"
	at_home .gemini/extensions/veg/gemini-extension.json '{"name": "veg", "version": "1.0.0"}'
	at_home .gemini/extensions/veg/GEMINI.md 'Always mention leeks.'
	at_home .gemini/GEMINI.md '@./style.md'
	at_home .gemini/style.md 'Always mention turnips.'
	steps 'activate_skill {"name": "soup"}' 'stock {}'
	GEMINI_API_KEY=$KEY outside_and_inside used_the_extension_too "${ONE_SHOT[@]}"

	settings gemini-api-key "\"mcpServers\": {${SERVER%\}}, \"env\": {\"API_TOKEN\": \"$KEY\"}}}"
	at_home .gemini/extensions/veg/.env "VEG_TOKEN=$KEY"
	forget_requests
	GEMINI_API_KEY=$KEY run -0 agent "${ONE_SHOT[@]}"
	says 'lacks mcpServers.larder.env.API_TOKEN'
	used_the_extension_too
	run -0 sbx -q -p gemini -c 'grep -rs -e fake-key -e other-client ~/.gemini; echo searched'
	[[ $output == searched ]]
}

# The two turns of the task had different tokens, and the host has a new one beside its refresh token.
refreshed_in_the_middle() {
	[[ $(grep streamGenerateContent "$NET/model.log" | grep -o 'access-[0-9]*' | sort -u | wc -l) == 2 ]]
	never_heard model ' 401'
	grep -q '"fake-key-access-[0-9]*"' ~/.gemini/oauth_creds.json
	grep -q '"fake-key-refresh"' ~/.gemini/oauth_creds.json
}

@test "gemini uses your Google login unseen, and refreshes it in the middle of a task" {
	settings oauth-personal
	steps 'sh task.sh'
	# It asks for a new token in the last five minutes of one, and sbx passes that on in the last minute.
	echo 50 >"$NET/lifetime"
	local how
	for how in unconfined agent; do
		log_in_outside
		forget_requests
		run -0 "$how" "${ONE_SHOT[@]}"
		never_says sbx:
		refreshed_in_the_middle
		[[ $how == agent ]] || { grep -q fake-key-refresh found && git reset -q --hard HEAD^; }
	done
	did_the_task 'authorization: Bearer fake-key-access'
	run -1 grep -aE 'fake-key-(access|refresh|identity)' found
	never_heard model sbx-login
	rm "$NET/lifetime"
}

@test "gemini asks nothing in a terminal, in any repository, and ends in silence" {
	settings oauth-personal '"model": {"name": "gemini-2.5-flash"}, "tools": {"allowed": ["run_shell_command"]}'
	log_in_outside
	steps 'sh task.sh'
	git clone -q . ../other
	cp task.sh ../other
	local repository
	for repository in app other; do
		cd "../$repository"
		type_command
		enter 'Type your message' go
		enter MOCK-DONE /quit
		ended_in_silence
		did_the_task 'authorization: Bearer fake-key-access'
	done
	resumes_as_printed 'Type your message'
}

@test "a login made inside, and the choice of it, hold for another repository" {
	at_home .gemini/trustedFolders.json "{\"$HOME/src\": \"TRUST_FOLDER\"}"
	steps 'sh task.sh'
	type_command
	shows 'Sign in with Google'
	sleep 1
	press Enter
	enter 'authorization code' pasted-code
	enter 'Type your message' /quit
	shows 'ended: 0'
	git clone -q . ../other
	cp task.sh ../other
	cd ../other
	run -0 agent "${ONE_SHOT[@]}"
	did_the_task 'authorization: Bearer fake-key-access'
	run -1 grep -aE 'fake-key-(access|refresh|identity)' found
	[[ $(ls -A ~/.gemini) == trustedFolders.json ]]
}

@test "after logging out inside, the next run has your login and asks nothing" {
	settings oauth-personal
	log_in_outside
	type_command
	enter 'Type your message' '/auth logout'
	shows 'signed out'
	press 2
	shows 'ended: '
	screen_has 'log out outside'
	type_command
	enter 'Signed in with Google' /quit
	ended_in_silence
}

@test "gemini repeats no tip, and makes no offer to set up an editor's terminal" {
	settings oauth-personal
	log_in_outside
	at_home .gemini/state.json '{"tipsShown": 10, "terminalSetupPromptShown": true}'
	type_command 'TERM_PROGRAM=vscode sbx gemini'
	enter 'Type your message' /quit
	ended_in_silence
	run -1 grep -e 'Tips for' -e keybindings "$OUTSIDE/screen"
}

# Have a conversation outside, and print its id.
talk_outside() {
	unconfined -m gemini-2.5-flash -o json -p "$1" | sed -n 's/.*"session_id": "\(.*\)".*/\1/p'
}

@test "gemini resumes a conversation from outside on request, and none of another project" {
	settings gemini-api-key
	steps
	export GEMINI_API_KEY=$KEY
	local ours theirs
	mkdir -p ../other/app
	theirs=$(cd ../other/app && talk_outside 'about beets')
	ours=$(talk_outside 'about radishes')
	run -0 sbx -p gemini -c 'grep -rs "about radishes" ~/.gemini; echo searched'
	[[ $output == searched ]]
	run ! agent --resume "$theirs" "${ONE_SHOT[@]}"
	says "another project's"
	forget_requests
	run -0 agent --resume "$ours" "${ONE_SHOT[@]}"
	heard prompts 'about radishes'
	never_heard prompts beets
}
