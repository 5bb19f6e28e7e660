"""What differs between databases. `base` has standard SQL, and each other file has one database's ways."""

from mapmill_worker.connectors.sql.databases.base import Database
from mapmill_worker.connectors.sql.databases.mysql import MySql
from mapmill_worker.connectors.sql.databases.postgres import Postgres
from mapmill_worker.connectors.sql.databases.sqlite import Sqlite

BY_BACKEND: dict[str, type[Database]] = {
    "sqlite": Sqlite,
    "postgresql": Postgres,
    "mysql": MySql,
    "mariadb": MySql,
}
