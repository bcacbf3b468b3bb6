from serving import TOKENS, text_of
from suites import wait_until


def test_each_owner_resumes_their_own_after_idling_and_after_a_stop(serve, tmp_path):
    flags = ("--state-dir", str(tmp_path))
    first = serve(*flags, "--idle-timeout", "1")
    first.alice.run("x = 'hers'; open('f', 'w').write('file')", session="work")
    wait_until((tmp_path / "alice/work.cellkeep").exists)
    assert first.bob.fail("variables", session="work").endswith("Open now: none")
    assert first.alice.request("GET", "/sessions/work/files/f").text == "file"
    first.bob.run("x = 'his'", session="work")
    first.stop()

    second = serve(*flags)
    for caller, value in ((second.alice, "'hers'"), (second.bob, "'his'")):
        said = text_of(caller.call("execute", code="x", session="work"))
        assert said.startswith(value) and "resumed the saved session 'work'" in said.lower()


def test_by_default_sessions_are_saved_apart_for_each_tokens_file(serve, tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).write_text(f"alice {TOKENS['alice']}\n")
    first = serve("--sandbox", f"--tokens={tmp_path}/one")
    first.alice.run("x = 42; open('f', 'w').write('file')")
    first.stop()
    other = serve("--sandbox", f"--tokens={tmp_path}/two")
    assert "NameError" in other.alice.fail("execute", code="x")
    again = serve("--sandbox", f"--tokens={tmp_path}/one")
    assert again.alice.run("x, open('f').read()").startswith("(42, 'file')")
