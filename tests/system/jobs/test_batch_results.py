"""What a map_batches function returns, on its way through shuffles."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import mapmill as mm

pytestmark = pytest.mark.usefixtures("cluster")


def in_struct(array):
    return pa.StructArray.from_arrays([array], ["field"], mask=pa.array([False, True, False]))


ARRAYS = {
    "runs": lambda: pc.run_end_encode(pa.array([1, 1, 2])),
    "union": lambda: pa.UnionArray.from_sparse(
        pa.array([0, 1, 0], pa.int8()), [pa.array([1, 2, 3]), pa.array(list("abc"))]
    ),
    "list view": lambda: pa.array([[1], [], None], pa.list_view(pa.int8())),
    "views in a list": lambda: pa.array([["a"], [], None], pa.list_(pa.string_view())),
    "views in a struct": lambda: in_struct(pa.array(["a" * 30, "b", None], pa.string_view())),
    "categories in a struct": lambda: in_struct(pa.array(["a", "b", None]).dictionary_encode()),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_every_layout_can_be_joined(name):
    make = ARRAYS[name]
    pairs = mm.from_pairs({0: 0}).map_batches(lambda *_: (pa.array([0, 1, 2]), make()))
    expected = [(key, (value, value)) for key, value in enumerate(make().to_pylist())]
    assert pairs.join(pairs).sort().collect() == expected


@pytest.mark.parametrize("wrap", [np.asarray, pa.array])
def test_a_refilled_array_is_kept_as_it_was_when_returned(wrap):
    buffer = np.zeros(2, np.int64)

    def refill(keys, values):
        buffer[:] = values.to_pylist()
        return keys, wrap(buffer)

    pairs = list(enumerate(range(6)))
    assert mm.from_pairs(pairs, splits=1).map_batches(refill, size=2).collect() == pairs


def test_an_array_of_objects_keeps_their_types():
    pairs = mm.from_pairs({0: 0}).map_batches(lambda *_: ([0, 1], np.array([1, 2.5], object)))
    assert repr(pairs.collect()) == "[(0, 1), (1, 2.5)]"
