"""The entries of `changes`, each with the few words that tell it to a model.

The front makes them, since the worker would have to copy each page that this touches.
"""

from __future__ import annotations

import marshal
from typing import Any, Tuple

# The type's name; a length or a shape; a dtype; the columns' names and dtypes; and the whole value
# in a tuple, if it is a small one that cannot change. All but the first may be None.
Outline = Tuple[Any, ...]

MOST_LISTED_COLUMNS = 50
LONGEST_NAME = 80
MOST_NAMED_COLUMNS = 3
LONGEST_WORD = 32
TIMES = "\N{MULTIPLICATION SIGN}"


def word(name: str, longest: int = LONGEST_WORD) -> str:
    return name if len(name) <= longest else name[: longest - 3] + "..."


def number_in(outline: Outline) -> str | None:
    """Never a text, which may be a secret."""
    _, size, _, _, value = outline
    return repr(value[0]) if value and size is None else None


def describe(outline: Outline | None) -> dict[str, Any] | None:
    """With the members of a listing of variables. An empty outline is one that was not made."""
    if not outline:
        return None if outline is None else {}
    name, size, dtype, columns, _ = outline
    facts: dict[str, Any] = {"type": word(name, LONGEST_NAME)}
    if size is not None:
        facts["shape" if type(size) is tuple else "length"] = size
    if dtype:
        facts["dtype"] = dtype
    if columns:
        pairs = zip(columns[0][:MOST_LISTED_COLUMNS], columns[1])
        facts["columns"] = [
            {"name": word(label, LONGEST_NAME), "dtype": kind} for label, kind in pairs
        ]
        if size[1] > MOST_LISTED_COLUMNS:
            facts["columns_omitted"] = size[1] - MOST_LISTED_COLUMNS
    if number := number_in(outline):
        facts["value"] = number
    return facts


def size_text(size: Any) -> str:
    return TIMES.join(map(str, size)) or "scalar" if type(size) is tuple else str(size)


def at_a_glance(outline: Outline) -> str:
    name, size = outline[:2]
    if type(size) is tuple and len(size) > 1:
        return size_text(size)
    return f"{word(name)} of {size_text(size)}" if size or size == 0 else word(name)


def tell_columns(before: Any, after: Any) -> list[str]:
    old, new = dict(zip(*before)), dict(zip(*after))
    words = [f"-[{word(label)}]" for label in old if label not in new]
    words += [
        f"[{word(label)}] {word(old[label])}→{word(dtype)}"
        for label, dtype in new.items()
        if old.get(label, dtype) != dtype
    ]
    words += [f"+[{word(label)}]" for label in new if label not in old]
    if len(words) > MOST_NAMED_COLUMNS + 1:
        words[MOST_NAMED_COLUMNS:] = [f"{len(words) - MOST_NAMED_COLUMNS} more columns"]
    if not words and before != after:
        is_reordered = sorted(zip(*before)) == sorted(zip(*after))
        words = ["columns reordered" if is_reordered else "columns changed"]
    return words


def tell_shape(before: Outline, after: Outline) -> list[str]:
    old, new = before[1], after[1]
    if before[3] and after[3]:
        words = [f"{old[0]}→{new[0]} rows"] if old[0] != new[0] else []
        return words + tell_columns(before[3], after[3])
    if old == new or old is None or new is None:
        return []
    is_length = type(old) is int or len(old) == len(new) == 1
    return [f"{'length ' if is_length else ''}{size_text(old)}→{size_text(new)}"]


def tell_difference(before: Outline, after: Outline) -> str:
    if not before:
        return "rebound"
    old, new = number_in(before), number_in(after)
    if old and new and old != new:
        return f"{old}→{new}"
    # Arrow has a class of arrays for each dtype.
    if before[0] != after[0] and not (before[0].endswith("Array") and after[0].endswith("Array")):
        return f"{old or at_a_glance(before)}→{new or at_a_glance(after)}"
    words = tell_shape(before, after)
    if before[2] and after[2] and before[2] != after[2]:
        words.append(f"{word(before[2])}→{word(after[2])}")
    return ", ".join(words) or "rebound"


def make_entry(name: str, before: Outline | None, after: Outline | None) -> dict[str, Any]:
    if after is None:
        change, summary = "removed", f"-{word(name)}"
    elif before is None:
        size = "" if after[1] is None else f" ({at_a_glance(after)})"
        change, summary = "added", f"+{word(name)}{size}"
    else:
        change, summary = "changed", f"{word(name)} {tell_difference(before, after)}"
    described = {"before": describe(before), "after": describe(after)}
    return {"name": name, "change": change, **described, "summary": summary}


def rank(entry: dict[str, Any]) -> tuple[int, bool]:
    """A note has room for the first few: tables and arrays, then other data, and imports last."""
    facts = {**(entry["before"] or {}), **(entry["after"] or {})}
    kind = 0 if "shape" in facts else 1 if "length" in facts else 2
    return (3 if facts.get("type") == "module" else kind, entry["change"] != "changed")


def account_of(seen: bytes) -> dict[str, Any]:
    """For a reply's `cellkeep` object, from what `Watch.end_block` gave."""
    if not seen:
        return {}
    changes, omitted = marshal.loads(seen)
    entries = [make_entry(*each) for each in changes]
    return {"changes": sorted(entries, key=rank), "changes_omitted": omitted}
