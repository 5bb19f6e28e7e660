from datetime import date

import pyarrow as pa
import pytest

from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.columns import encode, to_python
from mapmill_common.encoding.tags import any_needs_python_decoding
from mapmill_common.errors import OutputError
from mapmill_common.schema.arrow_tables import to_arrow_array, to_table


@pytest.mark.parametrize("form", [list, encode])
@pytest.mark.parametrize(
    "values",
    [
        ["a", None],
        [date(2024, 5, 1), None],
        [{"a": 1, "b": [1.5]}, None, {"a": None, "b": []}],
        [(1, {"a": "x"}), (2, None)],
        [None, None],
        [],
    ],
)
def test_values_become_real_arrow_values(values, form):
    array = to_arrow_array(form(values), "value")
    assert not any_needs_python_decoding(array.type)
    assert to_python(array) == values


def test_an_array_is_handed_on_as_it_is():
    array = pa.array([1], pa.int8())
    assert to_arrow_array(array, "value") is array


@pytest.mark.parametrize("values", [[1, "a"], [True, 1], [2**53 + 1, 0.5], [object()]])
def test_what_arrow_would_change_is_refused(values):
    with pytest.raises(OutputError, match="column 'key'"):
        to_arrow_array(values, "key")


def test_a_table_has_the_fields_of_all_batches():
    batches = [
        Batch([("a", 1)], [{"x": 1}]),
        Batch([], []),
        Batch([("b", 2)], pa.array([{"y": "z", "x": 0.5}])),
    ]
    assert to_table(batches, omit_keys=False) == pa.table(
        {"key_0": ["a", "b"], "key_1": [1, 2], "x": [1.0, 0.5], "y": [None, "z"]}
    )
    assert to_table(batches, omit_keys=True).column_names == ["x", "y"]
    assert to_table([], omit_keys=False).num_rows == 0
