"""The server as the `mcp` package sees it."""

import asyncio
import base64
import re

import pytest
from jsonschema import Draft202012Validator
from mcp import Client, StdioServerParameters
from suites import PATIENCE, PYTHON

from .client import HANDSHAKES, STATELESS, until_file


async def analyse(client):
    for tool in (await client.list_tools()).tools:
        Draft202012Validator.check_schema(tool.input_schema)
    for tool, arguments in [
        ("execute", {"code": "import matplotlib.pyplot as plt; data = [1, 4, 9]"}),
        ("checkpoint", {"label": "loaded"}),
        ("execute", {"code": "data.clear()"}),
        ("rollback", {"label": "loaded"}),
        ("export_notebook", {"path": "a.ipynb"}),
    ]:
        assert not (await client.call_tool(tool, arguments)).is_error
    assert re.search(r"data +list +3 ", (await client.call_tool("variables")).content[0].text)

    _, image = (await client.call_tool("execute", {"code": "plt.plot(data);"})).content
    assert image.mime_type == "image/png"
    assert base64.b64decode(image.data, validate=True).startswith(b"\x89PNG")

    await client.call_tool(
        "write_file", {"path": "in/plot", "content": image.data, "encoding": "base64"}
    )
    assert (await client.call_tool("read_file", {"path": "in/plot"})).content[1] == image
    assert "in/plot\n" in (await client.call_tool("list_files")).content[0].text


async def watch_and_cancel(client):
    heard = asyncio.Event()

    async def on_progress(progress, total, message):
        if message == "working":
            heard.set()

    arguments = {"code": "print('working', flush=True)\n" + until_file("never"), "timeout": 600}
    call = asyncio.create_task(
        client.call_tool("execute", arguments, progress_callback=on_progress)
    )
    await heard.wait()
    call.cancel()
    await asyncio.wait([call])
    [answer] = (await client.call_tool("execute", {"code": "sum(data)"})).content
    assert answer.text.startswith("14\n[cellkeep: Before this call, a cancelled execute")
    await client.call_tool("restart")
    assert (await client.call_tool("execute", {"code": "data"})).is_error


@pytest.mark.parametrize(("mode", "version"), [("auto", STATELESS), ("legacy", HANDSHAKES[0])])
def test_whole_session(cellkeep, tmp_path, mode, version):
    flags = ["--python", PYTHON, "--timeout", "600", "--output-dir", str(tmp_path)]
    server = StdioServerParameters(command=str(cellkeep), args=["mcp", *flags], cwd=tmp_path)

    async def converse():
        async with Client(server, mode=mode) as client:
            assert client.protocol_version == version
            await analyse(client)
            await watch_and_cancel(client)

    asyncio.run(asyncio.wait_for(converse(), PATIENCE))
    assert (tmp_path / "a.ipynb").exists()
