"""One executor's session on a server. All of this blocks."""

from __future__ import annotations

import math
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Any

from .._errors import Error, NotStartedError
from .._native import close_at_exit
from .._tools import Toolbox
from .choices import Choices
from .displays import OutputFolder
from .files import Upload, file_upload
from .frames import Header
from .job import Job, in_background
from .link import HURRIED_SECONDS, Gone, Link, Patience, Unbegun, Unreachable
from .server import Server

RENEWALS_PER_LEASE = 4
UNSTARTED: dict[str, Any] = {"work_dir": None, "output_dir": None, "resumed": None}


def new_name() -> str:
    return f"python-{secrets.token_hex(8)}"


def definitions(toolbox: Toolbox) -> dict[str, Any]:
    return {
        name: {"signature": tool.signature, "doc": tool.doc} for name, tool in toolbox.tools.items()
    }


class Session:
    def __init__(self, server: Server, choices: Choices, toolbox: Toolbox) -> None:
        self.server = server
        self.choices = choices
        self.tools = definitions(toolbox)
        self.approves = toolbox.approve is not None
        self.output_folder = OutputFolder(choices.output_dir, choices.temporary_output_dir)
        self.numbers = count(1)
        self.pid = os.getpid()
        # None unless it has started.
        self.link: Link | None = None
        self.description = UNSTARTED
        # How many blocks it has run, and how many values, rollbacks and such it has taken.
        self.blocks = self.marks = 0
        # What has been lost that no caller has heard of, as a clause.
        self.loss: str | None = None
        self.reopening = Lock()
        # For the thread that renews the lease: whether to stop the session as it ends.
        self.orders: SimpleQueue[bool] = SimpleQueue()
        close_at_exit(self.stop)

    def started_link(self) -> Link:
        if not (link := self.link):
            raise NotStartedError("the executor is not started; start it first")
        return link

    def patience(self, job: Job | None = None) -> Patience:
        return Patience(self.choices.link_timeout, lambda: bool(job and job.is_cancelled))

    def note(self, done: Header) -> None:
        """Each operation's end tells how the session stands."""
        self.blocks, self.marks = int(done["blocks"]), int(done["marks"])
        facts = dict(done["description"])
        # These two are of its first start, and stay so when the server has resumed it since.
        lasting = self.description if self.link else facts
        self.description = facts | {name: lasting.get(name) for name in ("resumed", "not_restored")}

    def describe(self) -> dict[str, Any]:
        link, folder = self.link, self.output_folder.path
        own = {"url": self.server.url, "session": link and link.session, "work_dir": None}
        return self.description | own | {"output_dir": folder and str(folder)}

    # ---- Its life ----

    def open(
        self, name: str, patience: Patience, job: Job | None, upload: Upload | None = None
    ) -> tuple[Link, Header]:
        """Starts the session, or has the server resume it, or finds that it is running."""
        link = Link(self.server, name)
        lease = self.choices.link_timeout

        def note_link(number: int, link_id: str | None) -> None:
            nonlocal link
            link = replace(link, id=link_id)
            patience.seconds = lease  # There is a server, so it is worth waiting for.
            if job and link_id:
                job.note_begun(partial(self.tell, link, type="cancel", number=number))

        while True:
            number = next(self.numbers)
            fields = {
                "type": "start",
                "number": number,
                "options": self.choices.for_server,
                "tools": self.tools,
                "approves": self.approves,
                "lease": lease if lease < math.inf else None,
            }
            try:
                on_link = partial(note_link, number)
                done = link.ask(fields, patience, upload, on_link, self.choices.resume)
                return link, done
            except Unbegun as reason:
                patience.wait(reason)

    def start(self, job: Job) -> None:
        self.output_folder.open_if_given()
        path = self.choices.resume
        upload = file_upload(path, job.check)[0] if path else None
        # A wrong address is to be told at once.
        link, done = self.open(new_name(), Patience(0), job, upload)
        self.begin_with(link, done)
        if resumed := self.description["resumed"]:
            resumed["path"] = str(path)

    def begin_with(self, link: Link, done: Header) -> None:
        self.note(done)
        self.loss = None
        self.orders = SimpleQueue()
        self.link = link
        in_background(partial(self.keep_lease, self.orders))

    def reopen(self, gone: Link, job: Job | None = None) -> None:
        """After the session has idled out, or the server has been restarted."""
        with self.reopening:
            if self.link is not gone:
                return
            blocks, marks = self.blocks, self.marks
            link, done = self.open(gone.session, self.patience(job), job)
            self.note(done)
            self.link = link
            news = "".join(f"; {line}" for line in done["news"].splitlines())
            if not done["was_resumed"]:
                self.loss = f"the server lost the session, so its variables are gone{news}"
            elif self.blocks < blocks or self.marks < marks:
                self.loss = f"the server lost the session, and resumed an earlier save{news}"

    def keep_lease(self, orders: SimpleQueue[bool]) -> None:
        seconds = self.choices.link_timeout / RENEWALS_PER_LEASE
        while True:
            try:
                if orders.get(timeout=seconds if seconds < math.inf else None):
                    self.stop()
                return
            except Empty:
                if link := self.link:
                    self.tell(link, type="renew")

    def abandon(self) -> None:
        """For the collector, which may run in the midst of anything."""
        self.orders.put(True)

    def stop(self) -> None:
        """It cannot fail. A server that is out of reach ends the session when the lease does."""
        if (link := self.link) and self.pid == os.getpid():
            self.tell(link, type="stop")
            self.link, self.description = None, UNSTARTED
            self.orders.put(False)
            self.output_folder.close()

    # ---- Beside its operations ----

    def tell(self, link: Link, **fields: Any) -> None:
        """For what nobody waits to hear the fate of."""
        seconds = min(self.choices.link_timeout, HURRIED_SECONDS)
        with suppress(Error, Gone, Unbegun, Unreachable, ValueError, KeyError):
            link.ask(fields, Patience(seconds))

    def ask(self, fields: Mapping[str, Any]) -> Header:
        """A session that is gone is opened again."""
        while True:
            link = self.started_link()
            try:
                return link.ask(fields, self.patience())
            except Gone:
                self.reopen(link)
