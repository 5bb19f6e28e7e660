"""The part of a file that a reader was given, and what becomes of its bad records."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from mapmill_common.errors import InputError
from mapmill_common.limits import MAX_RECORD_BYTES, MAX_WHOLE_FILE_BYTES
from mapmill_common.proto.formats_pb2 import FileFormat
from mapmill_common.proto.task_pb2 import SkippedRecord
from mapmill_common.sizes import format_size

_SHOWN_CHARACTERS = 200


@dataclass(slots=True)
class FileSource:
    file: BinaryIO
    name: bytes
    format: FileFormat
    start: int
    end: int
    skip: Callable[[SkippedRecord], None] | None

    @property
    def record_limit(self) -> int:
        usual = MAX_WHOLE_FILE_BYTES if self.format.HasField("whole") else MAX_RECORD_BYTES
        return self.format.max_record_size or usual

    def limit_advice(self) -> str:
        size = format_size(4 * self.record_limit).replace(" ", "")
        if self.format.text.binary:
            return f"raise the limit with -D mapmill.max.record.size={size}"
        return f'raise the limit with mm.options(max_record_size="{size}")'

    def too_large(self, what: str, line: int = 0) -> InputError:
        advice = self.limit_advice()
        if self.format.HasField("jsonl"):
            advice += ", or use read_json if the file is one JSON array"
        limit = format_size(self.record_limit)
        return self.error(f"{what} is larger than {limit}, the most that one record may take; {advice}", line)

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
        """The error message for bytes that are not valid in the file's encoding."""
        return (
            f"the text is not valid {self.format.encoding or 'UTF-8'}; pass the file's own encoding=, "
            'such as encoding="cp1252" or encoding="utf-16"'
        )

    def _shown_name(self) -> str:
        return os.fsdecode(self.name).encode(errors="backslashreplace").decode()
