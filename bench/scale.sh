#!/bin/bash
# Many sandboxes in one repository: starts a second, and the cost of 1,000 alive at once.
set -eu
mkdir app
cd app
git init -q -b main
# The usual soft limit.
ulimit -Sn 1024

python3 - <<'EOF'
import os, subprocess, time

def rate(command, count=1500):
    start = time.monotonic()
    loop = f"for i in $(seq {count // os.cpu_count()}); do {command} || exit; done"
    loops = [subprocess.Popen(["sh", "-c", loop]) for _ in range(os.cpu_count())]
    assert not any(each.wait() for each in loops)
    return count / (time.monotonic() - start)

ours = rate("sbx -- /bin/true")
time.sleep(2)
peer = rate("bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp /bin/true")
print(f"starts a second: sbx {ours:.0f}, bwrap with four mounts {peer:.0f}, ratio {ours / peer:.2f}")

def field(path, name):
    return sum(int(line.split()[1]) for line in open(path) if line.startswith(name))

def switches(pids):
    return sum(field(f"/proc/{pid}/status", ("voluntary_ctxt", "nonvoluntary_ctxt")) for pid in pids)

time.sleep(3)
COUNT, slab = 1000, field("/proc/meminfo", ("Slab", "KernelStack", "PageTables", "Percpu"))
started, tell = os.pipe()
runs = [subprocess.Popen(["sbx", "-c", "echo; exec sleep 600"], stdout=tell) for _ in range(COUNT)]
os.close(tell)
with open(started, "rb") as lines:
    assert len(lines.read(COUNT)) == COUNT
time.sleep(3)
inits = [int(open(f"/proc/{run.pid}/task/{run.pid}/children").read().split()[0]) for run in runs]
everyone = [run.pid for run in runs] + inits
# Init is not dumpable, so only its status can be read. This counts what it shares twice.
own = sum(field(f"/proc/{pid}/status", "RssAnon") for pid in everyone)
kernel = field("/proc/meminfo", ("Slab", "KernelStack", "PageTables", "Percpu")) - slab
before = switches(everyone)
time.sleep(5)
print(f"{COUNT} alive: at most {own / COUNT:.0f} KiB each in sbx's processes, {kernel / COUNT:.0f} KiB in the kernel;",
      f"{switches(everyone) - before} wake-ups in 5 idle seconds")
for run in runs:
    run.terminate()
assert all(run.wait() == -15 for run in runs)
EOF
