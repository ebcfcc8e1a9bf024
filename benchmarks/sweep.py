"""Look for slow corners: time each feature beside its fastest peer, on inputs that nothing was tuned to.

    python benchmarks/sweep.py [TEXT ...] [--seed N] [--list]

Only the cases whose names hold one of the texts are run. A lead below 1 means that a peer was faster.
"Cost" is centroidal's sum of squares over that peer's.
"""

import argparse
import contextlib
import subprocess
import sys
import time
import warnings
from typing import Any

from sweep_cases import CASES
from sweep_races import OURS, Job, Race

#: Contenders take this many turns each, but no more once they have used this many seconds.
TURNS, PATIENCE = 3, 1.0
#: A quick job is repeated for this many seconds in each turn.
TURN = 0.02
#: OpenMP and BLAS threads spin for about this many seconds after a call, and would slow the next contender.
PAUSE = 0.1


def take_turn(job: Job) -> tuple[list[float], Any]:
    time.sleep(PAUSE)
    times: list[float] = []
    while sum(times) < TURN:
        began = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - began)
    return times, result


def run(name: str, race: Race) -> tuple[float, str]:
    """The lead, and a line that reports it. The shortest time counts, so a first turn is a warm-up."""
    times: dict[str, list[float]] = {contender: [] for contender in race.jobs}
    results = {}
    for _ in range(TURNS):
        for contender, job in race.jobs.items():
            if sum(times[contender]) < PATIENCE:
                latest, results[contender] = take_turn(job)
                times[contender] += latest
    ours = min(times.pop(OURS))
    theirs, peer = min((min(taken), contender) for contender, taken in times.items())
    line = f"{name:<44}{ours * 1000:>11,.3f} ms   {peer:<13}{theirs * 1000:>11,.3f} ms"
    line += f"   lead {theirs / ours:6.2f}"
    if race.cost:
        line += f"   cost {race.cost(results[OURS]) / race.cost(results[peer]):.4f}"
    return theirs / ours, line


def warm_up() -> None:
    """Compile the kernels, and load the ones that most cases share."""
    subprocess.run([sys.executable, "-m", "centroidal", "warmup"], check=True, capture_output=True)
    for name in ("defaults: small", "rounds: small"):
        with contextlib.ExitStack() as stack:
            for job in CASES[name](0, stack).jobs.values():
                job()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("texts", nargs="*", default=[""], metavar="TEXT")
    parser.add_argument("--seed", type=int, default=0, help="of the data and of every contender")
    parser.add_argument("--list", action="store_true", help="print the names, and run nothing")
    arguments = parser.parse_args()
    names = [name for name in CASES if any(text in name for text in arguments.texts)]
    if not names:
        parser.error("no case has such a name; --list prints them")
    if arguments.list:
        print(*names, sep="\n")
        return
    warnings.simplefilter("ignore")
    warm_up()
    found = []
    for name in names:
        with contextlib.ExitStack() as stack:
            found.append(run(name, CASES[name](arguments.seed, stack)))
        print(found[-1][1], flush=True)
    print(f"\nWorst first. A peer was faster in {sum(lead < 1 for lead, _ in found)} of {len(found)} cases.")
    print(*(line for _, line in sorted(found)), sep="\n")


if __name__ == "__main__":
    main()
