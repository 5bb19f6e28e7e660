"""One transaction on a database, whose errors become ours and lose the URL's password on the way."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

import sqlalchemy as sa

from mapmill_common.databases import parse_url, sqlite_path
from mapmill_common.errors import InputError, MapmillError, OutputError

LOCK_SECONDS = 30
_CONNECT_SECONDS = 15
_SECRET_OPTION = re.compile("pass|pwd|secret|token|odbc_connect", re.IGNORECASE)
# Text, quoted names and comments, in which a colon is only a colon; or else a parameter that is cast.
_NO_PARAMETERS = re.compile(
    r"""\b[eE]'(?:[^'\\]|\\.)*'|'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/|(\$\w*\$).*?\1|(?P<cast>(?<!:):\w+(?=::))""",
    re.DOTALL,
)


class DatabaseAway(MapmillError):
    """The database cannot be reached, or is locked. Another attempt may succeed."""


@contextmanager
def transaction(url_text: str, writing: bool) -> Iterator[sa.Connection]:
    """It commits when the block ends. Unless it is for `writing`, the database refuses changes."""
    url = parse_url(url_text)
    refused = OutputError if writing else InputError
    try:
        engine = _engine(url, writing)
    except (ImportError, sa.exc.ArgumentError) as error:
        raise refused(_hidden(url, f"the workers have no driver for {url.drivername}: {error}")) from None
    try:
        with engine.begin() as connection:
            if connection.dialect.name == "sqlite":
                # Left to itself, the driver would not count CREATE TABLE as part of the transaction.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "PRAGMA query_only = ON")
            elif connection.dialect.name == "postgresql":
                mode = "ISOLATION LEVEL READ COMMITTED" if writing else "READ ONLY"
                connection.exec_driver_sql(f"SET TRANSACTION {mode}")
            yield connection
    except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        cause = getattr(error, "orig", None) or error
        kind = DatabaseAway if _may_pass(engine, cause) else refused
        place = url.set(query={}).render_as_string(hide_password=True)
        raise kind(f"database {place}: {_hidden(url, str(cause).strip())}") from None
    finally:
        engine.dispose()


def statement(sql: str) -> sa.TextClause:
    """With `:name` as a parameter only where the database itself would see code."""
    return sa.text(
        _NO_PARAMETERS.sub(
            lambda found: f"{found[0]} " if found["cast"] else found[0].replace(":", "\\:"), sql
        )
    )


def quoted(connection: sa.Connection, *names: str | None) -> str:
    """A name for `statement`, with its qualifiers."""
    preparer = connection.dialect.identifier_preparer
    start, end = preparer.initial_quote, preparer.final_quote
    return ".".join(start + name.replace(end, end * 2) + end for name in names if name is not None)


def _engine(url: sa.URL, writing: bool) -> sa.Engine:
    options: dict[str, object] = {"poolclass": sa.NullPool, "hide_parameters": True}
    if path := sqlite_path(url):
        if not writing and not os.path.exists(path):
            raise InputError(f"there is no SQLite database at {path}")
        address = f"file://{quote(os.fsencode(os.path.abspath(path)))}?mode={'rwc' if writing else 'rw'}"
        patience = float(str(url.query.get("timeout", LOCK_SECONDS)))
        options["creator"] = lambda: sqlite3.connect(
            address, timeout=patience, uri=True, isolation_level=None
        )
    elif url.get_driver_name().startswith("psycopg") and "connect_timeout" not in url.query:
        options["connect_args"] = {"connect_timeout": _CONNECT_SECONDS}
    return sa.create_engine(url, **options)


def _may_pass(engine: sa.Engine, error: BaseException) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
    return isinstance(error, engine.dialect.loaded_dbapi.OperationalError)


def _hidden(url: sa.URL, message: str) -> str:
    secrets = [url.password or ""]
    for option, values in url.normalized_query.items():
        secrets += values if _SECRET_OPTION.search(option) else ()
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        for spelling in secret, quote(secret, safe=""), quote_plus(secret):
            message = message.replace(spelling, "***")
    return message
