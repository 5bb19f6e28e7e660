"""The interpreter's settings are the script's, and nothing passes between tasks or jobs."""

import csv
import decimal
import locale
import os
import random
import sys
import time
import warnings
from decimal import Decimal

import numpy as np
import pytest

import mapmill as mm
from tests.support.harness import run_script
from tests.system.functions.small_jobs import numbers, once, values


def test_each_step_rounds_as_the_script_did_at_its_moment(anywhere):
    data = mm.from_pairs([(0, ())] * 2, splits=1)
    for rounding in (decimal.ROUND_UP, decimal.ROUND_DOWN):
        with decimal.localcontext(prec=2, rounding=rounding):
            data = data.map_values(lambda before: (*before, str(Decimal(1) / 3)))
    assert values(data) == [("0.34", "0.33")] * 2


def test_what_one_step_sets_does_not_reach_the_step_that_is_fused_to_it(anywhere):
    def coarse(_):
        decimal.getcontext().prec -= 10
        return decimal.getcontext().prec

    data = numbers(2, splits=1).map_values(coarse).map_values(lambda n: (n, len(str(Decimal(1) / 3)) - 2))
    assert values(data) == [(18, 28), (8, 28)]


def test_the_environment_and_the_folder_reach_only_this_machine(anywhere, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for region in ("north", "south"):
        monkeypatch.setenv("SHOP_REGION", region)
        found = once(lambda _: (os.environ.get("SHOP_REGION"), os.getcwd() == str(tmp_path)))
        assert found == ((None, False) if anywhere == "real" else (region, True))


def test_the_clusters_secret_stays_out_of_the_environment(embedded, monkeypatch):
    monkeypatch.setenv("MAPMILL_SECRET", "x" * 30)
    assert once(lambda _: os.environ.get("MAPMILL_SECRET")) is None


def test_local_time_is_the_scripts(anywhere):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "XYZ-11")
        time.tzset()
        hour = numbers().map_values(lambda _: time.localtime(0).tm_hour)
    time.tzset()
    assert values(hour) == [11]


def test_numpy_and_warnings_raise_where_the_script_has_told_them_to(anywhere):
    with np.errstate(divide="raise"), warnings.catch_warnings(action="error", category=UserWarning):
        dividing, warning = (
            numbers().map_values(f)
            for f in (lambda n: np.ones(1) / 0, lambda n: warnings.warn("odd", stacklevel=1))
        )
    for data, error in ((dividing, "FloatingPointError"), (warning, "UserWarning: odd")):
        with pytest.raises(mm.JobFailed, match=error):
            data.collect()


def test_a_locale_that_the_worker_lacks_is_refused_where_it_would_show(embedded, monkeypatch):
    monkeypatch.setattr(locale, "setlocale", lambda *_: "xx_XX.UTF-8")
    assert once(abs) == 1
    with pytest.raises(mm.JobFailed, match="locale xx_XX"):
        once(lambda _: time.strftime("%B"))


def look():
    return (
        decimal.getcontext().prec,
        os.getcwd(),
        os.environ.get("LEFT_OVER"),
        sys.getrecursionlimit(),
        csv.field_size_limit(),
        np.geterr(),
        np.get_printoptions()["precision"],
        len(warnings.filters) > 0,
        sys.stdout is None,
    )


def look_and_upset(_):
    before = look()
    decimal.getcontext().prec = 3
    os.chdir("/")
    os.environ["LEFT_OVER"] = "1"
    sys.setrecursionlimit(500)
    csv.field_size_limit(5)
    np.seterr(all="raise")
    np.set_printoptions(precision=1)
    warnings.resetwarnings()
    sys.stdout = None
    return before


def test_no_setting_passes_to_the_next_task_or_job_or_the_script(anywhere):
    mine, untouched = look(), once(lambda _: look())
    assert values(numbers(3).map_values(look_and_upset)) == [untouched] * 3
    assert (once(lambda _: look()), look()) == (untouched, mine)


def test_a_job_that_seeds_the_global_generator_does_not_seed_the_next(embedded):
    once(lambda _: random.seed(1))
    assert once(lambda _: random.random()) != random.Random(1).random()


def test_logging_follows_the_script_between_actions(tmp_path, real):
    (tmp_path / "noisy.py").write_text("import logging\nlog = logging.getLogger('noisy')")
    source = """
        import logging, mapmill as mm, noisy
        logging.basicConfig(format="%(name)s says %(message)s")
        for level in ("INFO", "WARNING", "DEBUG"):
            logging.getLogger("noisy").setLevel(level)
            mm.from_pairs({0: level}).map_values(lambda text: noisy.log.info(text)).count()
        """
    for variables in ({"MAPMILL_SLOTS": 1}, real.variables):
        done = run_script(tmp_path, source, **variables)
        assert done.stderr.splitlines() == ["noisy says INFO", "noisy says DEBUG"]
