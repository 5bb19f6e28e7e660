"""Draw the trials that come as JSON on stdin into the file that is named. Needs matplotlib."""

import json
import math
import sys

import matplotlib
from matplotlib.figure import Figure

from benchmarks.field.lineup import ENGINES, WORKLOADS
from benchmarks.field.report import Trial, best_seconds
from benchmarks.reporting import figure

_COLOURS = {"mapmill": "#0b6bcb", "spark": "#d9822b", "dask": "#d9822b", "ray": "#d9822b"}
_FLOOR_COLOUR = "#a0a7b0"


def draw(trials: list[Trial], title: str, path: str) -> None:
    best = best_seconds(trials)
    workloads = [name for name in WORKLOADS if any(workload == name for workload, _ in best)]
    columns = min(3, len(workloads))
    rows = math.ceil(len(workloads) / columns)
    chart = Figure(figsize=(4 * columns, 2.3 * rows + 0.6), layout="constrained")
    chart.suptitle(f"Seconds; shorter is better, and floors are grey\n{title}", fontsize=10)
    for number, workload in enumerate(workloads, 1):
        times = {engine: best[workload, engine] for engine in ENGINES if (workload, engine) in best}
        colours = [_COLOURS.get(engine.partition("-")[0], _FLOOR_COLOUR) for engine in times]
        panel = chart.add_subplot(rows, columns, number, title=workload, xticks=[], frame_on=False)
        bars = panel.barh(list(times), list(times.values()), color=colours)
        panel.bar_label(bars, list(map(figure, times.values())), padding=3)
        panel.margins(x=0.25)
        panel.tick_params(length=0)
        panel.invert_yaxis()
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "field"})
    chart.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    run = json.load(sys.stdin)
    draw([Trial(**trial) for trial in run["trials"]], run["conditions"], sys.argv[1])
