"""Blocks of code, and finding them in text."""

import warnings
from collections.abc import Callable
from ctypes import byref, c_size_t
from dataclasses import dataclass, field, replace
from typing import Literal

from ._errors import InvalidError
from ._native import Owned, c_string, call, encode, items, lib, optional_text, sized_text

MARKDOWN, SCRIPT, QUARTO, DETECT = range(4)
FORMATS = {"markdown": MARKDOWN, "quarto": QUARTO, "detect": DETECT}


class SkippedCodeWarning(UserWarning):
    """Some code in a text is not among its blocks."""


@dataclass(frozen=True)
class Block:
    """Code to run. What is None is left to the executor."""

    code: str
    language: str | None = None
    timeout: float | None = field(default=None, kw_only=True)
    atomic: bool | None = field(default=None, kw_only=True)
    line: int | None = field(default=None, kw_only=True, compare=False)
    """The line where the code began in the text that it was taken from, from 1."""
    may_fail: bool = field(default=False, kw_only=True)
    """Whether `run_all` goes on after an error in it."""
    comment: str | None = field(default=None, kw_only=True)
    """Markdown to stand before it in an export."""


def as_block(
    code: str | Block,
    language: str | None = None,
    timeout: float | None = None,
    atomic: bool | None = None,
    comment: str | None = None,
) -> Block:
    """The arguments override a Block's own values."""
    block = code if isinstance(code, Block) else Block(code)
    if not isinstance(block.code, str):
        raise TypeError(f"code is a str or a cellkeep.Block, not {type(block.code).__name__}")
    timeout = block.timeout if timeout is None else timeout
    atomic = block.atomic if atomic is None else atomic
    return Block(
        block.code,
        language or block.language,
        timeout=None if timeout is None else float(timeout),
        atomic=None if atomic is None else bool(atomic),
        may_fail=block.may_fail,
        comment=comment or block.comment,
    )


def native_block(code: str | Block) -> Owned:
    block = as_block(code)
    data = encode(block.code)
    tag = c_string(block.language, "the language")
    native = Owned(call(lib.cellkeep_block_new, tag, data, len(data)), lib.cellkeep_block_free)
    if block.timeout is not None:
        call(lib.cellkeep_block_set_timeout, native, block.timeout)
    if block.comment:
        call(lib.cellkeep_block_set_comment, native, c_string(block.comment, "the comment"))
    if block.atomic is not None:
        lib.cellkeep_block_set_atomic(native, block.atomic)
    return native


def read_block(native: object, line: int | None = None) -> Block:
    language = optional_text(lib.cellkeep_block_language(native))
    return Block(sized_text(lib.cellkeep_block_code, native), language, line=line)


def parse(kind: int, text: str, language: str | None) -> tuple[list[Block], list[tuple[int, str]]]:
    """The blocks, and the line and message of each notice."""
    data = encode(text)
    tag = c_string(language, "the language")
    document = Owned(
        call(lib.cellkeep_document_parse, kind, tag, data, len(data)), lib.cellkeep_document_free
    )
    blocks = [
        replace(
            read_block(block, lib.cellkeep_document_line(document, index)),
            may_fail=lib.cellkeep_document_may_fail(document, index),
        )
        for index, block in enumerate(items(lib.cellkeep_document_block, document))
    ]
    line = c_size_t()
    messages = items(lambda owner, i: lib.cellkeep_document_notice(owner, i, byref(line)), document)
    return blocks, [(line.value, message.decode()) for message in messages]


def tell(notices: list[tuple[int, str]], on_skip: Callable[[str], object] | None) -> None:
    for line, message in sorted(notices):
        if on_skip:
            on_skip(f"line {line}: {message}")
        else:
            warnings.warn(f"line {line}: {message}", SkippedCodeWarning, stacklevel=3)


def extract_blocks(
    markdown: str,
    *,
    language: str | None = None,
    format: Literal["markdown", "quarto", "detect"] = "markdown",
    on_skip: Callable[[str], object] | None = None,
) -> list[Block]:
    """The fenced blocks in a model's reply. Untagged ones are left out, or get `language`.

    "quarto" follows the rules of Quarto and R Markdown. "detect" takes text that has no fence for
    plain code. `on_skip` gets a line on all that is left out, which is otherwise a warning.
    """
    if format not in FORMATS:
        raise InvalidError(f"format is one of {', '.join(FORMATS)}, not {format!r}")
    if format == "detect" and not language:
        raise InvalidError("format='detect' needs the language of plain code")
    blocks, notices = parse(FORMATS[format], markdown, language)
    untagged = "skipped a block with no language"
    tell(notices + [(each.line or 0, untagged) for each in blocks if not each.language], on_skip)
    return [block for block in blocks if block.language]


def split_script(
    script: str, *, language: str | None = None, on_skip: Callable[[str], object] | None = None
) -> list[Block]:
    """The cells of a script, cut at `# %%`. `on_skip` is as for `extract_blocks`."""
    blocks, notices = parse(SCRIPT, script, language)
    tell(notices, on_skip)
    return blocks
