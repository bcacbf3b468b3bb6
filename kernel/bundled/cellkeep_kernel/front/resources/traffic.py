"""Whether anything has passed through a connection since the checkpoint.

It holds no descriptor of one, since then closing it would not reach the other program.
"""

from __future__ import annotations

import _socket
import fcntl
import select
import termios
from contextlib import suppress

from ...shared.system import unread_bytes

# In struct tcp_info: tcpi_state; tcpi_bytes_acked and tcpi_bytes_received.
TCP_INFO_BYTES = 136
TCP_COUNTS = slice(120, 136)


def counts(descriptor: int) -> tuple[object, ...] | None:
    """What is queued each way, and what TCP has carried. None if Linux does not tell."""
    socket = _socket.socket(fileno=descriptor)
    try:
        queues = unread_bytes(descriptor), fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4))
        if socket.family == _socket.AF_UNIX:
            return queues
        info = socket.getsockopt(_socket.IPPROTO_TCP, _socket.TCP_INFO, TCP_INFO_BYTES)
        return (*queues, info[0], info[TCP_COUNTS]) if any(info[TCP_COUNTS]) else None
    except OSError:
        return None
    finally:
        socket.detach()


class Traffic:
    """A Unix socket counts nothing. But it wakes those who wait for it whenever data arrives or its
    peer reads, and an edge-triggered epoll remembers that without keeping the socket open."""

    def __init__(self) -> None:
        self.poller: select.epoll | None = None
        self.counts: dict[int, tuple[object, ...]] = {}  # By inode, of those that are still unused.
        self.inodes: dict[int, int] = {}  # By the number under which epoll knows each.

    def __reduce__(self) -> tuple[object, ...]:
        """No connection outlasts a save."""
        return Traffic, ()

    def close(self) -> None:
        if self.poller:
            self.poller.close()
        self.poller = None

    def watch(self, descriptors: dict[int, int]) -> None:
        """`descriptors` are by inode."""
        if not descriptors:
            return
        self.poller = select.epoll()
        for inode, descriptor in descriptors.items():
            with suppress(OSError):
                self.poller.register(descriptor, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)
                if now := counts(descriptor):
                    self.counts[inode], self.inodes[descriptor] = now, inode
        self.poller.poll(0, len(descriptors))  # Each begins by telling its state.

    def note_wake_ups(self) -> None:
        for number, _ in self.poller.poll(0, len(self.inodes) + 1) if self.poller else ():
            self.counts.pop(self.inodes.get(number, 0), None)

    def has_any(self) -> bool:
        self.note_wake_ups()
        return len(self.counts) < len(self.inodes)

    def is_unused(self, inode: int, descriptor: int) -> bool:
        now = counts(descriptor)
        self.note_wake_ups()  # Afterwards, or the peer could empty a queue in between.
        return now is not None and now == self.counts.get(inode)
