"""Keeps an error small enough to arrive. The stock kernel runs this file too."""

from __future__ import annotations

from typing import Any

MOST_CHARACTERS = 1 << 20


def without_middle(text: str) -> str:
    if len(text) <= MOST_CHARACTERS:
        return text
    half = MOST_CHARACTERS // 2
    return f"{text[:half]}[{len(text) - 2 * half} characters left out]{text[-half:]}"


def shortened(error: dict[str, Any]) -> dict[str, Any]:
    """`error` is the content of an error message or reply."""
    traceback = [without_middle(entry) for entry in error.get("traceback") or []]
    return {**error, "evalue": without_middle(str(error["evalue"])), "traceback": traceback}


def shorten_stock_errors(shell: Any) -> None:
    session = shell.kernel.session
    make_message = session.msg

    def make_short_message(kind: str, content: Any = None, *more: Any, **options: Any) -> Any:
        if kind in ("error", "execute_reply") and content and "evalue" in content:
            content = shortened(content)
        return make_message(kind, content, *more, **options)

    session.msg = make_short_message
