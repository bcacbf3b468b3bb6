"""Find a step that silently dropped rows, mend it, and hand over a report, through MCP alone.

    pip install mcp pandas matplotlib
    python mend_a_step.py

It makes the calls that a model would, and decides from their answers. Arguments are options of
`cellkeep mcp`. Without any, code runs in a sandbox, and report.html is left in the current folder.
"""

import asyncio
import random
import re
import sys
from typing import Any

from mcp import Client, StdioServerParameters

LOAD = """\
import pandas as pd

sales = pd.read_csv("sales.csv", parse_dates=["day"])
stores = pd.read_csv("stores.csv")
sales.head()"""
JOIN = 'sales = sales.merge(stores, on="store")'
MENDED_JOIN = """\
sales["store"] = sales["store"].str.upper()
sales = sales.merge(stores, on="store", how="left", validate="many_to_one")
assert sales["region"].notna().all()"""
TOTALS = """\
totals = sales.groupby("region")["amount"].agg(["count", "sum"])
totals"""
CHART = """\
months = sales.pivot_table("amount", sales["day"].dt.month.rename("month"), "region", "sum")
months.plot(title="Sales by month", figsize=(8, 3.5));"""
STORES = {"A1": "North", "A2": "North", "B1": "South", "B2": "South", "C1": "West"}


def make_sales() -> tuple[str, int]:
    """A year of sales, and their total. One till writes its store's code in lower case."""
    chance, lines, total = random.Random(1), ["day,store,amount"], 0
    for _ in range(5000):
        store, amount = chance.choice(list(STORES)), chance.randint(5, 200)
        day = f"2025-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
        lines.append(f"{day},{store.replace('B2', 'b2')},{amount}")
        total += amount
    return "\n".join(lines), total


async def analyse(client: Client) -> None:
    async def call(tool: str, **arguments: Any) -> str:
        first = (await client.call_tool(tool, arguments)).content[0]
        text = first.text if first.type == "text" else ""
        print(f"> {tool}\n{text.rstrip()}\n")
        return text

    sales, booked = make_sales()
    stores = "store,region\n" + "\n".join(f"{store},{area}" for store, area in STORES.items())
    await call("write_file", path="sales.csv", content=sales)
    await call("write_file", path="stores.csv", content=stores)

    await call("execute", code=LOAD, comment="# Sales by region\n\nEach row is one sale in 2025.")
    await call("execute", code=JOIN, comment="Give each sale its region.")
    await call("execute", code=TOTALS)
    check = f'assert totals["sum"].sum() == {booked}, "the books say {booked}"'
    if "AssertionError" in await call("execute", code=check):
        # Nobody took a checkpoint, but the history says where rows went, and can go back.
        history = await call("history")
        loss = re.search(r"^\W*(\d+) +(\d+) .*sales \d+→\d+ rows", history, re.MULTILINE)
        if not loss:
            sys.exit("No step dropped rows.")
        await call("rollback", step=int(loss[2]))
        await call(
            "execute",
            code='sorted(set(sales["store"]) - set(stores["store"]))',
            comment="Which stores would a join miss?",
        )
        await call(
            "execute",
            code=MENDED_JOIN,
            comment="One till writes `b2` for `B2`, so a plain join drops **a fifth** of the rows.",
        )
        await call("execute", code=TOTALS, comment="## Totals")
        await call("execute", code=check, comment="They agree with the books.")
    await call("execute", code=CHART, comment="## Through the year")
    verdict = await call(
        "export_notebook", path="report.html", clean=True, verify=True, overwrite=True
    )
    if "same output in every cell" not in verdict:
        sys.exit("The report did not verify.")


async def main(*options: str) -> None:
    server = StdioServerParameters(
        command="cellkeep", args=["mcp", "--python", sys.executable, *options]
    )
    async with Client(server) as client:
        await analyse(client)


asyncio.run(main(*sys.argv[1:]))
