#!/usr/bin/env bats
# Secrets that sign, and tokens that are fetched again: the clouds get them, the sandbox never does.
# shellcheck disable=SC2016,SC2030,SC2031 # the shell inside expands these; variables are per test

load hosts
load cloud/cloud

MODEL=https://api.test/model
# A request that curl signs with whatever pair the sandbox has.
SIGN='curl -sS --aws-sigv4 aws:amz:eu-west-1:bedrock -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY'

setup_file() {
	! /usr/bin/python3 -c 'import botocore' || PATH=/usr/bin:$PATH serve_as cloud/server.py api.test a.test \
		bedrock{,-runtime}.eu-west-1.amazonaws.com {europe-west1-,}aiplatform.googleapis.com mine.services.ai.azure.com
}

setup() {
	common_setup
	[[ ${NET:-} ]] || needs python3-botocore
	truncate -s 0 "$NET"/{model.log,revoked}
	pair 'otherwise = command:aws configure export-credentials' 'otherwise = file:~/.aws/credentials'
}

profile() {
	printf '%s\n' '[net]' 'allow = api.test, a.test' "$@" >"$OUTSIDE/p.ini"
}

pair() {
	profile '[secret AWS_SECRET_ACCESS_KEY]' 'host = api.test' 'sigv4 = bedrock' \
		'request = POST /model/**/invoke' 'obeys = ~/.aws/config' "$@"
}

token() {
	profile '[secret TOKEN]' 'host = api.test' 'from = command:gcloud' 'lifetime = 1h' \
		'attach = Bearer' 'request = POST /model/**'
}

export_key() {
	export AWS_ACCESS_KEY_ID=fake-id-env AWS_SECRET_ACCESS_KEY=fake/secret+env AWS_SESSION_TOKEN=fake/token+env=
}

cloud() {
	local_sbx -p "$OUTSIDE/p.ini" "$@"
}

@test "a request is signed again with the real pair, however its body is sent" {
	export_key
	head -c 3000000 /dev/urandom >large
	run -0 cloud -c "$SIGN -d hi -H 'X-Amzn-Note:  a   b' '$MODEL/arn%3Aaws%3Ap%2Fm.v1%3A0/invoke?b=%20&a=1'
		$SIGN -X POST $MODEL/empty/invoke $MODEL/same-connection/invoke
		$SIGN --data-binary @large --expect100-timeout 60 -m 30 $MODEL/large/invoke
		$SIGN --data-binary @large -H 'Transfer-Encoding: chunked' $MODEL/chunked/invoke
		$SIGN -d hi -H 'X-Amz-Content-Sha256: UNSIGNED-PAYLOAD' $MODEL/unsigned/invoke"
	[[ $(grep -c '^signed by key env for eu-west-1/bedrock with a token$' <<<"$output") == 6 ]]
	heard model 'chunked/invoke 3000000 signed'
}

@test "a body of more than 32 MiB is signed only if the client gives its hash" {
	export_key
	truncate -s 33M huge
	run -0 cloud -c "$SIGN -X POST -T huge $MODEL/a/invoke"
	says "more than 32 MiB"
	run -0 cloud -c "$SIGN -X POST -T - $MODEL/a/invoke <huge || true"
	says "more than 32 MiB"
	never_heard model invoke
	run -0 cloud -c "$SIGN -X POST -T huge -H 'X-Amz-Content-Sha256: $(sha256sum <huge | cut -c-64)' $MODEL/a/invoke"
	says "signed by key env"
}

@test "the pair signs for no other service, request or host, and is never sent" {
	export_key
	refused() {
		run -0 cloud -c "$2"
		says "$1"
		never_heard model signed
	}
	refused "signs for bedrock, and not for sts" "${SIGN/bedrock/sts} -d x $MODEL/a/invoke"
	run -0 cloud -c "$SIGN -X DELETE $MODEL/a/invoke; $SIGN -d x https://api.test/guardrails
		$SIGN -d x --path-as-is $MODEL/../guardrails/invoke; $SIGN -d x $MODEL/a%3F/invoke"
	[[ $(grep -c '^sbx: refused: .* only for the requests that it lists' <<<"$output") == 4 ]]
	refused "would get round" "$SIGN -d x -H 'X-HTTP-Method-Override: DELETE' $MODEL/a/invoke"
	refused "holds a credential" "curl -sS --oauth2-bearer \$AWS_SECRET_ACCESS_KEY -d x $MODEL/a/invoke"
	refused "holds a credential" "$SIGN -u theirs:secret -d x $MODEL/a/invoke"
	refused "piece by piece" "$SIGN -d x -H 'X-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-EVENTS' $MODEL/a/invoke"
	refused "no good credential" "$SIGN -d x https://a.test/model/a/invoke"
}

@test "on one of AWS's hosts, the pair signs only for the region and service in its name" {
	local host=bedrock-runtime.eu-west-1.amazonaws.com
	export_key
	pair "host = $host" 'sigv4 = sts'
	run -0 cloud --allow $host -c "${SIGN/eu-west-1/us-east-1} -d x https://$host/model/a/invoke
		${SIGN/bedrock/sts} -d x https://$host/model/a/invoke"
	says 'signs for eu-west-1, and not for us-east-1'
	says 'signs for bedrock, and not for sts'
	never_heard model signed
	run -0 cloud --allow $host -c "$SIGN -d x https://$host/model/a/invoke; ${SIGN/bedrock/sts} -d x $MODEL/a/invoke"
	says 'for eu-west-1/bedrock'
	says 'for eu-west-1/sts'
}

@test "no part of the pair is in the environment, the files or a response" {
	export_key
	at_home .aws/credentials $'[default]\naws_access_key_id = fake-id-file'
	COPY=$AWS_SESSION_TOKEN run -0 cloud --env 'AWS_*' --env COPY --read "$HOME/.aws/credentials" \
		-c "env; cat ~/.aws/credentials; $SIGN -d x -H 'X-Echo: 1' $MODEL/a/invoke"
	says 'x-amz-security-token: ***************'
	says "COPY is not passed in"
	never_says fake-id
	never_says fake/
}

@test "nor is it in init's memory, whatever its source" {
	((EUID == 0)) || skip "only root can read init's memory"
	holds_none() {
		rm -f started
		spawn sbx -p "$OUTSIDE/p.ini" -c 'touch started; sleep 60'
		eventually test -e started
		local monitor=$! part
		for part in fake/secret+ fake/token+; do
			run -1 python3 "$SOURCE/tests/net/memory.py" "$(pgrep -P "$(monitor_of "$monitor")" -x sandbox-init)" $part
		done
		run -0 python3 "$SOURCE/tests/net/memory.py" "$(gateway_of "$monitor")" "fake/secret+$1"
	}
	pair 'from = file:~/.aws/credentials'
	at_home .aws/credentials $'[default]\naws_access_key_id=i\naws_secret_access_key=fake/secret+file\n[b]\naws_session_token=fake/token+b'
	holds_none file
	pair 'otherwise = command:aws'
	fake_aws 3600
	holds_none 1
	export_key
	holds_none env
}

@test "the first source that is there counts, and one that fails stops the run with its cause" {
	pair 'otherwise = command:test-aws' 'otherwise = file:~/.aws/credentials'
	run -125 cloud -- true
	says "No such file"
	says "the command 'test-aws' is missing"
	at_home .aws/credentials $'[default]\r\n[work]\r\naws_access_key_id = fake-id-work\r\naws_secret_access_key = fake/secret+work\r'
	AWS_PROFILE=work run -0 cloud -c "$SIGN -d x $MODEL/a/invoke"
	says "signed by key work for eu-west-1/bedrock without a token"
	AWS_PROFILE=play run -125 cloud -- true
	says "lacks the profile that AWS_PROFILE names"
	host_tool test-aws 'echo "the SSO session has ended" >&2' 'exit 255'
	AWS_PROFILE=work run -125 cloud -- true
	says "the SSO session has ended"
	host_tool test-aws 'echo export AWS_SECRET_ACCESS_KEY=fake/secret+1'
	run -125 cloud -- true
	says "did not print a JSON object"
	never_says fake/secret
	AWS_SECRET_ACCESS_KEY=fake/secret+env run -125 cloud -- true
	says "id is missing"
	pair 'from = command:aws'
	fake_aws -60
	run -125 cloud -- true
	says "has expired; log in again"
}

@test "a temporary key is fetched again before it ends, and not while it is fresh" {
	fake_aws 3600
	run -0 cloud -c "$SIGN -d x $MODEL/a/invoke $MODEL/b/invoke"
	calls_were 1
	fake_aws 3
	run -0 cloud -c "sleep 1.6; $SIGN -d x $MODEL/a/invoke"
	says "signed by key 3"
}

@test "a refused key or token is fetched again, but refusals cannot keep the command running" {
	fake_aws 3600
	echo fake-id-1 fake-access-3 fake-access-4 >"$NET/revoked"
	run -0 cloud -c "$SIGN -d x $MODEL/a/invoke $MODEL/b/invoke"
	[[ ${lines[0]} == expired && ${lines[1]} == "signed by key 2 "* ]]
	fake_gcloud
	token
	run -0 cloud -c "curl -sS -d x '$MODEL/[1-20]'"
	calls_were 4
}

@test "while a command runs, other requests pass; if it fails, the old value goes on serving" {
	fake_gcloud "[ \$n = 1 ] || { touch '$PWD/fetching'; until [ -e '$PWD/passed' ]; do sleep .05; done; exit 1; }"
	token
	echo fake-access-1 >"$NET/revoked"
	ln "$NET/revoked" revoked
	run -0 cloud -c "curl -sS -d x $MODEL/a; : >revoked; curl -sS -d x $MODEL/b >answer &
		timeout 30 sh -c 'until [ -e fetching ]; do sleep .05; done'
		curl -sSm 30 https://api.test/other && touch passed; wait"
	[[ -e passed && $(<answer) == "token 1 accepted" ]]
}

@test "a token is attached to the listed requests that have none, and to no other" {
	fake_gcloud
	token
	run -0 cloud -c "curl -sS -d x -H 'X-Echo: 1' $MODEL/a; curl -sS -d x https://api.test/other
		curl -sS -d x --oauth2-bearer \$TOKEN https://api.test/other; curl -sS -d x --oauth2-bearer theirs $MODEL/b"
	heard model "/model/a 1 token 1 accepted"
	heard model "/other 1 no good credential"
	says "only for the requests that it lists"
	never_heard model /model/b
	never_says fake-access
}

@test "nothing in the workspace steers the command" {
	fake_aws 3600 "echo \"\$PWD \${AWS_CONFIG_FILE:-unset}\" >'$OUTSIDE/seen'"
	printf '#!/bin/sh\ntouch %q\n' "$OUTSIDE/ran" >aws
	chmod +x aws
	AWS_CONFIG_FILE=$PWD/config PATH=$PWD:$PATH run -0 cloud -- true
	[[ $(<"$OUTSIDE/seen") == "/ unset" && ! -e $OUTSIDE/ran ]]
	mkdir "$HOME/.aws"
	touch config
	ln -s "$PWD/config" "$HOME/.aws/config"
	run -125 cloud -- true
	says "could steer it through '$HOME/.aws/config'"
	calls_were 1
}

@test "lines that cannot work are refused" {
	local line
	for line in 'sigv4 = s3|S3 signs by rules' 'request = POST model|expected a path' \
		'request = https://a.test/|expected a path' 'attach = Bearer|is a key pair' \
		'attach = a b|expected one word' 'otherwise = fake-key|expected env'; do
		pair "${line%|*}"
		run -125 cloud -- true
		says "${line#*|}"
	done
}

@test "claude: Bedrock's switch opens its region for the model's calls, and no more" {
	local runtime=https://bedrock-runtime.eu-west-1.amazonaws.com control=https://bedrock.eu-west-1.amazonaws.com
	fake_aws 3600 '[ "$AWS_EC2_METADATA_DISABLED" = true ] || exit 9'
	AWS_SECRET_ACCESS_KEY=mine run -0 local_sbx -p claude --env AWS_SECRET_ACCESS_KEY printenv AWS_SECRET_ACCESS_KEY
	[[ $output == mine && ! -e $OUTSIDE/calls ]]
	export CLAUDE_CODE_USE_BEDROCK=1
	run -125 local_sbx -p claude true
	says "whose address is not set"
	export AWS_REGION=eu-west-1
	run -0 local_sbx -p claude -c "$SIGN -d x $runtime/model/a/invoke; $SIGN $control/inference-profiles
		$SIGN -d x $control/inference-profiles $control/guardrails/invoke $runtime/async-invoke"
	[[ $(grep -c 'signed by key 1' "$NET/model.log") == 2 && $(wc -l <"$NET/model.log") == 2 ]]
	AWS_BEARER_TOKEN_BEDROCK=fake-access-b run -0 local_sbx -p claude \
		-c "curl -sS -d x --oauth2-bearer \$AWS_BEARER_TOKEN_BEDROCK $runtime/model/a/invoke"
	says "token b accepted"
	calls_were 1
}

@test "claude: a client with a profile's name finds the stand-in, also without namespaces" {
	local isolation client='import botocore.session as s; print(s.Session().get_credentials().access_key)'
	fake_aws 3600
	export CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=eu-west-1 AWS_PROFILE=work
	for isolation in full landlock; do
		run -0 local_sbx -p claude --isolation $isolation /usr/bin/python3 -c "$client"
		says sbx-stand-in-for-AWS_SECRET_ACCESS_KEY
	done
}

@test "claude: a credentials file that the sandbox could change is not used" {
	export CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=eu-west-1
	printf '[default]\naws_access_key_id=fake-id-f\naws_secret_access_key=fake/secret+f' | tee credentials >"$OUTSIDE/credentials"
	profile '[secret AWS_SECRET_ACCESS_KEY]' 'from = env' 'otherwise = file:${AWS_SHARED_CREDENTIALS_FILE}'
	AWS_SHARED_CREDENTIALS_FILE=$OUTSIDE/credentials run -0 local_sbx -p "claude,$OUTSIDE/p.ini" true
	AWS_SHARED_CREDENTIALS_FILE=$PWD/credentials run -125 local_sbx -p "claude,$OUTSIDE/p.ini" true
	says "the sandbox could change it"
}

@test "claude: Vertex's token goes only to the models of that project, in that region" {
	local models=locations/l/publishers/anthropic/models/m:streamRawPredict
	local api=https://europe-west1-aiplatform.googleapis.com/v1/projects
	fake_gcloud
	export CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=europe-west1
	run -125 local_sbx -p claude true
	says "set ANTHROPIC_VERTEX_PROJECT_ID or"
	ANTHROPIC_VERTEX_PROJECT_ID='*' run -125 local_sbx -p claude true
	says "may hold only letters"
	export ANTHROPIC_VERTEX_PROJECT_ID=mine
	run local_sbx -p claude -c "curl -sS -d x $api/{mine,theirs}/$models $api/mine/locations/l/customJobs \
		${api/europe-west1-/}/mine/$models"
	heard model "/mine/$models 1 token 1 accepted"
	heard model "/theirs/$models 1 no good credential"
	[[ $(grep -c accepted "$NET/model.log") == 1 ]]
	GOOGLE_APPLICATION_CREDENTIALS=$PWD/key.json run -125 local_sbx -p claude true
	says "could steer it"
	fake_gcloud 'echo "no default credentials" >&2' 'exit 1'
	run -125 local_sbx -p claude true
	says "no default credentials"
}

@test "gemini: Vertex's token or key goes only to Google's models, on the host that it would choose" {
	local model=publishers/google/models/m:streamGenerateContent
	local api=https://europe-west1-aiplatform.googleapis.com/v1beta1/projects
	fake_gcloud '[ "$NO_GCE_CHECK" = true ] || exit 9'
	export GOOGLE_GENAI_USE_VERTEXAI=true GOOGLE_CLOUD_PROJECT=mine
	run -125 local_sbx -p gemini true
	says "whose address is not set"
	export GOOGLE_CLOUD_LOCATION=europe-west1
	run -0 local_sbx -p gemini -c "grep -q \$GEMINI_VERTEX_TOKEN \$GOOGLE_APPLICATION_CREDENTIALS &&
		curl -sS -d x --oauth2-bearer \$GEMINI_VERTEX_TOKEN $api/{mine,theirs}/locations/l/$model $api/mine/locations/l/customJobs"
	heard model "/mine/locations/l/$model 1 token 1 accepted"
	[[ $(grep -c '^sbx: refused: .* only for the requests that it lists' <<<"$output") == 2 ]]
	GOOGLE_API_KEY=fake-key-0123 run -0 local_sbx -p gemini \
		-c "curl -sS -d x -H x-goog-api-key:\$GOOGLE_API_KEY https://aiplatform.googleapis.com/v1/{$model,other}"
	never_says fake-key
	[[ $(grep -c 'key fake-key-0123 accepted' "$NET/model.log") == 1 ]]
	calls_were 1
	run -0 local_sbx -p gemini --isolation landlock -c 'grep "$GEMINI_VERTEX_TOKEN" "$GOOGLE_APPLICATION_CREDENTIALS"'
	GOOGLE_APPLICATION_CREDENTIALS=$PWD/key.json run -125 local_sbx -p gemini true
	says "could steer it"
}

@test "claude: Foundry without a key gets Entra's token from az" {
	host_tool az 'echo fake-access-az'
	export CLAUDE_CODE_USE_FOUNDRY=1 ANTHROPIC_FOUNDRY_RESOURCE=mine
	ANTHROPIC_FOUNDRY_API_KEY=fake-key-0123 run -0 local_sbx -p claude true
	[[ ! -e $OUTSIDE/calls ]]
	run -0 local_sbx -p claude -c 'curl -sS --oauth2-bearer $ANTHROPIC_FOUNDRY_AUTH_TOKEN https://mine.services.ai.azure.com/'
	says "token az accepted"
}

@test "claude: a choice that would lead to another key or region stops the run" {
	fake_aws 3600
	fake_gcloud
	export AWS_REGION=eu-west-1 CLOUD_ML_REGION=global ANTHROPIC_VERTEX_PROJECT_ID=mine
	CLAUDE_CODE_USE_VERTEX=1 VERTEX_REGION_CLAUDE_4_5_OPUS=us-east5 run -125 local_sbx -p claude true
	says VERTEX_REGION_CLAUDE_4_5_OPUS
	at_home .claude/settings.json '{ "awsCredentialExport": "print-key" }'
	CLAUDE_CODE_USE_BEDROCK=1 run -125 local_sbx -p claude true
	says awsCredentialExport
	VERTEX_REGION_CLAUDE_4_5_OPUS=us-east5 run -0 local_sbx -p claude true
}

@test "a run inside another signs with that one's stand-in, and gets no real pair" {
	export_key
	cp "$OUTSIDE/p.ini" .
	run -0 cloud -- sbx -p ./p.ini -c "$SIGN -d x $MODEL/a/invoke"
	says "signed by key env"
	run -0 sbx --env 'AWS_*' -- sbx -p claude env
	never_says fake/
}

@test "why heeds a secret's request lines, outside and inside" {
	profile '[secret TOKEN]' 'host = api.test' 'request = POST /{AREA}/**' '[env]' 'set = AREA=model'
	export TOKEN=fake-token-0123
	run -0 sbx why -p "$OUTSIDE/p.ini" --set net.private=192.0.2.0/24 request POST https://api.test/model/a
	run -0 sbx why -p "$OUTSIDE/p.ini" --set net.private=192.0.2.0/24 request POST https://a.test/other
	run -0 cloud -p agent sbx why request POST https://api.test/model/a
	run -1 cloud -p agent sbx why request POST https://api.test/other
	says 'only for the requests that it lists, such as POST /model/**'
	run -1 sbx why -p "$OUTSIDE/p.ini" --set net.private=192.0.2.0/24 request POST https://api.test/other
	says 'only for the requests that it lists'
	says "--set 'secret.TOKEN.request=POST /other'"
	run -0 cloud --set 'secret.TOKEN.request=POST /other' -c 'curl -sS --oauth2-bearer "$TOKEN" -d x https://api.test/other'
	never_says refused
}
