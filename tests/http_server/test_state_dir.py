from serving import text_of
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
