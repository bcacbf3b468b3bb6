"""The encoding of values by itself: what comes back the same, and what is refused."""

import collections
import dataclasses
import datetime as dt
import enum
import json
import pickle
import random
import struct
import subprocess
import sys
import threading
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import MappingProxyType, SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pydantic
import pytest
from _cellkeep_values import CannotCross, decode, encode
from dateutil.relativedelta import MO
from pandas.tseries.holiday import USFederalHolidayCalendar

PARIS = ZoneInfo("Europe/Paris")


def to_bytes(value, **options):
    return bytearray(b"".join(encode(value, **options)))


def crossed(value):
    return decode(to_bytes(value))


def forged(tree, parts=b""):
    head = json.dumps(tree).encode()
    return bytearray(head + bytes(64 - len(head) % 64) + parts)


def forged_table(table, **options):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as stream:
        stream.write_table(table)
    stream = sink.getvalue().to_pybytes()
    return forged({"$cellkeep": "pyarrow.Table", "at": 0, "size": len(stream)}, stream)


def test_a_plain_value_is_plain_json():
    value = {"a": [1, -2.5, None, True, "é\0\n😀", 2**70, {}], "": []}
    assert json.loads(to_bytes(value)) == value
    assert b"\0" not in to_bytes(value)


@pytest.mark.parametrize(
    "value",
    [
        [float("nan"), float("inf"), -float("inf"), -0.0, 1e308, 1e308],
        [1 + 2j, complex("nan"), "\udc80", range(1, 10**30, 7)],
        [b"", b"\0\xff", bytearray(b"x"), (), (1, (2, [3])), {1}, frozenset({(1, b"x")})],
        {1: "a", None: 2, (1, 2): b"x", 1.5: {"$cellkeep": "bytes"}},
        [Decimal("1.10"), Decimal("NaN"), uuid.UUID(int=5)],
        [Fraction(-1, 3), Path("a/b"), PurePosixPath("/a"), PureWindowsPath("c:/a")],
        [collections.deque([1, (2,)], 5), SimpleNamespace(a=b"x")],
        [np.dtype("f4"), np.dtype(object), np.dtype("U3"), np.dtype([("a", "M8[s]")])],
        [pl.Int8(), pl.List(pl.String), pl.Datetime("ms", "UTC")],
        [dt.date(1, 1, 1), dt.time(1, 2, 3, 4), dt.timedelta(-1, 2, 3), dt.datetime.max],
        dt.datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=1),
        dt.datetime(2024, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=-3.5))),
        [np.int8(-3), np.uint64(2**64 - 1), np.float32(0.1), np.float64("nan"), np.True_],
        [np.complex64(1j), np.longdouble(1) / 3, np.datetime64(5, "ns"), np.timedelta64(1, "D")],
        [pd.NaT, pd.NA, pd.Period("2024Q1"), pd.Interval(0, 1.5, "both"), pd.Timedelta(1)],
        [pd.Timestamp(1), pd.Timestamp("2024-06-01", tz="Asia/Tokyo"), pd.Timedelta(days=1)],
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_small_values_keep_their_types(value):
    assert repr(crossed(value)) == repr(value)


def test_an_integer_may_have_any_size():
    assert crossed([-(10**5000), 1]) == [-(10**5000), 1]


def test_a_subclass_crosses_as_its_base():
    point = collections.namedtuple("Point", "x y")(1, 2)
    number, word = enum.IntEnum("Number", "ONE").ONE, enum.Enum("Word", {"A": "a"}, type=str).A
    value = [point, collections.Counter("aa"), number, word, np.str_("s")]
    assert repr(crossed(value)) == "[(1, 2), {'a': 2}, 1, 'a', 's']"


@dataclasses.dataclass
class Point:
    x: object


class Item(pydantic.BaseModel):
    price: float


def test_a_value_whose_class_stays_behind_comes_out_as_its_data():
    table, color = {"a": 1}, enum.Enum("Color", {"RED": "red"}).RED
    views = [table.keys(), table.values(), table.items(), MappingProxyType(table)]
    assert repr(crossed(views)) == "[['a'], [1], [('a', 1)], {'a': 1}]"
    assert crossed([Point(Item(price=2)), color]) == [{"x": {"price": 2}}, "red"]
    with pytest.raises(CannotCross, match=r"type object .*\(at \['x'\]\)"):
        encode(Point(object()))


def test_on_the_way_in_a_class_is_kept_where_it_can_be_found(monkeypatch):
    ring = SimpleNamespace()
    ring.next = ring
    ring, *others = decode(
        to_bytes([ring, Point(len), Point(1), {1: 2}.keys()], pickles=True), True
    )
    assert ring.next is ring and others == [Point(len), Point(1), [1]]
    data = to_bytes(Point(Point(1)), pickles=True)
    monkeypatch.delitem(globals(), "Point")
    assert decode(data, pickles=True) == SimpleNamespace(x=SimpleNamespace(x=1))


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24.0).reshape(2, 3, 4)[:, ::2, ::-1],
        np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3)),
        np.array(5),
        np.empty((0, 3), bool),
        np.array(["a", "éé"]),
        np.array(["a", "bc"], "T"),
        np.array(["2024-01-01", "NaT"], "M8[s]"),
        np.zeros(2, np.dtype([("a", "i1"), ("b", "f8", (2,)), ("c", [("d", "S3")])], align=True)),
        np.array([[1, "a"], [None, (1, b"x")]], object),
        np.fromiter([[1, 2], [3, 4]], object),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}"[:30],
)
def test_arrays(array):
    for data in (to_bytes(array), bytes(to_bytes(array))):
        back = decode(data)
        np.testing.assert_array_equal(back, array, strict=True)
        assert back.flags.writeable


def every_pandas_column():
    days = pd.date_range("2024-03-30", periods=3, tz="Europe/Paris")
    return {
        "int8": np.array([1, 2, 3], "i1"),
        "float": [1.5, np.nan, np.inf],
        "half": np.array([1, 2, 3], "f2"),
        "bool": [True, False, True],
        "complex": [1j, 2, 3],
        "seconds": np.array([1, "NaT", 3], "M8[s]"),
        "span": pd.to_timedelta([1, None, 3]),
        "zoned": days,
        "offset": days.tz_convert(dt.timezone(dt.timedelta(hours=2))),
        "utc": days.tz_convert("UTC"),
        "text": ["a", None, "é"],
        "string": pd.array(["a", None, "c"], "string[python]"),
        "Int64": pd.array([2**62 + 1, None, 3], "Int64"),
        "boolean": pd.array([True, None, False]),
        "arrow": pd.array([[1], None, []], pd.ArrowDtype(pa.list_(pa.int8()))),
        "category": pd.Categorical(["b", None, "a"], ["c", "b", "a"], ordered=True),
        "mixed category": pd.Categorical([1, "a", 1]),
        "bins": pd.cut([1, 5, 9], 2),
        "period": pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M"),
        "interval": pd.arrays.IntervalArray.from_arrays(days, days + pd.Timedelta("1h")),
        "text objects": pd.Series(["a", np.nan, "c"], dtype=object),
        "surrogates": pd.Series(["\udc80", "b", "c"], dtype=object),
        "dates": [dt.date(2024, 1, 1), None, dt.date(1, 1, 1)],
        "flags": [True, None, False],
        "mixed": [{"b": (None, b"x")}, "a", 1],
        "nothing": [None, np.nan, pd.NA],
    }


@pytest.mark.parametrize("rows", [slice(None), slice(0), slice(None, None, -2)])
def test_pandas_columns_keep_their_dtypes(rows):
    frame = pd.DataFrame(every_pandas_column()).iloc[rows]
    back = crossed(frame)
    pd.testing.assert_frame_equal(back, frame, check_exact=True, check_index_type=True)
    for name, column in frame.items():
        series = crossed(column)
        pd.testing.assert_series_equal(series, column, check_exact=True)
        assert repr(back[name].tolist()) == repr(column.tolist())


def test_the_arrays_and_dtypes_of_pandas():
    frame = pd.DataFrame(every_pandas_column())
    pd.testing.assert_series_equal(crossed(frame.dtypes), frame.dtypes)
    for _, column in frame.items():
        pd.testing.assert_extension_array_equal(crossed(column.array), column.array)


ECHO_WITHOUT_PYARROW = """
import sys; sys.modules['pyarrow'] = None
from _cellkeep_values import decode, encode
sys.stdout.buffer.writelines(encode(decode(sys.stdin.buffer.read())))
"""


def test_frames_cross_to_and_from_an_end_without_pyarrow():
    frame = pd.DataFrame(every_pandas_column()).drop(columns="arrow")
    frame["no time"] = frame.zoned.shift()
    frame["no span"] = frame.interval.shift()
    frame["Float32"] = pd.array([1.5, None, 2], "Float32")
    frame["bytes"] = [b"\xff", None, b""]
    frames = [frame, frame[:0], frame[1:], pd.concat([frame, frame]), frame.set_index("zoned")]
    command = [sys.executable, "-c", ECHO_WITHOUT_PYARROW]
    done = subprocess.run(command, input=to_bytes(frames), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    for back, sent in zip(decode(done.stdout), frames, strict=True):
        pd.testing.assert_frame_equal(back, sent, check_exact=True, check_index_type=True)
        assert repr(back.to_numpy().tolist()) == repr(sent.to_numpy().tolist())


def test_a_frame_can_be_written_to():
    frame = pd.DataFrame(every_pandas_column()).drop(columns="arrow")
    back = crossed(frame)
    for number, (name, column) in enumerate(frame.items()):
        series = crossed(column)
        series.iloc[0] = back.iloc[0, number] = column.iloc[2]
        assert repr(series.iloc[0]) == repr(back[name].iloc[0]) == repr(column.iloc[2])


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index(["a", "a"], name=("x", 1)),
        pd.Index([1, ("a", 2)], tupleize_cols=False),
        pd.RangeIndex(10, 0, -5, name="r"),
        pd.date_range("2024", periods=2, freq="MS", tz="UTC"),
        pd.CategoricalIndex(["a", "b"]),
        pd.period_range("2024", periods=2, freq="D"),
        pd.MultiIndex.from_tuples([("a", 1), ("b", None)], names=["x", None]),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_pandas_labels(labels):
    frame = pd.DataFrame([[1, "a"], [2, "b"]], labels, labels)
    for each in (frame, frame.iloc[:, :0]):
        pd.testing.assert_frame_equal(crossed(each), each, check_index_type=True)


ABSTRACT_OFFSETS = ("BaseOffset", "Tick")
HOLIDAYS = ["2024-01-03", "2024-01-31", "2024-12-25"]
OFFSETS = [
    *(getattr(pd.offsets, name)(2) for name in pd.offsets.__all__ if name not in ABSTRACT_OFFSETS),
    pd.offsets.CustomBusinessDay(holidays=HOLIDAYS, weekmask="Sun Mon Tue Wed"),
    pd.offsets.CustomBusinessDay(-1, calendar=USFederalHolidayCalendar()),
    pd.offsets.CustomBusinessDay(calendar=np.busdaycalendar("1010100", HOLIDAYS)),
    pd.offsets.CustomBusinessMonthEnd(holidays=HOLIDAYS),
    pd.offsets.CustomBusinessHour(start=["08:00", "14:00"], end=["12:00", "15:00"]),
    pd.offsets.BusinessHour(start="10:00"),
    pd.offsets.BusinessDay(offset=dt.timedelta(hours=1)),
    pd.offsets.MonthEnd(normalize=True),
    pd.offsets.FY5253Quarter(weekday=2, startingMonth=3, variation="last"),
    pd.DateOffset(months=1, days=2),
    pd.DateOffset(months=1, day=1, weekday=MO(2)),
]


@pytest.mark.parametrize("offset", OFFSETS, ids=lambda offset: type(offset).__name__)
def test_an_index_keeps_its_frequency(offset):
    days = pd.date_range("2024", periods=12, freq=offset, unit="ns")
    back = crossed(pd.Series(0, days[:3])).index
    assert back.freq == offset == crossed(offset)
    assert pd.date_range(back[0], periods=12, freq=back.freq, unit="ns").equals(days)


def test_an_offset_of_another_class_is_not_taken_for_its_base():
    class Shifts(pd.offsets.BusinessDay):
        pass

    days = pd.date_range("2024", periods=3, freq=Shifts())
    assert crossed(days).equals(days) and crossed(days).freq is None
    with pytest.raises(CannotCross, match="not one of pandas' own"):
        encode(Shifts())
    with pytest.raises(CannotCross, match="not an offset"):
        decode(forged({"$cellkeep": "pandas.BaseOffset", "name": "__class__", "arguments": {}}))


def test_polars_keeps_its_dtypes():
    frame = pl.DataFrame(
        {
            "text": ["a long text, past what a view holds", None],
            "category": pl.Series(["a", "b"], dtype=pl.Categorical),
            "enum": pl.Series(["b", None], dtype=pl.Enum(["c", "b"])),
            "decimal": pl.Series([Decimal("1.10"), None], dtype=pl.Decimal(10, 2)),
            "zoned": [dt.datetime(2024, 1, 1, tzinfo=PARIS), None],
            "time": [dt.time(1), None],
            "list": [[{"a": b"x"}], []],
            "array": pl.Series([[1, 2], [3, 4]], dtype=pl.Array(pl.UInt8, 2)),
            "null": [None, None],
        }
    )
    for each in (frame, frame[:0], pl.concat([frame, frame[1:]]), pl.DataFrame()):
        pl.testing.assert_frame_equal(crossed(each), each)
    for series in (*frame, pl.Series([1.5])):
        pl.testing.assert_series_equal(crossed(series), series)


def test_large_data_is_not_copied_to_be_sent():
    numbers = np.arange(100_000.0)
    for value in (numbers, pd.Series(numbers, copy=False), pl.Series(numbers)):
        largest = max(encode({"in": [value]}), key=len)
        assert np.shares_memory(np.frombuffer(largest, "u1"), numbers)


def test_a_table_is_an_arrow_stream_that_any_reader_can_use():
    data = to_bytes(pd.DataFrame({"a": [1, 2], "b": pd.Categorical(["x", None])}))
    end = data.index(0)
    start = end + 64 - end % 64 + json.loads(data[:end])["at"]
    table = pa.ipc.open_stream(data[start:]).read_all()
    assert table.to_pydict() == {"a": [1, 2], "b": ["x", None]}


def holding_itself():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"a": [1, threading.Lock()]}, r"type _thread.lock cannot .*\(at \['a'\]\[1\]\)"),
        (len, "type builtin_function_or_method"),
        (holding_itself(), "type list .* holds itself"),
        (np.ma.array([1], mask=[True]), "type numpy.MaskedArray"),
        (np.zeros(1, [("a", object)]), "type numpy.ndarray .* its dtype is"),
        (pd.DataFrame({"a": [object()]}), r"type object cannot .*\(at \['a'\]\[0\]\)"),
        (pd.Series([1], dtype="Sparse[int]"), "type pandas.Series .* dtype Sparse"),
        (pl.Series("a", [object()]), "type polars.Series .* dtype Object"),
        (pl.LazyFrame(), "type polars.LazyFrame"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_cross_is_named(value, words):
    with pytest.raises(CannotCross, match=words):
        encode(value)


def test_a_missing_library_is_named_and_a_number_needs_none():
    code = (
        "import sys; sys.modules['numpy'] = sys.modules['pyarrow'] = None\n"
        "from _cellkeep_values import decode; print(decode(sys.stdin.buffer.read()))"
    )

    def read(value):
        done = subprocess.run(
            [sys.executable, "-c", code], input=to_bytes(value), capture_output=True
        )
        return (done.stdout + done.stderr).decode()

    assert read([np.int64(3), np.float32(0.5)]) == "[3, 0.5]\n"
    assert "type pyarrow.Table cannot cross: it needs pyarrow" in read(pa.table({"a": [1]}))


class Touch:
    def __reduce__(self):
        return open, ("touched", "w")


def test_a_pickle_is_only_for_the_way_in(tmp_path):
    data = to_bytes([Touch()], pickles=True)
    with pytest.raises(CannotCross, match=r"type Touch .* never taken from a kernel"):
        decode(data)
    assert not (tmp_path / "touched").exists()
    decode(data, pickles=True)[0].close()
    assert (tmp_path / "touched").exists()


def test_no_extension_type_is_loaded(tmp_path):
    class Unpickling(pa.ExtensionType):
        def __init__(self):
            super().__init__(pa.int8(), "test.unpickling")

        def __arrow_ext_serialize__(self):
            return b""

        @classmethod
        def __arrow_ext_deserialize__(cls, storage, serialized):
            if serialized:
                pickle.loads(serialized).close()
            return cls()

    metadata = {
        "ARROW:extension:name": "test.unpickling",
        "ARROW:extension:metadata": pickle.dumps(Touch(), 0),
    }
    schema = pa.schema({"a": pa.list_(pa.field("item", pa.int8(), metadata=metadata))})
    data = forged_table(pa.table({"a": [[1]]}, schema))
    pa.register_extension_type(Unpickling())
    try:
        with pytest.raises(CannotCross, match="extension type"):
            decode(data)
        assert not (tmp_path / "touched").exists()
        decode(data, pickles=True)
        assert (tmp_path / "touched").exists()
    finally:
        pa.unregister_extension_type("test.unpickling")


def test_the_metadata_of_pandas_is_dropped():
    assert crossed(pa.Table.from_pandas(pd.DataFrame({"a": [1]}))).schema.metadata is None


def with_bad_offsets():
    data = forged_table(pa.table({"a": ["abc", "de", "f"]}))
    return data.replace(struct.pack("<4i", 0, 3, 5, 6), struct.pack("<4i", 0, 1 << 30, 5, 6))


def tag(name, **fields):
    return {"$cellkeep": name, **fields}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (forged(tag("os.system")), "no such tag"),
        (forged(tag("bytes", at=0, size=9), b"short"), "data is missing"),
        (forged([tag("bytes", at=0, size=2)] * 2, b"xy"), "data is missing"),
        (forged(tag("tuple", value=tag("range", start=0, stop=10**12, step=1))), "list is missing"),
        (forged(tag("numpy.ndarray", dtype="|O8", shape=[1], at=0, size=8), b"A" * 8), "dtype"),
        (forged(tag("numpy.ndarray", dtype="<f8", shape=[9], at=0, size=8), b"A" * 8), "reshape"),
        (forged(tag("numpy.generic", dtype="V2000000000", value=1)), "not a number"),
        (forged(tag("pandas.Timestamp", value="2024Z", unit="s", zone="dateutil/x")), "Timestamp"),
        (forged_table(pa.table({"a": [0] * 1000}), compression="zstd"), "compressed"),
        (forged_table(pa.table({"a": pa.nulls(1 << 25)})), "more cells than data"),
        (with_bad_offsets(), "(?i)offset"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_data_is_refused(data, words):
    with pytest.raises(CannotCross, match=words):
        decode(data)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("has_pyarrow", [True, False])
def test_damage_anywhere_gives_a_value_or_a_refusal(monkeypatch, has_pyarrow):
    columns = every_pandas_column()
    frame = pd.DataFrame({name: columns[name] for name in ("text", "category", "Int64", "zoned")})
    data = to_bytes([frame, pl.DataFrame({"a": [["x" * 20]]}), np.arange(3)])
    if not has_pyarrow:
        monkeypatch.setitem(sys.modules, "_cellkeep_values.pandas_columns", None)
    refused = 0
    for seed in range(500):
        chance, damaged = random.Random(seed), data.copy()
        for _ in range(2):
            damaged[chance.randrange(len(data))] = chance.choice([0, 1, 0x39, 0x7F, 0xFF])
        try:
            decode(damaged)
        except CannotCross:
            refused += 1
    assert 0 < refused < 500
