"""`Out`, and the names such as `_` and `_3` that IPython gives to the same values."""

from __future__ import annotations

from typing import Any

LATEST = ("_", "__", "___")


def outputs_of(shell: Any) -> list[tuple[int, Any]]:
    found = shell.history_manager.output_hist
    return [(number, found[number]) for number in sorted(n for n in found if type(n) is int)]


def next_number(shell: Any) -> int:
    return len(shell.history_manager.input_hist_parsed)


def put_back(shell: Any, number: int, value: Any) -> None:
    """A variable of the session's own with such a name stays."""
    hook = shell.displayhook
    names = {f"_{number}": value, **dict(zip(LATEST, (value, hook._, hook.__)))}
    free = {
        name: each
        for name, each in names.items()
        if name not in shell.user_ns or shell.user_ns[name] is getattr(hook, name, hook)
    }
    shell.history_manager.output_hist[number] = value
    hook._, hook.__, hook.___ = (names[name] for name in LATEST)
    shell.push(free, interactive=False)


def continue_from(shell: Any, number: int) -> None:
    """Or the next blocks would take the numbers of those that were saved."""
    history = shell.history_manager
    if number <= next_number(shell):
        return
    for inputs in (history.input_hist_parsed, history.input_hist_raw):
        inputs.extend([""] * (number - len(inputs)))
    shell.execution_count = number
    if hasattr(shell, "block_number"):  # The bundled kernel's front keeps a count of its own.
        type(shell.displayhook).prompt_count = property(
            lambda hook: max(shell.block_number, next_number(shell) - 1)
        )
