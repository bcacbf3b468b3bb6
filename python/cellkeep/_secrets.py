"""The secrets of this program's executors. A notebook can be given any text, from any of them, so
it hides them all."""

from ._native import Owned, call, lib, take_text

# Each is JSON. The latest is last.
_known: dict[str, None] = {}


def remember_secrets(options: Owned) -> None:
    secrets = take_text(lib.cellkeep_options_secrets(options))
    _known.pop(secrets, None)
    _known[secrets] = None


def hide_secrets(notebook: Owned) -> None:
    for secrets in list(_known):
        call(lib.cellkeep_notebook_hide_secrets, notebook, secrets.encode())
