"""The page's requests, without a browser."""

import http.client
import json
from urllib.parse import urlsplit

from serving import Server, finish, text_of
from suites import PATIENCE, PYTHON, wait_until


def post(address, action, headers=None, **arguments):
    url = urlsplit(address)
    usual = {
        "Authorization": f"Bearer {url.fragment.removeprefix('token=')}",
        "Cellkeep-Arguments": json.dumps(arguments),
    }
    connection = http.client.HTTPConnection(url.netloc, timeout=PATIENCE)
    connection.request("POST", action, b"", usual | (headers or {}))
    return finish(connection)


def test_it_needs_the_token_and_its_own_origin(watch):
    own = f"http://{urlsplit(watch).netloc}"
    assert own.startswith("http://127.0.0.1:")
    assert post(watch, "/watch/api/sessions", {"Origin": own}).json() == []
    for headers, status in [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer " + "0" * 48}, 401),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://other.example", "Host": "other.example"}, 421),
        ({"Cellkeep-Arguments": "["}, 400),
    ]:
        response = post(watch, "/watch/api/sessions", headers)
        assert response.status == status, headers
        assert "Access-Control-Allow-Origin" not in response.headers
    assert post(watch, "/mcp").status == 404
    assert post(watch, "/watch/api/look", session="../absent").status == 410


def test_a_model_that_is_held_too_long_hears_why(watch, serve):
    model = serve("--hold-timeout=0.2")
    model.run("x = 1")
    assert post(watch, "/watch/api/hold", session="mcp-default", on=True).json() == {"hold": True}
    text = model.fail("execute", code="x = 2")
    assert "is holding its next block, so this one has not run" in text
    assert "x" in model.succeed("variables")
    post(watch, "/watch/api/hold", session="mcp-default", on=False)
    assert model.run("print(x)") == "1\n"


def test_only_the_block_that_the_person_saw_is_let_go(watch, serve):
    def ask(action, **arguments):
        return post(watch, f"/watch/api/{action}", session="mcp-default", **arguments).json()

    def hold(code):
        call = model.begin("execute", code=code)
        wait_until(lambda: (ask("look")["held"] or {}).get("code") == code)
        return call, ask("look")["held"]["number"]

    model = serve("--hold-timeout=0")
    model.run("x = 1")
    ask("hold", on=True)
    withdrawn, seen = hold("x = 2")
    model.cancel(withdrawn)
    call, number = hold("print(x)")
    assert ask("hold", let_go=seen) == {"let_go": False}
    assert ask("hold", let_go=number) == {"let_go": True}
    assert text_of(model.result(call)).startswith("1\n")


def test_a_look_begins_again_with_a_session_of_the_same_name(watch, serve):
    model = serve()
    model.run("'first'")
    old = post(watch, "/watch/api/look", session="mcp-default").json()
    seen = {"session": "mcp-default", "epoch": old["epoch"], "entries": len(old["entries"])}
    assert post(watch, "/watch/api/look", **seen).json()["entries"] == []
    for number in (-1, 1, 2**40):
        assert post(watch, "/watch/api/entry", **seen, number=number).status == 400
    model.succeed("close_session")
    model.run("'second'")
    new = post(watch, "/watch/api/look", **seen).json()
    assert [entry["text"] for entry in new["entries"]] == ["'second'"]


def test_on_a_server_each_owner_sees_only_their_own(cellkeep, tmp_path):
    flags = ["--unsafe-run-on-host", "--python", PYTHON, "--session-header=X-Chat"]
    server = Server(cellkeep, tmp_path, [*flags, "--max-download-size=10"])

    def ask(caller, action, body=b"", **arguments):
        headers = {"Cellkeep-Arguments": json.dumps(arguments)}
        return caller.request("POST", f"/watch/api/{action}", body, headers)

    try:
        alice, bob = server.alice, server.bob
        chat = server.caller("alice", headers={"X-Chat": "one"})
        alice.run("x = 1; open('big', 'w').write('a' * 11)")
        chat.run("x = 2")
        ids = [each["id"] for each in ask(alice, "sessions").json()]
        assert ids == ["/default", "one/default"]
        assert ask(bob, "sessions").json() == []
        assert len(ask(chat, "sessions").json()) == 1
        for name in [*ids, "alice/default", "../alice/default", "default"]:
            assert ask(bob, "look", session=name).status == 410
        assert ask(alice, "download", session=ids[0], path="big").status == 403
        assert ask(alice, "run", b"x += 10", session=ids[1]).json()["status"] == "ok"
        text = text_of(chat.call("execute", code="print(x)"))
        assert text.startswith("12\n")
        assert 'ran step 2, "x += 10"' in text
        assert ask(alice, "fork", b"copy", session=ids[0]).status == 200
        assert alice.run("print(x)", session="copy") == "1"
    finally:
        server.stop()
