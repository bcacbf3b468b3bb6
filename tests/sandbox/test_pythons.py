"""The caller's own Python and packages, and `pip install` that leaves them alone."""

import json
import os
import shutil
from pathlib import Path

import pytest
from suites import PYTHON

DEBIAN = "/usr/bin/python3"
UV = str(Path(PYTHON).with_name("uv"))
NEWEST = os.environ.get("CELLKEEP_TEST_NEWEST_PYTHON")


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in Path(folder).rglob("*")}


def make_venv(caller, path, *flags):
    caller.execute(DEBIAN, "-m", "venv", "--without-pip", *flags, caller.home / path)
    return caller.home / path


def site_of(venv):
    return next(venv.glob("lib/*/site-packages"))


def assert_upgrades(caller, install, *flags):
    """The environment has version 1 of `probe`, or none."""
    caller.wheel("probe", "2")
    use = "import probe; print(probe.version); _ = __import__('os').system('probe')"
    installed, used = caller.results(
        f"!{install} --quiet --no-index probe-2-py3-none-any.whl", use, flags=flags
    )
    assert used["output"] == "2\nprobe 2\n", installed["output"]


@pytest.mark.parametrize(
    "where", [pytest.param("envs/it's one", marks=pytest.mark.slow), "project/.venv"]
)
def test_a_venv_keeps_its_paths_and_takes_no_harm_from_pip(ordinary_caller, where):
    caller = ordinary_caller
    venv = make_venv(caller, where, "--system-site-packages")
    caller.execute(
        venv / "bin/python", "-m", "pip", "install", "--no-index", caller.wheel("probe", "1")
    )
    caller.env["VIRTUAL_ENV"] = str(venv)
    before = snapshot(venv)
    assert_upgrades(caller, "python -m pip install")
    code = "import sys; print(sys.prefix); os.system('probe')"
    assert caller.printed(code) == f"{venv}\nprobe 1"
    assert caller.attempt("lambda: open(__import__('probe').__file__, 'a')") == "EROFS"
    assert snapshot(venv) == before


@pytest.mark.parametrize("kernel", [[], pytest.param(["--kernel=python3"], marks=pytest.mark.slow)])
def test_the_systems_python_with_the_users_own_packages(caller, kernel):
    install = [DEBIAN, "-m", "pip", "install", "--user", "--break-system-packages", "--no-index"]
    caller.execute(*install, caller.wheel("probe", "1"))
    caller.write(".local/share/keyrings/login")
    before = snapshot(caller.home / ".local/lib")
    assert_upgrades(caller, "pip install", *kernel)
    code = "import probe; print(probe.version, os.listdir(os.path.expanduser('~/.local')))"
    assert caller.printed(code) == "1 ['lib']"
    assert snapshot(caller.home / ".local/lib") == before


@pytest.mark.parametrize(
    "install", ["pip install", "python -m pip install", f"{os.path.realpath(UV)} pip install"]
)
def test_a_venv_of_uvs_which_has_no_pip(caller, install):
    venv = caller.work / ".venv"
    caller.execute(UV, "venv", "--offline", "--system-site-packages", "--python", DEBIAN, venv)
    before = snapshot(venv)
    assert_upgrades(caller, install, f"--python={venv}", f"--allow-read={UV}")
    assert snapshot(venv) == before


@pytest.mark.skipif(not NEWEST, reason="no conda environment in CELLKEEP_TEST_NEWEST_PYTHON")
def test_a_conda_environment_and_a_venv_on_it_by_way_of_links(caller):
    prefix = Path(NEWEST).parent.parent.resolve()
    caller.env["CONDA_PREFIX"] = str(prefix)
    assert_upgrades(caller, "pip install")
    assert not list(prefix.glob("lib/*/site-packages/probe*"))
    # uv reaches the Pythons that it manages through a link that names the minor version.
    link = caller.write(".local/share/uv/credentials").with_name("cpython-3")
    link.symlink_to(prefix)
    caller.execute(link / "bin/python", "-m", "venv", "--without-pip", "../env")
    code = "import ssl, sqlite3; attempt(reading('~/.local/share/uv/credentials'))"
    assert caller.printed(code, "--python=../env") == "ENOENT"


def test_a_version_managers_shim(caller):
    root = make_venv(caller, ".pyenv/versions/mine").parent.parent
    caller.write(".pyenv/version", "mine")
    shim = f'#!/bin/sh\nexec {root}/versions/$(cat {root}/version)/bin/python "$@"'
    caller.write(".pyenv/shims/python3", shim, 0o755)
    caller.env["PATH"] = f"{root}/shims:/usr/bin:/bin"
    code = "import sys; print(sys.prefix); attempt(writing(sys.prefix + '/new'))"
    assert caller.printed(code) == f"{root}/versions/mine\nEROFS"


def test_editable_packages_are_seen_but_never_the_whole_home(caller):
    site = site_of(make_venv(caller, "env"))
    for path in ("plain/a.py", "mapped/b.py", "path/c.py", "project/src/d.py", "secret"):
        caller.write(path, "")
    lines = [caller.home / "plain", caller.work / "src", caller.home, "/"]
    (site / "lines.pth").write_text("".join(f"{line}\r\n" for line in lines))
    (site / "__editable___b_finder.py").write_text(f"MAPPING = {{'b': '{caller.home}/mapped/b'}}")
    caller.env["PYTHONPATH"] = str(caller.home / "path")
    code = """
import a, c, d
attempt(reading('~/mapped/b.py'), writing(a.__file__), writing(d.__file__), reading('~/secret'))
"""
    assert caller.printed(code, "--python=../env") == "ok EROFS ok ENOENT"


def test_a_venv_made_in_the_home_itself_does_not_show_the_home(caller):
    make_venv(caller, ".")
    caller.write("secret")
    code = "import sys; print(sys.prefix); attempt(reading('~/secret'))"
    assert caller.printed(code, "--python=..") == f"{caller.home}\nENOENT"


def test_a_kernelspec_of_the_users_brings_its_environment(caller):
    venv = make_venv(caller, "env", "--system-site-packages")
    argv = [str(venv / "bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "language": "python", "display_name": "Mine"}
    caller.write(".local/share/jupyter/kernels/mine/kernel.json", json.dumps(spec))
    (result,) = caller.results("import sys; print(sys.prefix)", flags=["--kernel=Mine"])
    assert result["output"] == f"{venv}\n"


@pytest.mark.skipif(not shutil.which("R"), reason="R is not installed")
def test_r_sees_the_users_library(ordinary_caller):
    caller = ordinary_caller
    library = caller.execute("Rscript", "-e", "cat(Sys.getenv('R_LIBS_USER'))").stdout
    caller.write(Path(library.replace("~", str(caller.home)), "marker"))
    (result,) = caller.results("cat(dir(.libPaths()[1]))", flags=["--kernel=ir"])
    assert result["output"] == "marker"


def test_processes_share_work_before_and_after_a_crash(caller):
    work = """
import joblib, math, multiprocessing, multiprocessing.shared_memory
for method in 'fork', 'spawn', 'forkserver':
    with multiprocessing.get_context(method).Pool(2) as pool:
        print(pool.map(math.isqrt, [x]), end='')
multiprocessing.shared_memory.SharedMemory(create=True, size=9).unlink()
print(joblib.Parallel(2)(joblib.delayed(math.isqrt)(x) for _ in 'ab'))
"""
    crash = "import os; os.kill(os.getpid(), 9)"
    _, before, died, after = caller.results(
        "x = 9", work, crash, work, flags=[f"--python={PYTHON}"], code=137
    )
    assert before["output"] == "[3][3][3][3, 3]\n"
    assert died["state"] == "restored"
    assert after["output"] == before["output"]
