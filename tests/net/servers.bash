# Servers for the network tests and benchmarks. They keep their files in $NET, the current folder.

# Start a server that runs until stop_servers.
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
		-addext "subjectAltName=DNS:a.test,DNS:b.test,DNS:*.a.test,DNS:api.test,IP:192.0.2.1${MORE_NAMES:-}"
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

stop_servers() {
	xargs kill <"$NET/pids" 2>/dev/null || true
}
