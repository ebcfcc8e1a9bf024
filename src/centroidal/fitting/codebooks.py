"""The "fast" fit of a codebook: many centres in few columns, as in each part of a product quantiser.

A pass over such rows is cheap beside the many steps in Python that an ordinary search takes, and those hold
the GIL. So this fit takes a quick start, and then a few over-relaxed iterations over all rows.
"""

import numpy as np

from centroidal.backends.cpu.relaxed import RelaxedShard
from centroidal.fitting.batches import can_batch
from centroidal.fitting.fit import Restart, fit, open_for_fit
from centroidal.fitting.numbering import canonical_order
from centroidal.fitting.settings import Callbacks, Clustering, Settings
from centroidal.search.codebooks import start_codebook

#: The shapes for which this is quicker than an ordinary "fast" fit. With more rows, that fit's sample wins.
CLUSTERS, COLUMNS = range(128, 513), range(2, 17)
FEWEST_ROWS_PER_CENTRE, MOST_ROWS = 64, 2**17
#: How far each iteration moves the centres, in distances to their means. Four are the fewest that reach the
#: cost of 25 plain iterations from random rows.
RELAXATIONS = (1.9, 1.9, 1.9, 1.0)


def is_codebook(shape: tuple[int, int], settings: Settings) -> bool:
    (rows, columns), clusters = shape, settings.clusters
    has_rows = FEWEST_ROWS_PER_CENTRE * clusters <= rows <= MOST_ROWS
    has_shape = has_rows and clusters in CLUSTERS and columns in COLUMNS
    return has_shape and settings.effort == "fast" and settings.restarts == 1 and can_batch(settings)


def fit_codebook(
    matrix: np.ndarray, settings: Settings, weights: np.ndarray | None, callbacks: Callbacks
) -> Clustering:
    shard, weight_scale = open_for_fit(matrix, settings, weights)
    start = start_codebook(shard, settings.clusters, np.random.default_rng(settings.seed))
    if start is None:
        return fit(matrix, settings, weights, callbacks)
    relaxations = RELAXATIONS[-settings.max_iter :]
    restart = Restart(RelaxedShard(shard, relaxations), settings, weight_scale, callbacks)
    restart.outlier_check, restart.numbering = start.check, canonical_order
    return restart.iterate(start.centres, len(relaxations), 0.0)
