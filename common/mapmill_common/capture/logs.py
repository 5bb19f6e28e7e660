"""The script's logging set-up, as far as another process can follow it."""

import logging
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple


class HandlerSpec(NamedTuple):
    level: int
    form: tuple[Any, ...] | None
    """The arguments of its formatter."""
    target: str
    """"stdout", "stderr" or a file's path."""


class Logging(NamedTuple):
    disabled_to: int
    loggers: dict[str, tuple[int, bool, bool, list[HandlerSpec]]]
    """The level, whether it propagates, whether it is disabled, and the handlers of each that is set up."""


def of_script(with_files: bool) -> Logging:
    loggers = {}
    for logger in _set_up():
        handlers = dict.fromkeys(_handler(handler, with_files) for handler in _real_handlers(logger))
        loggers[logger.name] = logger.level, logger.propagate, logger.disabled, list(handlers)
    return Logging(logging.root.manager.disable, loggers)


def follow(script: Logging) -> list[logging.Handler]:
    """A logger that an import has given handlers keeps those. Gives the handlers that it made."""
    made = []
    if logging.root.manager.disable != script.disabled_to:
        logging.disable(script.disabled_to)
    for name, (level, propagates, disabled, handlers) in script.loggers.items():
        logger = logging.getLogger(name)
        if logger.level != level:
            logger.setLevel(level)
        logger.propagate, logger.disabled = propagates, disabled
        for handler in () if _real_handlers(logger) else handlers:
            made.append(_opened(handler))
            logger.addHandler(made[-1])
    return made


class Saved:
    """This process's loggers, as they are now."""

    def __init__(self) -> None:
        self._disabled_to = logging.root.manager.disable
        self._loggers = {
            logger: (logger.level, logger.propagate, logger.disabled, [*logger.handlers], [*logger.filters])
            for logger in _set_up()
        }

    def restore(self) -> None:
        for logger in {*_set_up(), *self._loggers}:
            quiet = [handler for handler in logger.handlers if type(handler) is logging.NullHandler]
            state: Any = self._loggers.get(logger, (logging.NOTSET, True, False, quiet, []))
            level, logger.propagate, logger.disabled, logger.handlers[:], logger.filters[:] = state
            if logger.level != level:
                logger.setLevel(level)
        if logging.root.manager.disable != self._disabled_to:
            logging.disable(self._disabled_to)


def _set_up() -> Iterator[logging.Logger]:
    for logger in (logging.root, *list(logging.root.manager.loggerDict.values())):
        if isinstance(logger, logging.Logger) and (
            logger.level
            or logger.filters
            or logger.disabled
            or not logger.propagate
            or _real_handlers(logger)
        ):
            yield logger


def _real_handlers(logger: logging.Logger) -> list[logging.Handler]:
    return [handler for handler in logger.handlers if type(handler) is not logging.NullHandler]


def _handler(handler: logging.Handler, with_files: bool) -> HandlerSpec:
    target = "stdout" if getattr(handler, "stream", None) is sys.stdout else "stderr"
    if with_files and isinstance(handler, logging.FileHandler):
        target = handler.baseFilename
    formatter, form = handler.formatter, None
    if type(formatter) is logging.Formatter:
        marks: dict[type, str] = {logging.StrFormatStyle: "{", logging.StringTemplateStyle: "$"}
        form = formatter._fmt, formatter.datefmt, marks.get(type(formatter._style), "%"), False
    return HandlerSpec(handler.level, form, target)


def _opened(wanted: HandlerSpec) -> logging.Handler:
    handler: logging.Handler = logging.StreamHandler(sys.stdout if wanted.target == "stdout" else sys.stderr)
    if wanted.target not in ("stdout", "stderr"):
        with suppress(OSError):  # What is logged then reaches the client.
            handler = logging.FileHandler(wanted.target, encoding="utf-8", errors="backslashreplace")
    handler.setLevel(wanted.level)
    if wanted.form:
        handler.setFormatter(logging.Formatter(*wanted.form))
    return handler
