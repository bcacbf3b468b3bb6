"""Each way to install, used from elsewhere once the sources and the build folder are gone."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# After the example analysis, a crash: only the bundled kernel comes back from it.
REPLY = (ROOT / "examples/analysis.md").read_text() + (
    "\n```python\nimport os; os.abort()\n```\n\n```python\nprint(best)\n```\n"
)
ANALYSE = """
import sys, cellkeep
with cellkeep.Executor() as executor:
    for result in executor.run_all(cellkeep.extract_blocks(sys.stdin.read()), keep_going=True):
        print(result.to_json())
"""
# Unoptimised, because three builds take most of these tests' time.
QUICK_BUILD = "-Dbuildtype=plain"
PIP_OPTIONS = ["--quiet", "--disable-pip-version-check"]


def run(*command, **options):
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, f"{shlex.join(words)}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@dataclass
class Installation:
    command: Path
    library_user: list
    home: Path
    variables: dict

    def __call__(self, *command, **options):
        engine = {name: value for name, value in os.environ.items() if name.startswith("DOCKER_")}
        env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", **engine, **self.variables}
        return run(*command, cwd=self.home, env=env, **options)


def copy_sources(folder):
    """What a commit of the checkout would hold."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def with_meson(folder):
    sources, prefix = copy_sources(folder / "sources"), folder / "prefix"
    options = [f"--prefix={prefix}", "--libdir=lib", "-Dtests=false", QUICK_BUILD]
    run("meson", "setup", "build", *options, cwd=sources)
    run("meson", "install", "-C", "build", cwd=sources)
    shutil.rmtree(sources)
    search = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "cellkeep", env=search))
    program = folder / "analyse"
    run("cc", Path(__file__).with_name("analyse.c"), "-o", program, *flags)
    variables = {"LD_LIBRARY_PATH": str(prefix / "lib"), "VIRTUAL_ENV": sys.prefix}
    return Installation(prefix / "bin/cellkeep", [program], folder, variables)


def with_pip(folder, install):
    sources, env = copy_sources(folder / "sources"), folder / "env"
    python = env / "bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", env)
    install([sys.executable, "-m", "pip", *PIP_OPTIONS, "--python", python], sources)
    shutil.rmtree(sources)
    installation = Installation(env / "bin/cellkeep", [python, "-c", ANALYSE], folder, {})

    # The package's own dependencies are enough for a kernel, with the environment not activated.
    where = "import sys; print(sys.prefix)"
    assert installation(installation.command, "run", "-c", where) == f"{env}\n"
    lacking = subprocess.run([python, "-c", "import cellkeep.autogen"], capture_output=True)
    assert b"extra [autogen]" in lacking.stderr

    packages = next(env.glob("lib/*/site-packages"))
    assert (packages / "cellkeep/py.typed").exists()
    (packages / "pandas-and-matplotlib.pth").write_text(sysconfig.get_path("purelib"))
    return installation


def from_a_wheel(pip, sources):
    setting = f"--config-settings=setup-args={QUICK_BUILD}"
    run(*pip, "wheel", "--no-deps", setting, "--wheel-dir=dist", ".", cwd=sources)
    (wheel,) = (sources / "dist").iterdir()
    run(*pip, "install", "--no-compile", wheel)


def from_git(pip, sources):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "--message=Sources"]):
        run("git", *identity, *step, cwd=sources)
    run(*pip, "install", "--no-compile", f"git+{sources.as_uri()}")


@pytest.fixture(scope="module", params=["meson", "wheel", "git"])
def installation(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "meson":
        return with_meson(folder)
    return with_pip(folder, from_a_wheel if request.param == "wheel" else from_git)


def check_analysis(printed):
    results = [json.loads(line) for line in printed.splitlines()]
    statuses = [result["status"] for result in results]
    assert statuses == ["ok", "ok", "error", "ok", "ok", "ok", "died", "ok"], printed
    (plot,) = results[4]["files"]
    assert Path(plot).read_bytes().startswith(b"\x89PNG")
    assert results[5]["output"].startswith("MSFT grew most")
    assert (results[6]["state"], results[7]["output"]) == ("restored", "MSFT\n")


def test_a_program_runs_the_analysis_through_the_library(installation):
    check_analysis(installation(*installation.library_user, input=REPLY))


def test_the_command_runs_the_analysis(installation):
    # One block fails on purpose, and the command exits with its code.
    script = '"$0" run --json --keep-going -; [ $? = 1 ]'
    check_analysis(installation("sh", "-c", script, installation.command, input=REPLY))


def test_the_supervisor_and_kernel_reach_a_container(installation, docker_image):
    options = ["--docker", "--image", docker_image, "--atomic", "--start-timeout", "300"]
    code = "import os; print(os.getcwd())"
    assert installation(installation.command, "run", *options, "-c", code) == "/workspace\n"


@pytest.fixture(scope="module")
def empty_image(docker_image):
    """A build on it ends at the first RUN, at once and before pip could reach for a network."""
    name = f"cellkeep-test-empty-{uuid.uuid4().hex}"
    run("docker", "import", "-", name, input="\0" * 1024)
    yield name
    run("docker", "rmi", name)


@pytest.mark.parametrize("recipe", ["minimal", "data"])
def test_a_dockerfile_reaches_the_engine(installation, empty_image, recipe):
    script = '! "$0" image build "$1" --base "$2" --tag "$2-built" 2>&1'
    printed = installation("sh", "-c", script, installation.command, recipe, empty_image)
    dockerfile = (ROOT / f"images/{recipe}.Dockerfile").read_text()
    assert re.search(r"pip install[\w -]*\w", dockerfile)[0] in printed
