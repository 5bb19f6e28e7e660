import bz2
import gzip
import random
from collections import Counter
from pathlib import Path

import pytest

from tests.client.streaming.programs import (
    PROGRAMS,
    output_lines,
    pipeline_lines,
    write_latin_1,
    write_programs,
)

LIB = "org.apache.hadoop.mapred.lib"
BY_FIELDS = (
    f"-partitioner {LIB}.KeyFieldBasedPartitioner "
    f"-D mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator"
)


@pytest.mark.parametrize(
    ("language", "more"), [*((language, []) for language in PROGRAMS), ("awk", ["-combiner", "reduce"])]
)
def test_word_count_agrees_with_the_shell_pipeline_on_latin_1(stream, tmp_path, language, more):
    write_latin_1("words.txt")
    flags = [*write_programs(tmp_path, language), *more, "-input", "words.txt", "-numReduceTasks", "3"]
    ended = stream([*flags, "-Dmapred.map.tasks=4"])
    assert list(ended.parts) == ["_SUCCESS", "part-00000", "part-00001", "part-00002"], ended.stderr
    assert b"caf\xe9" in ended.text
    assert output_lines("out") == pipeline_lines(tmp_path, "words.txt")


@pytest.mark.parametrize("more", ["", "-combiner cat"])
def test_a_secondary_sort(stream, more):
    chance = random.Random(2)
    rows = [(f"city{chance.randrange(20)}", chance.randrange(-5000, 5000) / 8) for _ in range(4000)]
    ended = stream(
        f"{BY_FIELDS} -D stream.num.map.output.key.fields=2 -D mapred.text.key.partitioner.options=-k1,1 "
        "-D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr' -D mapreduce.job.maps=3 "
        f"-mapper cat -reducer cat -numReduceTasks 3 {more}",
        "".join(f"{city}\t{number}\tnote\n" for city, number in rows).encode(),
    )
    parts = [[line.split("\t") for line in part.decode().splitlines()] for part in ended.parts.values()]
    assert sum(map(len, parts)) == len(rows) and all(parts[1:]), ended.stderr
    for part in parts:
        cities = {city for city, _, _ in part}
        expected = sorted((row for row in rows if row[0] in cities), key=lambda row: (row[0], -row[1]))
        assert [(city, float(number)) for city, number, _ in part] == expected


def test_more_lines_than_one_window_keep_their_order_within_each_key(stream):
    count = 1_500_000
    mapper = f"""awk 'BEGIN {{ for (i = 0; i < {count}; i++) printf "k%d\\t%030d\\n", i % 3, i }}'"""
    expected = b"".join(b"k%d\t%030d\n" % (key, n) for key in range(3) for n in range(key, count, 3))
    same = stream(["-mapper", mapper]).text == expected  # pytest would take minutes to show a difference
    assert same


@pytest.mark.parametrize(
    ("flags", "data", "expected"),
    [
        ("", b"b\t1\r\na\rc\t\t\n\n\xff\0", b"\t\na\t\nb\t1\nc\t\t\n\xff\0\t\n"),
        ("-reducer NONE", b"b\na\t1\n", b"b\t\na\t1\n"),
        ("-D mapred.reduce.tasks=5 -numReduceTasks 0 -combiner false", b"b\na\n", b"b\t\na\t\n"),
        (r"""-mapper "printf 'b\ra\r\nc'" """, b"", b"a\t\nb\t\nc\t\n"),
        (r"""-reducer "tr '\t' :" """, b"a\n", b"a:\t\n"),
        (r"""-reducer "tr '\t' :" -D stream.reduce.input.field.separator==""", b"a\t1\t2\n", b"a=1:2\t\n"),
        (
            "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2 -combiner cat",
            b"1.2.3.4\n1.1\n",
            b"1.1\t\n1.2\t3.4\n",
        ),
        (
            "-reducer cat -D stream.reduce.output.field.separator=:: "
            "-D stream.num.reduce.output.key.fields=2 -D mapred.textoutputformat.separator=,",
            b"a::b:::c\t1\n",
            b"a::b,:c\t1\n",
        ),
        (r"""-combiner "tr '\t' ," -D stream.reduce.output.field.separator=,""", b"a\t1\n", b"a\t1\n"),
        ("-D mapred.textoutputformat.separator=", b"a\n", b"a\n"),
        (
            "-inputformat KeyValueTextInputFormat -D key.value.separator.in.input.line=, "
            "-D stream.map.input.field.separator=: -mapper cat",
            b"a,b,c\n",
            b"a:b,c\t\n",
        ),
        (f"-mapper {LIB}.IdentityMapper -reducer {LIB}.IdentityReducer", b"b\na\n", b"a\t\nb\t\n"),
        ("-reducer 'wc -l'", b"", b""),
        ("-mapper 'grep absent' -D stream.non.zero.exit.is.failure=false", b"a\n", b""),
        ("-mapper 'echo $HOME | \"a  b\"'", b"a\n", b"$HOME | a  b\t\n"),
    ],
)
def test_lines_are_cut_and_joined_as_in_hadoop(stream, flags, data, expected):
    assert stream(flags, data).text == expected


def test_lazy_output_leaves_out_empty_parts(stream):
    assert stream("-lazyOutput -numReduceTasks 4", b"b\n").parts == {"_SUCCESS": b"", "part-00001": b"b\t\n"}


@pytest.mark.parametrize(("codec", "name", "module"), [("Gzip", "gz", gzip), ("BZip2", "bz2", bz2)])
def test_compressed_input_and_output(stream, codec, name, module):
    Path(f"in.{name}").write_bytes(module.compress(b"b\t1\na\t2\n"))
    ended = stream(
        f"-input in.{name} -D mapred.output.compress=true "
        f"-D mapred.output.compression.codec=org.apache.hadoop.io.compress.{codec}Codec"
    )
    assert module.decompress(ended.parts[f"part-00000.{name}"]) == b"a\t2\nb\t1\n"


def test_every_aggregate_type(stream):
    types = ["LongValueSum", "longvaluemax", "LongValueMin", "StringValueMax", "StringValueMin"]
    types += ["DoubleValueSum", "UniqValueCount", "ValueHistogram"]
    for name, values in (("a.txt", ["9", "10000000", "9"]), ("b.txt", ["-3", "9"])):
        Path(name).write_text("".join(f"{kind}:{kind}\t{value}\n" for kind in types for value in values))
    text = stream("-input a.txt b.txt -mapper cat -reducer aggregate").text
    assert dict(line.split("\t", 1) for line in text.decode().splitlines()) == {
        "LongValueSum": "10000024",
        "longvaluemax": "10000000",
        "LongValueMin": "-3",
        "StringValueMax": "9",
        "StringValueMin": "-3",
        "DoubleValueSum": "1.0000024E7",
        "UniqValueCount": "3",
        "ValueHistogram": "3\t1\t1\t3\t1.6666666666666667\t0.9428090415820634",
    }


def test_aggregate_counts_keys_that_fill_many_bundles(stream):
    words = random.Random(3).choices("abc", k=30_000)
    ended = stream("-reducer aggregate", "".join(f"LongValueSum:{word}\t1\n" for word in words).encode())
    assert ended.text.decode() == "".join(f"{word}\t{n}\n" for word, n in sorted(Counter(words).items()))


@pytest.mark.parametrize(("data", "named"), [(b"Mean:a\t1\n", "Mean:a"), (b"LongValueSum:a\tone\n", "one")])
def test_aggregate_names_what_it_cannot_use(stream, data, named):
    ended = stream("-reducer aggregate", data)
    assert ended.status == 1 and named in ended.stderr


def test_inputs_may_be_lists_globs_and_folders(stream, tmp_path):
    for name in ("a1", "a2", "b", "c", "d/e", "d/_skipped", "d/.hidden", "f/g/h"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name)
    flags = f"-input 'a*,{{b,absent}}' file://{tmp_path}/c -input d/ f -D mapred.input.dir.recursive=true"
    assert stream(flags).text.split() == [b"a1", b"a2", b"b", b"c", b"d/e", b"f/g/h"]
