"""The part of a file that a reader was given, and what becomes of its bad records."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from mapmill_common.errors import InputError
from mapmill_common.proto.formats_pb2 import FileFormat
from mapmill_common.proto.task_pb2 import SkippedRecord

_SHOWN_CHARACTERS = 200


@dataclass(slots=True)
class Source:
    file: BinaryIO
    name: bytes
    format: FileFormat
    start: int
    end: int
    skip: Callable[[SkippedRecord], None] | None

    def error(self, problem: str, line: int = 0) -> InputError:
        return InputError(f"{self._shown_name()}{f', line {line}' if line else ''}: {problem}")

    def reject(self, problem: str, line: int, record: str) -> None:
        """Fail on a bad record, or note it where skipping was asked for."""
        if len(record) > _SHOWN_CHARACTERS:
            record = record[:_SHOWN_CHARACTERS] + "..."
        if self.skip is None:
            raise self.error(f"{problem}\n  record: {record!r}" if record else problem, line) from None
        self.skip(SkippedRecord(path=self._shown_name(), line=line, record=repr(record), error=problem))

    def undecodable(self) -> str:
        """The problem with bytes that are not text."""
        return (
            f"the text is not valid {self.format.encoding or 'UTF-8'}; pass the file's own encoding=, "
            'such as encoding="cp1252" or encoding="utf-16"'
        )

    def _shown_name(self) -> str:
        return os.fsdecode(self.name).encode(errors="backslashreplace").decode()
