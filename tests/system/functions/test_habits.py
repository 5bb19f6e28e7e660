"""Scripts with state give the same answer wherever they run, and it is the one that plain Python gives."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.harness import run
from tests.system.functions import habits

SEEDS = range(int(os.environ.get("HABIT_SCRIPTS", "30")))


def answers(folder, place, **variables):
    done = run([sys.executable, "-P", Path(habits.__file__), folder, place, *SEEDS], **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("place", ["inline", "embedded", "real"])
def test_the_answer_is_plain_pythons_with_and_without_cache(tmp_path, real, place):
    expected = answers(tmp_path, "plain")
    found = answers(tmp_path, place, **(real.variables if place == "real" else {}))
    assert len(set(expected)) > len(SEEDS) * 0.8
    for seed, wanted, fused, cached in zip(SEEDS, expected, found, found[len(SEEDS) :], strict=False):
        assert wanted == fused == cached, habits.script(seed)
    assert len(found) == 2 * len(SEEDS)
    assert list(tmp_path.glob("*.failed")), "no script had a failure that passes"
