"""A network between a client and a server, on loopback, that fails on demand."""

import socket
import threading
from contextlib import suppress


class Relay:
    """A fault is for the first connection whose request has those bytes."""

    def __init__(self, port):
        self.port = port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.is_down = False
        # Each response is cut after this many bytes.
        self.most_bytes = None
        self.loses_answer_to = self.holds_back = None
        self.held = None
        self.cuts = 0
        self.sockets = set()
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.cut(self.listener, *self.sockets)

    def cut(self, *sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
            self.sockets.discard(each)

    def go_down(self):
        self.is_down = True
        self.cut(*list(self.sockets))

    def deliver_held(self):
        """Gives the response."""
        with socket.create_connection(("127.0.0.1", self.port)) as server:
            server.sendall(self.held)
            response = b""
            while not response.endswith(b"\r\n0\r\n\r\n") and (data := server.recv(65536)):
                response += data
        return response

    def accept(self):
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client):
        server = socket.socket()
        self.sockets |= {client, server}
        with suppress(OSError):
            if not self.is_down:
                server.connect(("127.0.0.1", self.port))
                Connection(self, client, server).carry_requests()
        self.cut(client, server)


class Connection:
    def __init__(self, relay, client, server):
        self.relay, self.client, self.server = relay, client, server
        self.room = None
        for each in (client, server):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self.carry_responses, daemon=True).start()

    def carry_requests(self):
        relay, request = self.relay, b""
        while data := self.client.recv(65536):
            request = data if data.startswith(b"POST ") else request[-4096:] + data
            self.room = relay.most_bytes
            if relay.holds_back and relay.holds_back in request:
                relay.holds_back, relay.held = None, request
                return
            if relay.loses_answer_to and relay.loses_answer_to in request:
                relay.loses_answer_to, self.room = None, 0
            self.server.sendall(data)

    def carry_responses(self):
        with suppress(OSError):
            while data := self.server.recv(65536):
                self.client.sendall(data[: self.room])
                if self.room is not None and len(data) > self.room:
                    self.relay.cuts += 1
                    break
                self.room = self.room and self.room - len(data)
        self.relay.cut(self.client, self.server)
