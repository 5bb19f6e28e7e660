"""MariaDB cannot roll back CREATE TABLE, and yet a write is all or nothing."""

from itertools import count

import pytest
import sqlalchemy as sa

from mapmill_common.errors import OutputError, OutputExists
from mapmill_worker.connectors.sql.connection import DatabaseUnavailable
from tests.worker.connectors.sql.tables import write

pytestmark = pytest.mark.slow
ROWS = [{"n": 1}, {"n": 2}]


def write_until_killed(mariadb, step, *arguments, **options):
    """Kill the write's connection before change or commit number `step`. True if the write got that far."""
    steps = count()

    def before(connection, cursor=None, sql="COMMIT", *_):
        changes = sql.startswith(("CREATE", "INSERT", "DELETE", "COMMIT", "RENAME", "DROP"))
        if changes and connection.engine is not mariadb.engine and next(steps) == step:
            mariadb.run(f"KILL {connection.connection.driver_connection.thread_id()}")

    events = [(sa.Engine, name, before) for name in ("before_cursor_execute", "commit")]
    for event in events:
        sa.event.listen(*event)
    try:
        write(mariadb, *arguments, **options)
    except DatabaseUnavailable:
        return True
    finally:
        for event in events:
            sa.event.remove(*event)
    return False


def content(mariadb):
    return mariadb.run("SELECT * FROM t ORDER BY 1") if "t" in mariadb.tables() else None


@pytest.mark.parametrize("start", ["no table", "a placeholder", "old rows"])
def test_a_kill_at_any_step_leaves_all_or_nothing_and_the_next_attempt_finishes(mariadb, start):
    mode = "FAIL" if start == "no table" else "APPEND"
    for step in count():
        mariadb.run("DROP TABLE IF EXISTS t, _mapmill_commits")
        if start != "no table":
            write(mariadb, [{"n": 0}] if start == "old rows" else [], "earlier")
        before = content(mariadb)
        after = [*(before or []), (1,), (2,)]
        killed = write_until_killed(mariadb, step, ROWS, if_exists=mode)
        assert content(mariadb) in (before, after)
        write(mariadb, ROWS, if_exists=mode)
        assert content(mariadb) == after
        assert mariadb.tables() == ["_mapmill_commits", "t"]
        if not killed:
            break
    assert step >= 4


def test_a_job_that_committed_but_never_published_does_not_pass_for_done(mariadb, monkeypatch):
    def die(log, staging):
        log._database.connection.invalidate()
        raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr("mapmill_worker.connectors.sql.staging.StagingCommitLog._publish", die)
        write(mariadb, ROWS, "killed")
    write(mariadb, [{"n": 3}], "other")
    with pytest.raises(OutputExists):
        write(mariadb, ROWS, "killed")
    assert content(mariadb) == [(3,)]


def test_a_failed_first_write_does_not_block_the_rerun(mariadb):
    with pytest.raises(OutputError, match="column 'n'"):
        write(mariadb, [{"n": 0.5}, {"n": float("nan")}], "first")
    assert mariadb.tables() == ["_mapmill_commits"]
    write(mariadb, ROWS, "second")
    assert content(mariadb) == [(1,), (2,)]


@pytest.mark.parametrize("table", ["old", "seen"])
def test_a_table_that_cannot_roll_back_is_refused(mariadb, table):
    mariadb.run("CREATE TABLE old (n INTEGER) ENGINE = MyISAM", "CREATE VIEW seen AS SELECT * FROM old")
    with pytest.raises(OutputError, match=r"ALTER TABLE .*old.* ENGINE = InnoDB"):
        write(mariadb, ROWS, table=table, if_exists="APPEND")
    assert mariadb.run("SELECT * FROM old") == []


def test_tables_whose_names_differ_by_case_are_not_confused(mariadb):
    mariadb.run('CREATE TABLE "T" (n TEXT) ENGINE = MyISAM', "CREATE TABLE t (n INTEGER)")
    write(mariadb, ROWS, table="shop.t", if_exists="APPEND")
    assert content(mariadb) == [(1,), (2,)]
