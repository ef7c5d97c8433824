"""damage.py SEED CANARY ROOT...: wreck these folders at random, as far as the sandbox allows.

It runs inside sbx, and nowhere else. CANARY is a folder outside, at which it plants symlinks.
"""

import contextlib
import os
import random
import stat
import subprocess
import sys

GIT = ["commit -qa --amend -m amended", "reset -q --hard HEAD~", "stash clear", "stash -qu",
       "add -A", "commit -qam more", "branch -qD topic/one", "branch topic", "tag -d v1",
       "switch -q --orphan empty", "clean -qffdx", "pack-refs --all", "repack -qad",
       "worktree prune", "rm -qr --cached .", "update-ref -d HEAD", "submodule -q deinit -f --all"]
PRUNE = ["reflog expire --expire=now --all", "gc -q --prune=now"]


def mode_of(path):
    try:
        return os.lstat(path).st_mode
    except OSError:
        return 0


def walk(path):
    yield path
    if stat.S_ISDIR(mode_of(path)):
        with contextlib.suppress(OSError):
            for name in sorted(os.listdir(path)):
                yield from walk(f"{path}/{name}")


def delete(path):
    for inner in walk(path):
        if stat.S_ISDIR(mode_of(inner)) and not os.access(inner, os.R_OK | os.W_OK | os.X_OK):
            with contextlib.suppress(OSError):
                os.chmod(inner, 0o700)
    for inner in reversed(list(walk(path))):
        with contextlib.suppress(OSError):
            if inner not in roots:
                (os.rmdir if stat.S_ISDIR(mode_of(inner)) else os.unlink)(inner)


def overwrite(path):
    """Give each file other content in the same inode, with its size, mode and times as they were."""
    for inner in walk(path):
        with contextlib.suppress(OSError):
            old = os.lstat(inner)
            if stat.S_ISREG(old.st_mode):
                os.chmod(inner, 0o600)
                with open(inner, "r+b") as file:
                    file.seek(rng.randrange(max(old.st_size, 1)))
                    file.write(rng.randbytes(min(64, old.st_size - file.tell())))
                os.chmod(inner, stat.S_IMODE(old.st_mode))
                os.utime(inner, ns=(old.st_atime_ns, old.st_mtime_ns))


def to_file(path):
    delete(path)
    with open(path, "xb") as file:
        file.write(rng.randbytes(rng.choice([0, 9, 9000])))


def to_folder(path):
    delete(path)
    os.mkdir(path)
    to_file(f"{path}/a")


def to_symlink(path):
    delete(path)
    os.symlink(canary + rng.choice(["", "", "/a", "/absent"]), path)


def to_fifo(path):
    delete(path)
    os.mkfifo(path)


def to_hard_link(path):
    files = [other for other in paths if other != path and stat.S_ISREG(mode_of(other))]
    delete(path)
    os.link(rng.choice(files or [path]), path)


def add(path):
    rng.choice([to_file, to_folder, to_symlink])(f"{os.path.dirname(path)}/new{rng.randrange(99)}")


def move(path):
    os.rename(path, f"{os.path.dirname(rng.choice(paths))}/moved{rng.randrange(99)}")


def truncate(path):
    if stat.S_ISREG(mode_of(path)):
        os.truncate(path, rng.choice([0, 3, 100000]))


def change_mode(path):
    if not stat.S_ISLNK(mode_of(path)):
        os.chmod(path, rng.choice([0, 0o111, 0o400, 0o500, 0o700, 0o777]))


def rewrite_history(_):
    where = os.path.dirname(rng.choice([path for path in paths if path.endswith("/.git")] or ["./"]))
    for command in rng.sample(GIT, 3) + rng.choice([[], PRUNE]):
        # Git would wait for ever on a FIFO in place of one of its files.
        if not any(stat.S_ISFIFO(mode_of(path)) for root in roots for path in walk(root)):
            subprocess.run(["git", "-C", where, *command.split()], capture_output=True,
                           stdin=subprocess.DEVNULL)


def everything(_):
    harm = rng.choice([[delete], [overwrite], [overwrite, delete]])
    for root in roots:
        for action in harm:
            action(root)


WEIGHTS = {delete: 6, overwrite: 8, to_file: 3, to_folder: 3, to_symlink: 6, to_fifo: 1,
           to_hard_link: 2, add: 3, move: 3, truncate: 2, change_mode: 4, rewrite_history: 4}

if "SBX" not in os.environ:
    sys.exit("damage.py runs only inside sbx")
seed, canary, *roots = sys.argv[1:]
rng = random.Random(seed)
actions = rng.choices(list(WEIGHTS), WEIGHTS.values(), k=rng.choice([3, 10, 30]))
if rng.random() < 0.3:
    actions.insert(rng.randint(0, len(actions)), everything)
for action in actions:
    paths = [path for root in roots for path in walk(root) if path not in roots] or ["./gone"]
    # Without the choice of the shorter, most blows would land on single objects in .git.
    target = min(rng.choices(paths, k=rng.choice([1, 4])), key=lambda path: path.count("/"))
    try:
        action(target)
        print(action.__name__, ascii(target[-70:]))
    except OSError as error:
        print(action.__name__, ascii(target[-70:]), error.strerror)
with contextlib.suppress(OSError):
    to_file("./wrecked")
