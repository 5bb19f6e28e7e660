"""Hadoop's settings. Each is honoured, known to leave the result alone, the user's own, or refused."""

import os
import re
from collections.abc import Collection
from xml.etree import ElementTree

from mapmill.streaming.flags import Flags
from mapmill_common.errors import MapmillError

REDUCES = "mapreduce.job.reduces"
MAPS = "mapreduce.job.maps"
NAME = "mapreduce.job.name"
KEY_SEPARATOR = "mapreduce.map.output.key.field.separator"
PARTITIONER = "mapreduce.job.partitioner.class"
PARTITIONER_OPTIONS = "mapreduce.partition.keypartitioner.options"
PARTITIONER_FIELDS = "num.key.fields.for.partition"
COMPARATOR = "mapreduce.job.output.key.comparator.class"
COMPARATOR_OPTIONS = "mapreduce.partition.keycomparator.options"
INPUT_SEPARATOR = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
OUTPUT_SEPARATOR = "mapreduce.output.textoutputformat.separator"
COMPRESS = "mapreduce.output.fileoutputformat.compress"
CODEC = "mapreduce.output.fileoutputformat.compress.codec"
TIMEOUT = "mapreduce.task.timeout"
RECURSIVE = "mapreduce.input.fileinputformat.input.dir.recursive"
LEAST_SPLIT = "mapreduce.input.fileinputformat.split.minsize"
LARGEST_SPLIT = "mapreduce.input.fileinputformat.split.maxsize"
ATTEMPTS = ("mapreduce.map.maxattempts", "mapreduce.reduce.maxattempts")
SPECULATIVE = ("mapreduce.map.speculative", "mapreduce.reduce.speculative")
REDUCE_OUTPUT = ("stream.reduce.output.field.separator", "stream.num.reduce.output.key.fields")
IGNORE_KEY = "stream.map.input.ignoreKey"
EXIT_IS_FAILURE = "stream.non.zero.exit.is.failure"
MAX_RECORD = "mapmill.max.record.size"

_NEW_NAMES = {
    "mapred.reduce.tasks": REDUCES,
    "mapred.map.tasks": MAPS,
    "mapred.job.name": NAME,
    "map.output.key.field.separator": KEY_SEPARATOR,
    "mapred.partitioner.class": PARTITIONER,
    "mapred.text.key.partitioner.options": PARTITIONER_OPTIONS,
    "mapred.output.key.comparator.class": COMPARATOR,
    "mapred.text.key.comparator.options": COMPARATOR_OPTIONS,
    "key.value.separator.in.input.line": INPUT_SEPARATOR,
    "mapred.textoutputformat.separator": OUTPUT_SEPARATOR,
    "mapred.output.compress": COMPRESS,
    "mapred.output.compression.codec": CODEC,
    "mapred.task.timeout": TIMEOUT,
    "mapred.input.dir.recursive": RECURSIVE,
    "mapred.min.split.size": LEAST_SPLIT,
    "mapred.max.split.size": LARGEST_SPLIT,
    "mapred.map.max.attempts": ATTEMPTS[0],
    "mapred.reduce.max.attempts": ATTEMPTS[1],
    "mapred.map.tasks.speculative.execution": SPECULATIVE[0],
    "mapred.reduce.tasks.speculative.execution": SPECULATIVE[1],
}
_HONOURED = {
    *_NEW_NAMES.values(),
    *(f"stream.{side}.{way}.field.separator" for side in ("map", "reduce") for way in ("input", "output")),
    *(f"stream.num.{side}.output.key.fields" for side in ("map", "reduce")),
    PARTITIONER_FIELDS,
    IGNORE_KEY,
    EXIT_IS_FAILURE,
}
_HADOOP_PREFIX = re.compile(r"(mapred|mapreduce|stream|map|reduce|io|fs|hadoop|textinputformat|aggregate)\.")
# Settings that cannot change the result: resources, queues and the tuning of Hadoop itself.
_HARMLESS = re.compile(
    r"""
    .*\.(memory\.mb|cpu\.vcores|java\.opts|log\.level|ulimit|queue\.?name|job\.priority|job\.tags)
    | .*\b(io\.sort|shuffle|slowstart|jvm|ubertask|counters|speculative|running\.(map|reduce)\.limit)\b.*
    | mapreduce\.map\.(sort\.spill\.percent|output\.compress(\.codec)?)
    | mapred\.(compress\.map\.output|map\.output\.compression\.codec|output\.compression\.type)
    | mapreduce\.(output\.fileoutputformat\.compress\.type|fileoutputcommitter\.algorithm\.version)
    | mapreduce\.framework\.name | mapred\.create\.symlink | io\.file\.buffer\.size | hadoop\.tmp\.dir
    """,
    re.VERBOSE,
)


class BadSetting(MapmillError):
    """A setting or a class is wrong, or asks for what mapmill cannot do."""


class Settings:
    def __init__(self, flags: Flags) -> None:
        given = [entry for path in flags.conf for entry in _from_xml(path)]
        given += [definition.partition("=")[::2] for definition in flags.definitions]
        self._values = {_NEW_NAMES.get(name.strip(), name.strip()): value for name, value in given}
        for name, value in self._values.items():
            if _HADOOP_PREFIX.match(name) and name not in _HONOURED and not _HARMLESS.fullmatch(name):
                raise BadSetting(f"{name}={value} is not supported, and could change the result")
        for flag, name in (("numReduceTasks", REDUCES), ("partitioner", PARTITIONER)):
            if flag in flags.single:
                self._values[name] = flags.single[flag]
        if flags.single.get("reducer") == "NONE":
            self._values[REDUCES] = "0"
        self._values.setdefault(REDUCES, "1")

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def text(self, name: str, default: str = "") -> str:
        return self._values.get(name, default)

    def number(self, name: str, default: int, least: int = 0, most: int = 2**31 - 1) -> int:
        text = self.text(name, str(default)).strip()
        if name in self and not (re.fullmatch("[0-9]{1,19}", text) and least <= int(text) <= most):
            raise BadSetting(f"{name} must be a whole number from {least} to {most}, not {text!r}")
        return int(text)

    def is_on(self, name: str, default: bool) -> bool:
        text = self.text(name, str(default)).strip().lower()
        if text not in ("true", "false"):
            raise BadSetting(f"{name} must be true or false, not {text!r}")
        return text == "true"

    def separator(self, name: str, may_be_empty: bool = False) -> bytes:
        text = self.text(name, "\t")
        if "\n" in text or "\r" in text or not (text or may_be_empty):
            raise BadSetting(f"{name} cannot be {text!r}")
        return os.fsencode(text)

    def variables(self) -> list[str]:
        """Every setting, under its old name too, as a command sees it."""
        old = {name: self._values[new] for name, new in _NEW_NAMES.items() if new in self}
        return [
            f"{re.sub('[^A-Za-z0-9]', '_', name)}={value}" for name, value in (self._values | old).items()
        ]


def known_class(role: str, name: str, known: Collection[str]) -> str:
    """The last part of the name of one of Hadoop's own classes."""
    package, _, last = name.strip().rpartition(".")
    if last not in known or not (package.startswith("org.apache.hadoop.") or not package):
        raise BadSetting(f"mapmill cannot run the Java class {name} as {role}; it has {', '.join(known)}")
    return last


def _from_xml(path: str) -> list[tuple[str, str]]:
    try:
        properties = ElementTree.parse(path).iter("property")
    except ElementTree.ParseError as error:
        raise BadSetting(f"{path} is not a Hadoop configuration file: {error}") from None
    return [(entry.findtext("name", ""), entry.findtext("value", "")) for entry in properties]
