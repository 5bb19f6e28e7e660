"""The table of what comes back from each format, as docs/api.md gives it, and the SQL in docs/formats.md."""

import datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest

import mapmill as mm

DOCS = Path(__file__).parents[2] / "docs"
SECTION = (DOCS / "api.md").read_text().split("### What comes back")[1].split("\n## ")[0]
HEADER, _, *ROWS = [
    [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in SECTION.splitlines() if "|" in line
]
NAMES = {**vars(datetime), "Decimal": Decimal, "UUID": UUID}
FILES = {"CSV": "csv", "JSON lines": "jsonl", "Parquet": "parquet"}


def spelling(value):
    """It tells 1 from True, and NaN from anything else, but not one name of UTC from another."""
    zoned = isinstance(value, datetime.datetime) and value.tzinfo
    return repr(value.astimezone(datetime.UTC) if zoned else value)


def check(column, round_trip):
    assert len(ROWS) > 15
    for number, row in enumerate(ROWS):
        value, expected = eval(row[0], NAMES), row[HEADER.index(column)]
        if expected == "error":
            with pytest.raises(mm.JobFailed, match="column 'v"):
                round_trip(value, f"t{number}")
        else:
            wanted = value if expected == "same" else eval(expected, NAMES)
            assert spelling(round_trip(value, f"t{number}")) == spelling(wanted), row[0]


@pytest.mark.parametrize("column", ["Text", *FILES])
def test_files(cluster, tmp_path, column):
    def round_trip(value, name):
        kind = FILES.get(column, "text")
        written = mm.from_pairs([(None, value if kind == "text" else {"v": value})])
        getattr(written, f"write_{kind}")(tmp_path / name, keys=False)
        [(_, record)] = getattr(mm, f"read_{kind}")(tmp_path / name).collect()
        return record if kind == "text" else record["v"]

    check(column, round_trip)


def test_databases(cluster, database):
    def round_trip(value, name):
        mm.from_pairs([(None, {"v": value})]).write_sql(database.url, name, keys=False)
        [(_, row)] = mm.read_sql(database.url, f"SELECT v FROM {name}").collect()
        return row["v"]

    check(database.name, round_trip)


def test_the_table_of_commits_can_be_made_by_hand(cluster, database):
    database.run((DOCS / "formats.md").read_text().split("```sql")[1].split("```")[0])
    job = mm.from_pairs({"a": 1}).write_sql(database.url, "t")
    assert database.run("SELECT job_id, table_name FROM _mapmill_commits") == [(job.id, "t")]
