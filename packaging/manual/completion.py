"""Completion for bash, zsh and fish."""

from __future__ import annotations

import re
from collections.abc import Iterator
from shlex import quote

from usage import Command, Flag

NOTICE = "# Completion for cellkeep, made from its --help."


def bash_case(command: Command) -> Iterator[str]:
    yield f"    {quote(' '.join(command.words) + ' ')}*)" if command.words else "    *)"
    yield '        case "$previous" in'
    for flag in command.flags:
        if flag.value:
            kind = "dirnames" if flag.takes_folder else "default" if flag.takes_file else ""
            yield (
                f"        {'|'.join(flag.spellings)}) "
                f"words={quote(' '.join(flag.choices))} paths={kind} ;;"
            )
    yield (
        f"        *) words={quote(' '.join(command.operands))} "
        f"paths={'default' if command.takes_files else ''}"
    )
    flags = " ".join(f"--{flag.name}" for flag in command.flags)
    yield f"            [[ $current == -* ]] && words={quote(flags)} ;;"
    yield "        esac ;;"


def bash(root: Command) -> str:
    cases = "\n".join(line for each in reversed(list(root.walk())) for line in bash_case(each))
    return f"""{NOTICE}
_cellkeep() {{
    local current=$2 previous=$3 words paths
    # bash makes a word of the "=" in --name=value.
    [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
    case "${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{cases}
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
    [[ -z $paths ]] || compopt -o "$paths"
}}
complete -F _cellkeep cellkeep
"""


def zsh_specs(flag: Flag) -> Iterator[str]:
    def escape(text: str) -> str:
        return re.sub(r"[][:\\]", r"\\\g<0>", text)

    action = "_files -/" if flag.takes_folder else "_files" if flag.takes_file else " "
    action = f"({' '.join(flag.choices)})" if flag.choices else action
    for spelling in flag.spellings:
        joiner = "=" if spelling.startswith("--") else "+"
        value = f":{escape(flag.value)}:{action}" if flag.value else ""
        yield f"*{spelling}{joiner if value else ''}[{escape(flag.help)}]{value}"


def zsh_function(command: Command) -> Iterator[str]:
    name = "_".join(("_cellkeep", *command.words))
    specs = [spec for flag in command.flags for spec in zsh_specs(flag)]
    if command.operands:
        described = (
            quote(f"{word}:{says}" if says else word) for word, says in command.operands.items()
        )
        specs.append(f"1:word:(({' '.join(described)}))")
    specs.append("*:file:_files" if command.takes_files else "*:word:()")
    yield f"{name}() {{"
    if command.verbs:
        yield f"  if (( CURRENT > 2 && $+functions[{name}_$words[2]] )); then"
        yield f"    shift words; (( CURRENT-- )); {name}_$words[1]; return"
        yield "  fi"
    yield " \\\n    ".join(["  _arguments -S", *map(quote, specs)])
    yield "}"


def zsh(root: Command) -> str:
    lines = [line for command in root.walk() for line in zsh_function(command)]
    return "\n".join(["#compdef cellkeep", NOTICE, *lines, '_cellkeep "$@"', ""])


def fish_rule(typed: str) -> str:
    condition = f'__cellkeep_after "{typed}"'
    return f"complete -c cellkeep -n {quote(condition)}"


def fish_lines(command: Command) -> Iterator[str]:
    typed = " ".join(command.words) + " "
    within = fish_rule(typed + "*")
    for word, says in command.operands.items():
        yield f"{fish_rule(typed)} -a {word} -d {quote(says)}"
    if command.takes_files:
        yield f"{within} -F"
    for flag in [] if command.verbs else command.flags:
        letter = f" -s {flag.letter}" if flag.letter else ""
        offers = "(__fish_complete_directories)" if flag.takes_folder else " ".join(flag.choices)
        value = " -rF" if flag.takes_file else f" -xa {quote(offers)}" if flag.value else ""
        yield f"{within} -l {flag.name}{letter}{value} -d {quote(flag.help)}"


def fish(root: Command) -> str:
    lines = "\n".join(line for command in root.walk() for line in fish_lines(command))
    return f"""{NOTICE}
function __cellkeep_after --argument-names pattern
    set --local words (commandline --current-process --cut-at-cursor --tokenize)
    string match --quiet -- $pattern "$words[2..-1] "
end
complete -c cellkeep -f
{lines}
"""
