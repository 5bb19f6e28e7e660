"""What each example prints for its own input."""

from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

# The first lines, with single spaces, and with paths from the data folder on.
ANSWERS = {
    "wordcount": ["11 the", "6 tomatoes", "5 water"],
    "accidents": ["5 UNITED STATES", "3 ANCHORAGE, AK", "2 CANADA", "2 HOUSTON, TX", "1 NORWAY", "1 TROMSØ"],
    "daily_sales": [
        "2024-05-01 BR: 3 users, 10.67 each",
        "2024-05-01 IN: 2 users, 11.15 each",
        "2024-05-01 NO: 2 users, 9.60 each",
    ],
    "join_tables": ["99.00 São Paulo", "50.00 Oslo", "4.00 Pune", "1.50 (unknown)"],
    "pagerank": ["7 nodes, 36 rounds", "0.300540 docs", "0.241814 home", "0.157917 api"],
    "total_sort": sorted((EXAMPLES / "data" / "links.txt").read_text().splitlines()),
    "inverted_index": [
        "a posts/sci.space/1 posts/sci.space/2",
        "and posts/rec.gardens/1 posts/rec.gardens/2",
        "around posts/sci.space/2",
    ],
    "newsgroups": [
        "rec.gardens: tomatoes 3, soil 2, sun 2, will 2, four 1",
        "sci.space: moon 3, orbit 3, around 1, can 1, craters 1",
    ],
    "vegetables": [
        "Map: each friend weighs one basket, and writes a note for each vegetable.",
        *["carrot: 120", "leek: 200", "carrot: 90", "potato: 310", "carrot: 100", "leek: 180", "potato: 250"],
        "Shuffle: the notes go into one pile for each kind.",
        *["carrot: [120, 90, 100]", "leek: [200, 180]", "potato: [310, 250]"],
        "Reduce: each pile is added up.",
        *["carrot: 310", "leek: 380", "potato: 560"],
    ],
}


def lines_of(output):
    return [" ".join(line.split()) for line in output.splitlines()]


def check_answer(name, output, examples=EXAMPLES):
    assert lines_of(output.replace(f"{examples}/data/", ""))[: len(ANSWERS[name])] == ANSWERS[name]
