"""What is refused, and what the model and the user are told."""

import json
import os
import subprocess

import pytest
from suites import PATIENCE

ASK = """
import os, socket
def ask(request):
    with socket.create_connection(('127.0.0.1', os.environ['HTTP_PROXY'].split(':')[2])) as proxy:
        proxy.sendall(request.encode())
        print(proxy.makefile().read())
"""


def test_a_name_on_loopback_needs_its_address_listed_too(caller, site):
    fetches = [f"!curl -s {flag} http://site.test:{site.port}/hello" for flag in ("", "-p")]
    for output in caller.run(["site.test", "127.0.0.1:9999"], *fetches):
        assert output.splitlines()[-1] == (
            f"[cellkeep: A connection to site.test:{site.port} was refused, since 127.0.0.1 is not "
            f"a public address; the user can allow it with --allow-host 127.0.0.1:{site.port}.]"
        )
    assert site.requests == []
    assert caller.run(["site.test", f"127.0.0.1:{site.port}"], *fetches) == ["hello"] * 2


def test_only_the_checked_request_reaches_the_server(caller, site):
    headers = "Host: other.test\r\nAccept: a/b\r\nEmpty:\r\nProxy-Authorization: c\r\n"
    first = f"GET http://site.test:{site.port}/hello HTTP/1.1\r\n{headers}\r\n"
    second = f"GET http://other.test:{site.port}/second HTTP/1.1\r\n\r\n"
    outputs = caller.run(["site.test", f"127.0.0.1:{site.port}"], ASK, f"ask({first + second!r})")
    assert outputs[1].endswith("Connection: close\n\nhello")
    assert [(path, dict(headers)) for _, path, headers in site.requests] == [
        ("/hello", {"Host": f"site.test:{site.port}", "Accept": "a/b", "Empty": ""})
    ]


def test_bad_requests_get_a_reason(caller, site):
    start = f"POST http://site.test:{site.port}/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    wanted = {
        "ask('GET / HTTP/1.1\\r\\n\\r\\n')": "400 this is a proxy",
        "ask('GET ' + 'x' * 100_000)": "431 the request's head is too large",
        f"ask({start!r} + 'zz\\r\\n')": "400 the body's chunks",
    }
    outputs = caller.run(["site.test", f"127.0.0.1:{site.port}"], ASK, *wanted)
    for output, reason in zip(outputs[1:], wanted.values(), strict=True):
        assert output.startswith(f"HTTP/1.1 {reason}")


def test_a_host_that_is_allowed_and_cannot_be_reached_is_no_refusal(caller):
    [output] = caller.run(["missing.test"], "!curl -s http://missing.test/")
    assert output.startswith("cellkeep: Cannot reach missing.test:80: Could")
    assert "--allow-host" not in output


def test_code_that_goes_around_the_proxy_is_told_of_it(caller):
    [output] = caller.run(["site.test"], "!curl -sS --noproxy '*' http://missing.test/")
    assert output.endswith("--allow-host (site.test), and only through the proxy in HTTPS_PROXY.]")


def test_an_init_command_that_is_refused_names_the_host(caller):
    [fatal] = caller.run(["site.test"], "1", flags=["--init", "curl -fs https://other.test"])
    assert "--allow-host other.test:443" in fatal


@pytest.mark.parametrize("place", ["docker"])
def test_a_look_up_that_hangs_holds_up_no_deadline_and_no_stop(caller):
    caller.hosts.unlink()
    os.mkfifo(caller.hosts)
    fetch = "import urllib.request as r; r.urlopen('http://{}.test/')"
    outputs = caller.run(
        ["site.test"], fetch.format("site"), fetch.format("other"), flags=["--timeout=3"]
    )
    assert [result["status"] for result in caller.results] == ["timeout", "error"]
    assert "--allow-host other.test:80" in outputs[1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--allow-host a.test", "--allow-host applies to a closed place"),
        ("--docker --network bridge --allow-host a.test", "does not go with --network bridge"),
        ("--sandbox --allow-host https://a.test/", "give the host alone"),
        ("--kubernetes --allow-host localhost", "add a port"),
    ],
)
def test_where_it_makes_no_sense(cellkeep, flags, cause):
    done = subprocess.run([cellkeep, "run", *flags.split(), "-c1"], capture_output=True, text=True)
    assert done.returncode == 2
    assert cause in done.stderr


def test_over_mcp_the_model_learns_the_list_and_cannot_widen_it(caller, site):
    code = f"import urllib.request as r; r.urlopen('http://other.test:{site.port}')"
    calls = [{"code": code, "allow_host": ["other.test"]}, {"code": code}]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {}}
    requests = [
        ("initialize", hello),
        ("tools/list", {}),
        *(("tools/call", {"name": "execute", "arguments": call}) for call in calls),
    ]
    line = caller.line("mcp", "--allow-host=site.test", f"--allow-host=127.0.0.1:{site.port}")
    pipe, answers = subprocess.PIPE, []
    with subprocess.Popen(line, stdin=pipe, stdout=pipe, text=True, env=caller.env) as server:
        for method, params in requests:
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            answers.append(json.loads(server.stdout.readline())["result"])
        server.communicate(timeout=PATIENCE)
    _, listed, widened, refused = answers
    [execute] = [tool for tool in listed["tools"] if tool["name"] == "execute"]
    assert f"only these hosts: site.test, 127.0.0.1:{site.port}" in execute["description"]
    assert widened["isError"]
    assert "allow_host" in widened["content"][0]["text"]
    assert f"--allow-host other.test:{site.port}" in refused["content"][0]["text"]
    assert site.requests == []
