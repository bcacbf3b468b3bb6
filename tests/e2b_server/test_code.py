"""run_code and contexts."""

import asyncio
import base64
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from e2b import NotFoundException, SandboxException, TimeoutException
from e2b_code_interpreter import AsyncSandbox, Sandbox
from e2b_code_interpreter.charts import BarChart, LineChart
from suites import PATIENCE, PYTHON, wait_until

AWKWARD = "a 'b' \"c\" $d `e` \\f\n%s \u00e9 \U0001f600"
READ_VARIABLE = {
    "python": "import os; print(os.getenv('{0}', 'unset'), end='')",
    "bash": 'printf %s "${{{0}-unset}}"',
    "r": "cat(Sys.getenv('{0}', unset = 'unset'))",
}
needs_r = pytest.mark.skipif(not shutil.which("R"), reason="R is not installed")
LANGUAGES = ["python", "bash", pytest.param("r", marks=needs_r)]


def printed(sandbox, code, **more):
    execution = sandbox.run_code(code, **more)
    assert execution.error is None, execution.error
    return "".join(execution.logs.stdout)


def test_blocks_keep_their_variables_and_are_counted_from_one(sandbox):
    first = sandbox.run_code("echo 'no Python'", envs={"A": "b"})
    assert (first.error.name, first.execution_count) == ("SyntaxError", 1)
    second = sandbox.run_code("\n    x = 41\n    print('out')\n    x + 1\n    ")
    assert (second.text, second.execution_count) == ("42", 2)
    assert (second.logs.stdout, second.logs.stderr) == (["out\n"], [])
    assert sandbox.run_code("str(x)").text == "41"
    assert printed(sandbox, "!pwd; echo ~").split() == ["/home/user"] * 2
    assert sandbox.run_code("%who_ls").results[0].json == ["x"]


def test_output_arrives_while_the_block_runs(shared):
    code = "import os, time; print('waiting')\nwhile not os.path.exists('go'): time.sleep(0.01)"
    execution = shared.run_code(code, on_stdout=lambda line: shared.files.write("go", line.line))
    assert execution.error is None
    assert shared.files.read("go") == "waiting\n"


def test_much_output_of_any_characters_arrives_whole(shared):
    line = "\u2028\x85\x00\r\u00e9" + "x" * 200
    assert printed(shared, f"for i in range(20_000): print(i, {line!r})") == "".join(
        f"{i} {line}\n" for i in range(20_000)
    )


def test_an_error_has_its_name_value_and_traceback(shared):
    errors = []
    execution = shared.run_code(
        "import sys; print('warned', file=sys.stderr)\ndef f(): return 1 / 0\nf()",
        on_error=errors.append,
    )
    assert errors == [execution.error]
    assert (errors[0].name, errors[0].value) == ("ZeroDivisionError", "division by zero")
    assert "1 / 0" in errors[0].traceback
    assert execution.logs.stderr == ["warned\n"]
    assert shared.run_code("sys.exit(3)").error.value == "3"


def test_each_mime_type_has_its_field(shared):
    types = {
        "text/html": "html",
        "text/markdown": "markdown",
        "image/svg+xml": "svg",
        "text/latex": "latex",
        "application/javascript": "javascript",
        "application/pdf": "pdf",
        "image/jpeg": "jpeg",
    }
    bundle = {kind: base64.b64encode(field.encode()).decode() for kind, field in types.items()}
    code = f"display({bundle | {'x/y': 'z'}}, raw=True); {{'n': [2**70, 0.1]}}"
    shown, value = shared.run_code(code).results
    assert {kind: shown[field] for kind, field in types.items()} == bundle
    assert (shown.extra, shown.text, shown.is_main_result) == ({"x/y": "z"}, None, False)
    assert (
        shared.run_code(r"display({'text/plain': '\x1b[32m\"a\"\x1b[39m'}, raw=True)")
        .results[0]
        .text
        == "a"
    )
    assert (value.json, value.is_main_result) == ({"n": [2**70, 0.1]}, True)


def test_a_frame_is_data(shared):
    code = """import pandas as pd
pd.DataFrame({'a': [1, 2], 'b': pd.to_datetime(['2024-01-02', None]), 3: [0.5, None],
              'c': pd.array([None, 1], dtype='Int64')})"""
    assert shared.run_code(code).results[0].data == {
        "a": [1, 2],
        "b": ["2024-01-02T00:00:00", None],
        "3": [0.5, None],
        "c": [None, 1],
    }


def test_a_figure_is_a_picture_and_a_chart(shared):
    code = """import datetime, matplotlib.pyplot as plt
plt.plot([datetime.date(2024, 1, day) for day in (1, 9)], [1.0, 2.0], label='sales')
plt.ylabel('Sum (EUR)'); plt.show()
plt.bar(['a', 'b'], [3, 4]); plt.show()
7"""
    execution = shared.run_code(code)
    line, bars, value = execution.results
    assert base64.b64decode(line.png).startswith(b"\x89PNG")
    assert isinstance(line.chart, LineChart)
    assert (line.chart.x_scale, line.chart.y_unit) == ("datetime", "EUR")
    assert line.chart.elements[0].points[1] == ("2024-01-09", 2.0)
    assert isinstance(bars.chart, BarChart)
    assert [(bar.label, bar.value) for bar in bars.chart.elements] == [("a", 3), ("b", 4)]
    assert value.text == "7"
    assert json.loads(execution.to_json())["results"][1]["chart"]["type"] == "bar"


@pytest.mark.parametrize("use", ["image.show(); 0", "image.save('a.png'); 0", "image"])
def test_an_image_is_displayed_once_however_it_is_used(shared, use):
    code = f"from PIL import Image; image = Image.new('RGBA', (4, 4)); {use}"
    first, *others = shared.run_code(code).results
    assert first.png
    assert not any(result.png for result in others)


@pytest.mark.parametrize("language", LANGUAGES)
def test_variables_of_one_block_go_with_it(shared, language):
    def read(name, **envs):
        return printed(shared, READ_VARIABLE[language].format(name), language=language, envs=envs)

    assert read("LASTING") == "of the 'sandbox'"
    assert read("LASTING", LASTING=AWKWARD, PASSING="1") == AWKWARD
    assert read("LASTING") == "of the 'sandbox'"
    assert read("PASSING") == "unset"


@pytest.mark.parametrize(
    ("language", "remember", "recall"),
    [
        ("python", "import os; y = 5", "print(y, os.getcwd())"),
        ("bash", "y=(4 5); show() { echo ${y[1]} $PWD; }", "show"),
        pytest.param("r", "y <- 5", "cat(y, getwd())", marks=[needs_r, pytest.mark.slow]),
    ],
)
def test_a_context_has_its_own_folder_and_variables(shared, language, remember, recall):
    context = shared.create_code_context(cwd="new/it's", language=language)
    assert shared.list_code_contexts()[-1] == context
    assert (context.language, context.cwd) == (language, "/home/user/new/it's")
    assert shared.run_code(remember, context=context).execution_count == 1
    assert printed(shared, recall, context=context).strip() == f"5 {context.cwd}"
    assert shared.run_code(recall, language=language).error
    shared.restart_code_context(context)
    assert shared.run_code(recall, context=context).error
    shared.remove_code_context(context)
    assert context not in shared.list_code_contexts()
    with pytest.raises(NotFoundException):
        shared.run_code("1", context=context)


def test_bash_keeps_its_folder_even_after_a_failure(shared):
    assert shared.run_code("cd /tmp; unset LASTING; exit 4", language="bash").error.value == "4"
    assert printed(shared, "echo $PWD ${LASTING-gone}; cd", language="bash") == "/tmp gone\n"
    printed(shared, "export LASTING=\"of the 'sandbox'\"", language="bash")


@pytest.mark.parametrize(("ending", "status"), [("true", 0), ("false", 1)])
def test_bash_keeps_its_state_past_a_trap_of_the_blocks_own(shared, ending, status):
    context = shared.create_code_context(language="bash")
    code = f"trap 'echo left $? $A' EXIT; x=1; umask 027; set -o pipefail; {ending}"
    execution = shared.run_code(code, context=context, envs={"A": "b"})
    assert execution.logs.stdout == [f"left {status} b\n"]
    assert int(execution.error.value if execution.error else 0) == status
    look = "false | true; echo $? $x $(umask) ${A-unset}; trap - EXIT; x=2"
    assert printed(shared, look, context=context) == "1 1 0027 unset\n"
    assert printed(shared, "echo $x", context=context) == "2\n"
    shared.remove_code_context(context)


@pytest.mark.parametrize("ending", ["trap : EXIT; exit", "exec true"])
def test_bash_says_when_a_block_left_without_its_state(shared, ending):
    context = shared.create_code_context(language="bash", cwd="/tmp")
    assert not shared.run_code(f"x=1; cd /; {ending}", context=context).error
    logs = shared.run_code("echo ${x-unset} $PWD", context=context).logs
    assert logs.stdout == ["unset /tmp\n"]
    assert "were not kept" in "".join(logs.stderr)
    assert shared.run_code("true", context=context).logs.stderr == []
    shared.remove_code_context(context)


def test_traps_in_bash_have_their_usual_scope(shared):
    code = "f() { trap 'echo last' RETURN; echo first; }; f; trap - RETURN; "
    code += "trap 'echo failed' ERR; trap - ERR; false; true"
    assert printed(shared, code, language="bash") == "first\nlast\n"


@needs_r
def test_r_gives_values_as_results(shared):
    assert shared.run_code("getwd()", language="r").results[0].text == '[1] "/home/user"'
    assert shared.run_code("print('hi')", language="r").logs.stdout == ['[1] "hi"\n']


def test_a_kernel_is_found_anywhere_and_a_list_keeps_no_session(serve, tmp_path, monkeypatch):
    """Any kernel shows whether one starts, so Python's stands in for JavaScript's."""
    program = tmp_path / "bin/kernel"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {PYTHON} -m ipykernel_launcher -f "$1"\n')
    program.chmod(0o755)
    (tmp_path / "kernels/javascript").mkdir(parents=True)
    spec = {"argv": [str(program), "{connection_file}"], "language": "js", "display_name": "JS"}
    (tmp_path / "kernels/javascript/kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    server = serve()
    with Sandbox.create() as sandbox:
        assert [each.language for each in sandbox.list_code_contexts()] == ["python", "javascript"]
        wait_until(lambda: server.in_use("sessions") == 1)


def test_a_folder_that_cannot_be_entered_runs_no_code(shared):
    context = shared.create_code_context(cwd="/usr/nowhere")
    execution = shared.run_code("print('ran')", context=context)
    assert "/usr/nowhere" in execution.error.value
    assert execution.logs.stdout == []
    shared.remove_code_context(context)


def test_a_language_without_a_kernel_is_not_supported(shared):
    with pytest.raises(SandboxException, match="java is not supported"):
        shared.run_code("1", language="java")
    if not any(context.language == "javascript" for context in shared.list_code_contexts()):
        with pytest.raises(SandboxException, match="javascript is not supported"):
            shared.run_code("1", language="js")


def test_a_crash_restores_the_variables(shared):
    shared.run_code("kept = 1")
    error = shared.run_code("kept = 2; import ctypes; ctypes.string_at(0)", envs={"A": "b"}).error
    assert error.name == "KernelDied"
    assert "restored" in error.value
    assert printed(shared, "import os; print(kept, os.getenv('A'))") == "1 None\n"


def test_a_client_that_gives_up_interrupts_its_block(shared, server):
    with pytest.raises(TimeoutException):
        shared.run_code("import time; time.sleep(600)", timeout=1)
    server.await_log(tool="e2b.run_code", outcome="cancelled", session=shared.sandbox_id)
    assert shared.run_code("1 + 1").text == "2"


def test_the_next_block_tells_what_an_abandoned_one_did_to_the_variables(sandbox):
    def leave(_):
        raise InterruptedError

    sandbox.run_code("x = 1")
    code = """import os, signal, time
x = 2; signal.signal(signal.SIGINT, lambda *_: os._exit(1)); print(); time.sleep(600)"""
    with pytest.raises(InterruptedError):
        sandbox.run_code(code, on_stdout=leave)
    execution = sandbox.run_code("x")
    assert execution.text == "1"
    assert "whose client had left" in execution.logs.stderr[0]
    assert "restored" in execution.logs.stderr[0]
    assert sandbox.run_code("x").logs.stderr == []


def test_a_kill_ends_the_block_under_way(sandbox):
    killer = threading.Thread(target=sandbox.kill)
    with pytest.raises(TimeoutException, match="killed while the request was in progress"):
        sandbox.run_code(
            "print(); import time; time.sleep(600)", on_stdout=lambda _: killer.start()
        )
    killer.join()


@pytest.mark.parametrize("action", ["restart_code_context", "remove_code_context"])
def test_a_contexts_end_ends_its_running_and_waiting_blocks(shared, server, action):
    context, has_begun = shared.create_code_context(), threading.Event()
    code = "print(); import time; time.sleep(600)"
    with ThreadPoolExecutor() as threads:
        run = partial(threads.submit, shared.run_code, code, context=context, timeout=PATIENCE)
        running = run(on_stdout=lambda _: has_begun.set())
        assert has_begun.wait(PATIENCE)
        waiting = run()
        look = partial(server.alice.request, "POST", "/watch/api/sessions")
        wait_until(lambda: any(each["waiting"] for each in look().json()))
        getattr(shared, action)(context)
        assert running.result().error.name == waiting.result().error.name == "KeyboardInterrupt"
    assert waiting.result().logs.stdout == []


def ask_as_person(server, sandbox, action, body=b"", **arguments):
    """As the page at /watch does, on the sandbox's first context."""
    sessions = server.alice.request("POST", "/watch/api/sessions").json()
    name = next(each["id"] for each in sessions if sandbox.sandbox_id in each["id"])
    headers = {"Cellkeep-Arguments": json.dumps({"session": name, **arguments})}
    return server.alice.request("POST", f"/watch/api/{action}", body, headers).json()


def test_a_person_sees_the_block_that_they_hold(sandbox, server):
    ask_as_person(server, sandbox, "hold", on=True)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(sandbox.run_code, "6 * 7")
        try:
            wait_until(lambda: ask_as_person(server, sandbox, "look")["held"])
            assert ask_as_person(server, sandbox, "look")["held"]["code"] == "6 * 7"
        finally:
            ask_as_person(server, sandbox, "hold", on=False)
        assert running.result().text == "42"


def test_the_next_block_tells_once_what_a_person_did(sandbox, server):
    ask_as_person(server, sandbox, "run", b"x = 2")
    execution = sandbox.run_code("x")
    assert execution.text == "2"
    assert 'ran step 1, "x = 2"' in "".join(execution.logs.stderr)
    assert sandbox.run_code("x").logs.stderr == []


def test_the_async_sdk_works_and_contexts_run_side_by_side(server):
    async def use():
        async with await AsyncSandbox.create(envs={"A": "b"}) as sandbox:
            other = await sandbox.create_code_context()
            wait = (
                "import os, time\nwhile not os.path.exists('f'): time.sleep(0.01)\nos.getenv('A')"
            )
            waited, _ = await asyncio.gather(
                sandbox.run_code(wait), sandbox.run_code("open('f', 'w').close()", context=other)
            )
            await sandbox.files.write("g", b"\xff")
            command = await sandbox.commands.run("ls")
            return waited.text, command.stdout, await sandbox.files.read("g", format="bytes")

    assert asyncio.run(use()) == ("b", "f\ng\n", b"\xff")
    wait_until(lambda: server.in_use("calls") == 0)
