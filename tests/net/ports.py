"""Opens, closes and dials ports for ports.bats: one order a line, and one answer for each."""
import socket
import subprocess
import sys
import threading

servers = {}


def greet(server, port):
    try:
        while True:
            with server.accept()[0] as client:
                client.sendall(f"port {port}\n".encode())
    except OSError:
        pass


def serve(address, port):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    server = socket.create_server((address, int(port)), family=family)
    thread = threading.Thread(target=greet, args=(server, port), daemon=True)
    thread.start()
    servers[port] = server, thread


def close(port):
    server, thread = servers.pop(port)
    server.shutdown(socket.SHUT_RDWR)
    thread.join()
    server.close()


def churn(count):
    for _ in range(int(count)):
        socket.create_server(("127.0.0.1", 0)).close()


def fetch(port):
    with socket.create_connection(("localhost", int(port))) as client:
        return client.makefile().readline().strip()


def run(*command):
    subprocess.run(command, check=True, stdout=sys.stderr)


def ready():
    pass


for line in sys.stdin:
    order, *arguments = line.split()
    try:
        print(globals()[order](*arguments) or "done", flush=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print("failed:", error, flush=True)
