"""The benchmarks at a minute scale, for their answers alone."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.harness import run

ROOT = Path(__file__).parents[2]


def field(tmp_path, *arguments):
    common = ["--repeats", 1, "--scale", 0.001, "--data", tmp_path, "--json", tmp_path / "trials.json"]
    done = run([sys.executable, "-m", "benchmarks.field", *common, *arguments], cwd=ROOT)
    assert (tmp_path / "trials.json").exists(), done.stderr
    return done, [trial["outcome"] for trial in json.loads((tmp_path / "trials.json").read_text())["trials"]]


@pytest.mark.slow
def test_mapmill_agrees_with_the_floors(tmp_path):
    workloads = "wordcount,median,sort,join,pagerank,tiny,tasks"
    done, outcomes = field(tmp_path, "--only", workloads, "--engines", "mapmill*,loop,pool")
    assert (done.returncode, outcomes) == (0, ["done"] * 17), done.stderr


def test_different_answers_fail_the_run(tmp_path):
    (tmp_path / "text").mkdir()
    (tmp_path / "text" / "0.txt").write_text(
        "ΟΔΟΣ\n"
    )  # Python lowers this to a final sigma, and Arrow does not
    done, outcomes = field(tmp_path, "--only", "wordcount", "--engines", "mapmill-batches,loop")
    assert (done.returncode, outcomes) == (1, ["done", "mismatch"])


@pytest.mark.slow
def test_every_wide_row_agrees_with_plain_python():
    done = run([sys.executable, "-m", "benchmarks.wide", "--scale", 0.0005], cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert "| streaming " in done.stdout
