"""cellkeep's own line in an answer: new sessions, and files that will not last."""

import subprocess

from suites import PYTHON

from .client import HANDSHAKES, Client, facts_of, text_of, until_file


def shell(client, code, **arguments):
    return text_of(client.call("execute", code=code, language="sh", **arguments))


def test_a_new_session_is_told_once(serve):
    client = serve("--executor", "command")
    assert shell(client, "echo a", session="work") == (
        "a\n[cellkeep: began the new session 'work']"
    )
    assert shell(client, "echo a", session="work") == "a\n"
    assert shell(client, "exit 3", session="wrok") == (
        "[cellkeep: began the new session 'wrok' (also open: 'work'); failed with exit code 3]"
    )
    client.begin("close_session", session="work")
    assert "began the new session 'work'" in shell(client, "true", session="work")


def test_only_a_model_without_a_handshake_is_asked_to_name_its_session(serve):
    def words_of(client):
        execute = client.ask("tools/list")["tools"][0]
        session = execute["inputSchema"]["properties"]["session"]
        return execute["description"], session.get("description", ""), shell(client, "true")

    asked = ["Choose a session name", "Always give it", "name a session of your own"]
    stateless, shaken = serve("--executor", "command"), serve("--executor", "command")
    shaken.initialize(HANDSHAKES[0])
    single = serve("--executor", "command", "--max-sessions", "1")
    for client in (stateless, shaken, single):
        found = [part in text for part, text in zip(asked, words_of(client), strict=True)]
        assert found == [client is stateless] * 3


def test_all_remarks_share_one_line(serve):
    client = serve()
    number = client.begin("execute", code=until_file("never"), session="s")
    client.wait_for_file()
    client.cancel(number)
    code = "print('hi'); open('a\\nb', 'w'); display({'image/png': '!'}, raw=True); 1 / 0"
    text = client.fail("execute", code=code, session="s", atomic=True)
    assert text.startswith("hi\n")
    line = text.splitlines()[-1]
    assert line.startswith("[cellkeep: began the new session 's'. Before this call, a cancelled")
    assert line.endswith("; wrote a b]")
    for part in ("with exit code 1", "Variables are restored", "1 of the images left out"):
        assert text.count(part) == line.count(part) == 1


def test_files_in_a_temporary_work_directory_do_not_go_in_silence(cellkeep, tmp_path):
    flags = ["--python", PYTHON, "--executor", "command", "--temporary-work-dir"]
    client = Client([cellkeep, "mcp", *flags], tmp_path, stderr=subprocess.PIPE)
    assert "temporary" in client.ask("tools/list")["tools"][0]["description"]
    assert "temporary" not in shell(client, "true")
    assert "--work-dir" in shell(client, "touch a")
    assert shell(client, "touch b") == "[cellkeep: ran to its end, with no output; wrote b]"
    assert "--work-dir" in client.succeed("export_notebook", path="c.ipynb")
    shell(client, "touch d", session="other")
    assert "with a, b, c.ipynb; --work-dir" in client.succeed("close_session")
    assert client.close() == 0
    with client.process.stderr as log:
        [line] = log.read().decode().splitlines()
    assert line.startswith("cellkeep: session 'other': discarding") and "with d;" in line


def test_the_note_tells_what_a_step_changed(serve):
    client = serve()
    client.run("import numpy; rows = numpy.zeros(5)")
    result = client.call("execute", code="rows = rows[1:]; names = []; print('hi')")
    assert text_of(result) == "hi\n[cellkeep: step 2; rows length 5→4; +names (list of 0)]"
    assert [each["change"] for each in facts_of(result)["changes"]] == ["changed", "added"]
    assert client.run("rows[0] = 1") == "[cellkeep: ran to its end, with no output]"
