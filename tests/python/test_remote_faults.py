"""An executor on a server, when the network or the server fails. No block may run twice."""

import json
import os
import pickle
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import cellkeep
import pytest
from _cellkeep_values import encode
from cellkeep import Executor
from cellkeep._remote.frames import Frames
from cellkeep._remote.server import FRAMES_TYPE, Dropped
from relay import Relay
from serving import ON_HOST, TOKENS, Server
from suites import PATIENCE, wait_until


class Bed:
    """A server that can be restarted, behind a relay. Code counts its runs in a file here."""

    def __init__(self, command, folder, flags):
        self.command, self.folder, self.flags = command, folder, [*ON_HOST, *flags]
        self.server = Server(command, folder, self.flags)
        self.relay = Relay(self.server.port)
        self.runs = Path("runs").absolute()
        self.count = f"open('{self.runs}', 'a').write('x')\n"

    def executor(self, **options):
        return Executor(url=self.relay.url, token=TOKENS["alice"], **options)

    def restart(self, how):
        getattr(self.server.process, how)()
        self.server.process.wait(PATIENCE)
        self.server = Server(self.command, self.folder, self.flags)
        self.relay.port, self.relay.is_down = self.server.port, False

    def await_run(self):
        wait_until(lambda: self.runs.exists() and self.runs.read_text())


@pytest.fixture
def make_bed(request):
    with ExitStack() as stack:

        def make(*flags):
            # A short path, since the kernels' sockets are below it.
            folder = Path(stack.enter_context(TemporaryDirectory(dir="/tmp")))
            bed = Bed(request.getfixturevalue("cellkeep"), folder, flags)
            stack.enter_context(bed.relay)
            stack.callback(lambda: (bed.server.process.kill(), bed.server.process.wait()))
            return bed

        yield make


@pytest.fixture
def threads():
    with ThreadPoolExecutor() as pool:
        yield pool


def until_exists(name):
    return (
        f"import os, time\nwhile not os.path.exists('{Path(name).absolute()}'): time.sleep(0.01)\n"
    )


def test_a_request_or_its_answer_may_be_lost(make_bed):
    bed = make_bed()
    bed.relay.loses_answer_to = b'"start"'
    with pytest.raises(cellkeep.UnavailableError, match="cannot reach"):
        bed.executor(link_timeout=1).start()
    bed.server.await_use("sessions", 0)
    with bed.executor(allow_input=True) as executor:
        bed.relay.loses_answer_to = b'"execute"'
        assert executor.run(bed.count + "6 * 7").output == "42\n"
        assert (bed.runs.read_text(), bed.relay.cuts) == ("x", 2)

        bed.relay.holds_back = b'"execute"'
        assert executor.run(bed.count).ok
        assert b"has taken the place" in bed.relay.deliver_held()
        assert bed.runs.read_text() == "xx"

        lines = iter(["one", "two"])
        for event in executor.stream("input(), input()"):
            if event.type == "input":
                bed.relay.loses_answer_to = b'"input"'
                executor.send_input(next(lines))
        assert event.result.output.endswith("('one', 'two')\n")


def test_all_comes_once_over_a_connection_that_keeps_dropping(make_bed):
    bed, calls, content = make_bed(), [], os.urandom(30_000)
    Path("up").write_bytes(content)
    code = "for n in range(20): print(str(n) * 300, flush=True); note(n)"
    with bed.executor(tools={"note": lambda n: calls.append(n)}) as executor:
        executor.put_file("up")
        bed.relay.most_bytes = 1500
        events = list(executor.stream(code))
        assert executor.get_file("up", "down").read_bytes() == content
    printed = "".join(f"{str(n) * 300}\n" for n in range(20))
    assert "".join(event.text for event in events) == events[-1].result.output == printed
    assert calls == list(range(20)) and bed.relay.cuts > 30


def test_a_server_that_is_out_of_reach_is_given_up(make_bed, threads):
    bed = make_bed()
    with bed.executor(link_timeout=1) as executor:
        running = threads.submit(executor.run, bed.count + until_exists("go") + "x = 1")
        bed.await_run()
        bed.relay.go_down()
        with pytest.raises(cellkeep.DisconnectedError, match="may have been carried out"):
            running.result()
        Path("go").touch()
        # Its lease ends, so the session is saved and leaves its room to others.
        bed.server.await_use("sessions", 0)
        bed.relay.is_down = False
        result = executor.run("x")
    assert (result.output[:2], result.state, bed.runs.read_text()) == ("1\n", "kept", "x")


def test_a_result_outlasts_a_restart_of_the_server(make_bed, threads):
    bed = make_bed()
    with bed.executor(tools={"one": lambda: 1}, env={"A": "b"}) as executor:
        running = threads.submit(executor.run, bed.count + until_exists("go") + "x = 5; x + 1")
        bed.await_run()
        bed.relay.go_down()
        Path("go").touch()
        bed.restart("terminate")
        assert (running.result().status, running.result().output) == ("ok", "6\n")
        result = executor.run("x + one(), os.environ['A']")
        assert result.output.startswith("(6, 'b')\n") and result.state == "kept"
    assert bed.runs.read_text() == "x"


@pytest.mark.parametrize(("flags", "state"), [([], "lost"), (["--state-dir=state"], "restored")])
def test_a_block_whose_server_is_killed_is_not_sent_again(make_bed, threads, flags, state):
    bed = make_bed(*flags)
    with bed.executor() as executor:
        executor.run("x = 5")
        wait_until(lambda: not flags or any(bed.folder.glob("state/alice/*.autosave")))
        running = threads.submit(executor.run, bed.count + until_exists("never"))
        bed.await_run()
        bed.restart("kill")
        result = running.result()
        assert (result.status, result.state, result.index) == ("died", state, 2)
        assert "was not sent again" in result.note and result.note in result.output
        assert executor.run("x").ok == (state == "restored")
    assert bed.runs.read_text() == "x"


def test_a_session_that_was_lost_between_two_operations_says_so(make_bed):
    bed = make_bed()
    with bed.executor() as executor:
        executor.run("x = 5")
        bed.restart("kill")
        with pytest.raises(cellkeep.UnavailableError, match="lost the session"):
            executor.save("s.cellkeep")
        assert executor.run("x = 6").state == "kept"
        bed.restart("kill")
        result = executor.run("'x' in dir()")
    assert (result.status, result.state) == ("ok", "lost")
    assert result.output.startswith("False\n[cellkeep: The server lost the session")


@pytest.mark.parametrize(
    "change",
    [lambda executor: executor.set("x", 6), pytest.param(Executor.restart, marks=pytest.mark.slow)],
    ids=["set", "restart"],
)
def test_a_change_that_the_autosave_lacks_is_a_loss_even_if_it_is_no_block(make_bed, change):
    bed = make_bed("--state-dir=state")
    with bed.executor() as executor:
        executor.run("x = 5")
        executor.set("y", 1)
        bed.restart("terminate")
        assert executor.run("x + y").state == "kept"
        bed.restart("terminate")
        shutil.copytree(bed.folder / "state", bed.folder / "earlier")
        change(executor)
        bed.server.process.kill()
        bed.server.process.wait(PATIENCE)
        # As if the kill had come before the next autosave.
        (bed.folder / "state").rename(bed.folder / "later")
        (bed.folder / "earlier").rename(bed.folder / "state")
        bed.restart("kill")
        result = executor.run("x")
    assert (result.output[:2], result.state) == ("5\n", "lost")
    assert "resumed an earlier save" in result.note


def test_limits_and_the_log(make_bed):
    limits = ["--max-sessions=1", "--max-upload-size=100k", "--max-download-size=2m"]
    bed = make_bed(*limits, "--timeout=50")
    Path("large").write_bytes(bytes(200_000))
    with bed.executor() as executor:
        for attempt, problem in [
            (lambda: executor.put_file("large"), "--max-upload-size"),
            (lambda: executor.set("x", bytes(200_000)), "--max-upload-size"),
            (lambda: executor.get("bytes(3_000_000)"), "--max-download-size"),
            (lambda: executor.get_file("huge"), "--max-download-size"),
            (lambda: executor.run("1", timeout=51), "at most 50 seconds"),
        ]:
            executor.run("open('huge', 'w').truncate(2**40)")
            with pytest.raises(cellkeep.InvalidError, match=problem):
                attempt()
        with pytest.raises(cellkeep.BusyError, match="limit on sessions is 1"):
            executor.fork()
        assert len(executor.get("bytes(1_500_000)")) == 1_500_000
        bed.server.await_use("download-size", 0)
        *_, done = executor.stream("while True: print('z' * 10_000, flush=True)")
        assert done.result.status == "cancelled" and "--max-download-size" in done.result.note
        # It is small as a file, and large once it is unpacked.
        executor.run("import os; os.remove('huge'); open('large', 'w').write('a' * 500_000)")
        executor.save("s.cellkeep", portable=True)
        name = executor.describe()["session"]
    with pytest.raises(cellkeep.UnavailableError, match="its files take more"):
        bed.executor(resume="s.cellkeep").start()
    for tool, outcome in [("start", "ok"), ("execute", "cancelled"), ("get", "error")]:
        bed.server.await_log(owner="alice", session=name, tool=tool, outcome=outcome)
    for limit in ("sessions", "calls", "upload-size", "download-size"):
        bed.server.await_use(limit, 0)
    assert "huge" not in str(bed.server.log)


# ---- A server that is not to be trusted ----


def frame(kind, body=b"", **fields):
    return json.dumps({"type": kind, "size": len(body), **fields}).encode() + b"\n" + body


def done(body=b""):
    description = {"executor": "kernel", "language": "python"}
    return frame("done", body, description=description, blocks=0, marks=0)


@pytest.fixture
def scripted():
    """An executor, and what its server answers to each type of request."""
    answers = {"start": done(), "stop": done()}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = self.rfile.read(int(self.headers["Content-Length"]))
            kind = json.loads(request[int(self.headers.get("Cellkeep-Data-Size", 0)) :])["type"]
            self.send_response_only(200)
            self.send_header("Content-Type", FRAMES_TYPE)
            self.end_headers()
            self.wfile.write(answers.get(kind, done()))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with Executor(url=url, token="t", output_dir="out/in") as executor:
            yield executor, answers
        server.shutdown()


class Unpickled:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_from_a_server_is_unpickled(scripted):
    executor, answers = scripted
    for value in (b"".join(encode(Unpickled(), pickles=True)), pickle.dumps(Unpickled())):
        answers["get-value"] = done(value)
        with pytest.raises(cellkeep.InvalidError):
            executor.get("x")
    assert not Path("unpickled").exists()


def test_a_server_chooses_no_path_here(scripted):
    executor, answers = scripted
    with Executor(executor="command") as local:
        fields = json.loads(local.run("").to_json())
    good = "/there/cellkeep-1-0123abcd.png"
    paths = [good, "/etc/passwd", "../../x.py", "/a/..\\cellkeep-1-0123abcd.txt", f"{good}.exe"]
    result = json.dumps(fields | {"files": paths, "code_file": "/etc/passwd"}).encode()
    answers["execute"] = b"".join(frame("file", b"x", path=path) for path in paths) + done(result)
    result = executor.run("")
    written = [path.absolute() for path in Path().rglob("*") if path.is_file()]
    assert result.files == written == [Path("out/in/cellkeep-1-0123abcd.png").absolute()]
    assert result.code_file is None

    answers["execute"] = frame("event", event=[], text_size="")
    with pytest.raises(cellkeep.DisconnectedError, match="makes no sense"):
        executor.run("")


def read_all(data, longest_piece, dice):
    def connect(offset):
        while offset < len(data):
            size = dice.randint(1, longest_piece)
            yield data[offset : offset + size]
            offset += size

    found = []
    with closing(Frames(connect)) as frames:
        try:
            while True:
                header = frames.header()
                found.append((header, frames.body(header)))
        except (ValueError, Dropped) as error:
            return found, type(error)


def test_damaged_frames_are_read_alike_however_they_are_cut():
    dice = random.Random(1)
    whole = b"\n" + frame("event", b"a\n\nb") + b"\n\n" + frame("file") + done(b"\n{}")
    assert [body for _, body in read_all(whole, 1, dice)[0]] == [b"a\n\nb", b"", b"\n{}"]
    for _ in range(2000):
        data = bytearray(whole)
        for _ in range(dice.randint(1, 4)):
            at = dice.randrange(len(data))
            data[at : at + dice.randint(0, 2)] = dice.choices(
                b'\n\xff-9"{[:,.e', k=dice.randint(0, 2)
            )
        assert read_all(data, 5, dice) == read_all(data, 10**6, dice)
