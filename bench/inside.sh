#!/bin/bash
# Work inside against the same work outside, and the guard's window.
set -eu
git config --global user.name Bench
git config --global user.email bench@example.test
git config --global gc.auto 0
mkdir empty tree
(cd tree && git init -q -b main && seq 100 | xargs mkdir &&
	seq 50000 | awk '{ print $1 % 100 + 1 "/" $1 }' | xargs touch && sleep 1 &&
	git add -A && git commit -q -m first)

compare() {
	race "$1" "$2" "$HOME/$3" sh -c "$4" ::: '  inside' "$HOME/$3" sbx -q -c "$4"
}
python3 "$SOURCE/bench/build.py" 120
compare 21 'git status, 50,000 files' tree 'git status -s'
compare 21 'two million small calls' empty 'dd if=/dev/zero of=/dev/null bs=1 count=1000000 status=none'

cd empty
echo TOKEN=fake >.env
cat >watch.py <<'EOF'
import os, time
print(flush=True)
while not os.path.exists("done"):
    if os.path.isfile(".env"):
        start = time.monotonic()
        while os.path.isfile(".env"):
            pass
        print((time.monotonic() - start) * 1000, flush=True)
EOF
sbx -q python3 watch.py | python3 -c '
import os, sys, time
sys.stdin.readline()
for _ in range(200):
    open(".env.new", "w").close()
    os.rename(".env.new", ".env")
    time.sleep(0.05)
open("done", "w").close()
times = sorted(map(float, sys.stdin))
print(f"a replaced .env is readable for {times[len(times) // 2]:.2f} ms (median),",
      f"{times[-1]:.2f} ms at worst; a loop inside caught {len(times)} of 200")'
