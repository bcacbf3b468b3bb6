"""An MCP server made with the official SDK, for test_tool_servers.py."""

import asyncio
import os
import subprocess
import time
from pathlib import Path
from typing import Literal

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult
from pydantic import BaseModel

server = MCPServer("shop")
meeting = asyncio.Barrier(3)


class Item(BaseModel):
    name: str
    price: float


@server.tool()
def search(query: str, order: Literal["new", "cheap"] = "new", limit: int | None = 5) -> list[Item]:
    """Find items. They come with their prices."""
    return [Item(name=f"{query} {order}", price=limit or 0)]


@server.tool()
def total(items: list[Item]) -> float:
    return sum(item.price for item in items)


@server.tool(structured_output=False)
def picture():
    return ["a dot", Image(data=b"\x89PNG", format="png")]


@server.tool()
def refuse() -> str:
    raise ToolError("out of stock")


@server.tool()
async def meet() -> int:
    return await meeting.wait()


@server.tool()
async def wait(folder: str) -> None:
    Path(folder, "waiting").touch()
    try:
        await asyncio.sleep(600)
    finally:
        Path(folder, "cancelled").touch()


@server.tool()
def facts(context: Context) -> dict[str, str | int]:
    return {
        "pid": os.getpid(),
        "version": context.protocol_version,
        "token": len(os.environ.get("SHOP_TOKEN", "")),
        "other": os.environ.get("OTHER_TOKEN", ""),
    }


@server.tool()
def start_daemon() -> int:
    return subprocess.Popen(["sleep", "600"], start_new_session=True).pid


@server.tool()
async def freeze(folder: str) -> None:
    Path(folder, "waiting").touch()
    time.sleep(600)


@server.tool()
async def grow(context: Context) -> None:
    server.add_tool(lambda: "new", name="grown")
    await context.notify_tools_changed()


@server.tool()
def count_to(end: int, context: Context) -> int | InputRequiredResult:
    reached = int(context.request_state or 0)
    return reached if reached == end else InputRequiredResult(request_state=str(reached + 1))


@server.tool()
def confirm() -> int | InputRequiredResult:
    form = ElicitRequestFormParams(
        message="Sure?", requested_schema={"type": "object", "properties": {}}
    )
    return InputRequiredResult(
        input_requests={"sure": ElicitRequest(params=form)}, request_state="asked"
    )


@server.tool()
def variables(names: list[str]) -> list[str | None]:
    return [os.environ.get(name) for name in names]


server.run()
