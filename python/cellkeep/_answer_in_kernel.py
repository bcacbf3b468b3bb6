"""Runs in the kernel, from its source: the function with which code gives its final answer."""

from __future__ import annotations

import ast
from typing import Any, NoReturn

ANSWER = "_cellkeep_answer"
KEPT_FUNCTION = "_cellkeep_give_answer"
# It uses no global, so a function that has it can still be sent to another process.
PASS_ON = "if hasattr(__import__('sys').exc_info()[1], 'is_cellkeep_answer'): raise"


def catches_exits(handler: ast.ExceptHandler) -> bool:
    return not handler.type or any(
        isinstance(node, ast.Name) and node.id in ("BaseException", "SystemExit")
        for node in ast.walk(handler.type)
    )


class AnswerPasses(ast.NodeTransformer):
    """Lets an answer past a block's `except` clauses. Its `finally` and `with` still clean up."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        # A decorator may compile the function, as Numba's do, and take only a part of Python.
        return node if node.decorator_list else self.generic_visit(node)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        if catches_exits(node):
            check = ast.parse(PASS_ON).body[0]
            for part in ast.walk(check):
                ast.copy_location(part, node)
            node.body.insert(0, check)
        return self.generic_visit(node)


class CallsReachAnswer(ast.NodeTransformer):
    """Code may give the function's name to something else. A call of that name still answers."""

    def __init__(self, name: str) -> None:
        self.name = name

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id == self.name:
            node.func.id = KEPT_FUNCTION
        return self.generic_visit(node)


def define(name: str, shell: Any) -> None:
    def answer(*args: Any, **kwargs: Any) -> NoReturn:
        """Give the final answer. No code after this call runs."""
        # The first one stands, even if a library catches the exit and the block goes on.
        shell.user_ns.setdefault(ANSWER, (args, kwargs))
        # To cellkeep this is a good end, which `atomic` keeps.
        ending = SystemExit()
        vars(ending)["is_cellkeep_answer"] = True
        raise ending

    def forget_answer(cell: Any) -> None:
        """A block that failed after it had answered, or a restore, can leave one behind."""
        if cell.store_history:
            shell.user_ns.pop(ANSWER, None)

    answer.__name__ = answer.__qualname__ = name
    shell.push({name: answer, KEPT_FUNCTION: answer}, interactive=False)
    shell.ast_transformers.extend([AnswerPasses(), CallsReachAnswer(name)])
    shell.events.register("pre_run_cell", forget_answer)
