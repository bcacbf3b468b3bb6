"""A Jupyter client that has joined a session, and widgets with the kernel's own clients too."""

import sys
from contextlib import contextmanager

import pytest
from jupyter_client.manager import start_new_kernel
from suites import PATIENCE, wait_until

IN_S = ("run", "--session", "s", "-c")
SLIDER = """
import ipywidgets
slider, moves = ipywidgets.IntSlider(3), []
slider.observe(lambda change: (moves.append(change.new), print('moved')), 'value')
slider"""


class Notebook:
    """Keeps the widgets' states as a front end does."""

    def __init__(self, manager, client):
        self.manager, self.client = manager, client
        self.models = {}

    def see(self, message):
        content = message["content"]
        if message["msg_type"] == "comm_close":
            self.models.pop(content["comm_id"], None)
        elif message["msg_type"] in ("comm_open", "comm_msg"):
            if message["msg_type"] == "comm_open":
                self.models[content["comm_id"]] = {}
            model, data = self.models[content["comm_id"]], content["data"]
            model.update(data.get("state", {}))
            for [name], buffer in zip(
                data.get("buffer_paths", []), message["buffers"], strict=True
            ):
                model[name] = bytes(buffer)

    def follow(self, request):
        """The messages that it gave."""
        given = []
        while not given or given[-1]["content"].get("execution_state") != "idle":
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            self.see(message)
            if message["parent_header"].get("msg_id") == request:
                given.append(message)
        return given

    def reply_to(self, request):
        while True:
            reply = self.client.get_shell_msg(timeout=PATIENCE)
            if reply["parent_header"]["msg_id"] == request:
                return reply["content"]

    def run(self, code):
        contents = [each["content"] for each in self.follow(self.client.execute(code))]
        return "".join(
            each.get("text")
            or "".join(each.get("traceback", []))
            or each.get("data", {}).get("text/plain", "")
            for each in contents
        )

    def send(self, kind, content, buffers=None):
        message = self.client.session.msg(kind, content, metadata={"version": "1.0.0"})
        self.client.session.send(self.client.shell_channel.socket, message, buffers=buffers)
        return self.follow(message["header"]["msg_id"])

    def update(self, model, state, **buffers):
        data = {"method": "update", "state": state, "buffer_paths": [[name] for name in buffers]}
        return self.send("comm_msg", {"comm_id": model, "data": data}, list(buffers.values()))

    def find(self, name):
        return [key for key, each in self.models.items() if each.get("_model_name") == name]

    def await_value(self, model, value):
        while self.models.get(model, {}).get("value") != value:
            self.see(self.client.get_iopub_msg(timeout=PATIENCE))


@pytest.fixture
def connect(command, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "share/jupyter"))

    @contextmanager
    def connected(kernel):
        manager, client = start_new_kernel(kernel_name=kernel, cwd=str(command.folder))
        try:
            yield Notebook(manager, client)
        finally:
            client.stop_channels()
            manager.shutdown_kernel()

    return connected


@pytest.fixture
def joined(command, connect, tmp_path):
    command("session", "start", "s", "--sandbox", "--work-dir", ".", "--python", sys.executable)
    [answer] = command.json("session", "jupyter", "s", "--prefix", tmp_path)
    with connect(answer["kernel"]) as notebook:
        yield notebook


@pytest.fixture(params=["joined", "own"])
def notebook(request, command, connect, tmp_path):
    if request.param == "joined":
        yield request.getfixturevalue("joined")
        return
    command("kernels", "install", "--prefix", tmp_path, "--python", sys.executable)
    with connect("cellkeep") as notebook:
        yield notebook


def test_cells_are_steps_of_a_session_that_outlives_the_notebook(command, joined):
    client = joined.client
    command(*IN_S, "größe = 41")
    assert joined.run("größe += 1; print('a'); größe") == "a\n42"
    assert command(*IN_S, "größe").stdout.startswith("42\n[cellkeep: Meanwhile the person")
    assert command.json("session", "history", "s")[0]["steps"][2]["first_line"].startswith(
        "größe +="
    )
    reply = joined.reply_to(client.complete("'é', grö"))
    assert (reply["matches"], reply["cursor_start"], reply["cursor_end"]) == (["größe"], 5, 8)
    assert joined.reply_to(client.execute("größe = 0", silent=True))["ename"] == "NotRun"

    asking = client.execute("input('Name? ') * 2")
    assert client.get_stdin_msg(timeout=PATIENCE)["content"]["prompt"] == "Name? "
    client.input("ab")
    assert joined.follow(asking)[-2]["content"]["data"]["text/plain"] == "'abab'"

    first = client.execute("import time; open('begun', 'w').close(); time.sleep(600)")
    second = client.execute("größe = 0")
    wait_until((command.folder / "begun").exists)
    joined.manager.interrupt_kernel()
    assert [joined.reply_to(each)["status"] for each in (first, second)] == ["error", "aborted"]
    assert "restored" in joined.run("größe = 0; import os; os._exit(1)")

    joined.manager.restart_kernel()
    client.wait_for_ready(PATIENCE)
    assert joined.run("größe") == "42"
    command("session", "stop", "s")
    assert "session" in joined.run("1")


def test_the_kernel_is_registered_and_removed(command, tmp_path):
    assert "gone" in command.refuses("session", "jupyter", "s", "--prefix", tmp_path, code=126)
    command("session", "start", "Sales", "--executor", "command")
    command("session", "jupyter", "Sales", "--prefix", tmp_path)
    kernels = tmp_path / "share/jupyter/kernels"
    assert [each.name for each in kernels.iterdir()] == ["cellkeep-session-sales"]
    command("session", "jupyter", "Sales", "--prefix", tmp_path, "--remove")
    assert not list(kernels.iterdir())


def test_widgets_work_both_ways_and_follow_a_restore(notebook):
    unknown = notebook.send("comm_open", {"comm_id": "c", "target_name": "none", "data": {}})
    assert "comm_close" in [each["msg_type"] for each in unknown]
    assert notebook.run(SLIDER) == "IntSlider(value=3)"
    [slider] = notebook.find("IntSliderModel")
    shown = [each["content"].get("text", "") for each in notebook.update(slider, {"value": 7})]
    assert "".join(shown) == "moved\n"

    notebook.run("image = ipywidgets.Image(value=bytes(range(256)))")
    [image] = notebook.find("ImageModel")
    assert notebook.models[image]["value"] == bytes(range(256))
    notebook.update(image, {}, value=b"\0\xff")
    notebook.update(slider, {"value": 8})

    crash = "slider.value = 50; image.close(); ipywidgets.Button(); __import__('os')._exit(1)"
    assert "restored" in notebook.run(crash)
    assert notebook.run("moves") == "[7, 8]"
    assert (notebook.models[slider]["value"], notebook.models[image]["value"]) == (8, b"\0\xff")
    assert not notebook.find("ButtonModel")
    assert slider in notebook.reply_to(notebook.client.comm_info("jupyter.widget"))["comms"]

    notebook.run("from tqdm.notebook import tqdm\nfor _ in tqdm(range(5)): pass")
    [bar] = notebook.find("FloatProgressModel")
    assert notebook.models[bar]["value"] == 5

    request = notebook.client.execute("with ipywidgets.Output(): print('inside')")
    states = [each["content"].get("data", {}).get("state", {}) for each in notebook.follow(request)]
    assert request in [each.get("msg_id") for each in states]


def test_widgets_follow_the_agents_blocks_and_rollbacks_and_it_gets_text(command, joined):
    joined.run(SLIDER)
    [slider] = joined.find("IntSliderModel")
    joined.update(slider, {"value": 5})
    joined.update(slider, {"value": 3})
    bar = "from tqdm.notebook import tqdm\nfor _ in tqdm(range(5)): pass\nslider.value = 9; slider"
    shown = command(*IN_S, bar).stdout
    assert "5/5" in shown
    assert shown.count("used a widget") == 1
    assert "IntSlider(value=9)" in shown
    joined.await_value(slider, 9)
    command("session", "rollback", "s", "--step", "1")
    joined.await_value(slider, 3)

    joined.run("slider.observe(lambda change: __import__('os')._exit(1), 'value')")
    told = [each["content"].get("text", "") for each in joined.update(slider, {"value": 4})]
    assert "restored" in "".join(told)
    assert command(*IN_S, "slider.value, moves").stdout.count("(3, [5, 3])") == 1


def test_a_notebook_with_widgets_lets_the_session_go_idle(command, connect, tmp_path):
    command("session", "start", "s", "--python", sys.executable, "--idle-timeout", "1")
    [answer] = command.json("session", "jupyter", "s", "--prefix", tmp_path)
    with connect(answer["kernel"]) as notebook:
        notebook.run(SLIDER)
        wait_until(lambda: command.json("session", "list")[0]["status"] == "saved")
        assert "IntSlider(value=3)" in notebook.run("slider")
