"""Hadoop Streaming's flags."""

import argparse
import re
from dataclasses import dataclass, field
from typing import NoReturn

from mapmill_common.errors import UsageError

USAGE = """\
Usage: mapmill streaming -input PATH... -output FOLDER [-mapper COMMAND] [-reducer COMMAND] [FLAGS]

Run a Hadoop Streaming job on this machine's cores, or on the cluster in MAPMILL_MASTER.

  -input PATH...        Files, folders or globs: plain paths, shared:// or s3://. Commas part them too.
  -output FOLDER        It must not exist.
  -mapper COMMAND       Split at spaces outside quotes, and run without a shell. Default: lines pass as is.
  -reducer COMMAND      Likewise; or NONE, for no shuffle; or aggregate.
  -combiner COMMAND     Runs on each map task's sorted lines.
  -numReduceTasks N     Default: 1. With 0 there is no shuffle.
  -files A,B#NAME       Files or folders for the commands' working folder. Also -file, -cacheFile.
  -archives A,B#NAME    Zip or tar files to unpack there. Also -cacheArchive.
  -cmdenv NAME=VALUE    A variable for the commands.
  -D NAME=VALUE         A Hadoop setting, by its old or new name. Also -jobconf, and -conf FILE.xml.
  -partitioner CLASS    KeyFieldBasedPartitioner or HashPartitioner.
  -inputformat CLASS    TextInputFormat or KeyValueTextInputFormat.
  -lazyOutput           Leave out empty part files.
  -background           On a cluster, print the job's id and do not wait.
  -verbose              Print the job's stages.

Exit status: 0 done, 1 wrong usage or a failed job, 2 a file to ship is missing, 3 a wrong or unsupported
setting, 4 the output exists, 5 missing input or another I/O error, 6 interrupted."""

_SINGLE = ("output", "mapper", "reducer", "combiner", "numReduceTasks", "partitioner", "inputformat")
_SINGLE_RARE = ("outputformat", "inputreader", "io", "fs", "jt")
_REPEATED = {
    "input": ("-input",),
    "files": ("-files", "-file", "-cacheFile"),
    "archives": ("-archives", "-cacheArchive"),
    "cmdenv": ("-cmdenv",),
    "definitions": ("-D", "-jobconf"),
    "conf": ("-conf",),
}
_SWITCHES = {
    "lazy_output": ("-lazyOutput",),
    "background": ("-background",),
    "verbose": ("-verbose", "-debug"),
    "help": ("-help", "-info", "-h"),
}
# Flags that serve only Java classes, which are refused anyway, or the debugging of a failed task.
WITHOUT_EFFECT = ("libjars", "mapdebug", "reducedebug", "additionalconfspec")


@dataclass
class Flags:
    single: dict[str, str] = field(default_factory=dict)
    """The flags that take one value, by name."""
    input: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    archives: list[str] = field(default_factory=list)
    cmdenv: list[str] = field(default_factory=list)
    definitions: list[str] = field(default_factory=list)
    conf: list[str] = field(default_factory=list)
    lazy_output: bool = False
    background: bool = False
    verbose: bool = False
    help: bool = False


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def parse(arguments: list[str]) -> Flags:
    parser = _Parser(add_help=False, allow_abbrev=False)
    singles = (*_SINGLE, *_SINGLE_RARE, *WITHOUT_EFFECT)
    for name in singles:
        parser.add_argument(*_spellings(f"-{name}", *(["-dfs"] if name == "fs" else [])), action="append")
    for name, words in _REPEATED.items():
        parser.add_argument(*_spellings(*words), dest=name, action="extend", nargs="+", default=[])
    for name, words in _SWITCHES.items():
        parser.add_argument(*_spellings(*words), dest=name, action="store_true")
    # argparse would take "-Dname=a value" for a stray word, because of its space.
    apart = [part for word in arguments for part in (["-D", word[2:]] if re.match("-D.+=", word) else [word])]
    found = vars(parser.parse_args(apart))
    given = {name: values for name in singles if (values := found.pop(name))}
    for name, values in given.items():
        if len(set(values)) > 1:
            raise UsageError(f"-{name} is given more than once")
    flags = Flags({name: values[0] for name, values in given.items()}, **found)
    if not flags.help and not (flags.input and flags.single.get("output")):
        raise UsageError("-input and -output are required")
    for entry in (*flags.definitions, *flags.cmdenv):
        if entry.find("=") < 1:
            raise UsageError(f"-D and -cmdenv take NAME=VALUE, not {entry!r}")
    return flags


def _spellings(*words: str) -> list[str]:
    return [spelling for word in words for spelling in (f"-{word}", word)]
