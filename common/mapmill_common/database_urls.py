"""Database URLs. They may hold a password, so no error here quotes one."""

import re
from typing import TYPE_CHECKING

from mapmill_common.errors import UsageError

if TYPE_CHECKING:
    from sqlalchemy import URL

# An @ after the one that ends the password, unless it is in the value of an option.
_SECOND_AT = re.compile(r"[\w+]+://[^:/]*:[^@]*@(?:[^?]*|[^=]*)@")


def parse_url(url: "str | URL") -> "URL":
    try:
        from sqlalchemy import exc, make_url
    except ImportError:
        raise UsageError(
            "databases need SQLAlchemy, on the workers too: pip install 'mapmill[sql]'"
        ) from None
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = None
    # Raised out here so that the original error, which may quote the URL, is not attached.
    if parsed is None:
        raise UsageError(
            "the database URL must look like postgresql://user:password@host:5432/name or sqlite:///file.db"
        )
    # The rest of a password with a bare @ would pass for the host or the database, which errors show.
    if "@" in (parsed.host or "") or (isinstance(url, str) and _SECOND_AT.match(url)):
        raise UsageError("the database URL holds a second @; in a password, write it as %40")
    if parsed.drivername in ("postgres", "postgresql"):
        parsed = parsed.set(drivername="postgresql+psycopg")
    return parsed


def sqlite_path(url: "URL") -> str | None:
    """The file of a SQLite database; None for any other kind."""
    if url.get_backend_name() != "sqlite":
        return None
    if url.host or url.database in (None, "", ":memory:") or "uri" in url.query:
        raise UsageError(
            "workers can open only a SQLite file, as in sqlite:///here.db or sqlite:////data/there.db"
        )
    return url.database
