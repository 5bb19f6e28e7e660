"""Any value that `write_sql` accepts, into a column of any type, reads back equal.

For a longer search, set SQL_SEED, and SQL_VALUES for the number of values that each type is given.
"""

import json
import os
import random
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import pytest

from mapmill_common.errors import OutputError
from mapmill_worker.connectors.sql import sink
from mapmill_worker.connectors.sql.connection import transaction
from tests.worker.connectors.sql.tables import rows, write

SEED, VALUES = os.environ.get("SQL_SEED", "0"), int(os.environ.get("SQL_VALUES", 20))


def digits(chance, most):
    return "".join(chance.choices("0123456789", k=chance.randint(1, most)))


def number(chance):
    sign = chance.choice([1, 1, -1])
    return chance.choice(
        [
            sign * chance.randrange(100),
            sign * chance.randrange(100) / chance.choice([1, 4, 10, 3]),
            sign * (2 ** chance.choice([7, 15, 24, 31, 53, 63, 64, 80]) + chance.randint(-1, 1)),
            sign * chance.random() * 10.0 ** chance.randint(-320, 307),
            Decimal(f"{sign * chance.randrange(1000)}.{digits(chance, chance.choice([2, 4, 25]))}"),
            int(digits(chance, 30)),
            chance.choice([True, False, -0.0, float("nan"), float("inf"), Decimal("NaN"), Decimal("1E+3")]),
        ]
    )


def moment(chance):
    year = chance.choice([1, 999, 1969, 2024, 2024, 2024, 2039, 9999])
    day = datetime(year, *chance.choice([(1, 1), (2, 28), (12, 31)]))
    clock = chance.choice([0, 0, 37_800, 86_399])
    value = day + timedelta(seconds=clock, microseconds=chance.choice([0, 0, 0, 600_000, 123_000, 999_999]))
    zoned = value.replace(tzinfo=chance.choice([UTC, timezone(timedelta(hours=-5, minutes=-30))]))
    return chance.choice([value, value, value.date(), zoned, value.time(), zoned.timetz()])


def duration(chance):
    span = timedelta(
        chance.choice([0, 0, 1, 40]), chance.choice([0, 60, 3723]), chance.choice([0, 500_000, 1])
    )
    return span * chance.choice([1, -1])


def text(chance):
    letters = "".join(chance.choices("aB é😀'\"\\\t\n%:{,", k=chance.randint(0, 7)))
    return chance.choice([letters, chance.choice(["red", "RED", "red ", "", "ab", "abcde  ", "a\0", "NULL"])])


def binary(chance):
    return chance.choice([chance.randbytes(chance.randint(0, 5)), b"12", b"abcd", b"abcd  "])


def uuid(chance):
    return UUID(int=chance.getrandbits(128), version=4)


def nested(chance):
    return {"a": chance.choice([1, 0.1, "é", None, 2**70]), "b": [True]}


def several(make):
    return lambda chance: [make(chance)] * chance.randint(0, 1) + [None] * chance.randint(0, 1)


MAKERS = [number, moment, duration, text, binary, uuid, nested, several(number), several(text)]
COMMON = {
    number: "SMALLINT; INTEGER; BIGINT; REAL; FLOAT; DOUBLE PRECISION; NUMERIC; NUMERIC(10, 2)",
    moment: "DATE; TIME; TIMESTAMP",
    text: "TEXT; VARCHAR(5); CHAR(5)",
    nested: "JSON",
}
TYPES = {
    "SQLite": {number: "BOOLEAN; ; STRING", moment: "DATETIME", binary: "BLOB", uuid: "UUID"},
    "PostgreSQL": {
        number: "DECIMAL(30, 5); NUMERIC(5, -1); MONEY; cents; small_cents; OID",
        moment: "TIME(0); TIMETZ; TIMESTAMP(3); TIMESTAMPTZ; TIMESTAMPTZ(0); day",
        duration: "INTERVAL; INTERVAL(0); INTERVAL DAY; INTERVAL HOUR TO MINUTE",
        text: 'NAME; "char"; colour',
        binary: "BYTEA",
        uuid: "UUID",
        nested: "JSONB",
        several(number): "INTEGER[]; REAL[]; NUMERIC(10, 2)[]; cents[]",
        several(moment): "DATE[]; TIMESTAMP(0)[]",
        several(text): "TEXT[]; VARCHAR(2)[]",
    },
    "MariaDB": {
        number: "TINYINT; INT UNSIGNED; FLOAT(7, 2); DOUBLE(10, 3); DECIMAL(65, 30); BIT(8); YEAR",
        moment: "DATETIME; DATETIME(3); DATETIME(6); TIMESTAMP(6) NULL",
        duration: "TIME(1); TIME(6)",
        text: "TINYTEXT; VARCHAR(5) CHARSET utf8mb4; TEXT CHARSET utf8mb3; ENUM('red', 'ab'); SET('ab')",
        binary: "BLOB; BINARY(4); VARBINARY(4)",
        uuid: "UUID",
    },
}
POSTGRES_TYPES = [
    "CREATE DOMAIN cents AS NUMERIC(10, 2)",
    "CREATE DOMAIN small_cents AS cents CHECK (VALUE < 1000)",
    "CREATE DOMAIN day AS DATE",
    "CREATE TYPE colour AS ENUM ('red', 'ab')",
]


def meanings(value):
    """What a value stands for, in forms that can be compared across types. Text stands for what it spells."""
    if isinstance(value, bytes):
        found = {value} | meanings(value.decode(errors="replace"))
        return found | {int.from_bytes(value)} if len(value) == 1 else found
    if isinstance(value, str):
        return {value}.union(*map(meanings, readings(value)))
    if isinstance(value, int | float | Decimal):
        if not Decimal(value).is_finite():
            return {str(float(value))}
        # A float stands for its shortest spelling too.
        return {Fraction(value), Fraction(repr(value) if isinstance(value, float) else value)}
    if isinstance(value, datetime):
        return {(value.replace(tzinfo=None) - datetime.min - (value.utcoffset() or timedelta()), "moment")}
    if isinstance(value, date):
        return meanings(datetime.combine(value, time()))
    if isinstance(value, time):
        return {datetime.combine(date.min, value.replace(tzinfo=None)) - datetime.min}
    return {json.dumps(value, sort_keys=True) if isinstance(value, dict) else value}


def readings(spelling):
    def number_or_money(text):
        return Decimal(text.replace("$", "").replace(",", ""))

    def truth(text):
        return {"True": True, "False": False}[text]

    def seconds(text):
        return timedelta(
            microseconds=int(
                Decimal(text.replace("PT", "").removesuffix("S") if "PT" in text else "x") * 10**6
            )
        )

    def fields(text):
        return dict(json.loads(text).items())

    for read in number_or_money, truth, seconds, fields, datetime.fromisoformat, time.fromisoformat, UUID:
        try:
            yield read(spelling)
        except (ValueError, ArithmeticError, KeyError, AttributeError):
            continue


def offset(value):
    if isinstance(value, str):
        return next(filter(None, map(offset, readings(value))), None) if ":" in value else None
    return value.utcoffset() or None if isinstance(value, datetime | time) else None


def is_equal(written, read, kind):
    if written is None or read is None:
        return written is read
    if isinstance(written, list):
        if isinstance(read, str | bytes) and kind == "cents[]":  # The driver does not know this type.
            read = [None if item == "NULL" else item for item in read[1:-1].split(",") if item]
        read = json.loads(read) if isinstance(read, str | bytes) else read
        return len(written) == len(read) and all(map(is_equal, written, read, [kind] * len(read)))
    if kind == "CHAR(5)" and isinstance(read, str) and read != written:
        read = read.rstrip(" ")  # PostgreSQL pads it.
    if kind == "BIT(8)" and isinstance(written, bytes):
        return written == read
    if isinstance(written, str) and isinstance(read, str) and kind not in ("MONEY", "UUID"):
        return written == read
    if isinstance(read, time | timedelta) and offset(written) != offset(read):
        return False
    if kind.startswith("JSON") and isinstance(written, str | Decimal) and not isinstance(read, str):
        # Text is taken for JSON, whose numbers the driver reads as floats.
        return json.dumps(json.loads(str(written), parse_int=float)) == json.dumps(
            json.loads(json.dumps(read), parse_int=float)
        )
    return bool(meanings(written) & meanings(read))


@pytest.fixture
def one_connection(database, monkeypatch):
    """Connecting anew for each value would take most of the time."""
    with transaction(database.url, writing=True) as shared:
        shared.connection.rollback()
        if database.is_sqlite:
            shared.run("PRAGMA synchronous = OFF")
        # Looking for a placeholder table's mark would take much of the remaining time.
        monkeypatch.setattr(type(shared), "is_placeholder", lambda self, table: False)

        @contextmanager
        def reused(url, writing):
            shared.begin(writing)
            try:
                yield type(shared)(shared.connection)
                shared.connection.commit()
            except Exception as error:
                shared.connection.rollback()
                # As in `transaction`, only a permanent error of the driver's counts as a refusal.
                cause = getattr(error, "orig", error)
                if isinstance(
                    cause, shared.connection.dialect.loaded_dbapi.Error
                ) and not shared.is_transient(cause):
                    raise OutputError(cause) from None
                raise

        monkeypatch.setattr(sink, "transaction", reused)
        yield


def test_a_value_that_is_accepted_reads_back_equal(database, one_connection):
    if database.name == "PostgreSQL":
        database.run(*POSTGRES_TYPES)
    groups = [*COMMON.items(), *TYPES[database.name].items()]
    kinds = [(kind.strip(), suits) for suits, names in groups for kind in names.split(";")]
    database.run(f"CREATE TABLE t (n INTEGER, {', '.join(f'c{at} {k}' for at, (k, _) in enumerate(kinds))})")
    chance = random.Random(SEED)
    accepted, tried = {}, 0
    for at, (kind, suits) in enumerate(kinds):
        for _ in range(VALUES):
            value = chance.choice([suits, suits, chance.choice(MAKERS)])(chance)
            if chance.random() < 0.25 and not isinstance(value, list | dict | bytes | timedelta):
                value = str(value)
            tried += 1
            try:
                write(database, [{"n": tried, f"c{at}": value}], str(tried), if_exists="APPEND")
            except OutputError:
                continue
            accepted[tried] = kind, f"c{at}", value
    stored = {row["n"]: row for row in rows(database.url, "SELECT * FROM t")}
    assert stored.keys() == accepted.keys()
    found = [(kind, value, stored[n][column]) for n, (kind, column, value) in accepted.items()]
    changed = [(kind, value, read) for kind, value, read in found if not is_equal(value, read, kind)]
    assert not changed, "\n".join(map(repr, changed))
    # Refusing everything would pass the test above.
    assert len(accepted) > tried / 4
    assert len({column for _, column, _ in accepted.values()}) > 0.9 * len(kinds)
