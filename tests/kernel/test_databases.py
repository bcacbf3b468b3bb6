"""The disk must never end up worse than after the same failure without checkpoints."""

import sqlite3
from contextlib import closing

import duckdb
import h5py
import pytest

SQLITE = """
import gc, sqlite3
def connect(): return sqlite3.connect('db', timeout=0)
db = connect(); db.executescript('''pragma journal_mode={}; pragma cache_size=10;
    create table t(a, b); create index i on t(a)''')
db.executemany('insert into t values (0, ?)', [('x' * 200,)] * 5000); db.commit()"""
SPILL = "db.execute('update t set a = 2');"
JOURNALS = ["delete", "truncate", "wal"]
DUCKDB = "import duckdb; db = duckdb.connect('a.db'); db.sql('create table t as from range(10)');"
COUNT = "duckdb.connect('a.db').execute('select count(*) from t').fetchone()"
DUCKDB_CHANGED = ["file a.db (changed since)"]


def sqlite_state(kernel):
    """The rows, the sum of their values, and SQLite's verdict, from another process."""
    with closing(sqlite3.connect(kernel.work_dir / "db")) as db:
        totals = db.execute("select count(*), sum(a) from t not indexed").fetchone()
        return (*totals, db.execute("pragma integrity_check").fetchone()[0])


@pytest.mark.parametrize("journal", JOURNALS)
def test_sqlite_goes_on_in_its_transaction_if_only_read(each_kernel, journal):
    kernel = each_kernel
    kernel.text(SQLITE.format(journal))
    assert kernel.undo("db.execute('select sum(a) from t').fetchall()") == []
    kernel.text(SPILL)
    assert kernel.restore("db.total_changes") == kernel.undo("db.total_changes") == []
    rival = sqlite3.connect(kernel.work_dir / "db", timeout=0)
    with closing(rival), pytest.raises(sqlite3.OperationalError, match="locked"):
        rival.execute("insert into t values (1, 1)")
    kernel.text("db.commit()")
    assert sqlite_state(kernel) == (5000, 10000, "ok")


@pytest.mark.parametrize("afterwards", ["db.close()", "del db; gc.collect()", "db.commit()"])
@pytest.mark.parametrize("journal", JOURNALS)
def test_a_stale_sqlite_connection_spares_the_hot_journal(each_kernel, journal, afterwards):
    kernel = each_kernel
    kernel.text(SQLITE.format(journal))
    kernel.text("db.execute('insert into t values (1, 1)'); rows = db.execute('select * from t')")
    assert kernel.restore(SPILL) == ["file db (changed since)"]
    kernel.run(afterwards)
    count = "connect().execute('select count(*), sum(a) from t not indexed').fetchone()"
    assert kernel.text(count).endswith("(5000, 0)")
    assert sqlite_state(kernel) == (5000, 0, "ok")


def test_an_idle_sqlite_connection_spares_a_journal_begun_later(kernel):
    kernel.text(SQLITE.format("delete"))
    assert kernel.restore(SPILL) == ["file db (changed since)"]
    assert kernel.run("db.execute('select * from t')").status == "error"
    kernel.text("db.close()")
    assert sqlite_state(kernel) == (5000, 0, "ok")


def test_another_threads_stale_connection_is_closed_too(kernel):
    kernel.text(SQLITE.format("wal"))
    kernel.text("""
from concurrent.futures import ThreadPoolExecutor; db.close(); memory = sqlite3.connect(':memory:')
thread = ThreadPoolExecutor(1); db = thread.submit(connect).result()
def run(sql): thread.submit(db.executescript, sql).result()
run('insert into t values (1, 1)')""")
    assert kernel.restore("run('insert into t values (1, 1)')") == ["file db (changed since)"]
    assert "closed database" in kernel.run("run('select 1')").content["evalue"]
    assert kernel.text("memory.execute('select 1').fetchone()") == "(1,)"
    assert sqlite_state(kernel) == (5002, 2, "ok")


@pytest.mark.parametrize("journal", JOURNALS)
def test_a_fork_leaves_the_sources_transaction_alone(each_kernel, fork, journal):
    kernel = each_kernel
    kernel.text(f"{SQLITE.format(journal)}\n{SPILL}")
    files = {path: path.read_bytes() for path in kernel.work_dir.glob("db*")}
    child = fork(kernel)
    assert child.reply["not_restored"] == ["file db (open for writing)"]
    child.run("db.close(); del db; gc.collect()")
    child.control("shutdown_request")
    assert {path: path.read_bytes() for path in kernel.work_dir.glob("db*")} == files
    kernel.text("db.rollback()")
    assert sqlite_state(kernel) == (5000, 0, "ok")


def test_atomic_keeps_a_live_transaction_rather_than_undo(kernel):
    kernel.text(f"{SQLITE.format('delete')}\ndb.execute('insert into t values (1, 1)')")
    report = kernel.run(f"{SPILL} 1 / 0", atomic=True).report
    assert report["state"] == "kept"
    assert report["reason"] == "it changed db, a database that was open before it"
    kernel.text("db.commit()")
    assert sqlite_state(kernel) == (5001, 10002, "ok")


def shut_down(kernel):
    kernel.control("shutdown_request")
    kernel.process.wait()


def duckdb_rows(kernel):
    shut_down(kernel)
    with duckdb.connect(str(kernel.work_dir / "a.db")) as database:
        return database.execute("select count(*) from t").fetchone()[0]


@pytest.mark.parametrize("first", ["pass", "db.sql('checkpoint')", "kept = db.cursor().table('t')"])
def test_reconnecting_to_duckdb_sees_the_disk(kernel, first):
    kernel.text(f"{DUCKDB}\n{first}")
    assert kernel.restore("db.sql('from t').fetchall()") == []
    assert kernel.restore("db.execute('insert into t from range(5)')") == DUCKDB_CHANGED
    assert kernel.run("db.execute('insert into t values (0)')").status == "error"
    assert kernel.text(COUNT) == "(15,)"
    assert duckdb_rows(kernel) == 15


def test_a_stale_attached_duckdb_file_costs_no_tables_in_memory(kernel):
    kernel.text("""
import duckdb
duckdb.sql("create table kept as select 7; attach 'a.db'; create table a.t as from range(10)")""")
    assert kernel.restore("duckdb.sql('insert into a.t values (0)')") == DUCKDB_CHANGED
    kernel.text("""duckdb.execute("attach 'a.db'");""")
    again = "duckdb.execute('select count(*), (from kept) from a.t').fetchone()"
    assert kernel.text(again) == "(11, 7)"


def test_threads_can_write_again_once_a_stale_duckdb_is_closed(kernel):
    kernel.text(f"""{DUCKDB}
import polars as pl; from concurrent.futures import ThreadPoolExecutor
pool = ThreadPoolExecutor(1); frame = pl.LazyFrame({{'a': [1]}})
def write(name): frame.sink_csv(name); pool.submit(open, name + '.too', 'w').result().close()
write('before')""")
    assert kernel.restore("db.execute('insert into t values (0)')") == DUCKDB_CHANGED
    kernel.text("write('after'); import glob")
    filters = (
        "{open(p).read().split('Seccomp:')[1][:30] for p in glob.glob('/proc/self/task/*/status')}"
    )
    assert kernel.text(f"len({filters})") == "1"
    assert duckdb_rows(kernel) == 11


def test_duckdb_in_a_rollback_and_a_fork(kernel, fork):
    kernel.text(f"{DUCKDB} x = 1")
    kernel.ask("checkpoint", label="a")
    child = fork(kernel)
    assert child.text("db.close(); x") == "1"
    kernel.text("db.execute('insert into t from range(5)'); x = 2")
    assert kernel.ask("rollback", label="a")["not_restored"] == DUCKDB_CHANGED
    assert kernel.text(f"x, {COUNT}") == "(1, (15,))"
    assert duckdb_rows(kernel) == 15


def hdf5_keys(kernel):
    shut_down(kernel)
    with h5py.File(kernel.work_dir / "a.h5") as file:
        return list(file)


def test_a_stale_hdf5_file_can_be_opened_again(kernel):
    kernel.text("import h5py; h = h5py.File('a.h5', 'w'); h['a'] = [1]; kept = h['a']")
    assert kernel.restore("h['b'] = [2]; h.close()") == ["file a.h5 (changed since)"]
    assert kernel.run("h['c'] = [3]").status == "error"
    kernel.text("with h5py.File('a.h5', 'a') as h: h['d'] = [4]")
    assert hdf5_keys(kernel) == ["a", "b", "d"]


def test_an_undone_block_leaves_its_hdf5_file_whole(kernel):
    kernel.undo("import h5py; h = h5py.File('a.h5', 'w'); h['a'] = [1]")
    assert hdf5_keys(kernel) == ["a"]


# Each opens `db`, adds to it, and lists what it has.
LIBRARIES = {
    "HDFStore": """
import pandas as pd
def connect(): return pd.HDFStore('db')
def add(key): db[key] = pd.Series([1]); db.flush()
def keys(): return [key[1:] for key in db]""",
    "netCDF4": """
import netCDF4, os
def connect(): return netCDF4.Dataset('db', 'a' if os.path.exists('db') else 'w')
def add(key): db.createVariable(key, 'i4')[...] = 1; db.sync()
def keys(): return list(db.variables)""",
    "LMDB": """
import lmdb
def connect(): return lmdb.open('db')
def add(key):
    with db.begin(write=True) as change: change.put(key.encode(), b'1')
def keys():
    with db.begin() as view: return [key.decode() for key, _ in view.cursor()]""",
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_crash_beside_another_librarys_database_is_restored(kernel, fork, library):
    kernel.text(f"{LIBRARIES[library]}\ndb = connect(); add('a')")
    assert kernel.restore() == kernel.undo("pass") == []
    assert fork(kernel).reply["not_restored"]
    assert kernel.text("add('b'); keys()") == "['a', 'b']"
    assert "changed since" in kernel.restore("add('c')")[0]
    assert kernel.run("add('d')").status == "error"
    assert kernel.text("db = connect(); add('e'); keys()") == "['a', 'b', 'c', 'e']"


@pytest.mark.parametrize("library", ["HDFStore", "netCDF4"])
def test_an_undone_block_leaves_other_librarys_files_whole(kernel, library):
    unflushed = LIBRARIES[library].replace("; db.flush()", "").replace("; db.sync()", "")
    kernel.text(unflushed)
    kernel.undo("db = connect(); add('a')")
    assert kernel.text("db = connect(); keys()") == "['a']"


OWN_DATABASE = """
import fcntl, os; x = 1; number = os.open('own.db', os.O_RDWR | os.O_CREAT)
fcntl.lockf(number, 2); os.write(number, b'a');"""


def test_a_stale_database_that_cannot_be_closed_is_cut_off_from_its_file(kernel):
    kernel.text(OWN_DATABASE)
    assert kernel.restore("x = 2; os.write(number, b'b')") == ["file own.db (changed since)"]
    assert kernel.run("os.write(number, b'c')").content["ename"] == "OSError"
    assert kernel.text("x, open('own.db').read()") == "(1, 'ab')"


def test_a_stale_database_that_could_harm_its_journal_is_not_restored(kernel, fork):
    kernel.text(f"{OWN_DATABASE} open('own.db-journal', 'w').close()")
    refusal = "a stale connection to own.db could not be closed"
    kernel.ask("checkpoint", label="a")
    assert refusal in fork(kernel)["evalue"]
    kernel.text("os.write(number, b'b'); x = 2")
    assert refusal in kernel.ask("rollback", label="a")["evalue"]
    assert kernel.text("x") == "2"
    assert refusal in kernel.lose("os.write(number, b'c')")
