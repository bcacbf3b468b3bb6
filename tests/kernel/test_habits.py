"""What notebooks take for granted, in the bundled kernel."""

import os

TASKS = """
import asyncio
async def later(value): await go.wait(); return value
async def make_event(): return asyncio.Event()
go = asyncio.get_event_loop().run_until_complete(make_event())
first = asyncio.create_task(later(1), name='first')
print(asyncio.run(asyncio.sleep(0, 'ran')))
second, third = asyncio.ensure_future(later(2)), asyncio.Future()
third.set_result(3)
every = asyncio.gather(first, second, third)
"""


def test_tasks_of_a_plain_block(each_kernel, fork):
    kernel, finish = each_kernel, "go.set(); await every"
    assert kernel.text(TASKS) == "ran"
    assert kernel.restore() == []
    request = kernel.start_and_await_output("print(1); await asyncio.sleep(999); resumed = True")
    kernel.control("interrupt_request")
    assert kernel.finish(request).content["ename"] == "KeyboardInterrupt"
    assert kernel.undo(finish) == []
    assert kernel.text("asyncio.run(asyncio.sleep(0, first.done()))") == "False"
    assert fork(kernel).text(finish) == kernel.text(finish) == "[1, 2, 3]"

    # Code that asks whether a loop runs is told the truth; other threads get no loop.
    assert kernel.run("asyncio.get_running_loop()").content["ename"] == "RuntimeError"
    kernel.text("from concurrent.futures import ThreadPoolExecutor as Threads")
    in_thread = "with Threads() as threads: threads.submit(asyncio.get_event_loop).result()"
    assert kernel.run(in_thread).content["ename"] == "RuntimeError"

    kernel.text(
        "asyncio.get_event_loop().close(); task = asyncio.ensure_future(asyncio.sleep(0, 4))"
    )
    assert kernel.text("await task") == "4"
    kernel.text("async def leave(): raise SystemExit(5)\ntask = asyncio.create_task(leave())")
    assert kernel.text("await asyncio.sleep(0.01, 6)") == "6"
    assert kernel.run("await task").report["exit_code"] == 5
    kernel.text("own = asyncio.new_event_loop(); asyncio.set_event_loop(own)")
    assert kernel.text("own.run_until_complete(asyncio.gather(asyncio.sleep(0, 7)))") == "[7]"


def test_signs_of_a_notebook(each_kernel):
    kernel = each_kernel
    kernel.text("import importlib.util, inspect, sys; shell = get_ipython()")
    for sign in (
        "type(shell).__name__ == 'ZMQInteractiveShell' and 'zmqshell' in str(shell)",
        "'IPKernelApp' in shell.config and bool(shell.config.get('IPKernelApp'))",
        "shell.has_trait('kernel') and shell.kernel.shell is shell",
        "'ipykernel' in sys.modules and importlib.util.find_spec('ipykernel') is not None",
        "inspect.stack() and 'zmq' not in sys.modules",  # None of that has paid for ipykernel.
    ):
        assert kernel.text(sign) == "True", sign
    request = kernel.start(
        "print(shell.kernel.get_parent()['msg_id'], shell.parent_header['content'])"
    )
    seen = kernel.finish(request).text
    assert seen.startswith(request + " {") and "shell.parent_header" in seen
    kernel.text("from ipykernel.zmqshell import ZMQInteractiveShell as Real; import ipykernel")
    assert kernel.text("isinstance(shell, Real), isinstance(1, Real)") == "(True, False)"
    assert kernel.text("ipykernel.version_info > (5,)") == "True"
    kernel.text("shell.kernel.comm_manager.register_target('name', print)")
    assert kernel.restore() == []


def test_libraries_that_see_a_notebook_still_give_text(kernel):
    for bars in ("auto", "notebook"):
        result = kernel.run(f"from tqdm.{bars} import trange\nfor _ in trange(3, desc='d'): pass")
        assert "3/3" in result.text and "Warning" not in result.text
        assert not result.of_type("display_data")
    result = kernel.run("""
import rich, rich.progress
rich.print('[bold]plain[/bold]')
for _ in rich.progress.track(range(3)): pass""")
    assert result.text.startswith("plain\n") and "100%" in result.text
    assert not result.of_type("display_data")
    assert "shape: (1, 1)" in kernel.text("import polars; polars.DataFrame([1]).show()")
    kernel.text("import duckdb; duckdb.sql('set enable_progress_bar = true')")


def test_backends_that_need_a_screen_become_inline(kernel):
    kernel.text("import matplotlib, matplotlib.pyplot as plt")
    for choice in ("%matplotlib notebook", "%matplotlib qt", "matplotlib.use('ipympl')"):
        kernel.text("%matplotlib agg")
        result = kernel.run(f"{choice}\nplt.figure(figsize=(1, 1)).text(0, 0, 'a'); plt.plot();")
        assert "figures are shown inline" in result.text
        assert ["image/png" in each["data"] for each in result.of_type("display_data")] == [True]
    failed = kernel.run("%matplotlib nonesuch")
    assert failed.status == "error"
    assert "<cellkeep_kernel" not in "".join(failed.content["traceback"])


def test_store_reaches_another_session(launch, python, tmp_path):
    profiles = tmp_path / "ipython"
    environment = {**os.environ, "IPYTHONDIR": str(profiles)}
    writer, reader = (launch(python=python, env=environment) for _ in range(2))
    writer.text("%autosave 0\n%cd .\n%load_ext autoreload\n%autoreload 2")
    assert not profiles.exists()
    writer.text("rows = [1, 2]\n%store rows")
    assert reader.text("%store -r rows\nrows") == "[1, 2]"
    assert (profiles / "profile_default/db/autorestore/rows").exists()  # As in the stock kernel.
    (tmp_path / "notes").write_text("paged")
    assert reader.run("%less notes").content["payload"][0]["data"] == {"text/plain": "paged"}
