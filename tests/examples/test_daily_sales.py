"""The sales job, from table to table."""

import sys
from urllib.request import urlopen

import pytest

import mapmill as mm
from tests.examples.answers import ANSWERS, EXAMPLES
from tests.support.harness import Process, RealCluster, wait_until
from tests.support.postgres import PASSWORD

STATS = "SELECT CAST(day AS CHAR(10)), country, users, mean_cents FROM daily_stats ORDER BY day, country"


def test_running_again_replaces_that_day_alone(example, database):
    assert example("daily_sales", database.url, "--sample") == ANSWERS["daily_sales"]
    example("daily_sales", database.url, "--day", "2024-05-02")
    assert example("daily_sales", database.url, "--day", "2024-05-03") == []
    database.run("DELETE FROM sales WHERE day = '2024-05-01' AND (country = 'NO' OR user_id = 0)")
    example("daily_sales", database.url)
    expected = database.run(
        "SELECT CAST(day AS CHAR(10)), country, COUNT(DISTINCT user_id), "
        "CAST(SUM(cents) AS FLOAT) / COUNT(DISTINCT user_id) FROM sales GROUP BY 1, 2 ORDER BY 1, 2"
    )
    assert len(expected) == 5
    assert database.run(STATS) == expected


def test_the_sample_never_touches_real_sales(example, sqlite):
    sqlite.run("CREATE TABLE sales (id INTEGER)", "INSERT INTO sales VALUES (1)")
    with pytest.raises(mm.JobFailed, match="'sales' exists"):
        example("daily_sales", sqlite.url, "--sample")
    assert sqlite.run("SELECT * FROM sales") == [(1,)]


@pytest.mark.slow
def test_each_row_is_written_once_whatever_is_killed(tmp_path, postgres):
    """A trigger holds each attempt among its rows, for as long as the test holds a lock."""
    postgres.run(
        "CREATE TABLE sales AS SELECT n AS id, DATE '2024-05-01' AS day, n AS user_id, "
        "'c' || n % 2000 AS country, 100 AS cents FROM generate_series(1, 6000) AS n",
        "CREATE TABLE daily_stats (day DATE, country TEXT, users BIGINT, mean_cents FLOAT)",
        "INSERT INTO daily_stats VALUES ('2024-05-01', 'stale', 1, 1)",
        "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END $$",
        "CREATE TRIGGER hold BEFORE INSERT ON daily_stats FOR EACH ROW WHEN (NEW.country = 'c500') "
        "EXECUTE FUNCTION hold()",
    )
    held = set()

    def another_attempt_is_held():
        waiting = postgres.run(
            "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted"
        )
        new = set(waiting) - held
        held.update(new)
        return new

    def writing_transactions():
        return postgres.run("SELECT DISTINCT CAST(xmin AS TEXT) FROM daily_stats WHERE country <> 'stale'")

    command = [sys.executable, EXAMPLES / "daily_sales.py", postgres.url]
    with RealCluster(tmp_path, workers=1) as real, postgres.engine.connect() as gate:
        gate.exec_driver_sql("SELECT pg_advisory_xact_lock(1)")
        with Process(command, tmp_path / "client.log", tmp_path, **real.variables) as client:
            wait_until(another_attempt_is_held)
            real.workers[0].destroy()
            second = real.add_worker()
            wait_until(another_attempt_is_held)
            # This attempt commits with no master to tell, and then dies, so a third one finds the rows there.
            real.master.kill()
            assert postgres.run(STATS) == [("2024-05-01", "stale", 1, 1)]
            gate.commit()
            committed = wait_until(writing_transactions)
            second.destroy()
            real.master.start()
            real.add_worker()
            assert client.wait() == 0, client.log
        shown = [urlopen(f"http://{real.http}/{page}").read().decode() for page in ("metrics", "state.json")]
        shown += [real.command("jobs", "--json").stdout, client.log, real.master.log]
        assert not any(PASSWORD in text for text in [*shown, *(worker.log for worker in real.workers)])
    assert writing_transactions() == committed
    assert sorted(postgres.run(STATS)) == sorted(("2024-05-01", f"c{n}", 3, 100) for n in range(2000))
