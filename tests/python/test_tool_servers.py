"""--tools FILE: the tools of MCP servers, in the command and in Python."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import cellkeep
import psutil
import pytest
from mcp import Client, StdioServerParameters
from suites import PATIENCE, wait_until

SDK = str(Path(__file__).with_name("sdk_server.py"))
SCRIPTED = str(Path(__file__).with_name("scripted_server.py"))
SHOP = {"command": sys.executable, "args": [SDK], "env": {"SHOP_TOKEN": "${GIVEN_TOKEN:-hunter2}"}}
SEARCH = '(query: str, order: Literal["new", "cheap"] = "new", limit: int | None = 5) -> list[dict]'


def scripted(*arguments, **more):
    return {"command": sys.executable, "args": [SCRIPTED, *arguments], **more}


def listing(**servers):
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return Path("mcp.json").absolute()


def value(executor, expression):
    result = executor.run(f"value = {expression}")
    assert result.ok, result.output
    return executor.get("value")


def failure(executor, code):
    error = executor.run(code).error
    return f"{error.name}: {error.value}"


def servers_below(pid):
    found = psutil.Process(pid).children(recursive=True)
    return [each for each in found if is_alive(each) and {SDK, SCRIPTED} & set(each.cmdline())]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture(autouse=True)
def no_server_is_left():
    yield
    assert servers_below(os.getpid()) == []


@pytest.mark.parametrize("version", ["2025-11-25", "2026-07-28"])
async def test_a_server_of_the_sdk_in_either_era(version, tmp_path, appears):
    shop = SHOP if version < "2026" else scripted("stateless", SDK)
    async with cellkeep.AsyncExecutor(tools_file=listing(shop=shop)) as executor:
        result = await executor.run("""
import asyncio, inspect, numpy
print(tools.shop.facts()["version"], inspect.signature(tools.shop.search))
items = tools.shop.search("pen", limit=numpy.int64(3))
print(items, tools.shop.total(tuple(items * 2)))
print(tools.shop.picture()[0], tools.shop.picture()[1]["data"])
print(sorted(await asyncio.gather(*(tools.shop.meet.aio() for _ in range(3)))))
try:
    tools.shop.refuse()
except RuntimeError as error:
    print(type(error).__name__, "out of stock" in str(error))
""")
        assert result.output.splitlines() == [
            f"{version} {SEARCH}".replace('= "new"', "= 'new'"),
            "[{'name': 'pen new', 'price': 3.0}] 6.0",
            "a dot iVBORw==",
            "[0, 1, 2]",
            "ToolError True",
        ]
        assert [(call.name, call.status) for call in result.tool_calls[-2:]] == [
            ("tools.shop.meet", "ok"),
            ("tools.shop.refuse", "error"),
        ]

        await executor.run("pid = tools.shop.facts()['pid']")
        waiting = asyncio.create_task(executor.run(f"tools.shop.wait({str(tmp_path)!r})"))
        await appears("waiting")
        executor.cancel()
        assert (await waiting).status == "cancelled"
        await appears("cancelled")
        assert (await executor.run("tools.shop.facts()['pid'] == pid")).output == "True\n"


def test_pages_odd_names_and_odd_values():
    file = listing(**{"my-server": scripted("plain", disabledTools=["hidden"])})
    with cellkeep.Executor(tools_file=file, tools={"own": lambda: 1}, kernel="python3") as executor:
        executor.run("s = tools.my_server")
        echo, *others = executor.describe()["tools"]
        assert echo["signature"] == "(from_, max_count: int = ..., **more)"
        assert len(others) == 8
        assert value(executor, "s.get_x(), s.get_x_2(), s.import_(), own()") == (
            ("get-x", "get_x", "import", 1)
        )
        odd = {"$cellkeep": "bytes", "big": 2**70, "real": 0.1, "text": "\0é"}
        assert value(executor, f"s.echo({odd!r}, 2, other={{1: None}})") == (
            {"from": odd, "max-count": 2, "other": {"1": None}}
        )
        assert "hidden" in failure(executor, "s.hidden()")
        assert failure(executor, "s.wrong()") == "ToolError: that is wrong"
        assert failure(executor, "s.echo([b'x'])").endswith("has no value of type bytes")
        assert failure(executor, "s.echo(float('nan'))").endswith("has no nan")
        executor.run("s.grow()")
        wait_until(lambda: executor.run("tools.my_server.grown()").ok)


@pytest.mark.parametrize("mode", ["empty-is-next", "empty-is-first", "empty-is-refused"])
def test_an_empty_cursor_loses_no_tool_and_repeats_none(mode):
    with cellkeep.Executor(tools_file=listing(s=scripted(mode))) as executor:
        assert len(executor.describe()["tools"]) == 10


def test_a_stateless_server_tells_of_new_tools_and_is_asked_again():
    with cellkeep.Executor(tools_file=listing(shop=scripted("stateless", SDK))) as executor:
        assert value(executor, "tools.shop.count_to(3)") == 3
        assert failure(executor, "tools.shop.confirm()").startswith("ToolError")
        assert executor.run("tools.shop.count_to(-1)", timeout=0.5).status == "timeout"
        assert value(executor, "tools.shop.grow()") is None
        wait_until(lambda: executor.run("tools.shop.grown()").ok)


def test_names_in_any_script_are_kept():
    file = listing(**{name: scripted("foreign") for name in ("天气", "погода", "🌧")})
    with cellkeep.Executor(tools_file=file, tools={"größe": lambda: 1}) as executor:
        assert value(executor, "tools.天气.查询_天气(), größe()") == ("查询-天气", 1)
        assert value(executor, f"tools._.{'長' * 24}()") == "長" * 40
        assert value(executor, "tools.погода.echo(城市='北京', file_No=1)") == (
            {"城市": "北京", "\ufb01le №": 1}
        )


@pytest.mark.parametrize(
    "keys",
    [
        ["mcp", "servers"],
        ["mcp.servers"],
        ["settings", "mcp", "servers"],
        ["customizations", "vscode", "mcp", "servers"],
    ],
)
def test_servers_among_an_editors_settings(keys):
    content = {"s": scripted("plain")}
    for key in reversed(keys):
        content = {"editor.fontSize": 12, key: content}
    Path("settings.json").write_text(json.dumps(content))
    with cellkeep.Executor(tools_file="settings.json") as executor:
        assert value(executor, "tools.s.get_x()") == "get-x"


ENV_FILE = r"""# Keys
A=plain
export B = two words # why

C="line\nnext \"q\" # kept" # why
D='\n$A'
E=pass#word=
F=
G=from the file
"""


def test_a_server_alone_gets_the_variables_of_its_env_file():
    Path(".env").write_text("\ufeff" + ENV_FILE, newline="\r\n")
    shop = SHOP | {"envFile": "${workspaceFolder}/.env", "env": {"G": "named"}}
    with cellkeep.Executor(tools_file=listing(shop=shop)) as executor:
        assert executor.run("import os; 'A' in os.environ").output == "False\n"
        assert value(executor, "tools.shop.variables(list('ABCDEFG'))") == (
            ["plain", "two words", 'line\nnext "q" # kept', r"\n$A", "pass#word=", "", "named"]
        )


@pytest.mark.parametrize("line", ["hunter2", "K='hunter2", "K='a' hunter2", "=hunter2"])
def test_a_bad_env_file_is_refused_without_its_secrets(line):
    Path(".env").write_text(f"A=1\n{line}\n")
    with pytest.raises(cellkeep.InvalidError, match="env: line 2 is not NAME=value") as refusal:
        cellkeep.Executor(tools_file=listing(s=scripted("plain", envFile=".env")))
    assert "hunter" not in str(refusal.value)


def test_an_env_file_that_a_closed_place_would_show_is_refused():
    Path("work").mkdir()
    Path("work/keys").write_text("A=1")
    file = listing(s=scripted("plain", envFile="work/keys"))
    with pytest.raises(cellkeep.InvalidError, match=r"could read the secrets .*work/keys"):
        cellkeep.Executor(tools_file=file, sandbox=True, work_dir="work")


def test_a_server_that_dies_or_floods_is_started_again():
    with cellkeep.Executor(tools_file=listing(s=scripted("plain"))) as executor:
        assert failure(executor, "x = 1; tools.s.die()") == (
            "ConnectionError: the server 's' ended; it is started again for the next call"
        )
        assert "over 32 MiB" in failure(executor, "tools.s.flood()")
        assert executor.run("tools.s.chatter()", timeout=1).status == "timeout"
        for process in servers_below(os.getpid()):
            process.kill()
        wait_until(lambda: not servers_below(os.getpid()))
        assert value(executor, "x, tools.s.get_x()") == (1, "get-x")


async def test_a_server_that_hangs_is_replaced(tmp_path, appears):
    async with cellkeep.AsyncExecutor(tools_file=listing(shop=SHOP)) as executor:
        code = f"pid = tools.shop.facts()['pid']; tools.shop.freeze({str(tmp_path)!r})"
        frozen = asyncio.create_task(executor.run(code))
        await appears("waiting")
        executor.cancel()
        await frozen
        assert (await executor.run("tools.shop.facts()['pid'] == pid")).output == "False\n"
        assert not psutil.pid_exists(await executor.get("pid"))


@pytest.mark.parametrize(
    ("server", "words"),
    [
        (scripted("broken"), "'s' of --tools ended\nno database"),
        (scripted("endless"), "lists over 1024"),
        ({"command": "no-such-program"}, "cannot run no-such-program: No such file"),
        (scripted("plain", cwd="missing"), "cannot enter .*/missing"),
    ],
)
def test_a_server_that_cannot_start_fails_the_start(server, words):
    executor = cellkeep.Executor(tools_file=listing(good=scripted("plain"), s=server))
    with pytest.raises(cellkeep.UnavailableError, match=words):
        executor.start()


def test_mcp_ends_if_a_server_never_answers(cellkeep):
    words = [
        cellkeep,
        "mcp",
        "--unsafe-run-on-host",
        "--start-timeout=0.5",
        "--tools",
        listing(s=scripted("silent")),
    ]
    done = subprocess.run(words, input="", capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 126
    assert "'s' of --tools did not answer in 0.5 s" in done.stderr


def test_a_server_with_a_url_is_told_of_in_the_first_result():
    file = listing(far={"url": "http://127.0.0.1:9/?key=hunter2"}, s=scripted("plain", timeout=5))
    with cellkeep.Executor(tools_file=file) as executor:
        first = executor.run("1").output
        assert "'far' of --tools is left out" in first and '"timeout"' in first
        assert "hunter2" not in first and executor.run("1").output == "1\n"


def test_tools_outlast_crashes_restarts_forks_and_stops():
    options = {"tools_file": listing(s=scripted("plain"))}
    with cellkeep.Pool(1, **options) as pool, pool.take() as executor:
        Path("mcp.json").write_text("changed since")
        executor.run("import os; os.abort()")
        assert value(executor, "tools.s.get_x()") == "get-x"
        executor.restart()
        with executor.fork() as fork:
            executor.stop()
            assert value(fork, "tools.s.get_x()") == "get-x"
        executor.start()
        assert value(executor, "tools.s.get_x()") == "get-x"


def test_approve_sees_the_calls_to_servers():
    seen = []

    def approve(name, arguments):
        seen.append((name, arguments))
        return name != "tools.s.die"

    with cellkeep.Executor(tools_file=listing(s=scripted("plain")), approve=approve) as executor:
        assert value(executor, "tools.s.echo(1)") == {"from": 1}
        assert failure(executor, "tools.s.die()").startswith("PermissionError")
    assert seen == [("tools.s.echo", {"from_": 1}), ("tools.s.die", {})]


SEARCH_FOR_SECRET = """
import glob, os
def read(path):
    try:
        return open(path, "rb").read()
    except OSError:
        return b""
paths = glob.glob("/proc/*/environ") + glob.glob("/proc/*/cmdline") + [FILE]
facts = tools.shop.facts()
print(facts["token"], repr(facts["other"]), [p for p in paths if b"_TOKEN" in read(p)])
"""


@pytest.mark.parametrize("place", ["sandbox", "docker"])
def test_secrets_stay_out_of_a_closed_place(place, request, monkeypatch):
    image = {"image": request.getfixturevalue("docker_image")} if place == "docker" else {}
    monkeypatch.setenv("GIVEN_TOKEN", "0123456789")
    monkeypatch.setenv("OTHER_TOKEN", "not for the server")
    monkeypatch.delenv("PYTHONPATH")
    options = {"tools_file": listing(shop=SHOP), place: True, **image}
    with cellkeep.Executor(**options) as executor:
        executor.set("FILE", str(options["tools_file"]))
        assert executor.run(SEARCH_FOR_SECRET).output == "10 '' []\n"
    with pytest.raises(cellkeep.InvalidError, match="could read the secrets"):
        cellkeep.Executor(**options, work_dir=".")


def test_nothing_is_left_after_sigkill(cellkeep):
    file = listing(shop=SHOP, s=scripted("stubborn"))
    code = "print(tools.shop.start_daemon()); open('began', 'w').close()\n"
    code += "import time; time.sleep(600)"
    words = [cellkeep, "run", "--python", sys.executable, "--tools", file, "-c", code]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as command:
        try:
            wait_until(Path("began").exists)
            below = psutil.Process(command.pid).children(recursive=True)
            assert "sleep" in [each.name() for each in below]
        finally:
            command.kill()
    wait_until(lambda: not any(map(is_alive, below)), lambda: list(filter(is_alive, below)))


async def test_mcp_tells_the_model_the_signatures(cellkeep):
    words = [
        "mcp",
        "--unsafe-run-on-host",
        "--python",
        sys.executable,
        "--tools",
        str(listing(shop=SHOP)),
    ]
    async with Client(StdioServerParameters(command=str(cellkeep), args=words)) as client:
        execute = (await client.list_tools()).tools[0]
        assert len(execute.description) <= 1024
        description = (
            execute.description + execute.input_schema["properties"]["code"]["description"]
        )
        assert f"\ntools.shop.search{SEARCH}  # Find items.\n" in description
        answer = await client.call_tool("execute", {"code": "tools.shop.search('a')[0]['name']"})
        assert "'a new'" in answer.content[0].text


def test_a_file_as_an_editor_saves_it_in_a_named_session(cellkeep, tmp_path, monkeypatch):
    monkeypatch.setenv("CELLKEEP_SESSION_DIR", str(tmp_path / "sessions"))
    monkeypatch.setenv("PROGRAM", sys.executable)
    (tmp_path / "project/.vscode").mkdir(parents=True)
    (tmp_path / "project/server.py").symlink_to(SCRIPTED)
    text = """\ufeff{ // Mine
        "servers": {
            "s": {"type": "stdio", "command": "${env:PROGRAM}", "env": {"PORT": 80, "NO": null},
                  "args": [".//server.py", "${workspaceFolder}", /* "x", */],},
            "far": {"type": "http", "url": "${input:address}"},
            "off": {"command": "${NOT_SET}", "disabled": true},
        },
    }"""
    (tmp_path / "project/.vscode/mcp.json").write_text(text, newline="\r\n")

    def run(*words):
        return subprocess.run([cellkeep, *words], capture_output=True, text=True, check=True)

    flags = ["--python", sys.executable, "--tools", "project/.vscode/mcp.json"]
    started = run("session", "start", "s", *flags)
    try:
        assert "'far' of --tools is left out" in started.stderr
        assert run("run", "--session", "s", "-c", "tools.s.get_x()").stdout.startswith("'get-x'\n")
    finally:
        run("session", "stop", "s")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"mcpServers": {"a": {"command": "x",\n"env": {"K": hunter2}}}}', "not JSON: line 2"),
        ('{"mcpServers": {}}'.encode("utf-16"), "not UTF-8"),
        (b'{"theme": "dark"}', 'no object "mcpServers"'),
        (b'{"mcpServers": {"a": {"cmd": "x"}}}', "'a': it has no \"command\""),
        (b'{"a": {"command": "x", "args": "-y"}}', '"args" must be a list'),
        (b'{"a": {"command": "x", "args": [[]]}}', '"args" must hold text'),
        (b'{"a": {"command": "x", "envFile": "absent"}}', "'a': cannot read .*/absent"),
        (b'{"a": {"command": "${NOT_SET}"}}', "NOT_SET is not set"),
        (b'{"a": {"command": "${input:key}"}}', "asks for a prompt"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(content, words):
    Path("mcp.json").write_bytes(content)
    with pytest.raises(cellkeep.InvalidError, match=words) as refusal:
        cellkeep.Executor(tools_file="mcp.json")
    assert "hunter" not in str(refusal.value)
