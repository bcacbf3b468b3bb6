"""Real programs, with no setting of their own."""

import hashlib
import subprocess

import pytest


@pytest.fixture(params=["http", "https"])
def url(request):
    server = request.getfixturevalue("site" if request.param == "http" else "secure_site")
    return f"{request.param}://files.site.test:{server.port}"


def hosts_for(url):
    return ["*.site.test", f"127.0.0.1:{url.rpartition(':')[2]}"]


def test_requests_httpx_and_curl(caller, url):
    digest = hashlib.sha256(bytes(3_000_000)).hexdigest()
    pieces = "(bytes(1000) for _ in range(3000))"
    wanted = {
        f"import requests; print(requests.get('{url}/hello').text)": "hello",
        f"print(requests.get('{url}/chunks').text)": "onetwo",
        f"print(requests.head('{url}/hello').headers['Content-Length'])": "5",
        f"print(requests.get('{url}/missing').status_code)": "404",
        f"print(requests.post('{url}/', bytes(3_000_000)).json())": digest,
        f"print(requests.post('{url}/', {pieces}).json())": digest,
        f"print(requests.post('{url}/').json())": hashlib.sha256().hexdigest(),
        f"import httpx; print(httpx.get('{url}/simple/../hello', timeout=60).text)": "hello",
        f"print(httpx.post('{url}/', content={pieces}, timeout=60).json())": digest,
        f"!curl -sS {url}/hello {url}/chunks": "helloonetwo",
        f"!head -c 3000000 /dev/zero | curl -sS --data-binary @- {url}/": f'"{digest}"',
        f"!curl -s {url}/cut >/dev/null || echo cut short": "cut short",
    }
    assert caller.run(hosts_for(url), *wanted) == list(wanted.values())


def test_git_clones(caller, content, url, tmp_path):
    script = (
        "git init -q && echo cloned > file && git add file && "
        "git -c user.name=a -c user.email=a@site.test commit -qm first && git update-server-info"
    )
    source = content / tmp_path.name
    source.mkdir()
    subprocess.run(script, shell=True, cwd=source, check=True)
    clone = f"!git clone -q {url}/{source.name}/.git copy && cat copy/file"
    assert caller.run(hosts_for(url), clone) == ["cloned"]


@pytest.mark.parametrize("setting", ["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "uv.toml"])
def test_uv_and_pip_each_find_an_index_that_either_was_given(caller, secure_site, setting):
    index = f"https://site.test:{secure_site.port}/simple"
    if setting == "uv.toml":
        caller.write("config/uv/uv.toml", f'[[index]]\nurl = "{index}"\ndefault = true\n')
    else:
        caller.env[setting] = index
    outputs = caller.run(
        ["pypi"],
        "!uv pip install -q --target uv tiny && cat uv/tiny.py",
        "!pip download -q --disable-pip-version-check --dest pip tiny && ls pip",
    )
    assert outputs == ["value = 7", "tiny-1-py3-none-any.whl"]
