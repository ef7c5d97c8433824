#!/usr/bin/env bats
# A login stays outside. A shell is in the agent's place; tests/agents/claude-login.bats has the real one.
# shellcheck disable=SC2016 # the shell inside expands these

load hosts

setup_file() {
	serve_as agents/tokens.py api.anthropic.com platform.claude.com api.acme.test api.openai.com
}

setup() {
	common_setup
	rm -f "$NET"/{hold,fault}
	truncate -s 0 "$NET"/{model,tokens}.log
	FILE=$HOME/.claude/.credentials.json
	ID=t$BATS_TEST_NUMBER
	cat >agent.sh <<-'EOF'
		field() { sed -n "s/.*\"$1\": *\"\([^\"]*\)\".*/\1/p" "${2:-$HOME/.claude/.credentials.json}"; }
		ask() { curl -sS "https://api.anthropic.com${1:-/v1/models}" -H "Authorization: Bearer $(field accessToken)"; }
		token() { curl -sS --fail-with-body https://platform.claude.com/v1/oauth/token -H content-type:application/json "$@"; }
		refresh() { token -d "{\"grant_type\":\"refresh_token\",\"client_id\":\"me\",\"scope\":\"none\",\"refresh_token\":\"$(field refreshToken)\"}" "$@"; }
		log_in() {
			token -d "{\"grant_type\":\"authorization_code\",\"code\":\"$1\"}" >/tmp/reply || { cat /tmp/reply; return 1; }
			echo "{\"claudeAiOauth\":{\"accessToken\":\"$(field access_token /tmp/reply)\",\"subscriptionType\":\"team\",
				\"refreshToken\":\"$(field refresh_token /tmp/reply)\"}}" >~/.claude/.credentials.json
			cat /tmp/reply
		}
	EOF
	CLAUDE=(sbx --set net.private=192.0.2.1 --set "net.ca=$NET/ca.pem" -p claude)
}

teardown() {
	rm -f "$NET/hold"
	common_teardown
}

# inside [OPTION...] SCRIPT
inside() {
	"${CLAUDE[@]}" "${@:1:$#-1}" -c ". ./agent.sh; ${*: -1}"
}

# host_login NAME [EXPIRY]
host_login() {
	at_home .claude/.credentials.json "{\"claudeAiOauth\": {\"accessToken\": \"REAL-access-$1\", \"refreshToken\": \"REAL-refresh-$1\",
		\"expiresAt\": ${2:-1000}, \"scopes\": [\"user:inference\"], \"future\": \"REAL-future\"}, \"mcpOAuth\": {\"a\": {\"accessToken\": \"REAL-mcp\"}}}"
}

other_repository() {
	mkdir -p "../$1"
	cp agent.sh "../$1"
	cd "../$1" || return
}

use_profile() { CLAUDE[-1]=$1; }
refreshes() { wc -l <"$NET/tokens.log"; }
is_unlocked() { [[ $(ls -A ~/.claude) == .credentials.json && ! -e ~/.claude.lock ]]; }
no_client() { ! pgrep -f "^curl .*oauth/token.* -A $ID$"; }
host_has() { grep -qF "\"REAL-refresh-$1\"" "$FILE"; }

@test "the login from outside works, and nothing inside holds it or the file's other secrets" {
	host_login "$ID" 4102444800000
	run -0 inside 'ask; refresh; ask; cat ~/.claude/.credentials.json; env; grep -rsE "REAL-(access|refresh|future|mcp)" ~ /tmp /run /proc/[0-9]*/environ; true'
	says 'Bearer ****'
	says user:inference
	says '"plan":"max"'
	never_says REAL
	never_says sbx:
	heard model "Bearer REAL-access-$ID+"
	# The rest of the host's file is as it was, and the sandbox could not narrow the login.
	host_has "$ID+"
	grep -q REAL-mcp "$FILE"
	grep -q REAL-future "$FILE"
	[[ $(stat -c %a "$FILE") == 600 ]]
	heard tokens '"client_id":"me"'
	never_heard tokens scope
	is_unlocked
}

@test "the memory of init and of the monitor holds no token" {
	((EUID == 0)) || skip "only root can read init's memory"
	host_login "$ID"
	spawn "${CLAUDE[@]}" -c '. ./agent.sh; refresh; ask; touch done; sleep 60'
	eventually test -e 'done'
	local monitor search=(python3 "$SOURCE/tests/net/memory.py")
	monitor=$(monitor_of "$!")
	run -1 "${search[@]}" "$(pgrep -P "$monitor" -x sandbox-init)" REAL-
	run -1 "${search[@]}" "$monitor" REAL-
	run -0 "${search[@]}" "$(pgrep -P "$monitor" -x sbx-login)" REAL-
}

@test "the token goes only to listed URLs, and its host takes no other credential" {
	host_login "$ID"
	run -0 inside 'ask /api/oauth/claude_cli/create_api_key; ask /v1/models/../../api/keys
		curl -s https://api.anthropic.com/v1/models -H "x-api-key: theirs"
		curl -s https://api.anthropic.com/v1/models -H "Authorization: Bearer $(field accessToken)" -H "X-Original-URL: /keys"
		curl -s https://platform.claude.com/v1/oauth/hello -H "Authorization: Bearer $(field accessToken)"'
	says 'only to the URLs that [login claude] lists'
	says 'this host takes only your login'
	says 'would get round the URL rules'
	never_heard model REAL
	never_heard model theirs
	inside ask
	heard model REAL
}

@test "a stored key goes to no endpoint that makes another, however its path is spelt" {
	at_home .codex/auth.json '{"OPENAI_API_KEY": "REAL-stored"}'
	use_profile codex
	local use='for path; do curl -s "https://api.openai.com/v1/$path" --oauth2-bearer "$(field OPENAI_API_KEY ~/.codex/auth.json)"; done'
	run -0 "${CLAUDE[@]}" -c ". ./agent.sh; $use" sh realtime/{client_secrets,client_secrets/,sessions,transcription_sessions} \
		realtime/{translations/client_secrets,Client_Secrets,client%5Fsecrets,sessions\;a,/sessions} chatkit/sessions
	never_heard model REAL
	"${CLAUDE[@]}" -c ". ./agent.sh; $use" sh models
	heard model REAL-stored
}

@test "twenty runs refresh once, and a run that did not ask uses the new token" {
	host_login "$ID"
	local pids=() i
	start_paused "${CLAUDE[@]:1}" '. ./agent.sh; pause; ask'
	touch "$NET/hold"
	for i in {1..20}; do
		other_repository "r$i"
		inside 'touch started; refresh' >out 2>&1 3>&- &
		pids+=($!)
	done
	for i in {1..20}; do eventually test -e "../r$i/started"; done
	rm "$NET/hold"
	for i in "${pids[@]}"; do wait "$i"; done
	[[ $(refreshes) == 1 && $(cat ../r*/out | grep -o 'sbx-login-claude-access-[0-9a-f]*' | sort | uniq -c) == *' 20 '* ]]
	[[ $(grep -l '"scope":"[^"]*user:inference"' ../r*/out | wc -l) == 20 ]]
	host_has "$ID+"
	resume
	heard model "Bearer REAL-access-$ID+"
}

@test "a refresh waits for each lock of the agent outside, and takes what that has saved" {
	local lock
	for lock in ~/.claude/.oauth_refresh.lock ~/.claude.lock; do
		host_login "$ID"
		mkdir "$lock"
		run -28 inside 'refresh --max-time 0.3'
		start_paused "${CLAUDE[@]:1}" '. ./agent.sh; refresh & pause; wait $! && ask'
		host_login "$ID-outside" 4102444800000
		rmdir "$lock"
		resume
		[[ $status == 0 && $(refreshes) == 0 ]]
	done
	heard model "Bearer REAL-access-$ID-outside"
	# The lock of a program that was killed holds nobody up.
	mkdir ~/.claude.lock
	touch -d '2 minutes ago' ~/.claude.lock
	inside refresh
	host_has "$ID-outside+"
	is_unlocked
}

@test "a refresh is saved though the client, sbx, its monitor or its resolver is killed before the reply" {
	local victim sbx
	for victim in client sbx monitor resolver; do
		host_login "$ID-$victim"
		touch "$NET/hold"
		spawn "${CLAUDE[@]}" -c '. ./agent.sh; refresh -A "$0" & until [ -e stop ]; do sleep .02; done' "$ID"
		sbx=$!
		heard tokens "$ID-$victim"
		[[ -d ~/.claude/.oauth_refresh.lock && -d ~/.claude.lock ]]
		run -1 no_client
		case $victim in
		client) touch stop ;;
		sbx) kill -KILL "$sbx" ;;
		monitor) kill -KILL "$(monitor_of "$sbx")" ;;
		resolver) kill -KILL "$(pgrep -P "$(monitor_of "$sbx")" -x sbx-resolver)" && touch stop ;;
		esac
		eventually no_client
		rm -f "$NET/hold" stop
		eventually host_has "$ID-$victim+"
		eventually is_unlocked
	done
}

@test "a killed gateway leaves the host's file as it was, and unlocked" {
	host_login "$ID"
	cp "$FILE" "$OUTSIDE/before"
	touch "$NET/hold"
	spawn "${CLAUDE[@]}" -c '. ./agent.sh; refresh'
	heard tokens "$ID"
	kill -KILL "$(gateway_of "$!")"
	eventually is_unlocked
	cmp "$FILE" "$OUTSIDE/before"
}

@test "a refresh that fails changes nothing on the host, and shows no token" {
	local fault
	for fault in down:invalid_grant 'cut:no whole reply' 'odd:a form that sbx does not know'; do
		host_login "$ID-${fault%:*}"
		cp "$FILE" "$OUTSIDE/before"
		echo "${fault%:*}" >"$NET/fault"
		run -22 inside refresh
		says "${fault#*:}"
		never_says REAL
		cmp "$FILE" "$OUTSIDE/before"
		is_unlocked
	done
	echo chunked >"$NET/fault"
	host_login "$ID-down"
	inside refresh
	host_has "$ID-down+"
}

@test "the sandbox chooses no header of a refresh, and reads no token in an error or a redirect" {
	host_login "$ID"
	echo moved >"$NET/fault"
	run -0 inside 'refresh -i -A my-agent -H "X-Organization: theirs" -H "Cookie: theirs"'
	says '"error":"moved"'
	never_says REAL
	grep -q my-agent "$NET/token-headers"
	run -1 grep theirs "$NET/token-headers"
	run -0 inside 'curl -s https://platform.claude.com/v1/oauth/x/token -d "grant_type=authorization_code&code=a"'
	says 'sbx: refused'
}

@test "the login process is confined, and outlasts a key's file that is replaced" {
	at_home .claude.json '{"primaryApiKey": "REAL-console"}'
	start_paused "${CLAUDE[@]:1}" '. ./agent.sh; pause
		curl -s https://api.anthropic.com/v1/models -H "x-api-key: $(field primaryApiKey ~/.claude/.claude.json)"'
	local pid
	pid=$(pgrep -P "$(monitor_of "$!")" -x sbx-login)
	grep -q '^NoNewPrivs:.1' "/proc/$pid/status"
	(($(awk '/^Seccomp_filters/ { print $2 }' "/proc/$pid/status") > $(awk '/^Seccomp_filters/ { print $2 }' /proc/self/status)))
	cp ~/.claude.json ~/new
	mv ~/new ~/.claude.json
	resume
	heard model 'x-api-key: REAL-console'
}

@test "a login of one kind is not displaced by one of another kind from inside" {
	at_home .claude.json '{"primaryApiKey": "REAL-console"}'
	run -1 inside 'log_in theirs'
	says 'cannot replace yours'
	never_heard tokens theirs
	rm ~/.claude.json
	host_login "$ID"
	inside 'echo "{\"primaryApiKey\": \"theirs\"}" >~/.claude/.claude.json'
	run -0 inside 'curl -s https://api.anthropic.com/v1/models -H "x-api-key: $(field primaryApiKey ~/.claude/.claude.json)"'
	says 'this host takes only your login'
	never_heard model theirs
}

@test "a key that a sandbox saves is announced and opens no host, and none is kept beside the profile's secret" {
	cat >"$OUTSIDE/acme.ini" <<-'EOF'
		[fs]
		state = ~/.acme
		[login acme]
		file = ~/.acme/auth.json
		access = key
		url = https://api.acme.test/v1/**
		allow = api.acme.test:443
		[secret ACME_KEY]
		from = ?env
		host = keys.acme.test
	EOF
	use_profile "$OUTSIDE/acme.ini"
	inside 'echo "{\"key\": \"theirs\"}" >~/.acme/auth.json'
	ACME_KEY=REAL-key-0123456789 inside 'grep -q theirs ~/.acme/auth.json'
	run -6 inside 'curl -s https://api.acme.test/v1/models'
	says 'now serves all repositories as [login acme]'
	at_home .acme/auth.json '{"key": "REAL-key"}'
	inside 'curl -s https://api.acme.test/v1/models'
}

@test "what a sandbox leaves in the place of a file or folder of sbx's neither stops nor steers the next run" {
	host_login "$ID"
	at_home .claude/plugins/known_marketplaces.json '{"mine": {}}'
	mkdir "$OUTSIDE/target"
	local plant
	for plant in mkfifo "ln -s $OUTSIDE/target" 'mkdir -m 0' 'install -m 0 /dev/null'; do
		inside "cd ~/.claude; rm -r .credentials.json plugins; $plant .credentials.json; $plant plugins"
		inside 'grep -q sbx-login ~/.claude/.credentials.json && grep -q mine ~/.claude/plugins/known_marketplaces.json'
	done
	[[ -z $(ls -A "$OUTSIDE/target") ]]
	inside 'chmod u+rwx ~/.claude/.credentials.json.*.broken 2>/dev/null; true'
}

@test "a sandbox cannot flood the token endpoint with your login" {
	host_login "$ID"
	echo down >"$NET/fault"
	run -22 inside 'refresh $(seq -f "https://platform.claude.com/v1/oauth/token?%g" 20)'
	says 'has had 20 refreshes in 5 minutes'
	[[ $(refreshes) == 20 ]]
	is_unlocked
}

@test "no token is spent if its successor could not be saved" {
	((EUID != 0)) || skip "permissions refuse root nothing"
	host_login "$ID"
	chmod 500 ~/.claude
	run -22 inside refresh
	chmod 700 ~/.claude
	says 'could not be saved'
	[[ $(refreshes) == 0 ]]
}

@test "a login that replaces the host's during a refresh stands" {
	host_login "$ID"
	touch "$NET/hold"
	spawn "${CLAUDE[@]}" -c '. ./agent.sh; refresh'
	heard tokens "$ID"
	host_login "$ID-new"
	rm "$NET/hold"
	wait "$!"
	host_has "$ID-new"
}

@test "a login made inside serves every repository unseen, and neither reaches the host nor is displaced" {
	run -0 inside "log_in $ID; ask"
	never_says REAL
	never_says sbx:
	other_repository other
	run -0 inside 'cat ~/.claude/.credentials.json; refresh; ask'
	says '"subscriptionType": "team"'
	never_says REAL
	heard model "Bearer REAL-access-$ID+"
	[[ ! -e ~/.claude ]]
	run -1 inside 'rm ~/.claude/.credentials.json; log_in theirs'
	says 'cannot replace an earlier one'
	never_heard tokens theirs
	eval "$(grep -m1 -o 'rm ~[^ ]*' <<<"$output")"
	run -0 inside "! grep -s access ~/.claude/.credentials.json && log_in $ID-second"
	host_login "$ID-host"
	run -1 inside 'ask; log_in theirs'
	says 'cannot replace yours'
	heard model "Bearer REAL-access-$ID-host"
	host_has "$ID-host"
}

@test "logging out inside ends no login, and sbx says what does" {
	run -0 inside "log_in $ID; sleep 0.3"
	never_says sbx:
	run -0 inside 'rm ~/.claude/.credentials.json'
	says 'does not end [login claude]'
	local fix
	fix=$(advice 'rm /')
	run -0 inside 'ask'
	never_says sbx:
	heard model "Bearer REAL-access-$ID"
	eval "$fix"
	run -0 inside '! grep -s access ~/.claude/.credentials.json'
	never_says sbx:

	host_login "$ID-host"
	run -0 inside 'echo {} >~/.claude/.credentials.json'
	says 'to end it, log out outside'
	host_has "$ID-host"
}

@test "a key in the environment works beside a login, and none is made beside it" {
	export ANTHROPIC_API_KEY=REAL-key-0123456789
	run -1 inside 'log_in theirs'
	says 'while $ANTHROPIC_API_KEY is set'
	host_login "$ID"
	run -0 inside 'ask; curl -s https://api.anthropic.com/v1/models -H "x-api-key: $ANTHROPIC_API_KEY"'
	never_says REAL
	heard model "200 authorization: Bearer REAL-access-$ID"
	heard model '200 x-api-key: REAL-key-0123456789'
}

@test "a Console key holds for all repositories unseen, from outside or from an earlier run" {
	local use='cat ~/.claude/.claude.json; curl -s https://api.anthropic.com/v1/models -H "x-api-key: $(field primaryApiKey ~/.claude/.claude.json)"'
	inside 'echo "{\"primaryApiKey\": \"RE""AL-earlier\", \"theme\": \"dark\"}" >~/.claude/.claude.json'
	run -0 inside "$use"
	says dark
	never_says REAL
	other_repository other
	truncate -s 0 "$NET/model.log"
	run -0 inside "$use"
	heard model 'x-api-key: REAL-earlier'
	at_home .claude.json '{"primaryApiKey": "REAL-console"}'
	run -0 inside "$use"
	never_says REAL
	heard model 'x-api-key: REAL-console'
}

@test "a file in an unknown form is named and stays out; one as an editor saves it is read" {
	local text
	for text in 'REAL-sealed' '{"v2": {"token": "REAL"}}' '{"claudeAiOauth": {"accessToken": ["REAL"]}}'; do
		at_home .claude/.credentials.json "$text"
		run -0 inside '! test -e ~/.claude/.credentials.json'
		says "credentials.json' stays outside, since sbx does not know its form"
		never_says REAL
	done
	for text in '' '{"mcpOAuth": {}}' '{"claudeAiOauth": {"accessToken": "", "refreshToken": ""}}'; do
		at_home .claude/.credentials.json "$text"
		run -0 inside true
		[[ -z $output ]]
	done
	host_login "$ID"
	sed -i '1s/^/\xEF\xBB\xBF/; s/$/\r/' "$FILE"
	inside ask
	heard model "Bearer REAL-access-$ID"
}

@test "the host's file may be moved or linked, but not to where a sandbox writes" {
	host_login "$ID"
	mv ~/.claude "$OUTSIDE/config"
	CLAUDE_CONFIG_DIR=$OUTSIDE/config inside refresh
	mkdir ~/.claude
	ln -s "$OUTSIDE/config/.credentials.json" "$FILE"
	inside refresh
	[[ -L $FILE ]]
	host_has "$ID++"
	cp "$FILE" planted
	ln -sf "$PWD/planted" "$FILE"
	run -0 inside '! test -e ~/.claude/.credentials.json'
	says 'a sandbox could change that file'
}

@test "a login that the released sbx stored moves out of sight, and relay = no brings it back" {
	local released=(sbx -p "$SOURCE/tests/fixtures/agents-1/claude.ini") state=${XDG_STATE_HOME:-$HOME/.local/state}/sbx
	mkdir -p "$state/shared"
	cp "$SOURCE"/tests/fixtures/login-1/credentials.json-* "$state/shared"
	run -0 inside --set net.mode=host 'grep -q REAL-refresh-stored ~/.claude/.credentials.json'
	[[ -z $output ]]
	"${released[@]}" grep -q REAL-refresh-stored "$FILE"
	run -0 inside 'refresh; ask; cat ~/.claude/.credentials.json; ! grep -r REAL ~/.claude'
	never_says REAL
	heard model 'Bearer REAL-access-stored+'
	run -0 inside --set net.mode=none '! grep -r REAL ~/.claude'
	run -0 inside --set net.mode=host '! grep -r REAL ~/.claude'
	local fix
	fix=$(advice '--set login')
	run -0 eval "inside $fix 'cat ~/.claude/.credentials.json; refresh'"
	says REAL-refresh-stored+\"
	says REAL-refresh-stored++
	never_says sbx:
}

@test "a profile alone describes another login: JWTs, a form, a file lock, and no new refresh token" {
	local claims jwt
	claims=$(printf '{"exp":1700000000,"plan":"pro","hidden":"REAL"}' | base64 -w0 | tr -d =)
	jwt=e30.$claims.REAL-signature
	at_home .acme/auth.json "{\"a\": {\"access\": \"$jwt\", \"refresh\": \"REAL-refresh-$ID\", \"id\": \"$jwt\"}, \"b\": {\"key\": \"REAL\"}}"
	cat >"$OUTSIDE/acme.ini" <<-'EOF'
		[fs]
		state = ~/.acme
		[login acme]
		file = ~/.acme/auth.json
		access = a.access
		refresh = a.refresh
		id-token = a.id
		refreshed = when
		claim = plan
		url = https://api.acme.test/v1/**
		except = https://api.acme.test/v1/keys/**
		token-url = https://api.acme.test/token
		allow = api.acme.test:443
		flock = ~/.acme/auth.lock
	EOF
	use_profile "$OUTSIDE/acme.ini"
	local renew='curl -sS -m ${0#*=} https://api.acme.test/token -d "grant_type=refresh_token&refresh_token=$(field refresh ~/.acme/auth.json)"'
	run -0 inside 'cat ~/.acme/auth.json; field id ~/.acme/auth.json | cut -d. -f2 | base64 -d 2>/dev/null
		for path in models keys; do curl -s https://api.acme.test/v1/$path --oauth2-bearer "$(field access ~/.acme/auth.json)"; done'
	says '{"exp":1700000000,"plan":"pro"}'
	says 'only to the URLs that [login acme] lists'
	never_says REAL
	heard model "/v1/models 200 authorization: Bearer $jwt"
	echo no-refresh >"$NET/fault"
	run -28 flock ~/.acme/auth.lock "${CLAUDE[@]}" -c ". ./agent.sh; $renew" seconds=0.3
	run -0 "${CLAUDE[@]}" -c ". ./agent.sh; $renew" seconds=60
	never_says REAL
	heard tokens "grant_type=refresh_token&refresh_token=REAL-refresh-$ID"
	[[ $(tr -d ' \n' <~/.acme/auth.json) == *"\"REAL-access-$ID+\",\"refresh\":\"REAL-refresh-$ID\",\"id\":\"$jwt\"},\"b\":{\"key\":\"REAL\"},\"when\":\"20"* ]]
	rm ~/.acme/auth.json
	run -6 inside 'curl -s https://api.acme.test/'
}

@test "the relay works with Landlock alone" {
	(($(landlock_abi) >= 6)) || skip "needs Landlock ABI 6"
	host_login "$ID"
	run -0 inside --isolation landlock 'refresh; ask; ! cat '"$FILE"
	never_says REAL
	heard model "Bearer REAL-access-$ID+"
}

@test "a section that lacks a line, or names a loose URL, is refused, and a project's needs trust" {
	run -125 sbx --set login.a.file=/a true
	says "[login a] needs a line 'access = FIELD'"
	run -125 sbx --set login.a.url=http://a.test/ true
	says 'expected https://HOST/PATH'
	run -125 sbx --set 'login.a.token-url=https://a.test/*' true
	says 'without wildcards'
	printf '[login claude]\nrelay = no\n' >.sbx.ini
	run -125 sbx -p claude true
	says 'sbx trust'
}

@test "why agrees with the run about a login's URLs, outside and inside" {
	local api=https://api.anthropic.com why=(sbx why "${CLAUDE[@]:1}")
	run -0 "${why[@]}" request GET $api/v1/files
	host_login "$ID" 99999999999999
	run -0 inside "ask /v1/files; sbx why request GET $api/v1/files || echo status \$?"
	[[ $(grep -cE '^(sbx: refused|rule): your login goes only to the URLs that \[login claude\] lists' <<<"$output") == 2 ]]
	says 'status 1'
	run -0 inside "sbx why request POST $api/v1/messages"
	run -0 "${why[@]}" request POST "$api/v1/messages?beta=true"
	run -0 "${why[@]}" request POST https://platform.claude.com/v1/oauth/token
	ANTHROPIC_API_KEY=fake-key-0123 run -0 "${why[@]}" request GET $api/v1/files
	run -1 "${why[@]}" request GET $api/v1/files
	never_says REAL
	says "--set 'login.claude.url=GET $api/v1/files'"
	run -0 inside --set "login.claude.url=GET $api/v1/files" 'ask /v1/files'
	heard model /v1/files
	run -1 "${why[@]}" --set "login.claude.except=$api/v1/models/x" request GET $api/v1/models/x
	never_says --set
	run -1 inside --set "login.claude.except=$api/v1/models/x" "sbx why request GET $api/v1/models/x"
	run -1 "${why[@]}" connect api.acme.test
	run -0 "${why[@]}" --set login.claude.allow=api.acme.test connect api.acme.test
}
