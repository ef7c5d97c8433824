#!/bin/bash
# A push of incompressible data over https to git http-backend on loopback: outside, and with
# --push. The two take turns. PUSH_MB sets its size.
set -euo pipefail

MB=${PUSH_MB:-500} TURNS=3 NET=$HOME/net TIMEFORMAT=%R
mkdir "$NET" "$HOME/work"
# shellcheck source=tests/net/servers.bash
. "$SOURCE/tests/net/servers.bash"
trap stop_servers EXIT
cd "$NET"
echo '192.0.2.1 a.test' >>/etc/hosts
make_certificates
serve python3 "$SOURCE/tests/push/server.py" . 8443 server.pem server.key me:fake-password
until listening 8443; do sleep 0.05; done
echo https://me:fake-password@a.test:8443 >"$HOME/.git-credentials"
printf '[user]\nname = Test\nemail = test@example.test\n[credential]\nhelper = store\n' >"$HOME/.gitconfig"

cd "$HOME/work"
git init -q -b large
git remote add origin https://a.test:8443/app.git
head -c "${MB}MB" /dev/urandom | split -b 5MB
git add .
git commit -qm large
# Packed beforehand, so that the time is not mostly git's compression.
git repack -qad --window=0

# contender NAME COMMAND...
contender() {
	rm -rf "$NET/app.git"
	git init -q --bare "$NET/app.git"
	git -C "$NET/app.git" config receive.unpackLimit 1
	{ time "${@:2}" git push -q origin large 2>&3; } 3>&2 2>>"$NET/$1.times"
	git -C "$NET/app.git" show-ref -q large
}

median() {
	sort -g "$NET/$1.times" | sed -n "$(((TURNS + 1) / 2))p"
}

for ((round = 0; round < TURNS; round++)); do
	contender outside env GIT_SSL_CAINFO="$NET/ca.pem"
	contender inside sbx --set net.private=192.0.2.1 --set "net.ca=$NET/ca.pem" --push large --
done
awk -v mb="$MB" -v outside="$(median outside)" -v inside="$(median inside)" 'BEGIN {
	printf "%d MB: %.2f s outside, %.2f s inside, a ratio of %.2f (the target is 1.5)\n",
		mb, outside, inside, inside / outside
}'
