"""Each way to install, used from elsewhere once the sources and the build folder are gone."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import uuid
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from installing import PIP_OPTIONS, REPLY, ROOT, RUN_REPLY, check_analysis, run

ANALYSE = """
import sys, cellkeep
with cellkeep.Executor() as executor:
    for result in executor.run_all(cellkeep.extract_blocks(sys.stdin.read()), keep_going=True):
        print(result.to_json())
"""
MAKE_BARE = """
for name in zmq jansson sodium yaml curl archive edit unistring microhttpd; do
    rm -f /usr/lib/*/lib$name[.-]*so*
done
rm -rf /usr/lib/gcc /usr/bin/cc /usr/bin/*gcc* /usr/bin/*g++* /usr/bin/clang*
python3 -m venv --without-pip --system-site-packages /env
python3 -m pip --python /env/bin/python install --quiet --no-compile --no-index \\
    --find-links "$0/wheels" --ignore-installed --no-deps cellkeep pyzmq
"""
# Unoptimised, because builds take most of these tests' time.
QUICK_BUILD = "-Dbuildtype=plain"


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


def from_git(pip, sources):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "--message=Sources"]):
        run("git", *identity, *step, cwd=sources)
    quickly = f"--config-settings=setup-args={QUICK_BUILD}"
    run(*pip, "install", "--no-compile", quickly, f"git+{sources.as_uri()}")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return run(ROOT / "tools/wheel", "x86_64", tmp_path_factory.mktemp("dist")).strip()


@pytest.fixture(scope="module", params=["meson", "wheel", "git"])
def installation(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "meson":
        return with_meson(folder)
    if request.param == "git":
        return with_pip(folder, from_git)
    wheel = request.getfixturevalue("wheel")
    return with_pip(folder, lambda pip, _: run(*pip, "install", "--no-compile", wheel))


def test_a_program_runs_the_analysis_through_the_library(installation):
    check_analysis(installation(*installation.library_user, input=REPLY))


def test_the_command_runs_the_analysis(installation):
    check_analysis(installation("sh", "-c", RUN_REPLY, installation.command, input=REPLY))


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


def test_the_wheel_has_a_licence_for_each_library_and_no_path_of_this_machine(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert not [name for name in names if os.fsencode(ROOT) in archive.read(name)]
    assert wheel.endswith("-py3-none-manylinux_2_34_x86_64.whl")
    licensed = {name.split("/")[3] for name in names if "/licenses/bundled/" in name}
    assert {"zeromq", "jansson", "libsodium", "libcurl", "openssl", "glibc"} <= licensed


def test_uvx_runs_the_wheel_on_the_newest_python(wheel, tmp_path):
    python = os.environ.get("CELLKEEP_TEST_NEWEST_PYTHON", sys.executable)
    wheels = tmp_path / "wheels"
    run(python, "-m", "pip", "download", *PIP_OPTIONS, "--dest", wheels, wheel)
    uvx = [ROOT / ".dev/venv/bin/uvx", "--no-index", "--find-links", wheels, "--python", python]
    blocks = ["-c", "x = 41", "-c", "import os; os.abort()", "-c", "x + 1"]
    command = shlex.join(
        map(str, [*uvx, "--from", wheel, "cellkeep", "run", "--keep-going", *blocks])
    )
    printed = Installation(None, None, tmp_path, {})("sh", "-c", f"{command} || true")
    assert printed.endswith("\n42\n")


@pytest.fixture(scope="module")
def bare(wheel, docker_image, tmp_path_factory):
    """Runs commands in a container that has the wheel, no compiler, and none of its libraries."""
    folder = tmp_path_factory.mktemp("bare")
    version = run("docker", "run", "--rm", "--network=none", docker_image, "python3", "-V").split()[
        1
    ]
    download = [sys.executable, "-m", "pip", "download", *PIP_OPTIONS, "--only-binary=:all:"]
    run(*download, "--python-version", version, "--dest", folder / "wheels", wheel)
    shutil.copy(Path(__file__).with_name("tls_engine.py"), folder)
    start = ["docker", "run", "--detach", "--rm", "--init", "--network=none"]
    container = run(*start, f"--volume={folder}:{folder}", docker_image, "sleep", "900").strip()

    def inside(*command, **options):
        return run("docker", "exec", "--interactive", container, *command, **options)

    try:
        inside("sh", "-ec", MAKE_BARE, folder)
        yield inside, folder
    finally:
        run("docker", "rm", "--force", container)


def test_the_wheel_runs_the_analysis_in_a_bare_container(bare):
    inside, folder = bare
    script = f"export XDG_CACHE_HOME={folder}; umask 0; {RUN_REPLY}; chmod -R a+rwX {folder}"
    check_analysis(inside("sh", "-c", script, "/env/bin/cellkeep", input=REPLY))


def test_the_wheel_finds_the_systems_terminals(bare):
    inside, _ = bare
    script = "import pty; pty.spawn(['/env/bin/cellkeep', 'repl'])"
    printed = inside("env", "TERM=xterm", "python3", "-c", script, input="6 * 7\nexit\n")
    assert "42" in printed and "dumb terminal" not in printed


def test_the_wheel_finds_the_systems_certificates(bare):
    inside, folder = bare
    (tls := folder / "tls").mkdir()
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=engine"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    run(*make, *names, "-keyout", tls / "key.pem", "-out", tls / "cert.pem")
    command = ["/env/bin/cellkeep", "run", "--docker", "-c", "1"]
    attempt = ["python3", folder / "tls_engine.py", tls, *command]
    assert inside(*attempt) == ""
    inside("sh", "-c", f"cat {tls}/cert.pem >>/etc/ssl/certs/ca-certificates.crt")
    assert "/_ping" in inside(*attempt)
