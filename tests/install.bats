#!/usr/bin/env bats
# Installing, the source archive and the shells' completions. packaging/check covers the package.
# shellcheck disable=SC2016,SC2030,SC2031

load common

setup() {
	common_setup
	needs make
	PREFIX=$OUTSIDE/prefix
	mkdir tree
	cp -r "$SOURCE"/{Makefile,man,packaging} "$(command -v sbx)" tree
}

# The executable is the one under test, and is not built again.
mk() { make -s -C "$WORK/tree" -o sbx PREFIX="$PREFIX" "$@"; }

files_in() { (cd "$1" && find . -type f -printf '%P %m\n' | sort); }

@test "install writes below DESTDIR alone, whatever the umask, and uninstall undoes it" {
	umask 077
	mk install DESTDIR="$OUTSIDE/a stage"
	[ ! -e "$PREFIX" ]
	diff - <(files_in "$OUTSIDE/a stage$PREFIX") <<-EOF
		bin/sbx 755
		share/bash-completion/completions/sbx 644
		share/fish/vendor_completions.d/sbx.fish 644
		share/man/man1/sbx.1 644
		share/man/man5/sbx-profile.5 644
		share/sbx/apparmor 644
		share/zsh/site-functions/_sbx 644
	EOF
	run -1 grep -rIE '@[A-Z]+@|a stage' "$OUTSIDE"
	cmp "$SOURCE/man/sbx.1" "$OUTSIDE/a stage$PREFIX/share/man/man1/sbx.1"
	mk uninstall DESTDIR="$OUTSIDE/a stage"
	[ -z "$(files_in "$OUTSIDE")" ]
}

@test "another program called sbx is left alone, and another name works" {
	mkdir -p "$PREFIX/bin"
	echo theirs >"$PREFIX/bin/sbx"
	for target in install uninstall; do
		run -2 mk $target
		says 'is another program; choose a name'
	done
	run -2 mk install PROGRAM=../box
	says 'PROGRAM must be'

	mk install PROGRAM=box
	mk install PROGRAM=box
	"$PREFIX/bin/box" touch ran
	[ -e ran ]
	grep -qx '.Nm box' "$PREFIX/share/man/man1/box.1"
	grep -q '^.Xr box-profile 5' "$PREFIX/share/man/man1/box.1"
	grep -qx '#compdef box' "$PREFIX/share/zsh/site-functions/_box"
	mk uninstall PROGRAM=box
	[[ $(files_in "$PREFIX") == 'bin/sbx '??? && $(<"$PREFIX/bin/sbx") == theirs ]]
}

@test "the installed AppArmor profile is the one that doctor prints" {
	mk install PROGRAM=box
	"$PREFIX/bin/box" doctor --apparmor | cmp - "$PREFIX/share/box/apparmor"
	grep -qF "\"$PREFIX/bin/box\"" "$PREFIX/share/box/apparmor"
}

@test "dist holds what git tracks, and gives the same bytes every time" {
	cd tree
	rm sbx
	git init -q
	git add .
	git commit -qm all
	echo TOKEN=fake >.env
	archive=$(mk dist)
	diff <(git ls-files) <(tar -tf "$archive" | cut -d/ -f2-)
	mv "$archive" "$WORK/first"
	touch -d '1 day ago' Makefile
	mk dist
	cmp "$archive" "$WORK/first"

	tar -xf "$archive" -C "$OUTSIDE"
	make -s -C "$OUTSIDE"/sbx-* dist
	cmp "$OUTSIDE"/sbx-*/"$archive" "$WORK/first"
}

offered() { sbx --complete "$@" | sed 1d | cut -f1; }

@test "every subcommand and option in the help is completed, and no other" {
	local command commands
	commands=$(sbx --help | sed -n '/^Subcommands/,/^$/s/^  \([a-z]*\) .*/\1/p')
	[[ $commands == *explain* && $commands == "$(offered '')" ]]
	for command in $commands; do
		diff <(sbx "$command" --help | grep -oP '^ +(-., )?\K--[a-z-]+' | sort) \
			<(offered "$command" - | sort)
	done
}

@test "completion follows the line to values, verbs and the command" {
	local row words
	while IFS='|' read -r row expected; do
		read -r -a words <<<"$row"
		run -0 sbx --complete "${words[@]/#_/}"
		output=$(cut -f1 <<<"$output" | xargs)
		[[ $output == "$expected" ]] || { echo "for: $row" && false; }
	done <<-'EOF'
		--read _|files
		--read=/e|files
		--workspace _|directories
		--allow _|none
		--allow explain _|command 3
		-q make --re|command 2
		-- -|command 2
		run -pdefault _|command 3
		-p default,pre-c|none default,pre-commit
		--profile=defa|none --profile=default
		-p ./|files
		--set fs.unh|none fs.unhide=
		--set secret.KEY.hea|none secret.KEY.header=
		--set fs.read=|files
		why -q re|none read request
		why read _|files
		hook _|none install uninstall
		profiles defa|none default
		worktree a _|command 3
		doctor _|none
		--no-such-option --hel|none --help
	EOF
}

@test "a profile whose name a shell would act on is not offered" {
	mkdir -p ~/.config/sbx/profiles
	cd ~/.config/sbx/profiles
	touch my-own.ini 'my$(touch x).ini' $'my\nline.ini'
	[ "$(offered -p my)" = my-own ]
}

# completes TYPED EXPECTED: at the prompt of $PROMPTER, a tab after TYPED gives EXPECTED.
completes() {
	printf '%s\tEND\001echo >line \nexit\n' "$1" |
		TERM=xterm timeout 100 script -qec "$PROMPTER" /dev/null
	[[ $(<line) == "$2" ]] || { echo "'$1' became '$(<line)'" && false; }
}

check_completions() {
	mkdir some-folder
	touch some-file
	completes 'box expl' 'box explain END'
	completes 'box --no-proj' 'box --no-project-profile END'
	completes 'box --set fs.unh' 'box --set fs.unhide=END'
	completes 'box --profile=default,pre-c' 'box --profile=default,pre-commit END'
	completes 'box --read=some-fi' 'box --read=some-file END'
	completes 'box --workspace some' 'box --workspace some-folder/END'
	completes 'box --allow a:1 -- sha512s' 'box --allow a:1 -- sha512sum END'
	completes 'box cat some-fi' 'box cat some-file END'
}

install_box() {
	mk install PROGRAM=box
	PATH=$PREFIX/bin:$PATH
}

@test "bash completes" {
	needs script
	install_box
	echo ". $PREFIX/share/bash-completion/completions/box" >~/.bashrc
	PROMPTER='bash --rcfile ~/.bashrc' check_completions
}

@test "bash hands the command over to bash-completion" {
	needs script
	[[ -e /usr/share/bash-completion/bash_completion ]] || skip 'bash-completion is not installed'
	install_box
	export XDG_DATA_DIRS=$PREFIX/share:/usr/share PROMPTER='bash --rcfile ~/.bashrc'
	echo '. /usr/share/bash-completion/bash_completion' >~/.bashrc
	completes 'box --env A=1 git cherry-p' 'box --env A=1 git cherry-pick END'
}

@test "zsh completes" {
	needs script zsh
	install_box
	echo "fpath+=($PREFIX/share/zsh/site-functions); bindkey -e; autoload compinit; compinit -u" >~/.zshrc
	PROMPTER=zsh check_completions
}

@test "fish completes" {
	needs fish
	install_box
	export XDG_DATA_DIRS=$PREFIX/share:/usr/share
	# fish shows what it would offer, so no terminal is needed.
	completes() {
		local got
		got=$(fish -c 'complete -C $argv[1]' -- "$1" | head -n 1 | cut -f1)
		[[ $2 == *" ${got}END" || $2 == *" $got END" ]] || { echo "'$1' gave '$got'" && false; }
	}
	check_completions
}
