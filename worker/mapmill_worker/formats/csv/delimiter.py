"""Which delimiter a CSV file has. One is chosen only where the first rows leave no doubt."""

import re
from itertools import islice

from mapmill_worker.formats.csv.escapes import quoted_text
from mapmill_worker.formats.file_range import FileSource

ADVICE = "pass delimiter= if it was misjudged, or skip_rows= if lines stand above the header"
_CANDIDATES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes"}
SAMPLE_BYTES = 1 << 16
_SAMPLE_ROWS = 20


def detect_delimiter(source: FileSource, start: bytes, line: int) -> str:
    """`start` is the beginning of the table, on `line`."""
    rows = _first_rows(start, source.format.csv.quote, source.format.csv.escape)
    widths = {mark: [row.count(mark) + 1 for row in rows] for mark in _CANDIDATES}
    seen = {mark: counts for mark, counts in widths.items() if max(counts, default=1) > 1}
    if "|" in seen and not _pipes_may_part(seen):
        del seen["|"]
    if not seen:
        return ","
    agreeing = {mark: counts.count(counts[0]) for mark, counts in seen.items() if counts[0] > 1}
    even = [mark for mark, count in agreeing.items() if count == len(rows)]
    if len(even) > 1:
        raise source.error(
            f"{' and '.join(_CANDIDATES[mark] for mark in even)} both fit the rows; {ADVICE}", line
        )
    # If only one delimiter is plausible, the uneven rows are at fault, and are reported on their own lines.
    likely = even or [
        mark for mark, count in agreeing.items() if len(agreeing) == 1 and 2 * count >= len(rows)
    ]
    if not likely:
        found = "; ".join(
            f"{_CANDIDATES[mark]} give {', '.join(map(str, counts))} fields" for mark, counts in seen.items()
        )
        advice = ADVICE + quote_advice(source, start[:SAMPLE_BYTES].decode(errors="replace"))
        if not agreeing and "," not in seen:
            advice += '; for a table of one column, pass delimiter=","'
        raise source.error(f"no delimiter parts the first rows evenly ({found}); {advice}", line)
    if not source.format.csv.no_header:
        _check_header(source, [row.split(likely[0]) for row in rows], line)
    return likely[0]


def quote_advice(source: FileSource, text: str) -> str:
    """Advice to append to an error about badly split rows, if quotes may be the cause."""
    csv = source.format.csv
    if csv.quote and not csv.escape and f"\\{csv.quote}" in text:
        return r'; or pass escape="\\" if a backslash escapes quotes here, as Spark writes them'
    if csv.quote and any(f"{mark} {csv.quote}" in text for mark in csv.delimiter or _CANDIDATES):
        return "; a quote after a space is plain text, so remove any spaces before opening quotes"
    return ""


def _pipes_may_part(widths: dict[str, list[int]]) -> bool:
    """Fields often hold pipes with no quotes around them, so pipes count only where most rows agree."""
    counts, tabs = widths["|"], widths.get("\t", [])
    if len(set(tabs)) == 1:
        return False  # Fields seldom hold tabs, let alone equally many in each row.
    if counts[0] > 1:
        return 2 * counts.count(counts[0]) >= len(counts)
    if any(other[0] > 1 for other in widths.values()):
        return False
    # The first row has no delimiter at all, so it may be a title above a table with pipes.
    below = counts[counts.index(next(count for count in counts if count > 1)) :]
    return len(below) >= max(2, len(counts) / 2) and len(set(below)) == 1


def _check_header(source: FileSource, rows: list[list[str]], line: int) -> None:
    """A spreadsheet pads a title to the table's width. Real headers lack at most the first name."""
    for at, name in enumerate(rows[0]):
        if at and not name and any(row[at] for row in rows if at < len(row)):
            raise source.error(
                f"column {at + 1} has values but no name, so the first row may be a title; "
                "pass skip_rows= if lines stand above the header, "
                "or delimiter= and columns= if that row is the header",
                line,
            )


def _first_rows(start: bytes, quote: str, escape: str) -> list[str]:
    """The first rows that are not blank, with a single letter in place of each quoted field."""
    text = start[:SAMPLE_BYTES].decode(errors="replace")
    field = "(?!)"
    if quote:
        q = re.escape(quote)
        field = rf"(?<![^,;|\t\r\n]){q}{quoted_text(quote, escape)}(?:{q}|\Z)"
    every = re.finditer(rf"(?:{field}|[^\r\n])+", text)
    found = (row for row in every if row[0].strip(" ,;|\t"))
    rows = list(islice(found, _SAMPLE_ROWS))
    if len(rows) > 1 and len(start) > SAMPLE_BYTES and rows[-1].end() == len(text):
        rows.pop()  # The sample ends within the last row.
    return [re.sub(field, "x", row[0]) for row in rows] or text.strip("\r\n").splitlines()[:1]
