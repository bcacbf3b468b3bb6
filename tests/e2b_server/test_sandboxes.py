"""A sandbox's life, templates, owners and limits."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from e2b import (
    AuthenticationException,
    BuildException,
    RateLimitException,
    SandboxException,
    SandboxNotFoundException,
    SandboxQuery,
    SandboxState,
    Template,
)
from e2b_code_interpreter import Sandbox
from serving import TOKENS
from suites import PATIENCE, PYTHON, wait_until

SET_UP = "import os; numbers = (n for n in range(9)); next(numbers); open('made', 'w').close()"
LOOK = "print(next(numbers), os.getenv('A'), *sorted(set(os.listdir()) - {'.cache', '.ipython'}))"


def look(sandbox):
    execution = sandbox.run_code(LOOK)
    assert (execution.error, execution.logs.stderr) == (None, [])
    return "".join(execution.logs.stdout).strip()


def listed(**query):
    pages, ids = Sandbox.list(SandboxQuery(**query), limit=1), []
    while pages.has_next:
        ids += [each.sandbox_id for each in pages.next_items()]
    return ids


def test_a_sandbox_is_found_described_and_killed(server):
    mark = {"a b&=%": "c+d/\u00e9"}
    first = Sandbox.create(timeout=600, metadata=mark | {"n": "1"}, idempotency_key="k")
    assert Sandbox.create(idempotency_key="k").sandbox_id == first.sandbox_id
    second = Sandbox.create("base", metadata=mark)
    assert listed(metadata=mark) == [second.sandbox_id, first.sandbox_id]
    assert listed(metadata={"n": "1"}) == [first.sandbox_id]
    assert listed(started_after=second.get_info().started_at) == [second.sandbox_id]
    assert listed(state=[SandboxState.PAUSED]) == []

    first.run_code("x = 1")
    assert Sandbox.connect(first.sandbox_id, timeout=10).run_code("x").text == "1"
    info = first.get_info()
    assert (info.template_id, info.metadata["n"]) == ("code-interpreter-v1", "1")
    assert info.end_at - info.started_at >= timedelta(seconds=600)

    assert (first.is_running(), first.kill(), first.kill()) == (True, True, False)
    assert not first.is_running()
    with pytest.raises(SandboxNotFoundException):
        Sandbox.connect(first.sandbox_id)
    second.set_timeout(1)
    wait_until(lambda: not second.is_running())
    server.await_use("sessions", 0)
    wait_until(lambda: not any(server.temporary.iterdir()))


def test_a_pause_keeps_memory_files_and_contexts(server):
    sandbox = Sandbox.create(envs={"A": "b"})
    sandbox.run_code(SET_UP)
    context = sandbox.create_code_context()
    sandbox.run_code("y = 2", context=context)
    sandbox.files.write("put", "")
    assert (sandbox.pause(), sandbox.pause(), sandbox.is_running()) == (True, False, False)
    assert listed(state=[SandboxState.PAUSED]) == [sandbox.sandbox_id]
    server.await_use("sessions", 0)
    with pytest.raises(SandboxException, match="paused"):
        sandbox.run_code("1")
    sandbox.connect()
    assert look(sandbox) == "1 b made put"
    sandbox.files.remove("put")
    assert sandbox.run_code("y", context=context).text == "2"
    assert look(sandbox) == "2 b made"
    sandbox.kill()


def test_a_timeout_can_pause_and_a_request_resume(server):
    with Sandbox.create(lifecycle={"on_timeout": "pause", "auto_resume": True}) as sandbox:
        sandbox.run_code(SET_UP)
        sandbox.set_timeout(0)
        wait_until(lambda: sandbox.get_info().state == SandboxState.PAUSED)
        assert look(sandbox) == "1 None made"


def test_a_snapshot_is_a_template_that_outlasts_its_sandbox(server):
    with Sandbox.create(envs={"A": "b"}) as source:
        source.run_code(SET_UP)
        snapshot = source.create_snapshot("ready")
        assert look(source) == "1 b made"
        assert source.list_snapshots().next_items() == [snapshot]
    with (
        Sandbox.create(snapshot.snapshot_id) as one,
        Sandbox.create("ready", envs={"A": "c"}) as two,
    ):
        one.files.write("own", "")
        assert (look(one), look(two)) == ("1 b made own", "1 c made")
    with pytest.raises(SandboxException, match="not found"):
        Sandbox.create("ready", api_key=TOKENS["bob"])
    assert (Sandbox.delete_snapshot("ready"), Sandbox.delete_snapshot("ready")) == (True, False)


def check_forks():
    with Sandbox.create(envs={"A": "b"}) as source:
        source.run_code(SET_UP)
        one, two = source.fork(count=2)
        one.files.write("own", "")
        source.commands.run("touch later")
        assert look(source) == "1 b later made"
    with one, two:
        assert (look(one), look(two)) == ("1 b made own", "1 b made")
        assert two.commands.run("echo $PWD $A *").stdout == "/home/user b made\n"
        assert one.run_code("!ls own", context=one.create_code_context()).logs.stdout
        one.pause()
        assert look(one.connect()) == "2 b made own"


def test_forks_have_memory_and_files_of_their_own(server):
    check_forks()


@pytest.mark.slow
def test_all_of_it_works_in_a_container(serve, docker_image):
    serve("--docker", "--image", docker_image)
    check_forks()


def test_on_the_bare_host_the_work_directory_stands_for_the_home(serve):
    serve("--unsafe-run-on-host", "--pool=1")
    with Sandbox.create() as sandbox:
        sandbox.files.write("/home/user/a/b", "text")
        assert sandbox.run_code("open('a/b').read()").text == "text"
        assert sandbox.commands.run("cat b", cwd="/home/user/a").stdout == "text"
        assert sandbox.files.list("a")[0].path == "/home/user/a/b"
    with pytest.raises(SandboxException, match="not supported on the bare host"):
        Sandbox.create(allow_internet_access=False)


def test_sandboxes_outlast_the_server(serve, tmp_path):
    first = serve(f"--state-dir={tmp_path}")
    running, paused = Sandbox.create(timeout=3600, envs={"A": "b"}), Sandbox.create()
    running.run_code(SET_UP)
    paused.run_code(SET_UP)
    paused.pause()
    first.stop()
    serve(f"--state-dir={tmp_path}", f"--listen=127.0.0.1:{first.port}")
    assert look(running) == "1 b made"
    assert listed(state=[SandboxState.PAUSED]) == [paused.sandbox_id]
    assert look(paused.connect()) == "1 None made"
    assert running.kill()
    assert paused.kill()
    assert [path for path in tmp_path.rglob("*") if "e2b" in str(path.relative_to(tmp_path))] == []


def test_a_file_that_no_block_has_seen_outlasts_a_kill_of_the_server(serve, tmp_path):
    first = serve(f"--state-dir={tmp_path}")
    sandbox = Sandbox.create(timeout=3600)
    sandbox.files.write("put", "kept")
    wait_until(lambda: any(tmp_path.rglob("*.autosave")))
    first.process.kill()
    first.process.wait()
    first.stop = lambda: wait_until(lambda: not any(first.temporary.iterdir()))
    serve(f"--state-dir={tmp_path}", f"--listen=127.0.0.1:{first.port}")
    assert sandbox.files.read("put") == "kept"
    sandbox.kill()


def test_a_pause_that_cannot_be_saved_loses_nothing(serve, tmp_path):
    serve(f"--state-dir={tmp_path}", "--state-quota=10k")
    with Sandbox.create() as sandbox:
        sandbox.run_code(SET_UP)
        with pytest.raises(SandboxException, match="would lack 'numbers'"):
            sandbox.pause()
        assert look(sandbox) == "1 None made"


def test_templates_are_sets_of_options(serve, tmp_path):
    options = {"preload": "x = 5", "env": ["A=b"], "memory": "900m", "timeout": 1}
    (tmp_path / "templates").write_text("\ufeff" + json.dumps({"mine": options}))
    serve(f"--templates={tmp_path}/templates", "--pool=1")
    with Sandbox.create("mine") as sandbox:
        assert sandbox.run_code("import os; [x, os.environ['A']]").results[0].json == [5, "b"]
        assert sandbox.get_info().memory_mb == 900
        assert sandbox.run_code("while True: pass").error.name == "TimeoutError"
    with pytest.raises(SandboxException, match="template 'other' not found"):
        Sandbox.create("other")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{"a": {"allow-write": "/srv"}}', "cannot set 'allow-write'"),
        (b'{"a": {"sandbox": false}}', "cannot set 'sandbox'"),
        (b'{"a": {"memry": "1g"}}', "in the template 'a': there is no option 'memry'"),
        (b'{"a": {"allow-read": "."}}', "could read"),
        (b'{"a": {},\n}', "line 2"),
        (b'{"a": {"env": "A=1",\n"env": "B=2"}}', "line 2: duplicate object key near '\"env\"'"),
        (b'{"a": {"preload": ["import os", "import re"]}}', "'preload' takes one text"),
        (b'{"a": {"preload": "x = 1\\u00002"}}', "holds a NUL"),
        (b'{"a": {"allow-host": false}}', "'allow-host' takes a text"),
        (b'["a"]', "must be like"),
        ('{"a": {}}'.encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_file_of_templates_stops_the_start(cellkeep, tmp_path, content, said):
    (tmp_path / "templates").write_bytes(content)
    (tmp_path / "tokens").write_text(f"alice {TOKENS['alice']}\n")
    flags = ["--tokens=tokens", "--templates=templates", "--listen=127.0.0.1:0", "--sandbox"]
    command = [cellkeep, "serve", *flags, "--python", PYTHON]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 2
    assert said in done.stderr


def test_what_is_not_offered_says_so(shared, server):
    for use in (
        lambda: Sandbox.create(network={"deny_out": ["0.0.0.0/0"]}),
        lambda: Sandbox.create(memory_mb=4096),
        lambda: shared.pause(mode="filesystem"),
        lambda: shared.update_network({"allow_internet_access": False}),
        shared.get_metrics,
        lambda: Template.build(Template().from_base_image(), "new"),
    ):
        with pytest.raises((SandboxException, BuildException), match="not supported by cellkeep"):
            use()
    assert shared.get_host(80).endswith(".public-urls-are-not-supported.invalid")
    signed = server.caller(None).request("GET", shared.download_url("a").removeprefix(server.url))
    assert (signed.status, "not supported" in signed.text) == (501, True)


def test_only_its_owner_finds_a_sandbox_and_only_its_token_enters(shared, server):
    bob = {"api_key": TOKENS["bob"]}
    assert Sandbox.list(**bob).next_items() == []
    assert not Sandbox.kill(shared.sandbox_id, **bob)
    with pytest.raises(SandboxNotFoundException):
        Sandbox.connect(shared.sandbox_id, **bob)
    with pytest.raises(AuthenticationException):
        Sandbox.create(api_key="e2b_" + "0" * 40)

    def status(token, sandbox_id=shared.sandbox_id):
        headers = {"E2b-Sandbox-Id": sandbox_id, "X-Access-Token": token}
        return server.caller(None).request("GET", "/health", headers=headers).status

    with Sandbox.create(secure=False) as other:
        own = other.traffic_access_token
        assert [status(token, other.sandbox_id) for token in (own, None, own[:-1])] == [
            204,
            401,
            401,
        ]
        assert [status(own), status(TOKENS["alice"]), status(own, "../x")] == [401, 401, 502]
        assert own not in json.dumps(server.log)
    assert server.alice.run("import os; print(os.getenv('LASTING'))") == "None"
    server.alice.call("close_session")


def test_the_log_has_each_call_and_none_of_its_content(shared, server):
    shared.run_code("'private code'")
    shared.files.write("private-path", "")
    for tool in ("e2b.create", "e2b.run_code", "e2b.files"):
        server.await_log(owner="alice", session=shared.sandbox_id, tool=tool, outcome="ok")
    assert "private" not in json.dumps(server.log)


def test_limits_hold_and_a_removed_owner_loses_all(serve):
    flags = [
        "--max-sessions=1",
        "--max-calls=2",
        "--max-upload-size=10k",
        "--max-download-size=10k",
    ]
    server = serve(*flags)
    sandbox = Sandbox.create()
    with pytest.raises(RateLimitException, match="--max-sessions"):
        Sandbox.create(retries=0)
    assert "limit on sessions" in server.alice.fail("execute", code="1")
    with pytest.raises(SandboxException, match="--max-upload-size"):
        sandbox.files.write("large", b"x" * 20_000)
    sandbox.commands.run("head -c 20000 /dev/zero > large")
    with pytest.raises(SandboxException, match="--max-download-size"):
        sandbox.files.read("large")
    server.await_use("calls", 0)
    handles = [sandbox.commands.run("sleep 600", background=True) for _ in range(2)]
    with pytest.raises(SandboxException, match="--max-calls"):
        sandbox.run_code("1")
    assert handles[0].kill()
    server.write_tokens({"bob": TOKENS["bob"]})
    server.reload()
    assert not sandbox.is_running()
    assert (server.in_use("sessions"), server.in_use("calls")) == (0, 0)


def test_clients_at_once_each_get_their_own_answers(shared):
    def visit(number):
        client = Sandbox.connect(shared.sandbox_id)
        client.files.write(f"crowd/{number}", str(number))
        code = f"import os; open('crowd/{number}').read() + os.environ['N']"
        return client.run_code(code, envs={"N": f" {number}"}).text

    with ThreadPoolExecutor(20) as crowd:
        assert list(crowd.map(visit, range(20))) == [f"{n} {n}" for n in range(20)]
