"""Databases through the public interface."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import date, datetime

import numpy as np
import pytest

import mapmill as mm
from tests.support.harness import RealCluster, free_port, wait_until
from tests.support.postgres import PASSWORD


def test_a_daily_job_from_table_to_table_can_run_twice(cluster, database):
    database.run("CREATE TABLE sales (id BIGINT, day DATE, country TEXT, cents INTEGER)")
    rows = ["NULL, '2024-05-01', 'NO', 1", f"{2**53 + 1}, '2024-05-01', 'NO', 2", "1, '2024-05-02', 'SE', 5"]
    database.run(*(f"INSERT INTO sales VALUES ({row})" for row in rows))

    def run(day):
        sales = mm.read_sql(database.url, "SELECT * FROM sales WHERE day = :day", {"day": day}, split_on="id")
        means = sales.map(lambda _, sale: [(sale["country"], sale["cents"])]).reduce("mean")
        report = means.map(lambda country, mean: [(None, {"day": day, "country": country, "mean": mean})])
        report.write_sql(database.url, "report", keys=False, if_exists="replace", where={"day": day})

    for day in 9, 1, 2, 1:
        run(date(2024, 5, day))
    assert database.run("SELECT country, mean FROM report ORDER BY day") == [("NO", 1.5), ("SE", 5.0)]


def test_a_relative_sqlite_path_is_resolved_at_the_call(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mm.from_pairs({"a": 1}).write_sql("sqlite:///here.db", "t")
    rows = mm.read_sql("sqlite:///here.db", "SELECT * FROM t")
    monkeypatch.chdir("/")
    assert rows.collect() == [(None, {"key": "a", "value": 1})]


def test_a_password_is_in_no_failure_or_description(cluster):
    rows = mm.read_sql(f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/db", "SELECT 1")
    with pytest.raises(mm.JobFailed, match=r"postgresql.*://me:\*\*\*@127") as caught:
        rows.collect()
    assert PASSWORD not in f"{caught.value} {rows!r} {rows.explain()} {mm.last_job().status()}"


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"url": "sqlite://"}, "only a SQLite file"),
        ({"url": "sales.db"}, "must look like"),
        ({"table": ""}, "table must be"),
        ({"if_exists": "overwrite"}, "if_exists"),
        ({"where": {"a": 1}}, 'needs if_exists="replace"'),
        ({"where": {}, "if_exists": "replace"}, "is empty"),
        ({"where": {"a": [1]}, "if_exists": "replace"}, "one value"),
        ({"where": {"a": np.datetime64(1, "ns")}, "if_exists": "replace"}, "has nanoseconds"),
        ({"where": {"a": object()}, "if_exists": "replace"}, "pass None or one of"),
    ],
)
def test_wrong_arguments_are_refused_at_the_call(cluster, arguments, problem):
    with pytest.raises(mm.UsageError, match=problem):
        mm.from_pairs({}).write_sql(**{"url": "sqlite:///a.db", "table": "t", **arguments})


def test_a_sqlite_file_is_refused_on_a_cluster(tmp_path):
    url = f"sqlite:///{tmp_path}/a.db"
    with RealCluster(tmp_path) as real, real.connect():
        for action in mm.read_sql(url, "SELECT 1").count, lambda: mm.from_pairs({1: 2}).write_sql(url, "t"):
            with pytest.raises(mm.UsageError, match="Use a database server"):
                action()
    assert not (tmp_path / "a.db").exists()


@pytest.mark.parametrize("splits", [1, 2])
def test_a_field_that_comes_late_is_not_lost(cluster, database, splits):
    mm.from_pairs([("x", {"a": 1}), ("y", {"b": 2, "a": 3})], splits=splits).write_sql(database.url, "t")
    assert database.run('SELECT "key", a, b FROM t ORDER BY 1') == [("x", 1, None), ("y", 3, 2)]


@pytest.mark.parametrize("ids", [[None, 1, 2**53 + 1, 2**53 + 3], []])
def test_split_on_keeps_nulls_and_large_ids_and_a_copy_has_the_same_rows(cluster, database, ids):
    database.run("CREATE TABLE t (id BIGINT)", *(f"INSERT INTO t VALUES ({id or 'NULL'})" for id in ids))
    mm.read_sql(database.url, "SELECT * FROM t", split_on="id").write_sql(database.url, "copy")
    rows = [row for _, row in mm.read_sql(database.url, "SELECT * FROM copy")]
    assert sorted(rows, key=lambda row: row["id"] or 0) == [{"id": id} for id in ids]


def test_a_numpy_time_is_bound_as_a_time(cluster, sqlite):
    query = mm.read_sql(sqlite.url, "SELECT :at AS at", {"at": np.datetime64("2024-05-01T09:00", "ns")})
    assert query.collect() == [(None, {"at": str(datetime(2024, 5, 1, 9))})]


def test_a_broken_constraint_fails_the_job_at_the_first_attempt(cluster, database):
    database.run("CREATE TABLE t (value INTEGER CHECK (value > 0))")
    with pytest.raises(mm.JobFailed, match=r"(?i)constraint") as caught:
        mm.from_pairs({"a": -1}).write_sql(database.url, "t", keys=False, if_exists="append")
    assert "failed:" in str(caught.value)  # After retries it says how many times it failed.


@pytest.mark.slow
def test_a_new_table_in_mariadb_appears_whole_though_its_writer_is_killed(tmp_path, mariadb):
    """A trigger holds each attempt just before its commit, for as long as the test holds a lock."""
    mariadb.run(
        "CREATE TABLE _mapmill_commits (job_id VARCHAR(64), table_name VARCHAR(255), committed_at BIGINT)",
        "CREATE TRIGGER hold BEFORE INSERT ON _mapmill_commits FOR EACH ROW "
        "SET @held = GET_LOCK('gate', 600)",
    )

    def held():
        return set(mariadb.run("SELECT id FROM information_schema.processlist WHERE info LIKE 'SET @held%'"))

    with RealCluster(tmp_path, workers=1) as real, real.connect(), mariadb.engine.connect() as gate:
        gate.exec_driver_sql("SELECT GET_LOCK('gate', 0)")
        with ThreadPoolExecutor(1) as pool:
            pairs = mm.from_pairs({n: n for n in range(3000)})
            job = pool.submit(copy_context().run, pairs.write_sql, mariadb.url, "t")
            try:
                first = wait_until(held)
                real.workers[0].destroy()
                real.add_worker()
                wait_until(lambda: held() - first)
                assert "t" not in mariadb.tables()
            finally:
                gate.close()
            assert job.result().state == "succeeded"
        assert not any(PASSWORD in part.log for part in [real.master, *real.workers])
    assert mariadb.run("SELECT COUNT(*), COUNT(DISTINCT value) FROM t") == [(3000, 3000)]
    assert mariadb.tables() == ["_mapmill_commits", "t"]
