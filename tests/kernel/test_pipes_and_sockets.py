"""Descriptors that are not files."""

import socket
import urllib.request

import pytest


def test_pipes_and_pairs_come_back_with_their_content(each_kernel, fork):
    each_kernel.text("""
import os, socket
r, w = os.pipe(); os.write(w, b'pipe'); done, w2 = os.pipe(); os.write(w2, b'last'); os.close(w2)
a, b = socket.socketpair(); c, d = socket.socketpair(); a.send(b'ab'); b.send(b'ba'); c.send(b'cd')
def drain():
    os.write(w, b'!')
    return b' '.join(os.read(n, 9) for n in (r, done, done, b.fileno(), a.fileno(), d.fileno()))""")
    assert each_kernel.restore("drain()") == []
    expected = "b'pipe! last  ab ba cd'"
    assert fork(each_kernel).text("drain()") == each_kernel.text("drain()") == expected


def test_epoll_eventfd_and_timerfd(kernel):
    kernel.text("""
import ctypes, os, select; libc = ctypes.CDLL(None)
counter = os.eventfd(3); poller = select.epoll(); poller.register(counter, select.EPOLLIN)
twin = select.epoll.fromfd(os.dup(poller.fileno())); timer = libc.timerfd_create(1, 0)
libc.timerfd_settime(timer, 0, (ctypes.c_long * 4)(0, 9**7, 0, 1), None)""")
    assert kernel.restore("os.eventfd_read(counter); poller.unregister(counter)") == []
    assert kernel.text("twin.poll(0) == [(counter, 1)], os.eventfd_read(counter)") == "(True, 3)"
    kernel.text("twin.register(timer, 1); os.read(timer, 8)")
    assert kernel.text("poller.poll(60) == [(timer, 1)]") == "True"


def test_a_server_in_a_thread_serves_on(each_kernel, fork):
    kernel = each_kernel
    (kernel.work_dir / "page").write_text("hello")
    port = kernel.text("""
import http.server as h, threading
class Quiet(h.SimpleHTTPRequestHandler):
    def log_message(self, *words): pass
server = h.HTTPServer(('127.0.0.1', 0), Quiet)
threading.Thread(target=server.serve_forever, daemon=True).start(); server.server_port""")
    assert kernel.restore() == kernel.undo("pass") == []
    child = fork(kernel)
    (note,) = child.reply["not_restored"]
    assert note.startswith("socket")
    assert child.text("import select; select.select([server], [], [], 0)[0]") == "[]"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/page") as page:
        assert page.read() == b"hello"


def test_a_unix_server_and_a_datagram_socket(kernel):
    kernel.text("""
import socket; server = socket.socket(socket.AF_UNIX); server.bind('s'); server.listen()
udp = socket.socket(type=socket.SOCK_DGRAM); udp.bind(('127.0.0.1', 0)); own = udp.getsockname()""")
    assert kernel.restore() == []
    kernel.text("client = socket.socket(socket.AF_UNIX); client.connect('s'); server.accept();")
    assert kernel.text("udp.sendto(b'hi', own); udp.recv(9)") == "b'hi'"


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
@pytest.mark.parametrize("use", ["s.send(b'x')", "s.recv(1)", "s.shutdown(socket.SHUT_WR)"])
def test_an_undo_keeps_a_connection_unless_the_block_used_it(kernel, new_folder, family, use):
    address = str(new_folder()) if family == socket.AF_UNIX else ("127.0.0.1", 0)
    with socket.create_server(address, family=family) as server:
        kernel.text(f"import socket; s = socket.socket({family:d})")
        kernel.text(f"s.connect({server.getsockname()!r})")
        with server.accept()[0] as peer:
            peer.send(b"abc")
            assert kernel.text("s.recv(1)") == "b'a'"
            assert kernel.undo("pass") == []
            assert kernel.text("s.recv(1)") == "b'b'"
            assert kernel.undo(use) == [f"socket (descriptor {kernel.text('s.fileno()')})"]


def test_a_connection_is_named_and_reset(kernel):
    with socket.create_server(("127.0.0.1", 0)) as server:
        kernel.text(f"import socket; s = socket.create_connection({server.getsockname()})")
        number = kernel.text("s.fileno()")
        assert kernel.restore() == [f"socket (descriptor {number})"]
    assert kernel.run("s.recv(1)").content["ename"] == "ConnectionResetError"
    assert kernel.run("s.send(b'x')").content["ename"] == "BrokenPipeError"
    assert kernel.restore() == []
