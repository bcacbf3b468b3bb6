import base64
import random
import re

import pytest
from suites import wait_until

PICTURE = b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(9000)
SHOW = "from IPython.display import Image; Image('p.png')"


def test_output_streams_and_a_progress_bar_animates(command):
    code = (
        "print('start'); print('10%', end='', flush=True)\n"
        + command.gate("g")
        + "print('\\r\\x1b[32m100%', end='')"
    )
    terminal = command.terminal("run", "-c", code, "-c", "'next'")
    terminal.shows("start", "10%")
    command.open_gate("g")
    assert terminal.finish() == 0
    assert terminal.lines() == ["start", "100%", "'next'"]
    assert [terminal.screen.buffer[row][0].fg for row in (1, 2)] == ["green", "default"]


def test_clearing_and_updating_touch_only_the_blocks_own_lines(command):
    clear = (
        "from IPython.display import clear_output\n"
        "print('漢' * 100); print('x' * 80); clear_output(); print('clean')"
    )
    update = "handle = display(111, display_id=True); handle.update(222)"
    terminal = command.terminal("run", "-c", "'kept'", "-c", clear, "-c", update)
    assert terminal.finish() == 0
    assert terminal.lines() == ["'kept'", "clean", "222"]


def test_only_harmless_escape_sequences_reach_the_terminal(command):
    code = r"printf 'a\033]52;c;eA==\007b\033[6n\033[2J\033[9Ac\033[1md\033c\302\233e'"
    terminal = command.terminal("run", "--executor", "command", "-l", "sh", "-c", code)
    assert terminal.finish() == 0
    assert terminal.raw == b"abc\x1b[1mde\x1b[0m\r\n"


def test_ctrl_c_cancels_the_block(command):
    terminal = command.terminal("run", "-c", command.gate("never"), "-c", "print('la' + 'ter')")
    command.reached("never")
    terminal.type("\x03")
    assert terminal.finish() == 130
    assert "cancelled" in " ".join(terminal.lines()).lower()
    assert b"later" not in terminal.raw


def kitty_picture(raw):
    chunks = re.findall(rb"\x1b_G([^;]*);([^\x1b]*)\x1b\\", raw)
    assert [keys for keys, _ in chunks] == [b"a=T,f=100,q=2,m=1", b"m=1", b"m=0"]
    assert all(len(data) <= 4096 for _, data in chunks)
    return b"".join(data for _, data in chunks)


def iterm2_picture(raw):
    size, data = re.search(rb"\x1b]1337;File=inline=1;size=(\d+):([^\a]*)\a", raw).groups()
    assert int(size) == len(PICTURE)
    return data


@pytest.mark.parametrize(
    ("variables", "find"),
    [({"TERM": "xterm-kitty"}, kitty_picture), ({"TERM_PROGRAM": "iTerm.app"}, iterm2_picture)],
)
def test_pictures_are_drawn_where_the_terminal_can(command, variables, find):
    (command.folder / "p.png").write_bytes(PICTURE)
    terminal = command.terminal("repl", **variables)
    terminal.shows(">>>")
    terminal.type(SHOW + "\r")
    wait_until(lambda: terminal.lines()[-1] == ">>>" and SHOW.encode() in terminal.raw)
    assert base64.b64decode(find(terminal.raw)) == PICTURE


def test_elsewhere_the_saved_file_is_named(command):
    (command.folder / "p.png").write_bytes(PICTURE)
    terminal = command.terminal("run", "-c", SHOW, TERM="xterm-kitty", TMUX="1")
    assert terminal.finish() == 0
    assert b"\x1b_G" not in terminal.raw
    with open(re.search(rb"\[saved (.*)\]", terminal.raw)[1], "rb") as saved:
        assert saved.read() == PICTURE
