"""Best of 16: load the data once, let a model try 16 times at once, and take the majority's answer.

    pip install pandas matplotlib
    python best_of_16.py

Each attempt has an isolated fork of one prepared session, so one that changes the table, deletes
the file or crashes does nothing to the others. The model here is a script: put a call to yours in
`scripted_model`. The data, which come with matplotlib, are monthly share prices from 1990 to 2022.
"""

import asyncio
import re
from collections import Counter

import cellkeep

ATTEMPTS = 16
MAX_TURNS = 4
PREPARE = """
import shutil
import pandas as pd
from matplotlib import cbook

shutil.copy(cbook.get_sample_data("Stocks.csv", asfileobj=False), "prices.csv")
prices = pd.read_csv("prices.csv", comment="#", index_col="Date", parse_dates=True)
"""
QUESTION = (
    "The table `prices`, from prices.csv, has share prices. By how many percent a year did AAPL's "
    "grow from January 2010 to January 2020? Run Python, and end with `Answer: ` and one decimal."
)

ENDS = "first, last = prices.AAPL['2010-01-01'], prices.AAPL['2020-01-01']"
COMPOUND = "print(round(100 * ((last / first) ** 0.1 - 1), 1))"
# The blocks of each kind of attempt, with mistakes that models make.
PLANS = [
    [ENDS, COMPOUND],
    # It overwrites the table, and forgets that growth compounds.
    [
        "prices = prices.loc['2010-01':'2020-01-01']",
        "print(round(10 * (prices.AAPL.iloc[-1] / prices.AAPL.iloc[0] - 1), 1))",
    ],
    # It stumbles over the file's comment, and recovers.
    [
        "pd.read_csv('prices.csv')['AAPL']",
        "aapl = pd.read_csv('prices.csv', comment='#', index_col='Date').AAPL\n"
        "first, last = aapl['2010-01-01'], aapl['2020-01-01']",
        COMPOUND,
    ],
    # It drops every row before DELL's first, and saves that over the file.
    [
        "prices.dropna(inplace=True)\nprices.to_csv('prices.csv')",
        f"first, last = prices.AAPL.iloc[0], prices.AAPL['2020-01-01']\n{COMPOUND}",
    ],
    # It crashes the interpreter, and goes on with its variables.
    [ENDS, "import ctypes; ctypes.string_at(0)", COMPOUND],
]


def scripted_model(messages: list[dict[str, str]], attempt: int) -> str:
    plan, turn = PLANS[attempt % len(PLANS)], len(messages) // 2
    if turn < len(plan):
        return f"```python\n{plan[turn]}\n```"
    return f"Answer: {messages[-1]['content'].strip()}"


def answer_in(reply: str) -> str | None:
    found = re.search(r"Answer: (-?\d+\.\d)", reply)
    return found[1] if found else None


async def episode(pool: cellkeep.AsyncPool, attempt: int) -> str | None:
    messages = [{"role": "user", "content": QUESTION}]
    async with await pool.take(seed=attempt) as session:
        for _ in range(MAX_TURNS):
            reply = scripted_model(messages, attempt)
            if not (blocks := cellkeep.extract_blocks(reply)):
                return answer_in(reply)
            output = "".join(result.output for result in await session.run_all(blocks))
            messages.append({"role": "assistant", "content": reply})
            messages.append({"role": "user", "content": output})
    return None


async def main() -> None:
    async with cellkeep.AsyncExecutor(sandbox=True, temporary_work_dir=True) as template:
        if not (prepared := await template.run(PREPARE)).ok:
            raise SystemExit(prepared.output)
        async with cellkeep.AsyncPool(template=template) as pool:
            answers = await asyncio.gather(*(episode(pool, n) for n in range(ATTEMPTS)))
    votes = Counter(filter(None, answers)).most_common()
    for answer, count in votes:
        print(f"{count:2} of {ATTEMPTS}: {answer}")
    print(f"Answer: {votes[0][0] if votes else 'none'}")


if __name__ == "__main__":
    asyncio.run(main())
