"""Values that a driver cannot load exactly, and how many rows it loads at once."""

from contextlib import closing
from datetime import timedelta
from itertools import islice

import pytest

from mapmill_common.errors import InputError, OutputError
from mapmill_worker.connectors.sql.connection import DatabaseUnavailable
from tests.worker.connectors.sql.tables import batches_of_query, rows, write
from tests.worker.formats.files import with_peak_bytes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("INTERVAL", "1 mon", "months"),
        ("INTERVAL", "-2 years", "years"),
        ("INTERVAL[]", '{"1 day","1 mon"}', "months"),
        ("DATE", "infinity", "infinity"),
        ("DATE", "0044-03-15 BC", "BC"),
        ("DATE[]", "{-infinity}", "infinity"),
        ("TIMESTAMP", "10000-01-01 00:00:00", "10000"),
        ("TIMESTAMPTZ", "infinity", "infinity"),
        ("TIME", "24:00:00", "24:00"),
        ("DATERANGE", "[2024-05-01,infinity)", "infinity"),
        ("DATEMULTIRANGE", "{[2024-05-01,infinity)}", "infinity"),
    ],
)
def test_postgres_neither_reads_nor_writes_a_value_with_no_equal_in_python(postgres, kind, text, cause):
    postgres.run(f"CREATE TABLE t (n INTEGER, odd {kind})")
    with pytest.raises(OutputError, match=f"odd.*{cause}"):
        write(postgres, [{"odd": text}], if_exists="APPEND")
    postgres.run("INSERT INTO t SELECT generate_series(1, 200)", f"INSERT INTO t VALUES (201, '{text}')")
    for sql, split_on in [("t", ""), ("t WHERE n > 200", ""), ("t", "n"), ("t", "odd")]:
        with pytest.raises(InputError, match=f"column 'odd'.*{cause}.*cast it to text"):
            rows(postgres.url, f"SELECT * FROM {sql}", split_on)
    assert rows(postgres.url, "SELECT odd::text FROM t WHERE n > 200") == [{"odd": text}]


@pytest.mark.slow
def test_an_interval_of_days_is_exact(postgres):
    found = rows(postgres.url, "SELECT INTERVAL '-400 days 25:00:00.000001' AS span")
    assert found == [{"span": timedelta(days=-400, hours=25, microseconds=1)}]


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "style"), [("DateStyle", "German"), ("IntervalStyle", "iso_8601")])
def test_a_style_of_times_that_the_driver_cannot_read_is_named(postgres, setting, style):
    sql = "SELECT INTERVAL '2 days' AS span, TIMESTAMPTZ '2024-05-01 10:00Z' AS moment"
    with pytest.raises(InputError, match=f"{setting} '{style}"):
        rows(f"{postgres.url}?options=-c{setting}%3D{style}", sql)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "text"),
    [("DATE", "0000-00-00"), ("DATE", "2024-05-00"), ("DATETIME", "0000-00-00 00:00:00")],
)
def test_mariadb_neither_reads_nor_writes_a_zero_date(mariadb, kind, text):
    mariadb.run(f"CREATE TABLE t (odd {kind})")
    with pytest.raises(OutputError, match=f"odd.*{text}"):
        write(mariadb, [{"odd": text}], if_exists="APPEND")
    mariadb.run(f"INSERT INTO t VALUES ('2024-05-01'), (NULL), ('{text}')")
    with pytest.raises(InputError, match=f"column 'odd'.*{text}"):
        rows(mariadb.url, "SELECT * FROM t")
    assert rows(mariadb.url, "SELECT CAST(odd AS CHAR) AS odd FROM t")[-1] == {"odd": text}


@pytest.mark.parametrize("every", [1, 2])
def test_large_values_after_many_small_ones_are_not_loaded_all_at_once(database, every):
    database.run("CREATE TABLE t (n INTEGER)", f"INSERT INTO t VALUES ({'), ('.join(map(str, range(7000)))})")
    large = "HEX(ZEROBLOB(10000))" if database.is_sqlite else "REPEAT('x', 20000)"
    sql = f"SELECT CASE WHEN n >= 5000 AND n % {every} = 0 THEN {large} END AS odd FROM t ORDER BY n"
    rows(database.url, "SELECT 1")  # The driver's imports do not count.
    count, peak = with_peak_bytes(lambda: sum(map(len, batches_of_query(database.url, sql))))
    assert count == 7000 and peak < 10_000_000


@pytest.mark.slow
def test_no_statement_is_left_running_while_functions_work_on_a_batch(postgres):
    sql = "SELECT REPEAT('x', 900 - n / 10) FROM generate_series(1, 9000) n"
    with closing(batches_of_query(postgres.url, sql)) as batches:
        next(batches)
        for batch in islice(batches, 3):
            [(last,)] = postgres.run("SELECT query FROM pg_stat_activity WHERE query LIKE 'FETCH%'")
            assert last.startswith(f"FETCH FORWARD {len(batch)} ")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "error"),
    [("1 / (n - n)", InputError), ("pg_terminate_backend(pg_backend_pid())::int", DatabaseUnavailable)],
)
def test_a_fault_in_the_middle_of_a_result_is_not_taken_for_its_end(postgres, fault, error):
    with pytest.raises(error):
        rows(postgres.url, f"SELECT CASE n WHEN 300 THEN {fault} END FROM generate_series(1, 900) n")
