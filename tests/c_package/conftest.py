import os
import shlex
import subprocess
from pathlib import Path

import pytest
from suites import PYTHON


class Installation:
    """What `meson install` leaves, under a folder of the test's own."""

    def __init__(self, build, root):
        self.root = root
        install = ["meson", "install", "--quiet", "--no-rebuild", "-C", build, "--destdir", root]
        subprocess.run(install, check=True)
        self.header = self.find("include/cellkeep.h")
        self.libdir = self.find("libcellkeep.a").parent
        pc = self.find("cellkeep.pc")
        pc.write_text(pc.read_text().replace("prefix=", f"prefix={root}", 1))
        python = Path(PYTHON)
        self.environment = {
            "PATH": f"{python.parent}:{self.find('bin/cellkeep').parent}:{os.environ['PATH']}",
            "HOME": str(root),
            "LANG": "C.UTF-8",
            "PKG_CONFIG_PATH": str(pc.parent),
        }

    def find(self, pattern):
        (path,) = self.root.rglob(pattern)
        return path

    def run(self, *command, cwd=None, **variables):
        environment = self.environment | variables
        return subprocess.check_output(command, cwd=cwd, env=environment, text=True, timeout=600)

    def flags(self):
        return shlex.split(self.run("pkg-config", "--cflags", "--libs", "cellkeep"))


@pytest.fixture(scope="session")
def installed(cellkeep, tmp_path_factory):
    return Installation(cellkeep.parent, tmp_path_factory.mktemp("installed"))
