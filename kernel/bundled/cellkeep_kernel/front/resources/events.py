"""The descriptors of event loops: epoll, eventfd, timerfd and pidfd. /proc tells their state."""

from __future__ import annotations

import ctypes
import os
import re
import select
import struct
from contextlib import suppress

from ...shared.system import checked, libc, open_process, read_file
from ..paused import WATCH, Row
from .revival import Description, Revival

EFD_SEMAPHORE = 1


class Event(Description):
    def __init__(self, rows: list[Row], name: str, info: str) -> None:
        super().__init__(rows, name)
        self.info = read_file(info)

    def numbers(self, field: str, base: int = 10) -> list[int]:
        line = re.search(rf"^{field}:(.*)", self.info, re.MULTILINE)
        return [int(word, base) for word in re.findall(r"\w+", line[1])] if line else []


class Poller(Event):
    def open(self, revival: Revival) -> int:
        with select.epoll() as poller:
            return self.with_flags(os.dup(poller.fileno()))

    def complete(self, revival: Revival) -> None:
        for number, events, data in re.findall(
            r"^tfd: *(\d+) events: *(\w+) data: *(\w+)", self.info, re.MULTILINE
        ):
            with suppress(OSError):  # That descriptor is dead, and named.
                revival.copy.order(WATCH, self.number, int(number), int(events, 16), int(data, 16))


class Counter(Event):
    def open(self, revival: Revival) -> int:
        flags = os.O_CLOEXEC | EFD_SEMAPHORE * any(self.numbers("eventfd-semaphore"))
        descriptor = checked(libc.eventfd(0, flags))
        os.write(descriptor, struct.pack("Q", sum(self.numbers("eventfd-count", 16))))
        return self.with_flags(descriptor)


class Timer(Event):
    def open(self, revival: Revival) -> int:
        descriptor = checked(libc.timerfd_create(sum(self.numbers("clockid")), os.O_CLOEXEC))
        left = [0, 1] if any(self.numbers("ticks")) else self.numbers("it_value")
        times = (ctypes.c_long * 4)(*self.numbers("it_interval"), *left)
        libc.timerfd_settime(descriptor, 0, times, None)
        return self.with_flags(descriptor)


class ProcessHandle(Event):
    """By which asyncio learns that a child has ended."""

    def __init__(self, rows: list[Row], name: str, info: str) -> None:
        super().__init__(rows, name, info)
        self.has_ended = "Pid:\t-1" in self.info

    def open(self, revival: Revival) -> int:
        with suppress(OSError):
            if not (self.has_ended or revival.root):
                return self.with_flags(open_process(sum(self.numbers("Pid"))))
        return checked(libc.eventfd(1, os.O_CLOEXEC))  # It has ended, so this is ready too.


def describe_event(rows: list[Row], path: str, info: str) -> Description:
    name = path.partition(":")[2].strip("[]")
    kinds = {"eventpoll": Poller, "eventfd": Counter, "timerfd": Timer, "pidfd": ProcessHandle}
    return kinds[name](rows, name, info) if name in kinds else Description(rows, name)
