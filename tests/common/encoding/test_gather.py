from itertools import product

from mapmill_common.blocks import rows
from mapmill_common.encoding import columns
from mapmill_common.encoding.gather import gather

VALUES = [1, 2, True, 1.0, -0.0, None, "a", b"a", (1,), 2**70]


def test_every_run_of_like_and_unlike_values_comes_back_with_its_types():
    for first, second, third in product(VALUES, repeat=3):
        values = [first, first, second, third, first, first, first, second, second, third]
        pieces = [rows.from_batch(batch) for batch in gather(enumerate(values))]
        joined = rows.concat(pieces, keyed=False)
        assert repr(columns.to_python(joined["value"])) == repr(values)
        assert columns.to_python(joined["key"]) == list(range(len(values)))


def test_integers_among_floats_need_no_pickles():
    values = [1, 0.5, 1 - 2**53, float("nan"), -0.0]
    column = columns.concat([columns.encode(part) for part in (values, [2], [2.0])])
    assert column.type.names == ["float", "is_integer"]
    assert repr(columns.to_python(column[1:])) == repr([*values[1:], 2, 2.0])
