"""Starts the bundled kernel and talks to it through jupyter_client."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import zmq
from jupyter_client import BlockingKernelClient
from jupyter_client.connect import write_connection_file
from suites import PATIENCE

# Code after which there can be no checkpoint, until `blocker` is closed.
BLOCKER = "import mmap; blocker = mmap.mmap(-1, 17 << 20)"
BLOCKED = "more than 16 MiB of shared memory was mapped"
PYTHONS = [sys.executable, *filter(None, os.environ.get("CELLKEEP_TEST_PYTHONS", "").split(":"))]


def stat_fields(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def alive(pid):
    try:
        return stat_fields(pid)[0] != "Z"
    except OSError:
        return False


def new_connection_file(folder, transport="ipc"):
    folder.mkdir()
    address = str(folder / "s") if transport == "ipc" else "127.0.0.1"
    path = str(folder / "connection.json")
    write_connection_file(path, ip=address, transport=transport, key=os.urandom(16).hex().encode())
    return path


@dataclass
class Result:
    content: dict
    pids: list
    messages: list

    @property
    def status(self):
        return self.content["status"]

    @property
    def report(self):
        return self.content["cellkeep"]

    def of_type(self, kind):
        return [each["content"] for each in self.messages if each["msg_type"] == kind]

    @property
    def text(self):
        contents = (each["content"] for each in self.messages)
        return "".join(c.get("text") or c.get("data", {}).get("text/plain", "") for c in contents)


class Connection:
    def __init__(self, connection_file):
        self.client = BlockingKernelClient(connection_file=connection_file)
        self.client.load_connection_file()
        self.client.context.setsockopt(zmq.RECONNECT_IVL, 5)
        self.client.start_channels(hb=False)
        self.seen = []
        for _ in range(PATIENCE):
            request = self.send("kernel_info_request")
            self.info = self.client.get_shell_msg(timeout=PATIENCE)
            if self.client.iopub_channel.socket.poll(100):
                break
        assert self.info["parent_header"]["msg_id"] == request

    def send(self, kind, metadata=None, channel="shell", **content):
        message = self.client.session.msg(kind, content, metadata=metadata)
        getattr(self.client, f"{channel}_channel").send(message)
        return message["header"]["msg_id"]

    def start(self, code, atomic=False, **more):
        metadata = {"cellkeep": {"atomic": atomic}}
        fields = {"silent": False, "allow_stdin": False, "stop_on_error": False, **more}
        return self.send("execute_request", metadata, code=code, **fields)

    def read_until(self, request, condition):
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            if message["parent_header"].get("msg_id") == request:
                self.seen.append(message)
                if condition(message["content"]):
                    return

    def start_and_await_output(self, code, **more):
        request = self.start(code, **more)
        self.read_until(request, lambda content: "text" in content)
        return request

    def finish(self, request):
        self.read_until(request, lambda content: content.get("execution_state") == "idle")
        reply = self.client.get_shell_msg(timeout=PATIENCE)
        assert reply["parent_header"]["msg_id"] == request
        messages, self.seen = self.seen, []
        return Result(reply["content"], reply["metadata"]["cellkeep"]["pids"], messages)

    def run(self, code, **more):
        return self.finish(self.start(code, **more))

    def text(self, code):
        result = self.run(code)
        assert result.status == "ok", result.content
        return result.text.strip()

    def ask(self, name, **content):
        return self.finish(self.send(f"cellkeep_{name}_request", **content)).content

    def control(self, kind, **content):
        self.send(kind, channel="control", **content)
        return self.client.get_control_msg(timeout=PATIENCE)["content"]

    def crash(self, first=""):
        result = self.run(f"{first}\nimport os; os.kill(os.getpid(), 9)")
        assert result.report["died"] == {"signal": 9}
        return result.report

    def restore(self, first=""):
        """Crash, and return what did not come back."""
        report = self.crash(first)
        assert report["state"] == "restored", report
        return report["not_restored"]

    def lose(self, first=""):
        """Crash, and return why there was no restore."""
        report = self.crash(first)
        assert report["state"] == "lost", report
        return report["reason"]

    def undo(self, code):
        """Run code and a typo atomically, and return what did not come back."""
        result = self.run(f"{code}\nno_such_name", atomic=True)
        assert result.content["ename"] == "NameError", result.content
        assert result.report["state"] == "restored", result.report
        return result.report["not_restored"]

    def close(self):
        self.client.stop_channels()


class Kernel(Connection):
    def __init__(self, command, connection_file, work_dir, **options):
        self.work_dir = work_dir
        self.process = subprocess.Popen([*command, "-f", connection_file], cwd=work_dir, **options)
        try:
            super().__init__(connection_file)
        except BaseException:
            self.close()
            raise

    def close(self):
        self.process.kill()
        self.process.wait()
        super().close()
