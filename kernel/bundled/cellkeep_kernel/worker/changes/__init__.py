"""What a block did to the variables, from a look at them before it and another after it.

No look outlasts its block, so none can be out of date after a restore, a fork or a `set`. A look
holds addresses and outlines, and never a variable's value, which the block may want freed.

The stock kernel borrows this package, with the two modules that it imports.
"""

from __future__ import annotations

import ast
import marshal
import re
import warnings
from itertools import chain
from typing import Any, Iterable

from ...shared.change_entries import Outline, account_of
from .outlines import cost_of, outline_of
from .reach import Aliases, within_reach

# For outlines of the other variables, before a block that may get at any; see `cost_of`.
BUDGET = 250
MOST_LISTED = 100
ABSENT = object()
NOTHING_SEEN = marshal.dumps(([], 0))


def public(names: Iterable[object]) -> list[str]:
    return [name for name in names if type(name) is str and not name.startswith("_")]


def surely_assigned(code: str, names: list[str]) -> list[str]:
    """Those of the names that the code cannot run to its end without assigning."""
    if set(names).isdisjoint(re.findall(r"(?m)^([^\s=]+) ?=", code)):
        return []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The code's have been shown.
            statements = [each for each in ast.parse(code).body if isinstance(each, ast.Assign)]
    except (SyntaxError, ValueError):
        return []
    targets = chain.from_iterable(each.targets for each in statements)
    assigned = {each.id for each in targets if isinstance(each, ast.Name)}
    return [name for name in names if name in assigned]


class Watch:
    """A failure to look, as for lack of memory, is no failure of the block."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.aliases = Aliases()
        self.read_up_to: object = ABSENT
        # The look before the running block; `code` is None if there is none.
        self.code: str | None = None
        self.is_whole = False
        self.older: list[str] = []
        self.addresses: dict[str, int] = {}
        self.outlines: dict[str, Outline] = {}

    def newest_names(self, namespace: dict[Any, Any]) -> list[str]:
        """Those added since a recent block began, in order.

        A dict has its newest keys last, and IPython adds one such as `_i7` for each block.
        """
        names, read_up_to = [], self.read_up_to
        for name in reversed(namespace):
            if name is read_up_to:
                break
            if type(name) is not str:
                continue
            if not name.startswith("_"):
                names.append(name)
            elif self.read_up_to is read_up_to and name[1:2] == "i" and name[2:].isdigit():
                self.read_up_to = name
        else:
            if self.read_up_to is read_up_to:
                self.read_up_to = ABSENT
        return names[::-1]

    def look(self, code: str) -> None:
        namespace = self.shell.user_ns
        self.older = self.newest_names(namespace)
        for name in self.older:  # Some came from no block.
            self.aliases.note(name, namespace.get(name))
        names, self.is_whole = within_reach(code, namespace, self.aliases)
        self.addresses, self.outlines = {}, {}
        for name in names:
            if not name.startswith("_") and (value := namespace.get(name, ABSENT)) is not ABSENT:
                self.addresses[name], self.outlines[name] = id(value), outline_of(value)
        if self.is_whole:
            self.look_at_the_rest(namespace)

    def look_at_the_rest(self, namespace: dict[Any, Any]) -> None:
        rest = [name for name in public(list(namespace)) if name not in self.addresses]
        self.addresses.update(zip(rest, map(id, map(namespace.get, rest))))
        left = BUDGET
        while rest and left > 0:
            name = rest.pop()
            self.outlines[name] = outline_of(namespace.get(name))
            left -= cost_of(self.outlines[name])

    def differing(self, code: str, ran_to_end: bool) -> dict[str, Outline | None]:
        """The names, each with its present outline if that has been made."""
        namespace = self.shell.user_ns
        found: dict[str, Outline | None] = {}
        doubtful = []
        for name, address in self.addresses.items():
            value, earlier = namespace.get(name, ABSENT), self.outlines.get(name)
            present = outline_of(value) if earlier and value is not ABSENT else None
            if present != earlier:
                found[name] = present
            elif present and present[-1] is not None:
                continue  # Its whole value is the same.
            elif id(value) != address:
                found[name] = present
            elif present:
                doubtful.append(name)
        # A new value can lie where the old one did, as after two assignments.
        if doubtful and ran_to_end and "=" in code:
            found.update(dict.fromkeys(surely_assigned(code, doubtful)))
        for name in self.added(namespace):
            found.setdefault(name, None)
        return found

    def added(self, namespace: dict[Any, Any]) -> list[str]:
        knows_newest = self.read_up_to is ABSENT or self.read_up_to in namespace
        newest = self.newest_names(namespace)
        if self.is_whole:
            return [name for name in public(list(namespace)) if name not in self.addresses]
        if not (newest and knows_newest):
            return []
        older = {*self.older, *self.addresses}
        return [name for name in newest if name not in older]

    def tell(self, found: dict[str, Outline | None]) -> bytes:
        namespace, ipythons = self.shell.user_ns, self.shell.user_ns_hidden
        entries: list[tuple[str, Outline | None, Outline | None]] = []
        omitted = 0
        for name, present in found.items():
            value, hidden = namespace.get(name, ABSENT), ipythons.get(name, ABSENT)
            exists = value is not ABSENT and value is not hidden
            was = name in self.addresses and self.addresses[name] != id(hidden)
            was &= exists or hidden is ABSENT  # %reset makes IPython's own names anew.
            self.aliases.note(name, value if exists else None)
            if (was or exists) and len(entries) == MOST_LISTED:
                omitted += 1
            elif was or exists:
                before = self.outlines.get(name, ()) if was else None
                after = (present or outline_of(value)) if exists else None
                entries.append((name, before, after))
        return marshal.dumps((entries, omitted))

    def begin_block(self, code: str) -> None:
        try:
            self.look(code)
            self.code = code
        except Exception:
            self.code = None

    def end_block(self, ran_to_end: bool) -> bytes:
        """For `account_of`. It is empty if nothing was compared."""
        code, self.code = self.code, None
        if code is None:
            return b""
        try:
            found = self.differing(code, ran_to_end)
            return self.tell(found) if found else NOTHING_SEEN
        except Exception:
            return b""


def hook_into_ipykernel(shell: Any) -> None:
    """Not by IPython's events, which a cell magic fires again in the middle of a block."""
    kernel, watch = shell.kernel, Watch(shell)
    begin, end = kernel.init_metadata, kernel.finish_metadata

    def before_request(request: Any) -> Any:
        if not request["content"].get("silent"):
            watch.begin_block(request["content"].get("code", ""))
        return begin(request)

    def after_request(request: Any, metadata: Any, reply: Any) -> Any:
        if watch.code is not None and reply.get("status") != "aborted":
            reply["cellkeep"] = account_of(watch.end_block(reply["status"] == "ok"))
        return end(request, metadata, reply)

    kernel.init_metadata, kernel.finish_metadata = before_request, after_request
