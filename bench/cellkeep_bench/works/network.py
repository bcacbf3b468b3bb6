"""Allowed hosts, beside the same code on the host, with a server on loopback."""

import http.server
import threading
from collections.abc import Iterator

from ..clients import Client
from ..figures import Row, amount, interleave
from ..stage import BUNDLED, Stage, started

MB = 10**6
# The proxy is named, since code would not use one for loopback.
FETCH = """
import http.client, os, urllib.parse
def fetch(port, size, tunnels):
    proxy = urllib.parse.urlsplit(os.environ.get("HTTP_PROXY", "")).port if closed else None
    connection = http.client.HTTPConnection("127.0.0.1", proxy or port)
    if proxy and tunnels:
        connection.set_tunnel("127.0.0.1", port)
    connection.request("GET", f"http://127.0.0.1:{port}/{size}")
    response = connection.getresponse()
    return sum(map(len, iter(lambda: response.read(1 << 20), b"")))
"""


class Zeros(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        size = int(self.path.rpartition("/")[2])
        self.send_response(200)
        self.send_header("Content-Length", str(size))
        self.end_headers()
        piece = bytes(min(size, MB))
        for _ in range(size // len(piece)):
            self.wfile.write(piece)

    def log_message(self, *_: object) -> None:
        pass


def allowed_hosts(stage: Stage) -> Iterator[Row]:
    server = stage.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Zeros))
    threading.Thread(target=server.serve_forever).start()
    stage.callback(server.shutdown)
    port = server.server_port
    host = stage.cellkeep(BUNDLED, name="the host")
    closed = stage.cellkeep(BUNDLED, {"sandbox": "on"}, "a sandbox without")
    ours = stage.cellkeep(BUNDLED, {"sandbox": "on", "allow-host": f"127.0.0.1:{port}"}, "sandbox")

    def cycle(client: Client) -> float:
        return client.time("start") + client.time("stop")

    without, figure = interleave([closed, ours], stage.size(11, 2), cycle)
    yield Row("Start and stop, with --allow-host", figure, [without])

    for client in started([host, ours]):
        client.run(f"closed = {client is ours}\n{FETCH}")

    def compare(work: str, size: int, tunnels: bool, repeat: int) -> Row:
        code = f"print(fetch({port}, {size}, {tunnels}))"
        direct, figure = interleave(
            [host, ours], stage.size(5, 1), lambda each: each.time_block(code, str(size), repeat)
        )
        return Row(
            f"{work} an allowed host, {'tunnelled' if tunnels else 'plain'}", figure, [direct]
        )

    total = stage.size(500, 20) * MB
    for tunnels in (True, False):
        yield compare("A small request to", 1, tunnels, 50)
        yield compare(f"{amount(total, 'bytes')} from", total, tunnels, 1)
