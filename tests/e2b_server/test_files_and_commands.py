import io
import random
from datetime import UTC, datetime, timedelta

import pytest
from e2b import (
    CommandExitException,
    FileNotFoundException,
    FileType,
    InvalidArgumentException,
    NotFoundException,
    PtySize,
    SandboxException,
    TimeoutException,
)
from suites import wait_until

NAMES = ["plain", "a b+c%20&d=e#?", "-rf", 'it\'s "$(x)" \\ ;', "\u00e9\U0001f600"]


@pytest.mark.parametrize("folder", ["", "/home/user/deep/er/", "~/", "/tmp/new/"])
def test_files_go_in_and_out_whole(shared, folder):
    content = random.randbytes(300_000) + b"\r\n--"
    home = "" if folder.startswith("/") else "/home/user/"
    for name in NAMES[1:4:2]:
        written = shared.files.write(folder + name, content)
        assert (written.name, written.path) == (name, home + folder.removeprefix("~/") + name)
        assert shared.files.read(written.path, format="bytes") == content
    assert shared.run_code(f"len(open({written.path!r}, 'rb').read())").text == str(len(content))
    assert not [each for each in shared.files.list("") if each.name.startswith(".cellkeep")]


def test_several_files_go_in_one_form(shared):
    files = {f"form/{name}": name * (index % 2) for index, name in enumerate(NAMES)}
    written = shared.files.write_files([{"path": k, "data": v} for k, v in files.items()])
    assert [each.name for each in written] == NAMES
    assert {path: shared.files.read(path) for path in files} == files


def test_streams_and_gzip_are_taken(shared):
    shared.files.write("stream", io.BytesIO(b"x" * 3_000_000))
    assert b"".join(shared.files.read("stream", format="stream")) == b"x" * 3_000_000
    shared.files.write("packed", "text", gzip=True)
    assert shared.files.read("packed", gzip=True) == "text"


def test_a_write_follows_a_link_and_keeps_the_mode(shared):
    shared.commands.run("echo old > tool; chmod 750 tool; ln -s tool link")
    shared.files.write("link", "new")
    shared.files.write("tool", shared.files.read("link") + "er")
    link, tool = shared.files.get_info("link"), shared.files.get_info("tool")
    assert (link.type, link.symlink_target) == (FileType.SYMLINK, "/home/user/tool")
    assert (tool.size, tool.mode, tool.permissions) == (5, 0o750, "-rwxr-x---")
    assert abs(tool.modified_time - datetime.now(UTC)) < timedelta(hours=1)


def test_folders_are_made_listed_moved_and_removed(shared):
    files = shared.files
    assert (files.make_dir("tree/empty"), files.make_dir("tree/empty")) == (True, False)
    files.write("tree/full/.env", "A=b")
    assert [(each.name, each.type) for each in files.list("tree")] == [
        ("empty", FileType.DIR),
        ("full", FileType.DIR),
    ]
    assert files.list("tree", depth=2)[-1].path == "/home/user/tree/full/.env"
    assert files.rename("tree/full", "/tmp/moved/full").path == "/tmp/moved/full"
    assert files.read("/tmp/moved/full/.env") == "A=b"
    files.remove("tree")
    files.remove("tree")
    assert (files.exists("tree"), files.exists("/tmp/moved")) == (False, True)


def test_what_cannot_be_done_to_a_file_is_an_error(shared):
    for use in (shared.files.read, shared.files.list, shared.files.get_info):
        with pytest.raises(FileNotFoundException):
            use("missing")
    shared.files.write("folder/file", "kept")
    for use in (
        lambda: shared.files.read("folder"),
        lambda: shared.files.read("/dev/zero"),
        lambda: shared.files.write("folder", "x"),
        lambda: shared.files.write("folder/file\0", "x"),
        lambda: shared.files.make_dir("folder/file"),
        lambda: shared.files.remove("folder/.."),
    ):
        with pytest.raises(InvalidArgumentException):
            use()
    with pytest.raises(SandboxException, match="Read-only"):
        shared.files.write("/usr/new", "x")
    assert shared.files.read("folder/file") == "kept"


def test_no_path_leads_out_of_the_sandbox(shared, server):
    tokens = server.folder / "tokens"
    shared.commands.run(f"ln -s {tokens} outward")
    for path in (str(tokens), f"../..{tokens}", "outward"):
        with pytest.raises(FileNotFoundException):
            shared.files.read(path)
    before = tokens.read_text()
    shared.files.write(str(tokens), "in the sandbox's own /tmp")
    assert tokens.read_text() == before


def test_a_command_has_its_folder_variables_and_the_sessions_python(shared):
    lines = []
    result = shared.commands.run(
        'echo "$PWD $LASTING $A"; echo warned >&2',
        cwd="/tmp",
        envs={"A": "'$b'"},
        on_stdout=lines.append,
    )
    assert lines == ["/tmp of the 'sandbox' '$b'\n"]
    assert (result.stdout, result.stderr, result.exit_code) == (lines[0], "warned\n", 0)
    prefix = shared.commands.run("python -c 'import sys; print(sys.prefix, end=\"\")'").stdout
    assert prefix == shared.run_code("import sys; sys.prefix").text


def test_a_command_that_fails_says_how(shared):
    with pytest.raises(CommandExitException) as caught:
        shared.commands.run("echo out; exit 7")
    assert (caught.value.exit_code, caught.value.stdout) == (7, "out\n")
    with pytest.raises(InvalidArgumentException, match="nowhere"):
        shared.commands.run("true", cwd="nowhere")
    with pytest.raises(TimeoutException):
        shared.commands.run("sleep 600", timeout=1)
    wait_until(lambda: shared.commands.list() == [])


def test_much_output_of_a_command_arrives_whole(shared):
    assert shared.commands.run("seq 1000000").stdout == "".join(f"{i + 1}\n" for i in range(10**6))


def test_a_command_in_the_background_is_listed_fed_and_joined(shared):
    handle = shared.commands.run("echo $$ > pid; exec wc -c", background=True, stdin=True)
    handle.disconnect()
    (listed,) = shared.commands.list()
    assert (listed.pid, listed.args[-1]) == (handle.pid, "echo $$ > pid; exec wc -c")
    joined = shared.commands.connect(handle.pid)
    shared.commands.send_stdin(handle.pid, bytes(range(256)) * 1000)
    shared.commands.stream_input(handle.pid, ["a", b"bc"])
    shared.commands.close_stdin(handle.pid)
    assert joined.wait().stdout == "256003\n"
    assert int(shared.files.read("pid")) == handle.pid
    with pytest.raises(NotFoundException):
        shared.commands.connect(handle.pid)


def test_a_kill_ends_a_command_and_spares_what_others_left(shared):
    left = shared.commands.run("sleep 600 & echo $!").stdout
    handle = shared.commands.run("trap '' INT TERM; sleep 600; true", background=True)
    with pytest.raises(InvalidArgumentException, match="stdin"):
        handle.send_stdin("x")
    assert handle.kill()
    with pytest.raises(CommandExitException) as caught:
        handle.wait()
    assert caught.value.exit_code == -1
    assert not handle.kill()
    shared.commands.run(f"kill {left}")


def test_a_command_that_nobody_reads_does_not_hold_up_a_kill(sandbox):
    handle = sandbox.commands.run("yes", background=True)
    assert sandbox.run_code("1").text == "1"
    assert sandbox.kill()
    with pytest.raises(SandboxException):
        handle.wait()


def test_ptys_and_watching_are_not_supported(shared):
    with pytest.raises(SandboxException, match="PTY is not supported"):
        shared.pty.create(PtySize(24, 80))
    with pytest.raises(SandboxException, match="watching a folder is not supported"):
        shared.files.watch_dir("/home/user")
