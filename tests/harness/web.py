"""Servers on loopback, for code that may reach a few hosts."""

import base64
import contextlib
import hashlib
import http.client
import http.server
import json
import select
import socket
import socketserver
import threading
import zipfile
from urllib.parse import urlsplit

WHEEL = "tiny-1-py3-none-any.whl"


def write_index(folder):
    """An index at /simple with the package `tiny`, whose `value` is 7."""
    files = {
        "tiny.py": "value = 7",
        "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
        "tiny-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tiny-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(folder / WHEEL, "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    (folder / "simple/tiny").mkdir(parents=True)
    (folder / "simple/tiny/index.html").write_text(f'<a href="/{WHEEL}">{WHEEL}</a>')


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def parse_request(self):
        is_valid = super().parse_request()
        if is_valid:
            self.server.requests.append((self.command, self.path, self.headers))
        return is_valid

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body


class Site(Handler):
    """Its server's folder; /chunks, /cut and /zeros/SIZE; and for a POST, a digest of the body."""

    def __init__(self, request, address, server):
        super().__init__(request, address, server, directory=server.folder)

    def do_GET(self):
        if self.path.startswith("/zeros/"):
            self.answer(200, bytes(int(self.path.rpartition("/")[2])))
        elif self.path in ("/chunks", "/cut"):
            self.send_response(200)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            self.wfile.write(b"3\r\none\r\n3\r\ntwo\r\n")
            self.wfile.write(b"0\r\n\r\n" if self.path == "/chunks" else b"")
            self.close_connection = True
        else:
            super().do_GET()

    def do_POST(self):
        self.answer(200, json.dumps(hashlib.sha256(self.read_body()).hexdigest()).encode())


class Proxy(Handler):
    """A company's proxy, which wants a password, and finds every name on loopback."""

    CREDENTIALS = "someone:s3cret"

    def is_admitted(self):
        wanted = f"Basic {base64.b64encode(self.CREDENTIALS.encode()).decode()}"
        if self.headers["Proxy-Authorization"] != wanted:
            self.answer(407)
        return self.headers["Proxy-Authorization"] == wanted

    def do_GET(self):
        if self.is_admitted():
            url = urlsplit(self.path)
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", url.port)) as onward:
                onward.request("GET", url.path)
                response = onward.getresponse()
                self.answer(response.status, response.read())

    def do_CONNECT(self):
        if not self.is_admitted():
            return
        self.close_connection = True
        join(self.connection, int(self.path.rpartition(":")[2]), b"HTTP/1.1 200 OK\r\n\r\n")


class Socks(socketserver.StreamRequestHandler):
    """SOCKS 5, with no password, for names."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.server.requests.append(self.rfile.read(self.rfile.read(5)[4]))
        join(self.connection, int.from_bytes(self.rfile.read(2), "big"), b"\5\0\0\1" + bytes(6))


def join(client, port, greeting):
    with socket.create_connection(("127.0.0.1", port)) as onward:
        client.sendall(greeting)
        other = {client: onward, onward: client}
        while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
            other[ready].sendall(data)


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, handler, folder=None, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.folder, self.port, self.requests = folder, self.server_port, []
        if tls:
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
