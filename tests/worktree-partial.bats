#!/usr/bin/env bats
# sbx worktree in sparse checkouts, partial clones and shallow ones, compared with git's own.
# shellcheck disable=SC2016 # scripts are expanded inside the sandbox

load common
load worktree

# Replace the repository with a clone of one that has folders, a history and a second branch.
clone() {
	ORIGIN=$OUTSIDE/origin
	if [[ ! -e $ORIGIN ]]; then
		mkdir -p a/deep b/deep c
		for name in a/1 a/deep/2 b/3 b/deep/4 c/5; do echo "old $name" >$name; done
		echo '*.bin -diff' >b/.gitattributes
		git add . && git commit -qm old
		sed -i s/old/new/ a/1 b/3 c/5 && git commit -qam new
		git switch -qc other
		sed -i s/^/other/ a/1 a/deep/2 b/3 b/deep/4 b/.gitattributes && echo 6 >b/6 && mkdir d && echo 7 >d/7
		git add . && git commit -qm other && git switch -q -
		git clone -q --bare . "$ORIGIN"
		git -C "$ORIGIN" config uploadpack.allowFilter true
	fi
	cd / && rm -rf "$WORK" "$TREES" "$OUTSIDE/twin" ~/.local/state/sbx
	git clone -q --no-single-branch "$@" "file://$ORIGIN" "$WORK"
	cd "$WORK" || return
	git config advice.sparseIndexExpanded false
}

# What git and the file system say of a checkout.
PORTRAIT='git ls-files -t -s --sparse; git status --porcelain; git sparse-checkout list 2>&1 || :
	for key in core.sparseCheckout core.sparseCheckoutCone index.sparse; do git config $key || :; done
	find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort'

# Start at $1, and compare both sides with git's own. That comes last, since it would fetch.
matches_git() {
	sbx worktree w -q --from "$1" -c "$PORTRAIT" >"$OUTSIDE/inside"
	git worktree add -q --detach "$OUTSIDE/twin" "$1"
	(cd "$OUTSIDE/twin" && sh -c "$PORTRAIT") >"$OUTSIDE/expected"
	diff "$OUTSIDE/expected" "$OUTSIDE/inside"
	(cd "$TREES/w" && sh -c "$PORTRAIT") | diff "$OUTSIDE/expected" -
}

delivers_and_goes() {
	run -0 agent w 'echo more >>a/1; git commit -qam more; echo staged >a/new; git add a/new'
	[[ -z $output && $(git -C "$TREES/w" status --porcelain) == 'A  a/new' ]]
	run -0 agent w 'git commit -qm last'
	[[ -z $output && $(git diff --name-only --no-renames sbx/w~2 sbx/w | xargs) == 'a/1 a/new' ]]
	git branch merged sbx/w
	run -0 sbx worktree --remove w
	[[ -z $output && ! -e $TREES ]]
	sound
}

@test "a worktree has the checkout's cone, sparse index or patterns, as git's own has" {
	for how in 'a' '--sparse-index a b/deep' '--no-cone /a/* !/a/deep 4'; do
		clone
		read -ra words <<<"$how"
		git sparse-checkout set "${words[@]}"
		matches_git HEAD
		[[ -e $TREES/w/a/1 && ! -e $TREES/w/c ]]
		delivers_and_goes
	done
}

@test "a partial or shallow clone fetches what git's own would, delivers and is removed" {
	for how in --filter=blob:none --filter=tree:0 '--depth=1 --filter=blob:none' --depth=1; do
		# shellcheck disable=SC2086 # several options
		clone $how
		matches_git origin/other
		delivers_and_goes
	done
}

@test "a sparse partial clone fetches nothing beyond its cone" {
	for how in 'blob:none a' 'tree:0 --sparse-index a' 'blob:none --no-cone /a/ 4'; do
		read -ra words <<<"$how"
		clone --sparse --filter="${words[0]}"
		git sparse-checkout set "${words[@]:1}"
		matches_git origin/other
		delivers_and_goes
		git rev-list --objects --missing=print origin/other | grep -qx "?$(git rev-parse origin/other:d/7)"
	done
}

@test "a merge that brings paths beyond the cone leaves both sides clean" {
	for index in --sparse-index --no-sparse-index; do
		clone --sparse --filter=blob:none
		git sparse-checkout set $index a
		run -0 sbx worktree w -q --read "$ORIGIN" -c 'git reset -q --hard origin/other
			echo x >a/x; git add a; git commit -qm x'
		[[ -z $output ]]
		run -0 --separate-stderr sbx worktree --list
		[[ ${lines[1]} =~ ^w\ +sbx/w\ +2\ +clean ]]
		[[ -z $(git -C "$TREES/w" status --porcelain) ]]
		run -0 agent w 'git status --porcelain'
		[[ -z $output ]]
	done
}

@test "a cone that either side changes lasts, and no file seems deleted" {
	clone
	git sparse-checkout set a
	agent w 'git sparse-checkout set b'
	[[ -z $(git -C "$TREES/w" status --porcelain) ]]
	run -0 agent w 'git sparse-checkout list; git status --porcelain; ls'
	[[ $output == $'b\nb\nfile' ]]
	git -C "$TREES/w" sparse-checkout set c
	run -0 agent w 'git sparse-checkout list; git status --porcelain; ls'
	[[ $output == $'c\nc\nfile' && $(git sparse-checkout list) == a ]]
}

@test "a worktree made beside a live run gets the checkout's own config, and keeps what is set in it" {
	git sparse-checkout set none
	git config --worktree user.name Inherited
	start_paused pause
	run -0 agent w 'git config user.name'
	[[ $output == Inherited ]]
	resume
	[[ $status == 0 && $(git -C "$TREES/w" config user.name) == Inherited ]]
	git -C "$TREES/w" config --worktree user.name Own
	rm .git/worktrees/sbx-w/index
	run -0 agent w 'git config user.name'
	[[ $output == Own ]]
	sbx worktree --remove w
	in_quarantine '.name = Own'
}

@test "patterns behind a symlink are not copied inside" {
	git sparse-checkout set --no-cone /file
	mv .git/info/sparse-checkout "$OUTSIDE/secret"
	ln -s "$OUTSIDE/secret" .git/info/sparse-checkout
	run -125 agent w true
	says 'with no symlink on the way'
	cp --remove-destination "$OUTSIDE/secret" .git/info/sparse-checkout
	agent w 'test -e file'
}

@test "the fetch runs no program that the config names, and else prints a line that works" {
	clone --filter=blob:none
	printf '#!/bin/sh\ntouch %s/ran\nshift; eval "$*"\n' "$WORK/.git/objects" >"$OUTSIDE/ssh"
	chmod +x "$OUTSIDE/ssh"
	git config remote.origin.uploadpack "touch $WORK/.git/objects/ran; git-upload-pack"
	agent w true
	sbx worktree old --from HEAD~ true
	[[ ! -e .git/objects/ran && $(<"$TREES/old/a/1") == 'old a/1' ]]

	for filter in blob:none tree:0; do
		clone --sparse --filter=$filter
		git sparse-checkout set a
		git config remote.origin.url "server:$ORIGIN"
		git config core.sshCommand "$OUTSIDE/ssh" && git config ssh.variant simple
		git config protocol.version 0 && git -C "$ORIGIN" config uploadpack.allowAnySHA1InWant true
		agent here true
		run -125 sbx worktree gone --from origin/other true
		run -125 sbx worktree w --from origin/other true
		says "transport 'ssh' not allowed"
		[[ ! -e .git/objects/ran ]]
		line=$(advice 'git -C')
		sbx worktree --remove gone
		eval "$line"
		[[ -e .git/objects/ran ]]
		sbx worktree w --from origin/other grep -q other a/1
	done
}

@test "over HTTP the fetch works, and asks no credential helper" {
	clone --filter=blob:none
	cat >"$OUTSIDE/server.py" <<-'END'
		import http.server, os, subprocess, sys
		class Handler(http.server.BaseHTTPRequestHandler):
		    def do_GET(self):
		        path, _, query = self.path.partition("?")
		        if path.startswith("/private"):
		            return self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic\r\n\r\n")
		        env = dict(os.environ, GIT_PROJECT_ROOT=sys.argv[1], GIT_HTTP_EXPORT_ALL="1", PATH_INFO=path,
		                   QUERY_STRING=query, REQUEST_METHOD=self.command, GIT_PROTOCOL="version=2",
		                   CONTENT_TYPE=self.headers.get("Content-Type", ""))
		        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
		        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + subprocess.check_output(["git", "http-backend"], input=body, env=env))
		    do_POST = do_GET
		http.server.HTTPServer(("127.0.0.1", 8418), Handler).serve_forever()
	END
	spawn python3 "$OUTSIDE/server.py" "$OUTSIDE" 2>/dev/null
	eventually git ls-remote -q http://127.0.0.1:8418/origin HEAD
	printf '#!/bin/sh\ntouch %s/ran\n' "$WORK/.git/objects" >"$OUTSIDE/ask" && chmod +x "$OUTSIDE/ask"
	git config credential.http://127.0.0.1:8418.helper "$OUTSIDE/ask"
	git config core.askPass "$OUTSIDE/ask"
	git remote set-url origin http://127.0.0.1:8418/private
	run -125 sbx worktree w --from origin/other true
	says 'could not read Username'
	[[ ! -e .git/objects/ran ]]
	run ! git fetch
	[[ -e .git/objects/ran ]]
	git remote set-url origin http://127.0.0.1:8418/origin
	agent w 'grep -q other a/1'
}

@test "inside, a missing object gets a hint, and the way out works" {
	clone --filter=blob:none
	run -128 sbx worktree w git show HEAD~:a/1
	says "run the same git command outside, in $TREES/w"
	never_says 'config changed'
	git -C "$TREES/w" show HEAD~:a/1
	run -0 agent w 'git show HEAD~:a/1; git remote'
	[[ $output == $'old a/1\norigin' ]]
	run -0 sbx worktree w --read "$ORIGIN" git show HEAD~:b/3
	[[ $output == 'old b/3' ]]
}

@test "a partial clone takes no commit that lacks an unpromised object, or is malformed" {
	clone --filter=blob:none
	run -125 agent w 'tree=$(printf "100644 blob %040d\tx\n" 1 | git mktree --missing)
		commit=$(git commit-tree -p HEAD -m x $tree)
		pack=$(printf "%s\n" $commit $tree | git pack-objects -q "$(git rev-parse --git-path objects)/pack/pack")
		touch "$(git rev-parse --git-path objects)/pack/pack-$pack.promisor"; git update-ref HEAD $commit'
	says 'have not reached the repository'
	run -125 agent v 'tree=$(printf "100644 blob %s\t.git\n" $(git rev-parse HEAD:file) | git mktree)
		git update-ref HEAD $(git commit-tree -p HEAD -m x $tree)'
	says hasDotgit
	subject_is sbx/w new && subject_is sbx/v new
	sound
}

@test "--list shows side branches with a line that gets them, and judges the files by the current one" {
	git branch taken
	agent w 'git switch -q taken; git commit -q --allow-empty -m moved
		git switch -qc "fix/it;s" sbx/w; echo two >file; git commit -qam side'
	run -0 sbx worktree --list
	[[ ${lines[1]} =~ ^w\ +sbx/w\ +0\ +clean ]]
	[[ ${lines[2]} == 'w is on the branch fix/it;s; '* && ${lines[3]} == 'w also has the branch taken; '* ]]
	eval "${lines[2]#*run: }; ${lines[3]#*run: }"
	subject_is 'fix/it;s' side && subject_is w-taken moved && subject_is taken one
	for change in 'echo three >file' 'git add file'; do
		agent w "$change"
		run -0 sbx worktree --list
		says ' dirty '
		says 'taken; you have it already'
	done

	hold live 'git switch -qc draft; echo d >d; git add d; git commit -qm draft'
	run -0 sbx worktree --list
	[[ ${lines[1]} =~ ^live\ +sbx/live\ +0\ +\?\ +running ]]
	sbx worktree --list --json | python3 -c 'import json, sys
live, w = json.load(sys.stdin)["worktrees"]
assert (live["files"], live["running"], live["branch_inside"], w["files"], w["ahead"]) == (None, True, "draft", "dirty", 0)
assert not live["side_branches"][0]["delivered"]
assert {"name": "taken", "ref": "refs/sbx/w/heads/taken", "delivered": True, "command": None} in w["side_branches"]'
	eval "$(advice 'sbx worktree live')"
	subject_is draft draft
	release
	sound
}
