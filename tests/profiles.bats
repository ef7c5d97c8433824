#!/usr/bin/env bats
# The profile language, its layers, and trust.
# shellcheck disable=SC2016

load common

FIXTURES=$BATS_TEST_DIRNAME/fixtures

user_file() {
	mkdir -p "$(dirname ~/.config/sbx/"$1")"
	printf '%b' "$2" >~/.config/sbx/"$1"
}

# The settings that a profile gives, without their origins.
meaning() {
	sbx explain --json -p "$1" | python3 -c '
import json, sys
for line in json.load(sys.stdin)["settings"]:
    if "built-in" not in line["file"]:
        print(line["section"], line["key"], line["value"])'
}

# refuses TEXT LINE MESSAGE
refuses() {
	printf '%b' "$1" >"$OUTSIDE/p.ini"
	run -125 sbx -p "$OUTSIDE/p.ini" touch ran
	says "$OUTSIDE/p.ini:$2: "
	says "$3"
	[ ! -e ran ]
}

@test "version 1 of the language is read" {
	run -0 sbx -p "$FIXTURES/profile-1.ini"
	[ "$output" = $'one\ntwo' ]
	run -0 meaning "$FIXTURES/profile-1.ini"
	says "fs hide $WORK/**/*.pem"
	says 'env pass MYAPP_*'
}

@test "ordinary variants read as the clean form" {
	local clean edit
	clean=$(meaning "$FIXTURES/profile-1.ini")
	for edit in 's/$/\r/' '1s/^/\xef\xbb\xbf/' 's/^/ \t/' 's/$/  /' 's/^[a-z[][a-z]*/\U&/' 's/ = /=/' \
		's/= \([^;]*\)$/= "\1"/' "s/= \([^;]*\)\$/= '\1'/" '/^command/!s/$/ # note/' 's/\[\(.*\)\]/[ \1 ]/'; do
		sed "$edit" "$FIXTURES/profile-1.ini" >variant.ini
		[ "$(meaning variant.ini)" = "$clean" ]
	done
}

@test "a line that starts like the one before keeps its own key and section" {
	printf '%s\n' '[fs]' 'guard = a' 'guard = b # note' 'guard-folder = c' 'guard:d' 'guard:e=f' >p.ini
	run -0 meaning ./p.ini
	[ "$output" = "$(printf 'fs %s %s\n' guard "$WORK/a" guard "$WORK/b" guard-folder "$WORK/c" \
		guard "$WORK/d" guard "$WORK/e=f")" ]
	refuses '[fs]\nhide = a\n[env]\nhide = b\n' 4 "the key 'hide' belongs under [fs]"
	refuses '[fs]\nhide = a\nhide =\n' 3 'the value is empty'
}

@test "no long line or comment is split or cut" {
	local long
	long=$(printf 'x%.0s' {1..5000})
	for width in 196 197 198 199 200 4095; do
		printf '[fs]\n#%s%s\n' "${long:0:width}" "read = $OUTSIDE" >p.ini
		[ -z "$(meaning p.ini)" ]
	done
	printf '[env]\nset = LONG=%s\n' "$long" >p.ini
	[ "$(sbx -p p.ini printenv LONG)" = "$long" ]
}

@test "every error names its file, line and fix" {
	refuses '[fs]\n\nraed = /usr\n' 3 "did you mean 'read'"
	refuses '# c\n[nett]\n' 2 'did you mean [net]'
	refuses '[env]\nread = /usr\n' 2 'belongs under [fs]'
	refuses 'colour = red\n' 1 'outside any section'
	refuses '[fs\n' 1 'not a section'
	refuses '[fs]\nread /usr\n' 2 'write key = value'
	refuses '[fs]\nread =\n' 2 'the value is empty'
	refuses '[fs]\nworkspace = maybe\n' 2 'use write'
	refuses '[fs]\nread = /no/such\n' 2 'No such file'
	refuses '[fs]\nread = ${UNSET}/x\n' 2 'UNSET is not set'
	refuses '[fs]\nhide = $HOME/x\n' 2 'write a variable as ${NAME}'
	refuses '[fs]\nhide = a, b\n' 2 'one path to a line'
	refuses '[fs]\nhide = \xe2\x80\x9ca\xe2\x80\x9d\n' 2 'curly quote'
	refuses '[env]\nset = NAME\n' 2 'write NAME=VALUE'
	refuses '[profile]\nversion = 2\nfuture = yes\n' 2 'upgrade sbx'
	refuses '[profile]\nextends = defualt\n' 2 "did you mean 'default'"
	refuses '[profile]\nextends = ./p.ini\n' 2 'in a loop'
	refuses '[fs]\n\x00\x01' 2 'not text'
	refuses '\xff\xfe[\x00' 1 'UTF-16'
}

@test "a profile that cannot be read stops the run" {
	run -125 sbx -p ./missing.ini true
	says 'no profile file'
	mkdir dir.ini
	run -125 sbx -p dir.ini true
	says 'Is a directory'
	head -c 2000000 /dev/zero | tr '\0' '#' >big.ini
	run -125 sbx -p big.ini true
	says 'larger than 1 MiB'
	mkfifo .sbx.ini
	run -125 sbx true
	says 'not a regular file'
	rm .sbx.ini
	ln -s nowhere .sbx.ini
	run -125 sbx true
	run -0 sbx --no-project-profile true
}

@test "bad flags are errors that name the fix" {
	run -125 sbx --raed /usr true
	says "did you mean '--read'"
	run -125 sbx --read
	says 'needs a value'
	run -125 sbx --set read=/usr true
	says SECTION.KEY=VALUE
	run -125 sbx --set fs.raed=/usr true
	says "did you mean 'read'"
	run -0 sbx --hide typo true
	says 'nothing is hidden'
}

@test "later layers add to lists and replace single values" {
	user_file config.ini '[env]\nset = A=user\nset = B=user\nset = C=user\nset = D=user\n'
	user_file profiles/base.ini '[env]\nset = C=base\nset = E=base\n'
	user_file profiles/named.ini '[env]\nset = C=named\nset = D=named\n[profile]\nextends = base\n'
	printf '[env]\nset = B=project\nset = C=project\n' >.sbx.ini
	sbx trust
	run -0 sbx --env D=flag -p named,base -c 'echo $A $B $C $D $E'
	[ "$output" = 'user project named flag base' ]
}

@test "paths in a profile start at the workspace, and in a flag at the current directory" {
	new_repo
	mkdir sub
	touch key sub/key
	cd sub
	run -0 sbx --hide key cat ../key
	run -1 sbx --hide key cat key
	run -1 sbx --set fs.hide=key cat ../key
}

@test "a profile can come from a pipe" {
	run -0 sbx -p <(printf '[env]\nset = A = "b # c"\n') printenv A
	[ "$output" = 'b # c' ]
}

@test "a .sbx.ini that only tightens applies at once" {
	touch key
	printf '[fs]\nhide = key\nworkspace = read\n[net]\nmode = none\n' >.sbx.ini
	run -1 sbx cat key
	says 'Permission denied'
}

@test "any other needs trust" {
	user_file config.ini '[net]\nmode = none\n'
	local line lines_asking=("[fs]\nread = $OUTSIDE" '[fs]\nunhide = .env' '[fs]\nhide = ${HOME}'
		'[net]\nmode = allowlist' '[env]\npass = TOKEN' '[profile]\ncommand = true' '[profile]\nextends = default')
	for line in "${lines_asking[@]}"; do
		printf '%b\n' "$line" >.sbx.ini
		run -125 sbx touch ran
		says "${line#*\\n}  (.sbx.ini:2)"
		says "sbx trust --digest $(sha256sum <.sbx.ini | cut -c1-64)"
		[ ! -e ran ]
	done
}

@test "trust is pinned to the content, shared by worktrees, and can be revoked" {
	new_repo
	printf '[profile]\nextends = more.ini\n' >.sbx.ini
	cp "$FIXTURES/trusted.ini" more.ini
	git add -A
	git commit -q -m profile
	run -125 sbx trust --digest 0000
	says 'has changed'
	run -0 sbx trust
	says 'set = TRUSTED=yes'
	run -0 sbx printenv TRUSTED
	run -1 sbx touch more.ini
	says 'Read-only'

	git clone -q . ../clone
	run -125 sbx --workspace ../clone true
	git worktree add -q ../linked
	cd ../linked
	run -0 sbx true
	echo 'pass = TOKEN' >>more.ini
	run -125 sbx true
	git checkout -q more.ini
	sbx trust --revoke
	run -125 sbx true
}

@test "version 1 of the trust record is read" {
	echo '# other' >.sbx.ini
	sbx trust
	cp "$FIXTURES/trusted.ini" .sbx.ini
	run -125 sbx true
	local record=(~/.local/state/sbx/trust/*)
	cp "$FIXTURES/trust-1" "${record[0]}"
	run -0 sbx printenv TRUSTED
	sed -i 's/trust 1/trust 2/' "${record[0]}"
	run -125 sbx true
	says 'newer sbx'
}

@test "a .sbx.ini written from inside gives the next run nothing" {
	echo fake-secret >"$OUTSIDE/key"
	run sbx --set fs.unprotect=.sbx.ini -c "printf '[fs]\nread = $OUTSIDE\n' >.sbx.ini; sbx trust"
	run -125 sbx cat "$OUTSIDE/key"
	says 'is not trusted'
	sbx trust
	run -0 sbx cat "$OUTSIDE/key"
	run -2 sbx --set fs.unprotect=.sbx.ini -c 'echo >>.sbx.ini'
}

@test "a line means the same wherever inih's limits cut it" {
	local pad line
	printf -v pad '%220s' ''
	for line in 'set = A=b' "set$pad= A=b" "set =${pad}A=b" 'set: A=b ; c' "set = A=b #$pad""set = A=c"; do
		printf '[env]\n%s\n' "$line" >p.ini
		[ "$(sbx -p ./p.ini printenv A)" = b ]
	done
	for line in 'set #x = A=b' 'set ;x = A=b' "set${pad}x = A=b"; do
		printf '[env]\n%s\n' "$line" >p.ini
		run -125 sbx -p ./p.ini true
		says 'p.ini:2:'
		says 'is not a setting'
	done
}

@test "a profile that is linked into dotfiles cannot be changed by a run that does not use it" {
	local profiles=~/.config/sbx/profiles
	local attempt='for f in kept/mine.ini notes; do echo "write = /" >>$f; done; mv kept moved'
	mkdir -p kept "$profiles"
	echo '[fs]' >kept/mine.ini
	ln -s "$PWD/kept/mine.ini" "$profiles"
	run -1 sbx -c "$attempt"
	says 'Read-only file system'
	[[ $(grep -rl 'write = /' .) == ./notes ]]

	rm -r notes "$profiles"
	ln -s "$PWD/kept" "$profiles"
	run -1 sbx -c "echo '[fs]' >kept/new.ini; $attempt"
	[[ $(grep -rl 'write = /' .) == ./notes && ! -e kept/new.ini ]]
	run -0 sbx -p mine true
}
