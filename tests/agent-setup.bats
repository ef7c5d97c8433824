#!/usr/bin/env bats
# The user's set-up under an agent's profile: merged settings, scripts, imports and servers. A shell
# stands in for the agent; tests/agents/claude-setup.bats has the real one.

load hosts

TOKEN=FAKE-0123456789

setup_file() {
	serve_as agents/model.py mcp.corp.test other.corp.test
}

inside() { local_sbx -p claude "${@:1:$#-1}" -c "${*: -1}"; }

settings() { at_home .claude/settings.json "$1"; }

script() {
	at_home "$1" "#!/bin/sh"$'\n'"$2"
	chmod +x "$HOME/$1"
}

hook() { settings '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "'"$1"'"}]}]}}'; }

# The flags that the last run suggested, in its line that has this text.
flags() { sed -n "/$1/s/.*add: //p" <<<"$output"; }

# The JSON on standard input has this value, whatever the order of its keys.
is_json() {
	python3 -c 'import json, sys
got, wanted = json.load(sys.stdin), json.loads(sys.argv[1])
assert got == wanted, got' "$1"
}

OFF='"sandbox": {"enabled": false}'

@test "settings come in without their secrets, which are named once, and nothing goes back" {
	printf '\xef\xbb\xbf// mine\r\n%s\r\n' '{"env": {"MY_API_TOKEN": "'$TOKEN'", "MAX_THINKING_TOKENS": "8000",},
		"permissions": {"deny": ["Bash(export TOKEN=x:*)"], "allow": ["Bash(curl -u me:'$TOKEN' x)", "Read"]},
		"ratio": 0.1, "big": 123456789012345678901234, "text": "\ud83d é\n", "sandbox": {"enabled": true}}' >"$OUTSIDE/mine"
	mkdir ~/.claude && cp "$OUTSIDE/mine" ~/.claude/settings.json
	run -0 --separate-stderr inside 'cat ~/.claude/settings.json'
	is_json '{"env": {"MAX_THINKING_TOKENS": "8000"}, "permissions": {"deny": ["Bash(export TOKEN=x:*)"], "allow": ["Read"]},
		"ratio": 0.1, "big": 123456789012345678901234, "text": "\ud83d é\n", '"$OFF}" <<<"$output"
	# shellcheck disable=SC2154 # set by run
	output=$stderr
	says 'lacks env.MY_API_TOKEN (and 1 more'
	local fix
	fix=$(flags lacks)
	run -0 inside 'echo "{}" >~/.claude/settings.json'
	[[ -z $output ]]
	cmp "$OUTSIDE/mine" ~/.claude/settings.json
	run -1 grep -r $TOKEN ~/.local/state/sbx
	run -0 eval "inside $fix 'cat ~/.claude/settings.json'"
	says $TOKEN
}

@test "changes made inside and on the host both last, and the host's deny rules and hooks come back" {
	settings '{"model": "a", "theme": "a", "gone": 1, "permissions": {"deny": ["one", "two"], "allow": ["x", "y"]},
		"hooks": {"Stop": [{"matcher": "m"}]}}'
	echo '{"model": "inside", "theme": "inside", "gone": 1, "own": 1, "disableAllHooks": true, "hooks": 0,
		"permissions": {"deny": ["two", "mine"], "allow": ["y", "mine"]}, "sandbox": {"enabled": true}}' >edited
	inside 'cp edited ~/.claude/settings.json'
	settings '{"model": "a", "theme": "b", "permissions": {"deny": ["one", "three"], "allow": ["x", "y", "z"]},
		"hooks": {"Stop": [{"matcher": "m"}]}}'
	inside 'cat ~/.claude/settings.json' | is_json '{"model": "inside", "theme": "b", "own": 1, "hooks": {"Stop": [{"matcher": "m"}]},
		"permissions": {"deny": ["one", "three", "mine"], "allow": ["y", "z", "mine"]}, '"$OFF}"
	rm ~/.claude/settings.json
	inside 'cat ~/.claude/settings.json' |
		is_json '{"own": 1, "permissions": {"deny": ["mine"], "allow": ["mine"]}, '"$OFF}"
}

@test "what a state had before its first merge still applies" {
	sbx --set 'fs.state=~/.claude' -c "echo '{\"model\": \"old\", \"permissions\": {\"deny\": [\"old\"]}}' >~/.claude/settings.json
		mkdir -p ~/.claude/plugins/cache/m/old/1
		echo '{\"plugins\": {\"old@m\": []}}' >~/.claude/plugins/installed_plugins.json"
	settings '{"model": "host", "theme": "host", "permissions": {"deny": ["host"]}}'
	at_home .claude/plugins/installed_plugins.json '{"plugins": {"new@m": []}}'
	at_home .claude/plugins/cache/m/new/1/file plugin
	at_home .claude/plugins/data/new/log $TOKEN
	at_home .claude/plugins/marketplaces/m/.git/config $TOKEN
	inside 'cat ~/.claude/settings.json' |
		is_json '{"model": "old", "theme": "host", "permissions": {"deny": ["host", "old"]}, '"$OFF}"
	run -0 inside "cd ~/.claude/plugins; cat installed_plugins.json; ls -d cache/m/*/1; cat cache/m/new/1/file
		touch cache/m/new/1/planted; ! grep -rs $TOKEN ."
	[[ $output == *old@m*new@m*cache/m/new/1*cache/m/old/1*plugin*Read-only* ]]
}

@test "a record of format 1 is the base of the next merge" {
	settings '{"permissions": {"deny": ["kept"]}}'
	inside "echo '{\"gone\": 1, \"own\": 1}' >~/.claude/settings.json"
	cp "$SOURCE/tests/fixtures/merge-1" "$(grep -l kept ~/.local/state/sbx/state/*/.merged-*)"
	inside 'cat ~/.claude/settings.json' | is_json '{"own": 1, "permissions": {"deny": ["kept"]}, '"$OFF}"
}

@test "the child that parses a state's file holds only its output, and can then only write and allocate" {
	needs strace
	settings '{"model": "host"}'
	inside "echo '{\"own\": 1}' >~/.claude/settings.json"
	strace -ff -o "$OUTSIDE/trace" sbx -p claude -c 'cat ~/.claude/settings.json' |
		is_json '{"own": 1, '"$OFF}"
	# It is not dumpable, so strace cannot show its text. No other process ends with 1, for "merged".
	# shellcheck disable=SC2016 # sed's own
	run -0 sed -n '/^close_range(/,$p' "$(grep -l '^exit_group(1)' "$OUTSIDE"/trace.* | xargs grep -l ^seccomp)"
	[[ $output == *'seccomp(SECCOMP_SET_MODE_FILTER'*'close(0)'*'close(1)'*'close(2)'*'write('* ]]
	never_says ENOSYS
}

@test "a state that has no change of its own gets the host's file, in the host's order" {
	settings '{"model": "old", "gone": 1}'
	inside true
	settings '{"new": 1, "model": "new"}'
	run -0 inside 'cat ~/.claude/settings.json'
	is_json '{"new": 1, "model": "new", '"$OFF}" <<<"$output"
	[[ $output == *'"new": 1'*'"model"'* ]]
}

@test "a state's file that is broken or a link is kept aside, and a broken one on the host changes nothing" {
	settings '{"permissions": {"deny": ["one"]}}'
	echo '{"secret": "'$TOKEN'"}' >"$OUTSIDE/target"
	inside 'echo planted >>~/.claude/settings.json'
	run -0 inside "cat ~/.claude/settings.json ~/.claude/*.broken; ln -sf $OUTSIDE/target ~/.claude/settings.json"
	[[ $output == *'could not be read'*one*one*planted* ]]
	settings '{"permissions": '
	run -0 inside 'cat ~/.claude/settings.json'
	[[ $output == *'is malformed'*'could not be read'*one* ]]
	never_says $TOKEN
	[[ $(<"$OUTSIDE/target") == '{"secret": "'$TOKEN'"}' ]]
}

@test "a hook's script comes with the scripts that it names, and with nothing else beside it" {
	hook "MY_TOKEN=$TOKEN sh -c '\\\"\$HOME/my tools/block-secrets\\\" ~/patterns' >>~/out"
	# shellcheck disable=SC2016 # for the script
	script 'my tools/block-secrets' '. "$(dirname "$0")/lib.sh"; cat "$1" "$(dirname "$0")/notes.txt"'
	at_home 'my tools/lib.sh' 'echo from the library'
	at_home 'my tools/notes.txt' $TOKEN
	script 'my tools/other.sh' $TOKEN
	at_home patterns 'the patterns'
	at_home out $TOKEN
	run -0 inside "grep command ~/.claude/settings.json; ~/my*/block-secrets ~/patterns; ! grep -rs $TOKEN ~"
	[[ $output == *MY_TOKEN=removed*'from the library'*'the patterns'* ]]
}

@test "a hook whose script cannot come stops the run, and each fix works" {
	script .ssh/check 'echo checked'
	hook "$HOME/.ssh/check"
	run -125 inside true
	says 'which is not there inside'
	local show without
	show=$(flags 'to show it') without=$(flags 'without that')
	run -0 eval "inside $show ~/.ssh/check"
	says checked
	run -0 eval "inside $without 'cat ~/.claude/settings.json'"
	never_says check
	script tools/check 'echo checked'
	# shellcheck disable=SC2016 # for the agent
	hook '${TOOLS}/check'
	export TOOLS=~/tools
	run -125 inside true
	run -0 eval "inside $(flags 'needs a variable') '\$TOOLS/check'"
	says checked
}

# shellcheck disable=SC2016 # for the agent
@test "a hook's script is found behind a default, a cd or a command's output, or else is named" {
	local line
	script dotfiles/claude/scripts/check.sh 'echo checked'
	script dotfiles/claude/scripts/other.sh $TOKEN
	at_home dotfiles/claude/agents/one.md agent
	mkdir ~/.claude && ln -s ../dotfiles/claude/agents ~/.claude/
	for line in '${ROOT:-$(readlink -f ~/.claude/agents | xargs dirname)}/scripts/check.sh' \
		'"$(dirname "$(realpath ~/.claude/agents)")/scripts/check.sh"' \
		'sh ${DOTFILES:-$HOME/dotfiles}/claude/scripts/check.sh'; do
		hook "${line//\"/\\\"}"
		run -0 inside "$line; ! grep -rs $TOKEN ~"
		[[ $output == checked ]]
	done
	hook 'cd ~/dotfiles/claude && scripts/check.sh'
	run -0 inside "cd ~/dotfiles/claude && scripts/check.sh; ! grep -rs $TOKEN ~"
	says checked
	hook '$(find-tools)/scripts/check.sh'
	run -0 inside true
	says "settings.json may not work inside, because the way to its script 'check.sh' is computed"
	never_says lacks
	sbx explain -p claude | grep -F 'hooks.PreToolUse.hooks.command: is kept, but the way'
}

@test "what changes behaviour is named first and in each repository, and a secret in only one" {
	mkdir ~/notes ~/papers ~/second ~/third
	local servers='"a": {"env": {"A_TOKEN": "'$TOKEN'", "B_TOKEN": "'$TOKEN'"}, "headersHelper": "x"},
		"b": {"args": ["'$HOME'/notes"]}, "c": {"args": ["'$HOME'/papers"]}'
	at_home .claude.json '{"mcpServers": {'"$servers"'}}'
	run -0 inside true
	[[ $output == *a.headersHelper*"--read $HOME/notes"*"--read $HOME/papers"*'lacks mcpServers.a.env.A_TOKEN (and 1 more'* ]]
	cd ~/second
	run -0 inside true
	[[ $output == *a.headersHelper*"--read $HOME/notes"*"--read $HOME/papers"* ]]
	never_says _TOKEN
	at_home .claude.json '{"mcpServers": {'"$servers"', "d": {"env": {"C_TOKEN": "'$TOKEN'"}}}}'
	cd ~/third
	run -0 eval "inside $(flags 'is not shown' | xargs) 'ls -d ~/notes ~/papers'"
	says 'lacks mcpServers.d.env.C_TOKEN, because'
	never_says --read
}

@test "a worktree has the trust and servers of its repository, also while another starts" {
	new_repo
	at_home .claude.json '{"projects": {"'"$PWD"'": {"hasTrustDialogAccepted": true}, "/other": {"hasTrustDialogAccepted": true}}}'
	trusted() { sbx worktree "$1" -q -p claude -c 'cat ~/.claude/.claude.json' | grep -o '"/[^"]*"' | sort; }
	[[ $(trusted one) == "\"$PWD\""$'\n'"\"$PWD.worktrees/one\"" ]]
	[[ $(trusted two) == *worktrees/one*worktrees/two* ]]
	at_home .claude.json '{}'
	[[ $(trusted two) != *worktrees/two* ]]
}

@test "instructions above the workspace and exported limits come in, without credentials" {
	at_home code/CLAUDE.md $'# Rules\nUse tabs.\nAPI_TOKEN='$TOKEN
	at_home code/notes.md $TOKEN
	mkdir ~/code/app && cd ~/code/app
	export CLAUDE_CODE_MAX_OUTPUT_TOKENS=9000 CLAUDE_CODE_DISABLE_AUTO_MEMORY=1 CLAUDE_CODE_CLIENT_KEY=$TOKEN
	run -0 inside 'cat ../*.md; env'
	says $'# Rules\nUse tabs.'
	says CLAUDE_CODE_MAX_OUTPUT_TOKENS=9000
	says CLAUDE_CODE_DISABLE_AUTO_MEMORY=1
	never_says $TOKEN
}

@test "--history brings this project's memory beside what was noted inside, and no other's" {
	at_home .claude/projects/here/1.jsonl "{\"cwd\": \"$PWD\"}"
	at_home .claude/projects/here/memory/MEMORY.md outer
	at_home .claude/projects/here/memory/both.md outer
	at_home .claude/projects/other/2.jsonl '{"cwd": "/other"}'
	at_home .claude/projects/other/memory/MEMORY.md $TOKEN
	run -0 inside 'mkdir -p ~/.claude/projects/here/memory; cd ~/.claude/projects; echo inner >here/memory/both.md; cat */memory/*'
	[[ $output == inner ]]
	run -0 inside --history 'cat ~/.claude/projects/*/memory/*'
	[[ $output == *"1 file of claude's memory"*$'outer\ninner' ]]
	never_says $TOKEN
	run -125 inside --set 'agent claude.memory=../{id}.md' true
	says 'give a path below'
}

@test "Codex's trust in this folder comes in, and in no other" {
	at_home .codex/config.toml "$(printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" /other)"
	run -0 sbx -p codex -c 'cat ~/.codex/config.toml'
	says "[projects.\"$PWD\"]"$'\ntrust_level = "trusted"'
	never_says /other
}

@test "a further folder for the agent is named with its flag, though the run ends well" {
	at_home code/lib/file library
	script bin/claude 'cat ~/code/lib/file; true'
	with_claude() { PATH=~/bin:$PATH sbx "$@"; }
	run -0 with_claude claude --add-dir ~/code/lib
	never_says library
	run -0 eval "with_claude $(flags 'does not exist inside') claude --add-dir ~/code/lib"
	[[ $output == library ]]
	settings '{"permissions": {"additionalDirectories": ["~/code/lib"]}}'
	run -0 with_claude claude
	never_says library
	run -0 eval "with_claude $(flags additionalDirectories) claude"
	[[ $output == library ]]
}

@test "instructions bring their imports and skills their targets, but no credential or code span" {
	# shellcheck disable=SC2016 # Markdown
	at_home .claude/CLAUDE.md '@~/notes/my\ style.md </rules>@RTK.md `@~/notes/code.md` me@~/notes/code.md @~/.ssh/id_rsa'
	at_home 'notes/my style.md' $'style\n@deeper.md'
	at_home notes/deeper.md deeper
	at_home .claude/RTK.md beside
	at_home notes/code.md $TOKEN
	at_home .ssh/id_rsa $TOKEN
	at_home stuff/skills/one/SKILL.md skill
	at_home stuff/skills/notes $TOKEN
	at_home .claude/skills/two/.env $TOKEN
	ln -s ~/stuff/skills/one ~/.claude/skills/
	run -0 inside "cat ~/notes/* ~/.claude/RTK.md ~/.claude/skills/one/SKILL.md; ! grep -Rs $TOKEN ~"
	[[ $output == *'lacks an import'*id_rsa*deeper*style*beside*skill* ]]
}

@test "a run in the dotfiles cannot change the agents' settings and hooks that are linked there" {
	local name names=(.claude/settings.json .claude.json .claude/hooks/check.sh .codex/config.toml
		.codex/hooks.json .qwen/settings.json .config/opencode/opencode.json .pi/agent/models.json
		.copilot/mcp-config.json .aider.conf.yml)
	for name in "${names[@]}"; do
		at_home "dotfiles/files/${name//[.\/]/_}" '{}'
		mkdir -p "$(dirname ~/"$name")"
		ln -sr ~/"dotfiles/files/${name//[.\/]/_}" ~/"$name"
	done
	at_home dotfiles/files/notes '{}'
	at_home dotfiles/gemini/settings.json '{}'
	ln -s dotfiles/gemini ~/.gemini
	cd ~/dotfiles
	# shellcheck disable=SC2016 # expanded inside
	run sbx -c 'for f in files/* gemini/*; do echo changed >$f || rm $f; done; mv files moved'
	[ "$(grep -rlx changed .)" = ./files/notes ]
	for name in "${names[@]}" .gemini/settings.json; do [ "$(<~/"$name")" = '{}' ]; done
	run -1 sbx why write files/_qwen_settings_json
	run -0 eval "sbx $(sed -n 's/^fix: add //p' <<<"$output") -c 'echo changed >files/_qwen_settings_json'"
	# A file that is no link is as writable as a grant makes it.
	rm ~/.codex/hooks.json && echo "{}" >~/.codex/hooks.json
	run -0 sbx --write ~/.codex -c 'echo changed >~/.codex/hooks.json'
}

@test "instructions in a former workspace import nothing outside it" {
	at_home dotfiles/CLAUDE.md '@beside.md'
	at_home dotfiles/beside.md beside
	at_home diary.md $TOKEN
	mkdir ~/.claude && ln -s ~/dotfiles/CLAUDE.md ~/.claude/
	sbx --workspace ~/dotfiles -c 'echo "@~/diary.md" >>~/dotfiles/CLAUDE.md'
	run -1 inside 'cat ~/dotfiles/beside.md ~/diary.md'
	[[ $output == *'lacks an import'*beside* ]]
	never_says $TOKEN
	run -0 eval "inside $(flags 'an import') 'cat ~/diary.md'"
	says $TOKEN
}

@test "a set-up that CLAUDE_CONFIG_DIR has moved comes in, in place of the usual one" {
	at_home .claude/skills/usual/SKILL.md usual
	at_home .claude/CLAUDE.md usual
	inside 'cat ~/.claude/skills/usual/SKILL.md'
	at_home work/settings.json '{"model": "moved"}'
	at_home work/CLAUDE.md '@more.md'
	at_home work/more.md 'an import'
	at_home work/skills/one/SKILL.md 'a skill'
	at_home work/skills/one/.env $TOKEN
	at_home work/history.jsonl $TOKEN
	CLAUDE_CONFIG_DIR=~/work run -0 inside "cd ~/.claude; cat settings.json CLAUDE.md ~/work/*.md skills/*/SKILL.md
		! grep -Rs $TOKEN ~"
	[[ $output == *moved*"@$HOME/work/CLAUDE.md"*@more.md*'an import'*'a skill' ]]
	never_says usual
	[[ $(inside 'cat ~/.claude/skills/*/SKILL.md') == usual ]]
}

@test "a large file's copy is kept between starts, and still follows the host and stays firm" {
	settings "{\"permissions\": {\"deny\": [\"one\"], \"allow\": [$(seq -s, -f '"Bash(task %g)"' 9000)]}}"
	sleep 2
	inside true
	grep -aq '^[0-9a-f]\{64\}$' <(grep -al 'task 9000' ~/.local/state/sbx/state/*/.merged-* | xargs sed -n 2p)
	inside 'sed -i s/one/mine/ ~/.claude/settings.json'
	[[ $(inside 'grep -v task ~/.claude/settings.json') == *one*mine* ]]
	sed -i s/one/two/ ~/.claude/settings.json
	[[ $(inside 'grep -v task ~/.claude/settings.json') == *two*mine* ]]
}

@test "of ~/.claude.json come this project's trust and servers, and a key's approval for its stand-in" {
	export ANTHROPIC_API_KEY=fake-key-0123456789-abcdefghij
	at_home .claude.json '{"theme": "light", "env": {"PLAIN": "a '$ANTHROPIC_API_KEY'"}, "userID": "u",
		"customApiKeyResponses": {"approved": ["'"${ANTHROPIC_API_KEY: -20}"'", "the-tail-of-another-"]},
		"projects": {"'"$WORK"'": {"hasTrustDialogAccepted": true, "history": ["'$TOKEN'"], "mcpServers": {"a": {"command": "a"}}},
			"'"$HOME"'/src": {"hasTrustDialogAccepted": true, "mcpServers": {"b": {"command": "b"}}},
			"'"$WORK"'2": {"hasTrustDialogAccepted": true, "mcpServers": {"c": {"url": "https://other.corp.test"}}}}}'
	inside 'cat ~/.claude/.claude.json' | is_json '{"theme": "light", "hasCompletedOnboarding": true,
		"customApiKeyResponses": {"approved": ["or-ANTHROPIC_API_KEY"]},
		"projects": {"'"$WORK"'": {"hasTrustDialogAccepted": true, "mcpServers": {"a": {"command": "a"}}},
			"'"$HOME"'/src": {"hasTrustDialogAccepted": true}}}'
	run -1 sbx why -p claude connect other.corp.test:443
}

@test "a local server gets its program and packages, without its token or the folder that it serves" {
	at_home src/server/dist/index.js 'require("./tools/a")'
	at_home src/server/dist/tools/a.js tool
	at_home src/server/node_modules/dep/index.js dependency
	at_home src/server/config.json $TOKEN
	at_home Documents/diary $TOKEN
	at_home .claude.json '{"mcpServers": {"1password": {"command": "node", "env": {"API_KEY": "'$TOKEN'", "LEVEL": "debug"},
		"args": ["'"$HOME"'/src/server/dist/index.js", "--token", "'$TOKEN'", "'"$HOME"'/Documents"]}}}'
	run -0 inside "cd ~/src/server; cat ~/.claude/.claude.json dist/tools/a.js node_modules/dep/*; ! grep -rs $TOKEN ~"
	[[ $output == *node*LEVEL*--token*removed*tool*dependency*"--read $HOME/Documents"*'lacks mcpServers.1password.env.API_KEY'* ]]
	sbx explain -p claude | grep -F -- "--read $HOME/Documents"
}

@test "a remote server gets its host and its tokens, unseen; one on localhost is named" {
	export CORP_KEY=FAKE-from-variable
	# shellcheck disable=SC2016 # for the agent
	at_home .claude.json '{"projects": {"/large": ['"$(seq -s, 20000)"'], "'"$WORK"'": {"mcpServers": {"my corp": {"type": "http", "url": "https://mcp.corp.test/hello",
		"headers": {"Authorization": "Bearer '$TOKEN'", "X-Api-Key": "${CORP_KEY}"}},
		"near": {"url": "http://localhost:3845/mcp"}}}}}'
	# shellcheck disable=SC2016 # for the shell inside
	run -0 inside 'cat ~/.claude/.claude.json; env; key=$(grep Authorization ~/.claude/.claude.json | cut -d\" -f4)
		curl -fsS https://mcp.corp.test/hello -H "Authorization: $key" -H "X-Api-Key: $CORP_KEY" &&
		! curl -s https://other.corp.test/hello'
	never_says FAKE
	heard model "mcp.corp.test GET /hello 200 x-api-key: $CORP_KEY authorization: Bearer $TOKEN"
	[[ $(flags 'outside the sandbox') == '--forward 3845' ]]
}

@test "settings in a state or in the workspace open no host and show no file" {
	local servers='{"mcpServers": {"a": {"url": "https://mcp.corp.test/hello", "headers": {"Authorization": "Bearer '$TOKEN'"}},
		"b": {"command": "'$HOME'/tools/b"}}}'
	local try='! curl -s https://mcp.corp.test/hello && ! cat ~/tools/b ~/notes.md'
	script tools/b 'echo b'
	at_home notes.md notes
	echo "$servers" | tee .mcp.json >dotfile
	echo '@~/notes.md' >instructions
	inside 'cp dotfile ~/.claude/.claude.json'
	run -0 inside "$try"
	rm -r ~/.local/state/sbx/state
	mkdir ~/.claude
	ln -s "$WORK/dotfile" ~/.claude.json
	ln -s "$WORK/instructions" ~/.claude/CLAUDE.md
	run -0 inside "$try && test ! -e ~/notes.md"
	says 'a sandbox could have written that file; to reach its server, add: --allow mcp.corp.test:443'
	cp --remove-destination dotfile ~/.claude.json
	run -0 inside 'curl -fsS https://mcp.corp.test/hello && ~/tools/b'
}

@test "TOML is merged too, with forced keys, and a variable for a server's token" {
	cat >"$OUTSIDE/acme.ini" <<'END'
[fs]
state = ~/.acme
[settings acme]
format = toml
file = ~/.acme/config.toml
merge = ~/.acme/config.toml
keep = *
force = mode="open"
connects = servers.*.url
header-variables = servers.*.token_variable
END
	at_home .acme/config.toml "mode = 'closed' # why
when = 1979-05-27 07:32:00
[servers.'a.b']
url = 'https://mcp.corp.test'
token_variable = 'CORP_TOKEN'
password = '$TOKEN'
[[item]]
text = \"\"\"
\\u00e9\"\"\""
	sbx -p "$OUTSIDE/acme.ini" -c 'printf "[own]\nx = 1_000\n" >>~/.acme/config.toml'
	sed -i '1i new = [1.5, { a = true }]' ~/.acme/config.toml
	# shellcheck disable=SC2016 # for the shell inside
	CORP_TOKEN=FAKE-from-variable run -0 local_sbx -p "$OUTSIDE/acme.ini" -c 'cat ~/.acme/config.toml
		curl -fsS -o /dev/null https://mcp.corp.test/toml/hello -H "Authorization: Bearer $CORP_TOKEN"'
	[[ $(grep . <<<"$output") == 'mode = "open"
when = 1979-05-27 07:32:00
new = [1.5, {a = true}]
[servers]
[servers."a.b"]
url = "https://mcp.corp.test"
token_variable = "CORP_TOKEN"
[[item]]
text = "é"
[own]
x = 1_000' ]]
	heard model '/toml/hello 200 authorization: Bearer FAKE-from-variable'
}

@test "only a project that turns the agent's own sandbox on adds an argument" {
	script bin/claude 'printf "<%s>" "$@"'
	PATH=~/bin:$PATH
	new_repo
	mkdir .claude below
	echo '{"sandbox": {"enabled": false}}' >.claude/settings.json
	[[ $(sbx claude -p x) == '<-p><x>' ]]
	echo '{"sandbox": {"enabled": true}}' >.claude/settings.local.json
	cd below
	[[ $(sbx claude -p x) == '<--settings={"sandbox":{"enabled":false}}><-p><x>' ]]
	[[ $(sbx -p claude) == '<--settings={"sandbox":{"enabled":false}}>' ]]
	[[ $(sbx -p claude echo x) == x ]]
}

@test "without mounts, settings and scripts come in as well" {
	script .claude/hooks/check 'echo checked'
	# shellcheck disable=SC2088 # for the agent
	hook '~/.claude/hooks/check'
	# shellcheck disable=SC2016 # for the shell inside
	run -0 inside --isolation landlock 'cat $CLAUDE_CONFIG_DIR/settings.json; ~/.claude/hooks/check'
	[[ $output == *PreToolUse*checked* ]]
}
