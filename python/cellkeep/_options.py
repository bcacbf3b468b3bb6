"""The library's options as keyword arguments. The library checks their names and values."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._errors import InvalidError
from ._native import Owned, c_string, call, lib

StrPath = str | os.PathLike[str]


# Generated from options.toml by tools/generate-options.
class Options(TypedDict, total=False):
    """The command's options with `_` for `-`. Sizes are bytes, or text such as "512m"."""

    executor: Literal["kernel", "command"]
    kernel: str | None
    python: StrPath | None
    connection_file: StrPath | None
    transport: Literal["ipc", "tcp"]
    timeout: float
    grace: float
    start_timeout: float
    work_dir: StrPath | None
    temporary_work_dir: bool
    output_dir: StrPath | None
    max_output: int | str
    max_structured: int | str
    traceback: Literal["short", "full"]
    env: Mapping[str, StrPath] | Sequence[str]
    inherit_env: bool
    init: str | None
    preload: str | None
    allow_input: bool
    keep_code: bool
    checkpoints: bool
    checkpoint_memory: int | str
    atomic: bool
    docker: bool
    image: str | None
    container_name: str | None
    bind_dir: StrPath | None
    volume: Mapping[str, str] | Sequence[str]
    add_host: Mapping[str, str] | Sequence[str]
    gpus: int | str | None
    network: str | None
    memory: int | str | None
    cpus: float | None
    pids_limit: int | None
    user: str | None
    cap_add: Sequence[str]
    new_privileges: bool
    docker_init: bool
    read_only: bool
    runtime: str | None
    keep_container: bool
    strict_atomic: bool
    link_timeout: float
    kubernetes: bool
    kube_context: str | None
    namespace: str | None
    pod_template: StrPath | None
    sandbox: bool
    allow_read: Sequence[StrPath]
    allow_write: Sequence[StrPath]
    temporary_output_dir: bool
    allow_host: Sequence[str]
    max_tool_arguments: int | str
    undo_files: bool
    undo_dir: StrPath | None
    undo_budget: int | str
    hide: Sequence[StrPath]
    resume: StrPath | None
    tools_file: StrPath | None
    secret: Mapping[str, StrPath] | Sequence[str]
    disk: int | str | None
    portable: bool
    inner_work_dir: str | None
    history_memory: int | str
    allow_kernel: Sequence[str]


# The options that take several values, with what joins a mapping's key to its value.
LIST_SEPARATORS = {
    "env": "=",
    "volume": ":",
    "add_host": ":",
    "cap_add": "",
    "allow_read": "",
    "allow_write": "",
    "allow_host": "",
    "hide": "",
    "secret": "=",
    "allow_kernel": "",
}
# End of what is generated.


def flag_of(name: str) -> str:
    return "tools" if name == "tools_file" else name.replace("_", "-")


def spell(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, str | int | float):
        return str(value)
    raise TypeError(f"{name} cannot be of type {type(value).__name__}")


def spell_all(name: str, value: object) -> list[str]:
    separator = LIST_SEPARATORS.get(name)
    if separator and isinstance(value, Mapping):
        for key in value:
            if separator in spell(name, key):
                raise InvalidError(f"a key of {name} cannot hold '{separator}', as {key!r} does")
        return [spell(name, key) + separator + spell(name, item) for key, item in value.items()]
    if separator is not None and isinstance(value, Sequence) and not isinstance(value, str):
        return [spell(name, item) for item in value]
    return [spell(name, value)]


def spelled_options(options: Mapping[str, Any]) -> Iterator[tuple[bytes | None, bytes | None]]:
    """As the command's flags and their values."""
    given = {name: value for name, value in options.items() if value is not None}
    is_contained = given.get("docker") or given.get("kubernetes")
    if sys.executable and not is_contained and "connection_file" not in given:
        given.setdefault("python", sys.executable)
    for name, value in given.items():
        flag = c_string(flag_of(name), "an option's name")
        for text in spell_all(name, value):
            yield flag, c_string(text, name)


def native_options(options: Mapping[str, Any]) -> Owned:
    native = Owned(lib.cellkeep_options_new(), lib.cellkeep_options_free)
    for flag, value in spelled_options(options):
        call(lib.cellkeep_options_parse, native, flag, value)
    return native
