"""What must be alike in every closed place."""

import pytest
from suites import PYTHON

pytestmark = pytest.mark.parametrize("place", ["sandbox", "docker", "link"])
GET = "from urllib.request import urlopen\nget = lambda url: urlopen(url).read().decode()"


def test_a_wheel_is_installed_from_the_callers_index(caller, secure_site, place):
    caller.write(
        "config/pip/pip.conf", f"[global]\nindex-url = https://site.test:{secure_site.port}/simple"
    )
    # That place has this machine's own Python, and no walls around it.
    install = f"!{PYTHON} -m pip install --target ." if place == "link" else "!pip install"
    outputs = caller.run(["pypi"], f"{install} --no-cache-dir tiny", "import tiny; tiny.value")
    assert outputs[1] == "7", outputs


def test_an_allowed_port_is_the_callers_and_any_other_the_places_own(caller, site, secure_site):
    own = (
        "import socket\n"
        f"with socket.create_server(('127.0.0.1', {secure_site.port})) as server:\n"
        "    socket.create_connection(server.getsockname()).sendall(b'own')\n"
        "    print(server.accept()[0].recv(3).decode())"
    )
    rest = f"{site.port}/hello"
    both = f"print(get('http://127.0.0.1:{rest}'), get('http://localhost:{rest}'))"
    outputs = caller.run([f"127.0.0.1:{site.port}"], GET, both, own)
    assert outputs[1:] == ["hello hello", "own"]


def test_a_refusal_is_one_line_told_once_even_if_code_hides_it(caller, site):
    hidden = (
        f"for _ in range(5):\n try: get('http://other.test:{site.port}/')\n except OSError: pass"
    )
    outputs = caller.run(["site.test", f"127.0.0.1:{site.port}"], GET, hidden, "print('next')")
    host = f"other.test:{site.port}"
    line = f"A connection to {host} was refused; the user can allow it with --allow-host {host}."
    assert outputs[1:] == [f"[cellkeep: {line}]", "next"]
    assert site.requests == []


def test_more_downloads_than_the_bound_all_arrive(caller, site):
    code = (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "with ThreadPoolExecutor(150) as pool:\n"
        f"    urls = [f'http://site.test:{site.port}/zeros/{{size}}' for size in sizes]\n"
        "    print([len(text) for text in pool.map(get, urls)] == sizes)"
    )
    sizes = "sizes = [20_000_000, *range(200)]"
    assert caller.run(["site.test", f"127.0.0.1:{site.port}"], GET, sizes, code)[2] == "True"


def test_a_shutdown_of_one_direction_is_carried(caller, site):
    code = (
        "import socket\n"
        f"connection = socket.create_connection(('127.0.0.1', {site.port}))\n"
        "connection.sendall(b'GET /zeros/3000000 HTTP/1.1\\r\\n\\r\\n')\n"
        "connection.shutdown(socket.SHUT_WR)\n"
        "connection.makefile('rb').read().count(0)"
    )
    assert caller.run([f"127.0.0.1:{site.port}"], code) == ["3000000"]


def test_the_init_command_has_the_hosts_and_the_authorities(caller, secure_site):
    url = f"https://site.test:{secure_site.port}/hello"
    fetch = f"import urllib.request as r; r.urlretrieve('{url}', 'got')"
    hosts = ["site.test", f"127.0.0.1:{secure_site.port}"]
    assert caller.run(hosts, "!cat got", flags=["--init", f'python3 -c "{fetch}"']) == ["hello"]
