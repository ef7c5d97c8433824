#!/usr/bin/env bats
# The real Gemini CLI, through a scripted Vertex.

load agent
load ../cloud/cloud

setup_file() {
	PATH=/usr/bin:$PATH serve_as cloud/server.py {,europe-west1-}aiplatform.googleapis.com
}

# No line from sbx also means that no connection was refused.
task() {
	run -0 agent --skip-trust -y -m gemini-2.5-flash -p go
	says MOCK-DONE
	never_says sbx:
}

@test "Vertex: an express key from your .env stays outside, and gcloud is not asked" {
	fake_gcloud
	at_home .gemini/.env $'GOOGLE_GENAI_USE_VERTEXAI=true\nGOOGLE_CLOUD_LOCATION=europe-west1\n'"GOOGLE_API_KEY=$KEY"
	task
	did_the_task "key $KEY accepted"
	heard model 'aiplatform.googleapis.com POST /v1beta1/publishers/google/models/'
	[[ ! -e $OUTSIDE/calls ]]
}

@test "Vertex: default credentials stay outside, and give the token for your project" {
	at_home keys/robot.json '{"type": "service_account", "private_key": "fake-key-private"}'
	at_home .config/gcloud/application_default_credentials.json '{"refresh_token": "fake-key-refresh"}'
	fake_gcloud "[ \"\$GOOGLE_APPLICATION_CREDENTIALS\" = '$HOME/keys/robot.json' ] || exit 9"
	at_home .gemini/settings.json '{"security": {"auth": {"selectedType": "vertex-ai"}}}'
	export GOOGLE_CLOUD_PROJECT=mine GOOGLE_CLOUD_LOCATION=europe-west1 GOOGLE_APPLICATION_CREDENTIALS=~/keys/robot.json
	task
	KEY=fake-access did_the_task 'token 1 accepted'
	heard model 'europe-west1-aiplatform.googleapis.com POST /v1beta1/projects/mine/locations/europe-west1/'
	run -1 grep -aE 'fake-key-(private|refresh)' found
	grep -qx METADATA_SERVER_DETECTION=none found
}
