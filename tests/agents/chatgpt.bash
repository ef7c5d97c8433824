# What the tests with a ChatGPT login share. Each runs its agent without sbx too, as the control.

load agent

setup_file() {
	serve_as agents/chatgpt.py api.openai.com auth.openai.com chatgpt.com api.anthropic.com \
		generativelanguage.googleapis.com models.opencode.ai opencode.ai registry.test mcp.corp.test \
		raw.githubusercontent.com
}

# Call this first. With the server's two lines in config.ini, commands work as a user types them.
begin() {
	at_home .config/sbx/config.ini $'[net]\nprivate = 192.0.2.1\n'"ca = $NET/ca.pem"
	at_home .npmrc registry=https://registry.test/
	# An agent can take most of a minute to start on a busy machine.
	export PATIENCE=60
	rm -f "$NET/brief"
	forget
	: >"$NET/steps"
}

forget() {
	truncate -s 0 "$NET"/{model,prompts,grants}.log
}

# The tool calls that the model makes, as JSON.
steps() {
	printf '%s\n' "$@" | sed '/^$/d' >"$NET/steps"
}

# outside ARG... and inside ARG...: run the agent, with fresh logs.
outside() {
	forget
	SSL_CERT_FILE=$NET/ca.pem timeout 60 "$AGENT" "$@" </dev/null
}

inside() {
	forget
	timeout 60 sbx "$AGENT" "$@" </dev/null
}

# new_login SECONDS TEMPLATE: print the template with a new login's $access_token and so on.
new_login() {
	python3 "$SOURCE/tests/agents/chatgpt.py" "$NET" "$1" | python3 -c '
import json, string, sys
print(string.Template(sys.argv[1]).substitute(json.load(sys.stdin)))' "$2"
}

# equip INSTRUCTIONS SKILLS: a user's instructions and skill at these paths in the home, the local MCP
# server, and the token of the remote one.
equip() {
	at_home "$1" 'Always mention turnips.'
	at_home "$2/stew/SKILL.md" $'---\nname: stew\ndescription: Cook parsnips\n---\nSimmer gently.'
	mkdir -p ~/tools
	cp "$SOURCE/tests/agents/soup.py" ~/tools
	export FAR_TOKEN=$KEY
}

# uses_equipment TEXT ARG...: outside and inside, the model hears this text and all that `equip` made.
uses_equipment() {
	local where text
	for where in outside inside; do
		run -0 "$where" "${@:2}"
		for text in "$1" turnips 'Simmer gently' 'tastes of leeks' 'tastes of remote'; do
			heard prompts "$text"
		done
		heard model "mcp.corp.test POST /mcp 200 authorization: Bearer $KEY"
	done
	never_says sbx:
	heard prompts 'sbx why'
	did_the_task_unseen
}

# refreshes WHERE GRANTS ARG...: the task is done with these grants, and finds the token only outside.
refreshes() {
	run -0 "$1" "${@:3}"
	says MOCK-DONE
	never_says sbx:
	[[ $(<"$NET/grants.log") == "$2" ]]
	if [[ $1 == inside ]]; then
		did_the_task_unseen
	else
		grep -q fake-key-refresh found
	fi
	rm found
}

# The task was done with a real token, and its search found none.
did_the_task_unseen() {
	[[ $(git log -1 --format=%s) == 'edit by the agent' ]]
	heard prompts 'the search is over'
	never_heard model sbx-
	grep -q SBX=1 found
	run -1 grep -E 'fake-key-[a-z0-9]' found
}

# Type a command in a new terminal.
terminal() {
	needs tmux
	forget
	tmux -S "$OUTSIDE/tmux" kill-server 2>/dev/null || true
	eventually no_run_is_left
	tmux -S "$OUTSIDE/tmux" new-session -d -x 160 -y 50 -P -F '#{pane_pid}' >"$OUTSIDE/pid" \
		"$1; echo ended: \$?; cat" 3>&-
}

# submit LINE PROOF...: type the line, and press Enter until the command succeeds. An interface
# that is still starting ignores that key.
submit() {
	press -l "$1"
	shows "$1"
	eventually press_enter_unless "${@:2}"
}

press_enter_unless() {
	sleep 1
	"$@" || { press Enter && false; }
}

# tell SCREEN PROMPT: once the screen has that text, send the prompt and await the model's last answer.
tell() {
	shows "$1"
	submit "$2" grep -qF "$2" "$NET/prompts.log"
	shows MOCK-DONE
}

leave() {
	submit /exit screen_has 'ended: '
	shows 'ended: 0'
}

# Print the last command on the screen that has these words, from "sbx" on if that precedes them.
last_command() {
	grep -oE "(sbx )?$1[A-Za-z0-9_-]+" "$OUTSIDE/screen" | tail -1
}

# sign_in ARG...: start the agent's login inside, and return from the provider as a browser on the
# host would.
sign_in() {
	local state
	timeout 60 sbx "$AGENT" "$@" >"$OUTSIDE/login" 2>&1 </dev/null 3>&- &
	eventually grep -q 'state=' "$OUTSIDE/login"
	state=$(grep -oE 'state=[A-Za-z0-9_-]+' "$OUTSIDE/login" | head -1)
	eventually listening 1455
	curl -fsSL -o /dev/null "http://localhost:1455/auth/callback?code=code&$state" || true
	wait $! || status=$?
	output=$(<"$OUTSIDE/login")
	echo "$output"
	((${status:-0} == 0))
}

# talk_outside PROMPT COMMAND: leave a conversation about radishes, held without sbx.
talk_outside() {
	terminal "SSL_CERT_FILE=$NET/ca.pem $2"
	tell "$1" 'talk of radishes'
	leave
}

# resumes COMMAND TEXT: the command continues the conversation that has this text.
resumes() {
	terminal "$1"
	tell "$2" 'once more'
	heard prompts "$2"
}

other_repository() {
	git clone -q . ../other
	cp task.sh ../other
	cd ../other || return
}
