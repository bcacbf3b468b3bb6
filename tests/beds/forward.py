"""forward.py ADDRESS PORT SOCKET: leads a port to a Unix socket.

An engine speaks TLS on all its ports or on none, so this is the test engine's plain one.
"""

import contextlib
import socket
import sys
import threading


def pour(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


address, port, path = sys.argv[1:]
with socket.create_server((address, int(port))) as server:
    while True:
        near, far = server.accept()[0], socket.socket(socket.AF_UNIX)
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        far.connect(path)
        for ends in (near, far), (far, near):
            threading.Thread(target=pour, args=ends).start()
