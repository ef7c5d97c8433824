"""Seeded file operations, and a listing to compare their results.

tree.py churn SEED COUNT    change the current directory; one seed and one tree give one result
tree.py show DIR            every path with its type, mode and content
tree.py git DIR             the same, as far as git can tell
"""
import errno
import hashlib
import os
import random
import shutil
import stat
import sys

NAMES = [b"a", b"b", b"a.b", b"c d", b"-e", b'q"\\%20', b"new\nline", b"\xff\x1b[0m"]
WORDS = [b"one\n", b"two\n", b"three\n", b"\n", b"-- a\n", b"++ b\n", b"cr\r\n", b"\xfe\x1b\n"]


def walk(top=b"."):
    for name in sorted(os.listdir(top)):
        path = os.path.join(top, name)
        yield path
        if is_folder(path):
            yield from walk(path)


def is_folder(path):
    return os.path.isdir(path) and not os.path.islink(path)


def is_file(path):
    return os.path.isfile(path) and not os.path.islink(path)


def remove(path):
    if is_folder(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def content(rng):
    if rng.random() < 0.15:
        return b"\0" + rng.randbytes(rng.choice([0, 3, 200, 70000]))
    text = b"".join(rng.choices(WORDS, k=rng.choice([0, 1, 5, 40])))
    return text + rng.choice([b"", b"", b"no newline"])


def write(path, data, mode="wb"):
    with open(path, mode) as file:
        file.write(data)


def edit(rng, path):
    with open(path, "rb") as file:
        lines = file.readlines()
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(lines))
        lines[at : at + rng.randint(0, 2)] = rng.choices(WORDS, k=rng.randint(0, 2))
    write(path, b"".join(lines))


def move(source, target):
    if (target + b"/").startswith(source + b"/") or source.startswith(target + b"/"):
        return
    remove(target)
    try:
        os.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        shutil.copytree(source, target, symlinks=True)
        shutil.rmtree(source)


def step(rng):
    paths = list(walk())
    files = [path for path in paths if is_file(path)]
    folders = [path for path in paths if is_folder(path)]
    place = os.path.join(rng.choice([b"."] + folders), rng.choice(NAMES))
    kind = rng.choice(
        "write write write write folder folder folder link edit edit append truncate touch "
        "mode folder-mode move move remove refill".split()
    )
    if kind in ("write", "folder", "link") and rng.random() < 0.3 or not os.path.lexists(place):
        if kind in ("write", "folder", "link"):
            remove(place)
        if kind == "write":
            write(place, content(rng))
        elif kind == "folder":
            os.mkdir(place)
        elif kind == "link":
            os.symlink(rng.choice(NAMES + [b"..", b"/nowhere"]), place)
    if kind == "edit" and files:
        edit(rng, rng.choice(files))
    elif kind == "append" and files:
        write(rng.choice(files), content(rng), "ab")
    elif kind == "truncate" and files:
        os.truncate(rng.choice(files), rng.choice([0, 2, 20000]))
    elif kind == "touch" and files:
        os.utime(rng.choice(files))
    elif kind == "mode" and files:
        os.chmod(rng.choice(files), rng.choice([0o600, 0o644, 0o755, 0o664, 0o700]))
    elif kind == "folder-mode":
        os.chmod(rng.choice([b"."] + folders), rng.choice([0o700, 0o755, 0o1777]))
    elif kind == "move" and paths:
        move(rng.choice(paths), place)
    elif kind == "remove" and paths:
        remove(rng.choice(paths))
    elif kind == "refill" and folders:
        folder = rng.choice(folders)
        remove(folder)
        os.mkdir(folder)
        write(os.path.join(folder, rng.choice(NAMES)), content(rng))


def show(as_git):
    for path in [b"."] + list(walk()):
        mode = os.lstat(path).st_mode
        data = b""
        if stat.S_ISLNK(mode):
            data = os.readlink(path)
        elif stat.S_ISREG(mode):
            with open(path, "rb") as file:
                data = file.read()
        if not (as_git and stat.S_ISDIR(mode)):
            shown = mode & ~0o677 if as_git else mode
            print(path, oct(shown), hashlib.sha256(data).hexdigest()[:16])


if sys.argv[1] == "churn":
    generator = random.Random(sys.argv[2])
    os.umask(0o022)
    for _ in range(int(sys.argv[3])):
        step(generator)
else:
    os.chdir(sys.argv[2])
    show(sys.argv[1] == "git")
