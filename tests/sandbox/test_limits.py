"""--memory and --disk. Each runaway has an end of its own, in case the limit does not hold."""

from unittest.mock import ANY

import pytest

MIB = 2**20
MEMORY, DISK = "--memory=150m", "--disk=20m"
OUT_OF_MEMORY = "It ran out of memory (the limit is 150 MiB; see --memory)."
OUT_OF_DISK = "It ran out of disk space (the limit is 20 MiB; see --disk)."
# The sleep is for a watcher that a busy machine keeps waiting; the kill cuts it short.
WAIT = "\nimport time; time.sleep(30)"
HOGS = {
    "list": "big = [b'x' * 2**24 + bytes([n]) for n in range(30)]",
    "shared": "import mmap\nm = mmap.mmap(-1, 2**29)\nfor _ in range(512): m.write(bytes(2**20))",
    "memfd": "import os\nm = os.memfd_create('m')\nfor _ in range(512): os.write(m, bytes(2**20))",
}
WRITERS = {
    "files": "for n in range(2000): open(f'{n}.bin', 'wb').write(bytes(2**19))",
    "tmp": "for n in range(2000): open(f'/tmp/{n}.bin', 'wb').write(bytes(2**19))",
    "deleted": "import tempfile\nheld = [tempfile.TemporaryFile() for _ in range(200)]\n"
    "for file in held: file.write(bytes(2**19))",
}


@pytest.mark.parametrize("hog", HOGS)
def test_a_runaway_allocation_is_undone(caller, hog):
    _, killed, after = caller.results("x = 42", HOGS[hog] + WAIT, "x", flags=[MEMORY], code=137)
    assert OUT_OF_MEMORY in killed["note"]
    assert killed["state"] == "restored"
    assert (after["output"], after["note"]) == ("42\n", None)


def test_processes_share_the_limit(any_caller):
    hog = "python3 -c \"import time; b = b'x' * 60 * 2**20; time.sleep(30)\""
    code = f"for n in 1 2 3; do {hog} & done; wait -n"
    (result,) = any_caller.results(code, flags=[MEMORY, "--language=bash"], code=137)
    assert OUT_OF_MEMORY in result["note"]


def test_what_takes_no_memory_is_not_counted(caller):
    reserved = "import mmap; m = mmap.mmap(-1, 2**30, mmap.MAP_PRIVATE)"
    forked = """
import os, time
held = b'x' * 40 * 2**20
for _ in range(5):
    if not os.fork():
        time.sleep(0.3)
        os._exit(0)
print([os.wait()[1] for _ in range(5)])"""
    results = caller.results(reserved, forked, flags=[MEMORY])
    assert results[1]["output"].endswith("[0, 0, 0, 0, 0]\n")


@pytest.mark.parametrize("folder", ["/dev/shm", "/dev"])
def test_files_in_memory_get_half(any_caller, folder):
    code = f"""
with open('{folder}/a', 'wb', 0) as file:
    attempt(lambda: [file.write(bytes(2**20)) for _ in range(100)])
    print(round(file.tell() / 2**20))"""
    assert any_caller.printed(code, MEMORY).split() == ["ENOSPC", "75"]


@pytest.mark.parametrize("writer", WRITERS)
def test_runaway_writing_is_ended(caller, writer):
    slowly = WRITERS[writer].replace("2**19))", "2**19)); time.sleep(0.005)") + WAIT
    _, killed, after = caller.results("import time; x = 42", slowly, "x", flags=[DISK], code=137)
    assert OUT_OF_DISK in killed["note"]
    assert after["output"].startswith("42\n")


def test_a_loop_that_starts_writers_is_ended(caller):
    loop = "for n in $(seq 2000); do head -c 500000 /dev/zero > $n; sleep 0.005; done; sleep 30"
    (result,) = caller.results(loop, flags=[DISK, "--language=bash"], code=137)
    assert OUT_OF_DISK in result["note"]


def test_a_full_disk_is_cleared_by_deleting(any_caller):
    (any_caller.work / "mine").write_bytes(bytes(5 * MIB))
    write = "with open('a', 'wb') as file: file.write(bytes({} * 2**20))".format
    blocks = [write(19), "x = 42", write(100), "import os; os.remove('a')", write(19), "x"]
    # The write fails, or is killed while under way.
    results = any_caller.results(*blocks, flags=[DISK], code=ANY)
    assert [each["status"] == "ok" for each in results] == [True, True, False, True, True, True]
    assert OUT_OF_DISK in results[2]["note"]
    assert (results[-1]["output"], results[-1]["note"]) == ("42\n", None)


def test_space_cannot_be_taken_in_one_call(caller):
    code = "attempt(lambda: os.posix_fallocate(os.open('a', os.O_CREAT | os.O_RDWR), 0, 2**28))"
    assert caller.printed(code, DISK).startswith("EFBIG")


def test_a_session_at_its_disk_limit_can_be_saved(caller):
    caller.cellkeep("session", "start", "s", "--sandbox", "--work-dir=.", DISK)
    blocks = ["-c", "import os; x = os.urandom(2**25)", "-c", "open('a', 'wb').write(x)"]
    assert OUT_OF_DISK in caller.cellkeep("run", "--session=s", "--json", *blocks, code=ANY).stdout
    caller.cellkeep("session", "save", "s", "../s.cellkeep")
    resumed = caller.results("len(x)", flags=[DISK, "--resume=../s.cellkeep"])
    assert resumed[0]["output"].startswith(f"{2**25}\n")
