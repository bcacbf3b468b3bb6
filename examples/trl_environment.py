"""The task of best_of_16.py as an environment for reinforcement learning, in the form TRL takes.

    GRPOTrainer(
        model=...,
        train_dataset=datasets.Dataset.from_list(ROWS),
        environment_factory=partial(Analysis, pool),
        reward_funcs=reward,
    )

The trainer makes one environment for each rollout of a batch, calls `reset` with a row before each
episode, and offers the other public methods to the model as tools. Run by itself, this file does
that for two batches with the scripted model, and needs neither TRL nor a GPU.
"""

from functools import partial
from statistics import mean

import cellkeep
from best_of_16 import ATTEMPTS, MAX_TURNS, PREPARE, QUESTION, answer_in, scripted_model

ROWS = [{"prompt": [{"role": "user", "content": QUESTION}], "answer": "29.2", "seed": 0}]


class Analysis:
    def __init__(self, pool: cellkeep.Pool) -> None:
        self._pool = pool
        self._session: cellkeep.Executor | None = None

    def reset(self, seed: int, **row: object) -> None:
        """The rollouts of a row begin alike, down to their random states."""
        if self._session:
            self._session.stop()
        self._session = self._pool.take(seed=seed)

    def run_python(self, code: str) -> str:
        """Run Python code. Variables and files last from call to call.

        Args:
            code: The code to run.

        Returns:
            What it printed, and its last value or its error.
        """
        assert self._session, "reset comes first"
        return self._session.run(code).output


def reward(
    completions: list[list[dict[str, str]]], answer: list[str], **more: object
) -> list[float]:
    """The right answer stays in this process, out of the reach of the model's code."""
    return [
        float(answer_in(messages[-1]["content"]) == right)
        for messages, right in zip(completions, answer, strict=True)
    ]


def roll_out(environment: Analysis, row: dict, attempt: int) -> list[dict[str, str]]:
    environment.reset(**row)
    completion: list[dict[str, str]] = []
    for _ in range(MAX_TURNS):
        reply = scripted_model(row["prompt"] + completion, attempt)
        completion.append({"role": "assistant", "content": reply})
        if not (blocks := cellkeep.extract_blocks(reply)):
            break
        completion.append({"role": "tool", "content": environment.run_python(blocks[0].code)})
    return completion


def main() -> None:
    with cellkeep.Executor(sandbox=True, temporary_work_dir=True) as template:
        if not (prepared := template.run(PREPARE)).ok:
            raise SystemExit(prepared.output)
        with cellkeep.Pool(template=template) as pool:
            environment_factory = partial(Analysis, pool)
            environments = [environment_factory() for _ in range(ATTEMPTS)]
            for batch, row in enumerate(ROWS * 2, 1):
                completions = [roll_out(each, row, n) for n, each in enumerate(environments)]
                rewards = reward(completions, answer=[row["answer"]] * ATTEMPTS)
                print(f"batch {batch}: mean reward {mean(rewards)}")


if __name__ == "__main__":
    main()
