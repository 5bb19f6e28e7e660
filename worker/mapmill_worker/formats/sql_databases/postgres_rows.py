"""How psycopg is made to load rows: a few at a time, and exactly or not at all."""

from collections.abc import Generator
from itertools import islice
from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader, Transformer
from psycopg.pq import Format
from psycopg.sql import SQL, Identifier

from mapmill_worker.formats.sql_databases.base import FETCH_ROWS, unloadable

# The loaders raise the others for a style of times that they cannot read, and for JSON past Python's limits.
_LOAD_ERRORS = (psycopg.DataError, NotImplementedError, ValueError, OverflowError, RecursionError)


def load_exactly(connection: psycopg.Connection[Any]) -> None:
    connection.adapters.register_loader("interval", _IntervalLoader)
    connection.server_cursor_factory = _Cursor


class _IntervalLoader(Loader):
    """The driver's own takes a month for 30 days, and a year for 365."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, Format.TEXT)
        assert usual
        self._load = usual(oid, context).load

    def load(self, data: Buffer) -> Any:
        text = bytes(data)
        if b"mon" in text or b"year" in text:
            raise psycopg.DataError(f"the months and years of {text.decode()!r} have no fixed number of days")
        return self._load(text)


class _Cursor(psycopg.ServerCursor[Any]):
    """It asks the server for `arraysize` rows at a time, but takes them off the wire only as they are wanted.

    One statement for all rows would run into `statement_timeout` while slow functions hold it up.
    """

    _rows: Generator[Any] | None = None

    def fetchmany(self, size: int = 0) -> list[Any]:
        rows: list[Any] = []
        if self._rows:
            rows = self._take(self._rows, size)
        if not rows:
            self._part = self.connection.cursor()
            fetch = SQL("FETCH FORWARD {} FROM {}").format(max(size, self.arraysize), Identifier(self.name))
            at_once = min(self.arraysize, FETCH_ROWS) if psycopg.capabilities.has_stream_chunked() else 1
            self._rows = self._part.stream(fetch, size=at_once)  # type: ignore[assignment]
            assert self._rows
            rows = self._take(self._rows, size)
        return rows

    def close(self) -> None:
        if self._rows:
            self._rows.close()  # It holds the connection's lock.
        super().close()

    def _take(self, rows: Generator[Any], size: int) -> list[Any]:
        try:
            return list(islice(rows, size))
        except _LOAD_ERRORS:
            self._name_unloadable_column()
            raise

    def _name_unloadable_column(self) -> None:
        """The driver does not say where it failed, so its last rows are loaded again value by value."""
        if not (result := self._part.pgresult):
            return
        loaders = Transformer(self.connection)
        for at, column in enumerate(self.description or ()):
            load = loaders.get_loader(column.type_code, Format.TEXT).load
            for row in range(result.ntuples):
                try:
                    if (data := result.get_value(row, at)) is not None:
                        load(data)
                except _LOAD_ERRORS as error:
                    raise unloadable(column.name, str(error)[:300]) from None
