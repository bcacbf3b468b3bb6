"""Names the changes that blocks have made to libraries, whose state is not saved.

Nothing watches the blocks as they run. Their text is read at the save, for statements that assign
into a library, or that call one and drop the result, and so are there only for their effect.
"""

from __future__ import annotations

import ast
import re
import sys
import warnings
from contextlib import suppress
from typing import Any, Iterator

from .own_modules import is_own, names_in

# These are saved by other means.
SAVED = re.compile(
    r"(os\.(environb?|chdir)|sys\.path|site\.addsitedir|time\.tzset|dotenv|random"
    r"|numpy\.random|torch\.manual_seed)\b"
)
# A function with such a name changes a setting, whatever becomes of its result.
SETTER = re.compile(r"(re|un)?(set(?!p$|up$|diff|xor|$)|register|enable|disable).*")
# A call whose result is dropped is judged by its words. With one of these too, it changes one.
SETTING = re.compile(r"set|use|rc.*|.*config.*|options?|install|switch|style|umask|ion|ioff")
# Otherwise, with one of these, its effect is on the output, on files or on its arguments.
HARMLESS = re.compile(
    r"(.*plot|.*show|draw|.*print|display|render|save|.*write|dump|export|download|assert|check"
    r"|sleep|wait|close|copy|move|remove|shuffle|sort|fill|testing).*|to|run|main|help|info|debug"
    r"|warn|warning|error|exception|critical|log|flush|exit|collect|reload|invalidate|version"
)
# The same goes for all else in these.
HARMLESS_MODULES = re.compile(
    r"(os|posix|shutil|subprocess|pathlib|time|timeit|json|pickle|heapq|bisect|asyncio|math|re"
    r"|urllib|requests|httpx|ctypes|numpy|scipy|pandas|seaborn|IPython|pylab|torch\.nn\.init)\b"
)
# Any other call gives a new object, which is the session's.
GETTER = re.compile(r"get(?!_ipython).*|(current|default)(_.*)?|patch")
MAGICS_THAT_SET = ("load_ext", "config", "precision", "xmode", "autoreload", "alias")
MAGICS_THAT_RUN = ("time", "capture")
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
WORD = re.compile(r"[^\W\d]\w*")
MOST_BLOCKS_NAMED = 5


def is_harmless(path: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", path.partition(".")[2])
    words = re.split(r"[._()]+", spaced.lower())
    if any(SETTER.fullmatch(each) or SETTING.fullmatch(each) for each in words):
        return False
    return bool(HARMLESS_MODULES.match(path)) or any(map(HARMLESS.fullmatch, words))


def statements_in(text: str) -> list[ast.stmt]:
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text).body
    return []


class Reader:
    """It stays with the shell, so that each block is read once however often it is saved."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        # For each name of something that is a module's, a path such as "decimal.getcontext()".
        self.bindings: dict[str, str] = {}
        # Those that no block has used yet.
        self.definitions: dict[str, Any] = {}
        # The blocks from before a resume whose definitions have come back.
        self.resumed_texts: list[str] = []
        # The packages whose changes a `with` is about to undo.
        self.guarded: list[str] = []
        self.block = 0
        # For each path that was assigned to or called, the blocks that did it.
        self.changes: dict[str, set[int]] = {}
        # By block, the call whose result it showed.
        self.shown: dict[int, str] = {}
        # The paths that no longer lead to what the library had put there.
        self.replaced: set[str | None] = set()

    @staticmethod
    def of(shell: Any) -> Reader:
        reader: Reader = vars(shell).setdefault("_cellkeep_reader", Reader(shell))
        return reader

    def read_new_blocks(self) -> None:
        for name, value in list(self.shell.user_ns.items()):  # Also those that no block imported.
            if type(name) is str and name[:1] != "_" and "__name__" in names_in(value):
                self.bindings.setdefault(name, str(names_in(value)["__name__"]))
        while self.resumed_texts:
            for each in statements_in(self.resumed_texts.pop()):
                if isinstance(each, DEFINITIONS):
                    self.definitions.setdefault(each.name, each)
        texts = self.shell.history_manager.input_hist_parsed
        if len(texts) <= self.block:  # The history has been cleared.
            self.block = 0
        while self.block + 1 < len(texts):
            self.block += 1
            self.read_text(texts[self.block])

    def read_text(self, text: str) -> None:
        words = {each[0] for each in WORD.finditer(text)}
        known = ("import", "def", "class", "get_ipython", *self.bindings, *self.definitions)
        if words.isdisjoint(known):
            return
        body = statements_in(text)
        has_shown = self.block in self.shell.history_manager.output_hist
        for statement in body:
            with suppress(RecursionError):
                self.read(statement, is_shown=has_shown and statement is body[-1])

    def path_of(self, node: Any) -> str | None:
        if isinstance(node, ast.Name):
            return self.bindings.get(node.id)
        if isinstance(node, ast.Subscript):
            inner = self.path_of(node.value)
            return inner and f"{inner}[]"
        if isinstance(node, ast.Attribute):
            inner = self.path_of(node.value)
            return inner and f"{inner}.{node.attr}"
        if isinstance(node, ast.Call):
            inner = self.path_of(node.func)
            if inner and GETTER.fullmatch(inner.rpartition(".")[2]):
                return None if HARMLESS_MODULES.match(inner) else f"{inner}()"
        return None

    def is_a_librarys(self, path: str) -> bool:
        package = path.partition(".")[0]
        is_kept = SAVED.match(path) or package in self.guarded or is_users(path)
        return package in sys.modules and not is_kept

    def note(self, path: str | None) -> None:
        if path and self.is_a_librarys(path):
            self.changes.setdefault(re.sub(r"(\[\])+$", "", path), set()).add(self.block)

    def assign(self, target: Any, path: str | None = None) -> None:
        if isinstance(target, ast.Name):
            self.bindings.pop(target.id, None)
            if path and not path.endswith("[]"):
                self.bindings[target.id] = path
        elif isinstance(target, (ast.Tuple, ast.List)):
            for each in target.elts:
                self.assign(each)
        else:
            self.note(self.path_of(target))
            self.replaced.add(self.path_of(target))

    def call(self, call: ast.Call, is_shown: bool) -> None:
        name = getattr(call.func, "id", getattr(call.func, "attr", None))
        texts = [each.value for each in call.args if isinstance(each, ast.Constant)]
        if name in ("setattr", "delattr") and call.args:
            self.note(self.path_of(call.args[0]))
        elif name in ("run_line_magic", "run_cell_magic") and texts:
            if texts[0] in MAGICS_THAT_SET:
                self.changes.setdefault(f"%{texts[0]!s}", set()).add(self.block)
            elif texts[0] in MAGICS_THAT_RUN:
                self.read_text(self.shell.transform_cell(texts[-1]))
        elif (path := self.path_of(call.func)) and not is_harmless(path):
            # A result that was shown is reason enough for a call, unless it is mock's stand-in.
            if not is_shown or "patch()" in path:
                self.note(f"{path}()")
            elif self.is_a_librarys(path):
                self.shown[self.block] = f"{path}()"

    def note_if_setter(self, function: Any) -> None:
        path = self.path_of(function)
        if path and SETTER.fullmatch(path.rpartition(".")[2]):
            self.note(f"{path}()")

    def read_import(self, statement: ast.Import | ast.ImportFrom) -> None:
        for each in statement.names:
            if isinstance(statement, ast.Import):
                path = each.name if each.asname else each.name.partition(".")[0]
                self.bindings[each.asname or path] = path
            elif each.name != "*":
                self.bindings[each.asname or each.name] = f"{statement.module}.{each.name}"
            else:
                names = names_in(sys.modules.get(statement.module or ""))
                for name in names.keys() & self.shell.user_ns.keys():
                    if name[0] != "_" and names[name] is self.shell.user_ns[name]:
                        self.bindings[name] = f"{statement.module}.{name}"

    def read_definition(self, definition: Any) -> None:
        """Once a block uses a function or class, all that is in it counts as run."""
        outer = dict(self.bindings)
        for node in ast.walk(definition):
            if isinstance(node, ast.arg):
                self.bindings.pop(node.arg, None)
        for statement in definition.body:
            if isinstance(statement, DEFINITIONS):
                self.read_definition(statement)
            else:
                self.read(statement)
        self.bindings = outer

    def read_parts(self, node: Any) -> None:
        if isinstance(node, ast.Call):
            self.note_if_setter(node.func)
        for part in ast.iter_child_nodes(node):
            if isinstance(part, ast.stmt):
                self.read(part)
            elif not isinstance(part, ast.Name):
                self.read_parts(part)
            elif not isinstance(part.ctx, ast.Load):
                self.assign(part)
            elif part.id in self.definitions:
                self.read_definition(self.definitions.pop(part.id))

    def read(self, statement: Any, is_shown: bool = False) -> None:
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            self.read_import(statement)
        elif isinstance(statement, DEFINITIONS):
            for each in statement.decorator_list:
                self.note_if_setter(getattr(each, "func", each))
            self.bindings.pop(statement.name, None)
            self.definitions[statement.name] = statement
        elif isinstance(statement, (ast.With, ast.AsyncWith)):
            managers = [getattr(each.context_expr, "func", None) for each in statement.items]
            outer = self.guarded
            self.guarded = outer + [str(self.path_of(each)).partition(".")[0] for each in managers]
            self.read_parts(statement)
            self.guarded = outer
        elif isinstance(statement, (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Delete)):
            is_alias = isinstance(statement, (ast.Assign, ast.AnnAssign))
            path = self.path_of(getattr(statement, "value", None)) if is_alias else None
            self.read_parts(statement)
            for target in targets_of(statement):
                self.assign(target, path)
        else:
            if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
                self.call(statement.value, is_shown)
            self.read_parts(statement)

    def lacking(self, unsaved_outputs: set[int]) -> Iterator[dict[str, str]]:
        """A result that cannot be saved is a handle on something that the library has."""
        changes = dict(self.changes)
        for block in sorted(unsaved_outputs & self.shown.keys()):
            changes[self.shown[block]] = {block, *changes.get(self.shown[block], ())}
        for path, blocks in changes.items():
            numbers = ", ".join(map(str, sorted(blocks)[:MOST_BLOCKS_NAMED]))
            more = " and later" if len(blocks) > MOST_BLOCKS_NAMED else ""
            is_call = path.endswith("()") or path.startswith("%")
            yield {
                "name": f"the effect of {path}" if is_call else f"the change to {path}",
                "reason": f"libraries start afresh; see block {numbers}{more}",
            }

    def imported_objects(self) -> dict[int, tuple[str, str]]:
        """By id, the variables that are a library's own object, of which a copy would not do."""
        found = {}
        for name, path in self.bindings.items():
            module, _, attribute = path.rpartition(".")
            value = self.shell.user_ns.get(name)
            kind: Any = type(value)
            if (
                names_in(sys.modules.get(module)).get(attribute, self) is value
                and kind.__hash__ in (None, object.__hash__)
                and kind.__module__ not in ("builtins", "__main__")
                and not issubclass(kind, type)
                and not is_users(path)
                and path not in self.replaced
            ):
                found[id(value)] = module, attribute
        return found


def targets_of(statement: Any) -> list[Any]:
    return list(getattr(statement, "targets", None) or [statement.target])


def is_users(path: str) -> bool:
    """Whether it leads into the session, or into a module whose state is saved."""
    parts = path.split(".")
    names = [".".join(parts[: count + 1]) for count in range(len(parts))]
    return parts[0] == "__main__" or any(is_own(name, sys.modules.get(name)) for name in names)
