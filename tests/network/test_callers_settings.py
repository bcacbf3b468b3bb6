"""The caller's index, proxy and certificates."""

import subprocess

import pytest
import trustme
import web
from suites import PYTHON

GET = "import requests\nget = lambda url: requests.get(url).text"
# All that code can read of its environment and its supervisor's, and of the run folder.
SEARCH = "!cat /proc/[0-9]*/environ $(dirname $SSL_CERT_FILE)/* 2>/dev/null | grep -c '{}'; true"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_callers_proxy_is_used_and_its_password_stays_out(
    caller, site, secure_site, tls, scheme
):
    with web.Server(web.Proxy, tls=tls if scheme == "https" else None) as proxy:
        url = f"{scheme}://{web.Proxy.CREDENTIALS}@127.0.0.1:{proxy.port}"
        caller.env |= {"http_proxy": url, "HTTPS_PROXY": url, "NO_PROXY": "a.test, .site.test"}
        outputs = caller.run(
            ["behind-proxy.test", "site.test", f"127.0.0.1:{site.port}"],
            GET,
            f"print(get('http://behind-proxy.test:{site.port}/hello'))",
            f"len(get('https://behind-proxy.test:{secure_site.port}/zeros/9000000'))",
            f"print(get('http://site.test:{site.port}/hello'))",
            f"print(get('http://127.0.0.1:{site.port}/hello'))",
            f"print(requests.get('http://other.test:{site.port}/').status_code)",
            SEARCH.format("s3cre[t]"),
            flags=["--inherit-env"],
        )
    assert [text.split("\n")[0] for text in outputs[1:]] == [
        *("hello", "9000000", "hello", "hello", "403", "0")
    ]
    assert [request[:2] for request in proxy.requests] == [
        ("GET", f"http://behind-proxy.test:{site.port}/hello"),
        ("CONNECT", f"behind-proxy.test:{secure_site.port}"),
    ]


def test_a_socks_proxy_will_do(caller, site, secure_site):
    with web.Server(web.Socks) as proxy:
        caller.env["ALL_PROXY"] = f"socks5h://127.0.0.1:{proxy.port}"
        urls = f"http://behind-proxy.test:{site.port} https://behind-proxy.test:{secure_site.port}"
        code = f"!for url in {urls}; do curl -sS $url/hello; done"
        assert caller.run(["behind-proxy.test"], code) == ["hellohello"]
    assert proxy.requests == [b"behind-proxy.test"] * 2


def test_a_proxy_that_turns_the_caller_away_is_named_as_the_cause(caller, site):
    with web.Server(web.Proxy) as proxy:
        caller.env["ALL_PROXY"] = f"http://someone:wrong@127.0.0.1:{proxy.port}"
        urls = [f"{scheme}://behind-proxy.test:{site.port}/" for scheme in ("http", "https")]
        outputs = caller.run(["behind-proxy.test"], GET, *(f"get('{url}')" for url in urls))
    for output in outputs[1:]:
        assert "through the user's proxy: it answered 407" in output
        assert "wrong" not in output


def test_an_index_on_loopback_is_reached_there_and_its_token_stays_out(caller, site):
    caller.env["PIP_INDEX_URL"] = f"http://t0ken@localhost:{site.port}/simple"
    download = "!pip download -q --disable-pip-version-check tiny && ls"
    assert caller.run(["pypi"], download, SEARCH.format("t0ke[n]")) == [web.WHEEL, "0"]
    assert "without the credentials" in caller.done.stderr
    assert not any(headers["Authorization"] for *_, headers in site.requests)
    assert caller.run(["pypi"], download, flags=["--env", "PIP_INDEX_URL"]) == [web.WHEEL]
    assert site.requests[-1][2]["Authorization"] == "Basic dDBrZW46"


@pytest.mark.parametrize(
    ("encoding", "quote", "cause"), [("utf-8", '"', "not a valid http"), ("utf-16", "", "UTF-16")]
)
def test_a_file_that_cannot_be_read_rightly_stops_the_start(caller, encoding, quote, cause):
    text = f"[global]\nindex-url = {quote}https://t0ken@site.test/{quote}"
    (caller.folder / "pip.conf").write_text(text, encoding)
    caller.env["PIP_CONFIG_FILE"] = str(caller.folder / "pip.conf")
    [fatal] = caller.run(["pypi"], "1")
    assert cause in fatal
    assert "t0ken" not in fatal


def test_with_no_index_configured_pypi_is_pips_own_and_its_file_host(caller):
    ask = "from pip._internal.models.index import PyPI as p; print(p.netloc, p.file_storage_domain)"
    hosts = subprocess.check_output([PYTHON, "-c", ask], text=True).split()
    caller.env["PIP_CONFIG_FILE"] = caller.env["UV_CONFIG_FILE"] = "/dev/null"
    # This proxy takes no one, so nothing goes further.
    with web.Server(web.Proxy) as proxy:
        caller.env["HTTPS_PROXY"] = f"http://127.0.0.1:{proxy.port}"
        caller.run(["pypi"], *(f"!curl https://{host}" for host in [*hosts, "other.test"]))
    assert [path for _, path, _ in proxy.requests] == [f"{host}:443" for host in hosts]


def test_files_that_code_could_have_written_name_no_index(caller, site, secure_site):
    theirs = f"http://other.test:{site.port}/simple"
    caller.write("config/pip/pip.conf", f"[global]\nindex-url=https://site.test:{secure_site.port}")
    caller.write("work/.venv/pip.conf", f"[global]\nextra-index-url = {theirs}")
    caller.write("work/uv.toml", f'index-url = "{theirs}"')
    caller.env["VIRTUAL_ENV"] = str(caller.folder / "work/.venv")
    caller.env["UV_CONFIG_FILE"] = "work/uv.toml"
    output = caller.run(["pypi"], f"!curl -s {theirs}/", flags=["--work-dir", "work"])[0]
    assert "--allow-host other.test" in output
    assert "Leaving out work/uv.toml" in caller.done.stderr
    assert site.requests == []


@pytest.mark.parametrize("setting", ["REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "pip.conf", None])
def test_an_authority_is_trusted_inside_if_it_is_outside(caller, secure_site, authority, setting):
    caller.env["SSL_CERT_FILE"] = caller.write("else.pem", trustme.CA().cert_pem.bytes().decode())
    text = (authority.private_key_pem.bytes() + authority.cert_pem.bytes()).decode()
    path = caller.write("own/0123abcd.0", "\ufeff" + text.replace("\n", "\r\n"))
    caller.env["PIP_INDEX_URL"] = url = f"https://site.test:{secure_site.port}"
    if setting == "pip.conf":
        caller.write("config/pip/pip.conf", f"[global]\ncert = {path}")
    elif setting:
        caller.env[setting] = path.rpartition("/")[0] if setting == "SSL_CERT_DIR" else path
    outputs = caller.run(
        ["pypi"], f"!curl -s {url}/hello || echo $?", SEARCH.format("PRIVAT[E] KEY")
    )
    assert outputs == ["hello" if setting else "60", "0"]
