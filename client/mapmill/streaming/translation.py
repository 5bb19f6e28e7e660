"""From flags and settings to stages: map, and unless there are no reducers, sort and reduce."""

import os
import re
import shlex

from mapmill.options import record_limit
from mapmill.session.session import Session
from mapmill.streaming import settings as names
from mapmill.streaming.files import input_files, place, ship, shipments
from mapmill.streaming.flags import Flags
from mapmill.streaming.key_parts import shuffle_rules
from mapmill.streaming.settings import BadSetting, Settings, known_class
from mapmill_common.limits import MAX_PARTITIONS
from mapmill_common.proto import job_pb2 as pb
from mapmill_common.proto.formats_pb2 import PartFormat
from mapmill_common.proto.streaming_pb2 import Command, KeyCut
from mapmill_common.splits import default_split_size

# Each split costs a start of the command, and a mapper may treat its first line as a header.
LEAST_SPLIT_BYTES = 4 << 20
_JAVA_CLASS = re.compile(r"([a-z_]\w*\.){2,}[A-Z][\w$]+")
_IDENTITY = {"mapper": "IdentityMapper", "reducer": "IdentityReducer", "combiner": "IdentityReducer"}
_SUFFIXES = {"GzipCodec": ".gz", "BZip2Codec": ".bz2"}
_ONLY_VALUES = {"io": ("text",), "fs": ("local", "file:///"), "jt": ("local",), "inputreader": ()}
_LARGEST = 2**63 - 1


class Translation:
    def __init__(self, flags: Flags, settings: Settings) -> None:
        self._flags, self._settings = flags, settings
        self._shipments = shipments(flags)
        for flag, allowed in _ONLY_VALUES.items():
            if flag in flags.single and flags.single[flag] not in allowed:
                raise BadSetting(f"-{flag} {flags.single[flag]} is not supported")

    def job(self, cluster: Session) -> pb.Job:
        flags, settings = self._flags, self._settings
        job = pb.Job(
            name=os.fsencode(settings.text(names.NAME, "streaming")).decode(errors="backslashreplace"),
            stages=self._stages(),
            destination=pb.Destination(folder=place(flags.single["output"])),
            leased=not (flags.background and cluster.launcher.outlives_client),
        )
        job.code.files.extend(ship(name, shipment, cluster) for name, shipment in self._shipments.items())
        files = input_files(flags.input, cluster.stores, settings.is_on(names.RECURSIVE, False))
        job.stages[0].files.files.extend(files)
        if names.MAX_RECORD in settings:
            limit = record_limit(settings.text(names.MAX_RECORD), names.MAX_RECORD)
            job.stages[0].files.format.max_record_size = limit
        job.options.split_size = self._split_size(sum(file.size for file in files))
        job.options.max_attempts = max(settings.number(name, 0, least=1) for name in names.ATTEMPTS)
        job.options.no_backups = not all(settings.is_on(name, True) for name in names.SPECULATIVE)
        return job

    def _stages(self) -> list[pb.Stage]:
        """Each command's lines are joined again with the separator that their next reader expects."""
        settings, parts = self._settings, self._parts()
        reduces = settings.number(names.REDUCES, 1, most=MAX_PARTITIONS)
        to_file = settings.separator(names.OUTPUT_SEPARATOR, may_be_empty=True)
        mapping = pb.Stage(description="mapper", files={"format": {"text": {"binary": True}}})
        if not reduces:
            mapping.MergeFrom(pb.Stage(steps=self._map_steps(to_file), to_parts=parts))
            return [mapping]
        reducer, combiner = self._command("reducer"), self._command("combiner")
        to_command = settings.separator("stream.reduce.input.field.separator")
        to_reducer = to_command if reducer else to_file
        reducing = pb.Stage(description="sort", shuffle={"stages": [0], "sort": {}}, to_parts=parts)
        if reducer:
            reducer.output.CopyFrom(self._cut("reduce", to_file))
            reducing.MergeFrom(pb.Stage(description="sort > reducer", steps=[{"command": reducer}]))
        if reducer and reducer.aggregate:
            to_command = to_reducer = b"\t"
            combiner = Command(aggregate=Command.COMBINE, output=self._same_cut(to_command, to_reducer))
        elif combiner:
            # One program is often both the combiner and the reducer, so the reducer's settings come first.
            if any(name in settings for name in names.REDUCE_OUTPUT):
                combiner.output.CopyFrom(self._cut("reduce", to_reducer))
            else:
                combiner.output.CopyFrom(self._same_cut(to_command, to_reducer))
        mapping.steps.extend(self._map_steps(to_command if combiner else to_reducer))
        mapping.description += " > combiner > shuffle" if combiner else " > shuffle"
        mapping.to_shuffle.CopyFrom(pb.ShuffleOutput(partitions=reduces, streaming=shuffle_rules(settings)))
        if combiner:
            mapping.to_shuffle.streaming.combiner.CopyFrom(combiner)
        return [mapping, reducing]

    def _map_steps(self, joiner: bytes) -> list[pb.Step]:
        settings, mapper = self._settings, self._command("mapper")
        formats = ("TextInputFormat", "KeyValueTextInputFormat")
        input_format = known_class("-inputformat", self._flags.single.get("inputformat", formats[0]), formats)
        has_keys = input_format == "KeyValueTextInputFormat"
        if settings.is_on(names.IGNORE_KEY, not has_keys) == has_keys:
            raise BadSetting(f"{names.IGNORE_KEY}={has_keys} is not supported with {input_format}")
        commands = []
        if has_keys:
            onward = settings.separator("stream.map.input.field.separator") if mapper else joiner
            cut = KeyCut(separator=settings.separator(names.INPUT_SEPARATOR), joiner=onward)
            commands.append(Command(output=cut))
        if mapper or not has_keys:
            commands.append(mapper or Command())
            commands[-1].output.CopyFrom(self._cut("map", joiner))
        return [pb.Step(command=command) for command in commands]

    def _cut(self, side: str, joiner: bytes) -> KeyCut:
        return KeyCut(
            separator=self._settings.separator(f"stream.{side}.output.field.separator"),
            fields=self._settings.number(f"stream.num.{side}.output.key.fields", 1, least=1),
            joiner=joiner,
        )

    def _same_cut(self, separator: bytes, joiner: bytes) -> KeyCut:
        """Finds the mapper's keys again in lines that were joined with this separator."""
        mapped = self._cut("map", joiner)
        return mapped if mapped.separator == separator else KeyCut(separator=separator, joiner=joiner)

    def _command(self, role: str) -> Command | None:
        """The mapper, reducer or combiner, or None if lines pass on unchanged."""
        text = self._flags.single.get(role, "").strip()
        if not text:
            return None
        if text == "aggregate" and role == "reducer":
            return Command(aggregate=Command.REDUCE)
        if _JAVA_CLASS.fullmatch(text) and text not in self._shipments:
            known_class(f"the {role}", text, [_IDENTITY[role]])
            return None
        program, *arguments = _words(text)
        for name, shipment in self._shipments.items():
            if "/" in program and shipment.location == os.path.abspath(program):
                program = name  # the original path exists only on this machine
        return Command(
            argv=map(os.fsencode, [program, *arguments]),
            environment=map(os.fsencode, [*self._settings.variables(), *self._flags.cmdenv]),
            idle_seconds=self._settings.number(names.TIMEOUT, 600_000, most=_LARGEST) / 1000,
            ignore_exit_status=not self._settings.is_on(names.EXIT_IS_FAILURE, True),
        )

    def _parts(self) -> PartFormat:
        if "outputformat" in self._flags.single:
            known_class("-outputformat", self._flags.single["outputformat"], ["TextOutputFormat"])
        parts = PartFormat(kind=PartFormat.RAW_LINES, skip_empty=self._flags.lazy_output)
        if self._settings.is_on(names.COMPRESS, False):
            codec = self._settings.text(names.CODEC, "org.apache.hadoop.io.compress.DefaultCodec")
            parts.suffix = _SUFFIXES[known_class(names.CODEC, codec, _SUFFIXES)]
        return parts

    def _split_size(self, total: int) -> int:
        settings = self._settings
        if maps := settings.number(names.MAPS, 0):
            size = -(-total // maps)
        else:
            size = default_split_size(total)
            while size < LEAST_SPLIT_BYTES:
                size *= 2  # so that the few tasks still share out evenly among cores
        size = min(size, settings.number(names.LARGEST_SPLIT, size, least=1, most=_LARGEST))
        return max(size, settings.number(names.LEAST_SPLIT, 0, most=_LARGEST), 1)


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        raise BadSetting(f"a quote is not closed in the command: {command}") from None
