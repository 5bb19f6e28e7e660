import csv
import json
import socket
import sys
import sysconfig
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

import mapmill as mm
import mincemeat
from tests.support.harness import Process, free_port, run, wait_until, write_script

COMMAND = Path(sysconfig.get_path("scripts"), "mincemeat.py")
SENTENCES = [
    "The mill stands by the river",
    "The river turns the wheel",
    "The wheel turns the stone",
    "The stone grinds the grain",
    "Grain comes in by the cart",
    "Flour goes out by the sack",
    "The miller counts each sack",
    "And the river runs on",
]
LOCATIONS = """
import csv, sys

with open(sys.argv[2], encoding="latin-1", newline="") as file:
    data = dict(enumerate(csv.DictReader(file)))

def mapper(key, row):
    for field in ("Location", "Country"):
        if row[field]:
            yield row[field].upper(), 1

def reducer(place, ones):
    return len(ones)
"""
WORDS = f"""
data = dict(enumerate({SENTENCES}))

def mapper(key, sentence):
    for word in sentence.split():
        yield word.lower(), 1

def reducer(word, ones):
    return sum(ones)
"""
LAZY_LINES = """
import sys

class Lines:
    def __iter__(self):
        return iter(range(int(sys.argv[2])))

    def __getitem__(self, number):
        return f"item{number % 10} {number % 7}"

data = Lines()

def mapper(key, line):
    item, amount = line.split()
    yield item, int(amount)

def reducer(item, amounts):
    total = 0
    for amount in amounts:
        total += amount
    return total
"""
RUN = """
import json, sys
import mincemeat

server = mincemeat.Server()
server.datasource, server.mapfn, server.reducefn = data, mapper, reducer
results = server.run_server(password="bigdata", port=int(sys.argv[1]))
with open("results.json", "w") as file:
    json.dump(results, file)
"""
# Every executor stops at its first record until the gate opens, and leaves its worker's pid.
GATE = """
import functools, os, pathlib, time

@functools.cache
def pass_gate(folder=os.getcwd()):
    pathlib.Path(folder, f"pid-{os.getppid()}").touch()
    while not pathlib.Path(folder, "open").exists():
        time.sleep(0.01)

def mapper(key, value, ungated=mapper):
    pass_gate()
    yield from ungated(key, value)
"""


def wait_at_gate(server, folder):
    wait_until(lambda: list(folder.glob("pid-*")) or server.popen.poll() is not None, timeout=170)
    assert server.popen.poll() is None, server.log


def run_program(folder, program, argument="", with_workers=False):
    port = free_port()
    script = write_script(folder, program + (GATE if with_workers else "") + RUN)
    with ExitStack() as stack:

        def start(name, *command, **variables):
            return stack.enter_context(Process(command, folder / f"{name}.log", folder, **variables))

        if with_workers:
            early = start("early", COMMAND, "-p", "bigdata", "-P", port, "-v", "127.0.0.1")
        server = start(
            "server", sys.executable, script, port, argument, MAPMILL_SLOTS=1 if with_workers else ""
        )
        if with_workers:
            wait_at_gate(server, folder)
            late = start("late", sys.executable, "-m", "mincemeat", "-p", "bigdata", "--port", port)
            wait_until(lambda: all((folder / f"pid-{worker.pid}").exists() for worker in (early, late)))
            late.kill()
            (folder / "open").touch()
        assert (server.popen.wait(600), server.log) == (0, "")
        if with_workers:
            assert early.wait() == 0 and "the job is over" in early.log
    return json.loads((folder / "results.json").read_text())


ALONE_AND_JOINED = pytest.mark.parametrize("with_workers", [False, True], ids=["alone", "one-of-two-killed"])


@pytest.mark.parametrize("with_workers", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_location_counts(tmp_path, shared_data, with_workers):
    path = shared_data / "AviationData.csv"
    with open(path, encoding="latin-1", newline="") as file:
        fields = [row[field] for row in csv.DictReader(file) for field in ("Location", "Country")]
    counts = run_program(tmp_path, LOCATIONS, path, with_workers)
    assert counts == Counter(field.upper() for field in fields if field)
    assert (counts["UNITED STATES"], counts["HOUSTON, TX"], counts["ANCHORAGE, AK"]) == (4375, 26, 20)


@ALONE_AND_JOINED
def test_word_counts(tmp_path, with_workers):
    assert run_program(tmp_path, WORDS, "", with_workers) == Counter(" ".join(SENTENCES).lower().split())


@pytest.mark.slow
@pytest.mark.timeout(900)
@ALONE_AND_JOINED
def test_totals_of_ten_million_lazy_lines(tmp_path, with_workers):
    lines = 10_000_000
    expected = {f"item{item}": sum(number % 7 for number in range(item, lines, 10)) for item in range(10)}
    assert run_program(tmp_path, LAZY_LINES, lines, with_workers) == expected


def test_a_wrong_password_is_refused_and_the_job_goes_on(tmp_path):
    port = free_port()
    command = [sys.executable, write_script(tmp_path, WORDS + GATE + RUN), port]
    with Process(command, tmp_path / "log", tmp_path, MAPMILL_SLOTS=1) as server:
        wait_at_gate(server, tmp_path)
        refused = run([COMMAND, "-p", "guess", "-P", port, "localhost"])
        (tmp_path / "open").touch()
        assert (server.wait(), server.log) == (0, "")
    assert refused.returncode == 1 and "refused the password" in refused.stderr
    assert json.loads((tmp_path / "results.json").read_text())["river"] == 3


def test_a_worker_that_finds_no_server_says_why_and_returns(monkeypatch, capsys):
    monkeypatch.setattr("mincemeat.client.TIMEOUT_SECONDS", 0.2)
    client = mincemeat.Client()
    client.password = "bigdata"
    client.conn("127.0.0.1", free_port())
    assert "no server answered" in capsys.readouterr().err


def test_commands_beside_ours_import_the_package():
    source = f"import sys; sys.path.insert(0, {str(COMMAND.parent)!r}); from mincemeat import Server"
    assert run([sys.executable, "-c", source]).stderr == ""


def serve(datasource, mapfn, reducefn, collectfn=None, **arguments):
    server = mincemeat.Server()
    server.datasource, server.mapfn, server.reducefn = datasource, mapfn, reducefn
    server.collectfn = collectfn
    return server.run_server(**arguments)


def pairs(key, words):
    for word in words:
        yield [word, key]


def test_a_short_password_is_refused_for_a_network():
    with pytest.raises(mm.MapmillError, match="secret --new"):
        serve({1: "a"}, pairs, max, password="changeme", host="0.0.0.0", port=free_port())


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(mm.MapmillError, match=f"{port}: it is in use"):
            serve({1: "a"}, pairs, max, port=port)


def test_a_missing_function_is_named():
    with pytest.raises(mm.MapmillError, match="reducefn"):
        serve({}, pairs, None)


@pytest.mark.usefixtures("cluster")
class TestOnAChosenCluster:
    def test_collectfn_runs_once_for_each_item_and_key(self):
        found = serve({1: "aab", 2: "a"}, pairs, lambda _, values: values, lambda *both: both)
        assert found == {"a": [("a", [1, 1]), ("a", [2])], "b": [("b", [1])]}

    @pytest.mark.parametrize("result", [None, ("a", 2), [("a", 2)], {"a": {2}}])
    def test_whatever_the_reducer_returns_is_the_result(self, result):
        assert serve({1: "a"}, pairs, lambda *_: result) == {"a": result}

    def test_a_reducer_that_yields_gives_a_list(self):
        assert serve({1: "aa"}, pairs, lambda _, values: (yield from values)) == {"a": [1, 1]}

    def test_values_are_a_list_in_input_order_however_many(self):
        def many(key, count):
            return (("all", number) for number in range(key * count, (key + 1) * count))

        found = serve(dict.fromkeys(range(4), 300_000), many, lambda _, got: got == list(range(1_200_000)))
        assert found == {"all": True}

    def test_a_mapper_may_return_any_iterable_of_pairs(self):
        assert serve({1: "aab"}, lambda _, text: Counter(text).items(), lambda _, n: n) == {
            "a": [2],
            "b": [1],
        }

    def test_a_dict_that_looks_its_values_up_lazily_is_asked_for_each(self):
        class Doubling(dict):
            def __getitem__(self, key):
                return key * 2

        assert serve(Doubling(a=None), pairs, lambda _, values: values) == {"a": ["a", "a"]}

    def test_a_datasource_may_have_nothing_but_iteritems(self):
        class Items:
            def iteritems(self):
                yield 1, "a"

        assert serve(Items(), pairs, lambda _, values: values) == {"a": [1]}

    def test_an_empty_datasource_gives_an_empty_result(self):
        assert serve({}, pairs, max) == {}
