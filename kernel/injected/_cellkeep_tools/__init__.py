"""The caller's tools, as names in a kernel's namespace. It is sent to a kernel that has any."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from .calls import line
from .functions import make_function

current_offer: dict[str, Any] | None = None
# For each top-level name: the definitions of its tools, and the function or group made of them.
definitions: dict[str, dict[str, Any]] = {}
made: dict[str, Any] = {}


def by_next_part(tools: dict[str, Any], prefix: str) -> dict[str, dict[str, Any]]:
    parts: dict[str, dict[str, Any]] = {}
    for name, definition in tools.items():
        parts.setdefault(name[len(prefix) :].partition(".")[0], {})[name] = definition
    return parts


def make(name: str, tools: dict[str, Any]) -> Any:
    """A group is a module, so that help() and dir() list what it has."""
    if name in tools:
        return make_function(name, **tools[name])
    parts = by_next_part(tools, name + ".")
    members = {part: make(f"{name}.{part}", inside) for part, inside in parts.items()}
    group = ModuleType(name, f"Tools: {', '.join(tools)}")
    vars(group).update(members, __all__=list(members))
    return group


def take_offer(shell: Any, offer: dict[str, Any], supply: dict[str, Any]) -> None:
    """A name whose tools are unchanged is left alone, since code may have rebound it."""
    global current_offer, definitions
    line.path, line.limit = offer["socket"], supply["limit"]
    offered = by_next_part(supply["tools"], "")
    for name in definitions.keys() - offered.keys():
        shell.drop_by_id({name: made.pop(name)})
    for name, tools in offered.items():
        if definitions.get(name) != tools:
            made[name] = make(name, tools)
            shell.push({name: made[name]}, interactive=False)
    current_offer, definitions = offer, offered


def withdraw(shell: Any) -> None:
    """A resumed session has only the tools of whoever resumes it."""
    take_offer(shell, {"socket": ""}, {"limit": line.limit, "tools": {}})


def begin_block(shell: Any) -> None:
    for name in made.keys() - shell.user_ns.keys():  # As after del or %reset.
        shell.push({name: made[name]}, interactive=False)
    line.open()


def end_block() -> None:
    line.close()
