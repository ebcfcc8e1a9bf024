"""Greedy k-means++: each new centre is the best of a few rows drawn by weight × squared distance.

One pass of the tiled kernel scores the candidates of several steps. A candidate drawn before the last
centres were chosen is kept with the chance that its distance has shrunk to, so those kept have the
distribution of a fresh draw.
"""

import math

import numpy as np

from centroidal.backends.cpu.kernels.memory import aligned, round_up
from centroidal.backends.cpu.simd.host import ROWS
from centroidal.backends.cpu.simd.jit import kernel
from centroidal.backends.cpu.simd.vectors import fma, load, maximum, minimum, splat, store, total
from centroidal.core.local_shard import LocalShard

#: Candidates scored in one pass: enough that arithmetic, not reading the rows, takes the time.
POOL = 64
#: Their scores take at most this many bytes, or the room of one step's.
POOL_BYTES = 2**24
#: Sums of this many scores cannot overflow float32.
LARGEST_SCORE = 2.0**100


@kernel
def accept_best(
    scores: np.ndarray,
    pool: np.ndarray,
    uniforms: np.ndarray,
    trials: int,
    weights: np.ndarray,
    nearest: np.ndarray,
    chosen: np.ndarray,
    count: int,
    cumulative: np.ndarray,
) -> int:
    """Add to `chosen[:count]` the best of each `trials` candidates that are kept, and return the new count.

    It updates `nearest`, and gives `cumulative` the running sum of weight × nearest after each ROWS rows.
    """
    for at in range(len(pool)):
        uniforms[at] *= nearest[pool[at]]
    tried, best, best_gain, before = 0, 0, -1.0, count
    for at in range(len(pool)):
        if uniforms[at] <= nearest[pool[at]] and (nearest[pool[at]] > 0 or count == before):
            gains = splat(np.float32(0), ROWS)
            for r in range(0, len(nearest), ROWS):
                gain = maximum(load(nearest, r, ROWS) - load(scores, (at, r), ROWS), 0)
                gains = fma(gain, load(weights, r, ROWS), gains)
            tried += 1
            if total(gains) > best_gain:
                best, best_gain = at, np.float64(total(gains))
        if tried == trials and count < len(chosen):
            for r in range(0, len(nearest), ROWS):
                store(nearest, r, minimum(load(scores, (best, r), ROWS), load(nearest, r, ROWS)))
            chosen[count], nearest[pool[best]] = pool[best], 0
            count, tried, best_gain = count + 1, 0, -1.0
    mass = 0.0
    for r in range(0, len(nearest), ROWS):
        mass += total(load(nearest, r, ROWS) * load(weights, r, ROWS))
        cumulative[r // ROWS] = mass
    return count


def draw_candidates(
    weights: np.ndarray, nearest: np.ndarray, cumulative: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """Rows by weight × nearest: first a run of ROWS, then a row within it."""
    runs = cumulative.searchsorted(uniforms[0] * cumulative[-1], side="right")
    within = (weights.reshape(-1, ROWS)[runs] * nearest.reshape(-1, ROWS)[runs]).cumsum(axis=1, dtype=float)
    return runs * ROWS + (within > uniforms[1, :, None] * within[:, -1:]).argmax(axis=1)


def choose_seeds(
    shard: LocalShard, clusters: int, rng: np.random.Generator, trials: int | None = None
) -> np.ndarray:
    """The numbers of the rows chosen. If they run out of distinct ones, the first is repeated."""
    trials = trials or 2 + int(math.log(clusters))
    most = max(trials, min(POOL, POOL_BYTES // (4 * shard.rows), trials * (1 + clusters // 4)))
    score = shard.scorer(most)
    weights, nearest = aligned((2, round_up(shard.rows, ROWS)), np.float32)
    shares = 1 / shard.rows if shard.weights is None else shard.weights / shard.weight
    weights[: shard.rows] = np.maximum(shares, 2.0**-50)
    nearest[: shard.rows], cumulative = LARGEST_SCORE, np.empty(len(weights) // ROWS)
    first = shard.locate(rng.random(1))
    chosen = np.full(clusters, first[0])
    count = accept_best(score(first), first, np.zeros(1), 1, weights, nearest, chosen, 0, cumulative)
    while count < clusters and cumulative[-1] > 0:
        # The distances change less with each centre, so later passes can serve more steps.
        steps = min(1 + count // 3, clusters - count)
        uniforms = rng.random((3, min(most, steps * trials + steps * trials // 3 * (steps > 1))))
        pool = draw_candidates(weights, nearest, cumulative, uniforms)
        count = accept_best(
            score(pool), pool, uniforms[2], trials, weights, nearest, chosen, count, cumulative
        )
    return chosen
