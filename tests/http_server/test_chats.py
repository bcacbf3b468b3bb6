"""With --session-header, chats that share a token have nothing in common but its limits."""

import shutil
import stat
from pathlib import Path

from serving import HANDSHAKE, finish, text_of
from suites import PYTHON

from .gate import Gate

HEADER = "--session-header=X-Chat"
RELEASED = Path(__file__).parents[1] / "python" / "saved_v1.cellkeep"


def chat(server, name, owner="alice"):
    return server.caller(owner, HANDSHAKE, {"X-Chat": name} if name else {})


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_open_webuis_temporary_chats_are_kept_apart(serve):
    server = serve(HEADER, "--work-dir=work")
    names = ["local:Xq3_vT-9aBcDeFgHAAAB", "local:Xq3_vT-9aBcDeFgHAAAb"]
    for name in names:
        assert chat(server, name).run("import os; os.listdir()") == "[]"
        chat(server, name).run(f"name = {name!r}; open('made', 'w').close()")
    assert [chat(server, name).run("print(name)") for name in names] == names


def test_names_lead_only_to_the_chats_own_sessions(serve):
    server = serve(HEADER, "--max-sessions=3")
    one, two, none = (chat(server, name) for name in ("one", "two", None))
    one.run("x = 1; open('f', 'w').close()", session="analysis")
    assert one.request("GET", "/sessions/analysis/files/f").status == 200
    for other in (two, none, chat(server, "one", "bob")):
        assert other.request("GET", "/sessions/analysis/files/f").status == 404
        for tool in ("variables", "list_files", "restart", "close_session", "wait", "interrupt"):
            assert other.fail(tool, session="analysis").endswith("Open now: none")
    said = two.fail("execute", code="x", session="analysis")
    assert "NameError" in said and "also open" not in said
    assert "(also open: 'analysis')" in text_of(one.call("execute", code="y = 1"))
    server.await_log(owner="alice", chat="one", session="default")
    for name in ("one", "default"):
        assert "other chats have them all" in none.fail("execute", code="y", session=name)
    assert two.fail("execute", code="1", session="more").endswith("one that is open: 'analysis'")
    assert one.run("x", session="analysis") == "1"

    def is_asked_for_a_name(caller):
        return "Choose a session name" in caller.post(caller.message("tools/list")).text

    assert (is_asked_for_a_name(one), is_asked_for_a_name(none)) == (False, True)
    assert one.post(one.message("ping"), {"X-Chat": "x" * 65}).status == 400


def test_a_cancel_stays_in_its_chat(serve, tmp_path):
    server, gate = serve(HEADER), Gate(tmp_path)
    running = chat(server, "one").begin_call("execute", code=gate.code + "42", session="analysis")
    gate.await_block()
    for other in ("two", None):
        chat(server, other).cancel(1)
    gate.open()
    assert text_of(finish(running).json()["result"]).startswith("42")


def test_each_chat_has_private_folders_whatever_its_id(serve, tmp_path):
    work, shown = tmp_path / "work", tmp_path / "shown"
    for owner, mode in (("alice", 0o755), ("bob", 0o750)):
        (work / owner).mkdir(parents=True)
        (work / owner).chmod(mode)
    (work / "alice/earlier").write_text("kept")
    flags = ["--sandbox", "--python", PYTHON, "--pool=1", "--max-output=1k"]
    server = serve(HEADER, *flags, f"--work-dir={work}", f"--output-dir={shown}")
    ids = ["one", "ONE", "..", "../../bob", ".", ("\u00e9" * 64).encode()]
    for number, name in enumerate(ids):
        assert chat(server, name).run("ls; ls .. | wc -l", language="sh") == "1"
        put = chat(server, name).request("PUT", f"/sessions/default/files/{number}", b"")
        assert put.status == 200
    assert chat(server, "one").run("ls", language="sh", session="second") == "0"
    chat(server, "one").run("seq 9999", language="sh")
    assert [path.parent for path in shown.rglob("*.txt")] == [shown / "alice+chats/one"]
    assert chat(server, None).run("ls; cat earlier", language="sh") == "earlier\nkept"

    of_chats = [*work.glob("alice+chats/*"), *shown.glob("alice+chats/*")]
    assert len(of_chats) == 2 * len(ids)
    made = [work / "alice", work / "alice+chats", work / "bob", *shown.iterdir(), *of_chats]
    assert {mode_of(folder) for folder in made} == {0o700}


def test_saved_sessions_stay_with_their_chat(serve, tmp_path):
    flags = (HEADER, f"--state-dir={tmp_path}")
    first = serve(*flags)
    chat(first, "one").run("x = 'of one'", session="two")
    chat(first, None).run("x = 'of none'", session="two")
    first.stop()
    second = serve(*flags)
    assert chat(second, "two").fail("variables", session="two").endswith("Open now: none")
    assert "NameError" in chat(second, "two").fail("execute", code="x")
    for name, value in (("one", "'of one'"), (None, "'of none'")):
        assert chat(second, name).run("x", session="two") == value


def test_what_the_first_release_saved_is_still_reached(serve, tmp_path):
    (tmp_path / "alice").mkdir()
    for name in ("Chat 1", "analysis"):
        shutil.copy(RELEASED, tmp_path / f"alice/{name}.cellkeep")
    server = serve(HEADER, f"--state-dir={tmp_path}")
    assert chat(server, "other").fail("variables", session="analysis").endswith("Open now: none")
    for name, session in (("Chat 1", "default"), (None, "analysis")):
        said = text_of(chat(server, name).call("execute", code="1", session=session))
        assert f"resumed the saved session '{session}'" in said.lower()
