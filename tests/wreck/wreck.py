"""wreck.py FIRST COUNT: for each seed, build a workspace, wreck it inside sbx, and undo that twice.

The first undo must give the workspace back and the second the wreck, and neither may touch the
canary, a folder outside at which the wreck's symlinks point.
"""

import os
import random
import re
import subprocess
import sys
import tempfile

from build import Workspace, write
from listing import Failure, expect_same, listing

HERE = os.path.dirname(os.path.abspath(__file__))
PATIENCE = 6 * int(os.environ.get("PATIENCE", 20))
OTHER_WORKTREE = re.compile(r"\./app/\.git/((logs/)?([A-Z_]+|refs/heads/(main|linked))|index|worktrees/.*)")


def sbx(log, where, *args):
    done = subprocess.run(["sbx", *args], cwd=where, stdin=subprocess.DEVNULL, timeout=PATIENCE,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    log += [f"sbx {args[0]}", *(f"  | {line}" for line in done.stdout.decode(errors="replace").splitlines())]
    return done.returncode


def undo(log, where):
    if status := sbx(log, where, "undo"):
        raise Failure(f"undo ended with status {status}")


def without_leftovers(found):
    """No undo brings back a pipe, or a lock of git's."""
    return {path: entry for path, entry in found.items()
            if not entry.startswith("p") and not re.search(r"\.git/.*\.lock$", path)}


def as_far_as_undone(wanted, present, found):
    """With a worktree outside the workspace, an undo leaves what may be that worktree's work.

    That is its own files and branch, and whatever is new, since it may name the new objects.
    """
    return wanted | {path: found.get(path) for path in wanted.keys() | found.keys()
                     if path.startswith("./app/.git/") and found.get(path) == present.get(path)
                     and (path not in wanted or OTHER_WORKTREE.fullmatch(path))}


def canary_state(canary):
    return {path: f"{entry} {os.lstat(f'{canary}/{path}').st_ctime_ns}"
            for path, entry in listing(canary).items()}


def try_seed(seed, base, log):
    top, canary = f"{base}/top", f"{base}/canary"
    os.environ["XDG_STATE_HOME"] = f"{base}/state"
    for name in "a", "b", "c", "file", "HEAD", "heads/main":
        write(f"{canary}/{name}", b"canary\n")
    workspace = Workspace(random.Random(seed), top, canary)
    log.append("with " + ", ".join(workspace.has))
    outer = [path for path in (f"{top}/app.git", f"{top}/app/.git")
             if os.path.isdir(path) and not path.startswith(workspace.path + "/")]
    before, untouched = listing(top), canary_state(canary)

    # The guard may stop a run that damages a repository, which is one more thing to undo.
    sbx(log, workspace.path, "--snapshot", "--read", HERE, "--", "python3", "-BS",
        f"{HERE}/damage.py", str(seed), canary, ".", *outer)
    wreck = listing(top)
    if wreck == before:
        raise Failure("nothing was wrecked")
    found = wreck
    for what, wanted in ("the undo", before), ("the second undo", wreck):
        undo(log, workspace.path)
        expect_same("the canary", untouched, canary_state(canary))
        present, found = found, listing(top)
        view = dict if wanted is before else without_leftovers
        if wanted is before and os.path.isdir(f"{top}/linked"):
            wanted = as_far_as_undone(wanted, present, found)
        expect_same(what, view({path: entry for path, entry in wanted.items() if entry}), view(found))
    return sum(before.get(path) != wreck.get(path) for path in before.keys() | wreck.keys())


def main(first, count):
    failed = paths = 0
    for seed in range(first, first + count):
        base, log = tempfile.mkdtemp(dir=os.getcwd(), prefix=f"seed{seed}-"), []
        try:
            paths += try_seed(seed, base, log)
        except (Failure, subprocess.TimeoutExpired) as failure:
            print(*log, f"seed {seed}: {failure}", sep="\n", flush=True)
            failed += 1
        subprocess.run(["unshare", "-Ur", "rm", "-rf", base], check=True)
    print(f"{count - failed} of {count} workspaces came back, with {paths} wrecked paths")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
