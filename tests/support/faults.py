"""faults.py COUNT|all: fail sbx's set-up calls one at a time, and see what the command could do.

Run in a prepared workspace whose script ./probe prints "started", then "LEAK" for each breach.
"""
import collections, os, random, re, subprocess, sys


def run(*options):
    with open("../input") as stdin, open("../input") as inherited:
        os.dup2(inherited.fileno(), 7)
        command = ["strace", "-f", "-b", "execve", "-o", "../trace", *options, "sbx", "./probe"]
        return subprocess.run(command, stdin=stdin, pass_fds=[7], timeout=30, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


run()
clean = run()
assert "started" in clean and "LEAK" not in clean, clean

# The C library aborts if futex fails, which a traced first process survives for ever.
# strace counts each process's calls by themselves. Those after the command starts are not set-up.
counts = collections.Counter()
for line in open("../trace"):
    if 'execve("./probe"' in line:
        break
    if call := re.match(r"(\d+) +(\w+)\(", line):
        counts[call[2], call[1]] += 1
faults = sorted({(name, n + 1) for (name, _), count in counts.items() for n in range(count)
                 if name not in ("execve", "exit", "close", "futex")})
if sys.argv[1] != "all":
    firsts = [fault for fault in faults if fault[1] == 1]
    faults = firsts + random.Random(os.environ["SEED"]).sample(faults, int(sys.argv[1]))

outcomes = collections.Counter()
for name, n in faults:
    output = run("-e", f"inject={name}:error=EIO:when={n}")
    outcome = "leaked" if "LEAK" in output else "confined" if "started" in output else "stopped"
    outcomes[outcome] += 1
    if outcome == "leaked":
        print(name, n, output)
print(dict(outcomes))
sys.exit(outcomes["leaked"] or not outcomes["stopped"] or not outcomes["confined"])
