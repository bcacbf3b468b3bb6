"""The manual's recipes for LangChain's MCP client."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

import pytest
from langchain_mcp_adapters.client import MultiServerMCPClient
from serving import TOKENS, Server

pytestmark = pytest.mark.usefixtures("nothing_left")


def test_variables_last_from_one_call_to_the_next(
    cellkeep, run_manual, monkeypatch, tmp_path, capfd
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(cellkeep.parent), prepend=os.pathsep)
    monkeypatch.setattr(sys, "executable", os.environ["CELLKEEP_TEST_PYTHON"])
    run_manual("LangChain and LangGraph")
    assert capfd.readouterr().out.strip() == "42"


def test_get_tools_keeps_variables_over_http(cellkeep):
    async def run(url):
        headers = {"Authorization": f"Bearer {TOKENS['alice']}"}
        connection = {"transport": "streamable_http", "url": f"{url}/mcp", "headers": headers}
        execute, *_ = await MultiServerMCPClient({"cellkeep": connection}).get_tools()
        await execute.ainvoke({"code": "x = 6 * 7"})
        return await execute.ainvoke({"code": "x"})

    flags = ["--unsafe-run-on-host", "--python", os.environ["CELLKEEP_TEST_PYTHON"]]
    with tempfile.TemporaryDirectory() as folder:
        server = Server(cellkeep, Path(folder), flags)
        try:
            assert asyncio.run(run(server.url))[0]["text"] == "42\n"
        finally:
            server.stop()
