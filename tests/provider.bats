#!/usr/bin/env bats
# The provider that is chosen outside is the one inside. tests/advice-hosts.bats pastes the fixes.
# shellcheck disable=SC2016,SC2030,SC2031,SC2088

load provider

@test "each variable that names another provider takes its agent's key there, and no other run's" {
	local each profile variable key
	for each in claude:ANTHROPIC_BASE_URL:ANTHROPIC_AUTH_TOKEN codex:OPENAI_BASE_URL:OPENAI_API_KEY \
		gemini:GOOGLE_GEMINI_BASE_URL:GEMINI_API_KEY opencode:OPENAI_BASE_URL:OPENAI_API_KEY \
		aider:{OPENAI,AIDER_OPENAI}_API_BASE:OPENAI_API_KEY aider:ANTHROPIC_API_BASE:ANTHROPIC_API_KEY \
		aider:AZURE_API_BASE:AZURE_API_KEY aider:OLLAMA_API_BASE:OLLAMA_API_KEY; do
		IFS=: read -r profile variable key <<<"$each"
		: >"$NET/model.log"
		export "$variable=$CORP/v1" "$key=$KEY"
		run -0 follows "$profile" -c "curl -sSf --oauth2-bearer \$$key \$$variable/hello; env"
		never_says "$KEY"
		never_says sbx:
		key_went_to llm.corp.test
		unset "$variable" "$key"
	done
	export ANTHROPIC_BASE_URL=$CORP
	run -6 follows codex curl -sS "$CORP/hello"
	run -1 sbx -p claude --set net.mode=none printenv ANTHROPIC_BASE_URL
	run -0 sbx -p claude --set net.mode=host printenv ANTHROPIC_BASE_URL
}

@test "the default host then has no rule, and takes no credential even if you allow it" {
	export ANTHROPIC_AUTH_TOKEN=$KEY ANTHROPIC_BASE_URL=$CORP
	run -6 local_sbx -p claude -c "$ASK_DEFAULT"
	says 'refused api.anthropic.com'
	OPENAI_BASE_URL=$CORP OPENAI_API_KEY=$KEY run -6 local_sbx -p opencode curl -sS https://api.openai.com/hello
	local allowed=(-p claude --allow api.anthropic.com)
	run -22 local_sbx "${allowed[@]}" -c "$ASK_DEFAULT"
	says '$ANTHROPIC_AUTH_TOKEN is not for this host'
	run -22 local_sbx "${allowed[@]}" curl -sSf --oauth2-bearer someone-elses https://api.anthropic.com/hello
	run -0 local_sbx "${allowed[@]}" curl -sSf https://api.anthropic.com/hello
	run -0 local_sbx -p claude --allow other.corp.test -c "ANTHROPIC_BASE_URL=https://other.corp.test; $ASK"
	key_went_to
	run -0 local_sbx -p claude --set provider.anthropic.ignore=ANTHROPIC_BASE_URL -c "$ASK"
	key_went_to api.anthropic.com
}

@test "only the followed name and port may have a private address, and a deny still wins" {
	export ANTHROPIC_BASE_URL=$CORP
	run ! follows claude --allow other.corp.test curl -sSf https://other.corp.test/hello
	says 'it resolves to 192.0.2.1'
	run ! follows claude --allow llm.corp.test:4000 curl -sSf http://llm.corp.test:4000/hello
	says 'it resolves to 192.0.2.1'
	run -6 follows claude --deny llm.corp.test curl -sSf "$CORP/hello"
	run -0 follows claude curl -sSf "$CORP/hello"
}

@test "a model on localhost, and a gateway in plain HTTP, get the key that the sandbox never has" {
	export ANTHROPIC_AUTH_TOKEN=$KEY
	local url isolation
	for url in http://localhost:11434 http://127.0.0.1:11434/v1/ http://llm.corp.test:4000 http://192.0.2.1:4000; do
		for isolation in full landlock; do
			: >"$NET/model.log"
			ANTHROPIC_BASE_URL=$url run -0 follows claude --isolation "$isolation" -c "env; $ASK"
			never_says "$KEY"
			heard model "Bearer $KEY"
		done
	done
	ANTHROPIC_BASE_URL=http://localhost:11434/v1 run -22 follows claude curl -sSf http://localhost:11434/api/hello
	ANTHROPIC_BASE_URL=$CORP run -22 local_sbx -p claude --allow llm.corp.test:4000 \
		--set secret.ANTHROPIC_AUTH_TOKEN.host=llm.corp.test -c "ANTHROPIC_BASE_URL=http://llm.corp.test:4000; $ASK"
	says 'a secret is sent only over https'
}

@test "a key is blanked out of a local model's answers, unless it is a mere word" {
	cat >"$OUTSIDE/echo.py" <<-'EOF'
		from http.server import BaseHTTPRequestHandler, HTTPServer
		class Echo(BaseHTTPRequestHandler):
		    def do_GET(self):
		        self.send_response(200)
		        self.end_headers()
		        self.wfile.write(self.headers["authorization"].encode())
		HTTPServer(("127.0.0.1", 1234), Echo).serve_forever()
	EOF
	spawn python3 "$OUTSIDE/echo.py"
	eventually listening 1234
	export ANTHROPIC_BASE_URL=http://localhost:1234
	ANTHROPIC_AUTH_TOKEN=$KEY run -0 follows claude -c "$ASK"
	says Bearer
	never_says "$KEY"
	ANTHROPIC_AUTH_TOKEN=ollama run -0 follows claude -c "$ASK"
	[[ $output == 'Bearer ollama' ]]
}

@test "the flags that used to be needed still work" {
	export ANTHROPIC_AUTH_TOKEN=$KEY
	ANTHROPIC_BASE_URL=$CORP run -0 local_sbx -p claude --env ANTHROPIC_BASE_URL --allow llm.corp.test:443 -c "$ASK"
	ANTHROPIC_BASE_URL=http://localhost:11434 run -0 local_sbx -p claude --env ANTHROPIC_BASE_URL \
		--forward 11434 --env ANTHROPIC_AUTH_TOKEN -c "$ASK"
	ANTHROPIC_BASE_URL=http://localhost:8080 run -0 local_sbx -p claude --env ANTHROPIC_BASE_URL \
		--forward 8080:11434 --env ANTHROPIC_AUTH_TOKEN -c "$ASK"
	key_went_to llm.corp.test localhost:11434 localhost:8080
	CLAUDE_CODE_USE_GATEWAY=1 starts claude --env CLAUDE_CODE_USE_GATEWAY
}

@test "a copy of a released profile follows a base URL too, and lets no header in unasked" {
	export ANTHROPIC_BASE_URL=$CORP ANTHROPIC_AUTH_TOKEN=$KEY
	printf '%s\n' '[net]' 'allow = api.anthropic.com:443' '[secret ANTHROPIC_AUTH_TOKEN]' 'host = api.anthropic.com' \
		'[provider anthropic]' 'host = api.anthropic.com' 'secret = ANTHROPIC_AUTH_TOKEN' 'url = ANTHROPIC_BASE_URL' \
		'[provider gateway]' 'when = ANTHROPIC_BASE_URL' 'detail = ANTHROPIC_CUSTOM_HEADERS' >"$OUTSIDE/old.ini"
	run -0 follows "$OUTSIDE/old.ini" -c "$ASK"
	key_went_to llm.corp.test
	ANTHROPIC_CUSTOM_HEADERS="X-Corp:$KEY" stops "$OUTSIDE/old.ini" 'may hold a credential'
}

@test "a run inside a run keeps the provider, and the outer one's stand-ins" {
	export ANTHROPIC_BASE_URL=$CORP ANTHROPIC_CUSTOM_HEADERS="X-Corp-Token: $KEY"
	run -0 follows claude sbx -p claude -c 'curl -sSf -H "$ANTHROPIC_CUSTOM_HEADERS" "$ANTHROPIC_BASE_URL/hello"'
	key_went_to llm.corp.test
}

@test "a subscription's token goes to a gateway only if there is no key" {
	export ANTHROPIC_BASE_URL=$CORP CLAUDE_CODE_OAUTH_TOKEN=$KEY
	local ask=${ASK/ANTHROPIC_AUTH_TOKEN/CLAUDE_CODE_OAUTH_TOKEN}
	ANTHROPIC_API_KEY=fake-corp-0123 run -22 follows claude -c "$ask"
	at_home .claude/settings.json '{"apiKeyHelper": "echo fake-corp-0123"}'
	run -22 follows claude -c "$ask"
	key_went_to
	rm ~/.claude/settings.json
	run -0 follows claude -c "$ask"
	key_went_to llm.corp.test
}

@test "a login in a file goes to a gateway only if there is no key, and only with a model's requests" {
	at_home .claude/.credentials.json \
		"{\"claudeAiOauth\": {\"accessToken\": \"$KEY\", \"refreshToken\": \"fake-refresh\", \"expiresAt\": 4102444800000}}"
	export ANTHROPIC_BASE_URL=$CORP/claude/
	local ask='curl -sSf --oauth2-bearer "$(grep -o "sk-ant[^\"]*" ~/.claude/.credentials.json | head -1)" "$0"'
	ANTHROPIC_API_KEY=fake-corp-0123 run -22 follows claude -c "$ask" "$CORP/claude/v1/models/hello"
	run -22 follows claude -c "$ask" "$CORP/claude/api/oauth/hello"
	says 'your login goes only to'
	run -22 local_sbx -p claude -c "$ask -d {}" https://api.anthropic.com/v1/messages
	key_went_to
	run -0 follows claude -c "$ask" "$CORP/claude/v1/models/hello"
	key_went_to llm.corp.test
}

@test "a key's command runs outside, and the settings inside get one that prints a stand-in" {
	at_home .claude/key.sh "echo $KEY"
	at_home .claude/settings.json '{"apiKeyHelper": "sh ~/.claude/key.sh"}'
	local ask='key=$(eval "$(grep -o "echo [^\"]*" ~/.claude/settings.json)"); grep -r . ~; env
		curl -sSf -H "x-api-key: $key" --oauth2-bearer "$key" "${ANTHROPIC_BASE_URL:-https://api.anthropic.com}/hello"'
	ANTHROPIC_BASE_URL=$CORP run -0 follows claude -c "$ask"
	never_says "$KEY"
	key_went_to llm.corp.test
	run -0 local_sbx -p claude -c "$ask"
	heard model "api.anthropic.com GET /hello 200 x-api-key: $KEY authorization: Bearer $KEY"
	at_home .claude/settings.json "{\"apiKeyHelper\": \"echo 'plain-$KEY'\"}"
	run -0 local_sbx -p claude -c "$ask"
	heard model "x-api-key: plain-$KEY authorization"
	at_home .claude/settings.json '{"apiKeyHelper": "sh ~/.claude/key.sh"}'
	at_home .claude/key.sh 'exit 3'
	stops claude apiKeyHelper 'exited with status 3'
	echo 'touch ~/ran' >key.sh
	at_home .claude/settings.json "{\"apiKeyHelper\": \"sh $PWD/key.sh\"}"
	stops claude 'the sandbox could steer it'
	[[ ! -e ~/ran ]]
}

@test "each provider in the settings has its own key and headers, wherever those are kept" {
	cat >"$OUTSIDE/p.ini" <<-'EOF'
		[fs]
		state = ~/.tool
		[provider own]
		url = tool:list.*.url
		key = tool:list.*.key
		key-variable = tool:list.*.envKey
		header = tool:list.*.headers.*
		header-variable = tool:list.*.from.*
		[settings tool]
		format = json
		file = ~/.tool/tool.json
		merge = ~/.tool/tool.json
		keep = *
	EOF
	at_home key "file-$KEY"
	at_home .tool/tool.json "{\"list\": [
		{\"url\": \"$CORP/0123456789abcdef0123456789abcdef\", \"key\": \"$KEY\",
			\"headers\": {\"X-Team\": \"a\", \"X-Corp-Token\": \"Bearer {env:ONE}\"}},
		{\"url\": \"{env:OTHER}/v1\", \"envKey\": \"TWO\", \"from\": {\"X-Corp-Token\": \"THREE\"}},
		{\"url\": \"http://localhost:11434\", \"key\": \"{file:~/key}\"}]}"
	export OTHER=https://other.corp.test ONE=one-$KEY TWO=two-$KEY THREE=three-$KEY
	cat >ask <<-'EOF'
		get() { python3 -c "import json; print(json.load(open('$HOME/.tool/tool.json'))['list']$1)"; }
		env; cat ~/.tool/tool.json
		curl -sSf --oauth2-bearer "$(get '[0]["key"]')" -H "X-Corp-Token: $(get '[0]["headers"]["X-Corp-Token"]')" "$(get '[0]["url"]')/hello" &&
			curl -sSf --oauth2-bearer "$TWO" -H "X-Corp-Token: $THREE" "$OTHER/hello" &&
			curl -sSf --oauth2-bearer "$(get '[2]["key"]')" http://localhost:11434/hello &&
			! curl -sSf --oauth2-bearer "$TWO" https://llm.corp.test/hello
	EOF
	run -0 follows "$OUTSIDE/p.ini" sh ask
	never_says "$KEY"
	says '"X-Team": "a"'
	heard model "llm.corp.test GET /0123456789abcdef0123456789abcdef/hello 200 authorization: Bearer $KEY x-corp-token: Bearer $ONE"
	heard model "other.corp.test GET /hello 200 authorization: Bearer $TWO x-corp-token: $THREE"
	heard model "localhost:11434 GET /hello 200 authorization: Bearer file-$KEY"
	at_home .tool/tool.json "{\"list\": [{\"url\": \"$CORP\", \"key\": \"a-{env:ONE}\"}]}"
	stops "$OUTSIDE/p.ini" 'from several parts'
}

@test "custom headers come along, and the secret ones as stand-ins" {
	export ANTHROPIC_BASE_URL=$CORP
	local ask='env; grep -r . ~/.claude; curl -sSf -H @- "$ANTHROPIC_BASE_URL/hello" <<<"$ANTHROPIC_CUSTOM_HEADERS"'
	ANTHROPIC_CUSTOM_HEADERS=$'X-Team: a, b\r\nX-Corp-Token: '$KEY$'\nAuthorization: Bearer second-'$KEY \
		run -0 follows claude bash -c "$ask"
	never_says "$KEY"
	heard model "authorization: Bearer second-$KEY x-corp-token: $KEY x-team: a, b"
	at_home .claude/settings.json "{\"env\": {\"ANTHROPIC_CUSTOM_HEADERS\": \"X-Corp-Token: third-$KEY\nX-Team: c\"}}"
	run -0 follows claude bash -c "$ask"
	never_says "$KEY"
	heard model "x-corp-token: third-$KEY x-team: c"
	GOOGLE_GEMINI_BASE_URL=$CORP GEMINI_CLI_CUSTOM_HEADERS="X-Corp-Token:$KEY, X-Team:a,b" \
		run -0 follows gemini printenv GEMINI_CLI_CUSTOM_HEADERS
	[[ $output == X-Corp-Token:sbx-stand-in-*', X-Team:a,b' ]]
	run -125 sbx -p claude --set net.mode=host true
	says 'no gateway to keep that outside'
}

@test "the token in your settings goes to their base URL, and the one in the environment does not" {
	at_home .claude/settings.json \
		"{\"env\": {\"ANTHROPIC_BASE_URL\": \"$CORP\", \"ANTHROPIC_AUTH_TOKEN\": \"$KEY\"}}"
	ANTHROPIC_BASE_URL=https://other.corp.test ANTHROPIC_AUTH_TOKEN=fake-personal-token \
		run -0 follows claude -c "env; grep -r . ~; curl -s https://other.corp.test/hello; $ASK"
	never_says "$KEY"
	key_went_to llm.corp.test
	never_heard model fake-personal-token
	never_heard model other.corp.test
}

@test "Azure is found by its resource's name, and gets its own key alone" {
	export CLAUDE_CODE_USE_FOUNDRY=1 ANTHROPIC_FOUNDRY_API_KEY=$KEY ANTHROPIC_API_KEY=fake-personal-token
	stops claude 'CLAUDE_CODE_USE_FOUNDRY names another provider, whose address is not set'
	ANTHROPIC_FOUNDRY_RESOURCE=other.corp.test/ stops claude 'only letters, digits and dashes'
	export ANTHROPIC_FOUNDRY_RESOURCE=acme
	local ask='curl -sSf -H "x-api-key: $ANTHROPIC_FOUNDRY_API_KEY" https://$ANTHROPIC_FOUNDRY_RESOURCE.services.ai.azure.com/hello'
	run -0 follows claude -c "env; $ask"
	says CLAUDE_CODE_USE_FOUNDRY=1
	never_says "$KEY"
	run -22 follows claude -c "${ask/FOUNDRY_API/API}"
	run -6 local_sbx -p claude -c "$ASK_DEFAULT"
	AZURE_RESOURCE_NAME=acme AZURE_API_KEY=$KEY run -0 follows opencode \
		-c 'curl -sSf -H "api-key: $AZURE_API_KEY" https://$AZURE_RESOURCE_NAME.openai.azure.com/hello'
	key_went_to acme.openai.azure.com acme.services.ai.azure.com
	CLAUDE_CODE_USE_FOUNDRY=0 run -1 sbx -p claude printenv ANTHROPIC_FOUNDRY_API_KEY
}

@test "a stand-in works in the query parameter that its secret names, and nobody else's key does" {
	export GEMINI_API_KEY="$KEY+/"
	local url=https://generativelanguage.googleapis.com/hello query
	run -0 local_sbx -p aider -c "curl -sSf \"$url?alt=sse&key=\$GEMINI_API_KEY&x=1\""
	heard model "/hello?alt=sse&key=$KEY%2B%2F&x=1 200"
	: >"$NET/model.log"
	for query in 'key=other' 'key=$GEMINI_API_KEY&key=other' 'key=$GEMINI_API_KEY;key=other' 'key=${GEMINI_API_KEY}x' \
		'token=$GEMINI_API_KEY'; do
		run -22 local_sbx -p aider -c "curl -sSf \"$url?$query\""
		says 'holds a credential'
	done
	run -0 local_sbx -p aider -c "curl -sSf \"$url?q=\$GEMINI_API_KEY\""
	key_went_to
}

@test "a value that is empty, false or the default changes nothing, and one that is no URL stops the run" {
	local value
	for value in '' HTTPS://API.Anthropic.com:443/v1/; do
		ANTHROPIC_BASE_URL=$value run -0 sbx why -p claude --set net.private=192.0.2.1 connect api.anthropic.com
	done
	for value in '' 0 False no off; do
		CLAUDE_CODE_USE_FOUNDRY=$value starts claude
	done
	ANTHROPIC_BASE_URL=llm.corp.test stops claude 'ANTHROPIC_BASE_URL cannot be followed: it is not an http'
	ANTHROPIC_BASE_URL=http://0.0.0.0:11434 stops claude 'write localhost'
	ANTHROPIC_BASE_URL=https://api.anthropic.com@llm.corp.test stops claude 'may hold a credential'
	ANTHROPIC_BASE_URL="$CORP/?key=$KEY" stops claude 'may hold a credential'
}

@test "why, explain and check show the hosts as followed, and answer while a run would stop" {
	export ANTHROPIC_BASE_URL=$CORP ANTHROPIC_AUTH_TOKEN=$KEY
	run -0 sbx why -p claude connect llm.corp.test
	says 'allow = llm.corp.test:443 (ANTHROPIC_BASE_URL)'
	run -1 sbx why -p claude connect api.anthropic.com
	run -0 sbx why -p claude env ANTHROPIC_BASE_URL
	run -0 sbx explain -p claude
	[[ $output == *'Providers followed'*llm.corp.test:443*ANTHROPIC_BASE_URL*ANTHROPIC_AUTH_TOKEN* ]]
	run -0 sbx explain -p claude --json
	says '"llm.corp.test:443"'
	run -0 sbx check -p claude --set 'assert.allowed=connect llm.corp.test:443' \
		--set 'assert.refused=connect api.anthropic.com:443'
	export CLAUDE_CODE_USE_GATEWAY=1
	run -0 sbx explain -p claude
	says 'a run would stop: CLAUDE_CODE_USE_GATEWAY'
	run -0 sbx why -p claude connect llm.corp.test
}

# saved PROFILE FILE OTHER USUAL: the first text in the file opens the company's host; the second does not.
saved() {
	mkdir -p "$(dirname "$2")"
	printf '\xef\xbb\xbf%s\r\n' "${3//$'\n'/$'\r\n'}" >"$2"
	run -0 follows "$1" curl -sSf "$CORP/hello"
	printf '%s\n' "$4" >"$2"
	run -1 sbx why -p "$1" connect llm.corp.test
	rm "$2"
}

@test "variables in the settings count, as people save them" {
	saved claude ~/.claude.json "{\"env\": {\"ANTHROPIC_BASE_URL\": \"$CORP\"}}" \
		"{\"env\": {\"ANTHROPIC_BASE_URL\": \"\"}, \"note\": {\"ANTHROPIC_BASE_URL\": \"$CORP\"}}"
	saved gemini ~/.gemini/.env "export GOOGLE_GEMINI_BASE_URL=\"$CORP\" # work" "# GOOGLE_GEMINI_BASE_URL=$CORP"
	saved aider ~/.env "OPENAI_API_BASE = $CORP # work" "OPENAI_API_KEY=$KEY"
	saved aider ~/.aider.conf.yml $'set-env:\n  - ANTHROPIC_API_BASE=https://llm.corp.test' $'set-env:\n  - OTHER=1'
	echo GOOGLE_GENAI_USE_VERTEXAI=true >.env
	stops gemini "GOOGLE_GENAI_USE_VERTEXAI in '~/src/app/.env'"
	# Gemini lets the environment win.
	GOOGLE_GENAI_USE_VERTEXAI=false starts gemini
}

@test "settings are found where a variable or a link has moved them, and not where they were" {
	at_home work/settings.json "{\"env\": {\"ANTHROPIC_BASE_URL\": \"$CORP\"}}"
	run -1 sbx why -p claude connect llm.corp.test
	CLAUDE_CONFIG_DIR=~/work run -0 sbx why -p claude connect llm.corp.test
	mkdir ~/.claude
	ln -s ../work/settings.json ~/.claude/
	run -0 sbx why -p claude connect llm.corp.test
	CLAUDE_CONFIG_DIR=~/empty run -1 sbx why -p claude connect llm.corp.test
}

@test "nothing in a state, or in settings that the run can write, opens a host or moves a key" {
	export ANTHROPIC_AUTH_TOKEN=$KEY
	local ask="ANTHROPIC_BASE_URL=$CORP; $ASK" text="{\"env\": {\"ANTHROPIC_BASE_URL\": \"$CORP\"}}"
	sbx -p claude -c 'echo "$0" | tee ~/.claude/settings.json >~/.claude/.claude.json' "$text"
	run -6 local_sbx -p claude -c "$ask"
	run -0 local_sbx -p claude --allow llm.corp.test -c "$ask"
	at_home dotfiles/settings.json "$text"
	mkdir -p ~/.claude
	ln -s ../dotfiles/settings.json ~/.claude/
	run ! local_sbx -p claude --write ~/dotfiles -c "$ask"
	says 'may have written that file'
	run ! local_sbx -p claude --workspace ~/dotfiles -c "$ask"
	says 'may have written that file'
	key_went_to
	run -0 local_sbx -p claude -c "$ask"
	key_went_to llm.corp.test
}

@test "settings that cannot be understood stop a run only if they mention a provider" {
	at_home .claude/settings.json '{"theme": "dark'
	run -0 sbx -p claude true
	says 'is malformed, so it is not copied'
	at_home .claude/settings.json "{\"env\": {\"ANTHROPIC_BASE_URL\": \"$CORP\""
	stops claude 'settings.json' 'it is malformed'
	truncate -s 65M ~/.claude/settings.json
	stops claude 'larger than 64 MiB'
	rm ~/.claude/settings.json
	mkfifo ~/.claude/settings.json
	starts claude
}

@test "without mounts, a granted file that the state's own would stand in for stops the run" {
	local flat=(-q -p "$(uncopied)" --isolation landlock)
	sbx "${flat[@]}" true
	at_home .codex/config.toml 'model_provider = "corp"'
	run -125 sbx "${flat[@]}" --read ~/.codex/config.toml true
	says 'so rename that first'
	mv "$(grep -o "/[^']*/config.toml" <<<"${lines[1]}")" "$OUTSIDE"
	run -0 sbx "${flat[@]}" --read ~/.codex/config.toml -c 'cat ~/.codex/config.toml'
	says corp
}

@test "a profile for a company's gateway needs no change, and sends no other key there" {
	cat >"$OUTSIDE/work.ini" <<-EOF
		[profile]
		extends = claude
		[secret ANTHROPIC_AUTH_TOKEN]
		from = command:echo $KEY
		host = llm.corp.test
		[net]
		allow = llm.corp.test
		[env]
		set = ANTHROPIC_BASE_URL=$CORP
	EOF
	export CLAUDE_CODE_OAUTH_TOKEN=fake-personal-token
	run -0 local_sbx -p "$OUTSIDE/work.ini" -c "$ASK"
	ANTHROPIC_BASE_URL=https://other.corp.test run -0 local_sbx -p "$OUTSIDE/work.ini" -c "$ASK"
	run -22 local_sbx -p "$OUTSIDE/work.ini" -c "${ASK/ANTHROPIC_AUTH_TOKEN/CLAUDE_CODE_OAUTH_TOKEN}"
	key_went_to llm.corp.test
	never_heard model fake-personal-token
}

@test "nothing in the workspace moves a key" {
	export ANTHROPIC_AUTH_TOKEN=$KEY
	local ask="ANTHROPIC_BASE_URL=$CORP; $ASK"
	mkdir .claude
	echo "{\"env\": {\"ANTHROPIC_BASE_URL\": \"$CORP\"}}" >.claude/settings.json
	run -0 local_sbx -p claude --allow llm.corp.test -c "$ask"
	rm -r .claude
	printf '[env]\nset = ANTHROPIC_BASE_URL=%s\n' "$CORP" >.sbx.ini
	sbx trust --digest "$(sha256sum <.sbx.ini | cut -d' ' -f1)"
	run -0 local_sbx -p claude --allow llm.corp.test -c "$ask"
	heard model sbx-stand-in
	key_went_to
}

@test "a profile of your own can describe another program, and its mistakes are named" {
	printf '%s\n' '[provider mine]' 'host = api.mine.test' 'url = tool:server.url' '[settings tool]' \
		'format = toml' 'file = ${TOOL_HOME:-~/.tool}/tool.toml # its settings' >"$OUTSIDE/p.ini"
	printf '%s\n' '[fs]' 'read = ?~/.tool' >>"$OUTSIDE/p.ini"
	saved "$OUTSIDE/p.ini" ~/.tool/tool.toml $'[server]\nurl = "https://llm.corp.test"' \
		'server = { url = "https://api.mine.test" }'
	local each
	for each in 'provider.a.url=x:y|no section [settings x]' 'provider.a.url=A unless b|is not VARIABLE or SETTINGS:KEY' \
		'provider.a.switch=a-b|not the name of a variable' 'provider.a.host=https://a|is not a host' \
		"provider.a.key-command=A|'secret = NAME'" "settings.a.file=x|'format = json'" \
		'provider.a.default-url=a.test|expected a URL' "provider.a.default-url=https://{A|lacks a '}'" \
		'provider.a.key=A|is not SETTINGS:KEY' 'provider.a.header=a:b|SETTINGS:TABLE.*' "provider.a.when=A if b|'is VALUE" \
		'provider.a.key-arguments=a.b|beside the command' \
		'provider.a.login-request=POST|expected a path' 'provider.a.key-lifetime=soon|of a second or more' 'secret.A.parameter=a&b|query parameter' \
		'settings.a.file=${A|only the start of the path' 'settings.a.variables=env|TABLE.*'; do
		run -125 sbx --set "${each%|*}" true
		says "${each#*|}"
	done
}

@test "init's memory holds nothing of the settings that were read" {
	((EUID == 0)) || skip "only root can read init's memory"
	at_home .claude/settings.json \
		"{\"apiKeyHelper\": \"echo 'helper-$KEY'\",
		\"env\": {\"ANTHROPIC_BASE_URL\": \"$CORP\", \"ANTHROPIC_AUTH_TOKEN\": \"$KEY\", \"OTHER_TOKEN\": \"other-$KEY\",
		\"ANTHROPIC_CUSTOM_HEADERS\": \"X-Corp-Token: header-$KEY\"}}"
	spawn sbx -p claude -c 'touch started; sleep 60'
	eventually test -e started
	run -1 python3 "$SOURCE/tests/net/memory.py" "$(pgrep -P "$(monitor_of "$!")" -x sandbox-init)" 0123456789abcdef
	run -0 python3 "$SOURCE/tests/net/memory.py" "$(gateway_of "$!")" 0123456789abcdef
}

@test "a key's program gets its arguments as they are written, and the copy has only a stand-in" {
	auth() {
		at_home .codex/config.toml "model_provider = 'corp'
			[model_providers.corp]
			base_url = '$CORP'
			auth = { $1 }"
	}
	mkdir "$OUTSIDE/my tools"
	printf '#!/bin/sh\nprintf "[%%s]" "$@" >"%s/args"; echo %s\n' "$OUTSIDE" "$KEY" | tee key >"$OUTSIDE/my tools/key"
	chmod +x key "$OUTSIDE/my tools/key"
	auth "command = '$OUTSIDE/my tools/key', args = ['a b', '', \"it's \\\"so\\\"\", '\$HOME;*', '--password=hunter2']"
	run -0 sbx -p codex cat "$HOME/.codex/config.toml"
	[[ $(<"$OUTSIDE/args") == "[a b][][it's \"so\"][\$HOME;*][--password=hunter2]" ]]
	says '["sbx-stand-in-for-codex-model_providers.corp.auth.command"]'
	never_says hunter2
	never_says "$KEY"
	auth "command = '$OUTSIDE/my tools/key'"
	run -0 sbx -p codex cat "$HOME/.codex/config.toml"
	says '["sbx-stand-in-for-'
	auth "command = 'sh', args = ['$PWD/key']"
	stops codex 'could steer it'
	auth "command = 'sh', args = ['-c', 'exit 3']"
	stops codex 'has no value'
	auth "command = './key', cwd = '$OUTSIDE/my tools'"
	stops codex auth.cwd
}

@test "a credential within a key's command is in no message, no copy and not in init's memory" {
	at_home .claude/key.sh "echo $KEY"
	at_home .claude/settings.json '{"apiKeyHelper": "VAULT=within-the-command sh ~/.claude/key.sh within-the-command"}'
	run -0 sbx explain -p claude
	never_says within-the-command
	run -0 sbx -p claude -c 'grep -r . ~; env'
	says apiKeyHelper
	never_says within-the-command
	if ((EUID == 0)); then
		spawn sbx -p claude -c 'touch started; sleep 60'
		eventually test -e started
		run -1 python3 "$SOURCE/tests/net/memory.py" "$(pgrep -P "$(monitor_of "$!")" -x sandbox-init)" within-the-command
	fi
	at_home .claude/key.sh 'exit 3'
	stops claude apiKeyHelper 'exited with status 3'
	never_says within-the-command
	at_home .claude/settings.json "{\"apiKeyHelper\": \"sh $PWD/key.sh within-the-command\"}"
	stops claude 'the sandbox could steer it'
	never_says within-the-command
}

@test "a key's command in the settings runs again when its key has lived out" {
	at_home .claude/key.sh 'echo >>~/runs; echo "fake-key-$(wc -l <~/runs)"'
	at_home .claude/settings.json '{"apiKeyHelper": "sh ~/.claude/key.sh"}'
	run -0 local_sbx -p claude --set provider.anthropic.key-lifetime=1s -c '
		key=$(eval "$(grep -o "echo [^\"]*" ~/.claude/settings.json)")
		for _ in 1 2; do sleep 0.8; curl -sS -H "x-api-key: $key" https://api.anthropic.com/hello; done'
	heard model 'x-api-key: fake-key-2'
}
