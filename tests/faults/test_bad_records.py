"""`skip_bad_records` passes over at most so many, and keeps nothing of them."""

import os

import pytest

import mapmill as mm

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
