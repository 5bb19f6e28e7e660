"""The three places where functions run, and modules for them to use."""

import importlib
import sys
import textwrap

import pytest

import mapmill as mm
from tests.support.harness import RealCluster


@pytest.fixture(scope="package")
def real(tmp_path_factory):
    with RealCluster(tmp_path_factory.mktemp("real"), workers=1) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def _opened():
    clusters = {}
    yield clusters
    for cluster in clusters.values():
        cluster.close(wait=False)


def _use(place, opened, request):
    """Each has one executor, so every task meets what the tasks before it have left."""
    if place not in opened:
        is_real = place == "real"
        opened[place] = (
            request.getfixturevalue("real").connect() if is_real else mm.local(1, inline=place == "inline")
        )
    with opened[place].as_current():
        yield place


@pytest.fixture(params=["inline", "embedded", "real"])
def anywhere(request, _opened):
    yield from _use(request.param, _opened, request)


@pytest.fixture
def embedded(request, _opened):
    yield from _use("embedded", _opened, request)


@pytest.fixture
def own(tmp_path, monkeypatch):
    """`own(name, source)` writes a module beside the script, and imports it unless told not to."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def make(name, source, load=True):
        path = tmp_path / f"{name.replace('.', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        names.add(name.partition(".")[0])
        importlib.invalidate_caches()
        return importlib.import_module(name) if load else path

    yield make
    for name in [name for name in sys.modules if name.partition(".")[0] in names]:
        del sys.modules[name]
