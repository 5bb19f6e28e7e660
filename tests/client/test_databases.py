"""Databases through the public interface, with real faults."""

import sys
from datetime import date

import pytest

import mapmill as mm
from tests.harness import Process, RealCluster, free_port, wait_until, write_script
from tests.postgres import PASSWORD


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


WRITING_JOB = """
    import sys
    import mapmill as mm

    mm.from_pairs((n, n) for n in range(5000)).write_sql(sys.argv[1], "t", if_exists="append")
"""


@pytest.mark.slow
def test_each_row_is_written_once_whatever_is_killed(tmp_path, postgres):
    """A trigger holds each attempt half-way through its rows, for as long as the test holds a lock."""
    postgres.run(
        "CREATE TABLE t (key BIGINT, value BIGINT)",
        "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END $$",
        "CREATE TRIGGER hold BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.key = 2500) EXECUTE FUNCTION hold()",
    )
    held = set()

    def another_attempt_is_held():
        waiting = postgres.run(
            "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted"
        )
        new = set(waiting) - held
        held.update(new)
        return new

    command = [sys.executable, write_script(tmp_path, WRITING_JOB), postgres.url]
    with RealCluster(tmp_path, workers=1) as real, postgres.engine.connect() as gate:
        gate.exec_driver_sql("SELECT pg_advisory_xact_lock(1)")
        with Process(command, tmp_path / "client.log", tmp_path, **real.variables) as client:
            wait_until(another_attempt_is_held)
            real.workers[0].destroy()
            second = real.add_worker()
            wait_until(another_attempt_is_held)
            # This attempt commits with no master to tell, and then dies, so a third one finds the rows there.
            real.master.kill()
            assert postgres.run("SELECT COUNT(*) FROM t") == [(0,)]
            gate.commit()
            wait_until(lambda: postgres.run("SELECT COUNT(*) FROM t") == [(5000,)])
            second.destroy()
            real.master.start()
            real.add_worker()
            assert client.wait() == 0, client.log
        assert not any(PASSWORD in process.log for process in [client, real.master, *real.workers])
    assert postgres.run("SELECT COUNT(*), COUNT(DISTINCT key) FROM t") == [(5000, 5000)]
