"""Sends the session's variables. All that they can make Python run is run in a copy."""

from __future__ import annotations

import gc
import math
import socket
import sys
import time
from types import FunctionType
from typing import Any

from . import import_path, layout, outputs, rebuild, surroundings
from .contents import Contents
from .isolation import NO_STEP, Stopped, run_in_copy
from .pickling import Arrays, Pickler

DEEPEST = 10_000
LONGEST_REASON = 200
# These hand the work to threads, which a copy lacks. So the session takes their objects apart.
NEED_THEIR_THREADS = ("polars.",)


def explain(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if type(error) is TypeError else f"{type(error).__name__}: {text}"


def needs_its_threads(kind: type) -> bool:
    return str(kind.__module__).startswith(NEED_THEIR_THREADS) and "__getstate__" in vars(kind)


class Save:
    def __init__(self, shell: Any, sock: socket.socket, arguments: dict[str, Any]) -> None:
        self.namespace = shell.user_ns
        self.sock = sock
        self.secrets: dict[str, str] = arguments["secrets"]
        self.work_dir: str = arguments["work_dir"]
        self.next_number = outputs.next_number(shell)
        self.contents = Contents(shell, self.secrets)
        self.items = self.contents.items
        self.others = surroundings.running_threads() + surroundings.open_files(self.work_dir)
        # Why each value is left out, by its place in `items`.
        self.failures: dict[int, str] = {}
        # By id: what the session has taken apart, or the error that it met; and what it should.
        self.reduced: dict[int, Any] = {}
        self.wanted: list[int] = []
        self.has_asked = False

    # ---- In the copy ----

    def reduced_outside(self, value: Any) -> Any:
        if not needs_its_threads(type(value)):
            return NotImplemented
        if id(value) not in self.reduced:
            if self.has_asked:  # Then the copy has made it, and can only try by itself.
                return NotImplemented
            self.wanted.append(id(value))
            return object, ()
        outcome = self.reduced[id(value)][1]
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def pickle_all(self, step: Any) -> list[layout.Entry] | None:
        """None after a failure, which spoils the memo. The rest is tried, to find them all."""
        arrays = Arrays([value for _, value in self.contents.variables])
        imported = self.contents.imported_objects
        pickler = Pickler(self.namespace, arrays, self.reduced_outside, imported)
        entries: list[layout.Entry] = []
        known_failures = len(self.failures)
        for number, (kind, name, value) in enumerate(self.items):
            if number in self.failures:
                continue
            if kind == layout.SET_ORDER and name in self.failed(layout.VARIABLE):
                continue
            step[0] = number
            try:
                pieces = pickler.pieces_of(f"\0{len(entries)}", value)
                entries.append(layout.Entry(name, kind, pieces))
            except BaseException as error:
                self.failures[number] = explain(error)
                pickler = Pickler(self.namespace, arrays, self.reduced_outside, imported)
        step[0] = NO_STEP
        return entries if len(self.failures) == known_failures else None

    def failed(self, kind: str) -> set[str]:
        return {self.items[each].name for each in self.failures if self.items[each].kind == kind}

    def hide_secrets(self, text: str) -> str:
        for name, secret in self.secrets.items():
            text = text.replace(secret, f"${name}")
        return text[:LONGEST_REASON]

    def left_out(self) -> list[dict[str, str]]:
        failed = [
            {"name": layout.title_of(*self.items[number][:2]), "reason": reason}
            for number, reason in sorted(self.failures.items())
        ]
        changes = self.contents.reader.lacking(set(map(int, self.failed(layout.OUTPUT))))
        return [
            {key: self.hide_secrets(text) for key, text in each.items()}
            for each in (*failed, *self.others, *self.contents.lacking, *changes)
        ]

    def send(self, step: Any) -> dict[str, Any]:
        sys.setrecursionlimit(max(DEEPEST, sys.getrecursionlimit()))
        sys.modules[rebuild.NAME_IN_FILE] = rebuild
        for each in vars(rebuild).values():
            if isinstance(each, FunctionType) and each.__module__ == rebuild.__name__:
                each.__module__ = rebuild.NAME_IN_FILE
        entries = self.pickle_all(step)
        if entries is None or self.wanted:
            return {"wanted": self.wanted, "failures": list(self.failures.items())}
        for entry in entries:
            layout.find_secrets(entry, self.secrets)
        facts = {
            "python": surroundings.python_version(),
            "packages": surroundings.package_versions(),
            "folders": {"current": surroundings.current_folder(self.work_dir)},
            "import_path": import_path.describe(self.work_dir),
            "modules": self.contents.modules,
            "bindings": self.contents.reader.bindings,
            "next_number": self.next_number,
            "not_saved": self.left_out(),
        }
        size = layout.send(self.sock, facts, entries)
        count = sum(entry.kind == layout.VARIABLE for entry in entries)
        return {"variables": count, "size": size, "not_saved": facts["not_saved"]}

    # ---- In the session ----

    def reduce_here(self, wanted: set[int]) -> None:
        self.has_asked = True
        found = [
            each
            for each in gc.get_objects()
            if id(each) in wanted and needs_its_threads(type(each))
        ]
        for each in found:
            try:
                self.reduced[id(each)] = each, each.__reduce_ex__(5)
            except Exception as error:
                self.reduced[id(each)] = each, error

    def run(self, deadline: float) -> dict[str, Any]:
        while True:
            try:
                answer: dict[str, Any] = run_in_copy(self.send, [self.sock.fileno()], deadline)
            except Stopped as stopped:
                if stopped.step == NO_STEP:
                    raise
                self.failures[stopped.step] = str(stopped)
                continue
            if "wanted" not in answer:
                return answer
            # The next copy is a fresh one, since this one's objects may have been changed.
            self.failures.update(answer["failures"])
            if answer["wanted"]:
                self.reduce_here(set(answer["wanted"]))


def save(shell: Any, sock: socket.socket, arguments: dict[str, Any]) -> dict[str, Any]:
    deadline = time.monotonic() + (arguments["timeout"] or math.inf)
    work = Save(shell, sock, arguments)
    answer = work.run(deadline)
    names = {item.name for item in work.items if item.kind in layout.PRECIOUS}
    failed = {name for kind in layout.PRECIOUS for name in work.failed(kind)}
    earlier = surroundings.earlier_saves(shell)
    answer["supersedes"] = [key for key in earlier if not earlier[key] & failed]
    surroundings.remember_save(shell, arguments["id"], names - failed)
    return answer
