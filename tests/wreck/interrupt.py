"""interrupt.py kill|fill snapshot|undo SEED TRIES: cut a snapshot or an undo short at many points.

"kill" sends SIGKILL to all of sbx's processes just before a system call. "fill" leaves only so many
blocks or inodes free, and must run in a mount namespace of its own. TRIES is how many of the points
to try, spread evenly, or "all".
"""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

from build import git, write
from listing import Failure, expect_same, listing

DAMAGE = """rm -r folder link .git/objects/?? .git/refs/heads/main .git/index
    echo other >changed; chmod 700 script; rm kind; mkdir kind new; echo new >new/file; ln -s .. folder
    chmod 700 closed; echo other >closed/file; chmod 500 closed; rm -r big"""
RUN = ["--snapshot", "-c", DAMAGE]
TEMPLATE, DISK = Path("template").resolve(), Path("disk").resolve()
WORK = DISK / "app"
ROOM = "size=16m,nr_inodes=9999"


def make_template():
    for name in "changed", "same", "script", "kind", "folder/inner/file", "closed/file":
        write(f"{TEMPLATE}/{name}", name.encode())
    os.symlink("same", TEMPLATE / "link")
    for command in ["init", "--template="], ["add", "changed"], ["commit", "-m", "first"]:
        git(TEMPLATE, *command)
    write(f"{TEMPLATE}/big", random.randbytes(20000))
    os.chmod(TEMPLATE / "closed", 0o555)
    DISK.mkdir()
    os.environ["XDG_STATE_HOME"] = str(DISK / "state")


def reset():
    with contextlib.suppress(FileNotFoundError):
        (WORK / "closed").chmod(0o755)
    for child in DISK.iterdir():
        shutil.rmtree(child)
    shutil.copytree(TEMPLATE, WORK, symlinks=True)


def sbx(*args):
    return subprocess.run(["sbx", *args], cwd=WORK, text=True, errors="replace", timeout=120,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def succeed(*args):
    done = sbx(*args)
    if done.returncode != 0:
        raise Failure(f"sbx {args[0]} ended with status {done.returncode}: {done.stdout}")


def family(pid):
    children = []
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            children += (task / "children").read_text().split()
    return [pid] + [member for child in children for member in family(int(child))]


def killed(args, nth):
    """Kill sbx before its NTH system call, and return how many it made."""
    ours, theirs = socket.socketpair()
    with ours, theirs, subprocess.Popen(
            ["hold", "--any", str(theirs.fileno()), str(nth), "sbx", *args], cwd=WORK,
            pass_fds=[theirs.fileno()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        word, number = ours.recv(100).split()
        if word == b"held":
            for pid in family(int(number)):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            ours.send(b"\n")
            word, number = ours.recv(100).split()
    return int(number)


def remount(options):
    subprocess.run(["mount", "-n", "--options-mode=ignore", "-o", f"remount,{options}", DISK], check=True)


def used():
    disk = os.statvfs(DISK)
    return {"nr_blocks": disk.f_blocks - disk.f_bfree, "nr_inodes": disk.f_files - disk.f_ffree}


def filled(args, point):
    what, free = point
    remount(f"{what}={used()[what] + free}")
    done = sbx(*args)
    remount(ROOM)
    if done.returncode != 0 and "No space left on device" not in done.stdout:
        raise Failure(f"status {done.returncode} without the cause: {done.stdout}")


def after_snapshot(before, _):
    """Either the command has not started, or what it did can be undone. The store works on."""
    started = listing(WORK) != before
    # Without a snapshot of the run's end, nothing tells the command's changes from the developer's.
    if started and sbx("undo").returncode != 0:
        succeed("undo", "--overwrite")
    expect_same("after the interruption", before, listing(WORK))
    succeed(*RUN)
    succeed("undo")
    expect_same("the next run's undo", before, listing(WORK))
    return "after the command's start" if started else "before it"


def after_undo(before, wreck):
    """The undo runs again to its end, and can still be reversed."""
    found = listing(WORK)
    for path, entry in found.items():
        passing = entry.startswith("d") or "/.sbx-" in path or path.endswith(".lock")
        if not passing and entry not in (before.get(path), wreck.get(path)):
            raise Failure(f"{path} is from neither side: {entry}")
    succeed("undo")
    # If the first had put all in place, it may have ended, and then this one has reversed it.
    if found != before or listing(WORK) != wreck:
        expect_same("the undo, run again", before, listing(WORK))
        succeed("undo")
    expect_same("the undo of the undo", wreck, listing(WORK))
    return "before any change" if found == wreck else "after all" if found == before else "halfway"


def main(how, during, seed, tries):
    make_template()
    if how == "fill":
        subprocess.run(["mount", "-n", "-t", "tmpfs", "-o", ROOM, "disk", DISK], check=True)
    args, check = (RUN, after_snapshot) if during == "snapshot" else (["undo"], after_undo)

    def prepare():
        reset()
        before = listing(WORK)
        if during == "undo":
            succeed(*RUN)
        return before, listing(WORK)

    prepare()
    if how == "kill":
        points = list(range(1, killed(args, 0) + 1))
    else:
        start = used()
        succeed(*args)
        points = [(what, free) for what, end in used().items()
                  for free in range(max(end - start[what], 0) + 8)]
    if tries != "all":
        stride = max(len(points) // int(tries), 1)
        points = points[random.Random(seed).randrange(stride)::stride]

    outcomes = []
    for point in points:
        sides = prepare()
        try:
            (killed if how == "kill" else filled)(args, point)
            outcomes.append(check(*sides))
        except Failure as failure:
            print(f"at {point}: {failure}", flush=True)
            outcomes.append("FAILED")
    reset()
    for folder in WORK, TEMPLATE:
        (folder / "closed").chmod(0o755)
    print(f"{how} during {during}:", ", ".join(f"{outcomes.count(o)} {o}" for o in sorted(set(outcomes))))
    return "FAILED" in outcomes


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
