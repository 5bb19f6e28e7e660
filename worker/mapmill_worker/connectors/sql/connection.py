"""One transaction on a database, whose errors become ours and lose the URL's password on the way."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

import sqlalchemy as sa

from mapmill_common.database_urls import parse_url
from mapmill_common.errors import InputError, MapmillError, OutputError
from mapmill_worker.connectors.sql.databases.base import Database
from mapmill_worker.connectors.sql.databases.mysql import MySql
from mapmill_worker.connectors.sql.databases.postgres import Postgres
from mapmill_worker.connectors.sql.databases.sqlite import Sqlite

BY_BACKEND = {"sqlite": Sqlite, "postgresql": Postgres, "mysql": MySql, "mariadb": MySql}
_SECRET_OPTION = re.compile("pass|pwd|secret|token|odbc_connect", re.IGNORECASE)


class DatabaseUnavailable(MapmillError):
    """The database cannot be reached, or is locked. Another attempt may succeed."""


@contextmanager
def transaction(url_text: str, writing: bool) -> Iterator[Database]:
    """Commits when the block ends. Without `writing`, the database refuses changes."""
    url = parse_url(url_text)
    kind = BY_BACKEND.get(url.get_backend_name(), Database)
    refused = OutputError if writing else InputError
    place = f"database {url.set(query={}).render_as_string(hide_password=True)}"
    # Drivers raise errors of many types for an option in the URL that they cannot use.
    wrong_option = (TypeError, ValueError, AttributeError, OSError)
    try:
        engine = kind.engine(url, writing)
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        raise refused(_redacted(url, f"the workers have no driver for {url.drivername}: {error}")) from None
    except (sa.exc.ArgumentError, *wrong_option) as error:
        raise refused(f"{place}: {_redacted(url, str(error))}") from None
    try:
        try:
            connection = engine.connect()
        except wrong_option as error:
            raise refused(f"{place}: {_redacted(url, str(error))}") from None
        with connection:
            database = kind(connection)
            database.begin(writing)
            yield database
            connection.commit()
    except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        cause = getattr(error, "orig", None) or error
        ours = DatabaseUnavailable if kind.is_transient(cause) else refused
        raise ours(f"{place}: {_redacted(url, str(cause).strip())}") from None
    finally:
        engine.dispose()


def _redacted(url: sa.URL, message: str) -> str:
    secrets = [url.password or ""]
    for option, values in url.normalized_query.items():
        secrets += values if _SECRET_OPTION.search(option) else ()
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        for spelling in secret, repr(secret)[1:-1], quote(secret, safe=""), quote_plus(secret):
            message = message.replace(spelling, "***")
    return message
