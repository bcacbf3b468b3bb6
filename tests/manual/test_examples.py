"""The examples of the README, the tutorial and the guides, run as a reader would run them.

In a `console` block, a command follows "$ ", and goes on while a quote is open. The lines after it
must be in its output, in order, where "..." stands for any text.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from staging import STAGE, stage_package
from suites import PATIENCE

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "docs/tutorial.md", *sorted(ROOT.glob("docs/guides/*.md"))]
END_OF_COMMAND = "end of command, with status"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def steps(page):
    """Pairs of a command and the lines that it is shown to print."""
    found = []
    for line in "".join(blocks(page, "console")).splitlines():
        if line.startswith("$ "):
            found.append([line[2:], []])
        elif found[-1][0].count("'") % 2:
            found[-1][0] += "\n" + line
        else:
            found[-1][1].append(line)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def reader(cellkeep):
    """How to run a program in an empty project, for a user with a home of their own."""
    stage_package()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        (home / "project").mkdir(parents=True)
        env = {
            "PATH": f"{cellkeep.parent}:{os.environ['PATH']}",
            "HOME": str(home),
            "VIRTUAL_ENV": sys.prefix,
            "CELLKEEP_SESSION_DIR": f"{folder}/sessions",
        }
        yield {"cwd": home / "project", "env": env, "text": True, "timeout": 3 * PATIENCE}


@pages_with("console")
def test_the_commands_print_what_is_shown(page, reader, request):
    script = "".join(f'{command}\necho "{END_OF_COMMAND} $?"\n' for command, _ in steps(page))
    script = script.replace(":8765", f":{free_port()}")
    if "--docker" in script:
        image = request.getfixturevalue("docker_image")
        script = script.replace("--docker", f"--docker --image {image}")
    with tempfile.TemporaryFile("w+") as log:
        subprocess.run(["bash", "-c", script], stdout=log, stderr=log, **reader)
        log.seek(0)
        parts = re.split(rf"{END_OF_COMMAND} (\d+)\n", log.read())
    for (command, shown), output, status in zip(
        steps(page), parts[:-1:2], parts[1::2], strict=True
    ):
        pieces = [piece for line in shown for piece in line.split("...")]
        assert re.search(".*".join(map(re.escape, pieces)), output, re.DOTALL), (command, output)
        assert shown or status == "0", (command, output)


@pages_with("python")
def test_the_programs_pass_their_assertions(page, reader):
    reader["env"]["PYTHONPATH"] = str(STAGE)
    for program in blocks(page, "python"):
        assert "assert " in program
        subprocess.run([sys.executable, "-c", program], check=True, **reader)


@pages_with("json")
def test_the_configuration_starts_a_server(page, reader):
    (text,) = blocks(page, "json")
    text = text.replace("/path/to/data", str(reader["cwd"])).replace("/path/to/.venv", sys.prefix)
    server = json.loads(text)["mcpServers"]["cellkeep"]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "reader"}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    argv = [server["command"], *server["args"]]
    answer = subprocess.check_output(argv, input=request + "\n", **reader)
    assert json.loads(answer)["result"]["serverInfo"]["name"] == "cellkeep"
