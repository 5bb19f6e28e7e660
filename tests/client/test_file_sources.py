"""Which files a source reads, and what comes of empty and compressed ones."""

import gzip
from pathlib import Path

import pytest

import mapmill as mm


@pytest.fixture(autouse=True)
def _in_an_empty_folder(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("line\n")


def names(paths):
    return [path for path, _ in mm.read_text(paths)]


def test_hidden_names_are_read_only_when_named_outright():
    make("in/b", "in/a/deep", "in/.hidden", "in/_SUCCESS", "in/_old/c", "in/_day=1/d")
    assert names("in") == names(Path("in")) == names("in/*") == ["in/_day=1/d", "in/a/deep", "in/b"]
    assert names(["in/_old", "in/.hidden"]) == ["in/.hidden", "in/_old/c"]


def test_a_path_that_exists_is_never_a_glob_and_no_match_is_an_error():
    make("a[1].txt", "a1.txt")
    assert names("a[1].txt") == ["a[1].txt"]
    assert names("a[12].txt") == ["a1.txt"]
    with pytest.raises(mm.InputError, match=r"no input file matches \*\.csv"):
        names("*.csv")


def test_paths_resolve_at_the_call_and_globs_expand_at_each_action(monkeypatch):
    make("a.txt", "elsewhere/c.txt")
    lines = mm.read_text("*.txt")
    assert lines.count() == 1
    make("b.txt")
    monkeypatch.chdir("elsewhere")
    assert lines.collect() == [("a.txt", "line"), ("b.txt", "line")]


def test_nothing_and_next_to_nothing():
    make("one")
    Path("empty").touch()
    assert mm.read_text("empty").reduce("count").collect() == []
    assert mm.read_files("empty").collect() == [("empty", b"")]
    assert mm.read_text("one").map(lambda *_: []).reduce("sum").collect() == []
    assert mm.read_text("one").reduce("count", partitions=8).collect() == [("one", 1)]


def test_gzip_members_are_all_read_and_a_cut_one_fails_by_name():
    data = gzip.compress(b"a\n") + gzip.compress(b"b\n")
    Path("whole.GZ").write_bytes(data)
    Path("cut.gz").write_bytes(data[:-3])
    assert [line for _, line in mm.read_text("whole.GZ")] == ["a", "b"]
    with pytest.raises(mm.JobFailed, match=r"cut\.gz"):
        mm.read_text("cut.gz").count()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_small_splits_lose_no_line(encoding):
    Path("numbers").write_bytes("\r\n".join(map(str, range(1, 1001))).encode(encoding))
    with mm.options(split_size=61):
        numbers = mm.read_text("numbers", encoding=encoding).map_values(int)
        assert [number for _, number in numbers] == list(range(1, 1001))
