#!/bin/bash
# Snapshots of repositories of 5,000 and 100,000 files: the first beside 'cp -a', later ones with 100
# changed files beside 'git status', and their space.
set -eu

git config --global user.name Bench
git config --global user.email bench@example.test
git config --global gc.auto 0
# Searching 100,000 files for deltas would take minutes.
git config --global pack.window 0

# timed FILE COMMAND...: append the microseconds that it takes to ~/FILE.
timed() {
	local start=$EPOCHREALTIME
	"${@:2}"
	echo $((${EPOCHREALTIME/./} - ${start/./})) >>~/"$1"
}

median() { sort -n ~/"$1" | awk '{ values[NR] = $1 } END { print values[int((NR + 1) / 2)] }'; }

# row LABEL OTHER: print the medians of this case, and forget them.
row() {
	awk -v files="$size" -v label="$1" -v other="$2" -v own="$(median own)" \
		-v theirs="$(median other)" -v bytes="$(median bytes)" 'BEGIN {
		printf "%7d  %-23s %9.1f  %-10s %9.1f %6.2f %10.0f\n", files, label, own / 1000, other,
			theirs / 1000, own / theirs, bytes / 1024 }'
	rm ~/own ~/other ~/bytes
}

# change ROUND: append a line to 100 files, spread evenly over the folders.
change() {
	for ((file = 0; file < size; file += size / 100)); do
		echo "round $1" >>"$((file / 2500))/$((file / 50))/$file.c"
	done
}

printf '%7s  %-23s %9s  %-10s %9s %6s %10s\n' files snapshot ms beside ms ratio 'added KiB'
for size in 5000 100000; do
	git init -q -b main ~/src/"$size"
	cd ~/src/"$size"
	# Files of about 2 KB, 50 to a folder. The left-out folder makes each snapshot read git's index.
	seq 0 $((size / 50 - 1)) | awk '{ print int($1 / 50) "/" $1 }' | xargs mkdir -p node_modules
	seq 0 $((size - 1)) | awk '{
		file = int($1 / 2500) "/" int($1 / 50) "/" $1 ".c"
		for (line = 0; line < 60; line++)
			printf "static int value_%d = %d;\n", line, rand() * 1e9 >file
		close(file) }'
	echo node_modules >.gitignore
	git add -A
	git commit -q -m first
	git gc -q
	sync

	for round in 1 2 3; do
		rm -rf ~/.local/state/sbx/snapshots
		sync
		timed own take-snapshot >>~/bytes
		timed other cp -a . ~/copy-"$round"
	done
	rm -rf ~/copy-*
	sync
	row first 'cp -a'

	for case in 'no change' '100 changed' '100 changed and staged' '100 changed, full store'; do
		# A store keeps 200 snapshots, and the rounds stay just under that. Its cost does not
		# grow with the number of files, so the smaller repository is the harder case.
		if [[ $case == *full* ]]; then
			((size == 5000)) || continue
			for round in $(seq $((195 - 4 * ${ROUNDS:-15}))); do
				change "filler $round"
				take-snapshot >/dev/null
			done
		fi
		for round in $(seq "${ROUNDS:-15}"); do
			[[ $case == no* ]] || change "$round"
			# Git reads again each file that changed in the second in which the index was written.
			if [[ $case == *staged ]]; then
				sleep 1
				git add -u
			fi
			timed other git status --porcelain >/dev/null
			timed own take-snapshot >>~/bytes
		done
		row "$case" 'git status'
		sleep 1
		git commit -q -a --allow-empty -m more
		take-snapshot >/dev/null
	done
done
