#!/usr/bin/env bats
# What run/network.h offers to the rest of a run: events, grants, held connections and the cap.
# shellcheck disable=SC2016 # the shell inside the sandbox expands these

load net

# Start a shell in a sandbox. `inside` gives it a line to run, and `order` its supervisor one.
start() {
	mkfifo "$OUTSIDE/orders" "$OUTSIDE/script"
	exec {SCRIPT}<>"$OUTSIDE/script"
	steered-run "$OUTSIDE/orders" "${CAP:-1000000000}" --set net.private=192.0.2.1 "$@" -- bash \
		<"$OUTSIDE/script" >"$NET/run.log" 2>&1 3>&- &
	SPAWNED+=("$!")
}

inside() {
	echo "$1" >&"$SCRIPT"
}

order() {
	echo "$1" >"$OUTSIDE/orders"
	heard run "$1: ${2:-done}"
}

teardown() {
	common_teardown
	cat "$NET/run.log"
}

@test "events give the verdict, the rule and the bytes, and never a query" {
	start --allow a.test:7001 --allow 'PUT http://api.test:8080/in/*'
	inside 'python3 talk.py a.test 7001 12345; curl -so /dev/null -X PUT -d abc api.test:8080/in/x?k=hunter2
		curl -s b.test'
	heard run "connection a.test:7001 allowed id=0  status=0 sent=0 received=0 allow = a.test:7001 (--allow)"
	heard run "closed a.test:7001 allowed id=0  status=0 sent=5 received=5"
	heard run "request api.test:8080 allowed id=0 PUT/in/x status=200 sent=3"
	heard run "connection b.test refused"
	never_heard run hunter2
}

@test "a grant opens a name, a port or an address, and its connections close when it ends" {
	start
	order 'grant 600000 192.0.2.1:7002'
	order 'grant 600000 b.test'
	inside 'head -n 1 </dev/tcp/192.0.2.1/7002; curl -s b.test/hello'
	heard run hello
	heard run "speaks first"
	order 'grant 2000 a.test:7002'
	inside 'cat </dev/tcp/a.test/7002; curl -s a.test:7002; echo "then $?"'
	heard run "Connection reset by peer"
	heard run "ended  allowed"
	heard run "then 6"
}

@test "a grant widens URL rules, and never passes a deny" {
	start --allow 'GET http://api.test:8080/**' --deny www.a.test --deny http://api.test:8080/admin
	order 'grant 600000 www.a.test' 'it matches deny'
	order 'grant 600000 not a rule' 'expected a host name'
	order 'grant 600000 *.a.test'
	order 'grant 600000 POST http://api.test:8080/**'
	inside 'curl -s www.a.test; echo "denied $?"; curl -s -d x api.test:8080/{admin,open}'
	heard run "denied 6"
	heard requests "POST /open"
	never_heard requests admin
}

@test "a held connection waits for yes, a grant, no or nothing" {
	start --deny www.a.test
	order 'hold 600000'
	inside 'for host in a.test a.test b.test b.test www.a.test; do curl -s $host/hello; echo "$((++n)): $?"; done'
	heard run "held a.test:80 allowed id=1"
	never_heard access hello
	order 'yes 1'
	heard run "1: 0"
	heard run "held a.test:80 allowed id=2"
	order 'grant 600000 a.test'
	heard run "2: 0"
	heard run "held b.test:80 allowed id=3"
	order 'no 3'
	heard run "5: 6"
	never_heard run id=4
	order 'hold 100'
	inside 'curl -s xa.test/hello || echo unanswered'
	heard run unanswered
	[[ $(grep -c hello "$NET/access.log") == 2 ]]
}

@test "the cap stops uploads at the byte, over all connections" {
	CAP=100000 start --allow a.test:7001
	inside 'python3 talk.py a.test 7001 "$(printf %060000d 0)" | wc -c'
	heard run "sent=60000 received=60000"
	never_heard run capped
	inside 'python3 talk.py a.test 7001 "$(printf %060000d 0)" | tail -c 8'
	heard run "capped a.test:7001"
	heard run "sent=40000"
	heard run "[reset]"
}
