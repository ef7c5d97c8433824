# What the network tests share: real servers in the test's own namespace, and names for them.
#
# Every name that ends in .test is at 192.0.2.1, unless its first label says otherwise. nginx serves
# $NET/www on ports 80 and 443; tests/net/servers.py has the other ports, and the resolver.

load common

# Start a server for the rest of the file.
serve() {
	"$@" </dev/null >>"$NET/servers.log" 2>&1 3>&- &
	echo "$!" >>"$NET/pids"
}

listening() {
	[[ $(ss -Hltn "sport = $1") ]]
}

make_certificates() {
	local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
	openssl req -x509 "${key[@]}" -subj /CN=tests -keyout ca.key -out ca.pem \
		-addext keyUsage=keyCertSign
	openssl req -x509 "${key[@]}" -subj /CN=server -keyout server.key -out server.pem \
		-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
		-addext "subjectAltName=DNS:a.test,DNS:b.test,DNS:*.a.test,DNS:api.test,IP:192.0.2.1"
} 2>/dev/null

start_nginx() {
	cat >nginx.conf <<-EOF
		daemon off; master_process off; pid nginx.pid;
		events { worker_connections 4096; }
		http {
			log_format brief '\$host \$request \$status';
			access_log access.log brief;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
			uwsgi_temp_path .; scgi_temp_path .;
			sendfile on;
			server {
				listen 80; listen [::]:80;
				listen 443 ssl http2; listen [::]:443 ssl http2;
				ssl_protocols TLSv1.2 TLSv1.3;
				ssl_certificate server.pem; ssl_certificate_key server.key;
				root www;
			}
		}
	EOF
	serve nginx -e stderr -p "$NET" -c nginx.conf
}

net_setup_file() {
	export NET=$BATS_FILE_TMPDIR
	mkdir "$NET/www"
	cd "$NET" || return
	echo hello >www/hello
	make_certificates
	cat >>/etc/hosts <<-EOF
		192.0.2.1 a.test b.test www.a.test xa.test a.test.b.test api.test stranger.test both.test
		2001:db8::1 six.a.test both.test
		127.0.0.1 loopback.a.test
	EOF
	ulimit -n "$(ulimit -Hn)"
	serve python3 "$SOURCE/tests/net/servers.py" "$NET"
	start_nginx
	eventually test -e ready
	eventually listening 443
}

net_teardown_file() {
	xargs kill <"$NET/pids" 2>/dev/null || true
}

net_setup() {
	common_setup
	cp "$NET/ca.pem" "$SOURCE"/tests/net/* .
	truncate -s 0 "$NET"/{resolver,requests,access}.log
}

setup_file() { net_setup_file; }
teardown_file() { net_teardown_file; }
setup() { net_setup; }

# sbx, with the test servers' addresses permitted.
net() {
	sbx --set net.private=192.0.2.1,2001:db8::1 "$@"
}

# The process id of the gateway that a supervisor has started.
gateway_of() {
	pgrep -P "$1" -x sbx-gateway
}

# A server's log has, or lacks, this text.
heard() {
	eventually grep -qF -- "$2" "$NET/$1.log"
}

never_heard() {
	! grep -F -- "$2" "$NET/$1.log"
}
