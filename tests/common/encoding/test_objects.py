"""Plain objects travel as columns, and come back as a pickle would bring them."""

import abc
import copyreg
import enum
import pickle
from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from decimal import Decimal
from types import SimpleNamespace
from typing import NamedTuple

import pyarrow as pa
import pytest

from mapmill_common.blocks import rows
from mapmill_common.encoding import columns
from mapmill_common.encoding import plain_objects as objects
from mapmill_common.encoding.gather import gather


@dataclass
class Sale:
    country: str
    cents: object


@dataclass(frozen=True)
class Refund(abc.ABC):
    country: str
    cents: object


class Point(NamedTuple):
    x: object
    y: object


@dataclass(slots=True)
class Slotted:
    cents: int


class Forgetful(Sale):
    def __getstate__(self):
        return {"country": self.country, "cents": 0}


class Registered(Sale):
    pass


class Doubling(Point):
    def __new__(cls, x, y):
        return super().__new__(cls, x * 2, y)


class Colour(enum.Enum):
    RED = 1


copyreg.pickle(Registered, lambda sale: (Registered, ("anywhere", sale.cents)))


def encoded(values):
    return [rows.from_batch(batch) for batch in gather((0, value) for value in values)]


def round_trip(*lists):
    joined = rows.concat([piece for values in lists for piece in encoded(values)], keyed=False)
    return columns.to_python(joined["value"])


@pytest.mark.parametrize("cls", [Sale, Refund, Point, namedtuple("Pair", "left right")])
def test_plain_objects_become_columns(cls):
    values = [cls(f"c{number}", (number, None)) for number in range(20)]
    for piece in encoded(values):
        assert piece["value"].type.names == ["fields", "class"]
    assert repr(round_trip(values)) == repr(values)


@pytest.mark.parametrize(
    "value",
    [
        Slotted(1),
        Forgetful("a", 1),
        Registered("a", 1),
        Doubling(1, 2),
        Colour.RED,
        SimpleNamespace(a=1),
        OrderedDict(a=1),
        ValueError("no"),
        Decimal(1),
        len,
        Sale,
    ],
    ids=repr,
)
def test_other_objects_come_back_as_from_a_pickle(value):
    assert objects.fields_kind(type(value)) is None
    assert repr(round_trip([value] * 8)) == repr([pickle.loads(pickle.dumps(value))] * 8)


def test_batches_of_other_classes_and_shapes_stay_apart():
    noted = Sale("a", 1)
    noted.note = "extra"
    kinds = [Sale("a", 1), Refund("a", 1), Sale("a", 1.0), Sale("a", [1]), Sale("a", 2**70), noted]
    kinds += [Point("a", 1), ("a", 1), {"country": "a", "cents": 1}, None]
    for first in kinds:
        for second in kinds:
            found, expected = round_trip([first] * 4, [second] * 4), [first] * 4 + [second] * 4
            assert repr(found) == repr(expected)
            assert [getattr(value, "note", "") for value in found] == [
                getattr(v, "note", "") for v in expected
            ]


def test_an_object_comes_back_as_it_was_when_yielded():
    def reused(sale, change):
        for number in range(20):
            change(sale, number)
            yield sale

    counted = round_trip(reused(Sale("a", 0), lambda sale, number: setattr(sale, "cents", number)))
    assert [sale.cents for sale in counted] == list(range(20))
    grown = round_trip(reused(Sale("a", []), lambda sale, number: sale.cents.append(number)))
    assert [len(sale.cents) for sale in grown] == list(range(1, 21))


def test_a_missing_side_of_a_join_is_none():
    ones, halves = (encoded([Sale("a", cents)] * 4)[0]["value"] for cents in (1, 0.5))
    joined = columns.concat([ones, pa.nulls(1), halves])
    assert columns.to_python(joined) == [*[Sale("a", 1)] * 4, None, *[Sale("a", 0.5)] * 4]


def test_objects_that_were_never_gathered_keep_their_cycles_and_shared_parts():
    def tangled(number):
        shared = {"n": number}
        sale = Sale(shared, shared)
        sale.root = sale
        return sale

    for sale in columns.to_python(columns.encode(list(map(tangled, range(8))))):
        assert sale.root is sale and sale.country is sale.cents


@pytest.mark.parametrize("large", [1 << 200_000, ((0.5,) * 28,) * 28], ids=["integer", "grid"])
@pytest.mark.parametrize(
    "wrap", [lambda x: x, lambda x: Sale("a", x), lambda x: {"a": x}, lambda x: Point(1, x)]
)
def test_values_that_are_large_without_any_text_make_short_batches(large, wrap):
    assert max(map(len, gather([(0, wrap(large))] * 500))) < 50
