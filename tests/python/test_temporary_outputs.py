import os
import subprocess
import sys
from pathlib import Path

import cellkeep
from suites import wait_until

DISPLAY = "from IPython.display import HTML; HTML('<b>bold</b>')"


def test_saved_displays_go_at_each_stop():
    executor = cellkeep.Executor(temporary_output_dir=True)
    for _ in range(2):
        with executor:
            [file] = executor.run(DISPLAY).files
            executor.restart()
            with executor.fork() as fork:
                assert fork.run(DISPLAY).files[0].exists()
            assert file.read_text() == "<b>bold</b>"
        assert not file.parent.exists()


def test_an_output_dir_that_is_named_stays():
    with cellkeep.Executor(temporary_output_dir=True, output_dir="kept") as executor:
        [file] = executor.run(DISPLAY).files
    assert os.listdir("kept") == [file.name]


def test_saved_displays_go_when_the_program_is_killed():
    program = f"""
import os, cellkeep
with cellkeep.Executor(temporary_output_dir=True) as executor:
    [file] = executor.run({DISPLAY!r}).files
    print(file if file.exists() else "", end="", flush=True)
    os.kill(os.getpid(), 9)
"""
    file = Path(
        subprocess.run([sys.executable, "-c", program], capture_output=True).stdout.decode()
    )
    assert file.suffix == ".html"
    wait_until(lambda: not file.parent.exists())
