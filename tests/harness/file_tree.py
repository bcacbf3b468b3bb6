"""Seeded file operations, and a description of a tree. Tests put this text in front of a block."""

import contextlib
import hashlib
import json
import os
import random
import shutil
import stat

NAMES = ["a", "b.csv", "c d", ".hidden", "é", "__pycache__", "new\nline", "x-wal", "x"]


def paths_below(root):
    """It enters no link, and no folder that is closed to it."""
    found = []
    with contextlib.suppress(PermissionError):
        for name in sorted(os.listdir(root)):
            path = os.path.join(root, name)
            found.append(path)
            if os.path.isdir(path) and not os.path.islink(path):
                found += paths_below(path)
    return found


def content_of(path):
    if os.path.islink(path):
        return "link to " + os.readlink(path)
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()[:16]


def describe_tree(root, exactly=True):
    """Without `exactly`, only what a copy to the caller carries."""
    rows, first_names = {}, {}
    for path in paths_below(root):
        status = os.lstat(path)
        row = [stat.filemode(status.st_mode), content_of(path)]
        if stat.S_ISREG(status.st_mode):
            row.append(status.st_mtime_ns)
            row += [first_names.setdefault(status.st_ino, path[len(root) :])] if exactly else []
        if exactly or stat.S_ISREG(status.st_mode):
            rows[os.path.relpath(path, root)] = row
    return rows


def show_tree(root, exactly=True):
    print(json.dumps(describe_tree(root, exactly)))


def remove(path):
    if os.path.isdir(path) and not os.path.islink(path):
        for folder, _, _ in os.walk(path):
            os.chmod(folder, 0o700)
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def scramble(root, seed, count):
    rng = random.Random(seed)

    def pick(is_wanted=lambda path: True):
        paths = [path for path in paths_below(root) if is_wanted(path)]
        return rng.choice(paths) if paths else os.path.join(root, "missing")

    def a_file():
        return pick(lambda path: stat.S_ISREG(os.lstat(path).st_mode))

    def new_name():
        folder = pick(lambda path: stat.S_ISDIR(os.lstat(path).st_mode))
        path = os.path.join(folder if rng.random() < 0.6 else root, rng.choice(NAMES))
        remove(path)
        return path

    def data():
        return rng.getrandbits(64).to_bytes(8, "big") * rng.choice([0, 1, 1, 700, 40000])

    def write(path, mode):
        with open(path, mode) as file:
            file.write(data())

    def patch_and_keep_the_time():
        path = a_file()
        before = os.stat(path)
        with open(path, "r+b") as file:
            file.write(data()[: before.st_size])
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def replace():
        path = a_file()
        write(path + ".draft", "xb")
        os.replace(path + ".draft", path)

    def change_mode():
        path = pick(lambda path: not os.path.islink(path))
        modes = [0o755, 0o700, 0o555, 0o1777] if os.path.isdir(path) else [0o444, 0o600, 0o755]
        os.chmod(path, rng.choice(modes))

    operations = [
        *[lambda: write(new_name(), "xb")] * 4,
        *[lambda: os.mkdir(new_name())] * 3,
        lambda: write(a_file(), "r+b"),
        lambda: write(a_file(), "ab"),
        lambda: os.truncate(a_file(), rng.choice([0, 5, 1 << 20])),
        lambda: os.utime(a_file(), ns=(0, rng.getrandbits(60))),
        lambda: os.symlink(rng.choice([*NAMES, "nowhere"]), new_name()),
        lambda: os.mkfifo(new_name()),
        *[lambda: os.rename(pick(), new_name())] * 2,
        lambda: remove(pick()),
        patch_and_keep_the_time,
        replace,
        change_mode,
    ]
    os.makedirs(root, exist_ok=True)
    for _ in range(count):
        with contextlib.suppress(OSError):
            rng.choice(operations)()
    # Last, since no event shows a change through a hard link that is made and then removed.
    with contextlib.suppress(OSError):
        if count and rng.random() < 0.7:
            name = new_name()
            os.link(a_file(), name)
            write(name, "ab")
