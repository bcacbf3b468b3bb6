"""The magics that a notebook has beyond those of IPython's shell."""

# IPython is only partly typed, and differently in each version.
# mypy: disable-error-code="no-untyped-call, untyped-decorator"

from __future__ import annotations

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from IPython.core.error import UsageError
from IPython.core.page import page


def open_store() -> Any:
    """The default profile's, where other kernels look too. Nothing else here touches it."""
    from IPython.paths import get_ipython_dir

    for name in ("IPython.external.pickleshare", "pickleshare"):
        if find_spec(name):
            folder = os.path.join(get_ipython_dir(), "profile_default", "db")
            return import_module(name).PickleShareDB(folder)
    raise UsageError("With this IPython, %store needs the package pickleshare.")


def add_store(shell: Any) -> None:
    """IPython's one default extension."""
    from IPython.extensions.storemagic import StoreMagics

    magics = StoreMagics(shell)

    def store(line: str) -> None:
        in_memory, shell.db = shell.db, open_store()
        try:
            magics.store(line)
        finally:
            shell.db = in_memory

    store.__doc__ = magics.store.__doc__
    shell.register_magic_function(store)
    shell.extension_manager.loaded.add("storemagic")


def add_magics(shell: Any) -> None:
    def autosave(line: str) -> None:
        """Does nothing: saving is up to the client."""

    def clear(line: str) -> None:
        """Clear the block's output."""
        shell.display_pub.clear_output()

    def less(line: str) -> None:
        """Show a file."""
        with open(os.path.expanduser(line), encoding="utf-8", errors="replace") as file:
            page(file.read())

    add_store(shell)
    for name, magic in {"autosave": autosave, "clear": clear, "less": less, "more": less}.items():
        shell.register_magic_function(magic, magic_name=name)
