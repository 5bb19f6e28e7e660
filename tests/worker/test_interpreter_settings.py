"""The engine's own results do not depend on the settings that are in force while a task runs."""

import csv
import decimal
import locale
import math
import os
import sqlite3
import struct
import sys
import time
import warnings
from contextlib import closing, suppress
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest

import mapmill as mm
from mapmill_worker.streaming.aggregate import _double
from tests.worker.connectors.sql.tables import write

SIGNALLING_NAN = struct.unpack(">d", bytes.fromhex("7ff0000000000001"))[0]


def upset_decimals(trapping):
    for context in (decimal.getcontext(), decimal.DefaultContext):
        context.prec, context.rounding, context.capitals = 2, decimal.ROUND_UP, 0
        context.Emin, context.Emax, context.clamp = -2, 2, 1
        context.traps = dict.fromkeys(context.traps, trapping)


def upset(trapping):
    upset_decimals(trapping)
    np.seterr(all="raise" if trapping else "warn")
    warnings.simplefilter("error")
    os.chdir("/")
    os.environ["TZ"] = "XYZ-11"
    time.tzset()
    with suppress(locale.Error):
        locale.setlocale(locale.LC_ALL, "de_DE.UTF-8")
    csv.field_size_limit(3)
    sys.setrecursionlimit(200)


def answers(folder, prepare):
    """`prepare` runs in each first stage, and all stages share one executor."""

    def prepared(dataset):
        return dataset.filter(lambda *_: prepare() or True)

    def pairs(*values):
        return prepared(mm.from_pairs(("k", value) for value in values))

    folder.mkdir()
    amounts = pairs(Decimal("1000.01"), Decimal("2E+5"), Decimal("0.00001"))
    extremes = pairs(np.array([1e308, 5e-324, math.inf]), np.array([1e308, 0, -math.inf]))
    mixed = pairs(Decimal("1.5"), 2.5, 1)
    keys = [Decimal("1234.1"), Decimal("1E+400"), 1234.1, 2**70 + 1, datetime(2024, 5, 1), SIGNALLING_NAN]
    found = [
        *(amounts.reduce(name).collect() for name in ("sum", "mean")),
        *(extremes.reduce(name).collect() for name in ("sum", "mean")),
        mixed.reduce("max").collect(),
        mixed.top(2),
        prepared(mm.from_pairs((key, 1) for key in keys)).reduce("count").sort().collect(),
    ]
    row = {"cost": Decimal("1.234E+5"), "ratio": 1e-320, "at": datetime(2024, 5, 1, tzinfo=UTC)}
    rows = pairs(row, row | {"at": datetime(2024, 5, 2, tzinfo=UTC)})
    for kind in ("text", "csv", "jsonl", "parquet"):
        getattr(rows, f"write_{kind}")(folder / kind)
        found += [path.read_bytes() for path in sorted((folder / kind).iterdir())]
    rows.write_sql(f"sqlite:///{folder}/shop.db", "costs")
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        found += database.execute("SELECT * FROM costs").fetchall()
    (folder / "in").mkdir()
    for name in "ab":
        (folder / "in" / name).write_text('cost,note\n1234.5,"a long\nnote"\nunknown,x\n1E+5,another one\n')
    with mm.options(skip_bad_records=2):
        table = prepared(mm.read_csv(folder / "in", types={"cost": Decimal}))
        found += [row for _, row in table.collect()]
    return list(map(repr, found))


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    with mm.local(workers=1):
        return answers(tmp_path_factory.mktemp("usual") / "files", lambda: None)


@pytest.mark.parametrize("trapping", [True, False])
def test_reducers_keys_writers_and_readers_ignore_them(usual, tmp_path, trapping):
    with mm.local(workers=1):
        assert answers(tmp_path / "files", lambda: upset(trapping)) == usual


def test_a_mean_of_decimals_has_the_default_precision(usual):
    assert usual[1] == "[('k', Decimal('67000.00333666666666666666667'))]"


def test_reading_csv_leaves_the_field_limit_alone(tmp_path):
    (tmp_path / "long.csv").write_text(f"{'a' * 200_000},b\n1,2\n")
    with mm.local(inline=True):
        limits = mm.read_csv(tmp_path / "long.csv").map_values(lambda row: csv.field_size_limit())
        assert [limit for _, limit in limits.collect()] == [131_072]


def test_database_checks_and_streaming_numbers_ignore_the_decimal_context(sqlite):
    sqlite.run("CREATE TABLE t (cost NUMERIC)")
    with decimal.localcontext(prec=2, traps=[]):
        assert _double(123456789.0) == b"1.23456789E8"
        with pytest.raises(mm.OutputError, match=r"cannot hold '1\.250+1' exactly"):
            write(sqlite, [{"cost": "1.5"}, {"cost": "1.2500000000000000000001"}], if_exists="APPEND")


def test_a_mean_of_lists_names_its_key(cluster):
    with pytest.raises(mm.JobFailed, match=r"reduce\('mean'\) cannot take the values of key 'b'"):
        mm.from_pairs({"a": 1, "b": [1]}, splits=1).reduce("mean", partitions=1).collect()
