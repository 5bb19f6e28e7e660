"""Fixtures for an empty database: `sqlite`, `postgres`, and `database` for each in turn."""

import pytest
import sqlalchemy as sa

from mapmill_common.databases import parse_url
from tests.postgres import postgres_server


class Database:
    def __init__(self, url):
        self.url = url
        self.is_sqlite = url.startswith("sqlite")
        self.engine = sa.create_engine(parse_url(url), poolclass=sa.NullPool)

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


@pytest.fixture
def sqlite(tmp_path):
    empty = Database(f"sqlite:///{tmp_path}/my data#1.db")
    empty.run("PRAGMA user_version = 1")
    return empty


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request):
    return request.getfixturevalue(request.param)
