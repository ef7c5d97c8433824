"""odd_pushes.py HOST:PORT COMMIT: pushes that git would not write, each with the answer it must get."""
import base64
import gzip
import hashlib
import http.client
import os
import sys

PACK = b"PACK\0\0\0\2\0\0\0\0"
PACK += hashlib.sha1(PACK).digest()
PUSH = "/app.git/git-receive-pack"
GZIP = {"Content-Encoding": "gzip"}


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"me:{password}".encode()).decode()}


def push(branch):
    line = f"{'0' * 40} {sys.argv[2]} refs/heads/{branch}\0 report-status".encode()
    return b"%04x%s0000%s" % (len(line) + 4, line, PACK)


def expect(text, body=None, headers=None, path=PUSH, method="POST"):
    connection = http.client.HTTPSConnection(sys.argv[1])
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    answer = f"{response.status} {response.read().decode()}"
    assert text in answer, (method, path, headers, text, answer)


TOKEN = basic(os.environ["TOKEN"])
for name, encode, headers in [
    ("plain", bytes, {}),
    ("gzip", gzip.compress, GZIP),
    ("bytes", lambda body: (bytes([byte]) for byte in gzip.compress(body)), GZIP),
    ("expect", bytes, {"Expect": "100-continue"}),
    ("token", bytes, TOKEN),
]:
    expect(f"ok refs/heads/agent/{name}", encode(push(f"agent/{name}")), headers)
    expect("ng refs/heads/bad sbx: ", encode(push("bad")), headers)

# Git finds no header and no signature here, so its commands start after the second empty line.
lines = ["push-cert\0 report-status", "", f"{'0' * 40} {sys.argv[2]} refs/heads/agent/x", "-----BEGIN X", "",
         f"{'0' * 40} {sys.argv[2]} refs/heads/bad", "push-cert-end"]
expect("does not start with its version",
       "".join(f"{len(line) + 5:04x}{line}\n" for line in lines).encode() + b"0000" + PACK)

expect("200 ", b"0000")
expect("something follows an empty list", b"0000" + push("bad"))
expect("ends within its commands", push("agent/cut")[:50])
expect("length is not valid", gzip.compress(push("bad")))
expect("gzip body is malformed", push("agent/raw"), GZIP)
expect("gzip body is malformed", gzip.compress(push("agent/two")[:-36]) + gzip.compress(push("bad")), GZIP)
expect("more than 1 MiB", gzip.compress(b"0034shallow %s" % (b"1" * 40) * 30000), GZIP)
for coding in "deflate", "gzip, gzip", "br":
    expect("cannot be read in that Content-Encoding", push("agent/x"), {"Content-Encoding": coding})
expect("would get round", push("bad"), {"X-Original-URL": PUSH}, "/app.git/git-upload-pack")

for path in ["/other.git/git-receive-pack", "/app/git-receive-pack", "/APP.git/git-receive-pack",
             "/app.git//git-receive-pack", "/app.git/./git-receive-pack", PUSH + "?", PUSH + "/",
             "/app.git/git-%72eceive-pack", "/app.git/git-%2572eceive-pack",
             "/app.git/git-upload-pack/../git-receive-pack",
             "/app.git/info/lfs/locks/../../../git-receive-pack"]:
    expect("lets pushes go to origin alone", push("bad"), TOKEN, path)
expect("lets pushes go to origin alone", b"", TOKEN, "/app.git/refs/heads/main", "PUT")

# These reach the server, which asks for the credential that they did not get.
for path in ["/", "/app.git", "/app.git/HEAD", "/app.git/info/refs", "/app.git/objects/info/packs",
             "/other.git/info/refs?service=git-upload-pack",
             "/app.git/info/refs?service=git-upload-pack&x", "/app.git/info/lfs/objects/.."]:
    expect("401 ", path=path, method="GET")
expect("holds a credential", None, basic("sbx-stand-in-for-origin"), "/app.git/HEAD", "GET")
