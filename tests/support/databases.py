"""Fixtures for an empty database: `sqlite`, `postgres`, `mariadb`, and `database` for each in turn."""

import pytest
import sqlalchemy as sa

from mapmill_common.database_urls import parse_url
from tests.support.mariadb import mariadb_server
from tests.support.postgres import postgres_server


class Database:
    def __init__(self, url):
        self.url = url
        self.is_sqlite = url.startswith("sqlite")
        self.is_mariadb = url.startswith("mariadb")
        self.name = "SQLite" if self.is_sqlite else "MariaDB" if self.is_mariadb else "PostgreSQL"
        parsed = parse_url(url)
        if self.is_mariadb:
            # The tests' own SQL is standard, and makes tables that can roll back.
            settings = "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES', default_storage_engine = InnoDB"
            parsed = parsed.set(drivername="mariadb+pymysql", query={"init_command": settings})
        self.engine = sa.create_engine(parsed, poolclass=sa.NullPool)

    def run(self, *statements):
        """The rows of the last statement."""
        with self.engine.begin() as connection:
            for sql in statements:
                result = connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
            return list(map(tuple, result)) if result.returns_rows else None

    def tables(self):
        return sorted(sa.inspect(self.engine).get_table_names())


@pytest.fixture(scope="session")
def _postgres_url():
    with postgres_server() as url:
        yield url


@pytest.fixture
def postgres(_postgres_url):
    empty = Database(_postgres_url)
    empty.run("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return empty


@pytest.fixture(scope="session")
def _mariadb_url():
    with mariadb_server() as url:
        yield url


@pytest.fixture
def mariadb(_mariadb_url):
    empty = Database(_mariadb_url)
    empty.run("DROP DATABASE shop", "CREATE DATABASE shop")
    return empty


@pytest.fixture
def sqlite(tmp_path):
    empty = Database(f"sqlite:///{tmp_path}/my data#1.db")
    empty.run("PRAGMA user_version = 1")
    return empty


SERVERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("postgres", "mariadb")]


@pytest.fixture(params=SERVERS)
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", *SERVERS])
def database(request):
    return request.getfixturevalue(request.param)
