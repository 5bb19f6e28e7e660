"""Which files a source reads, and what comes of empty and compressed ones."""

import gzip
import os
import sys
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


def test_a_glob_that_names_an_ending_or_a_hidden_start_reads_such_names(capsys):
    make("in/_DSC1.jpg", "in/IMG2.jpg", "in/._IMG2.jpg", "in/_SUCCESS", "in/_temporary/0/c.jpg")
    assert names("in/*.jpg") == names("in/**/*.[jJ]pg") == ["in/IMG2.jpg", "in/_DSC1.jpg"]
    assert names("in/_D*") == ["in/_DSC1.jpg"]
    assert names("in/.*") == ["in/._IMG2.jpg"]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("path", ["in", "in/*", "in/**"])
def test_a_hidden_name_that_looks_like_its_neighbours_is_named(capsys, path):
    make("in/_DSC1.JPG", "in/IMG2.jpg", "in/_raw/c.jpg", "in/part", "in/_SUCCESS", "in/_notes.md")
    assert names(path) == ["in/IMG2.jpg", "in/part"]
    assert "passed over in/_DSC1.JPG, in/_raw, as" in capsys.readouterr().err


def test_a_folder_of_only_hidden_files_says_why_it_is_empty():
    make("in/_DSC1.jpg")
    with pytest.raises(mm.InputError, match=r"no input file matches in .*passed over in/_DSC1\.jpg"):
        names("in")


def test_a_file_that_several_paths_lead_to_is_read_once():
    make("in/a.txt", "in/b.txt")
    Path("link").symlink_to("in")
    again = ["in/a.txt", "in/*.txt", "./in", "in/../in/b.txt", "link", Path("in").absolute()]
    assert names(again) == ["in/a.txt", "in/b.txt"]
    Path("in/c.txt").symlink_to("a.txt")
    assert names(["in/a.txt", "in/c.txt"]) == ["in/a.txt", "in/c.txt"]


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/00001-5d2c.metadata.json", "Iceberg"),
        ("metadata/v2.gz.metadata.json", "Iceberg"),
        ("_spark_metadata/0", "structured streaming"),
        ("delete_delta_0000002_0000002_0000/bucket_00000", "Hive"),
        ("delta_0000001_0000009/bucket_00000", "Hive"),
        ("delta_12000001_12000009_v0000042/bucket_00000", "Hive"),
        ("snapshot/LATEST schema/schema-0 manifest/list-0", "Paimon"),
    ],
)
def test_a_table_with_a_log_is_refused_by_name(log, kind):
    partition = "lake/t/data/day=1" if kind == "Iceberg" else "lake/t/day=1"
    make(f"{partition}/old.txt", "lake/plain/a.csv", *(f"lake/t/{name}" for name in log.split()))
    for path in "lake/t", "lake", "lake/**/*.txt", partition, f"{partition}/**/old.txt", f"{partition}/*.txt":
        for read in mm.read_parquet, mm.read_csv:
            with pytest.raises(mm.InputError, match=kind):
                read(path).count()
    assert names(f"{partition}/old.txt") == [f"{partition}/old.txt"]
    assert names("lake/*/*.csv") == ["lake/plain/a.csv"]
    assert mm.read_files(partition).count() == 1


def test_folders_that_only_have_a_tables_names_are_read():
    make("set/data/a.txt", "set/metadata/a.metadata.json", "set/schema/b")
    make("set/delta_20240101_20240102/c", "set/delta_1704067200_1704153600/d")
    assert len(names("set")) == 5


def test_a_folder_with_brackets_in_its_name_is_no_glob():
    make("logs [2024]/a.txt", "logs 2/b.txt", "v1/c.txt", "v2/d.txt")
    assert names("logs [2024]/*.txt") == ["logs [2024]/a.txt"]
    assert names("v[12]/*.txt") == ["v1/c.txt", "v2/d.txt"]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no such names")
def test_a_name_that_is_not_utf8_is_refused_by_name():
    make("in/good.txt", os.fsdecode(b"in/caf\xe9.txt"))
    with pytest.raises(mm.InputError, match=r"'in/caf\\xe9\.txt' is not valid UTF-8; rename"):
        names("in")
    with pytest.raises(mm.UsageError, match=r"out\\xe9' is not valid UTF-8"):
        mm.read_text("in/good.txt").write_text(os.fsdecode(b"out\xe9"))


def test_a_link_to_itself_is_an_input_error():
    make("in/a")
    Path("in/loop").symlink_to("loop")
    with pytest.raises(mm.InputError, match=r"cannot read .*in/loop: Too many levels"):
        names("in")


@pytest.mark.parametrize(
    ("place", "cause"),
    [(Path("s3://b/out"), "lacks a slash"), (Path("shared://out"), "lacks a slash"), ("S3://b/out", "s3://")],
)
def test_a_misspelt_location_is_not_taken_for_a_local_folder(place, cause):
    make("in/a")
    with pytest.raises(mm.UsageError, match=cause):
        mm.read_text(place)
    with pytest.raises(mm.UsageError, match=cause):
        mm.read_text("in").write_text(place)
    assert os.listdir() == ["in"]
