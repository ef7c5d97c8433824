#!/bin/bash
# Starting /bin/true under the default profile, beside bubblewrap with like mounts, and beside the
# other sandboxes that are installed. It draws startup.svg.
set -euo pipefail

git config --global user.name Bench
git config --global user.email bench@example.test
git config --global init.defaultBranch main
git config --global gc.auto 0
mkdir -p src/{small,large,many}
for name in small large many; do
	git init -q src/$name
	echo .env >src/$name/.gitignore
	echo TOKEN=fake >src/$name/.env
done
seq -f src/large/%g 100 | xargs mkdir
seq 100000 | awk '{ print "src/large/" $1 % 100 + 1 "/" $1 }' | xargs touch
for name in small large many; do
	git -C src/$name add -A
	git -C src/$name commit -q -m first
done
for i in $(seq 300); do
	git -C src/many worktree add -q --detach "$HOME/worktrees/$i"
done
sync

small=$HOME/src/small
# shellcheck source=bench/bubblewrap.bash
source "$SOURCE/bench/bubblewrap.bash"

# The workspace can be written, and neither the home nor the network reached.
check_confined() {
	(cd "$small" && "$@" sh "$small/probe") >"$HOME/probe.log" 2>&1 || true
	if [[ ! -s $small/net || -e $HOME/escaped || $(<"$small/net") == "$(readlink /proc/self/ns/net)" ]]; then
		cat "$HOME/probe.log" >&2
		echo "$1 does not run a command confined" >&2
		exit 1
	fi
	rm "$small/net"
}

echo "readlink /proc/self/ns/net >$small/net; touch $HOME/escaped" >"$small/probe"
check_confined "${bwrap[@]}"
check_confined sbx --
rounds=${ROUNDS:-300}
race "$rounds" bubblewrap "$small" "${bwrap[@]}" /bin/true \
	::: sbx "$small" sbx -- /bin/true \
	::: 'sbx, 100,000 files' "$HOME/src/large" sbx -- /bin/true \
	::: 'sbx, 300 worktrees' "$HOME/src/many" sbx -- /bin/true \
	::: 'sbx, an unused allowlist' "$small" sbx --allow example.com -- /bin/true \
	::: 'no sandbox' "$small" /bin/true | tee table

# The others race apart, since they are slow and would leave the caches cold for whatever follows.
PATH=${PEERS:-}$PATH
peers=()
add_peer() {
	local label=$1
	shift
	if command -v "$1" >/dev/null; then
		check_confined "$@"
		peers+=(::: "$label $("$1" --version | grep -m 1 -oE '[0-9]+(\.[0-9]+)+')" "$small" "$@" /bin/true)
	else
		echo "$1 is not installed; PEERS can name its folder"
	fi
}

mkdir .codex
cat >.srt-settings.json <<-EOF
	{ "network": { "allowedDomains": [], "deniedDomains": [] },
	  "filesystem": { "allowWrite": ["."], "denyRead": [".env"], "denyWrite": [] } }
EOF
echo
add_peer firejail firejail --quiet --net=none --keep-var-tmp --read-only="$HOME" --read-write="$small" --
add_peer 'Codex sandbox' codex sandbox -P :workspace --
add_peer srt srt --
if ((${#peers[@]})); then
	race $(((rounds + 4) / 5)) bubblewrap "$small" "${bwrap[@]}" /bin/true "${peers[@]}" | tee -a table
fi
grep -v '^sbx, ' table | python3 "$SOURCE/bench/plot.py" >"$OUT/startup.svg"
