"""An agent of the OpenAI Agents SDK that runs code in cellkeep, through MCP.

    pip install openai-agents
    export OPENAI_API_KEY=... OPENAI_MODEL=...
    python openai_agents_mcp.py "What is the 1000th prime?"

Arguments after the task are options of `cellkeep mcp`. Without any, code runs in a sandbox, on the
current folder.
"""

import asyncio
import os
import sys

from agents import Agent, Runner
from agents.mcp import MCPServerStdio


async def main(task: str, *options: str) -> None:
    async with MCPServerStdio(
        {"command": "cellkeep", "args": ["mcp", *options]},
        # cellkeep ends a block on time. The SDK by itself would give up after five seconds.
        client_session_timeout_seconds=None,
    ) as cellkeep:
        agent = Agent(
            name="analyst",
            instructions="Work the answer out by running Python.",
            model=os.environ["OPENAI_MODEL"],
            mcp_servers=[cellkeep],
        )
        result = await Runner.run(agent, task)
    print(result.final_output)


asyncio.run(main(*sys.argv[1:]))
