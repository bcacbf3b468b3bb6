"""A copy's memory, and that the live session sees nothing of it."""

from pathlib import Path

import pytest

MARKED_PAGE = "import mmap; m = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE); m[0] = 7; m.madvise({})"
MADV_WIPEONFORK = 18


def test_pipes_ports_and_locks_are_let_go(kernel):
    kernel.text("""
import h5py, socket, subprocess as s
p = s.Popen(['cat'], stdin=s.PIPE, stdout=s.PIPE)
server = socket.create_server(('127.0.0.1', 0)); address = server.getsockname()
h = h5py.File('a.h5', 'w')""")
    assert kernel.ask("checkpoint", label="held")["status"] == "ok"
    assert kernel.text("p.communicate(b'hi')[0]") == "b'hi'"
    kernel.text("server.close(); socket.create_server(address).close()")
    kernel.text("h.close(); h5py.File('a.h5', 'a').close()")
    notes = " ".join(kernel.ask("rollback", label="held")["not_restored"])
    assert all(word in notes for word in ("pipe", "a.h5", "(cat)"))
    assert "Bad file descriptor" in kernel.run("p.stdout.read()").content["evalue"]


def test_the_session_sees_no_sign_of_a_fork(each_kernel):
    each_kernel.text("""
import gc, os, signal, warnings
warnings.simplefilter('error'); heard = []
signal.signal(signal.SIGCHLD, lambda *a: heard.append('signal'))
os.register_at_fork(before=lambda: heard.append('fork'))""")
    assert each_kernel.run("os.wait()").content["ename"] == "ChildProcessError"
    state = "heard, gc.isenabled(), signal.pthread_sigmask(signal.SIG_BLOCK, [])"
    assert each_kernel.text(state) == "([], True, set())"
    each_kernel.restore()
    assert each_kernel.text(state).endswith("True, set())")


def test_data_libraries_and_random_states(kernel):
    kernel.text("""
import random, sqlite3, numpy as np, pandas as pd, pyarrow as pa, pyarrow.csv, tqdm
random.seed(1); np.random.seed(1); rng = np.random.default_rng(1)
df = pd.DataFrame({'k': [1, 1, 2] * 1000, 'v': range(3000)}); df.to_csv('t.csv')
db = sqlite3.connect(':memory:'); df.to_sql('t', db); a = np.ones((300, 300))
def compute():
    table = pyarrow.csv.read_csv('t.csv').group_by('k').aggregate([('v', 'sum')]).sort_by('k')
    print(random.random(), np.random.rand(), rng.random(), (a @ a).sum(), df.v.sum(),
          table.to_pydict(), db.execute('select sum(v) from t').fetchall(),
          sum(tqdm.tqdm(range(9), file=__import__('io').StringIO())))
compute()""")
    expected = kernel.run("compute(); 1 / 0", atomic=True)
    assert (expected.report["state"], expected.report["not_restored"]) == ("restored", [])
    assert kernel.text("compute()") == expected.text.strip()


def test_children_and_timers_are_named(kernel):
    pid = kernel.text("""
import signal, subprocess
p = subprocess.Popen(['sh', '-c', 'exit 3']); signal.alarm(999); p.pid""")
    assert kernel.restore() == ["signal timer", f"child process {pid} (sh)"]


def test_shared_memory_is_copied(kernel):
    kernel.text(
        "import mmap, multiprocessing; m = mmap.mmap(-1, 9); m[0] = 1; "
        "lock = multiprocessing.get_context('fork').Lock()"
    )
    for _ in range(2):
        assert kernel.restore("m[0] = 2; lock.acquire()") == []
    assert kernel.text("m[0], lock.acquire(False)") == "(1, True)"


def test_a_large_mapped_file_with_no_name_is_copied(kernel, fork):
    """That is how PyTorch holds a tensor in shared memory."""
    kernel.text("""
import mmap, tempfile
file = tempfile.TemporaryFile(dir='/dev/shm'); file.truncate(20 << 20)
batch = mmap.mmap(file.fileno(), 0); batch[-1] = 1""")
    assert kernel.undo("batch[-1] = 2") == kernel.restore("batch[-1] = 3") == []
    assert fork(kernel).text("batch[-1] += 3; batch[-1]") == "4"
    assert kernel.text("batch[-1]") == "1"


def test_a_tensor_that_is_shared_by_name_becomes_a_copy_and_is_named(kernel):
    """Under PyTorch's file_system strategy, it is mapped and has no descriptor."""
    path = Path(f"/dev/shm/torch_cellkeep_test_{kernel.process.pid}")
    try:
        kernel.text(f"""
import numpy as np, os
batch = np.memmap('{path}', mode='w+', shape=20 << 20); batch[-1] = 1
for n in range(100):
    if os.path.realpath(f'/proc/self/fd/{{n}}') == '{path}': os.dup2(0, n)""")
        assert kernel.undo("batch[-1] = 2") == [f"shared memory {path} (now a private copy)"]
        assert kernel.text("int(batch[-1])") == "1"
    finally:
        path.unlink()


def test_at_fork_handlers_do_not_run(each_kernel, fork):
    each_kernel.text("""
import ctypes, os; libc = ctypes.CDLL(None); cache = {'a': 1}
os.register_at_fork(before=cache.clear, after_in_child=cache.clear)
libc['__register_atfork'](libc.abort, None, libc.abort, None);""")
    assert each_kernel.restore() == []
    assert each_kernel.text("cache") == fork(each_kernel).text("cache") == "{'a': 1}"


def test_memory_marked_not_to_be_forked_is_copied_and_stays_marked(kernel):
    kernel.text(MARKED_PAGE.format("mmap.MADV_DONTFORK"))
    marked = "open('/proc/self/smaps').read().count(' dc ')"
    assert kernel.text(marked) == "1"
    kernel.ask("checkpoint", label="a")
    assert kernel.restore("m[0] = 8") == kernel.ask("rollback", label="a")["not_restored"] == []
    assert kernel.text(f"m[0], {marked}") == "(7, 1)"


def test_memory_marked_to_be_wiped_is_named(kernel):
    kernel.text(MARKED_PAGE.format(MADV_WIPEONFORK))
    assert kernel.restore() == ["memory marked MADV_WIPEONFORK (it is zero now)"]
    assert kernel.text("m[0]") == "0"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_shared_values_are_restored_and_shared_only_with_later_children(kernel, fork, method):
    kernel.text(f"""
import multiprocessing; context = multiprocessing.get_context({method!r})
value = context.RawValue('i', 1)
def set_in_child(n):
    job = context.Process(target=setattr, args=[value, 'value', n])
    job.start(); job.join(); job.close()""")
    assert kernel.restore("value.value = 2") == []
    child = fork(kernel)
    assert child.text("old = value.value; set_in_child(3); old, value.value") == "(1, 3)"
    assert kernel.text("value.value") == "1"


def test_named_shared_memory_becomes_a_copy_and_is_named(kernel):
    name = kernel.text("""
from multiprocessing.shared_memory import SharedMemory
block = SharedMemory(create=True, size=9); block.buf[0] = 1; print(block.name)""")
    notes = kernel.restore("block.buf[0] = 2")
    assert notes == [f"shared memory /dev/shm/{name} (now a private copy)"]
    assert kernel.text("block.buf[0]") == "1"


def test_a_semaphore_that_other_programs_can_name_is_named(kernel):
    path = Path(f"/dev/shm/sem.cellkeep-test-{kernel.process.pid}")
    try:
        kernel.text(f"import ctypes; ctypes.CDLL(None).sem_open(b'/{path.name[4:]}', 64, 0o600, 1)")
        assert kernel.restore() == [f"shared memory {path.name} (now a private copy)"]
    finally:
        path.unlink()


def test_both_ways_of_finding_shared_regions_agree(kernel):
    kernel.text(r"""
import mmap, os; from cellkeep_kernel.front.resources import regions
f = open('odd -s name\n', 'w+b'); f.truncate(8192)
held = [mmap.mmap(-1, 9), mmap.mmap(f.fileno(), 9, offset=4096, prot=mmap.PROT_READ),
        mmap.mmap(f.fileno(), 9, flags=mmap.MAP_PRIVATE)]
read = regions.read_shared(os.open('/proc/self/maps', os.O_RDONLY))
assert read == regions.shared_regions(os.getpid())""")
    found = r"[(r.modes, r.offset) for r in read if r.path.endswith('name\n')]"
    assert kernel.text(found) == "[('r--s', 4096)]"


def test_state_in_a_device_is_refused_by_name(kernel):
    ring = kernel.text("""
import ctypes, mmap; IO_URING_SETUP = 425
ring = ctypes.CDLL(None).syscall(IO_URING_SETUP, 4, ctypes.create_string_buffer(120)); ring""")
    if ring == "-1":
        pytest.skip("this machine allows no io_uring")
    report = kernel.run("queue = mmap.mmap(ring, 64)").report
    assert report["unprotected"].startswith("io_uring")
