"""An MCP server with one tool, for ipybox's interpreter to run."""

from importlib import import_module


def add_one(number: int) -> int:
    return number + 1


if __name__ == "__main__":
    server = import_module("mcp.server.fastmcp").FastMCP("counting", log_level="WARNING")
    server.add_tool(add_one)
    server.run()
