"""What is shared by the parts of a snapshot while they are given back to a copy."""

from __future__ import annotations

import fcntl
import os
from contextlib import ExitStack
from typing import Any

from ..paused import Paused, Row

STATUS_FLAGS = os.O_APPEND | os.O_NONBLOCK | os.O_DIRECT | os.O_NOATIME


class Gone(Exception):
    """Something cannot be brought back. The text names it for the user."""


class Revival(ExitStack):
    def __init__(self, copy: Paused, outputs: list[int], is_fork: bool) -> None:
        super().__init__()
        self.copy = copy
        self.outputs = outputs  # The write ends of the stdout and stderr pipes.
        self.is_fork = is_fork  # Whether the source lives on.
        # What did not come back, by ("descriptor", number), ("process", pid) or a key of its own.
        self.notes: dict[tuple[str, Any], str] = {}
        self.made: dict[object, Any] = {}  # Things that several descriptors share.
        self.grown: dict[int, tuple[str, int]] = {}  # Appended files: their names and old sizes.
        self.stale: dict[str, list[int]] = {}  # Databases that must be closed: their descriptors.
        self.harmful: list[str] = []  # Those of them without whose closing the copy is not used.
        self.moved: dict[str, tuple[int, int, int]] = {}  # See worker/moved_databases.py.
        # A copy that only shows that waking works. It is given nothing that reaches outside it.
        self.is_rehearsal = False
        self.sockets: dict[int, int] = {}  # The former worker's connections, by inode.
        self.reset: list[int] = []  # The descriptors of connections that were not handed over.
        self.used: list[int] = []  # Those of them that the former worker still has.
        self.spares_transactions = False  # Whether not to wake at the cost of one.
        self.copied: tuple[str, str] | None = None  # A work directory, and a fork's copy of it.
        self.root = ""  # In an isolated fork: what leads from the front's files to the copy's.
        self.has_own_network = False

    def in_copy(self, path: str) -> str | None:
        """The path's counterpart in a fork that has its own copy of the work directory."""
        if self.copied and os.path.join(path, "").startswith(os.path.join(self.copied[0], "")):
            return os.path.normpath(
                os.path.join(self.copied[1], os.path.relpath(path, self.copied[0]))
            )
        return None

    def own(self, descriptor: int) -> int:
        """Closes it at the end."""
        self.callback(os.close, descriptor)
        return descriptor


class Description:
    """An open file description: what duplicates of a descriptor share."""

    is_exclusive = False  # Whether it can be had again only once the source has died.

    def __init__(self, rows: list[Row], name: str = "") -> None:
        self.rows = rows
        self.number = rows[0].number
        self.flags = rows[0].flags
        self.name = f"{name} (descriptor {self.number})"

    def open(self, revival: Revival) -> int:
        """A new descriptor to put in its place. Raises Gone or OSError."""
        raise Gone(self.name)

    def open_dead(self) -> int:
        """One that fails when used. Were the number left free, a stale object could write into
        whichever file got it next."""
        return os.open(os.devnull, os.O_PATH)

    def open_dead_for(self, revival: Revival) -> int:
        return self.open_dead()

    def complete(self, revival: Revival) -> None:
        """Whatever has to wait until every descriptor is in place."""

    def with_flags(self, descriptor: int) -> int:
        fcntl.fcntl(descriptor, fcntl.F_SETFL, self.flags & STATUS_FLAGS)
        return descriptor
