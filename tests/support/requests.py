"""A caller of a monitor that has none of sbx's own checks, for tests/requests.bats.

requests.py CALLS RUN PID send MESSAGE...         print what each one brings
requests.py CALLS RUN PID fuzz SEED COUNT NAME... send random requests of these names
requests.py CALLS RUN PID usurp MESSAGE           signal for a socket that another process opened
"""
import contextlib
import ctypes
import functools
import json
import os
import random
import select
import signal
import socket
import sys

CONTROL_SIGNAL = signal.SIGRTMAX - 3
calls, run, monitor, mode, *words = sys.argv[1:]


def ring(token):
    if ctypes.CDLL(None, use_errno=True).sigqueue(int(monitor), CONTROL_SIGNAL, ctypes.c_long(token)):
        raise OSError(ctypes.get_errno(), "cannot signal: " + os.strerror(ctypes.get_errno()))


@functools.cache
def folder():
    return os.open(calls, os.O_PATH)


def call(ring=ring):
    token = int.from_bytes(os.urandom(3), "big")
    name = f"/proc/self/fd/{folder()}/{run}.{token}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(name)
        try:
            os.chmod(name, 0o666)
            listener.listen()
            listener.settimeout(20)
            ring(token)
            caller = listener.accept()[0]
        finally:
            with contextlib.suppress(FileNotFoundError):  # the monitor was first
                os.unlink(name)
    caller.settimeout(20)
    return caller


def exchange(caller, message, fds=()):
    """What comes back, until the reply to a request that no monitor knows. None at a hang-up."""
    heard = []
    try:
        socket.send_fds(caller, [message], fds)
        caller.send(b'{"the end": 1}')
        while text := caller.recv(1 << 16):
            reply = json.loads(text)
            assert isinstance(reply["event"], str)
            if "'the end'" in (reply.get("error") or ""):
                return heard
            heard.append(reply)
    except ConnectionError:
        pass
    return None


def ring_from_child(token):
    if os.fork() == 0:
        ring(token)
        os._exit(0)
    os.wait()


def random_request(names):
    here = os.getcwd()
    values = [True, False, None, 0, 1, 2, -1, 50, 2**31, 2**63 - 1, -(2**63), 1.5, [], {}, [[1]], "", "x" * 5000,
              "\x1b[2J\u202e", "%n%s", "no", "run", "time", "read", "write", "publish", "forward", "allow",
              "a.test", "*.test:0", "https://u:p@a.test/**", "8123", "0", "65536", "1:2:3", here, here + "/none",
              here + "/../beside", "relative"]
    fields = ["ms", "value", "rule", "yes", "answer", "target", "always", "expected"]
    request = {random.choice(names): random.choice(values)}
    if "widen" in request and random.random() < 0.8:
        request = {"widen": random.choice(["read", "write", "publish", "forward"]),
                   "value": random.choice(values[-11:]), "ms": random.choice([0, 1, 50])}
    for field in random.sample(fields, random.randrange(4)):
        request[field] = random.choice(values)
    text = json.dumps(request).encode()
    cut = random.randrange(len(text))
    return random.choices([text, text[:cut], text[:cut] + b"\xff\0" + text[cut:], b"[" * 9000, text + b" " * 40000],
                          [20, 1, 1, 1, 1])[0]


def fuzz(seed, count, *names):
    random.seed(seed)
    readable, writable = os.pipe()
    junk = os.memfd_create("junk")
    os.write(junk, random.randbytes(300))
    for _ in range(int(count)):
        with call() as caller:
            for _ in range(random.randrange(1, 5)):
                message = random_request(names)
                fds = random.choices([writable, junk], k=random.choice([0, 0, 1, 3, 20]))
                if random.random() < 0.2:
                    # Leave without waiting for the reply.
                    socket.send_fds(caller, [message], fds)
                    break
                if exchange(caller, message, fds) is None:
                    break
    os.close(writable)
    assert select.select([readable], [], [], 20)[0], "the monitor has kept a descriptor"


def send(message):
    try:
        with call(ring_from_child if mode == "usurp" else ring) as caller:
            print(message, "->", json.dumps(exchange(caller, message.encode())))
    except OSError as error:
        print("refused:", error)
        return False
    return True


if mode == "fuzz":
    fuzz(*words)
elif not all([send(word) for word in words]):
    sys.exit(1)
