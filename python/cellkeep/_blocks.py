"""Blocks of code, and finding them in text."""

from dataclasses import dataclass, field

from ._native import Owned, c_string, call, encode, items, lib, optional_text, sized_text

MARKDOWN, SCRIPT = range(2)


@dataclass(frozen=True)
class Block:
    """Code to run. What is None is left to the executor."""

    code: str
    language: str | None = None
    timeout: float | None = field(default=None, kw_only=True)
    atomic: bool | None = field(default=None, kw_only=True)
    line: int | None = field(default=None, kw_only=True, compare=False)
    """The line where the code began in the text that it was taken from, from 1."""


def native_block(
    code: str | Block,
    language: str | None = None,
    timeout: float | None = None,
    atomic: bool | None = None,
) -> Owned:
    """The arguments override a Block's own values."""
    block = code if isinstance(code, Block) else Block(code)
    if not isinstance(block.code, str):
        raise TypeError(f"code is a str or a cellkeep.Block, not {type(block.code).__name__}")
    data = encode(block.code)
    tag = c_string(language or block.language, "the language")
    native = Owned(call(lib.cellkeep_block_new, tag, data, len(data)), lib.cellkeep_block_free)
    if (timeout := block.timeout if timeout is None else timeout) is not None:
        call(lib.cellkeep_block_set_timeout, native, float(timeout))
    if (atomic := block.atomic if atomic is None else atomic) is not None:
        lib.cellkeep_block_set_atomic(native, atomic)
    return native


def read_block(native: object, line: int | None = None) -> Block:
    language = optional_text(lib.cellkeep_block_language(native))
    return Block(sized_text(lib.cellkeep_block_code, native), language, line=line)


def parse(kind: int, text: str, language: str | None) -> list[Block]:
    data = encode(text)
    tag = c_string(language, "the language")
    document = Owned(
        call(lib.cellkeep_document_parse, kind, tag, data, len(data)), lib.cellkeep_document_free
    )
    return [
        read_block(block, lib.cellkeep_document_line(document, index))
        for index, block in enumerate(items(lib.cellkeep_document_block, document))
    ]


def extract_blocks(markdown: str, *, language: str | None = None) -> list[Block]:
    """The fenced blocks in a model's reply. Untagged ones are left out, or get `language`."""
    return [block for block in parse(MARKDOWN, markdown, language) if block.language]


def split_script(script: str, *, language: str | None = None) -> list[Block]:
    """The cells of a script, cut at `# %%`."""
    return parse(SCRIPT, script, language)
