import re
import traceback
from datetime import date, timedelta
from decimal import Decimal

import pytest

from mapmill_common.errors import InputError, MapmillError
from mapmill_worker.connectors.sql.connection import DatabaseUnavailable
from tests.support.harness import free_port
from tests.support.postgres import PASSWORD
from tests.worker.connectors.sql.tables import batches_of_query, by_range, rows, write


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
    endless = batches_of_query(database.url, f"{count} SELECT n, '{'x' * 10_000}' AS t FROM c")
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
        ("DELETE FROM t RETURNING n", "", "readonly|READ ONLY|syntax error"),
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
        "mysql://me:a@127.0.0.1:{port}/{word}?b@127.0.0.1/db",
        "mariadb://me:{word}@127.0.0.1:{port}/db",
        "mysql://me:€{word}@127.0.0.1:{port}/db",
        "mysql://me@127.0.0.1:{port}/db?passwd={word}&connect_timeout={word}",
        "mysql://me:{word}@127.0.0.1:{port}/db?charset={word}",
        "mysql://me:{word}@127.0.0.1:{port}/db?{word}=1",
        "mysql://me:x/{word}@127.0.0.1:{port}/db?ssl_ca=/missing",
    ],
)
def test_a_password_reaches_no_error(url):
    with pytest.raises(MapmillError) as caught:
        rows(url.format(word=PASSWORD, port=free_port()), "SELECT 1")
    assert PASSWORD not in "".join(traceback.format_exception(caught.value)) + repr(caught.value)


@pytest.mark.parametrize("wrong", [(PASSWORD, "not-the-word"), ("tester", "nobody"), (r"/\w+$", "/nowhere")])
def test_a_wrong_login_is_not_tried_again_but_a_server_that_is_away_is(server, wrong):
    with pytest.raises(InputError):
        rows(re.sub(*wrong, server.url), "SELECT 1")
    with pytest.raises(DatabaseUnavailable):
        rows(re.sub(r":\d+/", f":{free_port()}/", server.url), "SELECT 1")


@pytest.mark.parametrize(
    ("column", "items", "matches"),
    [
        ("n", [], 0),
        ("name", [], 0),
        ("day", [], 0),
        ("n", range(2, 2000), 1),
        ("name", ["it's :a %(b)s \\", *map(str, range(2000))], 1),
        ("day", [date(2024, 5, 2) + timedelta(n) for n in range(2000)], 1),
        ("n", [2.0, *range(3, 2000)], 1),
        ("(n, name)", [(n, "x") for n in range(1100)], 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_list_of_any_length_fills_in(database, column, items, matches):
    write(database, [{"n": 1, "name": "it's :a %(b)s \\", "day": date(2024, 5, 1)}], "1")
    write(database, [{"n": 2, "name": "x", "day": date(2024, 5, 2)}], "2", if_exists="APPEND")
    sql = f"SELECT {column} IN :items AS is_in, {column} not in (:items) AS is_out FROM t"
    found = rows(database.url, sql, items=list(items))
    assert [sum(row[name] for row in found) for name in ("is_in", "is_out")] == [matches, 2 - matches]


@pytest.mark.slow
def test_a_list_may_be_longer_than_the_limit_on_parameters(database):
    items = list(range(250_001 if database.is_sqlite else 70_000))
    assert rows(database.url, "SELECT 69999 IN :items AS found", items=items) == [{"found": 1}]


@pytest.mark.slow
@pytest.mark.parametrize("index", ["", ", INDEX (odd)"])
@pytest.mark.parametrize(
    "kind",
    [
        "ENUM('small', 'medium', 'large', 'huge')",
        "ENUM('b', 'C', 'a', 'D')",
        "ENUM('30', '4', '100', '2')",
        "SET('z', 'y', 'x')",
        "BIT(8)",
        "TIME(6)",
        "YEAR",
    ],
)
def test_split_on_a_column_that_sorts_otherwise_than_it_compares(mariadb, kind, index):
    mariadb.run(
        f"CREATE TABLE t (n INTEGER, odd {kind}{index})",
        "INSERT INTO t SELECT seq, seq % 4 + 1 FROM seq_0_to_99",
    )
    found = by_range(mariadb.url, "SELECT * FROM t", split_on="odd")
    assert sorted(row["n"] for some in found for row in some) == list(range(100))
    if "small" in kind:
        assert len(found) > 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "value",
    ["ARRAY[n]", "jsonb_build_object('n', n)", "point(n, n)", "to_jsonb(n)", "n * INTERVAL '13 hours'"],
)
def test_split_on_a_column_whose_values_may_not_serve_as_bounds(postgres, value):
    found = rows(postgres.url, f"SELECT n, {value} AS odd FROM generate_series(0, 99) n", "odd")
    assert sorted(row["n"] for row in found) == list(range(100))


def test_a_query_that_gives_other_rows_each_time_runs_once(database):
    make_numbers(database, range(100))
    chance = "RAND()" if database.is_mariadb else "random()"
    for sql, count in [("SELECT n FROM t LIMIT 50", 50), (f"SELECT {chance} AS n FROM t", 100)]:
        assert list(map(len, by_range(database.url, sql, "n"))) == [count]
    assert len(by_range(database.url, "SELECT n, 'LIMIT 5' AS t FROM t", "n")) == 8


@pytest.mark.slow
def test_mariadbs_own_quoting_hides_a_colon(mariadb):
    assert rows(mariadb.url, r"SELECT 'it\'s :a' AS t, :b AS b # :c", b=1) == [{"t": "it's :a", "b": 1}]


def test_large_values_after_many_small_ones_do_not_make_a_large_batch(sqlite):
    count = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 6000) "
    sql = f"{count} SELECT IIF(n > 5000, ZEROBLOB(20000), NULL) AS b FROM c"
    assert max(batch.values.nbytes for batch in batches_of_query(sqlite.url, sql)) < 3_000_000


@pytest.mark.parametrize("alias", ["AS late", 'AS "late"', "late"])
def test_a_column_that_follows_the_clock_is_read_as_one_range(database, alias):
    make_numbers(database, range(80))
    second = "STRFTIME('%s', 'now')" if database.is_sqlite else "EXTRACT(SECOND FROM NOW())"
    sql = f"SELECT n, (n + {second}) {alias} FROM t WHERE n >= 0 ORDER BY n, late"
    assert list(map(len, by_range(database.url, sql, "late"))) == [80]
    assert list(map(len, by_range(database.url, sql, "n"))) == [10] * 8


@pytest.mark.parametrize(("items", "expected"), [([], (0, 1, 1)), ([1, 2], (1, 0, 1))])
def test_a_list_fills_any_and_all(database, items, expected):
    [row] = rows(database.url, "SELECT 1=ANY(:ns) AS a, 1 <> all (:ns) AS b, 3!=ALL(:ns) AS c", ns=items)
    assert tuple(row.values()) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sql", "limit"),
    [
        ("SELECT GROUP_CONCAT(REPEAT('x', 1000)) FROM seq_1_to_2000", "group_concat_max_len"),
        ("SELECT REPEAT('x', 20000000)", "max_allowed_packet"),
        (
            "WITH RECURSIVE c(n) AS (SELECT 1 UNION SELECT n + 1 FROM c WHERE n < 5000) SELECT n FROM c",
            "max_recursive_iterations",
        ),
    ],
)
def test_a_result_that_mariadb_cuts_short_is_refused(mariadb, sql, limit):
    with pytest.raises(InputError, match=f"short.*raise its {limit}"):
        rows(mariadb.url, sql)
    assert rows(mariadb.url, "SELECT 1 / 0 AS other_warning") == [{"other_warning": None}]


def test_a_statement_that_gives_no_columns_is_refused(sqlite):
    with pytest.raises(InputError, match="gives no columns"):
        rows(sqlite.url, "PRAGMA cache_size = 10")
