"""Tools, in both kernels, and in a closed container."""

import asyncio
import contextvars
import functools
import json
import random
import subprocess
import sys
import threading

import cellkeep
import pytest
from cellkeep import AsyncExecutor, AsyncPool, Executor, Pool, Tool, ToolRefusedError
from jupyter_client.manager import start_new_kernel

PATIENCE = 90
CRASH = "import ctypes; ctypes.string_at(0)"
KERNELS = {"bundled": {}, "stock": {"kernel": "python3"}}


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


async def double(x):
    await asyncio.sleep(0)
    return 2 * x


def echo(value):
    return value


class Stuck:
    """A tool that does not return until it is let go."""

    def __init__(self):
        self.begun, self.go, self.returned = (threading.Event() for _ in range(3))

    def __call__(self):
        self.begun.set()
        self.go.wait(PATIENCE)
        self.returned.set()
        return "late"


@pytest.fixture
def stuck():
    tool = Stuck()
    yield tool
    tool.go.set()


@pytest.fixture(scope="module", params=KERNELS)
def shared(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    with Executor(
        work_dir=folder, output_dir=folder, grace=30, **KERNELS[request.param]
    ) as started:
        yield started


@pytest.fixture
def executor(shared):
    shared.set_tools({"add": add, "double": double, "echo": echo})
    return shared


def shown(executor, code):
    result = executor.run(code)
    assert result.ok, result.output
    return result.output.strip()


def statuses(result):
    return [(call.name, call.status) for call in result.tool_calls]


def test_a_call_is_answered_and_listed(executor):
    result = executor.run("add(2, b=3), double('é')")
    assert result.output == "(5, 'éé')\n"
    assert [call[:3] for call in result.tool_calls] == [
        ("add", '{"a":2,"b":3}', "ok"),
        ("double", '{"x":"é"}', "ok"),
    ]
    assert executor.run("1").tool_calls == []


def test_a_tool_has_its_signature_and_docstring(executor):
    def odd(a, /, b: "no python" = object(), *c: Stuck, d: list[int] | None = None, **e):  # noqa: B008, F722
        pass

    executor.set_tools({"add": add, "odd": odd, "told": Tool(echo, "(value: x = exit())", "Mine.")})
    describe = "import inspect; print(inspect.signature({0}), {0}.__name__, {0}.__doc__)".format
    assert shown(executor, describe("add")) == "(a: int, b: int = 1) -> int add Add two numbers."
    assert shown(executor, describe("told")) == "(value: x = exit()) told Mine."
    assert shown(executor, describe("odd")).startswith("(a, /, b: 'no python' = ..., *c: ")
    assert shown(executor, "inspect.signature(add).parameters['b'].default + 1") == "2"
    assert "Add two numbers." in shown(executor, "help(add)")
    assert "Add two numbers." in shown(executor, "add?")


def test_arguments_are_bound_as_python_binds_them(executor):
    def mixed(a, /, b=1, *c, d=2, **e):
        return [a, b, list(c), d, e]

    executor.set_tools({"mixed": mixed})
    chance = random.Random(16)
    calls = [
        (
            list(range(chance.randrange(5))),
            dict.fromkeys(chance.sample("abcdez", chance.randrange(4)), 9),
        )
        for _ in range(60)
    ]
    attempt = """
def attempt(f, args, kwargs):
    try: return f(*args, **kwargs)
    except TypeError: return 'bad'
"""
    here = {}
    exec(attempt, here)
    expected = [here["attempt"](mixed, *call) for call in calls]
    result = executor.run(f"{attempt}print([attempt(mixed, *call) for call in {calls}])")
    assert result.output == f"{expected}\n"
    assert 10 < len(result.tool_calls) == len(expected) - expected.count("bad") < 60


def test_what_a_partial_has_fixed_stays_with_the_caller(executor):
    def search(query, **options):
        """Search."""
        return options["key"] == "secret"

    executor.set_tools({"search": functools.partial(search, key="secret")})
    assert shown(executor, "search('a'), search.__doc__") == "(True, 'Search.')"
    assert executor.run("search('a', key='mine')").error.name == "TypeError"
    executor.set_tools({"add": functools.partial(add, b=1234)})
    assert "1234" not in shown(executor, "help(add)")


def test_dotted_names_are_groups(executor):
    executor.set_tools({"tools.math.add": add, "tools.math.double": double, "tools.echo": echo})
    assert shown(executor, "tools.math.add(tools.math.double(tools.echo(2)))") == "5"
    assert "Add two numbers." in shown(executor, "help(tools.math)")


def test_values_cross_with_their_types(executor):
    code = """
import numpy, pandas
frame = pandas.DataFrame({'a': numpy.arange(300_000), 'b': pandas.Timestamp('2020-01-01')})
back = echo({'frame': frame, 'rest': (b'\\0', 1 << 70, float('inf'), {1: None})})
back['frame'].equals(frame), back['rest']
"""
    assert shown(executor, code) == f"(True, {(bytes(1), 1 << 70, float('inf'), {1: None})})"
    result = executor.run("echo(lambda: 1)")
    assert "type function" in result.error.value
    assert not result.tool_calls
    executor.set_tools({"lock": Tool(lambda: threading.Lock())})
    result = executor.run("lock()")
    assert "lock" in result.error.value
    assert statuses(result) == [("lock", "error")]


def test_the_caller_unpickles_nothing(executor):
    code = """
import _cellkeep_values, _cellkeep_tools.calls as calls, functools, unittest.mock
with unittest.mock.patch.object(calls, 'encode', functools.partial(calls.encode, pickles=True)):
    echo(print)
"""
    assert "pickle" in executor.run(code).error.value


class NotFound(KeyError):
    pass


@pytest.mark.parametrize(
    ("error", "caught_as", "seen"),
    [
        (ValueError("bad\0é"), "ValueError", "ValueError bad\\x00é"),
        (KeyError("k"), "KeyError", "KeyError 'k'"),
        (NotFound("k"), "LookupError", "NotFound 'k'"),
        (FileNotFoundError(2, "gone"), "OSError", "FileNotFoundError [Errno 2] gone"),
        (UnicodeDecodeError("utf-8", b"a", 0, 1, "no"), "ValueError", "UnicodeDecodeError 'utf-8'"),
        (SystemExit(3), "Exception", "SystemExit 3"),
        (KeyboardInterrupt("stop"), "Exception", "KeyboardInterrupt stop"),
    ],
)
def test_a_tools_exception_is_one_in_the_block(executor, error, caught_as, seen):
    def fail():
        raise error

    async def fail_later():
        raise error

    executor.set_tools({"fail": fail, "fail_later": fail_later})
    for name in executor.tools:
        result = executor.run(f"try: {name}()\nexcept {caught_as} as e: print(type(e).__name__, e)")
        assert result.output.startswith(seen)
        assert statuses(result) == [(name, "error")]


def test_a_traceback_ends_at_the_call(executor):
    result = executor.run("add(1, 'a')")
    assert result.error.name == "TypeError"
    assert "cellkeep" not in result.output
    chained = executor.run("try: add(1, 'a')\nexcept TypeError: 1/0")
    assert "cellkeep" not in chained.output
    assert "add(a: int, b: int = 1) -> int: missing" in executor.run("add()").error.value


MEET = {
    "threads": "import concurrent.futures as f; list(f.ThreadPoolExecutor(8).map(meet, range(8)))",
    "tasks": "import asyncio; await asyncio.gather(*map(meet.aio, range(8)))",
}


@pytest.mark.parametrize("way", MEET)
def test_several_calls_run_at_once(executor, way):
    barrier = threading.Barrier(8, timeout=PATIENCE)
    executor.set_tools({"meet": lambda number: (barrier.wait(), number)[1]})
    assert shown(executor, MEET[way]) == str(list(range(8)))


def test_a_call_can_be_awaited_as_it_stands(executor):
    code = (
        "async def f(*a): return await add(*a)\nawait add(1), add(2), await f(3), await double(x=3)"
    )
    assert shown(executor, code) == "(2, 3, 4, 6)"


def test_a_crowd_of_calls_waits_its_turn_and_the_list_is_bounded(executor):
    result = executor.run(
        "import asyncio; sum(map(len, await asyncio.gather(*map(echo.aio, ['é' * 999] * 400))))"
    )
    assert result.output == "399600\n"
    assert (len(result.tool_calls), result.tool_calls_omitted) == (100, 300)
    assert result.tool_calls[0].arguments == '{"value":"' + "é" * 95 + "..."


def test_a_pools_workers_can_call(executor):
    code = "import multiprocessing\nwith multiprocessing.Pool(2) as p: print(p.map(add, [1, 2, 3]))"
    assert shown(executor, code).endswith("[2, 3, 4]")


def test_a_cell_magic_does_not_end_the_calls(executor):
    assert shown(executor, "get_ipython().run_cell('add(1);')\nadd(2)").endswith("3")


WAITS = {
    "plain": "stuck()",
    "awaited": "await stuck()",
    "threads": "import concurrent.futures as f\nwith f.ThreadPoolExecutor(1) as p:\n"
    "    [each.result() for each in [p.submit(stuck) for _ in range(50)]]",
}


@pytest.mark.parametrize("way", WAITS)
def test_a_cancel_holds_during_a_call_and_the_late_answer_is_dropped(executor, stuck, way):
    executor.set_tools({"stuck": stuck, "add": add})
    threading.Thread(target=lambda: (stuck.begun.wait(PATIENCE), executor.cancel())).start()
    result = executor.run(WAITS[way])
    assert (result.status, result.state) == ("cancelled", "kept")
    assert statuses(result) == [("stuck", "unanswered")]
    assert not stuck.returned.is_set()
    stuck.go.set()
    stuck.returned.wait(PATIENCE)
    assert shown(executor, "add(1)") == "2"


def test_the_deadline_holds_during_a_call(executor, stuck):
    executor.set_tools({"stuck": stuck})
    executor.run("pass")
    result = executor.run("stuck()", timeout=1)
    assert (result.status, result.state) == ("timeout", "kept")
    assert not stuck.returned.is_set()


def test_a_task_that_gives_up_cancels_its_tool(executor):
    begun, cancelled = threading.Event(), threading.Event()

    async def slow():
        begun.set()
        try:
            await asyncio.sleep(PATIENCE)
        finally:
            cancelled.set()

    executor.set_tools(
        {
            "slow": slow,
            "begun": lambda: begun.wait(PATIENCE),
            "ended": lambda: cancelled.wait(PATIENCE),
        }
    )
    code = "import asyncio; task = asyncio.ensure_future(slow.aio())\n"
    result = executor.run(code + "await begun(); task.cancel(); await ended()")
    assert result.output == "True\n"
    assert ("slow", "unanswered") in statuses(result)


def test_a_call_does_not_outlast_its_block(executor, stuck):
    executor.set_tools({"stuck": stuck, "begun": lambda: stuck.begun.wait(PATIENCE)})
    code = "import concurrent.futures as f; left = f.ThreadPoolExecutor().submit(stuck); begun()"
    assert ("stuck", "unanswered") in statuses(executor.run(code))
    assert "must begin and end in a block" in executor.run("left.result()").error.value


def test_tools_can_be_replaced_and_removed(executor):
    executor.run("kept = add; echo = 'mine'")
    executor.set_tools({"double": lambda x, times=3: times * x, "echo": echo})
    assert shown(executor, "double(1), echo, 'add' in globals()") == "(3, 'mine', False)"
    result = executor.run("kept(1)")
    assert (result.error.name, result.tool_calls) == ("NameError", [])
    executor.run("%reset -f")
    assert shown(executor, "echo(1)") == "1"
    executor.set_tools({})
    assert executor.run("echo").error.name == "NameError"


def test_a_signature_that_is_not_pythons_fails_only_its_tool(executor):
    executor.set_tools({"add": add, "bad": Tool(echo, "(int x)")})
    assert "not Python's: (int x)" in executor.run("bad(add(1))").error.value


def test_tools_see_the_callers_context(executor):
    user = contextvars.ContextVar("user")

    async def later():
        return user.get()

    executor.set_tools({"now": lambda: user.get(), "later": later})
    user.set("ada")
    assert shown(executor, "now(), later()") == "('ada', 'ada')"


def test_tools_outlast_a_restart_and_a_crash(executor):
    executor.run("add(1)")
    executor.restart()
    assert shown(executor, "add(1)") == "2"
    result = executor.run(f"add(1); add(2); echo(3); {CRASH}")
    assert result.status == "died"
    assert "Its calls to tools are not undone: add (2 times), echo." in result.note
    assert shown(executor, "add(2)") == "3"


def test_tools_outlast_undo_rollback_and_fork():
    with Executor() as executor:
        executor.checkpoint("bare")
        executor.set_tools({"add": add, "echo": echo})
        result = executor.run("x = add(1); 1/0", atomic=True)
        assert (result.effect, result.not_restored) == ("undone", [])
        assert "not undone: add." in result.note
        assert "not undone" not in executor.run("add(1); 1/0").output
        assert executor.variables()["variables"] == []
        executor.rollback("bare")
        executor.run("import concurrent.futures as f; pool = f.ProcessPoolExecutor(1)")
        assert shown(executor, "held = add; pool.submit(add, 1).result()") == "2"
        with executor.fork() as fork:
            fork.set_tools({"add": lambda a: "fork"})
            assert shown(executor, "held(1)") == "2"
            executor.stop()
            assert shown(fork, "held(1), pool.submit(add, 1).result()") == "('fork', 'fork')"
        executor.start()
        assert shown(executor, "echo(1)") == "1"


def test_the_caller_can_refuse_and_limit_calls():
    def pay(amount):
        raise ToolRefusedError("ask first")

    async def approve(name, arguments):
        return arguments != {"a": 13}

    tools = {"add": add, "pay": pay, "size": lambda data: len(data)}
    with Executor(tools=tools, approve=approve, max_tool_arguments="20m", atomic=True) as executor:
        result = executor.run("add(1); add(13)")
        assert result.error == ("PermissionError", "the call was refused")
        assert statuses(result) == [("add", "ok"), ("add", "refused")]
        assert "not undone: add." in result.note
        result = executor.run("pay(1)")
        assert result.error == ("PermissionError", "the call was refused: ask first")
        assert "not undone" not in result.note
        assert "--max-tool-arguments" in executor.run("size(bytes(20 << 20))").error.value
        assert "16 MiB as JSON" in executor.run("size('a' * (16 << 20))").error.value
        # Together these are over the limit, so they take turns.
        code = "import asyncio; await asyncio.gather(*[size.aio(bytes(15 << 20)) for _ in 'abc'])"
        assert shown(executor, code) == str([15 << 20] * 3)


@pytest.mark.parametrize(
    "tools", [{"a b": add}, {"class": add}, {"a.": add}, {"": add}, {"a": add, "a.b": add}]
)
def test_a_bad_name_changes_nothing(tools):
    executor = Executor(tools={"echo": echo})
    with pytest.raises(cellkeep.InvalidError):
        executor.set_tools(tools)
    assert executor.tools == {"echo": echo}


def test_only_python_kernels_have_tools():
    with pytest.raises(cellkeep.UnsupportedError, match="Python kernel"):
        Executor(executor="command", tools={"add": add}).start()
    with pytest.raises(TypeError, match="mapping"):
        Executor(tools=[add])


async def test_async_tools_run_on_the_callers_loop(stuck):
    loop = asyncio.get_running_loop()

    async def is_here():
        return asyncio.get_running_loop() is loop

    async with AsyncExecutor(tools={"is_here": is_here, "stuck": stuck}, grace=30) as executor:
        assert (await executor.run("is_here()")).output == "True\n"
        running = asyncio.create_task(executor.run("stuck()"))
        await asyncio.to_thread(stuck.begun.wait, PATIENCE)
        running.cancel()
        await asyncio.wait([running])
        assert statuses(executor.last_result) == [("stuck", "unanswered")]
        assert not stuck.returned.is_set()


async def test_pools_hand_out_executors_with_tools():
    with Pool(1, tools={"add": add}) as pool, pool.take() as first, pool.take() as second:
        first.set_tools({"add": echo})
        assert (shown(first, "add(1)"), shown(second, "add(1)")) == ("1", "2")
    async with AsyncPool(1, tools={"double": double}) as pool, await pool.take() as executor:
        assert (await executor.run("double(2)")).output == "4\n"


def test_a_tool_that_hangs_does_not_keep_the_process():
    script = """
import cellkeep, time
def hang():
    executor.cancel()
    time.sleep(600)
executor = cellkeep.Executor(tools={"hang": hang})
executor.start()
print(executor.run("hang()").to_json())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=PATIENCE)
    assert json.loads(done.stdout)["tool_calls"][0]["status"] == "unanswered"


@pytest.mark.parametrize("kernel", KERNELS)
def test_in_a_container_with_no_network(docker_image, kernel):
    with Executor(
        docker=True, image=docker_image, tools={"add": add}, **KERNELS[kernel]
    ) as executor:
        assert shown(executor, "add(1)") == "2"
        assert executor.run(CRASH).status == "died"
        assert shown(executor, "await add(2)") == "3"


def test_a_kernel_that_is_attached_to_has_tools_each_time():
    manager, client = start_new_kernel(kernel_name="python3")
    try:
        for tool in (add, echo):
            with Executor(connection_file=manager.connection_file, tools={"f": tool}) as executor:
                assert shown(executor, "f(1)") == str(tool(1))
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
