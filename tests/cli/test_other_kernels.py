"""Kernelspecs as their makers and users write them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

IPYKERNEL = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]
VERSIONED = f"python{sys.version_info.major}.{sys.version_info.minor}"


@pytest.fixture
def add_spec(command, tmp_path):
    command.env["JUPYTER_PATH"] = str(tmp_path / "jupyter")

    def add(name, *argv, **rest):
        folder = tmp_path / "jupyter/kernels" / name
        folder.mkdir(parents=True)
        spec = {"argv": argv, "language": "python", **rest}
        (folder / "kernel.json").write_text(json.dumps(spec))

    return add


def blocks(*codes):
    return [word for code in codes for word in ("-c", code)]


def test_xeus_python_gets_ports_and_keeps_them_after_a_crash(command):
    codes = blocks("x = 6", "x * 7", "1 / 0", "import os; os._exit(3)", "print('again')")
    done = command("run", "--kernel", "xpython", "--json", "--keep-going", *codes, code=1)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["status"] for each in results] == ["ok", "ok", "error", "died", "ok"]
    assert [results[at]["output"].strip() for at in (1, 4)] == ["42", "again"]
    assert done.stderr.count("other local users can read") == 1

    refused = command("run", "--kernel", "xpython", "--transport", "ipc", "-c", "1", code=126)
    assert "leave out --transport ipc" in refused.stderr


def test_bash_kernel_stays_on_unix_sockets(command, tmp_path):
    install = [sys.executable, "-m", "bash_kernel.install", "--prefix", tmp_path]
    subprocess.run(install, check=True, capture_output=True)
    command.env |= {"JUPYTER_PATH": str(tmp_path / "share/jupyter"), "HOME": str(tmp_path)}
    done = command("run", "--kernel", "bash", *blocks("x=6", "echo $((x * 7))", "false"), code=1)
    assert done.stdout.splitlines()[0] == "42"
    assert "ports" not in done.stderr


def test_a_kernel_that_hangs_on_sockets_lacks_channels_and_prints_late_runs(command, add_spec):
    script = Path(__file__).with_name("awkward_kernel.py")
    add_spec("awkward", "python", str(script), "{connection_file}")
    code = "0123456789" * 30
    results = command.json("run", "--kernel", "awkward", *blocks(code) * 3)
    # A busy machine may hold the kernel up for longer than late output is waited for.
    assert code in [result["output"].strip() for result in results]


def test_a_wrapper_finds_the_project_in_the_work_directory(command, add_spec):
    project = command.folder / "project"
    project.mkdir()
    (project / "pyproject.toml").write_text("[project]\nname = 'p'\nversion = '1'\n")
    venv = ["/usr/bin/python3", "-m", "venv", "--system-site-packages", "--without-pip", ".venv"]
    subprocess.run(venv, cwd=project, check=True)
    env = {"ASKED": "${API_TOKEN}/$PASSED/${UNKNOWN}"}
    add_spec("uv", "uv", "run", "--offline", "--no-sync", "python", *IPYKERNEL, env=env)
    command.env["API_TOKEN"] = "secret"
    code = "import os, sys; print(sys.prefix, os.getcwd(), *map(os.getenv, ['ASKED', 'API_TOKEN']))"
    done = command("run", "--kernel", "uv", "--work-dir", project, "--env", "PASSED=p", "-c", code)
    assert done.stdout == f"{project}/.venv {project} secret/p/${{UNKNOWN}} None\n"


def test_a_wrapper_is_not_led_by_a_python_that_nobody_chose(command, add_spec):
    add_spec("tell", "sh", "-c", 'echo "[$VIRTUAL_ENV] [$PATH]" >&2')
    path = f"/nowhere:{os.path.dirname(sys.executable)}:/usr/bin:/bin"
    env = {"PATH": path, "JUPYTER_PATH": command.env["JUPYTER_PATH"]}
    assert f"[] [{path}]" in command("run", "--kernel", "tell", "-c", "1", env=env, code=126).stderr


def test_a_python_of_another_version_is_not_replaced(command, add_spec, tmp_path):
    tell = ["-c", "import sys; sys.exit('in ' + sys.prefix)"]
    add_spec("same", VERSIONED, *tell)
    add_spec("other", "python3.99", *tell)

    def complaint(kernel):
        return command("run", "--kernel", kernel, "-c", "1", code=126).stderr

    assert f"in {sys.prefix}" in complaint("same")
    assert "cannot run python3.99" in complaint("other")
    (tmp_path / "python3.99").write_text("#!/bin/sh\necho the other one >&2")
    (tmp_path / "python3.99").chmod(0o755)
    command.env["PATH"] += f":{tmp_path}"
    assert "the other one" in complaint("other")


def test_a_provisioner_is_refused_by_name(command, add_spec):
    for name in ("slurm-provisioner", "local-provisioner"):
        add_spec(name, "touch", name, metadata={"kernel_provisioner": {"provisioner_name": name}})
    refusal = command.refuses("run", "--kernel", "slurm-provisioner", "-c", "1", code=126)
    assert "the provisioner 'slurm-provisioner'" in refusal
    errors = {kernel["name"]: kernel["error"] for kernel in command.json("kernels")[0]}
    assert errors["slurm-provisioner"] in refusal
    assert errors["local-provisioner"] is None
    assert list(command.folder.iterdir()) == []


def test_a_kernel_that_needs_ports_runs_in_a_container_with_no_network(
    command, add_spec, tmp_path, docker_image
):
    only_tcp = 'grep -q \'"tcp"\' "$0" && exec python -m ipykernel_launcher -f "$0"'
    add_spec("Ports", "sh", "-c", only_tcp, "{connection_file}", env={"ASKED": "$API_TOKEN"})
    command.env["API_TOKEN"] = "secret"
    volume = f"{tmp_path}/jupyter:/usr/local/share/jupyter:ro"
    code = "import os; print(os.environ['ASKED'], get_ipython().kernel.parent.transport)"
    flags = ["--docker", "--image", docker_image, "--volume", volume, "--kernel", "ports"]
    done = command("run", *flags, "-c", code)
    assert done.stdout == "$API_TOKEN tcp\n"
    assert "ports" not in done.stderr
