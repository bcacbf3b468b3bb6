import pytest


@pytest.fixture
def docker(docker_image):
    return "--docker", "--image", docker_image


def test_a_notebook_runs_in_its_folder(command, docker):
    (command.folder / "data.txt").write_text("beside")
    read = "print(open('data.txt').read(), n, __import__('os').getcwd())"
    command("run", "--executor", "command", "-c", read, "-o", "in.ipynb", code=1)
    command("run", *docker, "in.ipynb", "-p", "n=3", "-o", "out.ipynb")
    assert command.notebook("out.ipynb").cells[1].outputs[0].text == "beside 3 /workspace\n"


def test_a_session_forks_and_serves_a_repl(command, docker):
    [status] = command.json("session", "start", "s", *docker)
    command("run", "--session", "s", "-c", "n = 41")
    [fork] = command.json("session", "fork", "s", "t")
    assert fork["container"] == status["container"] is not None
    command("session", "stop", "s")
    repl = command.terminal("repl", "--session", "t")
    repl.shows(">>>")
    repl.type("n + int(input('More? '))\r")
    repl.shows("More?")
    repl.type("1\r")
    repl.shows("42", ">>>")
