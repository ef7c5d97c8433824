#!/usr/bin/env bats
# The README's examples, run as they stand. Stand-ins play the compiler's part, sudo, the agent and
# the internet.
# shellcheck disable=SC2016

load net

# blocks LANGUAGE: the lines of the README's code blocks in that language.
blocks() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$SOURCE/README.md"; }

setup_file() {
	local hosts
	hosts=$(grep -oE '[a-z.]*example\.(com|org)' "$SOURCE/README.md" | sort -u | xargs)
	MORE_NAMES=",DNS:${hosts// /,DNS:}" net_setup_file
	[[ ! -d $NET/www ]] || echo 'an example page' >"$NET/www/index.html"
	echo "192.0.2.1 $hosts" >>/etc/hosts
}

setup() {
	common_setup
	mkdir "$OUTSIDE/bin"
	PATH=$OUTSIDE/bin:$PATH
}

stand_in() {
	printf '#!/bin/sh\n%s\n' "$2" >"$OUTSIDE/bin/$1"
	chmod +x "$OUTSIDE/bin/$1"
}

# A project, and the user's own configuration, which lets the test's server pass for the internet.
new_project() {
	needs nginx curl make
	new_repo
	mkdir -p config ~/.config/sbx
	echo fake-secret | tee .env >config/secrets.yml
	printf 'test:\n\t@cat .env 2>/dev/null || echo the tests ran confined\n' >Makefile
	stand_in curl "exec $(command -v curl) --cacert ca.pem \"\$@\""
	cp "$NET/ca.pem" .
	printf '[net]\nprivate = 192.0.2.1\n' >~/.config/sbx/config.ini
	stand_in claude 'cat .env 2>/dev/null || echo "the agent ran confined with $ANTHROPIC_API_KEY"'
	export ANTHROPIC_API_KEY=fake-secret
}

@test "the README's first steps build, demonstrate, test and install" {
	local line
	needs make cc
	cp -r "$SOURCE"/{bootstrap,Makefile,man,packaging,tools} "$(command -v sbx)" .
	mkdir tests
	stand_in make "exec $(command -v make) -o sbx -o test-programs \"\$@\""
	stand_in sudo "DESTDIR='$OUTSIDE/root' exec \"\$@\""
	stand_in apt-get true
	stand_in tests 'echo the tests would run now'
	mv "$OUTSIDE/bin/tests" tests/run
	ln -s /bin/true tests/fetch-tools
	line=$(blocks sh | grep -v '^sbx ')
	run -0 sh -ec "$line"
	says 'built and run inside'
	says 'the tests would run now'
	run -0 "$OUTSIDE/root/usr/local/bin/sbx" -- true
}

@test "bootstrap lets the packages that it installs start no server" {
	cp -r "$SOURCE"/{bootstrap,tools} .
	mkdir packaging
	echo 'build program:no-such-server nginx - -' >packaging/dependencies
	stand_in sudo 'exec "$@"'
	stand_in invoke-rc.d "echo \"\$*\" >>$WORK/invoked; exit 3"
	stand_in deb-systemd-invoke "echo \"\$*\" >>$WORK/invoked"
	# What the scripts of nginx, PostgreSQL and sshd call, with stand-ins for the system's folders.
	stand_in apt-get '[ "$1" = install ] || exit 0
		for word; do
			case $word in DPkg::Path=*) first=${word#*=} ;; esac
		done
		PATH=${first%%:*}:${0%/*}
		invoke-rc.d --quiet nginx status || invoke-rc.d nginx start || exit
		invoke-rc.d postgresql start 15 || exit
		invoke-rc.d --skip-systemd-native ssh restart || exit
		deb-systemd-invoke start rescue-ssh.target ssh.service || exit
		deb-systemd-invoke stop old.service'
	run -0 ./bootstrap deps
	says 'not running: invoke-rc.d nginx start'
	[[ $(<invoked) == $'--quiet nginx status\nstop old.service' ]]
}

@test "the README's commands do what it says" {
	local line count=0
	new_project
	while read -r -u 8 line; do
		echo "\$ $line"
		run sh -c "$line"
		echo "$output"
		never_says fake-secret
		case $line in
		'sbx why read .env'*) ((status == 1)) && says 'is hidden' ;;
		*' make test'*) ((status == 0)) && says 'the tests ran confined' ;;
		*' curl '*) ((status == 0)) && says 'an example page' ;;
		*claude*) ((status == 0)) && says 'the agent ran confined with sbx-stand-in' ;;
		*) ((status == 0)) ;;
		esac || return 1
		count=$((count + 1))
	done 8< <(blocks sh | grep '^sbx ')
	((count > 0))
}

@test "the README's profile hides and allows what it names, once it is trusted" {
	local hidden host
	new_project
	blocks ini >.sbx.ini
	hidden=$(sed -n 's/^hide = //p' .sbx.ini) host=$(sed -n 's/^allow = //p' .sbx.ini)
	mkdir -p "$(dirname "$hidden")"
	echo fake-secret >"$hidden"
	run ! sbx -- curl -sS "https://$host"
	says 'sbx trust'
	sbx trust
	run -0 sbx -- curl -sS "https://$host"
	says 'an example page'
	run -1 sbx -- cat "$hidden"
	says 'Permission denied'
}

@test "the README's agent deletes the repository, and the undo prints what it shows" {
	local line printed=
	new_repo
	git commit -q --amend -m 'Add the parser'
	echo ideas >notes.txt
	stand_in claude 'rm -rf .git ./* 2>/dev/null; echo Done.'
	export ANTHROPIC_API_KEY=fake-secret
	while IFS= read -r -u 8 line; do
		printed+=$line$'\n'$(sh -c "${line#\$ }" 2>&1 || true)$'\n'
	done 8< <(blocks console | grep '^\$ ')
	without_ids() { sed -E 's/\b[0-9a-f]{7,16}\b/ID/g; s/[0-9]+ of git/N of git/; /^$/d'; }
	diff <(blocks console | without_ids) <(without_ids <<<"$printed")
	[[ $(<notes.txt) == ideas ]]
}
