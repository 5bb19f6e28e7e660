"""`top` ranks as a sort would, at a cost in step with the input."""

import math
import random

import pytest

from mapmill_common.encoding.batch import Batch
from mapmill_common.values import ranking


def in_batches(values, size):
    return [Batch(list(range(at, at + size)), values[at : at + size]) for at in range(0, len(values), size)]


@pytest.mark.parametrize("count", [0, 1, 7, 150, 190, 500])
def test_ties_go_by_key_and_nan_comes_last(count):
    values = random.Random(0).choices([1, 2.5, 3, 4, math.nan], k=200)
    expected = sorted(enumerate(values), key=lambda pair: math.inf if math.isnan(pair[1]) else -pair[1])
    assert ranking.top(reversed(in_batches(values, 10)), count) == expected[:count]


def test_the_best_are_not_ranked_again_for_each_batch():
    comparisons = 0

    class Score(int):
        def __lt__(self, other):
            nonlocal comparisons
            comparisons += 1
            return int(self) < int(other)

    values = list(map(Score, random.Random(0).sample(range(10_000), 10_000)))
    assert ranking.top(in_batches(values, 10), 1000)[-1][1] == 9000
    assert comparisons < 30 * len(values)
