"""How psycopg is made to load rows: a few at a time, and exactly or not at all."""

import selectors
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer, Transformer
from psycopg.adapt import Loader
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg.sql import SQL, Identifier

from mapmill_worker.connectors.sql.databases.base import FETCH_ROWS, Unloadable

# Besides DataError, loaders raise these for a time style that they cannot read, or JSON past Python's limits.
_LOAD_ERRORS = (psycopg.DataError, NotImplementedError, ValueError, OverflowError, RecursionError)


def load_exactly(connection: psycopg.Connection[Any]) -> None:
    connection.adapters.register_loader("interval", _IntervalLoader)
    connection.server_cursor_factory = _Cursor


class _IntervalLoader(Loader):
    """Refuses months and years, which the driver's own loader takes for 30 and 365 days."""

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
    """Asks the server for `arraysize` rows at a time, but takes them off the wire only as they are wanted.

    One statement for all rows would run into `statement_timeout` while slow functions hold it up.
    """

    _loaders: Transformer | None = None

    def fetchmany(self, size: int = 0) -> list[Any]:
        """The next rows that have arrived, which may be more or fewer than `size`."""
        return self._next_rows() or self._ask(max(size, self.arraysize))

    def close(self) -> None:
        if self.connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
            with suppress(psycopg.Error):
                self.connection.cancel_safe()
                while self._next_result():
                    pass
        super().close()

    def _ask(self, count: int) -> list[Any]:
        # The driver's own `stream` loads one row at a time, which makes a read a sixth slower.
        wire = self.connection.pgconn
        fetch = SQL("FETCH FORWARD {} FROM {}").format(count, Identifier(self.name))
        wire.send_query(fetch.as_bytes(self.connection))
        if psycopg.capabilities.has_stream_chunked():
            wire.set_chunked_rows_mode(FETCH_ROWS)
        else:
            wire.set_single_row_mode()
        while wire.flush():
            self._wait(selectors.EVENT_WRITE)
        return self._next_rows()

    def _next_rows(self) -> list[Any]:
        """Empty once all the rows that were asked for have been given."""
        while result := self._next_result():
            if result.status == ExecStatus.FATAL_ERROR:
                raise error_from_result(result, self.connection.info.encoding)
            if result.ntuples:
                return self._loaded(result)
        return []

    def _next_result(self) -> PGresult | None:
        wire = self.connection.pgconn
        while wire.is_busy():
            self._wait(selectors.EVENT_READ)
            wire.consume_input()
        return wire.get_result()

    def _wait(self, event: int) -> None:
        with selectors.PollSelector() as selector:
            selector.register(self.connection.pgconn.socket, event)
            selector.select()

    def _loaded(self, result: PGresult) -> list[Any]:
        is_first = not self._loaders
        loaders = self._loaders = self._loaders or psycopg.adapt.Transformer(self.connection)
        loaders.set_pgresult(result, set_loaders=is_first)
        try:
            return loaders.load_rows(0, result.ntuples, tuple)
        except _LOAD_ERRORS:
            self._name_unloadable_column(loaders, result)
            raise

    def _name_unloadable_column(self, loaders: Transformer, result: PGresult) -> None:
        """The driver does not say where it failed, so the rows are loaded again value by value."""
        for at, column in enumerate(self.description or ()):
            load = loaders.get_loader(column.type_code, Format.TEXT).load
            for row in range(result.ntuples):
                try:
                    if (data := result.get_value(row, at)) is not None:
                        load(data)
                except _LOAD_ERRORS as error:
                    raise Unloadable(column.name, str(error)[:300]) from None
