"""An order of rows that follows from their content, so that a shuffled table gives the same sample."""

import numpy as np

#: Rows are hashed this many values at a time, which stay in the processor's cache.
HASHED_VALUES = 2**15
#: The multipliers of the SplitMix64 generator.
GOLDEN, MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


def hash_rows(rows: np.ndarray) -> np.ndarray:
    """Hash each row to 64 bits. Rows with equal values get equal hashes, whatever their type."""
    hashes = np.empty(len(rows), np.uint64)
    salts = np.arange(1, rows.shape[1] + 1, dtype=np.uint64) * GOLDEN
    step = max(1, HASHED_VALUES // rows.shape[1])
    for start in range(0, len(rows), step):
        values = np.add(rows[start : start + step], 0.0, dtype=np.float64)  # -0 becomes 0
        values[np.isnan(values)] = np.nan
        bits = values.view(np.uint64)
        bits += salts
        for _ in range(2):
            bits ^= bits >> np.uint64(32)
            bits *= MIXER
        hashes[start : start + step] = bits.sum(axis=1)
    return hashes


def sample_systematically(weights: np.ndarray, count: int) -> np.ndarray:
    """Draw positions at even steps along the running total of the weights. A heavy one is drawn often."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count))


def sample_by_hash(hashes: np.ndarray, count: int) -> np.ndarray:
    """Choose up to `count` rows at even steps in the order of their hashes. Equal rows keep their share."""
    order = np.argsort(hashes)
    return order if len(order) <= count else order[np.arange(count) * len(order) // count]
