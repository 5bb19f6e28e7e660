"""`skip_bad_records` passes over at most so many, and keeps nothing of them."""

import ast
import os
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import pytest

import mapmill as mm
from mapmill.cli import reports
from mapmill_common.proto.master_pb2 import ListJobsRequest

pytestmark = pytest.mark.usefixtures("cluster")


@pytest.fixture
def parsed(tmp_path):
    """Lines 10, 50 and 90 are bad, and fall to different tasks."""

    def parse(_, line):
        mm.increment("lines")
        yield "lines", 1
        yield "total", int(line)

    lines = ("oops" if number % 40 == 10 else str(number) for number in range(1, 101))
    (tmp_path / "numbers.txt").write_text("\n".join(lines))
    return mm.read_text(tmp_path / "numbers.txt").map(parse).reduce("sum")


def test_by_default_a_bad_record_fails_the_job(parsed):
    with pytest.raises(mm.JobFailed, match=r"(?s)ValueError.*numbers\.txt, line [159]0.*oops"):
        parsed.collect()


@pytest.mark.parametrize("split_size", [50, 10_000])
def test_skipped_records_are_listed_and_leave_no_pairs_or_counts(parsed, split_size):
    with mm.options(skip_bad_records=3, split_size=split_size):
        assert parsed.to_dict() == {"lines": 97, "total": 5050 - 150}
    job = mm.last_job()
    assert [(skip.line, skip.record) for skip in job.skipped] == [(10, "oops"), (50, "oops"), (90, "oops")]
    assert job.counters == {"lines": 97}


@pytest.mark.parametrize("split_size", [50, 10_000])
def test_the_allowance_is_for_the_whole_job(parsed, split_size):
    with (
        mm.options(skip_bad_records=2, split_size=split_size),
        pytest.raises(mm.JobFailed, match=r"skip_bad_records=2.*line 90"),
    ):
        parsed.collect()


def test_a_record_that_two_attempts_skip_counts_once(tmp_path):
    def parse(text):
        if text == "2" and not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os._exit(1)
        return int(text)

    with mm.options(skip_bad_records=1):
        pairs = mm.from_pairs(enumerate("1x2"), splits=1).map_values(parse).collect()
    job = mm.last_job()
    assert (pairs, len(job.skipped), job.status().stages[0].failed_attempts) == ([(0, 1), (2, 2)], 1, 1)


def failing_on_one(fail):
    return mm.from_pairs(enumerate("abc"), splits=1).map_values(lambda text: fail() if text == "b" else text)


def raiser(error, cause=None):
    def fail():
        raise error from cause

    return fail


@pytest.mark.parametrize(
    "fail",
    [
        lambda: __import__("no_such_package"),
        lambda: eval("no_such_name"),
        lambda: ast.literal_eval("(1,"),
        lambda: mm.increment(7),
        raiser(MemoryError()),
        raiser(RuntimeError("no model"), ImportError("torch")),
        raiser(RuntimeError("no plugin"), SyntaxError("invalid", ("plugin.py", 1, 1, "def"))),
        raiser(ExceptionGroup("several", [ValueError(), NameError()])),
    ],
)
def test_a_fault_of_the_program_is_no_bad_record(fail):
    with mm.options(skip_bad_records=9, max_attempts=1), pytest.raises(mm.JobFailed, match="Record: 'b'"):
        failing_on_one(fail).collect()


def test_a_result_of_the_wrong_form_is_no_bad_record():
    with mm.options(skip_bad_records=9), pytest.raises(mm.JobFailed, match="not a list of pairs"):
        mm.from_pairs(enumerate("ab")).map(lambda key, text: (key, text) if key else []).collect()


def test_a_parser_may_blame_the_record():
    def fall_back():
        try:
            __import__("faster_parser")
        except ImportError:
            return int("x")

    wrapped = raiser(ValueError("no literal"), SyntaxError("invalid", ("<unknown>", 1, 1, "(")))
    for fail in (lambda: ElementTree.fromstring("<a"), fall_back, wrapped):
        with mm.options(skip_bad_records=1):
            assert failing_on_one(fail).collect() == [(0, "a"), (2, "c")]


def texts(text):
    return mm.from_pairs(enumerate(text), splits=2)


ALL_SKIPPED = {
    "first step": lambda: texts("wxyz").map_values(int),
    "after a filter": lambda: texts("#xyz").filter(lambda _, text: text != "#").map_values(int),
    "two steps": lambda: texts("x000").map_values(int).map_values(lambda number: 1 / number),
    "later stage": lambda: texts("wxyz").reduce("max").map_values(int),
    "after batches": lambda: texts("wxyz").map_values(str).map_batches(lambda *both: both).map_values(int),
    "join": lambda: texts("1234").join(texts("wxyz").map_values(int), how="left"),
    "union": lambda: texts("1234").map_values(int).union(texts("wxyz").map_values(int)),
}


@pytest.mark.parametrize("name", ALL_SKIPPED)
def test_skipping_every_record_replaces_no_output(name, tmp_path):
    texts("good").write_text(tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    with mm.options(skip_bad_records=9), pytest.raises(mm.JobFailed, match=r"(?s)every record.*Error"):
        ALL_SKIPPED[name]().write_text(tmp_path / "out", overwrite=True)
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_reader_that_skips_every_record_replaces_no_table(tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db"
    texts("good").write_sql(url, "letters")
    (tmp_path / "bad.jsonl").write_text("x\ny\n")
    with mm.options(skip_bad_records=9), pytest.raises(mm.JobFailed, match=r"every record.*line 2"):
        mm.read_jsonl(tmp_path / "bad.jsonl").write_sql(url, "letters", if_exists="replace")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        assert database.execute("SELECT count(*) FROM letters").fetchall() == [(4,)]


def test_take_fails_only_if_no_record_is_good():
    with mm.options(skip_bad_records=9):
        assert texts("wxy4").map_values(int).take(1) == [(3, 4)]
        assert texts("1234").union(texts("wxyz").map_values(int)).take(1) == [(0, "1")]
        with pytest.raises(mm.JobFailed, match="every record"):
            texts("wxyz").map_values(int).take(1)


def test_a_filter_may_keep_none_of_the_good_records():
    with mm.options(skip_bad_records=9):
        assert texts("xy34").map_values(int).filter(lambda _, number: number > 9).map_values(str).count() == 0
        assert texts("x234").filter(lambda _, text: int(text) > 9).reduce("count").collect() == []


def test_listings_count_the_skipped_records_and_show_the_first_few(cluster, capsys):
    with mm.options(skip_bad_records=20):
        texts("1abcdefghijkl").map_values(int).count()
    job = mm.last_job()
    listed = cluster.link.call(cluster.link.master.ListJobs, ListJobsRequest()).jobs
    reports.print_jobs([status for status in listed if status.id == job.id])
    assert "succeeded (12 skipped)" in capsys.readouterr().out
    reports.print_job(job.status())
    shown = capsys.readouterr().out
    assert (shown.count("ValueError"), "and 7 more" in shown) == (5, True)
