"""Receives a saved session's variables, and binds each that can be loaded whole."""

from __future__ import annotations

import gc
import pickle
import random
import socket
from collections import deque
from types import ModuleType
from typing import Any

from . import (
    environment,
    import_path,
    layout,
    outputs,
    own_modules,
    rebuild,
    set_order,
    surroundings,
)
from .library_changes import Reader
from .salvage import Missing, Salvager, describe

# Makes the namespace the first thing in the memo, as it was for the pickler.
PRELUDE = pickle.NONE + pickle.BINPERSID + pickle.MEMOIZE + pickle.STOP
# A secret may have as few as 4 bytes, so a marker is of characters that text hardly ever has.
MARKER_SIZE = 8
MARKER_CHARACTERS = [chr(code) for code in range(14, 27)]
LONGEST_REASON = 200
# Every version of Python has these names.
OLDER_NAMES = {("enum", "EnumType"): "EnumMeta"}


class Source:
    """The file and the buffers of an unpickler, which are those of one entry after another."""

    def __init__(self) -> None:
        self.rest = memoryview(PRELUDE)
        self.waiting: deque[Any] = deque()

    def open(self, entry: layout.Entry) -> None:
        self.rest = memoryview(entry.pieces[0][0])
        self.waiting = deque(runs[0] for runs in entry.pieces[1:])

    def take(self, size: int) -> memoryview:
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def read(self, size: int) -> bytes:
        return bytes(self.take(size))

    def readinto(self, room: Any) -> int:
        taken = self.take(len(room))
        room[: len(taken)] = taken
        return len(taken)

    def readline(self) -> bytes:
        raise pickle.UnpicklingError("protocol 5 has no lines")

    def __iter__(self) -> Source:
        return self

    def __next__(self) -> Any:
        return self.waiting.popleft()


class Loader:
    def __init__(self, namespace: dict[str, Any], secrets: dict[str, str]) -> None:
        self.secrets = secrets
        self.source = Source()
        self.packages_used: set[str] = set()
        self.salvager: Salvager | None = None
        loader = self

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, key: Any) -> Any:
                return namespace

            def find_class(self, module: str, name: str) -> Any:
                loader.packages_used.add(module.partition(".")[0])
                if module == rebuild.NAME_IN_FILE:
                    return getattr(rebuild, name)
                return super().find_class(module, OLDER_NAMES.get((module, name), name))

        self.unpickler = Unpickler(self.source, buffers=self.source)
        self.unpickler.load()

    def salvager_from(self, label: str) -> Salvager:
        """It remembers what was loaded before the entry with that label."""
        if not self.salvager:
            memo: dict[int, Any] = self.unpickler.memo.copy()
            ends = (key for key, each in memo.items() if type(each) is str and each == label)
            end = max(ends, default=len(memo))
            self.salvager = Salvager(self.source, self.source)
            self.salvager.memo = {key: each for key, each in memo.items() if key < end}
            self.salvager.find_class = self.unpickler.find_class
        return self.salvager

    def fill_blanks(self, entry: layout.Entry, label: str) -> None:
        for blank in entry.blanks:
            runs, start, size = entry.pieces[blank["piece"]], blank["offset"], blank["size"]
            if type(runs[0]) is Missing:
                continue
            if blank["name"] in self.secrets:
                runs[0][start : start + size] = self.secrets[blank["name"]].encode(
                    blank["encoding"]
                )
                continue
            reason = f"it holds the secret {blank['name']}, which is missing or differs now"
            markers = self.salvager_from(label).markers
            marker = next(
                (key for key in markers if markers[key] == reason and len(key) <= size), None
            )
            marker = marker or "".join(
                random.SystemRandom().choices(MARKER_CHARACTERS, k=min(size, MARKER_SIZE))
            )
            markers[marker] = reason
            runs[0][start : start + len(marker)] = marker.encode()
            if blank["piece"]:
                runs[0] = Missing(reason)

    def load(self, entry: layout.Entry, label: str) -> Any:
        self.fill_blanks(entry, label)
        if not self.salvager:
            self.source.open(entry)
            try:
                return self.unpickler.load()[1]
            except (Exception, SystemExit):
                pass
        self.source.open(entry)
        return self.salvager_from(label).load_whole()


def differences(facts: dict[str, Any], packages_used: set[str]) -> list[dict[str, str]]:
    then = {"Python": facts["python"], **facts["packages"]}
    now = {"Python": surroundings.python_version(), **surroundings.package_versions()}
    return [
        {"name": name, "saved": then[name], "now": now[name]}
        for name in ("Python", *sorted(packages_used & then.keys() & now.keys()))
        if then[name] != now[name]
    ]


class Resume:
    def __init__(self, shell: Any, facts: dict[str, Any], secrets: dict[str, str]) -> None:
        self.shell = shell
        self.loader = Loader(shell.user_ns, secrets)
        self.modules = own_modules.Restorer(facts.get("modules", {}))
        # Why each thing is lacking, by what the report calls it.
        self.lacking: dict[str, str] = {}
        self.variable_count = 0
        self.is_whole = True

    def put_back(self, entry: layout.Entry, value: Any) -> None:
        if entry.kind == layout.VARIABLE:
            self.shell.user_ns[entry.name] = value
            self.variable_count += 1
            if issubclass(type(value), ModuleType):
                self.loader.packages_used.add(value.__name__.partition(".")[0])
        elif entry.kind == layout.RANDOM_STATE:
            surroundings.set_random_state(entry.name, value)
        elif entry.kind == layout.ENVIRONMENT:
            environment.apply(value)
        elif entry.kind == layout.OUTPUT:
            outputs.put_back(self.shell, int(entry.name), value)
        elif entry.kind == layout.MODULE_VALUE:
            self.put_in_module(*value)
        elif entry.kind == layout.SET_ORDER and set_order.have_changed(value):
            self.lacking[layout.title_of(entry.kind, entry.name)] = "its items are the same"

    def put_in_module(self, name: str, route: own_modules.Route, value: Any) -> None:
        module = self.modules.module(name)
        if isinstance(module, BaseException):
            self.lacking[f"the state of {name}"] = describe(module)
            self.is_whole = False
        else:
            self.modules.put_back(name, route, value)

    def load(self, entry: layout.Entry, label: str) -> None:
        value = self.loader.load(entry, label)
        entry.pieces.clear()
        if type(value) is not Missing:
            try:
                self.put_back(entry, value)
            except Exception as error:
                value = Missing(describe(error))
        # A set that is missing is reported as its variable.
        if type(value) is Missing and entry.kind != layout.SET_ORDER:
            self.lacking[layout.title_of(entry.kind, entry.name)] = value.reason
            self.is_whole &= entry.kind not in layout.PRECIOUS

    def load_all(self, entries: list[layout.Entry]) -> None:
        was_collecting = gc.isenabled()
        gc.disable()  # It would go over the new objects again and again.
        try:
            for number, entry in enumerate(entries):
                self.load(entry, f"\0{number}")
        finally:
            if was_collecting:
                gc.enable()
        for name in self.modules.changed():
            self.lacking[f"the code of {name}"] = "its file differs now; the new text is imported"


def resume(shell: Any, sock: socket.socket, arguments: dict[str, Any]) -> dict[str, Any]:
    facts, entries = layout.receive(sock)
    work_dir = arguments["work_dir"]
    if "import_path" in facts:
        import_path.arrange(facts["import_path"], work_dir)
    lacking = facts["not_saved"] + surroundings.enter_folders(facts["folders"], work_dir)
    outputs.continue_from(shell, facts.get("next_number", 0))
    work = Resume(shell, facts, arguments["secrets"])
    work.load_all(entries)
    reader = Reader.of(shell)
    reader.bindings.update(facts.get("bindings", {}))
    reader.resumed_texts += rebuild.sources.values()
    lacking += [
        {"name": name, "reason": why[:LONGEST_REASON]} for name, why in work.lacking.items()
    ]
    if work.is_whole:
        names = {entry.name for entry in entries if entry.kind in layout.PRECIOUS}
        surroundings.remember_save(shell, arguments["id"], names)
    return {
        "variables": work.variable_count,
        "not_restored": lacking,
        "versions": differences(facts, work.loader.packages_used),
        "is_whole": work.is_whole,
    }
