"""Whether a failed block, or its last statement, can only have read.

A report leaves such code out, so any doubt means no. Only the syntax and the types of variables are
looked at, and none of the user's code is run.
"""

from __future__ import annotations

import ast
import builtins
from types import ModuleType
from typing import Any


def words(text: str) -> set[str]:
    return set(text.split())


PLAIN = (str, bytes, int, float, complex, bool, type(None), range)
CONTAINERS = (list, tuple, set, frozenset, dict)
MOST_ITEMS = 1000
TABLES = {"DataFrame", "Series", "Index", "ndarray", "Timestamp", "LazyFrame"}
TABLE_LIBRARIES = {"pandas", "numpy", "polars"}
MODULES = {*TABLE_LIBRARIES, "math", "json", "statistics"}
FUNCTIONS = words(
    "abs all any bool dict display divmod enumerate float format int isinstance len list max min "
    "print range repr reversed round set sorted str sum tuple type zip"
)
# The ways in which those types and modules change something, draw, write or use up chance.
CHANGING = words(
    "add append at boxplot byteswap clear copyto difference_update discard drop_in_place dump "
    "eval extend fill fill_diagonal flat hist insert insert_column intersection_update itemset "
    "load memmap partition place plot pop popitem put put_along_axis putmask random read_pickle "
    "remove replace_column resize reverse sample scatter setdefault setfield setflags shuffle "
    "sort symmetric_difference_update tofile update Config options plotting testing"
)
CHANGING_STARTS = ("_", "set", "reset_o", "save", "sink_", "write_", "register", "enable_")
CONVERSIONS = words(
    "to_datetime to_dict to_frame to_list to_numeric to_numpy to_pandas to_period to_series "
    "to_timedelta to_timestamp"
)
CHANGING_KEYWORDS = {None, "inplace", "in_place", "out", "copy", "overwrite_input", "shuffle"}
# These take the name of a method.
DISPATCHING = {"agg", "aggregate", "apply", "transform"}
UNSEEN = (ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom)


def is_data(value: object, depth: int = 0) -> bool:
    kind = type(value)
    if any(kind is each for each in CONTAINERS):
        whole: Any = value
        if len(whole) > MOST_ITEMS or depth > 1:
            return False
        return all(is_data(each, depth + 1) for each in (whole.values() if kind is dict else whole))
    if kind is ModuleType:
        return vars(value).get("__name__") in MODULES
    if any(kind is each for each in PLAIN):
        return True
    library = str(kind.__module__).split(".")[0]
    return library in TABLE_LIBRARIES and kind.__name__ in TABLES


def changes(name: str) -> bool:
    is_export = name.startswith("to_") and name not in CONVERSIONS
    is_setter = name.startswith(CHANGING_STARTS) and name not in ("set_index", "set_axis")
    return is_export or is_setter or name in CHANGING


def only_reads(expression: ast.AST, variables: dict[str, Any]) -> bool:
    for node in ast.walk(expression):
        if isinstance(node, ast.Name) and node.id in variables:
            if not is_data(variables[node.id]):
                return False
        elif isinstance(node, ast.Name):
            if node.id in vars(builtins) and node.id not in FUNCTIONS:
                return False
        elif isinstance(node, ast.Attribute):
            if changes(node.attr):
                return False
        elif isinstance(node, ast.Call):
            if any(each.arg in CHANGING_KEYWORDS for each in node.keywords):
                return False
            if not has_plain_arguments(node, variables):
                return False
        elif isinstance(node, UNSEEN):
            return False
    return True


def has_plain_arguments(call: ast.Call, variables: dict[str, Any]) -> bool:
    if not isinstance(call.func, ast.Attribute):
        return True
    if call.func.attr in DISPATCHING:
        texts = (each.value for each in ast.walk(call) if isinstance(each, ast.Constant))
        return not any(isinstance(text, str) and changes(text) for text in texts)
    owner = variables.get(getattr(call.func.value, "id", ""))
    is_numpy = type(owner) is ModuleType and vars(owner).get("__name__") == "numpy"
    # NumPy's functions take the array to write to as a last argument too.
    return not (is_numpy and len(call.args) > 1)


def failed_quietly(statement: ast.stmt, error: BaseException, variables: dict[str, Any]) -> bool:
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return isinstance(error, ImportError) and len(statement.names) == 1
    if isinstance(statement, ast.Assign):
        # One name or item is assigned last, and whole or not at all.
        target = statement.targets[0]
        is_item = isinstance(target, ast.Subscript) and only_reads(target, variables)
        is_simple = len(statement.targets) == 1 and (isinstance(target, ast.Name) or is_item)
        return is_simple and only_reads(statement.value, variables)
    return isinstance(statement, (ast.Expr, ast.Assert)) and only_reads(statement, variables)


def failed_line(error: BaseException, variables: dict[str, Any]) -> int:
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_globals is not variables:
        traceback = traceback.tb_next
    return traceback.tb_lineno or 0 if traceback else 0


def inert_from(shell: Any, code: str, result: Any) -> int | None:
    """The line from which the block did nothing: 1, or that of the statement which failed."""
    variables, error = shell.user_ns, result.error_in_exec
    run = shell.input_transformer_manager.transform_cell(code)
    try:
        statements = ast.parse(run).body
    except SyntaxError:
        return 1 if isinstance(result.error_before_exec, SyntaxError) else None
    line = failed_line(error, variables) if isinstance(error, Exception) else 0
    begun = [each for each in statements if each.lineno <= line]
    if not begun or (begun[-1].end_lineno or 0) < line or begun[-1].col_offset:
        return None
    if not failed_quietly(begun[-1], error, variables):
        return None
    if all(isinstance(each, ast.Expr) and only_reads(each, variables) for each in begun[:-1]):
        return 1
    # IPython drops blank lines at the start, and may join others.
    dropped = code[: len(code) - len(code.lstrip())].count("\n")
    is_aligned = run.strip().count("\n") == code.strip().count("\n") and "\r" not in code
    return begun[-1].lineno + dropped if is_aligned else None
