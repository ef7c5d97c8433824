"""retry.py NAME [--hasty]: shake hands with a server that asks for a second hello, and put NAME in it.

With --hasty the second hello is sent without waiting to be asked.
"""
import socket
import ssl
import sys

name = sys.argv[1].encode()
incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
tls = ssl.create_default_context(cafile="ca.pem").wrap_bio(incoming, outgoing, server_hostname="a.test")
peer = socket.create_connection(("a.test", 8444), timeout=20)
hellos = 0
while True:
    try:
        tls.do_handshake()
        break
    except ssl.SSLWantReadError:
        flight = outgoing.read()
    hellos += b"a.test" in flight
    changed = flight.replace(b"a.test", name)
    peer.sendall(changed if hellos > 1 else flight + changed if "--hasty" in sys.argv else flight)
    incoming.write(peer.recv(65536) or sys.exit("closed"))
print(hellos, "hellos")
