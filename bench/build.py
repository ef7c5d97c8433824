"""build.py SECONDS: build sbx's own source inside and outside, again and again for about that long.

A machine's speed drifts by more than 2% between two builds, but little between two compilations.
So the two builds advance together: each of make's commands runs on one side and then on the other,
and the sides take turns to go first. Starting and ending the sandbox count for the inside.
"""
import os, random, shutil, subprocess, sys, time

RESAMPLES = 2000
SHELL = 'mkdir tmp; export TMPDIR=$PWD/tmp; echo; while read -r step; do sh -c "$step" >&2 || exit; echo; done'


class Side:
    """A shell in a fresh copy of the source. Both keep the compiler's files on the same disk."""

    def __init__(self, name, *wrapper):
        self.name, self.wrapper = name, wrapper
        shutil.rmtree(name, ignore_errors=True)
        shutil.copytree(os.environ["SOURCE"], name)

    def start(self):
        self.shell = subprocess.Popen([*self.wrapper, "sh", "-c", SHELL], cwd=self.name, bufsize=0,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.shell.stdout.readline()

    def run(self, step):
        self.shell.stdin.write(step.encode() + b"\n")
        assert self.shell.stdout.readline(), step

    def end(self):
        self.shell.stdin.close()
        assert self.shell.wait() == 0 and os.path.exists(f"{self.name}/sbx")


def build(number):
    """The seconds that each step took, as (outside, inside)."""
    sides = Side("outside"), Side("inside", "sbx", "-q", "--")
    plan = subprocess.check_output(["make", "-n"], cwd="outside", text=True).replace("\\\n", " ")
    # A folder is made with the command after it, or each side would go first in only one kind.
    steps = []
    for line in plan.splitlines():
        steps.append(f"{steps.pop()} && {line}" if steps and steps[-1].startswith("mkdir") and
                     "&&" not in steps[-1] else line)
    actions = [Side.start, *(lambda side, step=step: side.run(step) for step in steps), Side.end]
    for turn, action in enumerate(actions, number):
        seconds = [0, 0]
        for which in turn % 2, 1 - turn % 2:
            began = time.perf_counter()
            action(sides[which])
            seconds[which] = time.perf_counter() - began
        yield seconds


def ratio(pairs):
    outside, inside = map(sum, zip(*pairs))
    return inside / outside


began, pairs, builds = time.monotonic(), [], 0
while not builds or (time.monotonic() - began) * (builds + 0.5) / builds < float(sys.argv[1]):
    pairs += build(builds)
    builds += 1
spread = sorted(ratio(random.choices(pairs, k=len(pairs))) for _ in range(RESAMPLES))
print(f"a C build of {sum(outside for outside, _ in pairs) / builds:.1f} s, {builds} times:",
      f"inside {ratio(pairs):.3f}, 95% interval {spread[RESAMPLES // 40]:.3f} to",
      f"{spread[-RESAMPLES // 40]:.3f}, from {len(pairs)} pairs of steps")
