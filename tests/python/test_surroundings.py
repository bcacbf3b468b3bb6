"""What a session's commands find around them, and what a rollback leaves there."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import cellkeep
import pytest

WHERE = "python -c 'import sys; print(sys.prefix)' > where; pip >> where; pip3 >> where"


@pytest.fixture
def env(tmp_path):
    """Has ipykernel, and a module in pip's place that tells who runs it, but no program `pip`."""
    folder = tmp_path / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "outer.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "pip.py").write_text("import sys; print(sys.prefix)")
    return folder


@pytest.mark.parametrize("kind", ["kernel", "command", "kernelspec"])
def test_the_init_command_has_the_sessions_python_and_its_pip(env, kind, tmp_path, monkeypatch):
    options = {"python": env, "executor": kind}
    if kind == "kernelspec":
        argv = [f"{env}/bin/python", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec = {"argv": argv, "display_name": "Mine", "language": "python"}
        Path("kernels/mine").mkdir(parents=True)
        Path("kernels/mine/kernel.json").write_text(json.dumps(spec))
        monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
        options = {"kernel": "mine"}
    with cellkeep.Executor(init=WHERE, **options) as executor:
        assert executor.run("cat where", language="sh").output.split() == [str(env)] * 3


def test_the_choice_of_a_processors_routines_is_passed(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    with cellkeep.Executor(executor="command") as executor:
        assert executor.run("echo $OPENBLAS_CORETYPE", language="sh").output == "Nehalem\n"


def test_a_rollback_names_the_files_that_it_leaves_changed():
    with cellkeep.Executor() as executor:
        executor.run("touch before gone", language="sh")
        executor.checkpoint("first")
        assert executor.rollback("first").note is None
        executor.run("open('new', 'w').close()")
        executor.checkpoint("second")
        executor.run("rm gone", language="sh")
        assert executor.rollback("second").note.endswith('checkpoint: "gone".')
        assert executor.rollback("first").note.endswith('checkpoint: "gone", "new".')
        executor.run("touch $(seq 10)", language="sh")
        assert executor.rollback("first").note.endswith(" and 4 more.")
        executor.checkpoint("first")
        assert executor.rollback("first").note is None
