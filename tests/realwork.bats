#!/usr/bin/env bats
# Real builds and other people's tests, under the default profile with no flag.

load common

@test "sbx builds itself inside sbx" {
	needs make cc
	cp -r "$SOURCE"/. .
	run -0 sbx make -s -j2 CFLAGS=-O0
	run -0 ./sbx echo built
	[ "$output" = built ]
}

@test "npm test works with a toolchain in the home, and npm's cache stays warm" {
	needs node npm
	mkdir -p ~/tools/node/{bin,lib} dependency
	ln -s "$(command -v node)" ~/tools/node/lib/node
	ln -s ../lib/node ~/tools/node/bin/node
	export PATH=~/tools/node/bin:$PATH
	echo '{"name": "dependency", "version": "1.0.0"}' >dependency/package.json
	echo 'module.exports = 42' >dependency/index.js
	printf %s '{"scripts": {"test": "command -v node && node -p \"require(\\\"dependency\\\")\""}}' >package.json
	run -0 sbx -c 'npm pack ./dependency && npm install --offline --no-audit ./dependency-1.0.0.tgz'
	rm -r node_modules dependency-1.0.0.tgz
	run -0 sbx -c 'npm ci --offline --no-audit && npm test'
	says "$HOME/tools/node/bin/node"
	[ "${lines[-2]}" = 42 ]
}

@test "cargo builds offline from what was fetched outside" {
	needs cargo
	cargo -q new --lib "$OUTSIDE/answer"
	echo 'pub const ANSWER: i32 = 42;' >"$OUTSIDE/answer/src/lib.rs"
	git -C "$OUTSIDE/answer" add -A
	git -C "$OUTSIDE/answer" commit -q -m first
	cargo -q init
	echo "answer = { git = \"file://$OUTSIDE/answer\" }" >>Cargo.toml
	echo 'fn main() { println!("{}", answer::ANSWER); }' >src/main.rs
	cargo -q fetch
	run -0 sbx cargo -q run --offline
	[ "$output" = 42 ]
}

@test "pip finds a writable cache, warm the second time" {
	python3 -m pip --version || skip 'pip is not installed'
	run -0 sbx python3 -m pip cache dir
	[ "$output" = "$HOME/.cache/pip" ]
	sbx -c "mkdir -p $output/wheels/a && touch $output/wheels/a/kept-1.0-py3-none-any.whl"
	run -0 sbx python3 -m pip cache list
	says kept-1.0
}
