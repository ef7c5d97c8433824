#!/usr/bin/env bats
# The real Codex CLI, with another provider than its default.

load agent

# settings LINE...: the user's config.toml.
settings() {
	at_home .codex/config.toml "$(printf '%s\n' 'model = "gpt-5.1"' "$@")"
}

@test "codex reaches Azure with the key that its provider names, and no other" {
	settings 'model_provider = "azure"' '[model_providers.azure]' 'name = "Azure"' 'env_key = "AZURE_OPENAI_API_KEY"' \
		'base_url = "https://acme.openai.azure.com/openai"' 'query_params = { api-version = "2025-04-01-preview" }'
	AZURE_OPENAI_API_KEY=$KEY CODEX_API_KEY=fake-personal-0123 follows_to acme.openai.azure.com exec go
	heard model 'POST /openai/responses?api-version=2025-04-01-preview'
	never_heard model fake-personal
}

@test "codex reaches the provider that a profile chooses, with its token and headers" {
	settings '[model_providers.corp]' 'name = "Corp"' 'base_url = "https://llm.corp.test/v1"' \
		"experimental_bearer_token = \"$KEY\"" "http_headers = { X-Team = \"a\", api-key = \"second-$KEY\" }" \
		'env_http_headers = { X-Corp-Token = "CORP_TOKEN" }'
	at_home .codex/work.config.toml 'model_provider = "corp"'
	CORP_TOKEN=third-$KEY follows_to llm.corp.test --profile work exec go
	heard model "authorization: Bearer $KEY api-key: second-$KEY x-corp-token: third-$KEY x-team: a"
}

@test "codex reaches its built-in provider on localhost" {
	settings 'model_provider = "ollama"'
	run -0 agent exec go
	says MOCK-DONE
	never_says sbx:
	heard model 'localhost:11434 POST /v1/responses'
}

@test "codex sends its stored key only to a provider that asks for it" {
	at_home .codex/auth.json "{\"auth_mode\": \"apikey\", \"OPENAI_API_KEY\": \"$KEY\"}"
	local corp=('model_provider = "corp"' '[model_providers.corp]' 'name = "Corp"' 'base_url = "https://llm.corp.test/v1"')
	settings "${corp[@]}"
	run -0 agent -c 'features.shell_tool=false' exec go
	never_heard model "$KEY"
	never_heard model sbx-
	settings "${corp[@]}" 'requires_openai_auth = true'
	follows_to llm.corp.test exec go
}

@test "codex reaches a provider whose key comes from a command, which runs outside" {
	at_home corp-key "$KEY"
	settings 'model_provider = "corp"' '[model_providers.corp]' 'name = "Corp"' 'base_url = "https://llm.corp.test/v1"' \
		'[model_providers.corp.auth]' 'command = "cat"' "args = [\"$HOME/corp-key\"]" 'timeout_ms = 5000'
	follows_to llm.corp.test exec go
}
