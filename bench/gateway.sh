#!/bin/bash
# The gateway beside a direct connection and tinyproxy, against nginx on loopback: a 1 GiB download,
# the time to the first byte, and what rules cost. The contenders take turns.
set -euo pipefail

TURNS=5 NET=$HOME/net
mkdir "$NET" "$HOME/work"
# shellcheck source=tests/net/servers.bash
. "$SOURCE/tests/net/servers.bash"
if ! type nginx tinyproxy >/dev/null; then
	echo "skipped: it needs nginx and tinyproxy"
	exit
fi
trap stop_servers EXIT
cd "$NET"
mkdir www
echo hello >www/small
truncate -s 1G www/large
echo '192.0.2.1 a.test' >>/etc/hosts
make_certificates
start_nginx
printf 'Port 3128\nListen 127.0.0.1\nLogLevel Critical\n' >proxy.conf
serve tinyproxy -d -c proxy.conf
until listening 443 && listening 3128; do sleep 0.05; done
cd "$HOME/work"

# contender NAME CURL-ARGUMENT...
contender() {
	local name=$1 curl=(curl -sSf --http1.1 "${@:2}")
	local sbx=(sbx --set net.private=192.0.2.1 --set "net.ca=$NET/ca.pem")
	case $name in
	direct) CURL_CA_BUNDLE=$NET/ca.pem "${curl[@]}" ;;
	tinyproxy) CURL_CA_BUNDLE=$NET/ca.pem "${curl[@]}" -x 127.0.0.1:3128 ;;
	relayed) "${sbx[@]}" --allow a.test -- "${curl[@]}" --cacert /run/sbx/ca.pem ;;
	inspected)
		"${sbx[@]}" --allow 'GET https://a.test' --allow 'GET http://a.test' -- \
			"${curl[@]}" --cacert /run/sbx/ca.pem
		;;
	secret)
		KEY=sk-fake-0123456789abcdef "${sbx[@]}" --allow a.test --set 'secret KEY.host=a.test' -- \
			"${curl[@]}" --cacert /run/sbx/ca.pem
		;;
	esac
}

median() {
	sort -g "$1" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'
}

# compare TITLE SCALE URL FIELD [CURL-ARGUMENT...]
compare() {
	local title=$1 scale=$2 url=$3 field=$4 names=(direct tinyproxy relayed inspected secret) name
	shift 4
	rm -f "$NET"/*.times
	for ((round = 0; round < TURNS; round++)); do
		for name in "${names[@]}"; do
			contender "$name" -o /dev/null -w "%{$field}\n" "$@" "$url" >>"$NET/$name.times"
		done
	done
	echo "$title"
	for name in "${names[@]}"; do
		awk -v name="$name" -v scale="$scale" -v own="$(median "$NET/$name.times")" \
			-v direct="$(median "$NET/direct.times")" 'BEGIN {
			printf "  %-10s %9.2f  %5.2f of direct", name, own * scale, own / direct
			if (scale > 1) printf "  %+.2f ms", (own - direct) * scale
			print ""
		}'
	done
}

for scheme in http https; do
	compare "1 GiB over $scheme, MB/s" 1e-6 "$scheme://a.test/large" speed_download
	compare "first byte on a new connection over $scheme, ms" 1000 "$scheme://a.test/small?[1-100]" \
		time_starttransfer -H 'Connection: close' --no-sessionid
done
compare 'first byte on a kept connection over https, ms' 1000 'https://a.test/small?[1-300]' time_starttransfer
rule-cost

echo 'starting /bin/true'
race 200 sbx . sbx -- /bin/true \
	::: 'an unused allowlist' . sbx --allow a.test -- /bin/true \
	::: 'unused URL rules' . sbx --allow https://a.test -- /bin/true
