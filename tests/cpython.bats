#!/usr/bin/env bats
# CPython's own tests give the same results inside and outside, but for the refusals in sbx(1).
# They take many minutes, so by default only the quicker modules run; CPYTHON=all runs the rest.

load common

# Each test's name and outcome, one to a line.
outcomes() {
	python3 -c '
import sys, xml.etree.ElementTree as tree
for case in tree.parse(sys.argv[1]).iter("testcase"):
    kinds = {child.tag for child in case} & {"skipped", "failure", "error"}
    print(case.get("name"), *sorted(kinds) or ["passed"])' "$1" | sort -u
}

compare() {
	local module=$1 intended=${2:-^$}
	python3 -c 'import test.test_os' 2>/dev/null || skip "CPython's tests are not installed"
	((EUID != 0)) || skip "outside, root has capabilities that the sandbox takes away"
	python3 -m test --junit-xml outside.xml "test_$module" >outside.log 2>&1 3>&- || true
	sbx python3 -m test --junit-xml inside.xml "test_$module" >inside.log 2>&1 3>&- || true
	outcomes outside.xml >outside
	outcomes inside.xml >inside
	[ "$(grep -c 'passed$' inside)" -gt 3 ]
	run -1 grep -E -v "$intended" <(comm -3 outside inside)
}

slow() {
	[[ ${CPYTHON:-} == all ]] || skip 'slow; set CPYTHON=all'
}

@test "os" { compare os; }
@test "pty" { compare pty; }
@test "tempfile" { compare tempfile; }
@test "shutil" { compare shutil; }
@test "socket" { slow && compare socket; }
@test "signal" { slow && compare signal; }
@test "subprocess" { slow && compare subprocess; }
@test "asyncio" { slow && compare asyncio; }
@test "multiprocessing" { slow && compare multiprocessing_fork; }
