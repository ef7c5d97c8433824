"""listing.py DIR: every path beneath DIR with its type, mode and content, as JSON.

It shares no code with sbx, and is the judge of "byte for byte". A file also has its time of
modification and its number of names beneath DIR.
"""

import hashlib
import json
import os
import stat
import subprocess
import sys


def describe(folder, name, path, found, names):
    status = os.lstat(name, dir_fd=folder)
    mode = status.st_mode
    found[path] = stat.filemode(mode)
    if stat.S_ISLNK(mode):
        found[path] += " " + os.readlink(name, dir_fd=folder)
    elif stat.S_ISREG(mode):
        with open(os.open(name, os.O_RDONLY, dir_fd=folder), "rb") as file:
            found[path] += " " + hashlib.sha256(file.read()).hexdigest()[:20]
        found[path] += f" {status.st_mtime_ns}"
        names.setdefault(status.st_ino, []).append(path)
    elif stat.S_ISDIR(mode):
        inner = os.open(name, os.O_RDONLY, dir_fd=folder)
        try:
            for child in os.listdir(inner):
                describe(inner, child, f"{path}/{child}", found, names)
        finally:
            os.close(inner)


def describe_all(top):
    found, names = {}, {}
    describe(None, top, ".", found, names)
    for paths in names.values():
        # In a git directory such a name is a lock, which no undo brings back.
        count = sum(not path.endswith(".lock") for path in paths)
        for path in paths:
            found[path] += f" {count}"
    return found


def listing(top):
    try:
        return describe_all(top)
    except PermissionError:
        # A user namespace gives the right to read one's own files, whatever their modes.
        return json.loads(subprocess.check_output(
            ["unshare", "-Ur", sys.executable, "-BS", __file__, top]))


class Failure(Exception):
    pass


def expect_same(what, wanted, found):
    wrong = [f"  {path!a}: {found.get(path)!a}, not {wanted.get(path)!a}"
             for path in sorted(wanted.keys() | found.keys()) if wanted.get(path) != found.get(path)]
    if wrong:
        raise Failure("\n".join([f"{what}: {len(wrong)} paths differ", *wrong[:12]]))


if __name__ == "__main__":
    json.dump(describe_all(sys.argv[1]), sys.stdout)
