"""Jobs as people write them on their first day."""

import operator

import pytest

import mapmill as mm

pytestmark = pytest.mark.usefixtures("cluster")

LINES = dict(enumerate(["the cat", "The dog", "", "a cat"]))
COUNTS = {"the": 2, "cat": 2, "dog": 1, "a": 1}


def words(_, line):
    for word in line.split():
        yield word.lower(), 1


def word_list(_, line):
    return [(word.lower(), 1) for word in line.split()]


def total(word, ones):
    yield word, sum(ones)


@pytest.mark.parametrize("mapper", [words, word_list])
@pytest.mark.parametrize(
    "reducer", ["sum", "count", lambda _, values: sum(values), lambda _, ones: len(ones), total]
)
def test_word_count(mapper, reducer):
    assert mm.from_pairs(LINES).map(mapper).reduce(reducer).to_dict() == COUNTS


def test_lists_are_summed_and_folded():
    lists = mm.from_pairs(enumerate([[1, 2, 1], [3, 2], [4, 9, 1, 0, 2]]))
    assert lists.map_values(sum).fold(operator.add, 0) == 25


def test_the_known_answers_for_the_books(shared_data):
    counts = mm.read_text(shared_data / "gutenberg").map(words).reduce("sum").cache()
    assert counts.top(3) == [("the", 32_142), ("and", 23_886), ("to", 15_822)]
    assert (counts.count(), counts.fold(operator.add, 0)) == (45_908, 608_645)


def test_reduces_chain_in_one_job():
    counts = mm.from_pairs(LINES).map(words).reduce("sum")
    by_count = counts.map(lambda word, n: [(n, word)]).reduce(lambda _, found: sorted(found))
    assert by_count.to_dict() == {1: ["a", "dog"], 2: ["cat", "the"]}
    assert len(mm.last_job().status().stages) == 3


def test_a_returned_tuple_is_one_value():
    assert mm.from_pairs([("a", 1)]).reduce(lambda key, values: (key, 5)).collect() == [("a", ("a", 5))]


def test_partitions_are_exactly_as_many_as_asked_and_follow_partition_by(tmp_path):
    pairs = mm.from_pairs(((user, day), 1) for day in range(5) for user in range(40))
    pairs.reduce("sum", partitions=7, partition_by=lambda key: key[0]).write_text(tmp_path / "out")
    parts = [part.read_text().splitlines() for part in sorted((tmp_path / "out").glob("part-*"))]
    assert len(parts) == 7
    assert sum(map(len, parts)) == 200
    for lines in parts:
        keys = [tuple(map(int, line.split("\t")[:2])) for line in lines]
        assert keys == [(user, day) for user in sorted({user for user, _ in keys}) for day in range(5)]


def test_a_combiner_runs_only_when_asked():
    ones = mm.from_pairs([("k", 1)] * 100, splits=4)
    assert ones.reduce(lambda _, values: len(values)).collect() == [("k", 100)]
    assert ones.reduce(lambda _, v: list(v), combine=lambda _, v: sum(v)).collect() == [("k", [25] * 4)]


def test_take_runs_only_what_it_needs():
    def refuse_late(number):
        assert number < 500
        return number

    numbers = mm.from_pairs(((n, n) for n in range(1000)), splits=1).map_values(refuse_late)
    assert numbers.take(3) == [(0, 0), (1, 1), (2, 2)]


def test_to_dict_names_a_repeated_key():
    with pytest.raises(mm.UsageError, match="'b' twice"):
        mm.from_pairs([("a", 1), ("b", 2), ("b", 3)]).to_dict()


def test_an_iterator_is_read_once_and_can_be_used_twice():
    pairs = mm.from_pairs(iter([(1, 2), (3, 4)]))
    assert pairs.collect() == pairs.collect() == [(1, 2), (3, 4)]


def test_counters_add_up():
    def counted(key, value):
        mm.increment("seen")
        mm.increment("total", by=value)
        return []

    assert mm.from_pairs(enumerate(range(100))).map(counted).count() == 0
    assert mm.last_job().counters == {"seen": 100, "total": 4950}
