"""Fetches the caller's tools when a block's request says that they differ from the kernel's.

So they are right after any restore, restart or fork. A stock kernel borrows this module.
"""

from __future__ import annotations

import json
import socket
import sys
from typing import Any

PACKAGE = "_cellkeep_tools"
HEAD_SIZE = 136  # Of a frame, in that package's calls.py.


def fetch(path: str) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(None)
        connection.connect(path)
        connection.sendall(bytes(HEAD_SIZE))
        with connection.makefile("rb") as answer:
            return json.loads(answer.read()[HEAD_SIZE:])


def begin_block(shell: Any, offer: dict[str, Any]) -> None:
    if getattr(sys.modules.get(PACKAGE), "current_offer", None) != offer:
        try:
            supply = fetch(offer["socket"])
        except (OSError, ValueError) as error:
            print(f"This block cannot reach its tools: {error}", file=sys.stderr)
            return
        exec(supply["code"], {})
        __import__(PACKAGE).take_offer(shell, offer, supply)
    sys.modules[PACKAGE].begin_block(shell)


def end_block() -> None:
    if package := sys.modules.get(PACKAGE):
        package.end_block()


def hook_into_ipykernel(shell: Any) -> None:
    """Not by IPython's events, which a cell magic fires again in the middle of a block."""
    kernel = shell.kernel
    before, after = kernel.pre_handler_hook, kernel.post_handler_hook
    if hasattr(kernel, "cellkeep_has_tools"):  # One that is attached to may have had them.
        return

    def before_request() -> None:
        if offer := shell.get_parent()["metadata"].get("cellkeep", {}).get("tools"):
            begin_block(shell, offer)
        before()

    def after_request() -> None:
        after()
        end_block()

    kernel.pre_handler_hook, kernel.post_handler_hook = before_request, after_request
    kernel.cellkeep_has_tools = True
