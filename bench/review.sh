#!/bin/bash
# Review mode in workspaces of 100 to 100,000 files: starting, and reading and applying a change.
set -eu

git config --global user.name Bench
git config --global user.email bench@example.test
git config --global gc.auto 0
for size in 100 10000 100000; do
	git init -q -b main src/$size
	(
		cd src/$size
		seq 0 $((size / 100 - 1)) | xargs mkdir
		seq 0 $((size - 1)) | awk '{ file = int($1 / 100) "/" $1; print "line" >file; close(file) }'
		git add -A
		git commit -q -m first
	)
done
sync

# hold SIZE COUNT: append a line to COUNT files, under review.
hold() {
	# shellcheck disable=SC2016 # awk's
	seq 0 $(($2 - 1)) | sbx -q --workspace "src/$1" --review --name "edit-$2" -- \
		awk '{ file = int($1 / 100) "/" $1; print "more" >>file; close(file) }'
}

echo 'Starting /bin/true'
race "${ROUNDS:-200}" 'without review' "$HOME/src/100" sbx -- /bin/true \
	::: 'review, 100 files' "$HOME/src/100" sbx --review -- /bin/true \
	::: 'review, 10,000 files' "$HOME/src/10000" sbx --review -- /bin/true \
	::: 'review, 100,000 files' "$HOME/src/100000" sbx --review -- /bin/true

# time_once SIZE COMMAND...: print the microseconds that it takes in that workspace.
time_once() (
	cd "src/$1"
	start=$EPOCHREALTIME
	"${@:2}" >/dev/null
	echo $((${EPOCHREALTIME/./} - ${start/./}))
)

median_ms() { sort -n "$1" | awk '{ times[NR] = $1 } END { print times[int((NR + 1) / 2)] / 1000 }'; }

printf '\n%8s %8s %12s %12s %12s\n' changed files 'diff ms' 'apply ms' 'git diff ms'
for count in 10 1000 10000; do
	rm -f times-*
	for _ in $(seq $((count < 10000 ? 7 : 3))); do
		for size in 10000 100000; do
			hold $size $count
			time_once $size sbx review diff >>times-diff-$size
			time_once $size sbx review apply -q >>times-apply-$size
			time_once $size git diff >>times-git-$size
		done
	done
	for size in 10000 100000; do
		printf '%8d %8d %12.1f %12.1f %12.1f\n' $count $size "$(median_ms times-diff-$size)" \
			"$(median_ms times-apply-$size)" "$(median_ms times-git-$size)"
	done
done
