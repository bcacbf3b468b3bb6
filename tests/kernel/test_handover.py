"""A live worker is given up only for a copy that works."""

import pytest

# Runs in a waking copy, and not in the worker.
ON_WAKING = """
import time; from cellkeep_kernel.worker import semaphores
def on_waking():
    {}
semaphores.disown_names = on_waking; x = 1"""
# With each of these but the first, the worker has to end before its copy can have the thing.
HELD = {
    "nothing": "pass",
    "a port": "import socket; server = socket.create_server(('127.0.0.1', 0))",
    "a lock": "import fcntl; file = open('lock', 'w'); fcntl.flock(file, fcntl.LOCK_EX)",
}


@pytest.mark.parametrize("held", HELD)
@pytest.mark.parametrize("fault", ["raise MemoryError", "import os; os._exit(1)"])
def test_the_worker_stays_if_its_copy_does_not_wake(kernel, held, fault):
    kernel.text(f"{HELD[held]}\n{ON_WAKING.format(fault)}")
    kernel.ask("checkpoint", label="a")
    report = kernel.run("x = 2; 1 / 0", atomic=True).report
    assert report["state"] == "kept"
    assert "did not wake" in report["reason"]
    assert "did not wake" in kernel.ask("rollback", label="a")["evalue"]
    assert kernel.text("x") == "2"


def test_a_copy_that_is_working_is_waited_for(launch, package_copy):
    snapshot = package_copy / "front/snapshot.py"
    source = snapshot.read_text()
    assert "WAKE_SECONDS = 5.0" in source
    snapshot.write_text(source.replace("WAKE_SECONDS = 5.0", "WAKE_SECONDS = 0.5"))
    kernel = launch(package=package_copy)
    kernel.text(ON_WAKING.format("while time.process_time() < 1: pass"))
    assert kernel.undo("x = 2") == []
    kernel.text(ON_WAKING.format("time.sleep(600)"))
    assert kernel.run("x = 2; 1 / 0", atomic=True).report["state"] == "kept"


def test_waking_does_not_list_every_object(kernel):
    kernel.text("""
import gc, logging; del gc.get_objects
logging.basicConfig(filename='log'); rows = open('rows', 'a'); rows.write('a')""")
    assert kernel.undo("logging.error('x'); rows.flush()") == []
    kernel.text("rows.close()")
    assert (kernel.work_dir / "rows").read_text() == "a"
