"""The shape of the source that import-linter cannot hold."""

import ast
from collections import Counter
from pathlib import Path
from typing import get_args

from mapmill_common.aggregates import Builtin
from mapmill_worker.shuffle.aggregates import AGGREGATES

ROOT = Path(__file__).resolve().parents[1]
MODULES = [path for top in ("client", "common", "master", "worker") for path in (ROOT / top).rglob("*.py")]
WRITTEN = [path for path in MODULES if "_pb2" not in path.name]


def test_no_folder_has_more_than_fifteen_modules():
    sizes = Counter(path.parent for path in MODULES)
    assert len(sizes) > 20
    assert {folder: size for folder, size in sizes.items() if size > 15} == {}


def test_no_two_classes_share_a_name():
    nodes = (node for path in WRITTEN for node in ast.walk(ast.parse(path.read_text())))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert names["Dataset"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_each_built_in_that_a_client_may_name_has_its_line_in_the_table():
    assert tuple(AGGREGATES) == get_args(Builtin)
