"""server.py ROOT [ADDRESS:]PORT CERTIFICATE KEY USER:PASSWORD: a git host over https, with Git LFS.

ROOT holds the bare repositories, which `git http-backend` serves. Every request needs the password.
ROOT/requests.log gets a line for each: METHOD TARGET, then "mine", "other" or "none" for its
credential, then its codings. ROOT/ready appears once it listens. Two files steer it: ROOT/redirect
holds "FROM TO", two prefixes of a path, and ROOT/storage holds the URL that LFS objects go to.
"""
import base64
import http.server
import json
import os
import pathlib
import ssl
import subprocess
import sys
import threading

ROOT = pathlib.Path(sys.argv[1]).resolve()
MINE = "Basic " + base64.b64encode(sys.argv[5].encode()).decode()
BLOCK = 1 << 18
locks = {}


def setting(name):
    return (ROOT / name).read_text().split() if (ROOT / name).exists() else None


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def blocks(self, left):
        while left and (block := self.rfile.read(min(left, BLOCK))):
            left -= len(block)
            yield block

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            yield from self.blocks(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline(), 16):
            yield from self.blocks(size)
            self.rfile.readline()
        self.rfile.readline()

    def answer(self, status, content=b"", **headers):
        if isinstance(content, dict):
            content = json.dumps(content).encode()
            headers["Content_Type"] = "application/vnd.git-lfs+json"
        self.send_response(status)
        for name, value in {**headers, "Content_Length": len(content)}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content)

    def serve(self):
        given = self.headers.get("Authorization")
        codings = [self.headers.get(name) for name in ("Transfer-Encoding", "Content-Encoding")]
        with open(ROOT / "requests.log", "a") as log:
            whose = "mine" if given == MINE else "other" if given else "none"
            print(self.command, self.path, whose, *filter(None, codings), file=log)
        redirect = setting("redirect")
        if redirect and self.path.startswith(redirect[0]):
            self.answer(302, Location=self.path.replace(*redirect, 1))
        elif self.path.startswith("/storage/"):
            self.lfs_object(self.path.split("/")[-1], b"".join(self.body()))
        elif given != MINE:
            b"".join(self.body())
            self.answer(401, WWW_Authenticate='Basic realm="git"')
        elif "/info/lfs/" in self.path:
            self.lfs(*self.path.split("?")[0].split("/info/lfs/"), b"".join(self.body()))
        else:
            self.backend()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def lfs_object(self, oid, content):
        if self.command == "PUT":
            (ROOT / f"lfs-{oid}").write_bytes(content)
        self.answer(200, (ROOT / f"lfs-{oid}").read_bytes() if self.command == "GET" else b"")

    def lfs(self, repository, path, content):
        base = f"https://{self.headers['Host']}{repository}/info/lfs"
        if path == "objects/batch":
            request, storage = json.loads(content), setting("storage")
            # As some hosts do, it hands the client's own credential back for the next step.
            header = {"Authorization": MINE}
            for item in request["objects"]:
                own = {"href": f"{base}/objects/{item['oid']}", "header": header}
                action = {"href": f"{storage[0]}/{item['oid']}"} if storage else own
                item.update(authenticated=True, actions={request["operation"]: action})
                if request["operation"] == "upload":
                    item["actions"]["verify"] = {"href": f"{base}/verify", "header": header}
            self.answer(200, {"objects": request["objects"]})
        elif path.startswith("objects/"):
            self.lfs_object(path.split("/")[1], content)
        elif path == "locks" and self.command == "POST":
            lock = {"id": str(len(locks) + 1), "path": json.loads(content)["path"]}
            self.answer(201, {"lock": locks.setdefault(lock["id"], lock)})
        elif path.endswith("/unlock"):
            self.answer(200, {"lock": locks.pop(path.split("/")[1])})
        else:
            self.answer(200, {"locks": list(locks.values()), "ours": [], "theirs": []})

    def backend(self):
        path, _, query = self.path.partition("?")
        environment = {
            "PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(ROOT), "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "user", "REQUEST_METHOD": self.command, "PATH_INFO": path,
            "QUERY_STRING": query, "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "HTTP_GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        with subprocess.Popen(["git", "http-backend"], env=environment, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as git:
            feeder = threading.Thread(target=self.feed, args=(git.stdin.raw,))
            feeder.start()
            head, _, content = git.stdout.read().partition(b"\r\n\r\n")
            feeder.join()
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        headers.pop("Content-Length", None)
        self.answer(int(headers.pop("Status", "200")[:3]), content, **headers)

    def feed(self, pipe):
        with pipe:
            for block in self.body():
                try:
                    pipe.write(block)
                except BrokenPipeError:
                    pass


address, _, port = sys.argv[2].rpartition(":")
server = http.server.ThreadingHTTPServer((address, int(port)), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[3], sys.argv[4])
server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
(ROOT / "ready").touch()
server.serve_forever()
