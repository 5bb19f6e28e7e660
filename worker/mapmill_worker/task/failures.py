"""Say why an attempt failed: the user's own traceback, the file and line or the key, and the record."""

import errno
import reprlib
import traceback
from contextlib import closing

from mapmill_common.encoding.batch import Batch
from mapmill_common.errors import DamagedFile, InputError, OutputError, UsageError
from mapmill_common.proto.task_pb2 import Failure, SkippedRecord
from mapmill_common.store.locations import Stores
from mapmill_common.tracebacks import user_traceback
from mapmill_worker.attempt import CommandFailed
from mapmill_worker.formats.readers import line_of
from mapmill_worker.input_files import InputFiles, shown_name

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 500
_brief.maxdict = _brief.maxlist = _brief.maxtuple = 30

# These errors are the program's or the machine's fault, so skipping a record would not help.
_NEVER_THE_RECORD = (ImportError, NameError, MemoryError, UsageError)
# Matched by exact type, since libraries such as xml.etree subclass SyntaxError for malformed data.
_PYTHON_SYNTAX = (SyntaxError, IndentationError, TabError)


class RecordFailed(Exception):
    """A function failed on `record`, which is a batch of one row."""

    def __init__(self, error: BaseException, record: Batch) -> None:
        self.error = error
        self.record = record


def failure(error: BaseException, stores: Stores) -> Failure:
    record = None
    if isinstance(error, RecordFailed):
        record, error = error.record, error.error
    if isinstance(error, DamagedFile):
        return Failure(reason=Failure.LOST_INPUT, message=str(error), lost_path=error.path)
    reason, message = _explain(error)
    if isinstance(error, RecursionError) and not record:  # No function ran, so a retry would fail too.
        reason, message = Failure.FATAL, f"a value is nested too deeply to be stored\n{message}"
    if record and not isinstance(error, InputError):
        path, line = _place(record, stores)
        where = f"{path}, line {line}" if line else path or f"key {_brief.repr(record.keys[0])}"
        message += f"\nInput: {where}\nRecord: {_brief.repr(record.values[0])}"
    return Failure(reason=reason, message=_sendable(message))


def is_bad_record(error: Exception) -> bool:
    """Whether `skip_bad_records` may pass over the record that led to this error.

    Only `raise ... from` and groups count as wrapping. An error in an `except` block may be a new matter,
    as when a function falls back on a slower library.
    """
    if type(error) in _PYTHON_SYNTAX:
        return False
    seen: set[int] = set()
    stack: list[BaseException | None] = [error]
    while stack:
        if (link := stack.pop()) is None or id(link) in seen:
            continue
        if isinstance(link, _NEVER_THE_RECORD) or _is_broken_module(link):
            return False
        seen.add(id(link))
        stack += [link.__cause__, *(link.exceptions if isinstance(link, BaseExceptionGroup) else ())]
    return True


def _is_broken_module(error: BaseException) -> bool:
    """Only a SyntaxError in a .py file counts. Others, as from `ast.literal_eval`, may be the record's."""
    return isinstance(error, SyntaxError) and str(error.filename).endswith(".py")


def skipped_record(error: Exception, record: Batch, stores: Stores) -> SkippedRecord:
    path, line = _place(record, stores)
    value = record.values[0]
    text = value[: _brief.maxstring] if isinstance(value, str) else _brief.repr(value)
    problem = traceback.format_exception_only(error)[-1].strip()[:2000]
    return SkippedRecord(path=_sendable(path), line=line, record=_sendable(text), error=_sendable(problem))


def _explain(error: BaseException) -> tuple["Failure.Reason", str]:
    if isinstance(error, InputError | OutputError):
        return Failure.FATAL, str(error)
    if isinstance(error, CommandFailed):
        return Failure.EXCEPTION, str(error)
    message = user_traceback(error)
    if isinstance(error, UsageError):
        return Failure.FATAL, message
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Failure.FATAL, f"the disk is full; free some space and run the job again\n{message}"
    if isinstance(error, SystemExit):
        message += f"\nThe function called sys.exit({error.code!r})."
    elif isinstance(error, ModuleNotFoundError):
        package = (error.name or "").partition(".")[0]
        message += f"\nThe package {package!r} is missing on the workers; install it there."
        message += " For Compose, add it to EXTRA_PACKAGES and run `docker compose up --build`."
    return Failure.EXCEPTION, message


def _place(record: Batch, stores: Stores) -> tuple[str, int]:
    if record.origin is None:
        return "", 0
    file = record.origin.file
    name = shown_name(file)
    try:
        with closing(InputFiles(stores)) as files, files.open(file) as source:
            return name, line_of(source, record.origin) or 0
    except (OSError, InputError):
        return name, 0  # the first failure matters more than this one


def _sendable(text: str) -> str:
    """Protobuf refuses lone surrogates."""
    return text.encode(errors="backslashreplace").decode()
