"""Blocks that define one of each kind of thing, and what must be true of them after a resume.

saved_v1.cellkeep was made from these, with Python 3.11. Add to them only under a new name.
"""

DEFINITIONS = '''
import abc, collections, dataclasses, enum, functools, os.path, random, threading, typing
import xml.dom.minidom
from math import sqrt

rows = [1, 2]
alias = rows
nested = {"rows": rows, "again": [rows]}
loop = []
loop.append(loop)
scale = 2
_private = "kept"
everything = globals()

def scaled(x: int, *, more=[]) -> int:
    """Doubles."""
    return x * scale

def counter():
    count = 0
    def add():
        nonlocal count
        count += 1
    return add, lambda: count

add, read = counter()
add()
pair = (lambda: "first", lambda: "second")

@functools.lru_cache(maxsize=7)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

class Shape(abc.ABC):
    kinds = []
    def __init_subclass__(cls, label):
        Shape.kinds.append(label)
    @abc.abstractmethod
    def area(self): ...
    def describe(self):
        return "shape"

class Square(Shape, label="square"):
    def __init__(self, side):
        self.side, self.lock = side, threading.Lock()
    def area(self):
        return self.side ** 2
    def describe(self):
        return "square " + super().describe()
    @property
    def diagonal(self):
        return sqrt(2) * self.side
    @functools.cached_property
    def rim(self):
        return 4 * self.side
    @classmethod
    def unit(cls):
        return cls(1)
    @staticmethod
    def corners():
        return 4

class Slim:
    __slots__ = ("x",)

@dataclasses.dataclass(frozen=True, order=True)
class Point:
    x: int
    tags: tuple = dataclasses.field(default_factory=tuple, repr=False)
    def __post_init__(self):
        assert self.x >= 0

class Colour(enum.Enum):
    RED = (255, 0)
    GREEN = (0, 255)
    def __init__(self, red, green):
        self.red = red
    def __str__(self):
        return self.name.lower()

class Access(enum.IntFlag):
    READ = 1
    WRITE = 2

class Row(typing.NamedTuple):
    name: str
    size: int = 3
    def double(self):
        return 2 * self.size

class Options(typing.TypedDict):
    depth: int

T = typing.TypeVar("T")

class Box(typing.Generic[T]):
    def __init__(self, item: T):
        self.item = item

class Problem(Exception):
    pass

Pair = collections.namedtuple("Pair", "a b")
square, slim, point, colour = Square(3), Slim(), Point(1), Colour.RED
slim.x = rows
things = [Row("a"), Pair(1, 2), Access.READ | Access.WRITE, Box[int](5), Problem("x"), square.area]
points = {point: "one"}
with open("notes.txt", "w") as notes:
    notes.write("noted")
random.seed(5)
stream = (n for n in rows)
'''

CHECKS = """
assert alias is rows is nested["rows"] is nested["again"][0] is slim.x and loop[0] is loop
assert everything is globals() and _private == "kept" and xml.dom.minidom.parseString
scale = 10
assert scaled(2) == 20 and scaled.__doc__ == "Doubles." and scaled.__annotations__["x"] is int
add()
assert read() == 2 and [each() for each in pair] == ["first", "second"]
assert fibonacci(30) == 832040 and fibonacci.cache_info().maxsize == 7
assert Shape.kinds == ["square"] and Shape.__abstractmethods__ == {"area"}
assert type(square) is Square and square.describe() == "square shape" and square.rim == 12
assert Square.unit().diagonal == sqrt(2) and square.corners() == 4 and square.lock.acquire()
assert not hasattr(slim, "__dict__")
assert repr(point) == "Point(x=1)" and point < Point(2) and points[Point(1)] == "one"
assert dataclasses.asdict(point) == {"x": 1, "tags": ()}
assert colour is Colour.RED is Colour((255, 0)) and colour.red == 255 and str(colour) == "red"
assert things[0].double() == 6 and things[0] == Row("a") and things[1]._replace(b=5) == Pair(1, 5)
assert things[2] == 3 and Access.WRITE in things[2] and things[3].item == 5 and Box[str]
assert isinstance(things[4], Problem) and things[5].__self__ is square
assert Options(depth=1) == {"depth": 1} and Options.__required_keys__ == {"depth"}
assert notes.closed and open(notes.name).read() == "noted"
assert random.random() == random.Random(5).random() and "stream" not in globals()
"""
