#!/usr/bin/env bats
# sbx worktree: a worktree and a branch for each agent.
# shellcheck disable=SC2016 # scripts are expanded inside the sandbox

load common
load worktree

@test "a worktree is real, beside the repository, on its own branch, and reused" {
	run -0 sbx worktree fix -- sh -c 'pwd; git branch --show-current; cat file; touch note'
	says "created the worktree ~/src/app.worktrees/fix, on the branch sbx/fix"
	says "$TREES/fix"$'\nsbx/fix\none'
	git worktree list --porcelain | grep -qx "worktree $TREES/fix"
	run -0 sbx worktree fix -- git status --porcelain
	[[ $output == '?? note' ]]
	[[ -z $(git status --porcelain) ]]
	run -42 sbx worktree fix -c 'exit 42'
	sound
}

@test "commit, amend, stash, reset, rebase and cherry-pick work and print no errors" {
	agent a :
	git switch -qc side && echo side >side && git add side && git commit -qm side
	git switch -q main && echo two >file && git commit -qam two
	run -0 agent a 'echo a >a; git add a; git commit -qm a; git commit -q --amend -m amended
		echo x >>a; git stash -q; git stash pop -q; git commit -qam dropped
		git reset -q --hard HEAD~; git rebase -q main; git cherry-pick side >/dev/null
		git gc -q'
	[[ -z $output ]]
	[[ $(git log --format=%s sbx/a) == $'side\namended\ntwo\none' ]]
	[[ -z $(git -C "$TREES/a" status --porcelain) ]]
	[[ -z $(find .git -name '*.keep' -o -name '*.lock') ]]
	sound
}

@test "the host sees a commit while the run goes on, and the run sees the host's" {
	hold a 'git commit -q --allow-empty -m live' \
		'for i in $(seq 1000); do git log main | grep -q newer && exit; sleep 0.02; done; false'
	eventually subject_is sbx/a live
	git commit -q --allow-empty -m newer
	release
}

# bats test_tags=reftable
@test "in the reftable format too, each side sees the other's commits" {
	mkdir ../tables && cd ../tables
	GIT_DEFAULT_REF_FORMAT=reftable new_repo
	[[ -d .git/reftable ]] || skip 'this git has no reftable format'
	hold a 'git commit -q --allow-empty -m live' \
		'for i in $(seq 1000); do git log main | grep -q newer && exit; sleep 0.02; done; false'
	eventually subject_is sbx/a live
	git commit -q --allow-empty -m newer
	release
	sound
	echo mine >../tables.worktrees/a/file && rm -r .git/worktrees
	agent a 'grep -qx mine file'
	sbx worktree --remove a --force
}

@test "what is staged inside is staged outside, and the other way round" {
	agent a 'echo new >staged; git add staged; echo new >loose'
	[[ $(git -C "$TREES/a" status --porcelain) == $'A  staged\n?? loose' ]]
	sound
	git -C "$TREES/a" add loose
	run -0 agent a 'git status --porcelain'
	[[ $output == $'A  loose\nA  staged' ]]
}

@test "a split index outside is readable inside" {
	git config core.splitIndex true
	agent a :
	(cd "$TREES/a" && touch new && git add new && git commit -qm new)
	run -0 agent a 'git status --porcelain; git ls-files'
	[[ $output == $'file\nnew' ]]
}

@test "a stash and a rebase in conflict last from one run to the next" {
	agent a 'echo mine >file; git commit -qam mine; echo later >file; git stash -q'
	echo theirs >file && git commit -qam theirs
	run -1 agent a 'git rebase main'
	sound
	agent a 'git status --porcelain | grep -x "UU file"; echo mine >file; git add file
		GIT_EDITOR=true git rebase --continue; git stash pop'
	[[ $(git log --format=%s sbx/a) == $'mine\ntheirs\none' && $(cat "$TREES/a/file") == later ]]
	[[ -z $(git for-each-ref refs/sbx) ]]
}

@test "a commit made outside in the worktree is picked up, between runs and during one" {
	commit_in a first
	(cd "$TREES/a" && echo 1 >between && git add between && git commit -qm between)
	hold a '[ -z "$(git status --porcelain)" ]' \
		'for i in $(seq 1000); do git ls-files | grep -q during && break; sleep 0.02; done
		git commit -q --allow-empty -m last'
	(cd "$TREES/a" && echo 1 >during && git add during && git commit -qm during)
	release
	[[ $(git log --format=%s sbx/a) == $'last\nduring\nbetween\nfirst\none' ]]
	[[ -z $(git -C "$TREES/a" status --porcelain) ]]
}

@test "when both sides move the branch, neither side's commit is lost" {
	hold a : "$PLAIN_GIT"' commit -q --allow-empty -m inside; touch "'"$OUTSIDE"'/done"'
	kill -STOP "$(monitor_of "$HELD")"
	git -C "$TREES/a" commit -q --allow-empty -m outside
	touch "$OUTSIDE/go"
	eventually test -e "$OUTSIDE/done"
	kill -CONT "$(monitor_of "$HELD")"
	release
	grep -q 'sbx/a was also changed outside, so the commits made inside are at refs/sbx/a/diverged/' \
		"$OUTSIDE/errors"
	subject_is sbx/a outside
	subject_is "$(git for-each-ref --format='%(refname)' refs/sbx/a/diverged)" inside
	run -0 agent a 'git log -1 --format=%s'
	[[ $output == outside ]]
}

@test "--from starts the branch elsewhere, and never moves one that exists" {
	git commit -q --allow-empty -m two
	run -0 sbx worktree old -q --from HEAD~ -- git log --format=%s
	[[ $output == one ]]
	sbx worktree old --from HEAD~ -- true
	run -125 sbx worktree old --from main -- true
	says "the branch sbx/old exists and does not contain 'main'"
	run -125 sbx worktree new --from=--all -- true
	says "'--all' is not a commit"
	[[ ! -e $TREES/new ]]
}

@test "bad names, taken paths and missing repositories are refused, and nothing is made" {
	for name in ../x a/b .hidden 'a b' x.lock a..b ''; do
		run -125 sbx worktree "$name" -- true
		says 'cannot name a worktree'
	done
	mkdir -p "$TREES/taken" && echo mine >"$TREES/taken/file"
	run -125 sbx worktree taken -- true
	says 'is not a worktree of this repository'
	run -125 sbx worktree --remove taken --force
	[[ $(cat "$TREES/taken/file") == mine ]]
	ln -s "$OUTSIDE" "$TREES/link"
	run -125 sbx worktree link -- true
	says 'passes through a symlink'
	[[ -z $(git branch --list 'sbx/*') && -z $(ls -A "$OUTSIDE") ]]
	git switch -qc sbx/used
	run -125 sbx worktree used -- true
	says "the branch sbx/used is checked out in '$WORK'"
	cd "$OUTSIDE"
	run -125 sbx worktree a -- true
	says 'is not in a git repository'
	git init -q .
	run -125 sbx worktree a -- true
	says 'there is no commit to start'
}

@test "an agent cannot read or change another checkout, or the shared git directory" {
	commit_in b theirs
	agent a 'cat file >/dev/null; touch mine'
	for path in "$WORK/file" "$TREES/b/file" "$WORK/.git/config" "$WORK/.git/worktrees/sbx-b/HEAD"; do
		[[ -e $path ]]
		run -1 agent a "cat $path"
		says 'No such file'
	done
	for path in "$WORK/new" "$TREES/new" "$WORK/.git/objects/new" "$WORK/.git/hooks/new" .git; do
		run -1 agent a "touch $path"
		says 'Read-only file system'
	done
	run -0 agent a 'git show sbx/b:theirs'
}

@test "an agent moves no branch but its own, and its other work is kept aside" {
	commit_in b theirs
	git tag v1
	before=$(git for-each-ref refs/heads/main refs/heads/sbx/b refs/tags)
	run -0 agent a 'git commit -q --allow-empty -m mine; git branch -f main; git tag -f v1
		git branch -D sbx/b; git switch -qc feature; git commit -q --allow-empty -m feature'
	says "the branch 'feature' changed only inside; it is kept as refs/sbx/a/heads/feature"
	[[ $(git for-each-ref refs/heads/main refs/heads/sbx/b refs/tags) == "$before" ]]
	subject_is sbx/a mine
	subject_is refs/sbx/a/heads/feature feature
	run ! git rev-parse -q --verify refs/heads/feature
}

@test "each agent has a stash of its own" {
	echo host >file && git stash -q
	agent b 'echo b >file; git stash -q'
	run -0 agent a 'git stash list; git stash clear'
	[[ -z $output ]]
	agent b 'git stash pop -q; grep -qx b file'
	git stash pop -q
	[[ $(cat file) == host ]]
}

@test "history survives an agent that deletes all it can reach" {
	commit_in a earlier
	hold a 'echo m >merged; git add merged; git commit -qm merged' \
		'git commit -q --allow-empty -m doomed; d=$(git rev-parse --git-dir)
		rm -rf '"$WORK"' "$d" ./* 2>/dev/null || true; [ ! -e "$d/HEAD" ]'
	eventually subject_is sbx/a merged
	git merge -q sbx/a
	release
	sound
	[[ $(git log --format=%s) == $'merged\nearlier\none' && $(git show HEAD:merged) == m ]]
	agent a 'git reset -q --hard; test -e merged; git commit -q --allow-empty -m again'
	subject_is sbx/a again
}

@test "commits that an agent rewinds stay in the host's reflog, through git gc" {
	commit_in a precious
	commit=$(git rev-parse sbx/a)
	agent a 'git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now'
	git gc -q --prune=now
	subject_is sbx/a one
	[[ $(git show "$commit:precious") == precious ]]
}

@test "a malformed commit is refused, and can be mended in the next run" {
	run -125 agent a 'tree=$(printf "040000 tree %s\t.git\n" $(git rev-parse HEAD:) | git mktree)
		git update-ref HEAD $(git commit-tree -p HEAD -m bad $tree)'
	says 'have not reached the repository'
	says hasDotgit
	subject_is sbx/a one
	sound
	agent a 'git reset -q --soft HEAD~; git commit -q --allow-empty -m good'
	subject_is sbx/a good
}

@test "a commit arrives from a pack of any name, as git maintenance writes them" {
	run -0 agent a 'dir=$(git rev-parse --git-dir); commit=$(git commit-tree -p HEAD -m packed "HEAD^{tree}")
		echo $commit | git pack-objects -q $dir/objects/pack/loose >/dev/null
		git prune-packed; git reset -q $commit'
	subject_is sbx/a packed
	sound
}

@test "the private store cannot lead the host's git to another repository" {
	(cd "$OUTSIDE" && git init -q . && git commit -q --allow-empty -m private)
	secret=$(git -C "$OUTSIDE" rev-parse HEAD)
	run -125 agent a "cd \$(git rev-parse --git-dir); echo $OUTSIDE/.git/objects >>objects/info/alternates
		ln -s $OUTSIDE/.git/objects/${secret:0:2} objects/; mkdir -p objects/pack
		mkfifo objects/pack/pack-1.idx objects/pack/pack-1.pack; echo $secret >refs/heads/sbx/a"
	says "bad object $secret"
	run ! git cat-file -e "$secret"
	run -0 agent a 'git log --format=%s'
	says 'damaged its git directory'
	[[ ${lines[-1]} == one ]]
}

@test "symlinks and locked folders in the private directory make sbx write nothing outside" {
	echo mine >"$OUTSIDE/kept"
	agent a "cd \$(git rev-parse --git-dir); rm -r config index info objects
		ln -s $OUTSIDE/kept config; ln -s $OUTSIDE/kept index; ln -s $OUTSIDE info
		ln -s $OUTSIDE objects; chmod 0 refs"
	commit_in a after
	subject_is sbx/a after
	[[ $(ls -A "$OUTSIDE") == kept && $(cat "$OUTSIDE/kept") == mine ]]
	sbx worktree --remove a --force
	[[ -e $OUTSIDE/kept && ! -e $(private_dir a) ]]
}

@test "a symlink in the shared git directory grants nothing" {
	echo SECRET >"$OUTSIDE/key"
	agent a :
	rm -r .git/hooks
	for name in sbx-hooks hooks worktrees/sbx-a/modules; do
		ln -s "$OUTSIDE" ".git/$name"
		run -1 agent a "cat $OUTSIDE/key"
		says "$name' is a symlink, so it is left out"
		never_says SECRET
		rm ".git/$name"
	done
	ln -s "$OUTSIDE" .git/hooks
	run -0 sbx worktree a --read .git/hooks -- cat "$WORK/.git/hooks/key"
	says SECRET
	mv .git/objects "$OUTSIDE" && ln -s "$OUTSIDE/objects" .git/objects
	run -125 agent a :
	says "a symlink, at or above '$WORK/.git/objects'"
}

@test "the host's git writes through no symlink in the shared git directory" {
	mkdir "$OUTSIDE/dir" && touch "$OUTSIDE/log"
	mkdir -p .git/logs/refs/heads/sbx .git/refs/sbx/a
	refused() {
		rm -rf ".git/$1" && ln -s "$OUTSIDE/$2" ".git/$1"
		run -125 agent a "$3"
		says "git would write through a symlink, at or above '$WORK/.git/$1"
		[[ ! -s $OUTSIDE/log && -z $(ls -A "$OUTSIDE/dir") ]]
		rm ".git/$1"
	}
	commit='git commit -q --allow-empty -m m'
	refused logs/refs/heads/sbx/a log :
	agent a :
	refused objects/pack dir "$commit"
	refused logs/refs/heads/sbx/a log "$commit"
	refused worktrees/sbx-a/logs dir "$commit"
	refused refs/sbx/a/heads dir 'git branch side'
	refused worktrees/sbx-a/index log :
	agent a :
	subject_is refs/sbx/a/heads/side m
}

@test "a symlink that comes after the check leads the host's git nowhere" {
	local log=.git/logs/refs/heads/sbx/a lock=.git/refs/heads/sbx/a.lock target before
	is_waiting() { pgrep -f "update-ref .* refs/heads/sbx/a $(cat "$(private_dir a)/refs/heads/sbx/a")" >/dev/null; }
	agent a :
	echo kept | tee "$OUTSIDE/file" >.git/hooks/pre-push
	for target in "$OUTSIDE/file" "$WORK/.git/hooks/pre-push"; do
		before=$(git rev-parse sbx/a)
		touch "$lock"
		spawn agent a "git commit -q --allow-empty -m $BATS_TEST_TMPDIR" 2>"$OUTSIDE/errors"
		eventually is_waiting
		ln -sf "$target" "$log"
		rm "$lock"
		wait "$!" || true
		[[ $(<"$target") == kept && $(git rev-parse sbx/a) == "$before" ]]
		rm "$log"
		agent a :
		[[ $(git rev-parse sbx/a^) == "$before" ]]
	done
}

@test "resuming runs no git when nothing has changed, and misses no change" {
	needs strace
	gits_run() {
		strace -f -qq -e trace=execve -o "$OUTSIDE/trace" sbx worktree a -- true
		grep -c 'execve("[^"]*/git"' "$OUTSIDE/trace" || true
	}
	git update-ref refs/remotes/origin/main HEAD
	git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
	git tag -am packed v1 && git pack-refs --all
	(($(gits_run) > 0))
	agent a : && agent a :
	(($(gits_run) == 0))

	git commit -q --allow-empty -m two && git update-ref refs/remotes/origin/main HEAD
	git config alias.hello '!echo hello'
	echo outside >"$TREES/a/file" && git -C "$TREES/a" add file
	run -0 agent a 'git log -1 --format=%s origin; git hello; git show :file; git cat-file -t v1'
	[[ $output == $'two\nhello\noutside\ntag' ]]
	agent a : && agent a 'echo inside! >file; git add file'
	[[ $(git -C "$TREES/a" show :file) == 'inside!' ]]

	# Git reads this form of a ref, and never writes it.
	printf '%s  \n' "$(git rev-parse HEAD^)" >.git/refs/remotes/origin/main
	run -0 agent a 'git log -1 --format=%s origin/main'
	[[ $output == one ]]
}

@test "a small tree that stands for a huge index is refused" {
	run -0 agent a 'entry="100644 blob $(git rev-parse HEAD:file)"
		for level in 1 2 3 4 5; do
			tree=$(for n in $(seq 10); do printf "$entry\t%0700d\n" $n; done | git mktree)
			entry="040000 tree $tree"
		done
		rm "$(git rev-parse --git-dir)/index"
		git update-ref HEAD $(git commit-tree -p HEAD -m huge $tree)'
	says 'git would write a file over the limit of 256'
	[[ $(git -C "$TREES/a" ls-files) == file && -z $(find .git -name '*.lock') ]]
}

@test "the host's git has a limit on its memory" {
	agent a 'mkfifo .gitignore'
	spawn sbx worktree --list
	waiting_git() {
		git=$(tr -d ' ' <"/proc/$1/task/$1/children") && grep -qas porcelain "/proc/$git/cmdline"
	}
	eventually waiting_git $!
	limits=$(<"/proc/$git/limits")
	kill "$git"
	[[ $limits =~ Max\ data\ size\ +2147483648 ]]
}

@test "no hook, filter or monitor runs on the host, and no git from PATH" {
	mkdir "$OUTSIDE/bin"
	printf '#!/bin/sh\necho "$0" 2>/dev/null >>%s/ran\nexit 0\n' "$OUTSIDE" >"$OUTSIDE/bin/git"
	chmod +x "$OUTSIDE/bin/git"
	echo '* filter=x' >.gitattributes && git add . && git commit -qm attributes
	for hook in post-checkout reference-transaction post-index-change; do
		cp "$OUTSIDE/bin/git" ".git/hooks/$hook"
	done
	for key in core.fsmonitor filter.x.smudge filter.x.clean; do
		git config "$key" "$OUTSIDE/bin/git 2>/dev/null; cat"
	done
	run -0 env PATH="$OUTSIDE/bin:$PATH" sbx worktree a -- true
	says 'sbx runs no filter outside'
	agent a "git config core.fsmonitor ''; echo two >file; git commit -qam two; touch file
		git init -q nested; git -C nested commit -q --allow-empty -m n; git add nested 2>/dev/null
		git config core.fsmonitor $OUTSIDE/bin/git" || true
	subject_is sbx/a two
	git config -f "$TREES/a/nested/.git/config" core.fsmonitor "$OUTSIDE/bin/git"
	PATH=$OUTSIDE/bin:$PATH sbx worktree --list
	run -125 sbx worktree --remove a
	sbx worktree --remove a --force
	[[ ! -e $OUTSIDE/ran ]]
	git status </dev/null >/dev/null
	[[ -e $OUTSIDE/ran ]]
}

@test "the repository's hooks, config, excludes and remotes apply inside" {
	printf '#!/bin/sh\necho checked in "$SBX"\n' >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit
	git config user.name Local
	echo skipped >>.git/info/exclude
	git remote add origin "$WORK" && git fetch -q && git remote set-head origin main
	run -0 agent a 'touch skipped; git add -A; git commit -q --allow-empty -m m
		git symbolic-ref refs/remotes/origin/HEAD; git rev-list --count origin/HEAD..'
	[[ $output == $'checked in 1\nrefs/remotes/origin/main\n1' ]]
	[[ $(git log -1 --format=%an sbx/a) == Local && $(git ls-tree --name-only sbx/a) == file ]]
}

@test "credentials in a file that the repository's config includes stay outside" {
	git config -f "$OUTSIDE/included" user.name Included
	git config -f "$OUTSIDE/included" http.extraHeader 'Authorization: SECRET'
	git config -f "$OUTSIDE/included" url.https://me:SECRET@example.test/.insteadOf work:
	git config include.path "$OUTSIDE/included"
	git config http.sslVersion tlsv1.3
	run -0 agent a 'git config --list'
	says user.name=Included
	says http.sslversion=tlsv1.3
	never_says SECRET
}

@test "the subdirectory is kept, and --hide names the worktree's file" {
	mkdir sub && echo secret >sub/key && echo open >sub/note && git add sub && git commit -qm sub
	cd sub
	run -1 sbx worktree a -q --hide key -- cat note key
	says open
	says 'Permission denied'
}

@test "a hidden tracked file looks unchanged, also after an earlier run changed it" {
	run -0 sbx worktree a -q --hide file -c 'git status --porcelain && git add -A && ! cat file 2>&-'
	[[ -z $output ]]
	agent a 'echo secret >file; git commit -qam secret'
	run -0 sbx worktree a -q --hide file -c 'git status --porcelain && touch new && git add -A &&
		git commit -qm new'
	[[ -z $output && $(git show sbx/a:file) == secret ]]
}

@test "a nested repository that an agent stages runs nothing in the host's git status" {
	run -0 agent a "git init -q nested; git -C nested commit -q --allow-empty -m n
		git add nested 2>/dev/null; git -C nested config core.fsmonitor 'touch $OUTSIDE/ran'"
	says "quarantined 'nested/.git/config'"
	[[ $(git -C "$TREES/a" status --porcelain) == 'A  nested' && ! -e $OUTSIDE/ran ]]
}

@test "it works from a bare, a shallow and a SHA-256 repository, and from another worktree" {
	git commit -q --allow-empty -m two
	git clone -q --bare . "$OUTSIDE/bare.git"
	git clone -q --depth 1 "file://$WORK" "$OUTSIDE/shallow"
	git init -q --object-format=sha256 "$OUTSIDE/long: name"
	git -C "$OUTSIDE/long: name" commit -q --allow-empty -m one
	for repo in bare.git shallow 'long: name'; do
		cd "$OUTSIDE/$repo"
		commit_in a first
		cd "$OUTSIDE/${repo%.git}.worktrees/a"
		commit_in b second
		[[ -e ../b/first ]]
		subject_is sbx/b second
		git fsck
	done
}

@test "a submodule that was set up outside works inside" {
	(cd "$OUTSIDE" && new_repo)
	git -c protocol.file.allow=always submodule -q add "$OUTSIDE" lib && git commit -qm lib
	agent a :
	git -C "$TREES/a" -c protocol.file.allow=always submodule -q update --init
	agent a 'git -C lib commit -q --allow-empty -m inner; git commit -qam outer'
	[[ -z $(git -C "$TREES/a" status --porcelain) ]]
	run ! agent a 'touch "$(git -C lib rev-parse --absolute-git-dir)/hooks/pre-commit"'
	says 'Read-only file system'
	git merge -q sbx/a
	echo edited >"$TREES/a/lib/file"
	run -0 sbx worktree --remove a
	says "the submodule 'lib' is not checked"
	list=$(advice 'sbx restore')
	eval "${list% --list}"
	agent a 'grep -qx edited lib/file; git -C lib log | grep -q inner'
	sound
}

@test "--remove refuses a repository that was added without git submodule" {
	agent a :
	(mkdir "$TREES/a/lib" && cd "$TREES/a/lib" && new_repo)
	git -C "$TREES/a" add lib && git -C "$TREES/a" commit -qm lib && git merge -q sbx/a
	run -125 sbx worktree --remove a
	says 'is a repository that may hold work of its own'
}

@test "a new worktree names the hook that it goes without" {
	run -0 sbx worktree plain -- true
	[[ $output != *post-checkout* ]]
	install /bin/true .git/hooks/post-checkout
	run -0 sbx worktree a -- true
	says 'the post-checkout hook has not run'
	git config core.hooksPath elsewhere
	run -0 sbx worktree b -- true
	[[ $output != *post-checkout* ]]
	mv .git/hooks elsewhere
	run -0 sbx worktree c -- true
	says 'the post-checkout hook has not run'
}

@test "--list shows the branch, commits ahead, dirty and running" {
	run -0 --separate-stderr sbx worktree --list
	[[ -z $output ]]
	commit_in over one1
	commit_in over two2
	hold busy 'touch new'
	run -0 sbx worktree --list
	[[ ${lines[0]} =~ ^NAME\ +BRANCH\ +AHEAD\ +FILES\ +STATE\ +PATH$ ]]
	[[ ${lines[1]} =~ ^busy\ +sbx/busy\ +0\ +dirty\ +running\ +~/src/app.worktrees/busy$ ]]
	[[ ${lines[2]} =~ ^over\ +sbx/over\ +2\ +clean\ +idle ]]
	run -125 sbx worktree --remove busy --force
	says "a command is running in the worktree 'busy'"
	commit_in busy beside
	release
	subject_is sbx/busy beside
}

@test "--remove refuses unmerged, uncommitted and stashed work, and then leaves nothing" {
	commit_in a work
	run -125 sbx worktree --remove a
	says 'sbx/a has 1 unmerged commit'
	git merge -q sbx/a
	touch "$TREES/a/draft"
	run -125 sbx worktree --remove a
	says 'has uncommitted changes'
	agent a 'git stash -qu'
	run -125 sbx worktree --remove a
	says 'refs/sbx/a/stash has an unmerged stash'
	agent a 'git stash drop -q'
	run -0 sbx worktree --remove a
	[[ ! -e $TREES && ! -e $(private_dir a) && $(git for-each-ref | wc -l) == 1 ]]
	[[ $(git worktree list | wc -l) == 1 ]]
	run -125 sbx worktree --remove a
	says "there is no worktree 'a'"
}

@test "--remove refuses a commit that only a tag made inside holds" {
	agent a 'git commit -q --allow-empty -m light; git tag light; git reset -q HEAD~
		git commit -q --allow-empty -m noted; git tag -am m noted; git reset -q HEAD~
		git pack-refs; git tag merged'
	[[ -z $(git tag) ]]
	for tag in light noted; do
		run -125 sbx worktree --remove a
		says "refs/sbx/a/tags/$tag has 1 unmerged commit"
		git tag "kept-$tag" "refs/sbx/a/tags/$tag"
	done
	sbx worktree --remove a
	[[ -z $(git for-each-ref refs/sbx) ]]
}

@test "--remove --force drops everything, however deep or locked, but a locked worktree" {
	commit_in a work
	agent a 'for i in $(seq 100); do mkdir d; cd d; done; mkdir e; touch e/f; chmod 0 e'
	git worktree lock "$TREES/a"
	run -125 sbx worktree --remove a --force
	says 'is locked'
	git worktree unlock "$TREES/a"
	sbx worktree --remove a --force
	[[ ! -e $TREES && -z $(git branch --list 'sbx/*') ]]
	sound
}

@test "a worktree whose folder was deleted is made again from its branch" {
	commit_in a work
	rm -r "$TREES/a"
	run -0 agent a 'cat work; git status --porcelain'
	[[ $output == work && $(git worktree list | wc -l) == 2 ]]
}

@test "what a killed run committed arrives with the next run" {
	hold a : "$PLAIN_GIT"' commit -q --allow-empty -m late; touch "'"$OUTSIDE"'/done" "$(git rev-parse --git-dir)/index.lock"'
	kill -STOP "$(monitor_of "$HELD")"
	touch "$OUTSIDE/go"
	eventually test -e "$OUTSIDE/done"
	kill -KILL "$HELD"
	wait "$HELD" || true
	subject_is sbx/a one
	commit_in a next
	[[ $(git log --format=%s sbx/a) == $'next\nlate\none' ]]
}

# So that objects have the names that the fixtures hold.
fix_dates() {
	export GIT_AUTHOR_DATE='@1 +0000' GIT_COMMITTER_DATE='@1 +0000'
	git commit -q --amend --reset-author -m one
}

@test "the stored state is read in its first format, and a newer one is refused" {
	fix_dates
	agent a :
	state=$(dirname "$(private_dir a)")
	diff "$SOURCE/tests/fixtures/worktree-1/agreed" "$state/agreed"
	diff "$SOURCE/tests/fixtures/worktree-1/given" "$state/given"
	sed -i 's/worktree 1/worktree 2/' "$state/agreed"
	run -125 agent a :
	says 'from a newer sbx'
}

@test "a stash that the first release mirrored is followed again, and the newer records are read" {
	fix_dates
	agent a 'echo two >file; git stash -q'
	state=$(dirname "$(private_dir a)")
	diff "$SOURCE/tests/fixtures/worktree-1/mirrored" "$state/mirrored"
	diff <(sed "s/@ID@/$(<.git/worktrees/sbx-a/sbx-id)/; s|@WORK@|$WORK|" \
		"$SOURCE/tests/fixtures/worktree-1/owner") <(cat "$state/owner" && echo)
	rm -r "$state"/{mirrored,given-files-1,owner} .git/worktrees/sbx-a/sbx-id
	run -0 agent a 'git stash drop -q'
	[[ -z $output && -z $(git for-each-ref refs/sbx) ]]

	# As sbx leaves it when it is killed between moving the branch and updating the index.
	cp .git/worktrees/sbx-a/index "$OUTSIDE"
	commit_in a new
	cp "$OUTSIDE/index" .git/worktrees/sbx-a
	cp "$SOURCE/tests/fixtures/worktree-1/agreed-behind" "$state/agreed"
	agent a 'rm "$(git rev-parse --git-dir)/index"'
	[[ -z $(git -C "$TREES/a" status --porcelain) ]]
}
