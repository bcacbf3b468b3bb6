"""Threads, Python's and native ones, live on in a copy."""

import os

import pytest

COUNTER = """
import queue, threading
numbers, answers = queue.Queue(), queue.Queue()
def serve():
    total = 0
    while True:
        total += numbers.get(); answers.put(total)
threading.Thread(target=serve, daemon=True).start()
def add(n): numbers.put(n); return answers.get(timeout=60)"""
UNPROVED = """
import gc; from cellkeep_kernel.worker.pausing import Native; gc.unfreeze()
next(each for each in gc.get_objects() if type(each) is Native).keeps_threads = False"""


def test_a_thread_is_restored_rolled_back_and_forked(each_kernel, fork):
    kernel = each_kernel
    kernel.text(f"{COUNTER}\nadd(1)")
    kernel.ask("checkpoint", label="one")
    assert kernel.restore("add(10)") == kernel.undo("add(10)") == []
    assert kernel.text("add(1)") == "2"
    child = fork(kernel)
    assert (child.text("add(100)"), kernel.text("add(1)")) == ("102", "3")
    assert child.restore("add(1)") == []
    assert child.text("add(0)") == "102"
    for _ in range(2):
        assert kernel.ask("rollback", label="one")["not_restored"] == []
        assert kernel.text("add(5)") == "6"


def test_busy_threads_keep_their_registers_and_can_be_joined(each_kernel):
    each_kernel.text("""
import hashlib, threading, zlib
data = bytes(range(256)) * 9999; right = hashlib.sha256(data).digest(); stop = False; wrong = []
def spin():
    while not stop:
        if hashlib.sha256(zlib.decompress(zlib.compress(data))).digest() != right: wrong.append(1)
def come_and_go():
    while not stop:
        brief = threading.Thread(target=sum, args=[range(999)]); brief.start(); brief.join()
threads = [threading.Thread(target=each) for each in (spin, spin, come_and_go)]
for each in threads: each.start()""")
    for _ in range(15):
        assert each_kernel.restore() == []
    assert each_kernel.text("[each.is_alive() for each in threads]") == "[True, True, True]"
    assert each_kernel.text("stop = True; [each.join() for each in threads]; wrong") == "[]"


def test_a_thread_in_a_matrix_product(kernel):
    kernel.text("""
import numpy as np, threading
a = np.ones((300, 300)); stop = False; sums = set()
def spin():
    while not (stop and sums): sums.add(int((a @ a).sum()))
t = threading.Thread(target=spin); t.start()""")
    for _ in range(5):
        assert kernel.restore() == []
    assert kernel.text("stop = True; t.join(); sums") == "{27000000}"


def test_many_threads_keep_their_names_and_can_be_signalled(kernel):
    kernel.text("""
import ctypes, glob, signal, threading; go = threading.Event()
def wait(n): ctypes.CDLL(None).prctl(15, b'idle-%d' % n); go.wait()
threads = [threading.Thread(target=wait, args=[n]) for n in range(300)]
for each in threads: each.start()
def names(): return {open(path).read() for path in glob.glob('/proc/self/task/*/comm')}
while len(names()) < 301: pass
before = names()""")
    assert kernel.restore() == []
    kernel.text("assert names() == before; [signal.pthread_kill(t.ident, 0) for t in threads];")
    kernel.text("go.set(); [each.join() for each in threads];")


@pytest.mark.parametrize(
    ("set_up", "take", "give"),
    [
        ("lock[4] = 1", "mutex_lock", "mutex_unlock"),  # Recursive.
        ("lock[4] = 2", "mutex_lock", "mutex_unlock"),  # Error-checking.
        ("pass", "rwlock_wrlock", "rwlock_unlock"),
    ],
)
def test_a_lock_that_names_its_owner_stays_that_threads(kernel, set_up, take, give):
    kernel.text(f"""
import ctypes; from concurrent.futures import ThreadPoolExecutor
libc = ctypes.CDLL(None); lock = (ctypes.c_int * 16)(); {set_up}
owner = ThreadPoolExecutor(1); owner.submit(libc.pthread_{take}, lock).result()""")
    assert kernel.restore() == kernel.restore() == []
    attempt = "pthread_" + take.replace("_", "_try")
    given_back = f"owner.submit(libc.pthread_{give}, lock).result(), libc.{attempt}(lock)"
    assert kernel.text(given_back) == "(0, 0)"


def test_waiting_threads_do_not_notice_checkpoints(each_kernel):
    each_kernel.text("""
import os, select, socket, threading, time
quiet, w = os.pipe(); near, far = socket.socketpair(); near.settimeout(999); woken = []
waits = [lambda: time.sleep(999), lambda: select.select([quiet], [], [], 999), select.epoll().poll,
         lambda: threading.Event().wait(999), lambda: near.recv(1), lambda: os.read(quiet, 1)]
def wait(how):
    try: how()
    finally: woken.append(how)
for how in waits: threading.Thread(target=wait, args=[how], daemon=True).start()""")
    for _ in range(20):
        each_kernel.text("1")
    assert each_kernel.restore() == []
    assert each_kernel.text("time.sleep(0.05); woken") == "[]"


def test_an_event_loop_in_a_thread(each_kernel):
    each_kernel.text("""
import asyncio, threading; loop = asyncio.new_event_loop(); ticks = 0
async def tick():
    global ticks
    while True: await asyncio.sleep(0.001); ticks += 1
async def later():
    seen = ticks
    while ticks < seen + 3: await asyncio.sleep(0.001)
    return asyncio.get_running_loop() is loop
threading.Thread(target=loop.run_forever, daemon=True).start()
ticking = asyncio.run_coroutine_threadsafe(tick(), loop)""")
    await_ticks = "asyncio.run_coroutine_threadsafe(later(), loop).result(60)"
    for _ in range(3):
        assert each_kernel.restore() == []
        assert each_kernel.text(await_ticks) == "True"


def test_polars(kernel, fork):
    kernel.text("import polars as pl; pl.DataFrame({'k': [1, 1, 2] * 9999}).write_parquet('t.pq')")
    query = "pl.scan_parquet('t.pq').group_by('k').len().collect(engine='streaming')['len'].max()"
    assert kernel.text(query) == "19998"
    assert kernel.restore(query) == kernel.undo(query) == []
    assert kernel.text(query) == fork(kernel).text(query) == "19998"


def test_a_thread_that_cannot_be_stopped_is_named(kernel):
    report = kernel.run("""
import ctypes, threading; libc = ctypes.CDLL(None)
stop, deaf = threading.Event(), threading.Event()
def wait():
    libc.prctl(15, b'deaf'); libc.syscall(14, 0, ctypes.byref(ctypes.c_long(-1)), None, 8)
    deaf.set(); stop.wait()
t = threading.Thread(target=wait); t.start(); deaf.wait()""").report
    assert report["unprotected"] == "one of the threads (deaf) could not be stopped"
    assert kernel.run("stop.set(); t.join()").report["unprotected"] is None
    assert kernel.restore() == []


def test_zeromq_is_refused_by_name(kernel):
    report = kernel.run("""
import glob, zmq; context = zmq.Context(); s = context.socket(zmq.PUB)
while not any('ZMQ' in open(path).read() for path in glob.glob('/proc/self/task/*/comm')): pass
""").report
    assert report["unprotected"] == "ZeroMQ was in use"
    assert kernel.run("context.destroy()").report["unprotected"] is None


def test_where_threads_are_not_kept(kernel, fork):
    kernel.text(f"{UNPROVED}\nimport numpy, signal; a = numpy.ones((300, 300)); a @ a; heard = []")
    kernel.text("signal.signal(signal.SIGCHLD, lambda *a: heard.append(1));")
    assert kernel.restore("a[:] = 0") == []
    assert kernel.text("print((a @ a)[0, 0], heard)") == "300.0 []"
    assert fork(kernel).text("print((a @ a)[0, 0])") == "300.0"
    kernel.ask("checkpoint", label="a")
    assert kernel.run(COUNTER).report["unprotected"].startswith("thread Thread-")
    kernel.ask("rollback", label="a")
    assert kernel.run("import polars").report["unprotected"].startswith("native thread ")
    assert "only on x86-64 with glibc" in kernel.lose()


def test_the_event_loop_and_its_tasks(each_kernel):
    each_kernel.text("""
import asyncio
queue = asyncio.Queue(); task = asyncio.ensure_future(queue.get()); await asyncio.sleep(0)""")
    assert each_kernel.restore("queue.put_nowait(1); await task") == []
    woken_by_a_thread = "await asyncio.get_running_loop().run_in_executor(None, int, '2')"
    assert each_kernel.text(f"queue.put_nowait({woken_by_a_thread}); await task") == "2"
    assert each_kernel.restore() == []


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
