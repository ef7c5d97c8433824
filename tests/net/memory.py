"""memory.py PID TEXT: succeed if TEXT is in the process's writable memory."""
import sys

pid, text = sys.argv[1:]
with open(f"/proc/{pid}/mem", "rb", 0) as memory:
    for line in open(f"/proc/{pid}/maps"):
        span, mode = line.split()[:2]
        start, end = (int(number, 16) for number in span.split("-"))
        if mode.startswith("rw") and memory.seek(start) and text.encode() in memory.read(end - start):
            sys.exit(0)
print("not found")
sys.exit(1)
