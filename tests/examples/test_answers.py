"""The examples, on their own inputs and on public data."""

import random
import re
import sys
from collections import defaultdict

import networkx as nx
import pytest

import mapmill as mm
from tests.examples.answers import EXAMPLES, check_answer
from tests.support.harness import run


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_each_runs_with_no_argument_and_leaves_nothing_behind(name, tmp_path):
    done = run([sys.executable, EXAMPLES / f"{name}.py"], cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    check_answer(name, done.stdout)
    assert not list(tmp_path.iterdir())


def test_the_words_of_eight_books(example, shared_data):
    assert example("wordcount", shared_data / "gutenberg")[:3] == ["32,142 the", "23,886 and", "15,822 to"]
    lines = mm.read_text(shared_data / "gutenberg")
    counts = lines.map(lambda _, line: [(word, 1) for word in line.lower().split()]).reduce("sum").to_dict()
    assert (sum(counts.values()), len(counts)) == (608_645, 45_908)


def test_the_accident_table_needs_its_last_row_skipped(example, shared_data):
    with pytest.raises(mm.JobFailed, match="line 4415"):
        example("accidents", shared_data / "AviationData.csv")
    printed = example("accidents", shared_data / "AviationData.csv", "--skip-bad-records", 1)
    assert printed[:3] == ["4,374 UNITED STATES", "26 HOUSTON, TX", "20 ANCHORAGE, AK"]


def test_accidents_as_a_spreadsheet_saves_them(example, tmp_path):
    text = "Accidents;;\r\nCountry;Location;\r\nNorway;Mo\xa0i Rana ;\r\n;;\r\nNORWAY;Mo i Rana;\r\n"
    (tmp_path / "A.CSV").write_bytes(text.encode("cp1252"))
    printed = example("accidents", tmp_path / "A.CSV", "--skip-rows", 1, "--encoding", "cp1252")
    assert printed == ["2 MO I RANA", "2 NORWAY"]


def check_pagerank(example, edges, out):
    printed = example("pagerank", edges, "--out", out)
    graph = nx.read_edgelist(edges, create_using=nx.DiGraph)
    expected = nx.pagerank(graph, tol=1e-13, max_iter=1000)
    ranks = {node: float(rank) for node, rank in (line.split("\t") for _, line in mm.read_text(out))}
    assert ranks == pytest.approx(expected, rel=0, abs=1e-6)
    assert sum(ranks.values()) == pytest.approx(1)
    return graph, printed


def test_pagerank_with_dead_ends_loops_and_repeated_edges(example, tmp_path):
    (tmp_path / "edges").write_text("# a comment\na b\na b\na c\n\nb b\nb c\nd a\n")
    check_pagerank(example, tmp_path / "edges", tmp_path / "out")


def test_pagerank_on_wiki_vote_agrees_with_networkx(example, shared_data, tmp_path):
    graph, printed = check_pagerank(example, shared_data / "Wiki-Vote.txt", tmp_path / "out")
    assert printed[0].startswith("7,115 nodes")
    assert graph.number_of_edges() == 103_689
    assert sum(not degree for _, degree in graph.out_degree) == 1_005


def test_the_sort_is_total_across_parts(example, tmp_path):
    generator = random.Random(1)
    lines = ["".join(generator.choices("aBé 0\t", k=generator.choice([0, 2, 200]))) for _ in range(30_000)]
    (tmp_path / "in.txt").write_text("".join(f"{line}\n" for line in lines))
    example("total_sort", tmp_path / "in.txt", "--out", tmp_path / "out")
    parts = [part.read_text().splitlines() for part in sorted((tmp_path / "out").glob("part-*"))]
    assert sum(map(bool, parts)) > 1
    assert [line for part in parts for line in part] == sorted(lines)


def test_the_index_holds_every_word_with_exactly_its_files(example):
    index = defaultdict(set)
    for path in (EXAMPLES / "data" / "posts").glob("*/*"):
        for word in re.findall(r"\w+", path.read_text().lower()):
            index[word].add(str(path))
    assert example("inverted_index") == [" ".join([word, *sorted(index[word])]) for word in sorted(index)]


def test_an_accent_saved_apart_stays_in_its_word(example, tmp_path):
    (tmp_path / "a").write_text("Subject: x\n\ncafé cafe\u0301\n")
    assert example("inverted_index", tmp_path)[0] == f"café {tmp_path}/a"
    assert example("newsgroups", tmp_path) == [f"{tmp_path.name}: café 2"]


def test_old_posts_are_read_without_headers_and_quotes(example, tmp_path):
    (tmp_path / "alt.tea").mkdir()
    (tmp_path / "alt.tea" / "1").write_bytes(b"Subject: header\r\n\r\n> quoted\r\nTh\xe9 and th\xe9\r\n")
    with pytest.raises(mm.JobFailed, match="encoding="):
        example("newsgroups", tmp_path)
    assert example("newsgroups", tmp_path, "--encoding", "latin-1") == ["alt.tea: thé 2"]
