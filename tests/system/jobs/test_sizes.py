"""Inputs from nothing up to more than the memory budget."""

import gzip
import operator
import resource
from itertools import repeat

import pytest

import mapmill as mm
from tests.support.harness import run_script


@pytest.mark.parametrize("split_size", [3, 17, 64])
def test_every_line_is_read_once(cluster, tmp_path, split_size):
    (tmp_path / "numbers").write_bytes("\r\n".join(map(str, range(1, 1001))).encode())
    with mm.options(split_size=split_size):
        assert [int(line) for _, line in mm.read_text(tmp_path / "numbers")] == list(range(1, 1001))


def test_nothing_in_gives_nothing_out(cluster, tmp_path):
    (tmp_path / "empty").touch()
    nothing = mm.from_pairs({1: 1}).map(lambda *_: [])
    for pairs in (mm.read_text(tmp_path / "empty"), nothing, mm.from_pairs([])):
        assert pairs.reduce("count").join(pairs).sort().enumerate().collect() == []
    assert mm.from_pairs({"k": 1}).reduce("sum", partitions=8).collect() == [("k", 1)]


def test_many_files_and_partitions_need_few_descriptors(tmp_path):
    for number in range(2000):
        (tmp_path / f"{number}.txt").write_text(f"{number}\n")
    script = f"""
        import operator, resource
        resource.setrlimit({resource.RLIMIT_NOFILE}, (256, 256))
        import mapmill as mm
        print(mm.read_text("*.txt").key_by(int).reduce("count", partitions=300).fold(operator.add, 0))
    """
    done = run_script(tmp_path, script)
    assert done.stdout == "2000\n", done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lines.txt", "lines.txt.gz"])
def test_a_gigabyte_of_lines_in_the_smallest_budget(tmp_path, name):
    block = b"".join(b"%03d %s\n" % (n, b"x" * 995) for n in range(1000))
    block = gzip.compress(block) if name.endswith(".gz") else block
    with (tmp_path / name).open("wb") as file:
        file.writelines(repeat(block, 1000))
    with mm.local(workers=2, memory="256MB"):
        lines = mm.read_text(tmp_path / name).key_by(lambda line: int(line[:3]))
        sizes = lines.reduce(lambda _, found: sum(map(len, found))).to_dict()
    (tmp_path / name).unlink()
    assert sizes == dict.fromkeys(range(1000), 999_000)


@pytest.mark.parametrize("millions", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_millions_of_values_under_one_key(millions):
    count = millions * 1_000_000

    def numbers(start, _):
        return zip(repeat("k"), range(start, start + 250_000))

    def look(_, values):
        in_order = all(map(operator.eq, values, range(count)))
        return type(values) is list, len(values), in_order, sum(values), values[-1], values[5:8]

    with mm.local(workers=2, memory="256MB"):
        found = mm.from_pairs(dict.fromkeys(range(0, count, 250_000))).map(numbers).reduce(look).to_dict()
    assert found == {"k": (False, count, True, sum(range(count)), count - 1, [5, 6, 7])}


def test_a_hot_key_on_either_side_of_a_join(cluster):
    hot = mm.from_pairs({0: 0}).map(lambda *_: zip(repeat("k"), range(600_000)))
    few = mm.from_pairs([("k", 1), ("k", 2), ("other", 3)])
    for joined in (hot.join(few), few.join(hot)):
        assert joined.map_values(lambda both: both[0] * both[1]).reduce("sum").collect() == [
            ("k", 3 * sum(range(600_000)))
        ]


def test_a_sort_is_balanced_though_most_keys_are_equal(cluster, tmp_path):
    pairs = [(0 if n % 10 else n, n) for n in range(400_000)]
    mm.from_pairs(pairs).sort().map_values(str).write_text(tmp_path / "out")
    parts = [part.read_text().splitlines() for part in sorted((tmp_path / "out").glob("part-*"))]
    assert [line for part in parts for line in part] == [f"{key}\t{n}" for key, n in sorted(pairs)]
    assert len(parts) > 1
    assert max(map(len, parts)) < 1.3 * len(pairs) / len(parts)
