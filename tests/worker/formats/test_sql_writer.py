import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from mapmill_common.errors import OutputError, OutputExists
from mapmill_common.proto.formats_pb2 import SqlTable
from mapmill_common.scalars import to_message
from mapmill_worker.formats import sql_commits
from mapmill_worker.formats.sql import write_table
from mapmill_worker.formats.sql_connection import DatabaseAway
from tests.worker.formats.files import batches_of, summaries_of


def write(database, rows, job="job", table="t", if_exists="FAIL", where=None, through=iter, size=1):
    conditions = {name: to_message(value, name) for name, value in (where or {}).items()}
    target = SqlTable(url=database.url, table=table, omit_keys=True, if_exists=if_exists, where=conditions)
    batches = batches_of([(None, row) for row in rows], size=size)
    write_table(through(batches), target, summaries_of(batches, target), job)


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
    assert database.tables() == []
    write(database, [{"n": 1}, {"n": 2}])
    with pytest.raises(InterruptedError):
        write(database, [{"n": 3}], "other", if_exists="REPLACE", through=failing)
    assert database.run("SELECT n FROM t ORDER BY n") == [(1,), (2,)]


def test_a_refusal_by_the_database_keeps_the_old_rows(database):
    database.run("CREATE TABLE t (n INTEGER PRIMARY KEY)", "INSERT INTO t VALUES (0)")
    with pytest.raises(OutputError, match=r"(?i)unique"):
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
        except DatabaseAway:
            return None
        return job

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(attempt, "abababab")) >= {"a", "b"}
    assert database.run("SELECT job, COUNT(*) FROM t GROUP BY job ORDER BY job") == [("a", 50), ("b", 50)]


@pytest.mark.slow
def test_a_frozen_attempt_does_not_hold_up_the_next(postgres):
    frozen, woken = threading.Event(), threading.Event()

    def freezing(batches):
        yield batches[0]
        frozen.set()
        woken.wait()
        yield batches[1]

    with ThreadPoolExecutor(1) as pool:
        late = pool.submit(write, postgres, [{"n": 1}, {"n": 2}], through=freezing)
        try:
            assert frozen.wait(60)
            write(postgres, [{"n": 1}, {"n": 2}])
        finally:
            woken.set()
        assert isinstance(late.exception(), DatabaseAway)
    assert postgres.run("SELECT n FROM t ORDER BY n") == [(1,), (2,)]


def test_old_notes_of_commits_are_removed(database):
    write(database, [{"n": 1}], "old")
    database.run(f"UPDATE _mapmill_commits SET committed_at = committed_at - {sql_commits.KEPT_SECONDS + 1}")
    write(database, [{"n": 1}], "new", if_exists="APPEND")
    assert database.run("SELECT job_id FROM _mapmill_commits") == [("new",)]


@pytest.mark.parametrize(
    ("kind", "fits", "does_not"),
    [
        ("DOUBLE", 2**53, 2**53 + 1),
        ("DOUBLE", 0.5, float("nan")),
        ("INTEGER", -(2**63), 2**63),
        ("NUMERIC", Decimal("1.10"), Decimal("1.00000000000000000001")),
        ("TEXT", 0.1 + 0.2, "\udcff"),
    ],
)
def test_sqlite_never_rounds(sqlite, kind, fits, does_not):
    check_exact(sqlite, kind, fits, does_not)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "fits", "does_not"),
    [
        ("DOUBLE PRECISION", 2**53, 2**53 + 1),
        ("REAL", 0.1, 0.123456789),
        ("INTEGER", 2.0, 2.5),
        ("NUMERIC(10, 2)", Decimal("1.2300"), Decimal("1.239")),
        ("NUMERIC(10, 2)", 0.1, 1 / 3),
        ("DATE", date(2024, 5, 1), datetime(2024, 5, 1, 10)),
        ("TIMESTAMP(0)", datetime(2024, 5, 1, 10), datetime(2024, 5, 1, 10, microsecond=1)),
        ("TIMESTAMP", datetime(2024, 5, 1), datetime(2024, 5, 1, tzinfo=UTC)),
        ("TEXT", 0.1 + 0.2, "a\0"),
        ("TEXT", True, b"a"),
        ("INTEGER[]", [1, 2], object()),
    ],
)
def test_postgres_never_rounds(postgres, kind, fits, does_not):
    check_exact(postgres, kind, fits, does_not)


def check_exact(database, kind, fits, does_not):
    database.run(f"CREATE TABLE t (odd {kind})")
    write(database, [{"odd": fits}, {"odd": None}], "1", if_exists="APPEND")
    with pytest.raises(OutputError, match="column 'odd'"):
        write(database, [{"odd": does_not}], "2", if_exists="APPEND")
    [(stored,)] = database.run("SELECT odd FROM t WHERE odd IS NOT NULL")
    assert stored == fits or str(stored) == str(fits) or Decimal(str(stored)) == Decimal(str(fits))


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
