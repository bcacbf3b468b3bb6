import signal
import termios

import pytest
from suites import wait_until

UP = "\x1b[A"


@pytest.fixture(params=["own", "named"])
def repl(request, command):
    words = []
    if request.param == "named":
        command("session", "start", "s")
        words = ["--session", "s"]
    terminal = command.terminal("repl", *words)
    terminal.shows(">>>")
    return terminal


def test_blocks_of_several_lines_are_indented_and_pasted(repl):
    repl.type("def twice(é):\r")
    repl.shows("...")
    repl.type("return é * 2\r")
    repl.shows("...     return é * 2", "...")
    repl.type("\r")
    repl.shows(">>>")
    repl.type("twice('漢')\r")
    repl.shows("'漢漢'", ">>>")
    repl.type("\x1b[200~def f():\r\ta = 4\r\r\treturn a\rf() + 1\x1b[201~\r")
    repl.shows("5", ">>>")
    repl.type("\x04")
    assert repl.finish() == 0


def test_a_change_to_an_array_is_shown(repl):
    repl.type("import numpy; a = numpy.zeros(3)\r")
    repl.shows("[step 1; +a (ndarray of 3)]", ">>>")
    repl.type("n = 1\r")
    repl.shows(">>> n = 1", ">>>")


def test_tab_completes_and_lists(repl):
    repl.type("größe_one = 1; größe_two = 2\r")
    repl.shows(">>> größe_one = 1; größe_two = 2", ">>>")
    repl.type("'é', grö\t")
    repl.shows(">>> 'é', größe_")
    repl.type("\t")
    repl.shows("größe_one  größe_two", ">>> 'é', größe_")
    repl.type("t\t\r")
    repl.shows("('é', 2)", ">>>")


def test_prompts_are_answered_and_passwords_hidden(repl):
    repl.type("import getpass; input('Who? ') + getpass.getpass('Key: ')[::-1]\r")
    repl.shows("Who?")
    repl.type("Zoë\r")
    repl.shows("Who? Zoë", "Key:")
    repl.type("abc\r")
    repl.shows("Who? Zoë", "Key:", "'Zoëcba'", ">>>")


def test_ctrl_c_drops_a_line_or_interrupts_a_block(repl, command):
    repl.type("n = 7\r")
    repl.shows(">>> n = 7", ">>>")
    for count in range(4):
        repl.type(f"n = {count}")
        repl.shows(f">>> n = {count}")
        repl.type("\x03")
        repl.shows(">>>")
    for block, sign in [("print('on'); import time; time.sleep(999)", "on"), ("input('? ')", "?")]:
        repl.type(block + "\r")
        repl.shows(sign)
        repl.type("\x03")
        repl.shows(">>>")
    repl.type("n\r")
    repl.shows("7", ">>>")


def test_history_outlasts_the_repl(command):
    first = command.terminal("repl")
    first.shows(">>>")
    first.type("[6 *\r")
    first.shows("...")
    first.type("7]\r")
    first.shows("[42]", ">>>")
    first.type("exit\r")
    assert first.finish() == 0
    second = command.terminal("repl")
    second.shows(">>>")
    second.type(UP + "\r")
    second.shows("[42]", ">>>")


def test_editing_goes_on_after_a_suspension_and_the_terminal_is_put_back(command):
    repl = command.terminal("repl")
    repl.shows(">>>")
    repl.type("isinst")
    repl.shows(">>> isinst")

    def is_cooked():
        return termios.tcgetattr(repl.child)[3] & termios.ICANON

    repl.child.kill(signal.SIGSTOP)
    modes = termios.tcgetattr(repl.child)
    modes[3] |= termios.ICANON | termios.ECHO
    termios.tcsetattr(repl.child, termios.TCSANOW, modes)
    repl.child.kill(signal.SIGCONT)
    wait_until(lambda: not is_cooked())
    repl.type("\t")
    repl.shows(">>> isinstance")
    repl.child.kill(signal.SIGTERM)
    assert repl.finish() == 143
    assert is_cooked()


def test_an_idle_repl_leaves_the_session_to_others_and_sees_it_go(command):
    command("session", "start", "s")
    repl = command.terminal("repl", "--session", "s")
    repl.shows(">>>")
    command("run", "--session", "s", "-c", "n = 3")
    repl.type("n\r")
    repl.shows("3", ">>>")
    command("session", "stop", "s")
    repl.type("n\r")
    assert repl.finish() == 126
    assert "is gone" in repl.lines()[-1]


def test_a_pipe_gets_no_prompts(command):
    code = "def f():\r\n  return 4\r\n\r\nf()\r\nfor i in 1, 2:\r\n  print(i)"
    assert command("repl", input=code).stdout == "4\n1\n2\n"


def test_another_language(command):
    assert "6" in command("repl", "--kernel", "ir", input="sum(1,\n2, 3)\n").stdout


def test_commands_list_the_steps_and_go_back(command):
    command("session", "start", "s")
    lines = "n = 1\nn = 2\n:rollback 1\nn\n:fork t 2\n:rollback 9\n:history\n:help\n"
    done = command("repl", "--session", "s", input=lines)
    assert (
        "Rolled back to step 1.\nA rollback to step 2 undoes this.\n1\nForked as t.\n"
        in done.stdout
    )
    assert "\n3* " in done.stdout
    assert ":rollback STEP" in done.stdout
    assert "there is no step 9" in done.stderr
    assert command("run", "--session", "t", "-c", "n").stdout == "2\n"
