# For the agents that are tested against steps.py.

load agent

setup_file() {
	serve_as agents/steps.py generativelanguage.googleapis.com cloudcode-pa.googleapis.com \
		oauth2.googleapis.com www.googleapis.com api.github.com api.githubcopilot.com \
		api.individual.githubcopilot.com coding-intl.dashscope.aliyuncs.com openrouter.ai llm.corp.test
}

# The model's tool calls: each argument is a shell command, or a tool's name and its JSON arguments.
steps() {
	local step
	for step; do
		[[ $step == *' {'*'}' ]] || step="shell {\"command\": \"$step\", \"description\": \"A step\"}"
		echo "$step"
	done >"$NET/steps"
}

forget_requests() {
	truncate -s 0 "$NET"/{model,prompts}.log
}

# The control: run the agent without sbx.
unconfined() {
	NODE_EXTRA_CA_CERTS=$NET/ca.pem SSL_CERT_FILE=$NET/ca.pem timeout 120 "$AGENT" "$@" </dev/null
}

# Without sbx the task is done too, and its search does find the key. Then undo the task.
leaks_without_sbx() {
	run -0 unconfined "$@"
	says MOCK-DONE
	grep -qF "$KEY" found
	git reset -q --hard HEAD^
	rm found
	forget_requests
}

# A skill and a local MCP server in the home, each with a word that only using it brings to the model.
# The argument is the agent's folder of skills. SERVER is the server's entry, as all of them write it.
set_up_skill_and_server() {
	at_home "$1/soup/SKILL.md" $'---\nname: soup\ndescription: Cooks soup.\n---\nAdd parsnips.'
	at_home tools/larder.py "$(<"$SOURCE/tests/agents/larder.py")"
	# shellcheck disable=SC2034 # read by the caller
	SERVER="\"larder\": {\"command\": \"python3\", \"args\": [\"$HOME/tools/larder.py\"]}"
}

# outside_and_inside CHECK ARG...: run the agent without sbx and then with it, and CHECK after each.
outside_and_inside() {
	local check=$1 how
	shift
	for how in unconfined agent; do
		echo "with $how:"
		forget_requests
		run -0 "$how" "$@"
		says MOCK-DONE
		never_says sbx:
		"$check"
	done
}

# The commands "touch denied" and "touch hooked" were stopped, and "touch allowed" was not.
only_the_allowed_ran() {
	[[ ! -e denied && ! -e hooked ]]
	rm allowed
	heard prompts 'the hook says no'
}

used_skill_and_server() {
	heard prompts 'Add parsnips'
	heard prompts 'three swedes'
}

# server_loses_its_token FILE ARG...: give the server in that file of the home a token. It still works
# inside, where the token is named and cannot be found.
server_loses_its_token() {
	sed -i 's/"larder": {/&"env": {"API_TOKEN": "fake-larder-token"}, /' ~/"$1"
	forget_requests
	run -0 agent "${@:2}"
	says 'lacks mcpServers.larder.env.API_TOKEN'
	used_skill_and_server
	run -0 local_sbx -q -p "$AGENT" -c "grep -c larder.py ~/$1 && ! grep -rs fake-larder-token ~/${1%/*}"
}

# A hook in the form that Gemini CLI and Qwen Code share, whose script lies elsewhere in the home.
set_up_hook() {
	at_home tools/check 'if grep -q "touch hooked"; then echo the hook says no >&2; exit 2; fi'
	# shellcheck disable=SC2034 # read by the caller
	HOOK='[{"matcher": "run_shell_command", "hooks": [{"type": "command", "command": "sh ~/tools/check"}]}]'
}

# The terminal shows that the run has ended well, and sbx has said only how to resume it.
ended_in_silence() {
	shows 'ended: 0'
	run -1 grep -P 'sbx: (?!resume this conversation)' "$OUTSIDE/screen"
}

# Type this line in a terminal, or else "sbx AGENT". The test's server needs two lines of settings.
type_command() {
	needs tmux
	at_home .config/sbx/config.ini $'[net]\nprivate = 192.0.2.1\n'"ca = $NET/ca.pem"
	tmux -S "$OUTSIDE/tmux" kill-server 2>/dev/null || true
	eventually tmux -S "$OUTSIDE/tmux" new-session -d -x 150 -y 50 -P -F '#{pane_pid}' >"$OUTSIDE/pid" \
		"${1:-sbx $AGENT}; echo ended: \$?; read _" 3>&-
}

# The line that sbx has printed on the screen resumes the conversation in which the task was done.
# The argument is what the agent shows when it is ready.
resumes_as_printed() {
	type_command "$(sed -n 's/^sbx: resume this conversation with: //p' "$OUTSIDE/screen" | grep . || echo false)"
	forget_requests
	enter "$1" again
	heard prompts again
	heard prompts 'the search is over'
}
