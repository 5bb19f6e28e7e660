import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date
from decimal import Decimal

import pytest

from mapmill_common.errors import OutputError, OutputExists
from mapmill_worker.connectors.sql.commit_log import KEPT_SECONDS
from mapmill_worker.connectors.sql.connection import BY_BACKEND, DatabaseUnavailable
from tests.support.databases import Database
from tests.support.postgres import PASSWORD
from tests.worker.connectors.sql.tables import write


def test_a_new_table_has_every_field_with_a_type_that_holds_all_its_values(database):
    write(database, [{"a": 1, "z": None}, {"b": "007", "a": 2.5}])
    assert database.run("SELECT * FROM t ORDER BY a") == [(1.0, None, None), (2.5, None, "007")]


@pytest.mark.parametrize("width", [1, 3, 101, 250])
def test_every_row_of_a_long_batch_is_written_in_order(sqlite, width):
    rows = [tuple(range(n, n + width)) for n in range(450)]
    write(sqlite, [{f"c{at}": value for at, value in enumerate(row)} for row in rows], size=400)
    assert sqlite.run("SELECT * FROM t ORDER BY rowid") == rows


def test_names_are_quoted_and_values_are_bound(database):
    table, column, text = 'T"; DROP TABLE x; --%s', 'a :b %s ?"\\:c', "');\t\\N\n\\.\n%s"
    database.run("CREATE TABLE x (n INTEGER)")
    for job in "12":
        write(database, [{column: text, "select": job}], job, table, "REPLACE", {column: text})
    assert database.tables() == [table, "_mapmill_commits", "x"]
    quoted = ['"{}"'.format(name.replace('"', '""')) for name in (column, table)]
    assert database.run('SELECT {}, "select" FROM {}'.format(*quoted)) == [(text, "2")]


def test_the_three_modes(database):
    database.run("CREATE TABLE t (n INTEGER, note TEXT DEFAULT 'kept')", "INSERT INTO t VALUES (0, 'old')")
    with pytest.raises(OutputExists, match="if_exists="):
        write(database, [{"n": 1}], "1")
    write(database, [{"n": 2}], "2", if_exists="APPEND")
    assert database.run("SELECT * FROM t ORDER BY n") == [(0, "old"), (2, "kept")]
    write(database, [{"n": 3}], "3", if_exists="REPLACE")
    assert database.run("SELECT * FROM t") == [(3, "kept")]
    with pytest.raises(OutputError, match="column 'm' is not in the table 't', which has 'n', 'note'"):
        write(database, [{"m": 4}], "4", if_exists="REPLACE")
    write(database, [], "5", if_exists="REPLACE")
    assert database.run("SELECT * FROM t") == []


def test_where_replaces_only_its_own_rows_and_admits_no_others(database):
    first, second = date(2024, 5, 1), date(2024, 5, 2)
    for job, (day, named, n) in enumerate([(first, first, 1), (second, second, 2), (first, "2024-05-01", 3)]):
        write(database, [{"day": day, "n": n}], str(job), if_exists="REPLACE", where={"day": named})
    for bad in [{"day": first, "n": 4}, {"day": second, "n": 5}], [{"n": 6}], [{"day": None}]:
        with pytest.raises(OutputError, match=r"column 'day' .*where="):
            write(database, bad, "bad", if_exists="REPLACE", where={"day": first})
    assert database.run("SELECT n FROM t ORDER BY n") == [(2,), (3,)]
    write(database, [], "none", if_exists="REPLACE", where={"day": second})
    assert database.run("SELECT n FROM t") == [(3,)]


def test_a_table_made_from_no_rows_takes_the_columns_of_the_first_that_come(database):
    for job in "12":
        write(database, [], job, if_exists="REPLACE", where={"day": 1})
    assert database.run("SELECT * FROM t") == []
    write(database, [{"day": 2, "n": 5}], "3", if_exists="REPLACE", where={"day": 2})
    assert database.run("SELECT * FROM t") == [(2, 5)]


def test_a_write_that_fails_half_way_leaves_nothing_and_can_be_tried_again(database):
    def failing(batches):
        yield batches[0]
        raise InterruptedError

    with pytest.raises(InterruptedError):
        write(database, [{"n": 1}, {"n": 2}], through=failing)
    assert database.tables() == (["_mapmill_commits"] if database.is_mariadb else [])
    write(database, [{"n": 1}, {"n": 2}])
    with pytest.raises(InterruptedError):
        write(database, [{"n": 3}], "other", if_exists="REPLACE", through=failing)
    assert database.run("SELECT n FROM t ORDER BY n") == [(1,), (2,)]


def test_a_refusal_by_the_database_keeps_the_old_rows(database):
    database.run("CREATE TABLE t (n INTEGER PRIMARY KEY)", "INSERT INTO t VALUES (0)")
    with pytest.raises(OutputError, match=r"(?i)unique|duplicate"):
        write(database, [{"n": 1}, {"n": 1}], if_exists="REPLACE")
    assert database.run("SELECT n FROM t") == [(0,)]


@pytest.mark.parametrize("if_exists", ["FAIL", "APPEND", "REPLACE"])
def test_an_attempt_after_the_commit_changes_nothing(database, if_exists):
    write(database, [{"n": 1}], if_exists=if_exists)
    write(database, [{"n": 2}], "later", if_exists="APPEND")
    write(database, [{"n": 1}], if_exists=if_exists)
    assert database.run("SELECT n FROM t ORDER BY n") == [(1,), (2,)]


def test_attempts_that_overlap_write_once(database):
    def attempt(job):
        try:
            write(database, [{"job": job}] * 50, job, if_exists="APPEND")
        except DatabaseUnavailable:
            return None
        return job

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(attempt, "abababab")) >= {"a", "b"}
    assert database.run("SELECT job, COUNT(*) FROM t GROUP BY job ORDER BY job") == [("a", 50), ("b", 50)]


def test_the_first_writers_of_a_database_do_not_get_in_each_others_way(server):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: write(server, [{"n": 1}], name, name), "abcdef"))
    assert server.tables() == ["_mapmill_commits", *"abcdef"]


def test_a_frozen_attempt_does_not_hold_up_the_next(server):
    frozen, woken = threading.Event(), threading.Event()

    def freezing(batches):
        yield batches[0]
        frozen.set()
        woken.wait()
        yield batches[1]

    with ThreadPoolExecutor(1) as pool:
        late = pool.submit(write, server, [{"n": 1}, {"n": 2}], through=freezing)
        try:
            assert frozen.wait(60)
            write(server, [{"n": 1}, {"n": 2}])
        finally:
            woken.set()
        assert isinstance(late.exception(), DatabaseUnavailable)
    assert server.run("SELECT n FROM t ORDER BY n") == [(1,), (2,)]


def test_old_records_of_commits_are_removed(database):
    write(database, [{"n": 1}], "old")
    database.run(f"UPDATE _mapmill_commits SET committed_at = committed_at - {KEPT_SECONDS + 1}")
    write(database, [{"n": 1}], "new", if_exists="APPEND")
    assert database.run("SELECT job_id FROM _mapmill_commits") == [("new",)]


def test_mixed_kinds_cannot_make_a_column(database):
    with pytest.raises(OutputError, match="column 'a' mixes int and str"):
        write(database, [{"a": 1}, {"a": "x"}])


@pytest.mark.slow
def test_a_table_can_be_in_a_schema_and_long_names_are_refused(postgres):
    postgres.run("CREATE SCHEMA sales")
    write(postgres, [{"n": 1}], table="sales.days")
    assert postgres.run("SELECT * FROM sales.days") == [(1,)]
    assert postgres.tables() == []
    with pytest.raises(OutputError, match="over 63 bytes"):
        write(postgres, [{"n" * 64: 1}])


@contextmanager
def role(server, *grants):
    """The database as it is for a user who has only these rights."""
    name = "clerk@'127.0.0.1'" if server.is_mariadb else "clerk"
    server.run(f"CREATE USER {name} {'IDENTIFIED BY' if server.is_mariadb else 'PASSWORD'} '{PASSWORD}'")
    try:
        server.run(*(f"GRANT {grant} TO {name}" for grant in grants))
        yield Database(server.url.replace("tester", "clerk"))
    finally:
        server.run(*([] if server.is_mariadb else ["DROP OWNED BY clerk"]), f"DROP USER {name}")


def test_a_role_needs_only_the_documented_rights(server):
    write(server, [{"n": 1}], table="first")
    server.run("CREATE TABLE t (cost NUMERIC(5, 2))", "INSERT INTO t VALUES (1)")
    grants = [f"SELECT, INSERT, DELETE ON {table}" for table in ("t", "_mapmill_commits")]
    grants.append("CREATE TEMPORARY TABLES ON shop.*" if server.is_mariadb else "USAGE ON SCHEMA public")
    with role(server, *grants) as clerk:
        write(clerk, [{"cost": 2.5}], if_exists="REPLACE")
    assert server.run("SELECT * FROM t") == [(Decimal("2.50"),)]


def test_a_view_takes_rows_and_rounds_none(server):
    server.run("CREATE TABLE under (n INTEGER, cost NUMERIC(5, 2))", "CREATE VIEW t AS SELECT * FROM under")
    write(server, [{"n": n, "cost": 0.5} for n in range(600)], "1", if_exists="APPEND", size=600)
    write(server, [{"n": 7, "cost": None}], "2", if_exists="REPLACE", where={"n": 7})
    with pytest.raises(OutputError, match="column 'cost'"):
        write(server, [{"cost": 1 / 3}], "3", if_exists="REPLACE")
    assert server.run("SELECT COUNT(*), COUNT(cost), SUM(cost) FROM under") == [(600, 599, Decimal("299.5"))]


@pytest.mark.slow
def test_row_level_security_is_obeyed(postgres):
    write(postgres, [{"n": 1}], table="first")
    postgres.run(
        "CREATE TABLE t (id INTEGER GENERATED ALWAYS AS IDENTITY, owner TEXT, data BYTEA, tags TEXT[])",
        "INSERT INTO t (owner) VALUES ('boss'), ('clerk')",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY own ON t USING (owner = current_user)",
    )
    with role(postgres, "USAGE ON SCHEMA public", "ALL ON t, _mapmill_commits") as clerk:
        write(clerk, [{"id": 9, "owner": "clerk", "data": b"\0", "tags": ["%s"]}], if_exists="REPLACE")
        with pytest.raises(OutputError, match="row-level security"):
            write(clerk, [{"id": 10, "owner": "boss"}], "other", if_exists="REPLACE")
    assert postgres.run("SELECT * FROM t ORDER BY id") == [
        (1, "boss", None, None),
        (9, "clerk", b"\0", ["%s"]),
    ]


@pytest.mark.slow
def test_a_row_may_refer_to_one_in_a_later_batch(postgres):
    postgres.run("CREATE TABLE t (id INTEGER PRIMARY KEY, boss INTEGER REFERENCES t, pay NUMERIC(5, 2))")
    write(postgres, [{"id": 1, "boss": 2, "pay": 1.5}, {"id": 2, "pay": 2.5}], if_exists="APPEND")
    assert postgres.run("SELECT id, boss FROM t ORDER BY id") == [(1, 2), (2, None)]


@pytest.mark.parametrize(("kind", "value"), [("FLOAT(24)", 0.1), ("NUMERIC(5, 2)", 0.1), ("TEXT", 0)])
def test_where_finds_the_rows_that_it_wrote_and_no_others(database, kind, value):
    database.run(f"CREATE TABLE t (odd {kind}, job TEXT)")
    write(database, [{"odd": "x" if kind == "TEXT" else 5, "job": "0"}], "0", if_exists="APPEND")
    for job in "12":
        write(database, [{"odd": value, "job": job}], job, if_exists="REPLACE", where={"odd": value})
    assert database.run("SELECT job FROM t ORDER BY job") == [("0",), ("2",)]


def test_a_new_table_tells_text_apart_as_python_does(database):
    for name in "a", "A", "a ", "á":
        write(database, [{"name": name}], name, if_exists="REPLACE", where={"name": name})
    assert sorted(database.run("SELECT * FROM t")) == [("A",), ("a",), ("a ",), ("á",)]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("INTEGER CHECK (odd > 0)", -1),
        ("INTEGER NOT NULL", None),
        ("INTEGER CHECK (odd < 9)", "many"),
        ("DATE CHECK (odd < '3000-01-01')", "some day"),
        ("INTEGER, FOREIGN KEY (odd) REFERENCES t (id), CHECK (odd = id)", 2),
    ],
)
def test_a_fault_that_will_recur_is_not_tried_again(database, kind, value):
    database.run(f"CREATE TABLE t (id INTEGER PRIMARY KEY, odd {kind})")
    with pytest.raises(OutputError):
        write(database, [{"id": 1, "odd": value}], if_exists="APPEND")


@pytest.mark.slow
def test_a_row_that_is_too_large_is_not_tried_again(postgres, mariadb):
    postgres.run("CREATE TABLE t (odd TEXT PRIMARY KEY)")
    with pytest.raises(OutputError, match="index row"):
        write(postgres, [{"odd": random.Random(0).randbytes(9000).hex()}], if_exists="APPEND")
    with pytest.raises(OutputError, match="max_allowed_packet"):
        write(mariadb, [{"odd": "x" * 40_000_000}])


@pytest.mark.slow
def test_a_database_of_another_kind_is_checked_with_standard_sql(postgres, monkeypatch):
    monkeypatch.delitem(BY_BACKEND, "postgresql")
    postgres.run("CREATE TABLE t (name TEXT, cost NUMERIC(5, 2))")
    write(postgres, [{"name": "a", "cost": n / 4} for n in range(300)], "1", if_exists="APPEND", size=300)
    with pytest.raises(OutputError, match="column 'cost'"):
        write(postgres, [{"cost": 1 / 3}], "2", if_exists="APPEND")
    assert postgres.run("SELECT COUNT(*), MAX(cost) FROM t") == [(300, Decimal("74.75"))]
