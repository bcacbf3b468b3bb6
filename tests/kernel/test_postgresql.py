"""Connections to a real server, which remembers what a checkpoint cannot."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
from suites import PATIENCE

DRIVERS = ["psycopg", "psycopg2"]
ENGINE = """
from sqlalchemy import create_engine, text
url = 'postgresql+{driver}://postgres@/postgres'
engine = create_engine(url, connect_args={{'host': {host!r}}})
def add(to): to.execute(text('insert into {table} values (1)'))
def count():
    with engine.connect() as c: return c.scalar(text('select count(*) from {table}'))
with engine.begin() as c: c.execute(text('create table {table} (a int)'))
x = 1"""


@pytest.fixture(scope="module")
def server():
    """The folder of its socket."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = None if os.geteuid() else "postgres"  # It refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="ck") as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "text": True}
        setup = [programs / "initdb", "--no-sync", "--no-locale", "-EUTF8", "-Upostgres", "data"]
        subprocess.run(setup, check=True, capture_output=True, **options)
        command = [programs / "postgres", "-D", "data", "-F", "-h", "", "-k", folder]
        with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as process:
            try:
                assert any("ready to accept" in line for line in process.stderr)
                yield folder
            finally:
                process.send_signal(signal.SIGINT)
                process.communicate(timeout=PATIENCE)


def connect(kernel, server, driver):
    """Returns what counts the committed rows, from outside."""
    table = f"t{uuid.uuid4().hex}"
    kernel.text(ENGINE.format(driver=driver, host=server, table=table))

    def committed():
        with psycopg.connect(host=server, user="postgres") as connection:
            return connection.execute(f"select count(*) from {table}").fetchone()[0]

    return committed


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_pool_survives_retries_a_crash_and_a_fork(kernel, fork, server, driver):
    committed = connect(kernel, server, driver)
    for failing in ("x = 2", "count(); x = 2", "c = engine.connect(); add(c)", "count()"):
        assert kernel.undo(failing) == []
        assert kernel.text("x, count()") == "(1, 0)"
    assert kernel.restore("count()") == []
    kernel.text("with engine.begin() as c: add(c)")
    assert fork(kernel).text("count()") == kernel.text("count()") == "1"
    assert committed() == 1


@pytest.mark.parametrize("driver", DRIVERS)
def test_uncommitted_rows_outlast_atomic_blocks(kernel, server, driver):
    committed = connect(kernel, server, driver)
    kernel.text("c = engine.connect(); add(c)")
    assert kernel.undo("x = 2") == kernel.undo("x = 2; count(); f = open('a', 'w')") == []
    assert kernel.text("x") == "1"
    report = kernel.run("add(c); 1 / 0", atomic=True).report
    assert report["state"] == "kept"
    assert report["reason"] == "it used a connection to a database that was open before it"
    assert committed() == 0
    kernel.text("c.commit()")
    assert committed() == 2


def test_a_crash_tells_of_the_rows_that_it_cost(kernel, server):
    committed = connect(kernel, server, "psycopg")
    kernel.text("c = engine.connect(); add(c)")
    (note,) = kernel.restore()
    assert note.endswith("with what it had not committed")
    assert kernel.run("c.commit()").content["ename"] == "OperationalError"
    assert (kernel.text("count()"), committed()) == ("0", 0)
