import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest
from suites import PATIENCE

STRANGER = 61001
# Prints, for each thing tried, "ok" or the name of its errno.
ATTEMPT = """
import errno, os, socket
def attempt(*actions):
    def outcome(action):
        try:
            action()
            return "ok"
        except OSError as error:
            return errno.errorcode[error.errno]
    print(*map(outcome, actions))
def reading(path): return lambda: open(os.path.expanduser(path)).close()
def writing(path): return lambda: open(os.path.expanduser(path), "a").close()
def calling(path): return lambda: socket.socket(socket.AF_UNIX).connect(path)
"""


class Caller:
    """A user with a home of their own, who runs cellkeep in the project ~/project."""

    def __init__(self, root, program, uid):
        self.root, self.uid, self.groups = root, uid, []
        self.home = root / "home"
        self.work = self.home / "project"
        self.work.mkdir(parents=True)
        (root / "tmp").mkdir()
        self.program = shutil.copy(program, root)
        self.env = {
            "HOME": str(self.home),
            "PATH": "/usr/bin:/bin",
            "TMPDIR": str(root / "tmp"),
            "CELLKEEP_SESSION_DIR": str(root / "sessions"),
            "DOCKER_HOST": f"unix://{root}/no-engine",
            "LANG": "C.UTF-8",
        }

    def write(self, path, text="precious", mode=0o644):
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def launch_options(self):
        usual = {"cwd": self.work, "env": self.env, "text": True}
        if self.uid == os.geteuid():
            return usual
        # Only what is still ours: a chown makes any file look changed.
        owners = [f"--from={os.geteuid()}", f"{self.uid}:{self.uid}"]
        subprocess.run(["chown", "-hR", *owners, self.root], check=True)
        return usual | {"user": self.uid, "group": self.uid, "extra_groups": self.groups}

    def execute(self, *argv, code=0, **options):
        options = self.launch_options() | options
        done = subprocess.run(argv, capture_output=True, timeout=2 * PATIENCE, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def cellkeep(self, *words, **options):
        return self.execute(self.program, *words, **options)

    def launch(self, *words):
        argv = [self.program, *words]
        return subprocess.Popen(argv, stdout=subprocess.PIPE, **self.launch_options())

    def results(self, *blocks, flags=(), **options):
        """Runs the blocks in a sandbox on the project."""
        words = [word for block in blocks for word in ("-c", block)]
        usual = ["run", "--sandbox", "--work-dir=.", "--json", "--keep-going"]
        done = self.cellkeep(*usual, *flags, *words, **options)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def printed(self, code, *flags, **options):
        (result,) = self.results(ATTEMPT + code, flags=["--executor=command", *flags], **options)
        return result["output"].strip()

    def attempt(self, actions, *flags):
        return self.printed(f"attempt({actions})", *flags)

    def refusal(self, *flags, code=2):
        """What is said when nothing runs."""
        block = ["-c", "open('ran', 'w')"]
        done = self.cellkeep("run", "--sandbox", "--work-dir=.", *flags, *block, code=code)
        assert not (self.work / "ran").exists()
        return done.stderr

    def wheel(self, name, version):
        """One with a module, a command and a data file."""
        path = self.work / f"{name}-{version}-py3-none-any.whl"
        about = f"{name}-{version}.dist-info"
        files = {
            f"{name}.py": f"version = {version!r}\ndef main(): print('{name}', version)\n",
            f"{name}-{version}.data/data/share/man/man1/{name}.1": "",
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{about}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        }
        files[f"{about}/RECORD"] = "".join(f"{each},,\n" for each in [*files, f"{about}/RECORD"])
        with zipfile.ZipFile(path, "w") as archive:
            for member, text in files.items():
                archive.writestr(member, text)
        return path


def make_caller(program, uid):
    # Not under tmp_path, which is too long for sockets and closed to other users.
    with tempfile.TemporaryDirectory(prefix="sandbox-", dir="/tmp") as root:
        caller = Caller(Path(root), program, uid)
        yield caller
        for line in caller.cellkeep("session", "list", "--json").stdout.splitlines():
            caller.cellkeep("session", "stop", json.loads(line)["name"])
        assert list((caller.root / "tmp").iterdir()) == []


@pytest.fixture
def caller(cellkeep):
    """Whoever runs the tests, and so can read their Python."""
    yield from make_caller(cellkeep, os.geteuid())


@pytest.fixture
def ordinary_caller(cellkeep):
    """Not root."""
    yield from make_caller(cellkeep, os.geteuid() or STRANGER)


@pytest.fixture(params=["caller", "ordinary_caller"])
def any_caller(request):
    return request.getfixturevalue(request.param)
