"""Running code: what should feel like IPython, and the order and wholeness of output."""

import json
import time

from suites import wait_until


def test_ipython_syntax(each_kernel):
    kernel = each_kernel
    assert kernel.info["content"]["cellkeep"] == {"protocol": 1}
    failed = kernel.run("def f():\n    1 / 0\nf()")
    assert failed.content["ename"] == "ZeroDivisionError"
    assert failed.of_type("error")[0]["traceback"] == failed.content["traceback"]
    assert len(failed.content["traceback"]) == 5  # A rule, a heading, two frames and the error.
    result = kernel.run("n = 20\nn + 22")
    assert result.text == "42"
    assert result.of_type("execute_result")[0]["execution_count"] == 2
    assert kernel.text("Out[2], _, In[2][:6]") == "(42, 42, 'n = 20')"
    assert kernel.text("n;") == ""
    assert kernel.text("!echo {n} $((1 + 1)); cat") == "20 2"
    assert kernel.text("lines = !echo a\nlines[0]") == "'a'"
    assert kernel.text("pwd") == repr(str(kernel.work_dir))
    assert kernel.text(">>> n + 1") == "21"
    assert kernel.text("   n + 2") == "22"
    assert "Wall time" in kernel.text("%time n")
    assert kernel.text("%%capture c\n!echo in\nprint(1)") == ""
    assert kernel.text("c.stdout") == r"'in\n1\n'"
    assert kernel.text("%%bash\necho script") == "script"
    assert kernel.text("import asyncio\nawait asyncio.sleep(0, 5)") == "5"
    assert kernel.text("asyncio.run(asyncio.sleep(0, 6))") == "6"
    assert "number of items" in kernel.run("len?").content["payload"][0]["data"]["text/plain"]
    assert kernel.run("%nonesuch").content["ename"] == "UsageError"
    assert kernel.run("1 +").content["ename"] == "SyntaxError"
    assert (
        kernel.finish(kernel.client.complete("n.bit_le"))
        .content["matches"][0]
        .endswith("bit_length")
    )
    assert kernel.finish(kernel.client.inspect("len")).content["found"]
    kernel.text("%cd /")
    assert kernel.restore() == []  # None of that left a thread or a descriptor behind.


def test_exit_keeps_the_state(each_kernel):
    each_kernel.run("import sys; x = 1")
    codes = {"sys.exit()": 0, "exit()": 0, "exit": 0, "quit(3)": 3, "sys.exit(256)": 1}
    for code, number in codes.items():
        result = each_kernel.run(code)
        assert result.report["exit_code"] == number
        assert result.status == ("error" if number else "ok")
        assert not result.text and not result.of_type("error")
    result = each_kernel.run("sys.exit('why')")
    assert (result.text, result.of_type("stream")[0]["name"]) == ("why\n", "stderr")
    assert result.report["exit_code"] == 1
    assert each_kernel.text("x") == "1"


def test_input(kernel):
    refused = kernel.run("input('age? ')")
    assert refused.content["ename"] == "StdinNotImplementedError"
    assert "cellkeep_kernel" not in "".join(refused.content["traceback"])
    assert kernel.text("import sys; sys.stdin.read()") == "''"
    request = kernel.start("input('age? ')", allow_stdin=True)
    assert kernel.client.get_stdin_msg(timeout=60)["content"]["prompt"] == "age? "
    kernel.client.input("7")
    assert kernel.finish(request).text == "'7'"
    request = kernel.start("input()", allow_stdin=True)
    kernel.client.get_stdin_msg(timeout=60)
    kernel.client.input("\x04")
    assert kernel.finish(request).content["ename"] == "EOFError"


def test_plots_and_frames(launch):
    kernel = launch()
    result = kernel.run("import matplotlib.pyplot as plt; plt.plot([3, 1]);")
    assert "image/png" in result.of_type("display_data")[0]["data"]
    assert kernel.restore() == []
    result = kernel.run("%matplotlib inline\nplt.plot([1]); plt.show()")
    assert len(result.of_type("display_data")) == 1
    for library in ("pandas", "polars"):
        shown = kernel.text(
            f"import {library}; {library}.DataFrame({{f'c{{i}}': [i] for i in range(40)}})"
        )
        assert all(f"c{i}" in shown for i in range(40))


def test_order_of_streams_and_displays(kernel):
    result = kernel.run(
        "import ctypes, os, sys\n"
        "for i in range(200):\n"
        "    print('a', end=''); print('b', end='', file=sys.stderr); display(1)\n"
        "    ctypes.CDLL(None).printf(b'c'); print('d', end='', file=sys.stderr)\n"
        "print('e', end='', file=sys.stderr); os.system('printf f'); print('g', end='')"
    )
    assert result.text == "ab1cd" * 200 + "efg"


def test_odd_output(kernel):
    assert kernel.text(r"import os; os.write(1, b'p\xffq\xe6');") == "p\ufffdq\ufffd"
    assert kernel.text("print('x' + chr(0xD800) + 'y')") == r"x\ud800y"
    assert kernel.run("raise ValueError(chr(0xD800))").content["evalue"] == "?"
    shown = kernel.run("display({'application/json': {(1,): float('nan'), 'b': b'a'}}, raw=True)")
    assert shown.of_type("display_data")[0]["data"] == {
        "application/json": {"(1,)": "nan", "b": "YQ=="}
    }
    assert kernel.text("import io, sys; sys.stdout.close(); print(1)") == "1"
    assert kernel.text("sys.stdout = io.TextIOWrapper(sys.stdout.buffer); print(2)") == "2"


def test_large_messages(kernel):
    assert kernel.text(f"s = '{'é' * 10**6}'; len(s)") == "1000000"
    assert len(kernel.text("display({'text/plain': s}, raw=True)")) == 10**6
    result = kernel.run(r"print('\0' * 10**6 + s)")
    assert result.text == "\0" * 10**6 + "é" * 10**6 + "\n"
    sizes = [
        len(json.dumps(each, ensure_ascii=False).encode()) for each in result.of_type("stream")
    ]
    assert max(sizes) <= 257 * 1024


def test_a_slow_reader_holds_the_block_back_and_loses_nothing(kernel):
    kernel.run("import os; progress = os.open('progress', os.O_CREAT | os.O_WRONLY)")
    progress = kernel.work_dir / "progress"
    request = kernel.start("for i in range(3000): display(i); os.write(progress, b'.')")

    def is_held_back():
        before = progress.stat().st_size
        time.sleep(0.2)
        return 1000 < before == progress.stat().st_size

    wait_until(is_held_back)
    assert progress.stat().st_size < 3000
    assert kernel.control("kernel_info_request")["status"] == "ok"
    assert kernel.finish(request).text == "".join(map(str, range(3000)))


def test_threads_and_child_processes_print_and_display(each_kernel):
    code = """
import multiprocessing, threading
def show(): print('p', end=''); display(1)
for kind in (threading.Thread, multiprocessing.get_context('fork').Process):
    job = kind(target=show); job.start(); job.join()
for method in ('spawn', 'forkserver'):
    job = multiprocessing.get_context(method).Process(target=print, args=(method,))
    job.start(); job.join(); job.close()
"""
    assert each_kernel.text(code) == "p1p1spawn\nforkserver"
    assert each_kernel.restore() == []
    assert each_kernel.text(code) == "p1p1spawn\nforkserver"


def test_a_forked_child_does_not_answer(kernel):
    assert kernel.text("import os\nif pid := os.fork(): print(os.waitpid(pid, 0)[1])") == "0"
    assert kernel.text("1") == "1"


def test_an_error_aborts_queued_blocks_on_request(kernel):
    wait = "import os\nwhile not os.path.exists('go'): pass\n1 / 0"
    first, second = kernel.start(wait, stop_on_error=True), kernel.start("x = 1")
    kernel.control("cellkeep_kill_request", msg_id="none")  # Answered once the shell is read.
    (kernel.work_dir / "go").touch()
    assert [kernel.finish(each).status for each in (first, second)] == ["error", "aborted"]


def test_variables(kernel):
    kernel.text("""
import numpy as np, pandas as pd
class Meta(type):
    def __getattribute__(cls, name): print('ran'); return super().__getattribute__(name)
class Sly(list, metaclass=Meta):
    def __len__(self): print('ran')
    __repr__ = __sizeof__ = __getattribute__ = __len__
sly, n, s, big = Sly([1]), 3, 'z' * 999, 10**9999
a = np.zeros((2, 3)); df = pd.DataFrame({'p': [1.5], 7: [True]}); wide = pd.DataFrame([range(60)])
keyed = {'a': 1, 1: 2, (1, 'b'): 3, object(): 4, **dict.fromkeys(range(10, 99))}
globals().update({f'v{i}': i for i in range(300)})""")
    result = kernel.finish(kernel.send("cellkeep_variables_request"))
    found = {each.pop("name"): each for each in result.content["variables"]}
    assert result.text == ""
    assert (len(found), result.content["omitted"]) == (200, 112)
    assert found["keyed"]["keys"] == ["'a'", "1", "(1, 'b')", "<object>", "10", "11", "12", "13"]
    assert (found["sly"]["type"], found["sly"]["length"]) == ("Sly", 1)
    assert found["n"]["value"] == "3"
    assert (found["s"]["length"], len(found["s"]["value"])) == (999, 80)
    assert found["big"]["value"] == "<33216 bits>"
    assert found["a"] == {"type": "ndarray", "shape": [2, 3], "dtype": "float64", "size_bytes": 48}
    assert found["df"]["columns"] == [
        {"name": "p", "dtype": "float64"},
        {"name": "7", "dtype": "bool"},
    ]
    assert found["df"]["size_bytes"] > 9
    assert found["wide"]["columns_omitted"] == 10
