"""The script's own modules are as the script has them."""

import importlib
import importlib.util
import sqlite3
import sys
import threading
from unittest import mock

import pytest

import mapmill as mm
from tests.system.functions.small_jobs import numbers, once, values

PRICING = """
    RATE = 1
    def convert(n):
        return n * RATE
    class Order:
        fee = 0
        def __init__(self, cents):
            self.cents = cents
"""
SERVICES = """
    import logging, sqlite3, threading
    log = logging.getLogger("services")
    lock = threading.Lock()
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    class Tally:
        guard = threading.RLock()
        def __init__(self):
            self.lock, self.seen = threading.Lock(), []
    tally = Tally()
    def guarded(function):
        own = threading.Lock()
        def wrapper(n):
            with own:
                return function(n)
        return wrapper
    @guarded
    def double(n):
        with lock, tally.lock, Tally.guard:
            log.debug("doubling")
            tally.seen.append(n)
            return connection.execute("SELECT 2 * ?", [n]).fetchone()[0], len(tally.seen)
    def reconnect():
        global connection
        connection = sqlite3.connect(":memory:")
"""


def test_every_way_to_a_variable_gives_the_scripts_value(anywhere, own):
    pricing = own("pricing", PRICING)
    pricing.RATE = 7

    def imports_it(n):
        import pricing

        return n * pricing.RATE

    def imports_from_it(n):
        from pricing import convert

        return convert(n)

    ways = [
        pricing.convert,
        imports_it,
        imports_from_it,
        lambda n: n * pricing.RATE,
        lambda n, module=pricing: module.convert(n),
        lambda n: n * vars(pricing)["RATE"],
        lambda n: importlib.import_module("pricing").convert(n),
        lambda n: sys.modules["pricing"].convert(n),
    ]
    steps = [mm.from_pairs({0: 10}).map_values(way) for way in ways]
    pricing.RATE = 8
    assert [values(step) for step in steps] == [[70]] * len(ways)
    assert pricing.RATE == 8 and sys.modules["pricing"] is pricing


@pytest.mark.parametrize("edit", ["def convert(n): return -1", "def broken(", "raise SystemExit(2)"])
def test_an_edit_of_the_file_changes_nothing(anywhere, own, edit):
    pricing = own("pricing", PRICING)
    before = numbers().map_values(pricing.Order)
    own("pricing", edit, load=False)
    after = numbers().map_values(pricing.Order)
    for orders in (before, after, after.cache()):
        assert values(orders.map_values(lambda order: pricing.convert(order.cents))) == [1]
        assert type(values(orders)[0]) is pricing.Order


def test_what_cannot_be_pickled_is_made_again_by_the_import(anywhere, own):
    services = own("services", SERVICES)
    services.tally.seen.append("by the script")
    assert values(numbers(2).map_values(services.double)) == [(2, 2), (4, 2)]
    connection = services.connection
    assert once(lambda _: connection.execute("SELECT 5").fetchone()) == (5,)


def test_so_is_what_pickles_and_then_fails_to_load(embedded, own):
    errors = own(
        "errors",
        """
        class Refusal(Exception):
            def __init__(self, code, text):
                super().__init__(f"{code} {text}")
        KNOWN = {1: Refusal(404, "missing")}
        """,
    )
    assert once(lambda code: str(errors.KNOWN[code])) == "404 missing"


def test_a_connection_that_the_script_has_replaced_is_refused(own):
    services = own("services", SERVICES)
    services.connection = sqlite3.connect(":memory:")
    with pytest.raises(mm.UsageError, match=r"services\.connection.*Connection"):
        numbers().map_values(services.double)


def test_so_is_one_that_the_module_has_replaced_for_the_script(own):
    services = own("services", SERVICES)
    services.reconnect()
    with pytest.raises(mm.UsageError, match=r"services\.connection"):
        numbers().map_values(services.double)


def test_and_one_that_the_import_does_not_make(embedded, own):
    lazy = own("lazy", "guard = None\ndef use(n): return guard.locked()")
    vars(lazy).update({"".join("guard"): threading.Lock()})
    with pytest.raises(mm.JobFailed, match=r"lazy\.guard.*lock"):
        once(lazy.use)


def test_a_variable_that_the_function_never_reads_stands_in_no_ones_way(embedded, own):
    pricing = own("pricing", PRICING)
    pricing.guard = threading.Lock()
    assert once(lambda name: getattr(pricing, name), "RATE") == 1
    with pytest.raises(mm.JobFailed, match=r"pricing\.guard cannot be sent"):
        once(lambda name: getattr(pricing, name).locked(), "guard")


def test_a_module_that_only_the_function_imports_starts_afresh_in_each_task_and_job(anywhere, own):
    for start in (1, 7):
        own(
            "plugin",
            f"seen = [0] * {start}\ndef note(n):\n    seen.append(n)\n    return len(seen)",
            load=False,
        )
        data = numbers(3).map_values(lambda n: importlib.import_module("plugin").note(n))
        assert values(data) == [start + 1] * 3
    assert "plugin" not in sys.modules


def test_a_plugin_that_registers_itself_is_there_in_each_task(anywhere, own):
    core = own("shop.core", "plugins = []")
    own("shop.extra", "from .core import plugins\nplugins.append('extra')", load=False)

    def look(_):
        import shop.extra  # noqa: F401

        return core.plugins

    assert values(numbers(3).map_values(look)) == [["extra"]] * 3


def test_a_module_whose_name_is_in_the_data(anywhere, own):
    own("pricing", PRICING).RATE = 4
    prefix = "pricing"
    assert once(lambda rest: importlib.import_module(prefix + rest).RATE, "") == 4


@pytest.mark.parametrize("is_registered", [True, False])
def test_a_module_from_a_path(anywhere, own, monkeypatch, is_registered):
    spec = importlib.util.spec_from_file_location("scoring", own("elsewhere.v2", SERVICES, load=False))
    scoring = importlib.util.module_from_spec(spec)
    if is_registered:
        monkeypatch.setitem(sys.modules, "scoring", scoring)
    spec.loader.exec_module(scoring)
    scoring.tally.seen.append(0)
    assert once(scoring.double) == (2, 2)


def test_a_stored_result_brings_the_modules_of_its_values(anywhere, own):
    job = numbers().map_values(own("pricing", PRICING).Order).submit()
    for result in (job.result(), job.cluster.job(job.id).result()):
        assert values(result.map_values(lambda order: order.cents)) == [1]


def test_a_mock_works_inline_and_is_refused_elsewhere(anywhere, own):
    pricing = own("pricing", PRICING)
    with mock.patch.object(pricing, "convert", return_value=9) as convert:
        data = numbers().map_values(lambda n: pricing.convert(n))
    if anywhere == "inline":
        assert values(data) == [9] and convert.call_count == 1
    else:
        with pytest.raises(mm.JobFailed, match=r"pricing\.convert is a mock"):
            data.collect()


def test_a_module_finds_its_data_files_on_this_machine(embedded, own, tmp_path):
    (tmp_path / "words.txt").write_text("near")
    reader = own(
        "reader", "import pathlib\ndef read(name): return pathlib.Path(__file__).with_name(name).read_text()"
    )
    assert once(reader.read, "words.txt") == "near"
