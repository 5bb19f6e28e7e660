"""What the benchmarks' command lines and reports have in common."""

import argparse
import os
import platform
import signal
import sys
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
MACHINE = f"{CORES} {platform.machine()} cores, Python {platform.python_version()}"


def command_line(description: str | None, names: Collection[str]) -> argparse.ArgumentParser:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that clusters are taken down then too
    parser = argparse.ArgumentParser(description=description)
    add_selection(parser, "--only", names)
    parser.add_argument("--seed", type=int, default=0, help="of the inputs")
    parser.add_argument("--scale", type=float, default=1.0, help="of the inputs' sizes")
    return parser


def add_selection(parser: argparse.ArgumentParser, flag: str, names: Collection[str]) -> None:
    def select(text: str) -> list[str]:
        patterns = text.split(",")
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern) for name in names):
                raise argparse.ArgumentTypeError(f"{pattern!r} matches none of {', '.join(names)}")
        return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]

    advice = f"names or globs, with commas between: {', '.join(names)}"
    parser.add_argument(flag, type=select, default=list(names), metavar="NAME,..", help=advice)


def conditions(arguments: argparse.Namespace) -> str:
    return f"{MACHINE}, seed {arguments.seed}, scale {arguments.scale:g}"


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def figure(number: float | None, unit: str = "") -> str:
    if number is None:
        return ""
    return f"{number:,.0f}{unit}" if number >= 99.5 else f"{number:#.3g}{unit}"


def verdict(reached: bool) -> str:
    return "yes" if reached else "**no**"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Markdown that also reads well in a terminal."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)
