"""Running a program in a workspace as `subprocess` would, and reading and writing any file there.

Each is a shell block, so it works in every place, and on any path that code can reach.
"""

import base64
import errno
import os
import posixpath
import shlex
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ._blocks import Block
from ._commands import Command
from ._errors import Error
from ._workspace import Workspace

# As base64, this fits in one block beside the longest command line.
INPUT_PIECE = 8 * 2**20
# A path may name a pipe that nobody opens.
FILE_TIMEOUT = 600
# What runs before the program is never looked for in a folder that code has put on PATH.
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
ERROR_NUMBERS = {os.strerror(number): number for number in errno.errorcode}

BECOME_USER = """
uid=$(system id -u -- "$user" 2>/dev/null) || case $user in
    '' | *[!0-9]*) refuse user ;;
    *) uid=$user ;;
esac
if [ "$uid" != "$(system id -u)" ]; then
    entry=$(system getent passwd "$uid") && groups=--init-groups || groups=--clear-groups
    home=${entry%:*} gid=$(system id -g "$uid" 2>/dev/null || echo "$uid")
    become="$(PATH=$system; command -v setpriv) --reuid $uid --regid $gid $groups"
    $become /bin/sh -c : 2>/dev/null || refuse user
    home=${home##*:}
    export HOME="${home:-/}"
fi
"""
CHECK_PROGRAM = """
case $1 in */*) [ ! -e "$1" ] || { [ -f "$1" ] && [ -x "$1" ]; } || refuse program ;; esac
"""
READ = """
[ ! -f "$1" ] || [ ! -r "$1" ] || [ "$(wc -c <"$1")" -le "$2" ] || exit 100
head -c "$(($2 + 1))" "$1" | base64
"""
WRITE = 'mkdir -p "$2" && tee "$1" >/dev/null'


class UserUnavailableError(Error):
    """The place has no such user, or no right to become another."""


@dataclass(frozen=True)
class Program:
    arguments: Sequence[str]
    input: bytes = b""
    cwd: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    user: str | None = None
    timeout: float = 0


def plain_path(path: str) -> str:
    """So that no program takes it for an option."""
    return posixpath.join(".", path)


def append_input(piece: bytes) -> str:
    text = base64.encodebytes(piece).decode()
    return f"system base64 -d >>\"$input\" <<'_END_' || exit\n{text}_END_\n"


def launch(program: Program) -> str:
    """The lines that end with the program in the shell's place."""
    if not program.arguments:
        raise ValueError("the command has no program")
    if not all(name and "=" not in name for name in program.env):
        raise ValueError("the name of an environment variable cannot be empty or hold '='")
    lines = [f"set -- {shlex.join(program.arguments)}", "become="]
    if program.user is not None:
        lines += [f"user={shlex.quote(program.user)}", BECOME_USER]
    if program.cwd is not None:
        lines += [f"cd {shlex.quote(plain_path(program.cwd))} || exit"]
    variables = shlex.join(f"{name}={value}" for name, value in program.env.items())
    # Through sh, since env would take a program with "=" in its name for a variable.
    last = f"""exec $become /usr/bin/env -- {variables} /bin/sh -c 'exec "$@"' sh "$@" """
    script = "\n".join([*lines, CHECK_PROGRAM, last])
    if "\0" in script:
        raise ValueError("the command holds a NUL character")
    return script


async def run_program(workspace: Workspace, program: Program, limit: int) -> Command:
    """It is stopped once it has printed more than `limit` characters."""
    last_lines = launch(program)
    # By this word, the script's own failures are told from the program's.
    mark = uuid.uuid4().hex
    head = (
        f'system={SYSTEM_PATH} input="${{TMPDIR:-/tmp}}/input-{mark}"\n'
        'system() { (PATH=$system; exec "$@"); }\n'
        f'refuse() {{ echo "{mark} $1" >&2; exit 1; }}\n'
    )
    data = program.input
    pieces = [data[start : start + INPUT_PIECE] for start in range(0, len(data), INPUT_PIECE)]
    if pieces:
        head += 'trap \'system rm -f "$input"\' EXIT\n(umask 077; : >>"$input")\n'
        last_lines = f'exec <"$input"\nsystem rm "$input"\n{last_lines}'
        last_lines = append_input(pieces.pop()) + last_lines
    for piece in pieces:
        block = Block(f"{head}{append_input(piece)}trap - EXIT", "sh", timeout=FILE_TIMEOUT)
        command = await workspace.run_command(block)
        if not (command.result and command.result.ok):
            return command
    block = Block(head + last_lines, "sh", timeout=program.timeout)
    command = await workspace.run_command(block, limit)
    if command.text("stderr") == f"{mark} user\n":
        raise UserUnavailableError(f"commands cannot run as the user {program.user!r} here")
    if command.text("stderr") == f"{mark} program\n":
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), program.arguments[0])
    return command


def on_file(script: str, path: str, more: str, user: str | None, data: bytes = b"") -> Program:
    arguments = ["/bin/sh", "-c", script, "sh", plain_path(path), more]
    env = {"PATH": SYSTEM_PATH, "LC_ALL": "C"}
    return Program(arguments, data, env=env, user=user, timeout=FILE_TIMEOUT)


def check_file_command(command: Command, path: str) -> None:
    """Raises what `open` would have, going by the words with which coreutils' message ends."""
    result, complaint = command.result, command.text("stderr").strip()
    if result and result.status == "timeout":
        raise TimeoutError(f"{path} did not answer within {FILE_TIMEOUT} s")
    if number := ERROR_NUMBERS.get(complaint.rpartition(": ")[2]):
        raise OSError(number, os.strerror(number), path)
    if complaint or not (result and result.ok):
        raise OSError(f"{path}: {complaint or (result and result.note)}")


async def read_file(workspace: Workspace, path: str, user: str | None, limit: int) -> bytes | None:
    """None if it has more than `limit` bytes."""
    command = await run_program(workspace, on_file(READ, path, str(limit), user), 2 * limit + 4096)
    if command.result and command.result.exit_code == 100:
        return None
    check_file_command(command, path)
    data = base64.b64decode(command.text("stdout"))
    return data if len(data) <= limit else None


async def write_file(workspace: Workspace, path: str, user: str | None, data: bytes) -> None:
    """Makes the folders on the way to it."""
    program = on_file(WRITE, path, posixpath.dirname(plain_path(path)), user, data)
    check_file_command(await run_program(workspace, program, 2**20), path)
