"""Quotes that are escaped, as Spark writes them, turned into the doubled ones that `csv` reads.

The `csv` module's own `escapechar` would drop every backslash, but Spark leaves `C:\\temp` as it is. So an
escape counts only before a quote, or within quotes before another escape.
"""

import re
from collections.abc import Iterable, Iterator


def quoted_text(quote: str, escape: str) -> str:
    """A pattern for what stands within a field's quotes, up to the closing one."""
    q, e = re.escape(quote), re.escape(escape)
    return rf"(?:[^{q}{e}]++|{q}{q}" + (rf"|{e}[{q}{e}]?+" if escape else "") + ")*+"


class Escapes:
    def __init__(self, delimiter: str, quote: str, escape: str) -> None:
        d, q, e = map(re.escape, (delimiter, quote, escape))
        self._quote = quote
        self._escape = escape
        self._escaped = re.compile(f"{e}([{q}{e}])")
        quoted = f"{q}({quoted_text(quote, escape)})({q}?)"
        bare_with_quote = rf"[^{d}\r\n]*?{e}{q}[^{d}\r\n]*"
        self._field = re.compile(f"(?<![^{d}])(?:{quoted}|{bare_with_quote})")
        self._is_in_quotes = False

    def doubled(self, lines: Iterable[str]) -> Iterator[str]:
        """The first line must be the start of a row."""
        quote, is_in_quotes = self._quote, False
        for line in lines:
            if is_in_quotes or quote in line:
                self._is_in_quotes = False
                line = self._field.sub(self._plain, quote * is_in_quotes + line)[is_in_quotes:]
                is_in_quotes = self._is_in_quotes
            yield line

    def _plain(self, field: re.Match[str]) -> str:
        quote, (text, closing) = self._quote, field.groups()
        if text is None:
            return quote + field[0].replace(self._escape + quote, quote).replace(quote, quote * 2) + quote
        self._is_in_quotes = not closing
        return quote + self._escaped.sub(lambda found: found[1] * (1 + (found[1] == quote)), text) + closing
