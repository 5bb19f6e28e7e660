from pathlib import Path

import pytest

from tests.support.harness import MAPMILL, run


@pytest.mark.parametrize(
    ("flags", "status", "named"),
    [
        ("-bogus", 1, "-bogus"),
        ("-mapper a -mapper b", 1, "more than once"),
        ("-D novalue", 1, "NAME=VALUE"),
        ("-files absent.py", 2, "absent.py"),
        ("-conf absent.xml", 2, "absent.xml"),
        ("-conf in.txt", 3, "in.txt"),
        ("-mapper com.example.WordMapper", 3, "com.example.WordMapper"),
        ("-partitioner com.example.HashPartitioner", 3, "com.example.HashPartitioner"),
        ("-inputformat org.apache.hadoop.mapred.SequenceFileInputFormat", 3, "SequenceFileInputFormat"),
        ("-outputformat org.apache.hadoop.mapred.lib.NullOutputFormat", 3, "NullOutputFormat"),
        ("-inputreader StreamXmlRecord", 3, "StreamXmlRecord"),
        ("-io typedbytes", 3, "typedbytes"),
        ("-D textinputformat.record.delimiter=.", 3, "textinputformat.record.delimiter"),
        ("-D stream.num.reduce.output.fields=2", 3, "stream.num.reduce.output.fields"),
        ("-D stream.map.input.ignoreKey=false", 3, "ignoreKey"),
        ("-D stream.map.output.field.separator=", 3, "separator"),
        ("-D mapred.output.compress=true", 3, "DefaultCodec"),
        ("-D mapred.output.compress=yes", 3, "true or false"),
        ("-numReduceTasks many", 3, "whole number"),
        ("-partitioner KeyFieldBasedPartitioner -D mapred.text.key.partitioner.options=-k0", 3, "-k0"),
        ("""-mapper "awk '{" """, 3, "quote"),
        ("-files in.txt#a,.#a", 3, "two shipped files"),
        ("-files in.txt#../a", 3, "../a"),
        ("-input hdfs://host/data", 3, "hdfs://"),
        ("-input absent*", 5, "absent*"),
        ("-input .", 5, "subfolder"),
        ("-input folder", 5, "data.snappy"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(stream, flags, status, named):
    Path("folder").mkdir()
    Path("folder/data.snappy").touch()
    ended = stream(flags)
    assert (ended.status, ended.parts) == (status, {}) and named in ended.stderr


def test_even_an_empty_output_folder_is_refused(stream):
    Path("out").mkdir()
    assert stream("").status == 4


def test_later_settings_win_and_tuning_is_accepted(stream):
    Path("job.xml").write_text(
        "<configuration><property><name>mapreduce.job.reduces</name><value>5</value></property>"
        "<property><name>mapred.textoutputformat.separator</name><value>,</value></property></configuration>"
    )
    ended = stream(
        "-conf job.xml -jobconf mapred.reduce.tasks=2 -D mapreduce.map.memory.mb=4096 -jt local "
        "-D mapreduce.task.io.sort.mb=9 -D dfs.replication=1 -D mapreduce.job.queuename=q"
    )
    assert ended.text == b"x,\n" and len(ended.parts) == 3


def test_options_without_their_class_are_pointed_out(stream):
    ended = stream("-D mapred.text.key.comparator.options=-nr", b"1\n2\n")
    assert ended.text == b"1\t\n2\t\n" and "has no effect without" in ended.stderr


def test_the_command_line_gives_help_and_asks_for_input():
    assert "-numReduceTasks" in run([*MAPMILL, "streaming", "--help"]).stdout
    bare = run([*MAPMILL, "streaming"])
    assert bare.returncode == 1 and "-input and -output are required" in bare.stderr


def test_a_line_past_the_limit_names_the_setting_that_raises_it(stream):
    line = b"x" * (2 << 20) + b"\n"
    ended = stream("-D mapmill.max.record.size=1MB -reducer NONE", line)
    assert ended.status == 1 and "line 1" in ended.stderr and "-D mapmill.max.record.size=" in ended.stderr
