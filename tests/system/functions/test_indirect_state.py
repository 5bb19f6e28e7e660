"""State that a function reaches by ways other than a plain variable."""

import argparse
import contextvars
import functools
import logging
import os
from unittest import mock

import numpy as np
import pytest

import mapmill as mm
from tests.system.functions.small_jobs import numbers, once, values

LEVELS = """
    class Level:
        def __init__(self, rank): self.rank = rank
    LOW, HIGH = Level(0), Level(1)
    NAMES = {LOW: "low", HIGH: "high"}
"""


def test_a_constant_object_is_found_by_a_later_step(anywhere, own):
    levels = own("levels", LEVELS)
    rated = numbers(2).map_values(lambda n: levels.HIGH if n > 1 else levels.LOW)
    for data in (rated, rated.cache(), rated.sort()):
        assert values(data.map_values(lambda level: levels.NAMES.get(level))) == ["low", "high"]


def test_a_step_that_changes_such_an_object_has_its_own_copy(embedded, own):
    levels = own("levels", LEVELS)

    def promote(level):
        level.rank += 1
        return level.rank

    rated = numbers(3, splits=1).map_values(lambda _: levels.LOW)
    assert values(rated.map_values(promote)) == values(rated.cache().map_values(promote)) == [1, 1, 1]
    assert values(numbers(4, splits=2).map_values(lambda _: promote(levels.LOW))) == [1, 2, 1, 2]


def test_a_variable_that_an_import_sets_in_the_environment_is_there(anywhere, own, monkeypatch):
    monkeypatch.delenv("SHOP_ZONE", raising=False)
    own(
        "dotted",
        "import os\nos.environ.setdefault('SHOP_ZONE', 'eu')\ndef zone(_): return os.getenv('SHOP_ZONE')",
    )
    import dotted

    assert values(numbers(2).map_values(dotted.zone)) == ["eu", "eu"]
    os.environ.pop("SHOP_ZONE")


def test_a_module_that_the_function_imports_sees_the_scripts_settings(anywhere, own):
    own("conf", "RATE = 1").RATE = 7
    own("late", "import conf\ndef convert(n): return n * conf.RATE", load=False)
    assert once(lambda n: __import__("late").convert(n)) == 7


def test_a_function_inside_a_remade_object_sees_the_scripts_settings(anywhere, own):
    tasks = own("tasks", "import threading\nRATE = 1\nrunner = threading.Timer(1, lambda: RATE)")
    tasks.RATE = 7
    assert once(lambda _: tasks.runner.function()) == 7


def test_a_connection_that_is_made_from_a_changed_setting_is_refused(own):
    conf = own("conf", "PATH = 'dev.db'")
    conf.PATH = ":memory:"
    db = own("db", "import conf, sqlite3\nconnection = sqlite3.connect(conf.PATH)")
    with pytest.raises(mm.UsageError, match=r"db\.connection"):
        numbers().map_values(lambda _: db.connection)


def test_a_connection_that_the_function_makes_at_first_use_is_made_again(anywhere, own):
    source = """
        import sqlite3
        _connection = None
        def connection():
            global _connection
            _connection = _connection or sqlite3.connect(":memory:")
            return _connection
        def ask(n): return connection().execute("SELECT ?", [n]).fetchone()[0]
    """
    lazy, unrelated = own("lazy", source), argparse.Namespace()
    unrelated._connection = lazy.ask(1)
    assert once(lazy.ask, 5) == 5


def test_a_modules_generator_is_refused(own):
    tickets = own("tickets", "numbers = (n for n in range(9))")
    with pytest.raises(mm.UsageError, match=r"tickets\.numbers"):
        numbers().map_values(lambda _: next(tickets.numbers))


def test_a_write_to_a_modules_mapped_array_reaches_its_file(embedded, own, tmp_path):
    np.save(tmp_path / "out.npy", np.zeros(3))
    out = own("out", f"import numpy as np\nARRAY = np.load({str(tmp_path / 'out.npy')!r}, mmap_mode='r+')")
    numbers(2).map_values(lambda n: out.ARRAY.put(n, n) or out.ARRAY.flush()).count()
    assert np.load(tmp_path / "out.npy").tolist() == [0, 1, 2]


def test_a_class_that_a_library_has_made_sees_the_steps_state(anywhere, own):
    source = """
        from sqlalchemy import orm
        seen = []
        class Base(orm.DeclarativeBase): pass
        class User(Base):
            __tablename__ = "users"
            id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
            @orm.validates("id")
            def note(self, _, number): return seen.append(number) or len(seen)
        TABLE = User.__table__
    """
    models = own("models", source)
    models.seen.append(0)
    data = numbers(2).map_values(lambda n: (models.User(id=n).id, models.TABLE is models.User.__table__))
    assert values(data) == [(2, True)] * 2
    assert models.seen == [0]


def test_an_inline_run_does_not_repeat_an_import(own, tmp_path):
    noisy = own(
        "noisy", f"with open({str(tmp_path / 'log')!r}, 'a') as log: log.write('x')\ndef same(n): return n"
    )
    with mm.local(inline=True):
        assert once(noisy.same) == 1
    assert (tmp_path / "log").read_text() == "x"


def test_a_function_catches_the_error_that_a_mock_raises(own):
    source = (
        "class Bad(Exception): pass\nfetch = None\ndef get(n):\n try: fetch()\n except Bad: return 'caught'"
    )
    app = own("app", source)
    with mm.local(inline=True), mock.patch.object(app, "fetch", side_effect=app.Bad()):
        assert once(app.get) == "caught"


def test_a_cached_getter_gives_the_settings_as_the_script_has_changed_them(anywhere):
    class Settings:
        rates = None

    get = functools.cache(lambda: Settings())
    get().rates = [7]
    assert once(lambda _: get().rates) == [7]


def test_what_a_later_miss_of_a_cache_changes_is_there_in_each_task(embedded):
    known = {}

    @functools.cache
    def ensure(name):
        if name == "b":
            known[name] = 5

    assert values(numbers(3).map_values(lambda _: ensure("a") or ensure("b") or known.get("b"))) == [5] * 3


def test_views_and_context_variables_are_as_in_the_script(embedded):
    table, tenant = {}, contextvars.ContextVar("tenant")
    names = table.keys()
    tenant.set("acme")
    assert once(lambda n: table.update(a=n) or (list(names), tenant.get(None))) == (["a"], "acme")


def test_a_handler_that_each_task_adds_is_there_once(embedded):
    ready = False

    def count(_):
        nonlocal ready
        if not ready:
            logging.getLogger("shop").addHandler(logging.StreamHandler())
            ready = True
        return len(logging.getLogger("shop").handlers)

    assert values(numbers(3).map_values(count)) == [1, 1, 1]


@pytest.mark.parametrize(
    "change",
    [
        "table['n'] += 1",
        "table.update(n=table['n'] + 1)",
        "alias = table; alias['n'] = alias['n'] + 1",
        "[table][0]['n'] += 1",
        "(table if n else {})['n'] += 1",
        "dict.__setitem__(table, 'n', table['n'] + 1)",
    ],
)
def test_a_table_that_is_read_and_also_changed_is_put_back(embedded, own, change):
    counts = own("counts", f"table = {{'n': 0}}\ndef bump(n):\n    {change}\n    return table['n']")
    assert values(numbers(3).map_values(counts.bump)) == [1, 1, 1]


@pytest.mark.parametrize(
    "change",
    [
        "row += [1]",
        "row[:] = [*row, 1]",
        "push(row, 1)",
        "heappush(row, 1)",
        "add = row.append; add(1)",
        "help_(row)",
    ],
)
def test_every_way_to_change_a_row_gets_a_copy(embedded, own, change):
    source = "from heapq import heappush\npush = list.append\ndef help_(row): row.append(1)\n"
    rows = own("rows", f"{source}def grow(row):\n    {change}\n    return len(row)")
    assert values(numbers().map(lambda key, _: [(key, [])] * 2).map_values(rows.grow)) == [1, 1]
