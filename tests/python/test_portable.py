"""The pickled part of a saved session is right, or says what it lacks."""

import os
import subprocess
from pathlib import Path

import pytest
from cellkeep import Executor

NEWEST = os.environ.get("CELLKEEP_TEST_NEWEST_PYTHON")
SECRET = "sk-very-secret-0123"
needs_newest = pytest.mark.skipif(not NEWEST, reason="there is no newer Python")
in_both_kernels = pytest.mark.parametrize(
    "options", [{}, {"kernel": "python3"}], ids=["bundled", "stock"]
)
in_both_pythons = pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="usual"),
        pytest.param({"python": NEWEST}, marks=needs_newest, id="newest"),
    ],
)


def session(**options):
    options.setdefault("python", os.environ["CELLKEEP_TEST_PYTHON"])
    return Executor(temporary_work_dir=True, portable=True, **options)


def run(executor, *blocks):
    for block in blocks:
        result = executor.run(block)
        assert result.status == "ok", result.output


def save(*blocks, **options):
    with session(**options) as executor:
        run(executor, *blocks)
        return executor.save("s.cellkeep").left_out


def resume(*blocks, **options):
    """What is lacking after the resume. The session is saved again before the blocks."""
    with session(resume="s.cellkeep", **options) as executor:
        executor.save("s.cellkeep")
        run(executor, *blocks)
        return executor.resumed.left_out


@in_both_pythons
def test_subclasses_of_descriptors(options):
    code = """
import abc
class Scaled(property):
    def __init__(self, get, factor):
        super().__init__(get)
        self.factor = factor
    def __get__(self, thing, kind=None): return self.factor * super().__get__(thing, kind)
class Marked(classmethod):
    __slots__ = ("mark",)
class Still(staticmethod): pass
class Box(abc.ABC):
    size = Scaled(lambda self: 21, 2)
    @Marked
    def name(cls): return __class__.__name__
    name.mark = 5
    @Still
    def one(): return 1
    @abc.abstractproperty
    def open(self): return "open"
class Full(Box):
    open = "yes"
box = Full()"""
    check = """
assert (box.size, box.name(), box.one(), vars(Box)["name"].mark) == (42, "Box", 1, 5)
assert type(vars(Box)["one"]) is Still and Box.open.fget(box) == "open"
"""
    assert save(code, **options) == resume(check, **options) == resume(check, **options) == {}


def test_models_keep_their_validators():
    code = """
import pydantic, typing
class Order(pydantic.BaseModel):
    count: int
    parts: list["Order"] = []
    _seen: int = 3
    @pydantic.field_validator("count")
    @classmethod
    def at_least_one(cls, value): return max(value, 1)
    @pydantic.computed_field
    @property
    def double(self) -> int: return 2 * self.count
class Rush(Order):
    @pydantic.model_validator(mode="after")
    def more(self):
        self.count += 1
        return self
T = typing.TypeVar("T")
class Page(pydantic.BaseModel, typing.Generic[T]):
    item: T
@pydantic.dataclasses.dataclass
class Size:
    width: int
order, page = Order(count=5), Page[Rush](item={"count": 0})"""
    check = """
assert Order(count=-3, parts=[{"count": "0"}]).parts[0].count == 1 and Rush(count=0).count == 2
assert order.model_dump() == {"count": 5, "parts": [], "double": 10} and order._seen == 3
assert type(page)(item={"count": 7}).item.count == 8 and Page[int](item="1").item == 1
assert Size(width="4").width == 4
class Later(Order): pass
assert Later(count=0).count == 1"""
    assert save(code) == resume(check) == resume(check) == {}


@needs_newest
def test_lazy_annotations_and_type_parameters():
    code = """
import dataclasses, typing
@dataclasses.dataclass
class Node:
    value: int
    next: Node | None = None
    rest: list[Node] = dataclasses.field(default_factory=list)
def first[T: int, *Ts, **P](items: list[T], later: Later) -> T: return items[0]
class Tree[T: Tree, U = str]:
    def get(self) -> T: ...
class Pair[T](typing.NamedTuple):
    left: T
class Options[T](typing.TypedDict):
    depth: T
type Json = int | list[Json]
type Two[T] = tuple[T, T]
chain = Node(1, Node(2))"""
    check = """
assert chain == Node(1, Node(2)) and typing.get_type_hints(Node)["next"] == Node | None
T = first.__type_params__[0]
assert len(first.__type_params__) == 3 and T.__bound__ is int and T.__infer_variance__
assert first.__annotations__["return"] is T
T, U = Tree.__type_params__
assert T.__bound__ is Tree and U.__default__ is str and Tree.get.__annotations__["return"] is T
assert Tree[int].__args__ == (int, str) and Json.__value__ == int | list[Json]
assert Pair[int].__origin__ is Pair and Options[int].__origin__ is Options and Two[int]
assert Pair.__type_params__ and Options.__type_params__ and Pair(1).left == 1"""
    options = {"python": NEWEST}
    assert save(code, **options) == resume(check, **options) == resume(check, **options) == {}


@in_both_kernels
def test_only_the_changes_to_the_environment_come_back(options):
    code = """
import os, time
os.environ.update(TZ="EST5", HEADER="Bearer " + os.environ["KEY"])
os.environ["SOME_PATH"] = "/mine:" + os.environ["SOME_PATH"]
del os.environ["DROPPED"]
time.tzset()"""
    given = {"KEY": SECRET, "DROPPED": "1", "STAGE": "left-as-it-was", "SOME_PATH": "/old"}
    assert save(code, env=given, **options) == {}
    content = subprocess.run(["zstd", "-dc", "s.cellkeep"], capture_output=True, check=True).stdout
    assert b"secret-0123" not in content and b"left-as-it-was" not in content
    assert b"PAGER" not in content and b"CLICOLOR" not in content
    check = """
assert time.localtime(0).tm_hour == 19 and "DROPPED" not in os.environ
assert (os.environ["STAGE"], os.environ["SOME_PATH"]) == ("new", "/mine:/new")"""
    given.update(STAGE="new", SOME_PATH="/new")
    header = "assert os.environ['HEADER'] == 'Bearer ' + os.environ['KEY']"
    assert resume(check, header, env=given, **options) == {}
    del given["KEY"]
    assert list(resume(check, env=given, **options)) == ["the environment variable HEADER"]


@in_both_kernels
def test_the_import_path_keeps_its_order(options):
    code = """
import os, sys
os.mkdir("first"), os.mkdir("last")
sys.path.append(os.path.abspath("last"))
sys.path.insert(0, os.path.abspath("first"))"""
    check = """
assert sys.path[0] == os.path.abspath("first") and sys.path[-1] == os.path.abspath("last")"""
    assert save(code, **options) == resume(check, **options) == resume(check, **options) == {}


@in_both_kernels
def test_earlier_results_keep_their_numbers(options):
    assert list(
        save(
            "rows = [1]",
            "rows",
            "(n for n in rows)",
            "6 * 7",
            **options,
        )
    ) == ["Out[3]"]
    resume("assert Out[2] is _2 is rows and _ == 42 and __ is rows", "'new'", **options)
    resume("'five'", "'six'", "assert Out == {2: [1], 4: 42, 5: 'five', 6: 'six'}", **options)


MODULE = """
import dataclasses, enum, functools, os, threading
from os import environ
from warnings import filters
HERE, RATE, ITEMS, NOTHING = os.path.dirname(__file__), 1, [], object()
def counted(function):
    count = 0
    @functools.wraps(function)
    def wrapper(*arguments):
        nonlocal count
        count += 1
        return count, function(*arguments)
    return wrapper
@counted
def fee(given=NOTHING, seen=[]):
    seen.append(1)
    return given is NOTHING, len(seen), RATE
def plain(): return 1
class Colour(enum.Enum):
    RED = 1
@dataclasses.dataclass
class Config:
    level: int = 0
    shared = []
    @property
    def name(self): return "plain"
    @classmethod
    def make(cls): return cls()
config = Config()
"""


@in_both_pythons
def test_the_state_of_own_modules_comes_back(options):
    code = f"""
open("rules.py", "w").write({MODULE!r})
import functools, os, rules, warnings
from rules import ITEMS, config
rules.RATE, rules.Config.name, config.level = 3, property(lambda self: "patched"), 2
rules.plain = functools.wraps(rules.plain)(lambda: 7)
del rules.plain.__wrapped__
rules.Config.shared.append(1)
rules.fee();"""
    check = """
assert rules.fee() == (2, (True, 2, 3)) and rules.plain() == 7 and ITEMS is rules.ITEMS
assert config is rules.config and (config.level, config.name, config.shared) == (2, "patched", [1])
assert rules.HERE == os.getcwd() and rules.environ is os.environ and rules.Colour(1).name == "RED"
"""
    assert save(code) == resume(check, **options) == resume(check) == {}


def test_what_an_own_module_lacks_is_named(tmp_path):
    for name in ("before", "after", "gone"):
        Path(f"{name}.py").write_text("RATE = 1\ndef fee(): return 1\n")
    code = f"""
import sys
sys.path.append({str(tmp_path)!r})
import after, before
__import__("gone")
after.stream = (n for n in "ab")
open(before.__file__, "w").write("RATE = 2\\ndef fee(): return 200\\n");"""
    at_the_save = {"after.stream", "the code of before"}
    assert save(code).keys() == at_the_save
    Path("after.py").write_text("RATE = 20\n")
    Path("gone.py").unlink()
    lacking = resume("assert before.RATE == after.RATE == 1")
    assert lacking.keys() == {*at_the_save, "the code of after", "the state of gone"}


CHANGES = {
    "decimal.getcontext().prec = 4": "the change to decimal.getcontext().prec",
    "context = decimal.getcontext()\ncontext.Emax = 9": "the change to decimal.getcontext().Emax",
    "statistics.mean = statistics.median": "the change to statistics.mean",
    "if True: setattr(csv, 'x', 1)": "the change to csv",
    "ignore('ignore', 'x')": "the effect of warnings.filterwarnings()",
    "def quiet(): logging.disable()": None,
    "quiet()": "the effect of logging.disable()",
    "def unused(): sys.setswitchinterval(1)": None,
    "logging.getLogger('a').setLevel(1)": "the effect of logging.getLogger().setLevel()",
    "%%time\nsys.setrecursionlimit(5000)": "the effect of sys.setrecursionlimit()",
    "csv.field_size_limit(99);": "the effect of csv.field_size_limit()",
    "old = sys.setprofile(None)": "the effect of sys.setprofile()",
    "@atexit.register\ndef end(): pass": "the effect of atexit.register()",
    "mock.patch('csv.x', 2).start()": "the effect of unittest.mock.patch().start()",
    "%precision 2": "the effect of %precision",
}


@in_both_kernels
def test_changes_to_libraries_are_named(options):
    imports = """
import atexit, csv, decimal, logging, statistics, sys
from unittest import mock
from warnings import filterwarnings as ignore"""
    lacking = save(imports, *CHANGES, **options)
    assert list(lacking) == list(filter(None, CHANGES.values()))
    assert lacking["the change to statistics.mean"].endswith("see block 4")
    with session(resume="s.cellkeep", **options) as executor:
        assert executor.resumed.left_out == lacking
        run(executor, "ignore('ignore', 'y'); unused()")
        assert list(executor.save("s.cellkeep").left_out) == [
            "the effect of warnings.filterwarnings()",
            "the effect of sys.setswitchinterval()",
        ]


def test_an_ordinary_session_lacks_nothing_until_it_changes_a_setting():
    blocks = [
        """
import json, logging, os, random, shutil, sys, time, warnings
from pathlib import Path
import duckdb, numpy as np, pandas as pd, matplotlib.pyplot as plt
from matplotlib import rcParams
np.random.seed(1); random.seed(1); os.makedirs("out"); time.sleep(0)
frame = pd.DataFrame({"x": np.arange(5.0)})
frame["y"] = frame.x * 2
frame.head()""",
        """
def report(frame):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        frame.to_csv("out/a.csv")
    logging.getLogger("a").info("done")
    sys.stdout.write("done")
report(frame)
rows = [1, 2]
random.shuffle(rows); np.save("a", rows); Path("b").write_text("b"); shutil.copy("b", "c")
with open("d", "w") as file: json.dump(rows, file)
pd.read_csv("out/a.csv").info()
pd.testing.assert_frame_equal(frame, frame)
duckdb.sql("select 1").show()
np.mean(rows)""",
        "dict(frame).keys()",
        """
figure, axes = plt.subplots()
axes.set_title("a"); plt.xlabel("x"); plt.gca().set_ylim(0, 1); plt.tight_layout()
plt.savefig("a.png")
plt.plot(frame.x)""",
    ]
    assert save(*blocks) == {}
    with session(resume="s.cellkeep") as executor:
        assert executor.resumed.left_out == {}
        run(
            executor,
            "assert rcParams is plt.rcParams",
            "rcParams['axes.grid'] = True; plt.style.use('ggplot'); np.seterr(all='ignore')",
            "pd.set_option('display.precision', 2); pd.options.display.max_rows = 3",
            "duckdb.sql('create table t(a int)')",
        )
        lacking = executor.save("s.cellkeep").left_out
        assert [name for name in lacking if not name.startswith("Out[")] == [
            "the change to matplotlib.rcParams",
            "the effect of matplotlib.pyplot.style.use()",
            "the effect of numpy.seterr()",
            "the effect of pandas.set_option()",
            "the change to pandas.options.display.max_rows",
            "the effect of duckdb.sql()",
        ]


def test_a_set_whose_order_has_changed_is_named():
    code = (
        "names = {f'n{n}' for n in range(50)}; held = {'a': [frozenset(names)]}; same = {1, 2, 3}"
    )
    assert save(code, env={"PYTHONHASHSEED": "1"}) == {}
    lacking = resume("assert len(names) == 50", env={"PYTHONHASHSEED": "2"})
    assert list(lacking) == ["the order of a set in names", "the order of a set in held"]
