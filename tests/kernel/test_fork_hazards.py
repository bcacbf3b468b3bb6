"""What forks are known to break, with the real libraries: the right value, or an honest report."""

import os
from pathlib import Path

import duckdb
import h5py
import pytest


def lost_because(kernel):
    report = kernel.crash()
    assert report["state"] == "lost"
    return report["reason"]


# A parked copy must not harm the live session.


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
    assert all(word in notes for word in ("pipe", "socket", "a.h5", "(cat)"))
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


def test_no_fork_beside_a_thread_in_a_matmul(kernel):
    kernel.text("""
import numpy as np, threading
a = np.ones((300, 300)); stop = False
def spin():
    while not stop: a @ a
t = threading.Thread(target=spin, name='matmul'); t.start()""")
    assert "thread matmul" in kernel.ask("checkpoint", label="a")["evalue"]
    kernel.text("stop = True; t.join()")
    assert kernel.restore() == []
    assert kernel.text("print((a @ a)[0, 0])") == "300.0"


def test_a_fork_that_hangs_is_given_up(kernel):
    kernel.text("""
import ctypes; libc = ctypes.CDLL(None)
libc['__register_atfork'](None, None, libc.pause, None)
import cellkeep_kernel.parking; cellkeep_kernel.parking.FORK_MILLISECONDS = 100""")
    assert "did not finish in time" in lost_because(kernel)


def test_a_locked_file_that_is_mapped(kernel):
    (kernel.work_dir / "data").write_text("abc")
    kernel.text("""
import fcntl, mmap
f = open('data'); fcntl.flock(f, fcntl.LOCK_EX)
m = mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ)""")
    assert lost_because(kernel) == "locked file data was mapped into memory"


def test_the_memory_budget(launch):
    kernel = launch("--checkpoint-memory", str(100 << 20))
    kernel.restore()
    kernel.text("big = b'x' * (100 << 20)")
    assert "over the checkpoint budget of 100 MiB" in lost_because(kernel)


# After waking.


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


def test_a_reader_goes_on_from_its_own_offset(kernel):
    (kernel.work_dir / "t.csv").write_text("v\n" + "1234567\n" * 500_000)
    (kernel.work_dir / "changing").write_text("old")
    kernel.text("""
import pandas as pd
chunks = pd.read_csv('t.csv', chunksize=1000); next(chunks); changing = open('changing')""")
    for _ in range(2):
        notes = kernel.restore("sum(map(len, chunks)); open('changing', 'w').write('newer')")
        assert notes == ["file changing (changed since)"]
    assert kernel.text("sum(map(len, chunks))") == "499000"
    assert kernel.run("changing.read()").content["ename"] == "OSError"


def test_a_writer_is_dead_and_named(kernel):
    kernel.text("out = open('out.csv', 'w'); out.write('once')")
    for _ in range(2):
        assert kernel.restore("import os; os.path.getsize('out.csv') or out.flush()") == [
            "file out.csv (open for writing)"
        ]
    assert kernel.run("other = open('other', 'w'); out.flush()").content["ename"] == "OSError"
    assert [(kernel.work_dir / name).read_text() for name in ("out.csv", "other")] == ["once", ""]


def test_an_h5py_file_keeps_what_was_committed(kernel):
    kernel.text("import h5py; h = h5py.File('a.h5', 'w'); h['a'] = [1]")
    assert kernel.restore("h['b'] = [2]; h.close()") == ["file a.h5 (open for writing)"]
    assert kernel.run("h['c'] = [3]; h.flush()").status == "error"
    kernel.control("shutdown_request")
    with h5py.File(kernel.work_dir / "a.h5") as file:
        assert list(file) == ["a", "b"]


def test_a_duckdb_file_keeps_what_was_committed(kernel):
    kernel.text(
        "import duckdb; db = duckdb.connect('a.db'); db.execute('create table t as select 1 v');"
    )
    assert "file a.db (open for writing)" in kernel.restore(
        "db.execute('insert into t values (2)')"
    )
    assert kernel.run("db.execute('insert into t values (4)')").status == "error"
    kernel.control("shutdown_request")
    with duckdb.connect(str(kernel.work_dir / "a.db")) as database:
        assert database.execute("select sum(v) from t").fetchall() == [(3,)]


@pytest.mark.parametrize("afterwards", ["db.close()", "db.execute('insert into t values (0)')"])
def test_a_duckdb_log_begun_after_the_checkpoint_survives(kernel, afterwards):
    path = str(kernel.work_dir / "a.db")
    with duckdb.connect(path) as database:
        database.execute("create table t as select 1 v")
    kernel.text("import duckdb; db = duckdb.connect('a.db')")
    kernel.crash("db.execute('insert into t values (2)')")
    kernel.run(afterwards)
    kernel.control("shutdown_request")
    with duckdb.connect(path) as database:
        assert database.execute("select sum(v) from t").fetchall() == [(3,)]


def test_wal_sqlite_refuses_the_restore(kernel):
    kernel.text("""
import sqlite3; db = sqlite3.connect('a.db')
db.executescript('pragma journal_mode=wal; create table t(v); insert into t values (1)');""")
    assert lost_because(kernel) == "locked file a.db-shm was mapped into memory"
    assert (
        kernel.text("import sqlite3; list(sqlite3.connect('a.db').execute('select v from t'))")
        == "[(1,)]"
    )


def test_a_writable_mapping_refuses_the_restore(kernel):
    kernel.text("import numpy; m = numpy.memmap('data', mode='w+', shape=9)")
    assert lost_because(kernel) == "file data was mapped into memory for writing"


def test_shared_memory_is_copied(kernel):
    kernel.text(
        "import mmap, multiprocessing; m = mmap.mmap(-1, 9); m[0] = 1; "
        "lock = multiprocessing.get_context('fork').Lock()"
    )
    for _ in range(2):
        assert kernel.restore("m[0] = 2; lock.acquire()") == []
    assert kernel.text("m[0], lock.acquire(False)") == "(1, True)"


# From Python 3.14 forkserver is the default, and any tqdm bar makes such a lock.
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_named_lock_is_copied_and_still_reaches_new_processes(each_kernel, fork, method):
    kernel = each_kernel
    kernel.text(f"""
import multiprocessing, operator, os
os.environ['PYTHONWARNINGS'] = 'ignore'  # Or a crash is followed by one on leaked semaphores.
context = multiprocessing.get_context({method!r}); count = context.Semaphore(5)
def raise_in_child():
    job = context.Process(target=operator.methodcaller('release'), args=[count])
    job.start(); job.join(); job.close(); return count.get_value()""")
    assert kernel.text("raise_in_child()") == "6"
    for value in (7, 8):
        assert kernel.restore("count.acquire()") == []
        assert kernel.text("raise_in_child()") == str(value)
    child = fork(kernel)
    assert child.text("raise_in_child(), raise_in_child()") == "(9, 10)"
    assert kernel.text("raise_in_child()") == "9"
    name = "print(count.__getstate__.__self__._semlock.name[1:])"
    paths = [Path("/dev/shm/sem." + each.text(name)) for each in (kernel, child)]
    assert all(path.exists() for path in paths)
    for each in (kernel, child):
        each.control("shutdown_request")
    assert not any(path.exists() for path in paths)


def test_a_semaphore_that_other_programs_can_name_refuses_the_restore(kernel):
    path = Path(f"/dev/shm/sem.cellkeep-test-{kernel.process.pid}")
    try:
        kernel.text(f"import ctypes; ctypes.CDLL(None).sem_open(b'/{path.name[4:]}', 64, 0o600, 1)")
        assert lost_because(kernel).endswith("was mapped into memory for writing")
    finally:
        path.unlink()


def test_children_and_timers_are_named(kernel):
    pid = kernel.text("""
import signal, subprocess
p = subprocess.Popen(['sh', '-c', 'exit 3']); signal.alarm(999); p.pid""")
    assert kernel.restore() == ["signal timer", f"child process {pid} (sh)"]


def test_openmp(launch):
    kernel = launch(env={**os.environ, "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"})
    fit = "print(KMeans(3, n_init=1, random_state=0).fit(x).inertia_.__round__(3))"
    kernel.text(
        "from sklearn.cluster import KMeans; import numpy as np; x = np.random.rand(3000, 4)"
    )
    expected = kernel.text(fit)
    assert kernel.restore(fit) == []
    assert kernel.text(fit) == expected


def test_duckdb_in_memory(kernel):
    kernel.text("""
import duckdb; db = duckdb.connect(config={'threads': 3}); duckdb.sql('select 1').fetchall()
db.execute('create table t as select range v from range(1000000)'); db.execute('select 5');""")
    assert kernel.restore("assert db.fetchall() == [(5,)]; db.execute('drop table t')") == []
    query = "db.execute(\"select sum(v), current_setting('threads') from t\").fetchall()"
    assert kernel.text(query) == "[(499999500000, 3)]"
    kernel.text("db.close()")
    assert kernel.restore() == []


@pytest.mark.parametrize("pool", ["ThreadPoolExecutor", "ProcessPoolExecutor"])
def test_used_pools(kernel, pool):
    kernel.text(
        f"from concurrent.futures import {pool} as Pool\nwith Pool(1) as p: p.submit(int).result()"
    )
    assert kernel.restore() == []
    kernel.text("p = Pool(1); p.submit(int).result()")
    report = kernel.run("p.shutdown(); 1 / 0", atomic=True).report
    assert report["state"] == "kept" and report["reason"].startswith("thread ")


def test_the_event_loop_and_its_tasks(each_kernel):
    each_kernel.text("""
import asyncio
queue = asyncio.Queue(); task = asyncio.ensure_future(queue.get()); await asyncio.sleep(0)""")
    assert each_kernel.restore("queue.put_nowait(1); await task") == []
    woken_by_a_thread = "await asyncio.get_running_loop().run_in_executor(None, int, '2')"
    assert each_kernel.text(f"queue.put_nowait({woken_by_a_thread}); await task") == "2"
    assert each_kernel.restore() == []


def test_polars(kernel):
    kernel.text(
        "import polars as pl; pl.DataFrame({'k': [1, 1]}).lazy().group_by('k').len().collect()"
    )
    assert lost_because(kernel).startswith("native thread ")


def test_unknown_native_threads_are_named(kernel):
    kernel.text("""
import ctypes; libc = ctypes.CDLL(None)
libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)""")
    assert kernel.restore() == ["1 native thread of an unknown library"]
