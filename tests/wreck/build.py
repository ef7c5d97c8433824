"""Random workspaces, from a plain folder to a repository with all that git can hang on one."""

import os
import subprocess

NAMES = ["a", "A", "b.c", "c d", "-e", 'q"\\%20', "new\nline", "\udcff\x1b[0m", "é", "e\u0301", ".dot",
         "x.lock", "HEAD", "*", "n" * 255]
FILE_MODES = [0o644] * 6 + [0o755, 0o755, 0o600, 0o444, 0o400, 0o666, 0o640]
FOLDER_MODES = [0o700, 0o750, 0o555, 0o1777, 0o2755]
SIZES = [0, 1, 7, 7, 100, 100, 4096, 4097, 70000]


def git(where, *args):
    subprocess.run(["git", "-C", where, "-c", "protocol.file.allow=always", *args], check=True,
                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def write(path, data):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)


class Workspace:
    """Builds beneath `top`. `path` is where sbx is to run, and `has` names what it was given."""

    def __init__(self, rng, top, canary):
        self.rng, self.top, self.canary = rng, top, canary
        self.path, self.has = f"{top}/app", []
        os.makedirs(self.path)
        if self.maybe("repository", 0.8):
            self.repository()
        self.scatter(self.path, rng.randint(5, 40))
        if self.maybe("nested", 0.3):
            self.history(f"{self.path}/vendored/inner")
            write(f"{self.path}/vendored/inner/uncommitted", self.content())
        if self.maybe("deep", 0.3):
            write(self.path + "/deep" * rng.choice([20, 100]) + "/file", self.content())
        if self.maybe("big", 0.2):
            write(f"{self.path}/big", rng.randbytes(rng.randint(1 << 20, 5 << 20)))
            with open(f"{self.path}/sparse", "wb") as file:
                file.seek(3 << 20)
                file.write(b"end")
        if self.maybe("dotenv", 0.3):
            write(f"{self.path}/.env", b"KEY=fake\n")
        if self.maybe("modes", 0.5):
            for name in "closed", "closed-too":
                write(f"{self.path}/{name}/file", self.content())
                os.chmod(f"{self.path}/{name}", rng.choice(FOLDER_MODES))

    def maybe(self, what, chance):
        if self.rng.random() >= chance:
            return False
        self.has.append(what)
        return True

    def content(self):
        return self.rng.randbytes(self.rng.choice(SIZES))

    def scatter(self, top, count):
        folders, files = [top], []
        for _ in range(count):
            path = f"{self.rng.choice(folders)}/{self.rng.choice(NAMES)}"
            kind = self.rng.choice(["file"] * 5 + ["folder"] * 3 + ["symlink", "hard link"])
            if os.path.lexists(path):
                continue
            if kind == "folder":
                os.mkdir(path)
                folders.append(path)
            elif kind == "symlink":
                os.symlink(self.rng.choice(NAMES + ["..", "/nowhere", self.canary]), path)
            elif kind == "hard link" and files:
                os.link(self.rng.choice(files), path)
            else:
                write(path, self.content())
                os.chmod(path, self.rng.choice(FILE_MODES))
                files.append(path)

    def commit(self, where):
        write(f"{where}/src/{self.rng.choice('abc')}", self.rng.randbytes(50))
        git(where, "add", "-A")
        git(where, "commit", "-qm", "work")

    def history(self, where, *options):
        write(f"{where}/.gitignore", b"/data/\n")
        git(where, "init", "-q", *options)
        self.scatter(where, 6)
        for _ in range(self.rng.randint(1, 3)):
            self.commit(where)

    def repository(self):
        apart = self.maybe("separate git dir", 0.1)
        self.history(self.path, *([f"--separate-git-dir={self.top}/app.git"] if apart else []))
        git(self.path, "branch", "topic/one")
        git(self.path, "tag", "-am", "release", "v1")
        if self.maybe("packed", 0.5):
            git(self.path, "gc", "-q")
            self.commit(self.path)
        if not apart and self.maybe("linked worktree", 0.35):
            where = self.rng.choice(["inside", "beside", "workspace"])
            self.has[-1] += f" ({where})"
            linked = f"{self.path}/data/linked" if where == "inside" else f"{self.top}/linked"
            git(self.path, "worktree", "add", "-q", linked)
            self.commit(linked)
            if where == "workspace":
                self.path = linked
        if self.maybe("submodule", 0.25):
            self.history(f"{self.top}/upstream")
            git(self.path, "submodule", "add", "-q", f"file://{self.top}/upstream", "module")
            git(self.path, "commit", "-qm", "module")
            self.commit(f"{self.path}/module")
        if self.maybe("LFS", 0.15):
            git(self.path, "lfs", "install", "--local")
            git(self.path, "lfs", "track", "*.bin")
            for _ in range(2):
                write(f"{self.path}/model.bin", self.rng.randbytes(30000))
                self.commit(self.path)
        if self.maybe("stashes", 0.5):
            for _ in range(2):
                write(f"{self.path}/stashed", self.content())
                git(self.path, "stash", "-qu")
        if self.maybe("staged", 0.6):
            write(f"{self.path}/staged", self.rng.randbytes(20))
            git(self.path, "add", "staged")
            write(f"{self.path}/staged", self.content())
        if self.maybe("ignored", 0.6):
            os.makedirs(f"{self.path}/data", exist_ok=True)
            self.scatter(f"{self.path}/data", 8)
