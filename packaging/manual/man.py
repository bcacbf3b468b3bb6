"""The man page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from usage import Command, Flag


def roff(text: str) -> str:
    for plain, escaped in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ('"', r"\(dq"):
        text = text.replace(plain, escaped)
    return "\n".join(r"\&" * line.startswith(".") + line for line in text.split("\n"))


def describe_flags(flags: Iterable[Flag]) -> Iterator[str]:
    for flag in flags:
        spellings = ", ".join(rf"\fB{roff(each)}\fR" for each in flag.spellings)
        value = rf" \fI{roff(flag.value)}\fR" if flag.value else ""
        yield f".TP\n{spellings}{value}\n{roff(flag.help)}"


def describe_verb(verb: Command, shared: dict[str, list[Flag]]) -> Iterator[str]:
    yield f".SS {roff(verb.synopsis.splitlines()[0])}"
    yield "\n.PP\n".join(
        f".nf\n{roff(text)}\n.fi" if "\n  " in f"\n{text}" else roff(text) for text in verb.about
    )
    if shared.keys() & verb.groups.keys():
        yield "Takes the executor options."
    for title, flags in verb.groups.items():
        # A verb with verbs of its own leaves the flags to them.
        if title not in shared and not verb.verbs:
            yield from describe_flags(flag for flag in flags if flag.name != "help")


def man_page(root: Command, template: str, version: str) -> str:
    verbs = [each for each in root.walk() if each.words and each.synopsis]
    uses = Counter(title for verb in verbs for title in verb.groups)
    shared = {
        title: flags
        for verb in verbs
        for title, flags in verb.groups.items()
        if uses[title] > 1 and title != "Options"
    }
    sections = {
        "@VERSION@": [version],
        "@VERBS@": [line for verb in verbs for line in describe_verb(verb, shared)],
        "@OPTIONS@": [
            line
            for title, flags in shared.items()
            for line in (f".SS {roff(title)}", *describe_flags(flags))
        ],
    }
    for mark, lines in sections.items():
        template = template.replace(mark, "\n".join(lines))
    return template
