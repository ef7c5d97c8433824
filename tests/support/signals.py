"""Print each signal as it arrives, and how many there were once SIGUSR2 or a line of input comes."""
import os, select, signal, sys

reader, writer = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(writer)
for name in "INT TERM HUP USR1 USR2 WINCH".split():
    signal.signal(signal.Signals["SIG" + name], lambda *_: None)
print("listening", flush=True)

count = 0
sources = [reader] + [0] * sys.stdin.isatty()
while reader in select.select(sources, [], [])[0]:
    number = os.read(reader, 1)[0]
    if number == signal.SIGUSR2:
        break
    count += 1
    print("got", signal.Signals(number).name, flush=True)
print("total", count, flush=True)
