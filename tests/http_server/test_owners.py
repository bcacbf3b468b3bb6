"""Who is let in, and what keeps owners apart."""

import datetime
import ipaddress
import socket
import ssl
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from serving import TOKENS, finish
from suites import PATIENCE, PYTHON, wait_until

from .gate import Gate

FILE = "/sessions/private/files/secret"
ROUTES = [
    *((method, "/mcp") for method in ("POST", "GET", "DELETE")),
    *((method, FILE) for method in ("GET", "HEAD", "PUT")),
    ("GET", "/sessions/private/files/"),
    ("GET", "/metrics"),
    ("GET", "/elsewhere"),
]


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_no_token_no_service(server, method, path):
    token = TOKENS["alice"]
    for wrong in (None, "Bearer", f"Bearer {token[:-1]}", f"Bearer {token}0", f"Basic {token}"):
        response = server.alice.request(method, path, headers={"Authorization": wrong})
        assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert server.caller(None).request(method, f"{path}?access_token={token}").status == 401


def test_health_tells_anyone_the_same(server):
    for caller in (server.caller(None), server.caller("wrong"), server.bob):
        response = caller.request("GET", "/healthz", headers={"Host": "any.example"})
        assert (response.status, response.text) == (200, "ok\n")


def test_another_owners_token_leads_to_nothing(server):
    alice, bob = server.alice, server.bob
    alice.run("secret = 1; open('secret', 'w').write('hers')", session="private")
    for method, path in (("GET", FILE), ("HEAD", FILE), ("GET", "/sessions/private/files/")):
        assert alice.request(method, path).status == 200
        assert bob.request(method, path).status == 404
    for tool in ("variables", "list_files", "restart", "close_session", "wait", "interrupt"):
        assert bob.fail(tool, session="private").endswith("Open now: none")
    assert bob.request("PUT", FILE, b"his").status == 200
    assert "NameError" in bob.fail("execute", code="secret", session="private")
    assert alice.run("secret, open('secret').read()", session="private") == "(1, 'hers')"
    figures = bob.request("GET", "/metrics").text
    assert "alice" not in figures
    assert "private" not in figures


def test_a_header_that_comes_twice_is_refused(server):
    connection = server.connect()
    connection.putrequest("GET", "/metrics")
    for token in TOKENS.values():
        connection.putheader("Authorization", f"Bearer {token}")
    connection.endheaders()
    assert finish(connection).text == "the header Authorization comes twice\n"


def test_host_and_origin(serve):
    server = serve("--server-name=tools.example", "--allow-origin=https://chat.example")

    def get(**headers):
        return server.alice.request("GET", "/metrics", headers=headers)

    for host in ("localhost", "[::1]:80", "127.0.0.1:1", "Tools.Example:443"):
        assert get(Host=host).status == 200
    for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80"):
        assert get(Host=host).status == 421
    for origin in ("null", "http://chat.example", "https://chat.example.evil.example", server.url):
        response = get(Origin=origin)
        assert response.status == 403
        assert "Access-Control-Allow-Origin" not in response.headers
    allowed = {"Origin": "https://chat.example", "Access-Control-Request-Headers": "authorization"}
    assert get(**allowed).headers["Access-Control-Allow-Origin"] == allowed["Origin"]
    asked = server.caller(None).request("OPTIONS", "/mcp", headers=allowed)
    assert (asked.status, asked.headers["Access-Control-Allow-Headers"]) == (204, "authorization")
    assert server.caller(None, headers=allowed).request("POST", "/mcp").status == 401


def test_tokens_are_read_again(serve, tmp_path):
    server, gate = serve(), Gate(tmp_path)
    server.alice.run("x = 42")
    running = server.bob.begin_call("execute", code=gate.code)
    gate.await_block()
    server.write_tokens({"alice": TOKENS["alice"], "bob": "short"})
    server.await_notice("stay as they were: tokens: line 2")
    assert server.in_use("sessions") == 2

    server.write_tokens({})
    server.await_notice("again: 0")
    assert server.alice.request("GET", "/metrics").status == 401

    # As an editor on Windows might save it.
    text = "\ufeff# Ours\r\n\r\n alice\tthe-new-token-of-alice # laptop\r\ncarol the-token-of-carol"
    (server.folder / "tokens").write_bytes(text.encode())
    server.await_notice("again: 2")
    assert "stopped the session" in finish(running).json()["error"]["message"]
    for former in (server.alice, server.bob):
        assert former.request("GET", "/metrics").status == 401
    assert server.caller("the-new-token-of-alice").run("x") == "42"
    figures = server.caller("the-token-of-carol").request("GET", "/metrics").text
    assert 'cellkeep_in_use{limit="sessions"} 1\n' in figures


def test_quotes_are_no_part_of_a_token(serve):
    server = serve()
    server.write_tokens({"alice": f'"{TOKENS["alice"]}"', '"bob"': f"'{TOKENS['bob']}' # laptop"})
    server.await_notice("again: 2")
    for caller in server.alice, server.bob:
        assert caller.request("GET", "/metrics").status == 200
    assert server.caller(f'"{TOKENS["alice"]}"').request("GET", "/metrics").status == 401


def test_tokens_are_read_again_however_the_file_is_replaced(serve):
    server = serve()
    assert "again: 2" in server.reload()

    def replace(path, make):
        make(server.folder / "new")
        (server.folder / "new").rename(server.folder / path)

    def await_only(owner):
        def status_of(name):
            return server.caller(name).request("GET", "/metrics").status

        wanted = {name: 200 if name == owner else 401 for name in TOKENS}
        wait_until(lambda: {name: status_of(name) for name in TOKENS} == wanted)

    # As an editor saves, and then as Kubernetes mounts a Secret and updates it.
    replace("tokens", lambda new: new.write_text(f"bob {TOKENS['bob']}"))
    await_only("bob")
    for owner, token in TOKENS.items():
        (server.folder / f"..{owner}").mkdir()
        (server.folder / f"..{owner}/tokens").write_text(f"{owner} {token}")
    (server.folder / "..data").symlink_to("..alice")
    replace("tokens", lambda new: new.symlink_to("..data/tokens"))
    await_only("alice")
    replace("..data", lambda new: new.symlink_to("..bob"))
    await_only("bob")


@pytest.fixture
def refusal(cellkeep, tmp_path):
    def start(*flags, tokens=b"alice 0123456789abcdef", at="tokens"):
        (tmp_path / at).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / at).write_bytes(tokens)
        command = [cellkeep, "serve", "--tokens", at, "--listen=127.0.0.1:0", *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=PATIENCE)
        assert done.returncode
        assert b"0123456789" not in done.stderr
        return done.stderr.decode()

    return start


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        (b"# nobody\n", "no line of OWNER TOKEN"),
        (b"\r\n0123456789abcdef\r\n", "line 2 is not OWNER TOKEN"),
        (b"0123456789abcdef alice", "line 1: a token is 16"),
        (b"../up 0123456789abcdef", "line 1: an owner's name"),
        (b"a 0123456789abcdef\nb 0123456789abcdef", "one token to two owners"),
        (b"al 0123456789abcdef\nAL 0123456789abcdeg", "differ only in case"),
        ("a 0123456789abcdef".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_of_tokens_is_refused_without_quoting_it(refusal, tokens, cause):
    assert cause in refusal("--unsafe-run-on-host", tokens=tokens)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--unsafe-run-on-host"),
        ("--docker --container-name=one", "share a place"),
        ("--docker --volume=data:/data", "end it with :ro"),
        ("--docker --volume=./:/data:ro", "could read"),
        ("--sandbox --allow-write=.", "make it --allow-read"),
        (f"--sandbox --python={PYTHON} --allow-read=.", "could read"),
        ("--unsafe-run-on-host --connection-file=k.json", "share a place"),
        ("--unsafe-run-on-host --session-header=authorization", "holds no token"),
        ("--unsafe-run-on-host --allow-origin=https://a.example/", "with no path"),
        ("--unsafe-run-on-host --listen=8765", "HOST:PORT"),
        ("--unsafe-run-on-host --tls-key=tokens", "go together"),
        ("--unsafe-run-on-host --tls-key=tokens --tls-cert=tokens", "is not PEM"),
        ("--unsafe-run-on-host --max-upload-size=much", "--max-upload-size takes a size"),
    ],
)
def test_flags_that_are_refused(refusal, flags, cause):
    assert cause in refusal(*flags.split())


def test_no_owners_folder_may_hold_the_tokens(refusal):
    assert "could read" in refusal("--docker", "--work-dir=work", at="work/alice/tokens")


@pytest.mark.parametrize("flags", ["--state-dir={}", "--undo-files --undo-dir={}"])
def test_no_volume_may_hold_what_is_kept_for_other_owners(refusal, tmp_path_factory, flags):
    kept = tmp_path_factory.mktemp("data") / "kept"
    volume = f"--volume={kept.parent}:/data:ro"
    assert f"could read {kept}" in refusal("--docker", volume, *flags.format(kept).split())


def test_a_sandbox_that_sees_around_the_owners_folders_sees_only_its_own(serve, tmp_path):
    work = tmp_path / "work"
    server = serve("--sandbox", "--python", PYTHON, "--allow-read", tmp_path, "--work-dir", work)
    server.alice.run("1")
    assert server.bob.run("import os; os.listdir('..')") == "['bob']"
    assert sorted(path.name for path in work.iterdir()) == ["alice", "bob"]


@pytest.mark.parametrize("lasts", [False, True])
@pytest.mark.parametrize("place", ["--sandbox", "--docker"])
def test_owners_share_no_place_and_no_folder_even_from_a_pool(serve, request, place, lasts):
    flags = [place, "--pool=1", *(["--work-dir=work", "--output-dir=shown"] if lasts else [])]
    if place == "--docker":
        server = serve(*flags, "--image", request.getfixturevalue("docker_image"))
    else:
        server = serve(*flags, "--python", PYTHON)
    mark = "import os; open('hers', 'w').close(); open('/tmp/hers', 'w').close()"
    where = "import os; [os.readlink(f'/proc/self/ns/{kind}') for kind in ('pid', 'mnt', 'net')]"
    hers = set()
    for session in ("one", "two"):
        server.alice.run(mark, session=session)
        hers |= set(eval(server.alice.run(where, session=session)))
    look = f"os.listdir(), os.path.exists('/tmp/hers'), os.path.exists('{server.folder}/tokens')"
    for session in ("one", "two"):
        assert not hers & set(eval(server.bob.run(where, session=session)))
        assert server.bob.run(look, session=session) == "([], False, False)"
    assert server.bob.request("PUT", "/sessions/one/files/his", b"1").status == 200
    assert server.bob.request("GET", "/sessions/one/files/his").body == b"1"
    if lasts:
        server.bob.run("print('x' * 100_000)", session="one")
        found = {str(path.relative_to(server.folder)) for path in server.folder.glob("work/*/h*")}
        assert found == {"work/alice/hers", "work/bob/his"}
        assert [path.parent.name for path in server.folder.glob("shown/*/*")] == ["bob"]


def write_certificate(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = draft.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "cert").write_bytes(certificate.public_bytes(pem))
    (folder / "key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))


def test_tls(serve, refusal, tmp_path):
    write_certificate(tmp_path)
    server = serve("--tls-cert", tmp_path / "cert", "--tls-key", tmp_path / "key")
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as plain:
        plain.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert not plain.recv(1, socket.MSG_PEEK).startswith(b"H")
    server.tls = ssl.create_default_context(cafile=tmp_path / "cert")
    assert server.url.startswith("https://")
    content = bytes(range(256)) * 4096
    assert server.alice.request("PUT", FILE, content).status == 200
    assert server.alice.request("GET", FILE).body == content
    gate = Gate(tmp_path)
    dropped = server.alice.begin_call("execute", code=gate.code, session="private")
    gate.await_block()
    dropped.close()
    server.await_log(outcome="cancelled")

    (tmp_path / "key").rename(tmp_path / "other")
    write_certificate(tmp_path)
    assert "its key" in refusal("--unsafe-run-on-host", "--tls-cert=cert", "--tls-key=other")
