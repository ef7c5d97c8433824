#!/bin/bash
# What limits and learn cost, beside a plain run, and how far memory passes its limit.
set -eu

mkdir -p src/app
cd src/app
git init -q .
seq 2000 | xargs touch

race "${ROUNDS:-300}" sbx "$PWD" sbx -- /bin/true \
	::: 'with a timeout' "$PWD" sbx --timeout 1h -- /bin/true \
	::: 'with memory and processes' "$PWD" sbx --memory 1G --processes 500 -- /bin/true \
	::: 'with --log' "$PWD" sbx --log /dev/null -- /bin/true
race 20 'opening 2,000 files' "$PWD" sbx -c 'cat ./*' \
	::: 'under learn' "$PWD" sbx learn -q -c 'cat ./*'

sbx doctor | grep limits.memory
for _ in {1..20}; do
	sbx --memory 256M -- python3 -c 'b"x" * (2 << 30)' 2>/dev/null || true
	sbx log --json | jq 'select(.event == "exit").max_rss / 1048576 | floor'
done 2>/dev/null | sort -n | awk '{ all[NR] = $1 } END {
	printf "taking memory at full speed under 256 MiB: killed at %d MiB (median), %d (worst of %d)\n",
		all[int(NR / 2)], all[NR], NR }'
