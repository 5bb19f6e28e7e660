"""Classes, decorators and hints as people write them, in the script and in an own module."""

import sys
import textwrap

import pytest

from tests.support.harness import run_script

SAMPLES = {
    "slots": """
        class Base:
            __slots__ = "x"
        class Point(Base):
            __slots__ = ("__y", "__weakref__")
            def __init__(self, n): self.x = self.__y = n
            def __eq__(self, it): return type(it) is Point and (self.x, self.__y) == (it.x, it.__y)
        @dataclass(slots=True, frozen=True, order=True)
        class Frozen:
            x: int
            tags: list = field(default_factory=list)
        def f(n): return Point(n), Frozen(n), not hasattr(Point(n), "__dict__")
    """,
    "dataclass": """
        @dataclass
        class Row:
            cents: int
            scale: InitVar[int] = 2
            table: ClassVar[dict] = {}
            note: str = field(default="", repr=False)
            def __post_init__(self, scale): self.cents *= scale
        def f(n):
            parsed = [(each.type("3"), each.default is MISSING) for each in fields(Row)]
            return replace(Row(n), scale=3), asdict(Row(n)), repr(Row(n)), parsed, list(get_type_hints(Row))
    """,
    "properties": """
        class Scorer:
            @cached_property
            def table(self): return {1: "one"}
            @property
            def size(self): return len(self.table)
            @staticmethod
            def half(n): return n / 2
            @classmethod
            def make(cls): return cls()
            @lru_cache(maxsize=2)
            def twice(self, n): return 2 * n
            def add(self, a, b): return a + b
            next = partialmethod(add, 1)
            def __call__(self, n):
                return self.table[n], self.make().size, self.half(n), self.twice(n), self.next(n)
        f = Scorer()
    """,
    "dispatch": """
        @singledispatch
        def kind(value): return "other"
        @kind.register
        def _(value: int): return "int"
        class Namer:
            @singledispatchmethod
            def name(self, value): return "other"
            @name.register
            def _(self, value: str): return "str"
        kind(1.5), Namer().name(1)
        def f(n): return kind(n), kind(""), Namer().name(""), Namer().name(n)
    """,
    "decorators": """
        @contextmanager
        def doubled(n): yield 2 * n
        def logged(function):
            @wraps(function)
            def wrapper(*arguments):
                wrapper.calls += 1
                return function(*arguments), wrapper.calls, wrapper.__name__
            wrapper.calls = 0
            return wrapper
        @total_ordering
        class Version:
            def __init__(self, n): self.n = n
            def __eq__(self, other): return self.n == other.n
            def __lt__(self, other): return self.n < other.n
        layout = struct.Struct("<h")
        @logged
        def f(n):
            with doubled(n) as two:
                return two, Version(two) >= Version(n), layout.pack(n)
    """,
    "enums": """
        class Planet(Enum):
            EARTH = (6, 3)
            HOME = (6, 3)
            def __init__(self, mass, radius): self.mass, self.radius = mass, radius
            @property
            def gravity(self): return self.mass / self.radius
        class Access(Flag):
            READ = auto()
            WRITE = auto()
        class Colour(StrEnum):
            RED = auto()
        def f(n):
            return Planet.HOME, Planet((6, 3)).gravity, Access.READ | Access(2), ~Access.READ, Colour("red")
    """,
    "families": """
        class Handler(ABC):
            known = {}
            def __init_subclass__(cls, *, code):
                Handler.known[code] = cls
            @abstractmethod
            def run(self): ...
        class Fast(Handler, code=1):
            def run(self): return "fast", super().run()
        Handler.register(int)
        class Once(type):
            made = []
            def __new__(cls, name, bases, body):
                Once.made.append(body["label"])
                return super().__new__(cls, name, bases, body)
        class Single(metaclass=Once):
            label = "single"
        class Trouble(ValueError): pass
        def f(n):
            kinds = [each.__name__ for each in Handler.__subclasses__()]
            return Handler.known[n]().run(), isinstance(n, Handler), kinds, Single.made, Trouble(n).args
    """,
    "hashes": """
        class Key:
            def __init__(self, n): self.n = n
            def __hash__(self): return self.n + SALT
            def __eq__(self, other): return self.n == other.n
            def name(self): return NAMES[self]
        SALT = 7
        NAMES = {Key(1): "one"}
        def f(n): return Key(n).name()
    """,
    "settings objects": """
        class Options(dict):
            __getattr__ = dict.__getitem__
        class Config:
            def __init__(self, **data): self.data = data
            def __getattr__(self, name): return self.data[name]
        class Label(str):
            def __new__(cls, text, size): return super().__new__(cls, text * size)
        options, config, label = Options(rate=2), Config(fee=3), Label("a", 2)
        def f(n): return options.rate, config.fee, label
    """,
    "hints": """
        T = TypeVar("T", bound="Unknown")
        UserId = NewType("UserId", int)
        class Guarded:
            lock = threading.Lock()
        class Pair(NamedTuple):
            left: UserId
            right: Optional["Unknown"] = None
        class Order(TypedDict, total=False):
            cents: int
        @runtime_checkable
        class Sized(Protocol[T]):
            def __len__(self) -> int: ...
        @dataclass
        class Box(Generic[T]):
            content: T
            owner: Guarded | None = None
        class IntBox(Box[int]): pass
        def f(n: Annotated[Guarded, threading.Lock()]) -> Callable[[Guarded], Box[T]]:
            boxes = Box[int](n).content, IntBox(n)
            return Pair(UserId(n))._asdict(), Order(cents=n), isinstance([], Sized), boxes
    """,
}
if sys.version_info >= (3, 12):
    SAMPLES["aliases"] = """
        type Tree = list[Tree] | int
        type Rows[T] = list[T]
        type Later = Unknown
        @dataclass
        class Box[T: Unknown]:
            content: Rows[T]
        def f[T](n: Tree, other: Later = None) -> T:
            return cast(Tree, n), cast(Rows[int], n), cast(Later, n), Box[int](n).content, Box(n)
    """
if sys.version_info >= (3, 14):
    SAMPLES["lazy hints"] = """
        if TYPE_CHECKING:
            from nowhere import Frame
        @dataclass
        class Node:
            value: Frame
            next: Node | None = None
        def f(n: Frame) -> 1 / 0:
            @dataclass
            class Inner:
                kind: ClassVar[int] = 1
                value: Frame = 2
            return Node(n, Node(n)), len(fields(Inner))
    """

IMPORTS = """
import struct, threading
from abc import *
from contextlib import *
from dataclasses import *
from enum import *
from functools import *
from typing import *
"""
DRIVER = """
import importlib, pathlib, sys, traceback
import mapmill as mm

def check(name, f):
    try:
        data = mm.from_pairs({0: 1}).map_values(f)
        found = [data.to_dict()[0], data.sort().map_values(lambda value: value).to_dict()[0]]
        assert found == [f(1)] * 2, found
        print(name)
    except Exception:
        traceback.print_exc()

for path in sorted(pathlib.Path().glob("sample_*.py")):
    check(f"module {path.stem}", importlib.import_module(path.stem).f)
    exec(compile(path.read_text(), path, "exec"))
    check(f"script {path.stem}", f)
"""


@pytest.mark.parametrize("place", ["embedded", "real"])
def test_each_sample_gives_what_it_gives_in_the_script(tmp_path, real, place):
    names = sorted(f"sample_{name.replace(' ', '_')}" for name in SAMPLES)
    for name, source in SAMPLES.items():
        (tmp_path / f"sample_{name.replace(' ', '_')}.py").write_text(IMPORTS + textwrap.dedent(source))
    done = run_script(tmp_path, DRIVER, **(real.variables if place == "real" else {"MAPMILL_SLOTS": 2}))
    assert done.stdout.splitlines() == [f"{how} {name}" for name in names for how in ("module", "script")], (
        done.stderr
    )
