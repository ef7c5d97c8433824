"""websocket.py ws|wss HOST PORT AUTHORIZATION MESSAGE...: print the answer to each short message."""
import socket
import ssl
import sys

scheme, host, port, authorization, *messages = sys.argv[1:]
peer = socket.create_connection((host, int(port)), timeout=20)
if scheme == "wss":
    peer = ssl.create_default_context().wrap_socket(peer, server_hostname=host)
peer.sendall(f"GET /socket HTTP/1.1\r\nHost: {host}:{port}\r\nAuthorization: {authorization}\r\n"
             "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
             "Sec-WebSocket-Key: c2l4dGVlbiBieXRlIGtleQ==\r\n\r\n".encode())
stream = peer.makefile("rb")
assert b" 101 " in stream.readline()
while stream.readline() != b"\r\n":
    pass
for message in messages:
    peer.sendall(bytes([0x81, 0x80 | len(message), 0, 0, 0, 0]) + message.encode())
    print(stream.read(stream.read(2)[1]).decode())
