import random

import pytest

from mapmill_common.encoding.buffers import bytes_array
from mapmill_worker.shuffle.sort.in_memory import seem_to_repeat, sort_order

SHAPES = {
    "random": lambda r: r.randbytes(10),
    "short, with zeros": lambda r: bytes(r.choices(b"\0\1\xff", k=r.randrange(14))),
    "a long shared start": lambda r: b"x" * r.choice([30, 200]) + r.randbytes(3),
    "trailing zeros": lambda r: r.randbytes(2) + bytes(r.randrange(30)),
    "few": lambda r: b"key %d" % r.randrange(50),
    "pairs": lambda r: b"user %d" % r.randrange(100_000),
}


# Past 256 KB, numpy works in place on temporaries, which once left words in the wrong byte order.
@pytest.mark.parametrize("count", [100, 300, 70_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_order_is_that_of_a_stable_sort(shape, count):
    r = random.Random(count)
    keys = [SHAPES[shape](r) for _ in range(count)]
    assert sort_order(bytes_array([b"", *keys])[1:]).tolist() == sorted(range(count), key=keys.__getitem__)


def test_repeats_are_noticed_whether_they_stand_together_or_apart():
    keys = [b"%d" % n for n in range(20_000)]
    assert not seem_to_repeat(bytes_array(keys))
    assert seem_to_repeat(bytes_array(keys * 8))
    assert seem_to_repeat(bytes_array(sorted(keys * 8)))
