import traceback
from datetime import date
from decimal import Decimal

import pytest

from mapmill_common.errors import InputError, MapmillError
from mapmill_common.proto.formats_pb2 import SqlQuery
from mapmill_common.records.columns import encode, to_python
from mapmill_common.scalars import to_message
from mapmill_worker.formats.sql import query_ranges, query_rows
from tests.harness import free_port
from tests.postgres import PASSWORD


def by_range(url, sql, split_on="", **params):
    values = {name: to_message(value, name) for name, value in params.items()}
    query = SqlQuery(url=url, query=sql, split_on=split_on, params=values)
    [ranges] = query_ranges(query)
    ranges.values = encode(ranges.values)
    return [
        [row for batch in query_rows(query, [ranges.cut(at, at + 1)]) for row in to_python(batch.values)]
        for at in range(len(ranges))
    ]


def rows(*arguments, **params):
    return [row for some in by_range(*arguments, **params) for row in some]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("BIGINT", ["NULL", 1, 2**53 + 1, 2**53 + 3]),
        ("BIGINT", []),
        ("BIGINT", ["NULL", "NULL"]),
        ("BIGINT", [7] * 30 + [0, "NULL"]),
        ("REAL", [n / 10 for n in range(-20, 20)] + ["'NaN'", "'Infinity'"]),
        ("NUMERIC", [f"1.00000000000000000000{n}" for n in range(10)]),
        ("TEXT", ["''", "'a'", "'B'", "'é'", "'10'", "'9'", "NULL"]),
        ("DATE", [f"'2024-05-{day:02}'" for day in range(1, 30)]),
        ("UUID", [f"'{n:08x}-0000-0000-0000-000000000000'" for n in range(20)]),
    ],
)
def test_split_on_gives_exactly_the_rows_of_the_whole_query(database, kind, values):
    inserts = [f"INSERT INTO t VALUES ({n}, {value})" for n, value in enumerate(values)]
    database.run(f'CREATE TABLE t (n INTEGER, "i"":d %" {kind})', *inserts)
    found = rows(database.url, "SELECT * FROM t; -- all of it", split_on='i":d %')
    assert sorted(row["n"] for row in found) == list(range(len(values)))


def make_numbers(database, numbers):
    database.run(
        "CREATE TABLE t (n BIGINT)", f"INSERT INTO t VALUES {', '.join(map('({})'.format, numbers))}"
    )


@pytest.mark.parametrize("numbers", [[n**9 for n in range(80)], range(-40, 40), range(2**63 - 80, 2**63)])
def test_ranges_are_even_however_the_values_are_spread(database, numbers):
    make_numbers(database, numbers)
    assert list(map(len, by_range(database.url, "SELECT n FROM t", split_on="n"))) == [10] * 8


@pytest.mark.parametrize("count", [1, 63, 64, 65, 576, 577])
def test_no_row_is_lost_between_two_fetches(database, count):
    make_numbers(database, range(count))
    assert rows(database.url, "SELECT n FROM t ORDER BY n") == [{"n": n} for n in range(count)]


def test_parameters_are_bound_and_other_colons_are_left_alone(database):
    database.run("CREATE TABLE t (n INTEGER, day DATE, name TEXT)")
    database.run(
        "INSERT INTO t VALUES (1, '2024-05-01', 'a :b%'), (2, '2024-05-02', 'x'), (3, '2024-05-01', '''')"
    )
    sql = "SELECT n FROM t WHERE day = :day AND n IN :ns AND name IN ('a :b%', :name) /* :no */ ORDER BY n"
    params = {"day": date(2024, 5, 1), "ns": [1, 2, 3], "name": "'", "unused": Decimal(1)}
    assert rows(database.url, sql, **params) == rows(database.url, sql, "n", **params) == [{"n": 1}, {"n": 3}]
    assert rows(database.url, "SELECT n FROM t WHERE name = :name", name="x' OR '1'='1") == []


@pytest.mark.slow
def test_a_parameter_can_be_cast(postgres):
    found = rows(postgres.url, "SELECT :day::date AS d, $$ :x $$::text AS t", day="2024-05-01")
    assert found == [{"d": date(2024, 5, 1), "t": " :x "}]


def test_rows_are_streamed_in_small_batches(database):
    count = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) "
    query = SqlQuery(url=database.url, query=f"{count} SELECT n, '{'x' * 10_000}' AS t FROM c")
    endless = query_rows(query, query_ranges(query))
    sizes = [len(next(endless)) for _ in range(5)]
    endless.close()
    assert 0 < min(sizes) <= max(sizes) < 200


@pytest.mark.parametrize(
    ("sql", "split_on", "problem"),
    [
        ("SELECT * FROM nowhere", "", "nowhere"),
        ("SELECT n FROM t", "typo", "typo"),
        ("SELECT n, n FROM t", "", "2 columns named 'n'"),
        ("SELECT :day", "", "params= has no 'day'"),
        ("DELETE FROM t RETURNING n", "", "readonly|syntax error"),
    ],
)
def test_a_bad_query_names_its_fault_and_changes_nothing(database, sql, split_on, problem):
    database.run("CREATE TABLE t (n INTEGER)", "INSERT INTO t VALUES (1)")
    with pytest.raises(InputError, match=problem):
        rows(database.url, sql, split_on)
    assert database.run("SELECT * FROM t") == [(1,)]


def test_reading_does_not_make_a_sqlite_file(tmp_path):
    with pytest.raises(InputError, match=r"no SQLite database at .*typo\.db"):
        rows(f"sqlite:///{tmp_path}/typo.db", "SELECT 1")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{word}@127.0.0.1:{port}/db",
        "postgresql://me@127.0.0.1:{port}/db?password={word}",
        "postgresql://me:{word}@127.0.0.1:{port}/db?sslmode={word}",
        "postgresql://me:{word}/db",
        "postgresql://me:a@{word}@127.0.0.1:{port}/db",
        "postgresql+nodriver://me:{word}@127.0.0.1:{port}/db",
        "me:{word}@127.0.0.1",
    ],
)
def test_a_password_reaches_no_error(url):
    with pytest.raises(MapmillError) as caught:
        rows(url.format(word=PASSWORD, port=free_port()), "SELECT 1")
    assert PASSWORD not in "".join(traceback.format_exception(caught.value)) + repr(caught.value)
