"""What a result says of the variables that its block changed."""

import json

import pytest
from cellkeep import Change, Executor
from cellkeep._adapters import report

X = "\N{MULTIPLICATION SIGN}"
LIBRARIES = "import numpy as np, pandas as pd, polars as pl, pyarrow as pa, collections"
SALES = "sales = pd.DataFrame({'city': ['a', 'b', None], 'price': [1, 2, 3]})"
POLARS = "t = pl.DataFrame({'a': [1, 2], 'b': ['x', 'y']})"
ARROW = "t = pa.table({'a': [1, 2], 'b': ['x', 'y']})"
WIDE = "w = pd.DataFrame(np.zeros((2, {})))"

CASES = [
    ("", "n = 1", "+n"),
    ("n = 1", "n += 1; n += 1", "n 1→3"),
    ("n = 1000.5", "n = 1000.5", None),
    ("n = 1", "n = None", "n 1→None"),
    ("n = 1", "n = 1.0", "n 1→1.0"),
    ("n = 1", "del n", "-n"),
    ("n = 1", "print(n); _private = 2; temporary = 3; del temporary", None),
    ("n = np.float64(0.5)", "n = n * 3", "n 0.5→1.5"),
    ("n = np.float64('nan')", "print(n)", None),
    ("s = 'ab'", "s = 'cd'", "s rebound"),
    ("", "import os; xs = [1, 2]; n = 1", "+xs (list of 2); +n"),
    ("", "from math import sqrt\ndef f(): pass", None),
    ("def f(): pass", "def f(): pass", "f rebound"),
    ("xs = [1]; alias = xs", "xs.append(2)", "xs length 1→2; alias length 1→2"),
    ("xs = [1, 2]", "xs = xs[::-1]\nxs = sorted(xs, reverse=True)", "xs rebound"),
    ("xs = [1]", "if not xs:\n    xs = [2]\n'''\nxs = [3]\n'''", None),
    ("xs = [1]", "xs = {}", "xs list of 1→dict of 0"),
    ("c = collections.Counter('ab')", "c['z'] += 1", "c length 2→3"),
    ("d = collections.deque()", "d.append(1)", "d length 0→1"),
    ("xs = []", "%%capture\nxs.append(1)", "xs length 0→1"),
    ("xs = []", "import asyncio as _a\nawait _a.sleep(0)\nxs.append(1)", "xs length 0→1"),
    ("xs = []", "xs.append(1); 1 / 0\nxs = 5", "xs length 0→1"),
    ("", "open = 1", "+open"),
    (SALES, "sales = sales.dropna(); totals = sales.T", f"sales 3→2 rows; +totals (2{X}2)"),
    (SALES, "sales.dropna(inplace=True)", "sales 3→2 rows"),
    (SALES, "sales.describe(); sales.to_numpy(); sales['price'].sum(); sales", None),
    (SALES, "sales['price'] = sales['price'] / 2", "sales [price] int64→float64"),
    (SALES, "sales['a\\nb'] = 1; del sales['city']", "sales -[city], +[a b]"),
    (SALES, "sales = sales[['price', 'city']]", "sales columns reordered"),
    (SALES, "sales = sales.copy()", "sales rebound"),
    (SALES, "sales = sales['price']", f"sales 3{X}2→Series of 3"),
    (
        SALES + "; p = sales['price']",
        "p = p[1:].astype('category')",
        "p length 3→2, int64→category",
    ),
    (WIDE.format(100), "w[70] = w[70].astype('int8')", "w [70] float64→int8"),
    (WIDE.format(9), "w = w.iloc[:, :1]", "w -[1], -[2], -[3], 5 more columns"),
    (WIDE.format(5000), "del w[0]", f"w 2{X}5000→2{X}4999"),
    ("a = np.zeros(6)", "a.resize((2, 4))", f"a 6→2{X}4"),
    ("a = np.zeros(6)", "a = a.astype('int8')", "a float64→int8"),
    (POLARS, "t.drop_in_place('b'); t.extend(t.clone()); None", "t 2→4 rows, -[b]"),
    (POLARS, "t = t.cast({'a': pl.Float32})", "t [a] i64→f32"),
    (POLARS, "s = t['a']", "+s (Series of 2)"),
    (ARROW, "t = t.slice(1).drop_columns('b')", "t 2→1 rows, -[b]"),
    ("a = pa.array([1, 2])", "a = a.cast(pa.int8())", "a int64→int8"),
]

TRAPS = """
calls = []
def trap(name):
    def called(*arguments, **options):
        calls.append(name)
        raise RuntimeError(name)
    return called
METHODS = "__len__ __repr__ __str__ __eq__ __hash__ __iter__ __bool__ __getattribute__".split()
def arm(kind):
    for name in METHODS:
        setattr(kind, name, trap(name))
    for name in "shape dtype dtypes columns index".split():
        setattr(kind, name, property(trap(name)))
class Meta(type): pass
class Odd(metaclass=Meta): pass
class Label: pass
class List(list): pass
class Array(np.ndarray): pass
class Frame(pd.DataFrame): pass
class Polars(pl.DataFrame): pass
class Extension(pa.ExtensionType):
    def __init__(self): super().__init__(pa.int64(), "trap")
    def __arrow_ext_serialize__(self): return b""
    @classmethod
    def __arrow_ext_deserialize__(cls, *arguments):
        calls.append("deserialize")
        return cls()
_made = dict(
    odd=Odd(), xs=List([1]), array=np.zeros(3).view(Array), frame=Frame({"a": [1, 2]}),
    labelled=pd.DataFrame({Label(): [1]}), polars=Polars({"a": [1]}),
    lazy=pl.LazyFrame({"a": [1]}).map_batches(trap("collect")),
    table=pa.table({"e": pa.ExtensionArray.from_storage(Extension(), pa.array([1]))}),
)
for kind in (Odd, Label, List, Array, Frame, Polars):
    arm(kind)
Meta.__eq__, Meta.__hash__ = trap("=="), trap("hash")
calls.clear()
"""


@pytest.fixture(scope="module", params=[None, "python3"], ids=["bundled", "stock"])
def kernel(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("changes")
    with Executor(kernel=request.param, work_dir=folder, output_dir=folder / ".out") as executor:
        assert executor.run(LIBRARIES).ok
        yield executor


@pytest.fixture
def session(kernel):
    kept = ["np", "pd", "pl", "pa", "collections", "In", "Out", "get_ipython", "exit", "quit"]
    kernel.run(f"[globals().pop(n) for n in dir() if n[0] != '_' and n not in {kept}];")
    return kernel


@pytest.mark.parametrize(("before", "code", "summary"), CASES)
def test_the_summary(session, before, code, summary):
    assert session.run(before).ok
    result = session.run(code)
    assert result.ok or "1 / 0" in code, result.output
    assert (result.changes_summary, result.changes_omitted) == (summary, 0)


def test_a_change_has_both_outlines_and_leaves_the_output_alone(session):
    session.run("t = pd.DataFrame({'a': [1, 2]}); gone = 5")
    result = session.run("t = t[1:]; del gone; key = 'secret'; print('x')")
    frame = {"type": "DataFrame", "columns": [{"name": "a", "dtype": "int64"}]}
    assert result.changes == [
        Change(
            "t", "changed", {**frame, "shape": [2, 1]}, {**frame, "shape": [1, 1]}, "t 2→1 rows"
        ),
        Change("key", "added", None, {"type": "str", "length": 6}, "+key (str of 6)"),
        Change("gone", "removed", {"type": "int", "value": "5"}, None, "-gone"),
    ]
    assert json.loads(result.to_json())["changes"] == [each._asdict() for each in result.changes]
    assert (result.output, result.note) == ("x\n", None)


def test_an_adapters_model_hears_of_tables(session):
    assert report(session.run("n = 1; print(n)")) == "1\n"
    result = session.run("a = np.zeros(2); print(n, end='')")
    assert report(result) == "1\n[cellkeep: +a (ndarray of 2)]\n"


def test_no_code_of_the_users_runs(session):
    assert (made := session.run(TRAPS)).ok, made.output
    added = {each.name: each.after for each in session.run("globals().update(_made)").changes}
    assert {name: facts.get("shape", facts.get("length")) for name, facts in added.items()} == {
        "odd": None,
        "xs": 1,
        "array": [3],
        "frame": [2, 1],
        "labelled": [1, 1],
        "polars": [1, 1],
        "lazy": None,
        "table": [1, 1],
    }
    assert session.run("list.append(xs, 2)").changes_summary == "xs length 1→2"
    assert session.run("print(calls)").output == "[]\n"
    session.run("del Meta.__eq__, Meta.__hash__")


def test_nothing_is_kept_alive(session):
    session.run("import weakref; t = pd.DataFrame({'a': [1]}); a = np.zeros(3); s = {1}")
    session.run("refs = [weakref.ref(each) for each in (t, t.columns, a, s)]")
    result = session.run("del t, a, s; print([each() is None for each in refs])")
    assert result.output == "[True, True, True, True]\n"


@pytest.mark.parametrize(
    ("before", "code"),
    [
        ("alias = xs", "alias.append(1)"),
        ("_both = [{'a': (xs,)}]", "_both[0]['a'][0].append(1)"),
        ("def inner(): xs.append(1)\ndef outer(): inner()", "outer()"),
        ("add = xs.append", "add(1)"),
        ("add = (lambda held: lambda: held.append(1))(xs)", "add()"),
        ("class A:\n    def add(self): xs.append(1)\na = A()", "a.add()"),
        ("import argparse; a = argparse.Namespace(held=xs)", "a.held.append(1)"),
        ("lazy = (xs.append(1) for _ in range(2))", "next(lazy)"),
        ("बिक्री = xs", "बिक्री.append(1)"),
        ("def add(): globals()['x' + 's'].append(1)", "add()"),
        ("everything = globals()", "everything['x' + 's'].append(1)"),
        ("open('add.py', 'w').write('xs.append(1)')", "%run -i add.py"),
    ],
)
def test_a_variable_need_not_be_named(session, before, code):
    assert session.run(f"xs = []\n{before}").ok
    assert "xs length 0→1" in [each.summary for each in session.run(code).changes]


def test_among_thousands_what_a_block_reaches_is_seen(session):
    session.run("first = [1]; alias = first; second = [1]")
    many = session.run("globals().update({f'v{i}': [i] for i in range(3000)})")
    assert (len(many.changes), many.changes_omitted) == (100, 2900)
    assert many.changes_summary.endswith("+v5 (list of 1); 2994 more")
    result = session.run("first.clear(); globals()['sec' + 'ond'] = 2")
    assert result.changes_summary == "first length 1→0; alias length 1→0; second rebound"
    assert result.changes[-1].before == {}
    assert session.run("from string import *").changes[0].change == "added"


def test_a_variable_out_of_reach_is_not_touched(session):
    """After a checkpoint, to touch a value is to copy its page."""
    session.run(
        "far = [1]; near = [1]; import sys; _seen = []\n"
        "_outlines = sys.modules['cellkeep_kernel.worker.changes.outlines']\n"
        "_read = _outlines.readers[id(list)]\n"
        "_outlines.readers[id(list)] = lambda value: _seen.append(value[:]) or _read(value)"
    )
    session.run("near.append(2)")
    session.run("_seen.clear(); near.append(3)")
    result = session.run("_outlines.readers[id(list)] = _read; print([1] in _seen, _seen[0])")
    assert result.output == "False [1, 2, 3]\n"


def test_what_happens_between_blocks_is_no_blocks_doing(session):
    session.set("given", [1, 2])
    assert session.run("pass").changes == []
    session.set("given", [1, 2, 3])
    assert session.run("given.pop()").changes_summary == "given length 3→2"
    shell = session.run("true", language="sh")
    assert (shell.changes, shell.changes_omitted, shell.changes_summary) == ([], None, None)


def test_changes_follow_the_state_wherever_it_goes(tmp_path):
    def grows(executor):
        return executor.run("xs.append(0)").changes_summary

    with Executor() as executor:
        executor.run("xs = []")
        executor.checkpoint("empty")
        undone = executor.run("xs.append(0); y = 1; 1 / 0", atomic=True)
        crashed = executor.run("xs.append(0); import os; os.abort()")
        for result in (undone, crashed):
            assert (result.state, result.changes, result.changes_omitted) == ("restored", [], 0)
        assert grows(executor) == "xs length 0→1"
        late = executor.run("xs.append(0); __import__('time').sleep(60)", timeout=1)
        assert (late.status, late.changes_summary) == ("timeout", "xs length 1→2")
        with executor.fork() as fork:
            assert grows(fork) == "xs length 2→3"
        executor.save(tmp_path / "saved")
        executor.run("z = 1")
        executor.rollback("empty")
        assert executor.run("xs.append(0); z = 1").changes_summary == "xs length 0→1; +z"
        assert executor.run("%reset -f").changes_summary == "-xs; -z"
        assert executor.run("z = 2").changes_summary == "+z"
    for portable in (False, True):
        with Executor(resume=tmp_path / "saved", portable=portable) as executor:
            assert grows(executor) == "xs length 2→3"
