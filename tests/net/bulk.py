"""bulk.py HOST PORT echo|wait|leave: send 32 MB of noise, and print its digest.

echo: read it back slowly meanwhile. wait: half-close, and expect the digest. leave: exit at once.
"""
import hashlib
import os
import socket
import sys
import threading
import time

host, port, manner = sys.argv[1:]
noise = b"\0" + os.urandom(32_000_000)
digest = hashlib.sha256(noise).hexdigest()
peer = socket.create_connection((host, int(port)))


def send():
    peer.sendall(noise)
    peer.shutdown(socket.SHUT_WR)


print(digest, flush=True)
sender = threading.Thread(target=send)
sender.start()
if manner != "leave":
    time.sleep(0.3)
    answer = peer.makefile("rb").read()
    assert answer == (noise if manner == "echo" else digest.encode())
