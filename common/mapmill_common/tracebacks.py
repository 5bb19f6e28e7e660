"""Tracebacks that show the user's frames, with their source, and not the engine's."""

import linecache
import marshal
import re
import traceback
from types import CodeType

_ENGINE_FILE = re.compile(r"/(mapmill(_common|_worker)|cloudpickle|(site-packages|client)/mapmill)/")


def user_traceback(error: BaseException) -> str:
    if isinstance(error, RuntimeError) and isinstance(error.__cause__, StopIteration):
        error = error.__cause__
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not _ENGINE_FILE.search(frame.filename)]
    report.stack = traceback.StackSummary.from_list(frames)
    return "".join(report.format()).rstrip()


def dump_code(code: CodeType) -> tuple[bytes, list[str]]:
    """Keeps the file's name, which cloudpickle drops, and the source lines, which a worker may lack."""
    last = max((line for _, _, line in code.co_lines() if line), default=0)
    return marshal.dumps(code), linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last]


def load_code(data: bytes, lines: list[str]) -> CodeType:
    code: CodeType = marshal.loads(data)
    name, start = code.co_filename, code.co_firstlineno - 1
    known = linecache.getlines(name)
    if known[start : start + len(lines)] != lines:
        before = known[:start] + ["\n"] * (start - len(known))
        linecache.cache[name] = (0, None, before + lines + known[start + len(lines) :], name)
    return code
