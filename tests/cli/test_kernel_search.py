"""Which kernelspec a name means, held to what Jupyter's own libraries say."""

import json
import os
import site
import subprocess
import sys
from itertools import combinations

import pytest

ASK_JUPYTER = """
import json
from jupyter_client.kernelspec import KernelSpecManager
print(json.dumps(KernelSpecManager().find_kernel_specs()))
"""
FOLDERS = [
    "path",
    "data",
    "xdg/jupyter",
    "home/.local/share/jupyter",
    "base/share/jupyter",
    "env/share/jupyter",
    "system/jupyter",
    "home/.ipython",
]


def make_environment(folder, kind):
    """One of Debian's Python. Without a pyvenv.cfg, Python knows it by its library."""
    (folder / "bin").mkdir(parents=True)
    python = folder / "bin/python"
    real = os.path.realpath("/usr/bin/python3")
    if kind == "whole":
        subprocess.run(["cp", real, python], check=True)
        (folder / "lib").symlink_to("/usr/lib")
    else:
        python.symlink_to(real)
        sees_system = str(kind == "open venv").lower()
        (folder / "pyvenv.cfg").write_text(
            f"home = /usr/bin\ninclude-system-site-packages = {sees_system}\n"
        )
    return python


@pytest.mark.parametrize(
    ("kind", "variables"),
    [
        ("venv", {"JUPYTER_PATH": "{}/path", "PYTHONUSERBASE": "{}/base"}),
        ("venv", {"JUPYTER_PREFER_ENV_PATH": "No", "JUPYTER_DATA_DIR": "{}/data"}),
        ("open venv", {"XDG_DATA_HOME": "{}/xdg", "PYTHONUSERBASE": "{}/base"}),
        ("whole", {"CONDA_PREFIX": "{}/env", "CONDA_DEFAULT_ENV": "base"}),
        ("whole", {"CONDA_PREFIX": "{}/env", "CONDA_DEFAULT_ENV": "work"}),
        ("whole", {"JUPYTER_PLATFORM_DIRS": "1", "XDG_DATA_DIRS": "{}/system"}),
    ],
)
def test_the_order_is_jupyters(command, tmp_path, kind, variables):
    python = make_environment(tmp_path / "env", kind)
    # Each pair of folders has a kernel of its own, so the winners give the whole order.
    for number, pair in enumerate(combinations(FOLDERS, 2)):
        for folder in pair:
            spec = tmp_path / folder / f"kernels/Pair{number}"
            spec.mkdir(parents=True)
            (spec / "kernel.json").write_text('{"argv": ["true"]}')
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path / "home")}
    env |= {name: value.format(tmp_path) for name, value in variables.items()}

    libraries = {"PYTHONPATH": os.pathsep.join(site.getsitepackages())}
    theirs = json.loads(subprocess.check_output([python, "-c", ASK_JUPYTER], env=env | libraries))
    [listed] = command.json("kernels", "--python", python, env=env)
    ours = {kernel["name"]: kernel["path"] for kernel in listed}
    for found in (theirs, ours):
        found.pop("python3", None)
    assert ours == theirs
    assert len(ours) > 10


def test_without_ipykernel_no_python3_is_listed_and_nothing_fails(command, tmp_path):
    """As after `pip install cellkeep`, beside Debian's python3 kernelspec and with no engine."""
    python = make_environment(tmp_path / "env", "venv")
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    packages = tmp_path / "env/lib" / version / "site-packages"
    packages.mkdir(parents=True)
    for package in os.scandir(site.getsitepackages()[0]):
        if not package.name.startswith("ipykernel"):
            (packages / package.name).symlink_to(package.path)
    command.env |= {"VIRTUAL_ENV": str(tmp_path / "env"), "DOCKER_HOST": f"unix://{tmp_path}/none"}

    def listed(*words):
        return [kernel["name"] for kernel in command.json("kernels", *words)[0]]

    def verdicts(*words, **options):
        lines = command("doctor", *words, **options).stdout.splitlines()
        found = dict(line.split()[:2] for line in lines)
        return [found[name] for name in ("default_kernel", "stock_kernel", "docker")]

    assert "python3" not in listed()
    assert "python3" in listed("--python", sys.executable)
    assert verdicts() == ["ok", "n/a", "n/a"]

    (packages / "ipykernel.py").write_text("raise RuntimeError('broken')")
    report = command.json("doctor", "--docker", "--python", python, code=1)[0]
    for name in ("stock_kernel", "docker"):
        assert not report[name]["ok"]
        assert "optional" not in report[name]
