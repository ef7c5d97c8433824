"""talk.py [--tls] HOST PORT PIECE...: send each piece, end the stream, and print all that comes back.

A piece may hold Python's backslash escapes. A reset is printed as "[reset]".
"""
import socket
import ssl
import sys
import time

tls = sys.argv[1] == "--tls"
host, port, *pieces = sys.argv[1 + tls:]
try:
    peer = socket.create_connection((host, int(port)), timeout=20)
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if tls:
        peer = ssl.create_default_context().wrap_socket(peer, server_hostname=host)
    try:
        for piece in pieces:
            peer.sendall(piece.encode().decode("unicode_escape").encode("latin-1"))
            time.sleep(0.002)
        socket.socket.shutdown(peer, socket.SHUT_WR)
    except OSError as error:
        if isinstance(error, ConnectionResetError):
            raise
    while data := peer.recv(65536):
        sys.stdout.buffer.write(data)
except ConnectionResetError:
    print("[reset]")
    sys.exit(1)
