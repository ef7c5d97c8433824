#!/bin/bash
# What a worktree and confined hooks add to a run and to a commit, in a repository of 1,000 files.
set -eu

git config --global user.name Bench
git config --global user.email bench@example.test
git config --global gc.auto 0
git init -q -b main src/app
(cd src/app && seq 1000 | xargs touch && git add -A && git commit -q -m first)
for name in wrapped plain confined; do
	git clone -q src/app "src/$name"
done
printf '#!/bin/sh\n' | tee src/{plain,confined}/.git/hooks/pre-commit >/dev/null
chmod +x src/{plain,confined}/.git/hooks/pre-commit
sbx hook install -q --workspace src/wrapped
sbx hook install -q --workspace src/confined

rounds=${ROUNDS:-50}
commit=(git commit -q --allow-empty -m next)

echo 'Starting /bin/true'
race "$rounds" sbx "$HOME/src/app" sbx -- /bin/true \
	::: 'sbx worktree, resumed' "$HOME/src/app" sbx worktree a -q -- /bin/true

echo 'A run that commits, until the host has the commit'
race "$rounds" sbx "$HOME/src/app" sbx -- "${commit[@]}" \
	::: 'sbx worktree' "$HOME/src/app" sbx worktree a -q -- "${commit[@]}"

echo 'git commit'
race "$rounds" 'an empty hook' "$HOME/src/plain" "${commit[@]}" \
	::: 'the same, confined' "$HOME/src/confined" "${commit[@]}" \
	::: 'wrappers and no hook' "$HOME/src/wrapped" "${commit[@]}"
