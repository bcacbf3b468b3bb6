"""Owners' limits of memory and disk. Each runaway has an end of its own, in case they fail."""

import os
import re
import subprocess

import pytest
from serving import serving
from suites import wait_until

MIB = 2**20
SANDBOX = ["--sandbox", "--python=/usr/bin/python3"]
# The sleep is for a watcher that a busy machine keeps waiting; the kill cuts it short.
WAIT = "\nimport time; time.sleep(30)"
HOG = "big = [b'x' * 2**23 + bytes([n]) for n in range(70)]" + WAIT
HOLD = "held = b'x' * 170 * 2**20"
FILL = "import time\nfor n in range(200): open(f'{n}', 'wb').write(bytes(2**19)); time.sleep(0.005)"
OWNERS = "the limit for all of your sessions is"


def put(caller, name, size, session="default"):
    return caller.request("PUT", f"/sessions/{session}/files/{name}", bytes(size))


def test_the_session_that_grows_gives_way_within_an_owner(serve):
    alice = serve(*SANDBOX, "--max-memory=400m").alice
    alice.run(HOLD, session="large")
    alice.run("x = 42")
    assert f"{OWNERS} 400 MiB; see the server's --max-memory" in alice.fail("execute", code=HOG)
    assert alice.run("x") == "42"
    assert alice.run("len(held) >> 20", session="large") == "170"


def count_held(caller, session):
    return caller.call("history", session=session)["content"][0]["text"].count(" yes")


def test_the_history_of_one_session_gives_way_to_another(serve):
    alice = serve(*SANDBOX, "--max-memory=600m", "--history-memory=250m").alice
    for number in range(1, 6):
        alice.run(f"data = bytes([{number}]) * {40 * MIB}", session="old")
    assert count_held(alice, "old") >= 4
    assert alice.run(f"more = [b'x' * {20 * MIB} for _ in range(18)]; len(more)") == "18"
    wait_until(lambda: count_held(alice, "old") == 1)
    assert (alice.run("len(more)"), alice.run("data[0]", session="old")) == ("18", "5")


def test_an_owner_at_rest_outlives_anothers_runaway(serve):
    server = serve(*SANDBOX, "--max-memory=400m", "--max-total-memory=400m")
    server.bob.run(HOLD)
    server.alice.run("x = 42")
    assert "--max-total-memory" in server.alice.fail("execute", code=HOG)
    assert server.alice.run("x") == "42"
    assert server.bob.run("len(held) >> 20") == "170"


def test_memory_is_divided_by_default(serve):
    room = serve(*SANDBOX).alice.run("print(open('/run/cellkeep/memory-room').read())")
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert 0 < 2 * int(room.split()[1]) <= machine * 3 / 4


def test_an_owners_folder_counts_across_sessions(serve):
    server = serve(*SANDBOX, "--work-dir=work", "--max-disk=20m")
    alice = server.alice
    assert f"{OWNERS} 20 MiB; see the server's --max-disk" in alice.fail(
        "execute", code=FILL + WAIT
    )
    alice.call("close_session", session="default")
    write = "open('more', 'wb').write(bytes(2**22))"
    assert "--max-disk" in alice.fail("execute", code=write, session="next")
    assert server.bob.run(write) == str(4 * MIB)
    alice.run("import os; [os.remove(name) for name in os.listdir()]", session="next")
    assert alice.run(write, session="next") == str(4 * MIB)


def test_uploads_count(serve):
    server = serve(*SANDBOX, "--work-dir=work", "--max-disk=20m")
    alice = server.alice
    assert put(alice, "a", 12 * MIB).status < 300
    refused = put(alice, "b", 12 * MIB, session="other")
    assert refused.status >= 400
    assert "--max-disk" in refused.text
    assert os.listdir(server.folder / "work/alice") == ["a"]
    alice.run("import os; os.remove('a')")
    assert put(alice, "b", 12 * MIB, session="other").status < 300


def test_by_default_one_owner_cannot_fill_the_disk(cellkeep, tmp_path):
    on_small_disk = tmp_path / "cellkeep"
    mount = 'mkdir work && mount -t tmpfs -o size=80m small work && exec "$0" "$@"'
    on_small_disk.write_text(
        f"#!/bin/sh\nexec unshare --map-root-user --mount sh -c '{mount}' {cellkeep} \"$@\"\n"
    )
    on_small_disk.chmod(0o755)
    with serving(on_small_disk, [*SANDBOX, "--work-dir=work"]) as server:
        said = server.alice.fail("execute", code=FILL + WAIT)
        assert re.search(f"{OWNERS} (19|20) MiB; see the server's --max-disk", said), said
        assert server.bob.run("open('a', 'wb').write(bytes(2**23))") == str(8 * MIB)


@pytest.mark.parametrize("flag", ["--max-memory=1g", "--max-total-disk=1g"])
def test_a_limit_that_cannot_be_held_is_refused(cellkeep, tmp_path, flag):
    (tmp_path / "tokens").write_text(f"alice {'t' * 40}\n")
    words = ["serve", "--tokens=tokens", "--listen=127.0.0.1:0", "--unsafe-run-on-host", flag]
    done = subprocess.run(
        [cellkeep, *words], cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 2
    assert "cannot be held here" in done.stderr
