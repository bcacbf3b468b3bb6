"""Forks in namespaces of their own, below a sandbox and on the host."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from cellkeep import Executor, Pool, UnsupportedError
from suites import PATIENCE

PYTHON = os.environ.get("CELLKEEP_TEST_PYTHON", sys.executable)
# Enough to make a work directory an overlay.
LARGE = "open('large', 'wb').write(b'x' * (2 << 20));"
OUTCOME = """
import errno, os, socket
def outcome(action):
    try:
        action()
        return "ok"
    except OSError as error:
        return errno.errorcode[error.errno]
"""


def printed(executor, code, **options):
    result = executor.run(code, **options)
    assert result.status == "ok", result.output
    return result.output.strip()


def outcomes(calls):
    return "print({})".format(", ".join(f"outcome(lambda: {call})" for call in calls))


def start(stack, **options):
    executor = Executor(python=PYTHON, **options)
    stack.append(executor)
    executor.start()
    printed(executor, OUTCOME)
    return executor


def isolate(stack, source, **options):
    stack.append(source.fork(isolated=True, **options))
    return stack[-1]


@pytest.fixture
def stack():
    executors = []
    yield executors
    for executor in executors:
        executor.stop()


@pytest.fixture(params=["sandbox", "temporary_work_dir"])
def source(request, stack):
    return start(stack, **{request.param: True})


@pytest.mark.parametrize("filler", ["", LARGE], ids=["copy", "overlay"])
def test_files_are_at_the_same_paths_and_each_session_has_its_own(stack, source, filler):
    set_up = """
import tempfile
scratch = tempfile.mkdtemp()
paths = [os.path.abspath('data'), scratch + '/data']
def write(text):
    for path in paths: open(path, 'w').write(text)
def read(): print(*[open(path).read() for path in paths])
write('first')
"""
    printed(source, filler + set_up.lstrip())
    one, other = isolate(stack, source), isolate(stack, source)
    printed(source, "write('later')")
    result = one.run("write('mine'); open('/dev/shm/isolated-fork', 'w').close()")
    assert result.changed_files == [Path("data")]
    latest = isolate(stack, source)
    seen = [printed(each, "read()") for each in (source, one, other, latest)]
    assert seen == ["later later", "mine mine", "first first", "later later"]
    assert (one.work_dir / "data").read_text() == "mine"
    assert printed(other, "cat data", language="sh") == "first"
    for each in source, other:
        assert printed(each, "os.path.exists('/dev/shm/isolated-fork')") == "False"
    printed(source, "import shutil; shutil.rmtree(scratch)")


def test_it_has_its_own_processes_and_sockets_and_no_capability(stack, source):
    set_up = """
import ctypes, subprocess
port, name = socket.create_server(('127.0.0.1', 0)), socket.socket(socket.AF_UNIX)
address, abstract = port.getsockname(), '\\0cellkeep-test-%d' % os.getpid()
def listen():
    name.bind(abstract)
    name.listen()
child = subprocess.Popen(['sleep', '600'])
"""
    printed(source, set_up)
    one, other = isolate(stack, source), isolate(stack, source)
    printed(source, "listen()")
    printed(one, "port.close(); name = socket.socket(socket.AF_UNIX)")
    calls = "socket.create_connection(address)", "socket.socket(socket.AF_UNIX).connect(abstract)"
    attempts = outcomes(calls)
    assert printed(one, attempts) == "ECONNREFUSED ECONNREFUSED"
    # Its server is made again, on its own loopback.
    assert printed(other, attempts) == "ok ECONNREFUSED"
    names = "[open(f'/proc/{p}/comm').read() for p in os.listdir('/proc') if p.isdigit()]"
    assert printed(one, f"'sleep\\n' in {names}") == "False"
    assert printed(source, "child.poll() is None") == "True"
    for language, code in (
        ("python", "print(open('/proc/self/status').read())"),
        (
            "sh",
            "cat /proc/self/status",
        ),
    ):
        lines = printed(one, code, language=language).splitlines()
        assert {line.split()[1] for line in lines if line.startswith("Cap")} == {"0" * 16}
    assert printed(one, "ctypes.CDLL(None).unshare(0x10000000)") == "-1"
    assert printed(one, "outcome(lambda: open('/usr/isolated-fork', 'w'))") == "'EROFS'"


@pytest.mark.parametrize("filler", ["", LARGE], ids=["copy", "overlay"])
def test_what_was_open_leads_to_the_forks_own_files(stack, source, filler):
    set_up = """
import mmap, sqlite3, tempfile
log = open('log', 'w'); log.write('a'); log.flush()
folder = os.open('.', os.O_RDONLY)
open('mapped', 'w').write('a')
mapped = mmap.mmap(os.open('mapped', os.O_RDWR), 1)
nameless = tempfile.TemporaryFile(buffering=0); nameless.truncate(17 << 20)
database = sqlite3.connect('db', isolation_level=None)
database.execute('pragma journal_mode=wal'); database.execute('create table t(x)')
def state():
    rows = sqlite3.connect('db').execute('select count(*) from t').fetchone()[0]
    print(open('log').read(), open('mapped').read(), os.path.exists('new'), rows,
          os.pread(nameless.fileno(), 1, 0))
"""
    printed(source, filler + set_up.lstrip())
    isolate(stack, source)
    printed(source, "mapped[0:1] = b'b'")
    fork = isolate(stack, source)
    assert fork.describe()["not_restored"] == []
    assert printed(fork, "state()") == "a b False 0 b'\\x00'"
    changes = """
log.write('c'); log.flush(); mapped[0:1] = b'c'; nameless.write(b'c')
os.close(os.open('new', os.O_CREAT, dir_fd=folder)); database.execute('insert into t values (1)')
state()
"""
    assert printed(fork, changes) == "ac c True 1 b'c'"
    assert printed(source, "state()") == "a b False 0 b'\\x00'"


@pytest.mark.parametrize("undo_files", [False, True])
def test_a_later_fork_has_what_was_written_through_a_mapping_since_closed(stack, undo_files):
    source = start(stack, sandbox=True, undo_files=undo_files)
    printed(source, LARGE + "import mmap; mapped = mmap.mmap(os.open('large', os.O_RDWR), 0)")
    printed(source, "mapped[0:1] = b'a'")
    isolate(stack, source)
    result = source.run("pass")
    assert (result.changed_files, result.note or "") == ([], "")
    printed(source, "mapped[0:1] = b'b'; mapped.close()")
    assert printed(isolate(stack, source), "open('large').read(1)") == "'b'"


def test_forks_of_forks_outlive_their_sources_and_share_frozen_files(stack, source):
    printed(source, LARGE + "x = 1")
    first = isolate(stack, source)
    printed(first, "x += 1; open('second', 'w').close()")
    second, plain = isolate(stack, first), first.fork()
    stack.append(plain)
    inodes = {printed(each, "os.stat('large').st_ino") for each in (first, second)}
    assert len(inodes) == 1
    printed(first, "open('shared', 'w').close()")
    source.stop()
    first.stop()
    assert printed(second, "x, sorted(os.listdir())") == "(2, ['large', 'second'])"
    assert printed(plain, "x, sorted(os.listdir())") == "(2, ['large', 'second', 'shared'])"


def test_frozen_files_go_when_no_fork_needs_them(stack):
    source = start(stack, sandbox=True)
    for _ in range(3):
        printed(source, LARGE)
        isolate(stack, source).stop()
    frozen = (source.work_dir.parent / "frozen").rglob("*")
    assert len({path.lstat().st_ino for path in frozen if path.lstat().st_size == 2 << 20}) == 1


@pytest.mark.parametrize("filler", ["", LARGE], ids=["copy", "overlay"])
def test_tools_files_checkpoints_and_saving_work_in_it(stack, tmp_path, filler):
    def double(number: int) -> int:
        return 2 * number

    source = start(stack, sandbox=True, undo_files=True, tools={"double": double})
    printed(source, filler + "x = 1")
    fork = isolate(stack, source)
    (tmp_path / "given").write_text("given")
    fork.put_file(tmp_path / "given")
    fork.checkpoint("before")
    printed(fork, "x = double(21); os.rename('given', 'renamed')")
    assert fork.get_file("renamed", tmp_path / "got").read_text() == "given"
    assert fork.run("open('crash', 'w').close(); os.abort()").state == "restored"
    assert fork.save(tmp_path / "saved").exact
    fork.rollback("before")
    state = "print(x, *sorted(set(os.listdir()) - {'large'}))"
    assert printed(fork, state) == "1 given"
    resumed = start(stack, sandbox=True, resume=tmp_path / "saved")
    assert printed(resumed, state) == "42 renamed"
    assert printed(resumed, "os.getcwd()") == printed(source, "os.getcwd()")
    fork.restart()
    assert printed(fork, "print(open('given').read())") == "given"


def test_a_copy_of_a_project_keeps_its_rules(stack, tmp_path):
    project, results = tmp_path / "project", tmp_path / "results"
    for path in (
        project / "deep/.env",
        project / "deep/data",
        project / ".git/HEAD",
        results / "old",
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text")
    source = start(stack, sandbox=True, work_dir=project, allow_write=[str(results)])
    fork = isolate(stack, source)
    attempts = ["open('deep/.env')", "open('.git/HEAD')", "open('.git/HEAD', 'w')"]
    attempts += ["open('deep/data', 'w')", f"open('{results}/old', 'w')"]
    assert printed(fork, outcomes(attempts)) == "ENOENT ok EROFS ok ok"
    fork.stop()
    fork.start()
    assert printed(fork, OUTCOME + f"print(os.listdir(), outcome(lambda: {attempts[-1]}))") == (
        "[] EROFS"
    )
    assert {(project / "deep/data").read_text(), (results / "old").read_text()} == {"text"}


def test_a_fork_of_a_step_gets_no_earlier_version_of_a_hidden_file(stack, tmp_path):
    (project := tmp_path / "project").mkdir()

    def write(text: str) -> None:
        for name in ".env", "private", "data":
            (project / name).write_text(text)

    write("first")
    options = {"hide": [str(project / "private")], "tools": {"write": write}}
    source = start(stack, sandbox=True, undo_files=True, work_dir=project, **options)
    printed(source, "write('second')")
    fork = isolate(stack, source, step=1)
    assert printed(fork, "os.listdir(), open('data').read()") == "(['data'], 'first')"


def test_a_runaway_meets_limits_of_its_own(stack):
    source = start(stack, sandbox=True, memory="300m", disk="20m")
    hold = "held = b'x' * (130 << 20); open('held', 'wb').write(b'x' * (15 << 20))"
    one, other, runaway = (isolate(stack, source) for _ in range(3))
    for each in one, other, source:
        printed(each, hold)
    assert "out of memory" in runaway.run("b'x' * (900 << 20); __import__('time').sleep(30)").note
    assert "disk space" in runaway.run("open('full', 'wb').write(b'x' * (30 << 20))").note
    for each in one, other, source:
        result = each.run("open('more', 'wb').write(held[:2 << 20])")
        assert result.status == "ok"
        assert "limit" not in (result.note or "")


def test_copies_do_not_share_the_random_bytes_of_openssl(stack, source):
    printed(source, "import ssl; ssl.RAND_bytes(8)")
    forks = [isolate(stack, source) for _ in range(2)]
    assert len({printed(each, "ssl.RAND_bytes(16)") for each in forks}) == 2


def test_it_is_as_isolated_when_it_is_started_again(stack, tmp_path):
    (tmp_path / "project").mkdir()
    fork = isolate(stack, start(stack, work_dir=tmp_path / "project"))
    fork.stop()
    fork.start()
    code = outcomes(["open('new', 'w')", "open('/usr/isolated-fork', 'w')"])
    assert printed(fork, OUTCOME + code) == "ok EROFS"
    assert printed(fork, "pwd", language="sh") == str(tmp_path / "project")
    assert not list((tmp_path / "project").iterdir())


def test_in_a_container_it_is_a_new_container(stack, docker_image, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / ".env").write_text("KEY=1")
    stack.append(source := Executor(docker=True, image=docker_image, work_dir=project))
    source.start()
    printed(source, "import os, random; rows = (n for n in (1, 2)); next(rows); open('data', 'w')")
    fork = isolate(stack, source, seed=7)
    assert fork.describe()["container"] != source.describe()["container"]
    code = "print(next(rows), os.listdir('/workspace'), random.random()); os.remove('data')"
    result = fork.run(code)
    assert result.output == f"2 ['data'] {random.Random(7).random()}\n"
    assert result.index == 2
    assert (project / "data").exists()


def test_a_container_that_would_share_a_volume_is_refused(stack, docker_image, tmp_path):
    stack.append(source := Executor(docker=True, image=docker_image, volume=[f"{tmp_path}:/data"]))
    source.start()
    with pytest.raises(UnsupportedError, match="--volume"):
        source.fork(isolated=True)


def test_with_undo_files_a_fork_on_the_host_keeps_paths_and_the_network(stack):
    source = start(stack, undo_files=True, temporary_work_dir=True)
    printed(source, "path = os.path.abspath('data'); port = socket.create_server(('127.0.0.1', 0))")
    printed(source, "address = port.getsockname()")
    stack.append(fork := source.fork())
    printed(fork, "open(path, 'w').close(); socket.create_connection(address).close()")
    assert printed(source, "os.listdir()") == "[]"
    closed = isolate(stack, fork)
    assert printed(closed, "os.listdir(), outcome(lambda: open('/usr/isolated-fork', 'w'))") == (
        "(['data'], 'EROFS')"
    )


def test_a_sandbox_pool_runs_its_preload_code_once():
    preload = (
        "import os; token = os.urandom(8).hex(); path = os.path.abspath('made'); open(path, 'w')"
    )
    pool = Pool(2, python=PYTHON, sandbox=True, preload=preload)
    with pool, pool.take() as one, pool.take() as other:
        assert printed(one, "os.remove(path); token") == printed(other, "token")
        assert printed(other, "os.listdir()") == "['made']"


def test_a_pool_whose_fork_fails_does_not_hand_out_the_source_of_the_others():
    names = "[open(f'/proc/{p}/comm').read() for p in os.listdir('/proc') if p.isdigit()]"
    pool = Pool(1, python=PYTHON, sandbox=True, preload="import os, subprocess", max_sessions=2)
    with pool, pool.take() as one:
        printed(one, "child = subprocess.Popen(['sleep', '600'])")
        with pool.take():
            # Nothing more can be frozen in the template's private folder.
            store = Path(one.get("os.getcwd()")).parent / "frozen"
            store.rename(store.with_name("moved"))
            store.touch()
        with pool.take() as other:
            assert printed(other, f"'sleep\\n' in {names}") == "False"
        assert printed(one, "child.poll() is None") == "True"


def processes_in(namespaces):
    def namespace_of(process):
        try:
            return os.readlink(process / "ns/mnt")
        except OSError:
            return None

    return [each for each in Path("/proc").glob("[0-9]*") if namespace_of(each) in namespaces]


@pytest.mark.parametrize("place", ["sandbox", "temporary_work_dir"])
def test_nothing_is_left_when_the_client_is_killed(place):
    program = f"""
import sys, cellkeep
source = cellkeep.Executor(python={PYTHON!r}, {place}=True)
source.start()
source.run({LARGE + "import os"!r})
forks = [source.fork(isolated=True)]
forks.append(forks[0].fork(isolated=True))
for each in forks:
    each.run("setsid sleep 600 &", language="sh")
    print(each.get("os.readlink('/proc/self/ns/mnt')"), flush=True)
sys.stdin.read()
"""
    with TemporaryDirectory(dir="/tmp") as temporary:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        variables = os.environ | {"TMPDIR": temporary}
        with subprocess.Popen([sys.executable, "-c", program], env=variables, **pipes) as client:
            namespaces = {client.stdout.readline().strip() for _ in range(2)}
            processes = processes_in(namespaces)
            assert len(processes) >= 8
            client.send_signal(signal.SIGKILL)
        deadline = time.monotonic() + PATIENCE
        while left := os.listdir(temporary) + [each for each in processes if each.exists()]:
            assert time.monotonic() < deadline, left
            time.sleep(0.02)
