"""A fork's front comes from a shared image, and is reached by one socket."""

import json
import os
import platform
import signal
from contextlib import closing, suppress
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

import psutil
import pytest
from cellkeep import Executor
from suites import wait_until

needs_images = pytest.mark.skipif(platform.machine() != "x86_64", reason="images need x86-64")


@pytest.fixture
def source():
    with Executor(allow_input=True, env={"GIVEN": "é=1"}) as executor:
        executor.run("import os; x = 1")
        yield executor


@pytest.fixture
def fork(source):
    with source.fork() as executor:
        yield executor


def front_of(executor):
    return psutil.Process(int(executor.run("os.getppid()").output))


def test_large_code_and_a_flood_of_output_arrive_whole(fork):
    assert fork.run(f"len({'é' * 2_000_000!r})").output.strip() == "2000000"
    events = fork.stream("for n in range(3000): print(n, 'x' * 4000)")
    printed = "".join(event.text for event in events if event.type == "stdout")
    assert printed == "".join(f"{n} {'x' * 4000}\n" for n in range(3000))


def test_input_interrupts_and_kills_reach_it(fork):
    for event in fork.stream("print('hello', input('Name? '))"):
        if event.type == "input":
            fork.send_input("Zoë")
    assert event.result.output.endswith("hello Zoë\n")
    flood = "while True: print('x' * 4000)"
    deaf = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); x = 2"
    for code, state in (flood, "kept"), (f"{deaf}\n{flood}", "restored"):
        for event in fork.stream(code):
            if event.type == "stdout":
                fork.cancel()
        assert event.result.state == state
    assert fork.run("x").output.strip() == "1"


@pytest.mark.slow
def test_the_session_outlives_a_message_that_is_too_large(fork):
    result = fork.run("display({'text/plain': 'z' * (257 << 20)}, raw=True)")
    assert "256 MiB" in result.output
    assert fork.run("x").output.strip() == "1"


def test_a_fresh_worker_has_the_environment_that_was_given():
    with Executor(checkpoints=False, env={"GIVEN": "é=1"}) as source, source.fork() as fork:
        variables = "import os; print(sorted(os.environ.items()))"
        expected = source.run(variables).output
        assert fork.run("import os; os.abort()").state == "lost"
        assert fork.run(variables).output == expected


def test_a_fork_takes_few_descriptors_and_no_thread(source, fork):
    own = psutil.Process()
    descriptors, threads = own.num_fds(), own.num_threads()
    with source.fork() as another:
        assert front_of(another).num_threads() == 1
        assert own.num_fds() - descriptors <= 8
        assert own.num_threads() <= threads


def shared_pages(front):
    held = (
        path for path in Path(f"/proc/{front.pid}/fd").iterdir() if "memfd:" in os.readlink(path)
    )
    return max(held, key=lambda path: path.stat().st_size)


@needs_images
def test_fronts_share_one_image_that_none_can_change(source, fork):
    with source.fork() as sibling, fork.fork() as child:
        images = [shared_pages(front_of(each)) for each in (fork, sibling, child)]
        assert len({path.stat().st_ino for path in images}) == 1
        with pytest.raises(PermissionError), images[0].open("r+b", buffering=0) as file:
            file.write(b"x")
        source.stop()
        fork.stop()
        assert child.run("x").output.strip() == "1"


def value_in_fork(source, code):
    with source.fork() as fork:
        return fork.run(code).output.strip()


def is_python(process):
    with suppress(psutil.NoSuchProcess):
        return process.name().startswith("python")


def test_forks_of_a_still_session_come_from_one_checkpoint(source):
    front, seen = front_of(source), []
    source.variables()  # The checkpoint of the last block is there by its answer.
    before = {each.pid for each in front.children()}
    while len(seen) < 2 or seen[-1] != seen[-2]:  # It may not have come to rest at once.
        assert value_in_fork(source, "x += 1; x") == "2" and len(seen) < 20
        seen.append({each.pid for each in front.children() if is_python(each)})
    assert seen[-1] - before
    source.run("x = 5")
    assert value_in_fork(source, "x") == "5"


def test_a_fork_has_what_a_signal_handler_did_since_the_fork_before(source):
    source.run("import signal; signal.signal(signal.SIGUSR1, lambda *_: exec(STEP, globals()))")
    worker = int(source.run('STEP = \'x += 1; open(f"is{x}", "w").close()\'; os.getpid()').output)
    for x in 1, 2:
        assert value_in_fork(source, "x") == str(x)
        os.kill(worker, signal.SIGUSR1)
        wait_until(Path(f"is{x + 1}").exists)


def test_a_fork_has_what_another_program_wrote_to_shared_memory(source):
    with closing(SharedMemory(create=True, size=1)) as memory:
        try:
            source.run(f"import mmap; file = os.open('/dev/shm/{memory.name}', os.O_RDWR)")
            source.run("shared = mmap.mmap(file, 1)")
            for value in 1, 2:
                memory.buf[0] = value
                assert value_in_fork(source, "shared[0]") == str(value)
        finally:
            memory.unlink()


def test_the_way_through_borrowed_memory_leaves_no_trace(source):
    """Linux resets the signal stack there, and stops telling glibc of the processor."""
    source.run("""
import ctypes, faulthandler
faulthandler.enable(); libc = ctypes.CDLL(None)
def moved_to(processor):
    os.sched_setaffinity(0, [processor])
    return libc.sched_getcpu()
def facts():
    stack = ctypes.create_string_buffer(24); libc.sigaltstack(None, stack)
    mapped = open('/proc/self/maps').read().count('memfd:')
    return stack.raw, mapped, [*map(moved_to, sorted(os.sched_getaffinity(0))[:2])]
""")
    forked = [value_in_fork(source, "facts()") for _ in range(3)]
    assert forked == [source.run("facts()").output.strip()] * 3


def await_dozing(front):
    """Awake, it has over 2 MB of its own."""
    wait_until(lambda: front.memory_info().rss - front.memory_info().shared < 1 << 20)


@needs_images
def test_an_idle_front_gives_its_memory_back_and_wakes_for_anything(fork):
    front = front_of(fork)
    fork.checkpoint("kept")
    fork.run("import signal; signal.signal(signal.SIGUSR1, lambda *_: say())")
    fork.run("def say(): print('x' * 100_000); open('said', 'w').close()")
    worker = int(fork.run("x = 2; os.getpid()").output)

    await_dozing(front)
    os.kill(worker, signal.SIGUSR1)  # The pipe does not hold so much.
    wait_until(Path("said").exists)
    assert fork.run("x").ok

    await_dozing(front)
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: not psutil.pid_exists(worker))  # Only the front can collect it.

    await_dozing(front)
    assert value_in_fork(fork, "x") == "2"
    fork.rollback("kept")
    assert fork.run("x").output.strip().endswith("1")


def test_a_thread_can_print_megabytes_while_the_caller_is_not_reading(fork):
    fork.run("""
import threading, time
def talk():
    while not os.path.exists('go'): time.sleep(0.01)
    print('x' * 4_000_000); open('said', 'w').close()
threading.Thread(target=talk).start()""")
    Path("go").touch()
    wait_until(Path("said").exists)


def test_a_forks_first_block_has_nothing_of_the_kernels_to_import():
    with Executor(preload="import sys, numpy") as source, source.fork() as fork:
        first = fork.run("print(*sorted(sys.modules))")
        assert fork.run("print(*sorted(sys.modules))").output == first.output
        assert "numpy" in json.loads(first.to_json())["provenance"]["packages"]
