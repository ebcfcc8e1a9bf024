"""Time centroidal beside its peers, print the tables of docs/performance.md, and draw its charts.

    python benchmarks/race.py [WORKLOAD ...] [--charts FOLDER]

scikit-learn-intelex joins in if it is installed.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from workloads import WORKLOADS

from centroidal.fitting.warmup import warm_up

PEERS = ["scikit-learn", "faiss", *["intelex"] * bool(importlib.util.find_spec("sklearnex"))]
RACES = {
    "lloyd": ["centroidal", *PEERS],
    "predict": ["centroidal", *PEERS],
    "default": ["centroidal fast", "centroidal", "centroidal plain", *PEERS, "scikit-learn mini-batch"],
}
#: By workload, then by contender: its seconds and its cost.
Results = dict[str, dict[str, dict[str, float]]]


def run(workload: str) -> dict[str, dict[str, dict[str, float]]]:
    load, clusters = WORKLOADS[workload]
    rows, rng = load(), np.random.default_rng(0)
    print(f"{workload}: {rows.shape[0]:,} × {rows.shape[1]} {rows.dtype}, k={clusters}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "rows.npy", rows)
        np.save(
            Path(folder) / "start.npy",
            rng.permutation(np.unique(rng.permutation(rows)[: 20 * clusters], axis=0))[:clusters],
        )
        command = [sys.executable, str(Path(__file__).with_name("contenders.py"))]
        return {
            race: {
                name: json.loads(subprocess.check_output([*command, name, race, folder])) for name in names
            }
            for race, names in RACES.items()
        }


def lead(row: dict[str, dict[str, float]]) -> float:
    return min(row[peer]["seconds"] for peer in PEERS) / row["centroidal"]["seconds"]


def excess(row: dict[str, dict[str, float]], name: str) -> float:
    return row[name]["cost"] / row["scikit-learn"]["cost"] - 1


def print_table(race: str, results: Results) -> None:
    names, timed_only = RACES[race], race != "default"
    print(f"\n| {race} | {' | '.join(names)} |" + " lead |" * timed_only)
    print("|---" + "|--:" * (len(names) + timed_only) + "|")
    for workload, row in results.items():
        cells = [
            f"{row[name]['seconds'] * 1000:,.1f}" + ("" if timed_only else f" ({excess(row, name):+.2%})")
            for name in names
        ]
        print(f"| {workload} | {' | '.join(cells)} |" + f" {lead(row):.1f} |" * timed_only)


def draw_speed(results: Results, path: Path) -> None:
    figure = Figure((7, 3.2), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(results))
    for shift, peer in enumerate(PEERS):
        ratios = [row[peer]["seconds"] / row["centroidal"]["seconds"] for row in results.values()]
        axes.bar_label(
            axes.bar(places + (shift - (len(PEERS) - 1) / 2) * 0.27, ratios, 0.25, label=peer),
            fmt="%.1f",
            fontsize=8,
        )
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(
        xticks=places,
        xticklabels=list(results),
        ylabel="time ÷ centroidal's",
        title="25 iterations from the same start",
    )
    axes.margins(y=0.1)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def draw_costs(results: Results, path: Path) -> None:
    figure = Figure((9, 5.5), layout="constrained")
    for place, (workload, row) in enumerate(results.items(), 1):
        axes = figure.add_subplot(-(-len(results) // 3), 3, place, xscale="log", title=workload)
        for name, marker in zip(row, "oooxs+^", strict=False):
            axes.scatter(
                row[name]["seconds"],
                100 * excess(row, name),
                marker=marker,
                label=name if place == 1 else None,
            )
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    figure.supxlabel("seconds")
    figure.supylabel("cost, % above scikit-learn's")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--charts", type=Path)
    arguments = parser.parse_args()
    list(warm_up())
    found = {workload: run(workload) for workload in arguments.workloads}
    by_race = {race: {workload: races[race] for workload, races in found.items()} for race in RACES}
    print("\nMilliseconds. In brackets, the cost against scikit-learn's.")
    for race, results in by_race.items():
        print_table(race, results)
    if arguments.charts:
        draw_speed(by_race["lloyd"], arguments.charts / "speed.png")
        draw_costs(by_race["default"], arguments.charts / "cost-and-time.png")


if __name__ == "__main__":
    main()
