#!/bin/bash
# Starting /bin/true under the default profile, beside bubblewrap with like mounts.
set -eu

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
mkdir -p peer/{cache,npm,cargo}
bwrap=(bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --ro-bind /etc /etc
	--ro-bind-try /opt /opt --ro-bind-try /sys/devices/system/cpu /sys/devices/system/cpu)
for dir in /bin /sbin /lib /lib64; do
	[[ ! -L $dir ]] || bwrap+=(--symlink "$(readlink $dir)" "$dir")
done
bwrap+=(--proc /proc --dev /dev --tmpfs /tmp --tmpfs /var/tmp --tmpfs /run --tmpfs "$HOME"
	--bind "$HOME"/peer/cache "$HOME/.cache" --bind "$HOME"/peer/npm "$HOME/.npm"
	--bind "$HOME"/peer/cargo "$HOME/.cargo" --ro-bind "$HOME/.gitconfig"{,}
	--bind "$small"{,} --bind "$small/.git"{,} --ro-bind "$small/.git/config"{,}
	--ro-bind "$small/.git/hooks"{,} --ro-bind /dev/null "$small/.env")

others=()
command -v firejail >/dev/null && others+=(::: firejail "$small" firejail --quiet --net=none /bin/true)
race "${ROUNDS:-300}" bwrap "$small" "${bwrap[@]}" /bin/true \
	::: sbx "$small" sbx -- /bin/true \
	::: 'sbx, 100,000 files' "$HOME/src/large" sbx -- /bin/true \
	::: 'sbx, 300 worktrees' "$HOME/src/many" sbx -- /bin/true \
	::: 'sbx, an unused allowlist' "$small" sbx --allow example.com -- /bin/true \
	::: 'no sandbox' "$small" /bin/true "${others[@]}"
