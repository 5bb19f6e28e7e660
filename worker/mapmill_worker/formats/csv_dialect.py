"""Which delimiter a CSV file has. It is taken only where the first rows leave no doubt."""

import re
from itertools import islice

from mapmill_worker.formats.source import Source

ADVICE = "pass delimiter= if it was misjudged, or skip_rows= if lines stand above the header"
_CANDIDATES = {",": "commas", ";": "semicolons", "\t": "tabs"}
SAMPLE_BYTES = 1 << 16
_SAMPLE_ROWS = 20


def detect_delimiter(source: Source, start: bytes, line: int) -> str:
    """`start` is the beginning of the table, on `line`."""
    rows = _first_rows(start, source.format.csv.quote)
    widths = {mark: [row.count(mark) + 1 for row in rows] for mark in _CANDIDATES}
    seen = {mark: counts for mark, counts in widths.items() if max(counts, default=1) > 1}
    if not seen:
        return ","
    agreeing = {mark: counts.count(counts[0]) for mark, counts in seen.items() if counts[0] > 1}
    even = [mark for mark, count in agreeing.items() if count == len(rows)]
    if len(even) > 1:
        raise source.error(
            f"{' and '.join(_CANDIDATES[mark] for mark in even)} both fit the rows; {ADVICE}", line
        )
    # Where only one could be meant, the odd rows are at fault, and are reported on their own lines.
    likely = even or [
        mark for mark, count in agreeing.items() if len(agreeing) == 1 and 2 * count >= len(rows)
    ]
    if not likely:
        found = "; ".join(
            f"{_CANDIDATES[mark]} give {', '.join(map(str, counts))} fields" for mark, counts in seen.items()
        )
        raise source.error(f"no delimiter parts the first rows evenly ({found}); {ADVICE}", line)
    if not source.format.csv.no_header:
        _check_header(source, [row.split(likely[0]) for row in rows], line)
    return likely[0]


def _check_header(source: Source, rows: list[list[str]], line: int) -> None:
    """A spreadsheet pads a title to the table's width. Real headers lack at most the first name."""
    for at, name in enumerate(rows[0]):
        if at and not name and any(row[at] for row in rows if at < len(row)):
            raise source.error(
                f"column {at + 1} has values but no name, so the first row may be a title; "
                "pass skip_rows= if lines stand above the header, "
                "or delimiter= and columns= if that row is the header",
                line,
            )


def _first_rows(start: bytes, quote: str) -> list[str]:
    """With a single letter in the place of each quoted field."""
    text = start[:SAMPLE_BYTES].decode(errors="replace")
    field = "(?!)"
    if quote:
        q = re.escape(quote)
        field = rf"(?<![^,;\t\r\n]){q}[^{q}]*(?:{q}{q}[^{q}]*)*(?:{q}|\Z)"
    every = re.finditer(rf"(?:{field}|[^\r\n])+", text)
    found = (row for row in every if row[0].strip(" ,;\t"))
    rows = list(islice(found, _SAMPLE_ROWS))
    if len(rows) > 1 and len(start) > SAMPLE_BYTES and rows[-1].end() == len(text):
        rows.pop()  # The sample ends within it.
    return [re.sub(field, "x", row[0]) for row in rows] or text.strip("\r\n").splitlines()[:1]
