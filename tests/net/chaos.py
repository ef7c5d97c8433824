"""chaos.py SEED COUNT: make COUNT connections that send damaged traffic and end in any manner."""
import concurrent.futures
import os
import random
import socket
import ssl
import struct
import sys

seed, count = map(int, sys.argv[1:])
context = ssl.create_default_context(cafile="/run/sbx/ca.pem")
TARGETS = [("a.test", 80, False), ("a.test", 443, True), ("a.test", 8080, False), ("a.test", 7002, False),
           ("api.test", 8443, True), ("api.test", 8443, True), ("api.test", 8443, False),
           ("api.test", 8080, False), ("b.test", 7001, False), ("localhost", 7001, False)]
BODIES = ["\r\n", "Content-Length: 70000\r\nExpect: 100-continue\r\n\r\n" + "x" * 70000,
          "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\nA: b\r\n\r\n",
          "Upgrade: websocket\r\nSec-WebSocket-Key: k\r\n\r\n\x81\x81\0\0\0\0x"]


def script(choice, host):
    text = bytearray()
    for _ in range(choice.randint(0, 3)):
        path = choice.choice(["plain", "odd", "until-close", "cut", "gzip", "hello", "../x"])
        text += (f"{choice.choice(['GET', 'PUT', 'HEAD'])} /{path} HTTP/1.1\r\nHost: {host}\r\n"
                 f"Authorization: Bearer {os.environ['KEY']}\r\n{choice.choice(BODIES)}").encode("latin-1")
    if text and choice.random() < 0.3:
        text[choice.randrange(min(len(text), 200))] = choice.randrange(256)
    return text[:choice.randint(0, len(text))] if choice.random() < 0.3 else text


def connection(number):
    choice = random.Random(f"{seed} {number}")
    host, port, tls = choice.choice(TARGETS)
    peer = socket.socket()
    try:
        peer.settimeout(5)
        peer.connect((host, port))
        if choice.random() < 0.3:
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if tls:
            peer = context.wrap_socket(peer, server_hostname=host)
        text = script(choice, host)
        while text:
            text = text[peer.send(text[:choice.choice([1, 30, 100000])]):]
        if choice.random() < 0.3:
            socket.socket.shutdown(peer, socket.SHUT_WR)
        peer.settimeout(choice.choice([0.03, 0.03, 2]))
        for _ in range(choice.randint(0, 4)):
            sys.stdout.buffer.write(peer.recv(2000).replace(b"\0", b""))
    except OSError:
        pass
    peer.close()


with concurrent.futures.ThreadPoolExecutor(32) as pool:
    list(pool.map(connection, range(count)))
