"""Sockets. Pairs within the session and servers' addresses are made anew. A connection can only be
handed over by a live worker, and only if it is as it was."""

from __future__ import annotations

import _socket
import os
import stat
import struct
from _socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM, SOL_SOCKET
from contextlib import closing, suppress
from functools import lru_cache
from typing import Any

from ...shared.system import is_hung_up, unread_bytes
from ..paused import Row
from .revival import Description, Gone, Revival
from .traffic import Traffic

KEPT_OPTIONS = (
    (SOL_SOCKET, _socket.SO_REUSEADDR),
    (SOL_SOCKET, _socket.SO_REUSEPORT),
    (SOL_SOCKET, _socket.SO_KEEPALIVE),
    (SOL_SOCKET, _socket.SO_BROADCAST),
    (_socket.IPPROTO_IPV6, _socket.IPV6_V6ONLY),
    (_socket.IPPROTO_TCP, _socket.TCP_NODELAY),
)
# From sock_diag(7): a netlink header and a unix_diag_req; the header, unix_diag_msg and attribute.
PEER_REQUEST = struct.Struct("=IHHII BBHIII2i")
PEER_ANSWER = struct.Struct("=4xH10x 16x 2xHI")
NETLINK_SOCK_DIAG = 4
SOCK_DIAG_BY_FAMILY = 20
NLM_F_REQUEST = 1
UDIAG_SHOW_PEER = 4
UNIX_DIAG_PEER = 2


@lru_cache(maxsize=1024)
def peer_inode(inode: int) -> int | None:
    """That of a Unix socket's other end. None where Linux was built unable to tell."""
    header = (PEER_REQUEST.size, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0)
    request = PEER_REQUEST.pack(*header, AF_UNIX, 0, 0, 0, inode, UDIAG_SHOW_PEER, -1, -1)
    try:
        with closing(_socket.socket(_socket.AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG)) as linux:
            linux.send(request)
            kind, attribute, peer = PEER_ANSWER.unpack_from(linux.recv(4096))
    except (OSError, struct.error):
        return None
    return peer if (kind, attribute) == (SOCK_DIAG_BY_FAMILY, UNIX_DIAG_PEER) else None


def new_sockets(
    revival: Revival, kind: tuple[int, int, int], is_pair: bool
) -> list[_socket.socket]:
    if revival.has_own_network:
        return revival.copy.new_sockets(kind, is_pair)
    return list(_socket.socketpair(*kind)) if is_pair else [_socket.socket(*kind)]


class Connection(Description):
    """Unless it is handed over it is as if reset by its peer, which libraries can get over."""

    def __init__(self, rows: list[Row], socket: _socket.socket, traffic: Traffic) -> None:
        super().__init__(rows, "socket")
        self.traffic = traffic
        self.inode = rows[0].inode
        self.type = socket.type
        self.was_over = is_hung_up(socket.fileno()) and not unread_bytes(socket.fileno())

    def open(self, revival: Revival) -> int:
        live = revival.sockets.get(self.inode)
        if live is not None and self.traffic.is_unused(self.inode, live):
            return self.open_dead() if revival.is_rehearsal else self.with_flags(os.dup(live))
        if self.was_over:
            raise Gone("")
        revival.reset.append(self.number)
        if live is not None:
            revival.used.append(self.number)
        raise Gone(self.name)

    def open_dead(self) -> int:
        ours, theirs = _socket.socketpair()
        ours.send(b"unread")
        theirs.close()
        return self.with_flags(ours.detach())


class PairEnd(Connection):
    def __init__(self, rows: list[Row], socket: _socket.socket, traffic: Traffic) -> None:
        super().__init__(rows, socket, traffic)
        self.peer: PairEnd | None = None
        self.content = b""
        if size := unread_bytes(socket.fileno()):
            with suppress(OSError):
                self.content = socket.recv(size, _socket.MSG_PEEK | _socket.MSG_DONTWAIT)
        # Of packets, only the first can be looked at.
        self.is_known = len(self.content) == size and not (size and self.type != SOCK_STREAM)

    def open(self, revival: Revival) -> int:
        if not (self.peer and self.is_known and self.peer.is_known):
            return super().open(revival)
        if self not in revival.made:
            sockets = new_sockets(revival, (AF_UNIX, self.type, 0), is_pair=True)
            for end, own, other in zip((self, self.peer), sockets, sockets[::-1]):
                revival.made[end] = revival.enter_context(closing(own))
                if end.content:
                    other.sendall(end.content, _socket.MSG_DONTWAIT)
        return self.with_flags(os.dup(revival.made[self].fileno()))


class Server(Description):
    """A socket that listens, or that takes datagrams."""

    is_exclusive = True

    def __init__(self, rows: list[Row], socket: _socket.socket, folder: str) -> None:
        super().__init__(rows, "socket")
        self.kind = socket.family, socket.type, socket.proto
        self.address = socket.getsockname()
        if isinstance(self.address, str):
            self.address = os.path.join(folder, self.address)
        self.peer: Any = None
        self.options = []
        with suppress(OSError):
            self.peer = socket.getpeername()
        for level, option in KEPT_OPTIONS:
            with suppress(OSError):
                if value := socket.getsockopt(level, option):
                    self.options.append((level, option, value))

    def free_path(self) -> None:
        """The dead source's socket file is still there. Anyone else's is left alone."""
        with closing(_socket.socket(*self.kind)) as probe, suppress(OSError):
            probe.setblocking(False)
            try:
                probe.connect(self.address)
            except ConnectionRefusedError:
                if stat.S_ISSOCK(os.lstat(self.address).st_mode):
                    os.unlink(self.address)

    def open(self, revival: Revival) -> int:
        if revival.is_fork and (isinstance(self.address, str) or not revival.has_own_network):
            raise Gone(self.name)
        with closing(new_sockets(revival, self.kind, is_pair=False)[0]) as socket:
            for option in self.options:
                socket.setsockopt(*option)
            if isinstance(self.address, str):
                self.free_path()
            if not isinstance(self.address, tuple) or self.address[1]:
                socket.bind(self.address)
            if self.peer:
                socket.connect(self.peer)
            if socket.type != SOCK_DGRAM:
                socket.listen(_socket.SOMAXCONN)
            return self.with_flags(socket.detach())

    def open_dead_for(self, revival: Revival) -> int:
        """One at an address that nobody knows: servers spin on a descriptor that fails."""
        (socket,) = new_sockets(revival, (AF_UNIX, self.kind[1], 0), is_pair=False)
        socket.bind("")
        if socket.type != SOCK_DGRAM:
            socket.listen()
        return self.with_flags(socket.detach())


class Sockets:
    def __init__(self, pid: int, traffic: Traffic) -> None:
        self.pid = pid
        self.traffic = traffic
        self.lent: dict[int, int] = {}  # The descriptor of each connection, by inode.
        self.ends: dict[int, PairEnd] = {}

    def describe(self, rows: list[Row], descriptor: int) -> Description:
        socket = _socket.socket(fileno=descriptor)
        try:
            if socket.family not in (AF_UNIX, AF_INET, AF_INET6):
                return Description(rows, "socket")
            if socket.getsockopt(SOL_SOCKET, _socket.SO_ACCEPTCONN) or (
                socket.family != AF_UNIX and socket.type == SOCK_DGRAM
            ):
                return Server(rows, socket, os.readlink(f"/proc/{self.pid}/cwd"))
            self.lent[rows[0].inode] = descriptor
            with suppress(OSError):
                if socket.family == AF_UNIX and not (socket.getsockname() or socket.getpeername()):
                    end = self.ends[rows[0].inode] = PairEnd(rows, socket, self.traffic)
                    return end
            return Connection(rows, socket, self.traffic)
        finally:
            socket.detach()

    def finish(self) -> None:
        """Finds the pairs, and watches the rest."""
        for inode, end in sorted(self.ends.items()):
            # Failing better knowledge, the ends of a pair are numbered one after the other.
            if not end.peer and (peer := self.ends.get(peer_inode(inode) or inode + 1)):
                end.peer, peer.peer = peer, end
        paired = {inode for inode, end in self.ends.items() if end.peer}
        self.traffic.watch({inode: self.lent[inode] for inode in self.lent.keys() - paired})
