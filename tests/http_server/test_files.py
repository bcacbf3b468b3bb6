"""PUT and GET."""

import hashlib
import random
from urllib.parse import quote

import pytest
from serving import text_of

FILES = "/sessions/default/files/"


def test_a_file_goes_in_and_what_code_wrote_comes_out_as_a_download(server):
    alice, name = server.alice, 'in/é +%"\r\n.html'
    assert alice.request("PUT", FILES + quote(name), b"<script>").json() == {
        "path": name,
        "size": 8,
    }
    alice.run(f"open({name!r}, 'a').write('</script>')")
    response = alice.request("GET", FILES + quote(name))
    assert response.body == b"<script></script>"
    assert response.headers.get_content_disposition() == "attachment"
    assert response.headers["Content-Disposition"].endswith("UTF-8''" + quote(name[3:]))
    assert response.headers["Content-Type"] == "application/octet-stream"
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert response.headers["Content-Security-Policy"].startswith("sandbox")
    assert alice.request("HEAD", FILES + quote(name)).headers["Content-Length"] == "17"
    assert [each["path"] for each in alice.request("GET", FILES + "in/").json()["files"]] == [name]
    alice.request("PUT", FILES + quote(name), b"")
    assert alice.request("GET", FILES + quote(name)).body == b""


@pytest.mark.parametrize(
    "path", ["../tokens", "%2e%2e/tokens", "a%2f..%2f..%2fb", "/etc/hostname", "a%00b"]
)
def test_a_path_stays_inside(server, path):
    assert server.alice.request("GET", FILES + path).status == 400
    assert server.alice.request("PUT", FILES + path, b"1").status == 400


def test_what_is_no_plain_file_is_not_served(server):
    alice = server.alice
    alice.run(
        f"ln -s {server.folder} up; ln -s up/tokens link; mkfifo pipe; mkdir d", language="sh"
    )
    for path, status in {"up/tokens": 404, "none": 404, "link": 400, "pipe": 400, "d": 400}.items():
        assert alice.request("GET", FILES + path).status == status, path
    for path in ("up/new", "d", "d/"):
        assert alice.request("PUT", FILES + path, b"1").status == 400
    assert not (server.folder / "new").exists()


def test_a_large_file_is_streamed(serve):
    server, piece = serve(), random.randbytes(1 << 20)
    assert server.alice.request("PUT", FILES + "large", iter([piece] * 100)).status == 200
    connection = server.alice.begin("GET", FILES + "large")
    digest = hashlib.file_digest(connection.getresponse(), "sha1").digest()
    connection.close()
    assert digest == hashlib.sha1(piece * 100).digest()
    assert server.memory("VmHWM") < 60 << 20


def test_an_upload_that_breaks_off_changes_nothing(server):
    server.alice.request("PUT", FILES + "kept", b"before")
    rest = {"Content-Range": "bytes 2-4/5"}
    assert server.alice.request("PUT", FILES + "kept", b"ter", rest).status == 400
    connection = server.alice.begin("PUT", FILES + "kept", b"af", {"Content-Length": "5"})
    server.await_use("upload-size", 5)
    assert server.alice.run("open('kept').read()") == "'before'"
    connection.close()
    server.await_use("upload-size", 0)
    assert server.alice.request("GET", FILES + "kept").body == b"before"


def test_the_routes_work_while_a_block_runs_in_the_background(server):
    code = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\nprint('went')"
    server.alice.run(code, session="busy", background=True)
    assert server.alice.request("PUT", "/sessions/busy/files/sent", b"bytes").status < 300
    assert server.alice.request("GET", "/sessions/busy/files/sent").body == b"bytes"
    server.alice.request("PUT", "/sessions/busy/files/go", b"")
    assert text_of(server.alice.call("wait", session="busy", seconds=600)).startswith("went")
