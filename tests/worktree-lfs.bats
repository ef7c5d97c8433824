#!/usr/bin/env bats
# Git LFS and other filters in a worktree.
# shellcheck disable=SC2016 # scripts are expanded inside the sandbox

load common
load worktree

use_lfs() {
	needs git-lfs
	git lfs install --skip-repo
	git lfs track '*.bin'
	mkdir dir && echo old >dir/x.bin && chmod +x dir/x.bin
	git add . && git commit -qm lfs
}

# Where a store keeps one line of content.
object() {
	local oid
	oid=$(echo "$1" | sha256sum)
	echo "${oid:0:2}/${oid:2:2}/${oid:0:64}"
}

@test "LFS files are checked out with their content, by no filter, and look unchanged on both sides" {
	use_lfs
	echo new >dir/x.bin && echo top >top.bin && git add . && git commit -qm new
	git config filter.lfs.process "touch $OUTSIDE/ran; git-lfs filter-process"
	run -0 sbx worktree a -q -- cat dir/x.bin top.bin
	[[ $output == $'new\ntop' && -x $TREES/a/dir/x.bin && ! -e $OUTSIDE/ran ]]
	git config --unset filter.lfs.process
	run -0 sbx worktree --list
	says clean
	run -0 agent a 'git status --porcelain'
	[[ -z $output && ! -e $(private_dir a)/lfs/objects/$(object new) ]]
	[[ -z $(git -C "$TREES/a" status --porcelain) ]]
	run -0 agent a 'git checkout -q HEAD~ -- dir; cat dir/x.bin'
	[[ $output == old ]]
	run -2 agent a "echo evil >$WORK/.git/lfs/objects/$(object old)"
	says 'Read-only file system'
	sound
}

@test "LFS content that is committed, staged or stashed inside reaches the repository" {
	use_lfs
	hold a 'echo committed >a.bin; git add a.bin; git commit -qm a' \
		'echo stashed >a.bin; git stash -q; echo staged >b.bin; git add b.bin'
	eventually subject_is sbx/a a
	git merge -q sbx/a
	[[ $(<a.bin) == committed ]]
	release
	for content in staged stashed; do
		[[ $(<".git/lfs/objects/$(object "$content")") == "$content" ]]
	done
}

@test "the branch does not move while LFS content is false, or cannot be stored" {
	use_lfs
	run -125 agent a "echo true >a.bin; git add a.bin; cd \$(git rev-parse --git-dir)/lfs/objects
		rm -f $(object true); echo fake >$(object true); cd - >/dev/null
		git update-ref HEAD \$(git commit-tree -p HEAD -m a \$(git write-tree))"
	says "lfs/objects/$(object true) inside does not match its digest"
	subject_is sbx/a lfs
	[[ ! -e .git/lfs/objects/$(object true) ]]

	echo true >"$(private_dir a)/lfs/objects/$(object true)"
	mkdir "$OUTSIDE/dir" && ln -s "$OUTSIDE/dir" ".git/lfs/objects/$(object true | cut -c1-2)"
	run -125 agent a :
	says "cannot write '$WORK/.git/lfs/objects/$(object true)'"
	subject_is sbx/a lfs
	[[ -z $(ls -A "$OUTSIDE/dir") ]]
	rm ".git/lfs/objects/$(object true | cut -c1-2)"
	agent a :
	subject_is sbx/a a
}

@test "--remove takes committed LFS files for committed, once the repository has their content" {
	use_lfs
	agent a 'echo new >a.bin; git add a.bin; git commit -qm a; echo edited >dir/x.bin'
	git merge -q sbx/a
	run -125 sbx worktree --remove a
	says "uncommitted changes, such as 'dir/x.bin'"
	echo old >"$TREES/a/dir/x.bin"
	# One object is damaged but was made inside; the other is now only in the worktree's file.
	echo bad >"$OUTSIDE/bad" && mv -f "$OUTSIDE/bad" ".git/lfs/objects/$(object new)"
	rm -f ".git/lfs/objects/$(object old)"
	sbx worktree --remove a
	[[ $(<".git/lfs/objects/$(object new)") == new ]]
	in_quarantine old
	run ! in_quarantine new
}

@test "a store that lfs.storage names is the one that is read and written" {
	git config lfs.storage "$OUTSIDE/store"
	use_lfs
	agent a 'grep -qx old dir/x.bin; echo new >a.bin; git add a.bin; git commit -qm a'
	[[ $(<"$OUTSIDE/store/objects/$(object new)") == new ]]
}

@test "a pointer stays, and is named, if the repository has its content damaged or not at all" {
	use_lfs
	echo evil >"$OUTSIDE/evil" && mv -f "$OUTSIDE/evil" ".git/lfs/objects/$(object old)"
	run -0 agent a 'ls dir; head -1 dir/x.bin'
	says 'lacks the content of 1 LFS file'
	says $'\nx.bin\nversion https://git-lfs'
	GIT_LFS_SKIP_SMUDGE=1 run -0 agent b :
	[[ -z $output ]]
}

@test "eol and ident apply as they do for git, and another filter is named even under --quiet" {
	printf '*.txt eol=crlf ident\n' >.gitattributes
	printf '$Id$\r\n' >a.txt && git add . && git commit -qm attributes
	git worktree add -q "$OUTSIDE/plain"
	run -0 agent a 'git status --porcelain'
	[[ -z $output ]]
	cmp "$TREES/a/a.txt" "$OUTSIDE/plain/a.txt"
	run -0 sbx worktree --remove a
	[[ -z $output ]]

	echo 'file filter=rot13' >.git/info/attributes
	git config filter.rot13.smudge 'tr a-z n-za-m'
	run -0 agent a :
	says "1 file is as git stores it, because sbx runs no filter outside: the first is 'file', whose filter is 'rot13'"
}

@test "--remove keeps no copy of LFS content that the repository has" {
	use_lfs
	agent a 'echo new >a.bin; git add a.bin; git commit -qm a; git status'
	git merge -q sbx/a
	run -0 sbx worktree --remove a
	[[ -z $output ]]
	run ! in_quarantine old
	run ! in_quarantine new
}
