"""Measure how mapmill scales. The exit status is 1 if a measurement fails or an answer is wrong."""

import sys
import traceback

from benchmarks.reporting import command_line, conditions, figure, progress, table, verdict
from benchmarks.scale import clusters, growth
from benchmarks.scale.comparing import Settings

_MEASUREMENTS = {
    "two-workers": clusters.two_workers,
    "sleeping": clusters.sleeping,
    "compose": clusters.compose,
    "ray": clusters.ray,
    "tenfold": growth.tenfold,
    "big-sort": growth.big_sort,
    "one-file": growth.one_file,
    "rounds": growth.rounds,
}


def main() -> int:
    parser = command_line(__doc__, _MEASUREMENTS)
    parser.add_argument(
        "--repeats", type=int, default=2, help="where two times are compared; the best counts"
    )
    arguments = parser.parse_args()
    settings = Settings(arguments.seed, arguments.scale, arguments.repeats)
    rows, failed = [], False
    for name in arguments.only:
        try:
            for what, detail, value, least, most in _MEASUREMENTS[name](settings):
                progress(f"{name}: {figure(value)} ({detail})")
                target = f"at least {least:g}" if least else f"at most {most:g}"
                rows.append([name, what, detail, figure(value), target, verdict(least <= value <= most)])
        except (Exception, SystemExit):
            progress(traceback.format_exc())
            rows.append([name, "", "", "", "", "**failed**"])
            failed = True
    header = ["Name", "What", "From", "Measured", "Must reach", "Reached"]
    print(f"{conditions(arguments)}\n\n{table(header, rows)}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
