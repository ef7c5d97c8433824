"""Put good and bad queries to the sandbox's resolver, with only a.test allowed."""
import socket
import struct

RESOLVER = (open("/etc/resolv.conf").read().split()[1], 53)
A, TXT, AAAA, OPT = 1, 16, 28, 41
OK, MALFORMED, NO_SUCH_NAME, BAD_VERSION = 0, 1, 3, 16


def query(labels, kind, version=None):
    name = b"".join(bytes([len(label)]) + label for label in labels)
    extension = b"" if version is None else struct.pack(">xHHxB4x", OPT, 4096, version)
    header = b"id\1\0\0\1" + bytes(5) + bytes([bool(extension)])
    return header + name + b"\0" + struct.pack(">HH", kind, 1) + extension


def over_udp(message):
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.settimeout(20)
        peer.sendto(b"\xff", RESOLVER)
        peer.sendto(message, RESOLVER)
        return peer.recv(512)


def over_tcp(message):
    with socket.create_connection(RESOLVER, timeout=20) as peer:
        for byte in struct.pack(">H", len(message)) + message:
            peer.send(bytes([byte]))
        return peer.recv(514)[2:]


with socket.create_connection(RESOLVER, timeout=20) as oversized:
    oversized.send(b"\xff\xff")
    assert oversized.recv(1) == b""

for ask in over_udp, over_tcp:
    for message, code, answers in [
        (query([b"A", b"TEST"], A), OK, 1),
        (query([b"a", b"test"], AAAA), OK, 1),
        (query([b"a", b"test"], TXT), OK, 0),
        (query([b"b", b"test"], TXT), NO_SUCH_NAME, 0),
        (query([b"a.test"], A), NO_SUCH_NAME, 0),
        (query([b"a", b"test\0"], A), NO_SUCH_NAME, 0),
        (query([b"x" * 63] * 4 + [b"a", b"test"], A), MALFORMED, 0),
        (query([b"a", b"test"], A)[:-3], MALFORMED, 0),
    ]:
        reply = ask(message)
        assert (reply[:2], reply[3] & 15, reply[7]) == (b"id", code, answers), (message, reply)

    for version, code in (0, OK), (1, BAD_VERSION):
        reply = ask(query([b"a", b"test"], A, version))
        kind, upper = struct.unpack(">xHxxB5x", reply[-11:])
        assert (reply[7], reply[11], kind, upper << 4 | reply[3] & 15) == (code == OK, 1, OPT, code), reply
