"""`explain()` runs nothing."""

import os
from pathlib import Path

import mapmill as mm
from tests.support.harness import run_script


def test_it_starts_no_cluster(tmp_path):
    (tmp_path / "a.txt").write_text("x\n")
    done = run_script(
        tmp_path,
        """
        import psutil, mapmill as mm
        rows = mm.read_sql("sqlite:///none.db", "SELECT 1")
        mm.read_text("a.txt").union(mm.from_pairs({1: bytes(1 << 20)})).join(rows).explain()
        print(psutil.Process().children())
        """,
    )
    assert done.stdout.splitlines()[-2:] == ["stage 5: join(inner)  (after 2, 3, 4)", "[]"], done.stderr


def test_it_uploads_nothing_and_lists_shared_files_on_the_current_cluster(capsys):
    weights = os.urandom(1 << 20)
    with mm.local(workers=1) as cluster:
        mm.from_pairs({1: 1}).write_text("shared://numbers")
        store = Path(cluster.launcher.store_folder)
        mm.read_text("shared://numbers").union(mm.from_pairs({1: weights})).map_values(
            lambda _: weights
        ).explain()
        assert not list(store.glob("*/*/uploads/*"))
    assert capsys.readouterr().out.startswith("stage 0: read_text > map_values(lambda)\n")
