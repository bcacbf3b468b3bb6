"""An agent of Microsoft Agent Framework that runs code in cellkeep, through MCP.

    pip install agent-framework-openai mcp tenacity
    export OPENAI_API_KEY=... OPENAI_MODEL=...
    python agent_framework_mcp.py "What is the 1000th prime?"

Arguments after the task are options of `cellkeep mcp`. Without any, code runs in a sandbox, on the
current folder.
"""

import asyncio
import os
import sys

from agent_framework import Agent, MCPStdioTool
from agent_framework.openai import OpenAIChatClient


async def main(task: str, *options: str) -> None:
    client = OpenAIChatClient(
        model=os.environ["OPENAI_MODEL"],
        # Without this, the model is told that a block failed, and not why.
        function_invocation_configuration={"include_detailed_errors": True},
    )
    async with MCPStdioTool(
        "cellkeep",
        command="cellkeep",
        args=["mcp", *options],
        request_timeout=None,  # cellkeep ends a block on time.
    ) as cellkeep:
        agent = Agent(
            client=client,
            instructions="Work the answer out by running Python.",
            tools=cellkeep,
        )
        result = await agent.run(task)
    print(result.text)


asyncio.run(main(*sys.argv[1:]))
