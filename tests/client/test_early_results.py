"""`collect` and `to_dict` load the output of finished tasks while others still run."""

import os
import time
from pathlib import Path

import pytest

import mapmill as mm


@pytest.fixture
def loaded(tmp_path):
    """A class of values, and a function that returns once one of them has been loaded."""
    flag = tmp_path / "loaded"

    class Telltale:
        def __reduce__(self):
            return Path.touch, (flag,)

    def wait():
        while not flag.exists():
            time.sleep(0.01)

    return Telltale, wait


@pytest.mark.parametrize("action", ["collect", "to_dict"])
def test_the_first_pairs_are_loaded_before_the_last_task_ends(loaded, action):
    telltale, wait = loaded
    pairs = mm.from_pairs(enumerate(range(3)), splits=3)
    with mm.local(workers=1), mm.options(task_timeout=60, max_attempts=1):
        result = getattr(pairs.map_values(lambda n: wait() if n == 2 else telltale()), action)()
    assert list(result.items() if action == "to_dict" else result) == [(0, None), (1, None), (2, None)]


@pytest.mark.parametrize("action", ["collect", "to_dict"])
def test_early_pairs_are_dropped_when_they_are_computed_anew(loaded, action, tmp_path):
    telltale, wait = loaded
    lost = tmp_path / "lost"

    def drawn(_, count):
        draw = os.urandom(8)
        return [(key, draw * 2000) for key in range(count)]

    with mm.local(workers=1) as cluster, mm.options(task_timeout=60):
        store = Path(cluster.launcher.store_folder)

        def losing(key, values):
            if list(store.glob(".mapmill/*/jobs/*/1-0-*")) and not lost.exists():
                lost.touch()
                wait()
                next(store.glob(".mapmill/*/jobs/*/0-0-*")).unlink()
            return values[0][:8], telltale()

        result = dict(getattr(mm.from_pairs({0: 30}).map(drawn).reduce(losing, partitions=3), action)())
        assert mm.last_job().status().stages[0].attempts == 2
    assert sorted(result) == list(range(30))
    assert len(set(result.values())) == 1
