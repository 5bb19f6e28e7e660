"""For each type of column, a value that it holds, and one that it would change and so is refused."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from psycopg.types.range import Range

from mapmill_common.errors import OutputError
from tests.worker.connectors.sql.tables import rows, write

MAY = datetime(2024, 5, 1)
COLUMNS = ("kind", "fits", "comes_back", "does_not")


def check(database, kind, fits, comes_back, does_not):
    database.run(f"CREATE TABLE t (odd {kind})")
    write(database, [{"odd": fits}], "1", if_exists="APPEND")
    with pytest.raises(OutputError, match="odd"):
        write(database, [{"odd": fits}, {"odd": does_not}], "2", if_exists="REPLACE")
    assert rows(database.url, "SELECT odd FROM t") == [{"odd": fits if comes_back is ... else comes_back}]


@pytest.mark.parametrize(
    COLUMNS,
    [
        ("DOUBLE", 2**53, ..., 2**53 + 1),
        ("DOUBLE", 0.5, ..., float("nan")),
        ("DOUBLE", "1e23", 1e23, 10**23),
        ("INTEGER", -(2**63), ..., 2**63),
        ("NUMERIC", Decimal("1.10"), 1.1, Decimal("1.00000000000000000001")),
        ("NUMERIC", "1234567890123456789", 1234567890123456789, "12345678901234567890"),
        ("STRING", "a", ..., "007"),
        ("TEXT", 0.1 + 0.2, "0.30000000000000004", "\udcff"),
        ("TEXT", MAY, "2024-05-01 00:00:00", datetime.fromisoformat("0001-01-01T00:00+01:00")),
    ],
)
def test_sqlite(sqlite, kind, fits, comes_back, does_not):
    check(sqlite, kind, fits, comes_back, does_not)


@pytest.mark.slow
@pytest.mark.parametrize(
    COLUMNS,
    [
        ("DOUBLE PRECISION", 2**53, ..., 2**53 + 1),
        ("REAL", 0.1, ..., 0.123456789),
        ("INTEGER", 2.0, ..., 2.5),
        ("NUMERIC(10, 2)", Decimal("1.2300"), ..., Decimal("1.239")),
        ("NUMERIC(10, 2)", 0.1, Decimal("0.1"), 1 / 3),
        ("cents", 0.25, ..., 1 / 3),
        ("NUMERIC(10, 2)[]", [[1, 0.25]], ..., [[1, 1 / 3]]),
        ("NUMERIC(10, 2)[]", "{0.25}", [0.25], "{0.333}"),
        ("REAL[]", (0.1, None), [0.1, None], [1 / 3]),
        ("INTEGER[]", [1, 2], ..., object()),
        ("TEXT[]", [1, 'a\\"', None], ["1", 'a\\"', None], [b"a"]),
        ("JSONB[]", [{"a": 1}], ..., '{"{\\"a\\": 1, \\"a\\": 2}"}'),
        ("MONEY", 0.25, "$0.25", 1 / 3),
        ("MONEY", "-$1,000.5", "-$1,000.50", "$0.333"),
        ("DATE", MAY, MAY.date(), MAY.replace(hour=10)),
        ("DATE", "2024-05-01T00:00", MAY.date(), "2024-05-01 10:30"),
        ("DATE", "May 1, 2024", MAY.date(), "5/1/24 3:00 PM"),
        ("TIME", "3:00 PM", time(15), "2024-05-01 15:00"),
        ("TIMESTAMP(0)", MAY, ..., MAY.replace(microsecond=1)),
        ("TIMESTAMP", MAY, ..., MAY.replace(tzinfo=UTC)),
        ("TIMESTAMP", "2024-05-01T00:00:00", MAY, "2024-05-01T00:00:00+02:00"),
        ("TIMESTAMP", "2024/05/01 00:00", MAY, "2024/05/01 00:00 EST"),
        ("TIMESTAMPTZ", "2024-05-01 02:00+02", MAY.replace(tzinfo=UTC), "2024-05-01 00:00:00.123456789Z"),
        ("TIMESTAMPTZ", "2024-04-30 19:00 EST", MAY.replace(tzinfo=UTC), "2024-05-01 00:00:00.0000001 EST"),
        (
            "TIMESTAMPTZ(0)",
            "2024-05-01 02:00 Europe/Oslo",
            MAY.replace(tzinfo=UTC),
            "2024-05-01 02:00:00.5 Europe/Oslo",
        ),
        ("INTERVAL(0)", timedelta(seconds=-2), ..., timedelta(seconds=1.5)),
        ("INTERVAL(0)", "90 minutes", timedelta(minutes=90), "1.5 seconds"),
        ("INTERVAL", "1 day", timedelta(1), [1]),
        ("INTERVAL", "P1D", timedelta(1), "128"),
        ("INTERVAL", "1.5 ms", timedelta(microseconds=1500), "1.5 microseconds"),
        (
            "DATERANGE",
            "[2024-05-01,2024-05-01]",
            Range(MAY.date(), date(2024, 5, 2)),
            "[2024-05-01 10:00,2024-05-03)",
        ),
        ("price", "(1.5,NOK)", "(1.50,NOK)", "(0.333,NOK)"),
        ("JSONB", '{"b": 1, "a": 0.10}', {"a": 0.1, "b": 1}, '{"a": 1, "a": 2}'),
        ("VARCHAR(3)", "abc", ..., "abc "),
        ("CHAR(3)", "ab", "ab ", "abcd"),
        ("NAME", "a", ..., "a" * 64),
        ("BYTEA", "ab", b"ab", "\\101"),
        ("TEXT", 0.1 + 0.2, "0.30000000000000004", "a\0"),
        ("TEXT", True, "True", b"a"),
    ],
)
def test_postgres(postgres, kind, fits, comes_back, does_not):
    postgres.run("CREATE DOMAIN cents AS NUMERIC(10, 2)", "CREATE TYPE price AS (amount cents, unit TEXT)")
    check(postgres, kind, fits, comes_back, does_not)


@pytest.mark.slow
@pytest.mark.parametrize(
    COLUMNS,
    [
        ("INTEGER", "2", 2, "2.5"),
        ("INTEGER AUTO_INCREMENT PRIMARY KEY", 0, ..., 2**31),
        ("FLOAT", 0.1, ..., 0.1234567),
        ("DOUBLE", 0.1 + 0.2, ..., float("inf")),
        ("DECIMAL(10, 2)", 0.25, ..., 1 / 3),
        ("YEAR", 2024, ..., 24),
        ("DATE", "2024/05/01", MAY.date(), time()),
        ("DATETIME", MAY, ..., datetime(2024, 5, 1, 23, 59, 59, 600_000)),
        ("DATETIME(6)", MAY, ..., MAY.replace(tzinfo=UTC)),
        ("TIMESTAMP NOT NULL", MAY, ..., None),
        ("TIME(6)", timedelta(seconds=-0.5), ..., timedelta(days=40)),
        ("TIME", "9:30", timedelta(hours=9.5), "9:30:00.5"),
        ("VARCHAR(3) CHARSET utf8mb4", "😀bc", ..., "abc "),
        ("VARCHAR(3) CHARSET latin1", "é", ..., "😀"),
        ("CHAR(3)", "a", ..., "a "),
        ("BINARY(2)", b"ab", ..., b"a"),
        ("ENUM('red', 'blue')", "red", ..., "RED"),
        ("ENUM('red', 'blue')", "blue", ..., 1),
    ],
)
def test_mariadb(mariadb, kind, fits, comes_back, does_not):
    check(mariadb, kind, fits, comes_back, does_not)


@pytest.mark.slow
def test_a_new_table_in_mariadb_is_exact(mariadb):
    same = {
        "moment": datetime(2024, 5, 1, 23, 59, 59, 600_000),
        "span": timedelta(days=-2, microseconds=1),
        "cost": Decimal("12345678901234567890123.4500"),
        "large": 2**64,
        "text": "😀" * 70_000,
        "data": b"\xff" * 70_000,
    }
    other = {"clock": time(23, 59, 59, 600_000), "id": UUID(int=1), "tiny": Decimal("1E-40")}
    write(mariadb, [same | other])
    changed = {"clock": timedelta(seconds=86399.6), "id": str(UUID(int=1)), "tiny": "1E-40"}
    assert rows(mariadb.url, "SELECT * FROM t") == [same | changed]
    write(mariadb, [{"cost": Decimal("0.123456")}], "later", if_exists="REPLACE")
    assert mariadb.run("SELECT cost FROM t") == [(Decimal("0.123456"),)]
