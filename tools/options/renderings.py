"""The options as each of their readers needs them. Each function gives the lines of one file."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator
from itertools import groupby

from declarations import Option

PLACES = {
    "sandbox": "SANDBOX",
    "docker": "DOCKER",
    "kubernetes": "KUBERNETES",
    "container": "DOCKER or KUBERNETES",
}
WIDTH = 100
C_UNITS = {"k": "KIB", "m": "MIB", "g": "GIB"}
PATHS = ("DIR", "FILE", "PATH")
PYTHON_CLASS = '''class Options(TypedDict, total=False):
    """The command's options with `_` for `-`. Sizes are bytes, or text such as "512m"."""
'''
PYTHON_TYPES = {
    "text": "str | None",
    "list": "Sequence[str]",
    "flag": "bool",
    "seconds": "float",
    "bytes": "int | str",
    "number": "float",
}


def by_number(options: list[Option]) -> list[Option]:
    return sorted(options, key=lambda option: option.number)


def quoted(text: str) -> str:
    """A literal for C or Python."""
    return json.dumps(text, ensure_ascii=False)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def repeatable(option: Option) -> str:
    return "; repeatable" if option.kind == "list" else ""


def default_in_brackets(option: Option) -> str:
    default = option.unset or option.spelled_default
    return f" ({default})" if default else ""


def header_enum(options: list[Option]) -> Iterator[str]:
    for option in by_number(options):
        form = f" {option.placeholder}" if option.kind in ("text", "list") else ""
        comment = f"{option.kind}{form}: {option.header or option.help}"
        comment += default_in_brackets(option)
        if places := [PLACES[need] for need in option.needs if need in PLACES]:
            comment += f"; needs {' or '.join(places)}"
        # Room is left for the comment's end, so that clang-format has nothing to change.
        lines = textwrap.wrap(
            comment, WIDTH - 3, initial_indent="    /* ", subsequent_indent="     * "
        )
        yield "\n".join(lines) + " */"
        yield f"    CELLKEEP_OPTION_{option.keyword.upper()},"


def c_number(default: bool | float | str) -> str:
    if not isinstance(default, str):
        return str(int(default) if isinstance(default, bool) else default)
    return f"{default[:-1]} * {C_UNITS[default[-1]]}"


def library_rules(options: list[Option]) -> Iterator[str]:
    for option in by_number(options):
        fields = [quoted(option.name), option.kind.upper()]
        if option.default:
            fields.append(f".fallback = {c_number(option.default)}")
        if option.choices:
            fields.append(f".choices = {{{', '.join(map(quoted, option.choices))}}}")
        if option.needs:
            fields.append(".needs = " + " | ".join(f"NEEDS_{n.upper()}" for n in option.needs))
        if option.may_be_empty:
            fields.append(".may_be_empty = true")
        yield f"    OPTION({option.keyword.upper()}) = {{{', '.join(fields)}}},"


def command_flags(options: list[Option]) -> Iterator[str]:
    for title, members in groupby(options, lambda option: option.group):
        yield f"    {{{quoted(title)}, (const struct flag[]){{"
        for option in members:
            value = quoted(option.placeholder) if option.placeholder else "NULL"
            words = option.help + repeatable(option) + default_in_brackets(option)
            yield f"        {{{quoted(option.name)}, {value}, {quoted(words)}}},"
        yield "        {0},"
        yield "    }},"


def default_in_manual(option: Option) -> str:
    if option.manual_default or option.unset:
        return option.manual_default or capitalised(option.unset)
    spelled = option.spelled_default
    if not spelled:
        return "Off" if option.kind == "flag" else ""
    return spelled if option.kind in ("seconds", "number") else f"`{spelled}`"


def manual_table(options: list[Option]) -> Iterator[str]:
    yield ""
    yield "| Option | Default | Meaning |"
    yield "|---|---|---|"
    for option in options:
        flag = f"--{option.name} {option.placeholder}".strip()
        meaning = (option.manual or capitalised(option.help)) + repeatable(option)
        cells = [f"`{flag}`", default_in_manual(option), meaning]
        yield "|" + "".join(f" {cell}".rstrip().replace("|", "\\|") + " |" for cell in cells)
    yield ""


def python_type(option: Option) -> str:
    if option.python:
        return option.python
    if option.choices:
        return f"Literal[{', '.join(map(quoted, option.choices))}]"
    if option.separator:
        return "Mapping[str, str] | Sequence[str]"
    if option.kind == "text" and option.value in PATHS:
        return "StrPath | None"
    return PYTHON_TYPES[option.kind]


def python_keywords(options: list[Option]) -> Iterator[str]:
    yield PYTHON_CLASS
    for option in by_number(options):
        yield f"    {option.python_name or option.keyword}: {python_type(option)}"
    yield "\n"
    yield "# The options that take several values, with what joins a mapping's key to its value."
    yield "LIST_SEPARATORS = {"
    for option in by_number(options):
        if option.kind == "list":
            yield f"    {quoted(option.keyword)}: {quoted(option.separator)},"
    yield "}"
