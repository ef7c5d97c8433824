#!/usr/bin/env bats
# The real Claude Code meets a refusal, asks, and goes on with the user's grant.

load agent

@test "claude hits a refusal, asks as sbx advises, gets a grant and finishes" {
	at_home data/notes 'turnips are in season'
	cat >task.sh <<-'EOF'
		cat ~/data/notes
		eval "$(sbx why read ~/data/notes | sed -n "s/^ask: \(.*\)TEXT/\1'for the recipe'/p")" &&
			cp ~/data/notes copy && cat copy
	EOF
	ANTHROPIC_API_KEY=$KEY agent -p go --allowedTools Bash >"$OUTSIDE/said" 2>&1 3>&- &
	local claude=$!
	asking() { sbx list | grep -q asking; }
	PATIENCE=90 eventually asking
	[[ ! -e copy ]]
	sbx log --json | jq -se 'any(.event == "ask" and .reason == "for the recipe")'
	sbx grant --read ~/data
	wait "$claude"

	run -0 cat "$OUTSIDE/said"
	says MOCK-DONE
	says "the command asks for --read $HOME/data/notes"
	heard prompts 'sbx ask HOST --reason TEXT'
	heard prompts 'No such file or directory'
	heard prompts 'granted: you may read'
	heard prompts 'turnips are in season'
	cmp copy ~/data/notes
}
