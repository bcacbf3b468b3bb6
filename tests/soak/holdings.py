"""What a soaked session holds besides its variable: threads and open databases.

The session imports it from its work directory. Run as a program, it checks the databases on disk.
Each transaction moves amounts between rows, so their sum is zero unless one was half applied.
"""

import os
import queue
import sqlite3
import threading
import time
import zlib
from contextlib import closing

JOURNALS = ("delete", "wal")
ROWS = 2000
DATA = bytes(range(256)) * 200

connections = {}
asks, answers = queue.Queue(), queue.Queue()
progress = {"rounds": 0, "wrong": 0}
threads = []


def path_of(journal):
    """In a hidden folder, which `changed_files` leaves out."""
    return f".databases/{journal}.db"


def connect(journal):
    os.makedirs(".databases", exist_ok=True)
    db = sqlite3.connect(path_of(journal), timeout=30)
    db.executescript(f"""
        pragma journal_mode={journal}; pragma cache_size=5; pragma synchronous=off;
        begin immediate;
        create table if not exists t(n integer primary key, amount, padding);
        create index if not exists amounts on t(amount);
        with recursive r(n) as (select 1 union all select n + 1 from r where n < {ROWS})
        insert into t select n, 0, zeroblob(100) from r where not exists (select 1 from t);
        commit""")
    return db


def working(journal):
    """The open connection, unless a restore has named it."""
    try:
        connections[journal].execute("select count(*) from t").fetchall()
    except (KeyError, sqlite3.Error):
        if journal in connections:
            connections.pop(journal).close()
        connections[journal] = connect(journal)
    return connections[journal]


def begin_move(journal):
    """Half a transaction, large enough to reach the disk."""
    db = working(journal)
    db.rollback()
    db.execute("update t set amount = amount + 1 where n % 2")


def finish_move(journal):
    db = working(journal)
    if db.in_transaction:
        db.execute("update t set amount = amount - 1 where not n % 2")
        db.commit()


def abandon_moves():
    for journal in list(connections):
        working(journal).rollback()


def echo():
    while True:
        answers.put(asks.get())


def churn():
    while True:
        progress["wrong"] += zlib.decompress(zlib.compress(DATA)) != DATA
        progress["rounds"] += 1
        time.sleep(0.002)


def start_threads():
    for job in (echo, churn)[len(threads) :]:
        threads.append(threading.Thread(target=job, daemon=True))
        threads[-1].start()


def check_threads():
    rounds = progress["rounds"]
    if threads:
        asks.put(rounds)
        assert answers.get() == rounds
    while threads and progress["rounds"] == rounds:
        time.sleep(0.001)
    assert not progress["wrong"]


def check_databases():
    for path in filter(os.path.exists, map(path_of, JOURNALS)):
        with closing(sqlite3.connect(path, timeout=30)) as db:
            assert db.execute("pragma integrity_check").fetchall() == [("ok",)], path
            totals = db.execute("select count(*), sum(amount) from t not indexed").fetchone()
            assert totals == (ROWS, 0), (path, totals)


if __name__ == "__main__":
    check_databases()
