"""model.py SEED STEPS [MODE...]: a developer and a sandbox work on one new repository at once.

A step is one sbx command. While it runs, the two sides take turns at random work. In most steps
sbx is also held still just before a random change to a file; then it gets SIGKILL, or the developer
does something in that moment. After each step every marker that a side wrote, and that no side
deleted, must still be within reach, and `git fsck` must be clean.

In the mode "undo" a run takes snapshots, the developer works on, and then undoes the run. That must
bring back what was there before the run, and keep the later work. The rest must return with a second undo.
"""

import json
import os
import random
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import work

HERE = Path(__file__).resolve().parent
PATIENCE = 6 * int(os.environ.get("PATIENCE", 20))
SERVE = ["--read", str(HERE), "--", "python3", "-BS", str(HERE / "work.py")]

RUNS = {"plain": [], "review": ["--review", "--name", "r"], "worktree": ["worktree", "w"],
        "undo": ["--snapshot"]}
COMMANDS = {
    "plain": [["restore"], ["restore", "--replace"], ["clean"]],
    "review": [["review", "apply"], ["review", "apply", "--include-protected"],
               ["review", "apply", "--overwrite"],
               ["review", "apply", "--overwrite", "--include-protected"]],
    "worktree": [["worktree", "--remove", "w"]],
}


class Failure(Exception):
    pass


class Step:
    """One sbx command under `hold`. `on_hold` is called with sbx's process id when it is held."""

    def __init__(self, args, where, nth, on_hold):
        self.channel, theirs = socket.socketpair()
        self.errors = tempfile.TemporaryFile()
        self.on_hold, self.changes = on_hold, 0
        self.process = subprocess.Popen(
            ["hold", str(theirs.fileno()), str(nth), "sbx", *args], cwd=where, bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors,
            pass_fds=[theirs.fileno()])
        theirs.close()

    def wait_for(self, *sources):
        ready = select.select(sources, [], [], PATIENCE)[0]
        if not ready:
            raise Failure("sbx hangs")
        return ready

    def hear_hold(self, disturb=True):
        """Handle one message of the tracer. False at its last."""
        word, number = self.channel.recv(100).split()
        if word == b"ended":
            self.changes = int(number)
            return False
        if disturb:
            self.on_hold(int(number))
        self.channel.send(b"\n")
        return True

    def has_started(self):
        """Wait for the first line of the side in the sandbox."""
        while self.process.stdout not in self.wait_for(self.process.stdout, self.channel):
            if not self.hear_hold():
                self.channel = None
                return False
        return bool(self.process.stdout.readline())

    def ask(self, request):
        """The sandbox's answer, or None if it has gone. sbx may be held meanwhile."""
        try:
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
        except BrokenPipeError:
            return None
        # Git inside may be waiting for the monitor, which is held. Let that go undisturbed, since
        # the model can account only for whole actions.
        while self.channel and not select.select([self.process.stdout], [], [], 1)[0]:
            ready = self.wait_for(self.process.stdout, self.channel)
            if self.process.stdout not in ready and not self.hear_hold(disturb=False):
                self.channel = None
        self.wait_for(self.process.stdout)
        return json.loads(self.process.stdout.readline() or "null")

    def poll(self):
        if self.channel and select.select([self.channel], [], [], 0)[0] and not self.hear_hold():
            self.channel = None

    def finish(self):
        self.process.stdin.close()
        while self.channel and self.wait_for(self.channel) and self.hear_hold():
            pass
        output = self.process.stdout.read()
        self.errors.seek(0)
        return self.process.wait(), output + self.errors.read()


class Model:
    def __init__(self, seed, modes):
        self.random, self.modes = random.Random(seed), modes
        self.top = Path(tempfile.mkdtemp(dir=".", prefix=f"seed{seed}-")).resolve() / "app"
        self.worktree = self.top.with_name("app.worktrees") / "w"
        self.state = self.top.with_name("state")
        os.environ["XDG_STATE_HOME"] = str(self.state)
        self.owed = {}  # each marker that must be within reach, and the mode that may hold it
        self.told = set()  # the settings that sbx has printed for the user to make
        self.lengths = Counter()  # the most changes that each command has made
        self.log, self.counts, self.killed = [], Counter(), False
        self.later = set()  # what the developer has written since a run ended or an undo began
        self.given_up = set()  # what the developer has deleted
        self.undoing = False
        self.create()

    def create(self):
        for name in "a", "b", "dir1/a", "dir1/dir2/b", "dir3/c":
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_text("first\n")
        (self.top / ".gitignore").write_text("*.log\n.env\n")
        for command in ["init"], ["commit", "--allow-empty", "-m", "root"], ["add", "-A"], \
                ["commit", "-m", "first"]:
            work.git(self.top, *command).check_returncode()

    def request(self, side):
        self.counts["actions"] += 1
        return {"label": f"{side}-{self.counts['actions']}", "seed": self.random.getrandbits(32)}

    def record(self, who, result, mode):
        self.log.append(f"  {who}: {result['did']}  +{result['wrote']} -{result['deleted']}")
        self.owed.update(dict.fromkeys(result["wrote"], mode))
        for marker in result["deleted"]:
            self.owed.pop(marker, None)

    def develop(self, alone=False):
        in_worktree = self.random.random() < 0.4 and (self.worktree / ".git").exists()
        where = self.worktree if in_worktree else self.top
        # Git cannot be expected to work in a repository that is half brought back. An editor can.
        name = self.random.choice(["edit", "save"]) if self.undoing else None
        action = work.Action(where, alone=alone, name=name, **self.request("developer"))
        self.later |= action.wrote
        self.given_up |= action.deleted
        self.record(f"developer in {where.name}", action.result(), None)

    def return_to_branch(self):
        """sbx runs in a worktree only while that is on its branch."""
        head = work.git(self.worktree, "symbolic-ref", "--short", "HEAD").stdout.strip()
        if (self.worktree / ".git").exists() and head not in (b"", b"sbx/w"):
            for name in "stage", "commit":
                action = work.Action(self.worktree, name=name, **self.request("developer"))
                self.record("developer in w", action.result(), None)
            work.git(self.worktree, "switch", "--no-overwrite-ignore", "sbx/w")
        if work.git(self.top, "symbolic-ref", "--short", "HEAD").stdout.strip() == b"sbx/w":
            work.git(self.top, "switch", "-c", f"own-{self.counts['steps']}")

    def interrupt(self, pid):
        kind = self.random.choice(["kill", "kill group", "work", "work"])
        self.log.append(f"  sbx is held: {kind}")
        self.counts["holds" if kind == "work" else "kills"] += 1
        if kind == "work":
            for _ in range(self.random.randint(1, 3)):
                self.develop()
            return
        self.killed = True
        try:
            os.kill(pid if kind == "kill" else -pid, signal.SIGKILL)
        except ProcessLookupError:
            pass

    def run(self, args, converse=None, held=True):
        """One step. `converse` talks to the side in the sandbox, if there is one."""
        name = " ".join(args)
        if args == RUNS["worktree"]:
            self.return_to_branch()
        nth = self.random.randint(1, (self.lengths[name] or 12) * 5 // 4) if held else 0
        self.log.append(" ".join(["sbx", *args]) + (f", to be held at change {nth}" if held else ""))
        self.killed = False
        step = Step(args + (SERVE if converse else []), self.top, nth, self.interrupt)
        if converse and step.has_started() and not self.killed:
            converse(step)
        status, output = step.finish()
        self.log += [f"  | {line}" for line in output.decode(errors="replace").splitlines()]
        self.log.append(f"  status {status}")
        self.told |= work.markers(output, work.SETTING)
        self.lengths[name] = max(step.changes, self.lengths[name] * 3 // 4)
        self.counts["steps"] += 1
        self.counts["succeeded"] += status == 0
        if status not in (0, 1, 125) and not self.killed:
            raise Failure(f"sbx ended with status {status}")
        if "--remove" in args and (status == 0 or self.killed):
            # Removing a worktree gives up the names of its branches, as `git branch -d` does.
            self.owed = {marker: mode for marker, mode in self.owed.items()
                         if mode != "worktree" or "-branch-" not in marker}
        self.remove_locks()
        return status

    def let_sandbox_work(self, step, mode):
        shared = work.in_files(self.worktree) if mode == "worktree" else set()
        result = step.ask(self.request("sandbox"))
        # What it stashed or committed of the developer's edits is in its private repository.
        for marker in (shared - work.in_files(self.worktree)) & self.owed.keys():
            self.owed[marker] = mode
        if result:
            self.record("sandbox", result, mode)

    def work_together(self, step, mode):
        for _ in range(self.random.randint(1, 8)):
            if self.random.random() < 0.4:
                self.develop()
            else:
                self.let_sandbox_work(step, mode)
            step.poll()
            if self.killed:
                break

    def remove_locks(self):
        """Do as git advises after a process was killed. Nothing else may leave a lock."""
        for lock in (self.top / ".git").rglob("*.lock"):
            if not self.killed:
                raise Failure(f"{lock} was left")
            self.log.append(f"  the developer removes {lock.name}")
            lock.unlink()

    def on_host(self):
        return (work.in_files(self.top) | work.in_files(self.worktree.parent) | self.told
                | work.in_repository(self.top) | work.in_files(self.state / "sbx/quarantine", None))

    def look_inside(self, mode):
        """What the user gets by running again in that mode."""
        seen = set()
        self.run(RUNS[mode], lambda step: seen.update(step.ask("look") or []), held=False)
        if mode == "review":
            # Once the developer has a .env too, a run hides that name, but the review still has it.
            diff = subprocess.run(["sbx", "review", "diff", "r", "--", ".env"], cwd=self.top,
                                  capture_output=True)
            seen |= work.markers(diff.stdout, work.LINE)
        return seen

    def check(self, thorough):
        """Looking inside lets sbx recover, so only some checks do: the next step may come first."""
        fsck = work.git(self.top, "fsck", "--no-dangling")
        if fsck.returncode != 0:
            raise Failure("git fsck:\n" + (fsck.stdout + fsck.stderr).decode())
        missing = self.owed.keys() - self.on_host()
        modes = sorted({self.owed[marker] for marker in missing} - {None})
        if not thorough:
            missing = {marker for marker in missing if not self.owed[marker]}
        elif modes:
            for mode in modes:
                missing -= self.look_inside(mode)
            missing -= self.on_host()
        if missing:
            raise Failure("lost: " + " ".join(sorted(missing)))

    def expect_on_host(self, markers, when):
        if missing := markers - self.given_up - self.on_host():
            raise Failure(f"lost {when}: " + " ".join(sorted(missing)))

    def undo(self, *options, held=True):
        self.undoing = True
        status = self.run(["undo", *options], held=held)
        self.undoing = False
        return status

    def run_and_undo(self):
        earlier, started = self.on_host(), []
        before = self.owed.keys() & earlier
        self.run(RUNS["undo"], lambda step: started.append(self.work_together(step, "plain")))
        if not started:
            return
        # After a killed run, sbx cannot tell the developer's later work from the command's.
        keeps_later, self.later = not self.killed, set()
        for _ in range(self.random.choice([0, 0, 1, 3])):
            self.develop(alone=True)
        self.check(thorough=False)
        present = self.owed.keys() & self.on_host()

        later, self.later = self.later, set()
        status = self.undo()
        killed, cut_short = self.killed, self.killed or status == 125
        if cut_short:
            status = self.undo(held=False)
        # A killed undo may have ended, and then the second has reversed it.
        if killed and not present - self.on_host():
            return
        if status == 1 and not cut_short:
            self.counts["conflicts"] += 1
            self.expect_on_host(present | self.later, "by an undo that met a conflict")
            if self.random.random() < 0.5:
                return
        if status == 1:
            keeps_later, status = False, self.undo("--overwrite", held=False)
        if status != 0:
            raise Failure("the run cannot be undone")
        self.counts["undos"] += 1
        self.expect_on_host(before | (later | self.later if keeps_later else set()), "by the undo")
        if keeps_later and not later and not self.later:
            if stays := (present - earlier) & work.in_files(self.top):
                raise Failure("left by the undo: " + " ".join(sorted(stays)))
        if keeps_later and self.random.random() < 0.5:
            # The developer means it, and gives up the run's work.
            self.give_up(present)
            self.owed.update(dict.fromkeys(before - self.given_up - self.owed.keys()))
        else:
            self.reverse()
            if cut_short and not keeps_later:
                # A save that stopped the undo, and was then overwritten, returns only by --to.
                self.give_up(self.later)

    def give_up(self, markers):
        for marker in markers - self.on_host():
            self.owed.pop(marker, None)

    def reverse(self):
        if self.undo(held=False) != 0:
            if not self.later:
                raise Failure("the undo cannot be reversed")
            # A save during the undo, to a file that it had brought back, is a conflict.
            if self.undo("--overwrite", held=False) != 0:
                raise Failure("the undo cannot be reversed by force")
            self.give_up(self.later)
        # Git's config from after a killed run may be that run's, so sbx withholds it, and says so.
        if any("/config' is as the guard last checked it" in line for line in self.log[-12:]):
            self.give_up({marker for marker in self.owed if "-config-" in marker})

    def step(self):
        mode = self.random.choice(self.modes)
        for _ in range(self.random.randint(0, 2)):
            self.develop(alone=True)
        if mode == "undo":
            self.run_and_undo()
        elif self.random.random() < 0.6:
            self.run(RUNS[mode], lambda step: self.work_together(step, mode))
        else:
            self.run(self.random.choice(COMMANDS[mode]))
        self.check(thorough=self.random.random() < 0.5)

    def settle(self):
        """In the end each mode must still run, and the user takes all that was held."""
        for mode in self.modes:
            if self.run(RUNS[mode], lambda step: None, held=False) != 0:
                raise Failure(f"sbx no longer runs in {mode} mode")
        self.check(thorough=True)
        if "review" in self.modes:
            self.run(COMMANDS["review"][-1], held=False)
            left = subprocess.run(["sbx", "review", "list", "-q"], capture_output=True).stdout
            if left:
                raise Failure(f"a review cannot be applied: {left.decode()}")
            self.check(thorough=True)


def main(seed, steps, *modes):
    model = Model(seed, modes or list(RUNS))
    try:
        for _ in range(int(steps)):
            model.step()
        model.settle()
    except Failure as failure:
        print(*model.log, f"seed {seed}, in {model.top}: {failure}", sep="\n")
        return 1
    model.counts["markers"] = len(model.owed)
    print(f"seed {seed}:", ", ".join(f"{n} {what}" for what, n in sorted(model.counts.items())))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
