#!/bin/bash
# /bin/true in a live run, beside bubblewrap's start, with as many receipts as are ever kept. Then
# the speed of its pipes.
set -euo pipefail

git config --global init.defaultBranch main
small=$HOME/src/small
git init -q "$small"
echo TOKEN=fake >"$small/.env"
# shellcheck source=bench/bubblewrap.bash
source "$SOURCE/bench/bubblewrap.bash"

cd "$small"
sbx -- true
receipts=("$HOME"/.local/state/sbx/receipts/*.jsonl)
for ((i = 0; i < 1998; i++)); do
	printf -v name '%s/%016x.jsonl' "${receipts[0]%/*}" "$i"
	echo "${stored:=$(<"${receipts[0]}")}" >"$name"
done

sbx -q --name box -c 'touch up; exec sleep 1000' &
trap 'sbx stop box' EXIT
until [[ -e up ]]; do sleep 0.02; done
[[ $(sbx exec box -- readlink /proc/self/ns/net) != "$(readlink /proc/self/ns/net)" ]]

race "${ROUNDS:-300}" bubblewrap "$small" "${bwrap[@]}" /bin/true \
	::: 'sbx exec RUN' "$small" sbx exec box -- /bin/true \
	::: 'sbx exec, with no RUN' "$small" sbx exec -- /bin/true \
	::: 'no sandbox' "$small" /bin/true </dev/null

echo
echo "out: $(sbx exec -- head -c 1G /dev/zero </dev/null | dd of=/dev/null bs=64k 2>&1 | sed -n '$s/.*, //p')"
echo "in:  $(head -c 256M /dev/zero | sbx exec -- dd of=/dev/null bs=64k 2>&1 | sed -n '$s/.*, //p')"
