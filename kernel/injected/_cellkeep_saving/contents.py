"""The values that a save pickles, in the order of their loading, and what it knows it lacks."""

from __future__ import annotations

from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any, Iterator, NamedTuple

from . import environment, layout, outputs, own_modules, set_order, surroundings
from .library_changes import Reader

EDITED = "its file was changed after the import; the new text is imported"


class Item(NamedTuple):
    kind: str
    name: str
    value: Any


def turn_of(value: Any) -> int:
    """Loading a value can run a block's code, which may use imports and other definitions."""
    kind = type(value)
    return 0 if issubclass(kind, ModuleType) else 1 if issubclass(kind, (FunctionType, type)) else 2


def variables_of(shell: Any) -> list[tuple[str, Any]]:
    hidden = {**shell.user_ns_hidden, "_": getattr(shell.displayhook, "_", None)}
    found = [
        (name, value)
        for name, value in list(shell.user_ns.items())
        if type(name) is str
        and not (name.startswith("__") and name.endswith("__"))
        and not (name in hidden and hidden[name] is value)
    ]
    return sorted(found, key=lambda pair: turn_of(pair[1]))


class Contents:
    """It is gathered in the session, so that every copy of that has the same items."""

    def __init__(self, shell: Any, secrets: dict[str, str]) -> None:
        self.variables = variables_of(shell)
        self.items: list[Item] = []
        self.lacking: list[dict[str, str]] = []
        self.modules: dict[str, dict[str, Any]] = {}
        with self.trying("the changes to os.environ"):  # First, since imports read it.
            for change in environment.changes():
                self.add_variable_of_environment(change, secrets)
        self.add(layout.VARIABLE, self.variables)
        with self.trying("the state of your own modules"):
            for module in own_modules.find():
                self.add_module(module)
        self.add(layout.OUTPUT, outputs.outputs_of(shell))
        with self.trying("the order of sets"):
            orders = [(name, set_order.orders_in(value)) for name, value in self.variables]
            self.add(layout.SET_ORDER, [(name, found) for name, found in orders if found])
        self.add(layout.RANDOM_STATE, list(surroundings.random_states().items()))
        self.reader = Reader.of(shell)
        self.imported_objects: dict[int, tuple[str, str]] = {}
        with self.trying("changes to libraries"):
            self.reader.read_new_blocks()
            self.imported_objects = self.reader.imported_objects()

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        """Whatever code has done to these, the variables are still saved."""
        try:
            yield
        except Exception as error:
            self.lacking.append({"name": name, "reason": f"{type(error).__name__}: {error}"})

    def add(self, kind: str, values: list[tuple[Any, Any]]) -> None:
        self.items += [Item(kind, str(name), value) for name, value in values]

    def add_variable_of_environment(self, change: dict[str, Any], secrets: dict[str, str]) -> None:
        """The session's own secrets become blanks, and so can be saved."""
        if environment.looks_secret(change) and change["value"] not in secrets.values():
            name = layout.title_of(layout.ENVIRONMENT, change["name"])
            self.lacking.append({"name": name, "reason": "it looks like a secret"})
        else:
            self.add(layout.ENVIRONMENT, [(change["name"], change)])

    def add_module(self, module: own_modules.OwnModule) -> None:
        self.modules[module.name] = own_modules.describe(module)
        if self.modules[module.name]["was_edited"]:
            self.lacking.append({"name": f"the code of {module.name}", "reason": EDITED})
        for route, value in module.values:
            label = own_modules.label_of(module.name, route)
            self.items.append(Item(layout.MODULE_VALUE, label, (module.name, route, value)))
