"""What the client has to change in a server's result, or say in place of one."""

import dataclasses
from typing import Any, get_origin

from .._results import Result
from .displays import Displays

Fields = dict[str, Any]

EXIT_CANCELLED = 125


def empty_result(index: int, language: str, state: str) -> Fields:
    fields: Fields = {
        field.name: [] if get_origin(field.type) is list else None
        for field in dataclasses.fields(Result)
        if not field.name.startswith("_")
    }
    return fields | {
        "index": index,
        "language": language,
        "status": "ok",
        "exit_code": 0,
        "state": state,
        "effect": "kept",
        "exited": False,
        "output": "",
        "truncated": False,
        "changed_files_complete": False,
        "duration_ms": 0,
        "tool_calls_omitted": 0,
    }


def add_to_note(fields: Fields, sentence: str) -> None:
    """The note is also the output's last line."""
    note, output = fields["note"], fields["output"]
    if note:
        output = output.removesuffix(f"[cellkeep: {note}]\n")
    if output and not output.endswith("\n"):
        output += "\n"
    fields["note"] = f"{note} {sentence}" if note else sentence
    fields["output"] = f"{output}[cellkeep: {fields['note']}]\n"


def mark_unbegun(fields: Fields) -> None:
    fields.update(status="cancelled", exit_code=EXIT_CANCELLED, effect="not-run")
    add_to_note(fields, "It was cancelled before it began.")


def mark_unknown(fields: Fields) -> None:
    """For a session that has come back as it was before the block. Else `mark_lost` follows."""
    fields.update(status="died", exit_code=1)
    if fields["state"] != "none":
        fields.update(state="restored", effect="undone")
    add_to_note(
        fields,
        "The server stopped, and has no result for this block. It may have run in part or whole, "
        "and was not sent again.",
    )


def mark_lost(fields: Fields, why: str) -> None:
    if fields["state"] != "none":
        fields["state"] = "lost"
    add_to_note(fields, f"{why[:1].upper()}{why[1:]}.")


def localise(fields: Fields, displays: Displays) -> None:
    """No path that the server has chosen is left to be taken for one here."""
    displays.keep_only(fields["files"])
    fields["files"] = [str(path) for path in displays.paths(fields["files"])]
    fields["code_file"] = None
    for name in ("output", "earlier_output", "note"):
        fields[name] = fields[name] and displays.rename_in(fields[name])
