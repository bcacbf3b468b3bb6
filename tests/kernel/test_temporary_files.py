"""What tempfile made before a fork lasts until the last session is done with it."""

from pathlib import Path

import pytest

MAKERS = {
    "folder": "made = tempfile.TemporaryDirectory(dir='.'); path = made.name",
    "file": "made = tempfile.NamedTemporaryFile('r', dir='.'); path = made.name",
    "exit handler": "made = path = tempfile.mkdtemp(dir='.'); atexit.register(shutil.rmtree, path)",
}


def make(kernel, kind):
    kernel.text(f"import atexit, os, shutil, tempfile\n{MAKERS[kind]};")
    return Path(kernel.text("print(os.path.abspath(path))"))


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("fork_is_first", [True, False])
def test_the_last_session_to_end_removes_it(kernel, fork, kind, fork_is_first):
    path = make(kernel, kind)
    copy = fork(kernel)
    first, last = (copy, kernel) if fork_is_first else (kernel, copy)
    for session in (first, last):
        assert path.exists()
        session.text("del made")
        session.control("shutdown_request")
    assert not path.exists()


def test_a_forks_cleanup_leaves_the_folder_to_its_source(each_kernel, fork):
    path = make(each_kernel, "folder")
    (path / "data").touch()
    fork(each_kernel).text("made.cleanup()")
    assert (path / "data").exists()
    each_kernel.text("made.cleanup()")
    assert not path.exists()


def test_a_fork_that_ends_leaves_the_folder(kernel, fork):
    path = make(kernel, "folder")
    fork(kernel).control("shutdown_request")
    assert path.exists()
