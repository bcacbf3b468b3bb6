"""Two servers share a state directory, and are stopped, killed and left without room.

A model knows each session's states, and which of them a server has acknowledged as saved.
"""

import contextlib
import os
import random
import re
import signal
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from serving import Server, text_of
from small_disk import small_disk
from suites import PATIENCE, PYTHON, wait_until

BLOCKS = int(os.environ.get("CELLKEEP_SERVER_SOAK_BLOCKS", "60"))
SEED = int(os.environ.get("CELLKEEP_SOAK_SEED", "1"))
BLOCKS_BETWEEN_FAULTS = 100
# The first can lose a kernel, and the second also saves whenever a session is idle.
SERVER_FLAGS = [["--checkpoints=off"], ["--idle-timeout=2"]]

BLOCK = """
if "numbers" not in globals():
    import os
    class Marker:
        def __reduce__(self):
            open({marker!r}, "w").close()
            return Marker, ()
    numbers, marker, ballast = [], Marker(), os.urandom(200_000)
with open("numbers", "a+") as file:
    file.seek(0)
    print(len(numbers), sum(numbers), file.read().split()[-1:] == [*map(str, numbers[-1:])])
    print({number}, file=file)
numbers.append({number})
"""


@dataclass
class Session:
    name: str
    # The blocks whose results have come, and how many of them no fault may take away.
    numbers: list = field(default_factory=list)
    saved: int = 0
    # The server that may have it open. After a crash of that, it may go back as far as `saved`.
    server: int | None = None
    has_crashed: bool = False


def send_to_all(server, number):
    """As systemd does, to every process of a service."""
    top = psutil.Process(server.process.pid)
    for process in [*top.children(recursive=True), top]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Soak:
    def __init__(self, cellkeep, folder, disk):
        self.cellkeep, self.folder, self.disk = cellkeep, folder, disk
        self.marker = folder / "saving"
        self.random = random.Random(SEED)
        self.sessions = [Session("a"), Session("b")]
        self.servers = {}
        self.counts = Counter()

    def server(self, index):
        if index not in self.servers:
            flags = ["--unsafe-run-on-host", "--python", PYTHON, "--temporary-work-dir"]
            flags += [f"--state-dir={self.disk.path}/state", *SERVER_FLAGS[index]]
            folder = Path(tempfile.mkdtemp(dir=self.folder))
            self.servers[index] = Server(self.cellkeep, folder, flags)
        return self.servers[index]

    def ask(self, index, name):
        self.counts["blocks"] += 1
        code = BLOCK.format(number=self.counts["blocks"], marker=str(self.marker))
        return text_of(self.server(index).alice.call("execute", code=code, session=name))

    @staticmethod
    def count_in(said, numbers):
        """How many of the blocks the state has, which must be whole and agree with its file."""
        found = re.match(r"(\d+) (\d+) True\n", said)
        assert found, said
        count = int(found[1])
        assert count <= len(numbers) and int(found[2]) == sum(numbers[:count]), said
        return count

    def check(self, session, index, said):
        count = self.count_in(said, session.numbers)
        if count < len(session.numbers):
            assert session.has_crashed and count >= session.saved, (session, said)
            assert "was not saved" in said
            self.counts["told of going back to a save"] += 1
        if session.server != index:
            session.saved = count
        session.numbers[count:] = [self.counts["blocks"]]
        session.server, session.has_crashed = index, False

    def run(self, session):
        index = self.random.randrange(2) if session.server is None else session.server
        said = self.ask(index, session.name)
        self.check(session, index, said)
        return said

    def await_end(self, index):
        """To exit with 0 is to acknowledge that every session is saved."""
        server = self.servers.pop(index)
        code = server.process.wait(PATIENCE)
        for session in self.sessions:
            if session.server == index:
                session.server, session.has_crashed = None, code != 0
                session.saved = session.saved if code else len(session.numbers)
        return code, server.notices

    def stop(self, session):
        self.servers[session.server].process.terminate()
        code, notices = self.await_end(session.server)
        assert code == 0, notices

    def signal_the_group(self, session):
        send_to_all(self.servers[session.server], signal.SIGTERM)
        code, notices = self.await_end(session.server)
        assert code == 0, notices

    def kill(self, session):
        self.servers[session.server].process.kill()
        self.await_end(session.server)

    def kill_during_a_save(self, session):
        server = self.servers[session.server]
        self.marker.unlink(missing_ok=True)
        server.process.terminate()
        wait_until(lambda: self.marker.exists() or server.process.poll() is not None)
        time.sleep(self.random.choice([0, 0.01, 0.05]) * self.random.random())
        if server.process.poll() is None:
            send_to_all(server, signal.SIGKILL)
        self.await_end(session.server)

    def kill_all_at_any_moment(self, session):
        """Before, during or after an autosave."""
        time.sleep(self.random.uniform(0.15, 0.6))
        send_to_all(self.servers[session.server], signal.SIGKILL)
        self.await_end(session.server)

    def fill_the_disk(self, session):
        index = session.server
        with self.disk.full():
            self.servers[index].process.terminate()
            code, notices = self.await_end(index)
        # The other server may have made room, or this one have saved it already.
        assert code == 0 or (code == 1 and "No space left on device" in notices), notices

    def use_the_other_server(self, session):
        other = 1 - session.server
        said = self.ask(other, session.name)
        if "open in another server" in said:
            self.counts["blocks"] -= 1
        else:
            self.check(session, other, said)

    def lose_the_kernel(self, session):
        self.stop(session)
        session.server = 0
        earlier = list(session.numbers)
        lose = "import os; os.remove('numbers'); os.abort()"
        assert "are lost" in self.server(0).alice.fail("execute", code=lose, session=session.name)
        session.numbers, session.saved = [], 0
        self.run(session)
        self.stop(session)
        kept = re.search(rf"/({session.name}\.kept-\d+)\.cellkeep", self.run(session))[1]
        assert self.count_in(self.ask(session.server, kept), earlier) == len(earlier)
        self.servers[session.server].alice.call("close_session", session=kept)


FAULTS = [
    Soak.stop,
    Soak.signal_the_group,
    Soak.kill,
    Soak.kill_during_a_save,
    Soak.kill_during_a_save,
    Soak.kill_all_at_any_moment,
    Soak.kill_all_at_any_moment,
    Soak.fill_the_disk,
    Soak.use_the_other_server,
    Soak.lose_the_kernel,
]


def test_no_acknowledged_state_is_lost(cellkeep, tmp_path):
    rounds = max(1, BLOCKS // BLOCKS_BETWEEN_FAULTS // len(FAULTS))
    # A short path, since the kernels' sockets are below it.
    with tempfile.TemporaryDirectory() as folder, small_disk(tmp_path, "768m") as disk:
        soak = Soak(cellkeep, Path(folder), disk)
        faults = soak.random.sample(FAULTS * rounds, len(FAULTS) * rounds)
        try:
            for number, fault in enumerate(faults, 1):
                while soak.counts["blocks"] < BLOCKS * number / len(faults):
                    soak.run(soak.random.choice(soak.sessions))
                session = soak.random.choice(soak.sessions)
                soak.run(session)
                soak.counts[fault.__name__] += 1
                fault(soak, session)
            for session in soak.sessions:
                soak.run(session)
        finally:
            print(f"seed {SEED}: {dict(soak.counts)}")
            for server in soak.servers.values():
                server.process.terminate()
                server.process.wait(PATIENCE)
