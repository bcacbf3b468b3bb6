"""An MCP server, made with the official SDK, that holds a secret."""

import os

from mcp.server.fastmcp import FastMCP

server = FastMCP("shop", log_level="WARNING")


@server.tool()
def stock(item: str, shelves: int = 1) -> str:
    """Counts an item."""
    return str(len(item) * shelves) if os.environ["SHOP_KEY"] == "secret" else "refused"


server.run()
