"""A value in Parquet that Python cannot hold is refused where it must become an object, and not before."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mapmill as mm

FAR = pa.array([0, 2**61], pa.timestamp("us"))


@pytest.fixture
def rows(cluster, tmp_path):
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"n": [1], "until": FAR[:1]}), tmp_path / "in" / "fine.parquet")
    pq.write_table(pa.table({"n": [2, 3], "until": FAR}), tmp_path / "in" / "odd.parquet")
    return mm.read_parquet(tmp_path / "in")


ACTIONS = {
    "function": lambda rows, out: rows.map_values(len).count(),
    "reducer": lambda rows, out: rows.reduce(lambda _, values: len(values)).count(),
    "after a sort": lambda rows, out: rows.sort().map_values(len).count(),
    "collect": lambda rows, out: rows.collect(),
    "take": lambda rows, out: rows.take(3),
    "csv": lambda rows, out: rows.write_csv(out),
    "jsonl": lambda rows, out: rows.write_jsonl(out),
}


@pytest.mark.parametrize("action", ACTIONS.values(), ids=ACTIONS)
def test_the_error_names_the_file_and_the_column(rows, tmp_path, action):
    with pytest.raises(
        mm.JobFailed, match=r"odd\.parquet'?: column 'until' holds a value that Python cannot"
    ):
        action(rows, tmp_path / "out")


def test_it_is_not_tried_again(rows, tmp_path):
    calls = tmp_path / "calls"

    def noted(keys, values):
        with calls.open("a") as file:
            file.write(f"{max(values.field('n').to_pylist())}")
        return keys, values

    with mm.options(backups=False), pytest.raises(mm.JobFailed, match="column 'until'"):
        rows.map_batches(noted).map_values(len).count()
    assert calls.read_text().count("3") == 1


def test_it_passes_through_arrow_beside_a_file_with_other_columns(rows, tmp_path):
    pq.write_table(pa.table({"n": [4], "more": ["x"]}), tmp_path / "in" / "other.parquet")
    mm.read_parquet(tmp_path / "in").write_parquet(tmp_path / "out")
    stored = pq.read_table(tmp_path / "out")["until"]
    assert stored.cast(pa.int64()).to_pylist() == [0, 0, 2**61, None]
