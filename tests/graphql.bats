#!/usr/bin/env bats
# Rules by GraphQL operation type and top-level field. The many cases are in tests/net/graphql.py.

load net

API=https://api.test:8443
URL=$API/graphql
VALUE=fake-key-0123456789abcdef

setup() {
	net_setup
	export KEY=$VALUE
	printf '%s\n' '[net]' 'private = 192.0.2.1' "ca = $NET/ca.pem" \
		"allow = graphql query * $URL" "allow = graphql mutation fine, good $URL" \
		"deny = graphql * secret* $URL" \
		'[secret KEY]' 'from = env' 'host = api.test' 'header = Authorization' >"$OUTSIDE/p.ini"
}

ruled() {
	sbx -p "$OUTSIDE/p.ini" "$@"
}

# The command that posts a mutation of one field.
mutate() {
	echo "curl -s -H 'Content-Type: application/json' -d '{\"query\":\"mutation{$1}\"}' ${2:-$URL}"
}

only_the_fine_arrived() {
	never_says wrong:
	says " sent"
	heard requests "Bearer $VALUE"
	never_heard requests forbidden
	never_says "$VALUE"
}

@test "no document hides a field, and an unclear one is refused" {
	run -0 ruled -- python3 graphql.py documents
	only_the_fine_arrived
}

@test "a request that servers could read differently is refused, also under a wider allow" {
	run -0 ruled --allow 'api.test:*' --allow "$API/**" -- python3 graphql.py requests
	only_the_fine_arrived
}

@test "a wider allow opens other paths, and no other field" {
	local wide=(--set "net.ca=$NET/ca.pem" --allow api.test:8443) both
	both="$(mutate bad); $(mutate good); $(mutate bad "$API/graphqlish")"
	run -0 net "${wide[@]}" --deny "graphql mutation bad https://api.test/graphql" -c "$both"
	[[ ${lines[0]} == *"the mutation bad matches deny = graphql mutation bad"* ]]
	says '"request": "POST /graphql"'
	says '"request": "POST /graphqlish"'
	printf '%s\n' '[net]' "allow = ?graphql mutation good $URL" >"$OUTSIDE/yields.ini"
	run -0 net "${wide[@]}" -p "$OUTSIDE/yields.ini" -c "$both"
	[[ ${lines[0]} == *"no rule allows the mutation bad"* ]]
	says '"request": "POST /graphql"'
	says '"request": "POST /graphqlish"'
}

@test "a refusal is a GraphQL error whose fix works, and the log has the fields" {
	run -0 ruled -c "$(mutate bad); $(mutate 'a:good fine')"
	[[ ${lines[0]} == '{"errors":[{"message":"sbx: refused: no rule allows the mutation bad;'* ]]
	local rule
	rule=$(advice "graphql mutation")
	run -0 sbx log
	says "/graphql (mutation bad)"
	says "/graphql (mutation good,fine)"
	run -0 ruled --allow "$rule" -c "$(mutate bad)"
	says '"request": "POST /graphql"'
}

@test "the rules hold without namespaces and in a nested run, and an allow needs trust" {
	local both
	both="$(mutate bad); $(mutate good)"
	run -0 ruled --isolation landlock -c "$both"
	says "no rule allows the mutation bad"
	says '"request": "POST /graphql"'
	cp "$(type -P sbx)" inner
	run -0 ruled -- ./inner -c "$both"
	says "no rule allows the mutation bad"
	says '"request": "POST /graphql"'
	printf '%s\n' '[net]' "allow = graphql mutation bad $URL" >.sbx.ini
	run -125 ruled -c "$both"
	says "sbx trust"
}

@test "why, explain and [assert] know operations, inside too" {
	run -0 sbx why -p "$OUTSIDE/p.ini" graphql mutation good "$URL"
	says "allow = graphql mutation fine, good"
	run -1 sbx why -p "$OUTSIDE/p.ini" graphql query secrets "$URL"
	says "nothing overrides a deny"
	run -1 sbx why graphql mutation bad "$URL"
	says "allow = graphql mutation bad $URL"
	run -0 sbx why -p "$OUTSIDE/p.ini" request POST "$URL"
	says "sbx why graphql"
	cp "$(type -P sbx)" inner
	run -1 ruled -- ./inner why graphql mutation bad "$URL"
	says "no rule allows the mutation bad"
	run -0 sbx explain -p "$OUTSIDE/p.ini"
	says "graphql * secret* $URL"
	printf '%s\n' '[assert]' "allowed = graphql query viewer $URL" \
		"refused = graphql mutation bad $URL" >>"$OUTSIDE/p.ini"
	run -0 sbx check -p "$OUTSIDE/p.ini"
	run -1 sbx check -p "$OUTSIDE/p.ini" --allow "graphql mutation b* $URL"
	says "it was allowed: allow = graphql mutation b*"
}

@test "a rule that could not be enforced as written stops the run" {
	run -125 sbx --allow "graphql mutate a $URL" -- true
	says "write graphql TYPE FIELD"
	run -125 sbx --allow "graphql query $URL" -- true
	says "write graphql TYPE FIELD"
	run -125 sbx --allow "graphql query a.b $URL" -- true
	says "a top-level name"
	run -125 sbx --deny "graphql query a $API" -- true
	says "with its path"
	run -125 sbx --deny "graphql query a https://*.test/graphql" -- true
	says "without wildcards"
	run -125 sbx --allow "graphql query a http://localhost:8080/graphql" --forward 8080 -- true
	says "cannot be enforced on the forwarded port"
}

@test "a live grant adds its field alone" {
	spawn sbx -p "$OUTSIDE/p.ini" -c "touch up; until test -e go; do sleep 0.05; done
		{ $(mutate bad); $(mutate worse); } >replies; touch answered"
	eventually test -e up
	run -0 sbx grant "graphql mutation bad $URL" --for 1m
	touch go
	eventually test -e answered
	run -0 cat replies
	says '"request": "POST /graphql"'
	says "no rule allows the mutation worse"
}

@test "gh prints a refusal" {
	needs gh
	run -1 net --set "net.ca=$NET/ca.pem" --allow "graphql mutation good https://api.test/api/graphql" \
		-c 'GH_ENTERPRISE_TOKEN=fake gh issue view 1 -R api.test/a/b'
	# The first line is from gh, and the field that it starts with depends on its version.
	[[ ${lines[0]} == ?*": sbx: refused: no rule allows the query "*"--allow 'graphql query "* ]]
}
