"""Tracebacks that show the user's frames and not the engine's."""

import re
import traceback

_ENGINE_FILE = re.compile(r"/(mapmill(_common|_worker)|cloudpickle|(site-packages|client)/mapmill)/")


def user_traceback(error: BaseException) -> str:
    if isinstance(error, RuntimeError) and isinstance(error.__cause__, StopIteration):
        error = error.__cause__
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not _ENGINE_FILE.search(frame.filename)]
    report.stack = traceback.StackSummary.from_list(frames)
    return "".join(report.format()).rstrip()
