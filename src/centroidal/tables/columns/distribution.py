"""What a sample of a column's numbers shows: codes for no answer, wild values, skew and the usual range.

Every function takes the numbers sorted, without NaN.
"""

import re

import numpy as np

#: What questionnaires and instruments put for no answer: 7 to 9, 77, 88, 96 to 99, 999.9, -1 to -9, -99...
CODE = re.compile(r"[7-9]|-[1-9]|-?(7{2,}|8{2,}|9+[6-9](\.9+)?)")
#: Unless it is far off, a code is in at most this share of the cells.
CODED_SHARE = 0.3
#: A column of this many different values, or more, is taken to be continuous.
MANY_VALUES = 20
#: The bulk of a column leaves out this share at each end: more than tables have of typing errors.
TRIMMED_SHARE = 0.03
#: A value is wild from this many widths of the bulk beyond it. For a normal column that is 13 deviations.
FENCE_WIDTHS = 3.0
#: Among fewer values than this, nothing can be called wild.
FEWEST_VALUES = 15
#: Far values are a group, and not errors, if this many and this share lie within one width of the bulk.
GROUP_ROWS, GROUP_SHARE = 5, 0.002
#: So are this share, within a factor of two of each other in their distance from the middle.
WIDE_GROUP_SHARE = 0.01
#: An exponential distribution has skewness 2. Beyond that, a few rows tend to take clusters for themselves.
HEAVY_SKEW = 2.0
#: A logarithm must leave at most this share of the skewness. It cannot if the cause is a far group.
TAMED_SKEW = 0.75


def find_codes(numbers: np.ndarray) -> tuple[float, ...]:
    """Find the repeated values, such as 99 or -1, that look like codes and stand apart from all others."""
    values, counts = np.unique(numbers, return_counts=True)
    repeated = values[(counts > 1) & (np.abs(values) < 1e15)]
    candidates = [
        value for value in repeated[repeated * 10 % 1 == 0].tolist() if CODE.fullmatch(f"{value:.15g}")
    ]
    others = numbers[~np.isin(numbers, candidates)]
    trimmed = min(len(others) // 20, 1 + len(others) // 200)
    bulk = np.unique(others[trimmed : len(others) - trimmed])
    if not candidates or len(bulk) < 2:
        return ()
    low, high, step = bulk[0], bulk[-1], np.median(np.diff(bulk))
    for value in candidates:  # a scale may run on into 8 and 9
        high = value if high < value <= high + max(1.5 * step, 1) else high
    for value in reversed(candidates):
        low = value if low - 1.5 * step <= value < low and value != -1 else low
    is_rating = low in (0, 1) and high <= 7 and len(bulk) == high - low + 1 and step == 1
    is_dense = len(bulk) >= MANY_VALUES or np.diff(bulk).max() <= 1

    def is_code(value: float) -> bool:
        count, gap, width = counts[values == value].item(), max(value - high, low - value), high - low
        if gap <= 0 or count <= 2 * np.count_nonzero(np.abs(others - value) < gap / 2):
            return False
        if abs(value) > 9 and gap >= FENCE_WIDTHS * width:
            return True
        is_spike = count >= max(GROUP_ROWS, 2 * np.median(counts)) and len(bulk) >= MANY_VALUES
        if value < 0:  # but not the lower half of a scale from -2 to 2
            is_apart = low - max(code for code in candidates if code < 0) > 1 and values[0] != -high
            return low >= 0 and (is_apart or (is_spike and count > 2 * counts[values == low].item()))
        if value <= 9:
            return is_rating and 9 in candidates
        return is_dense and (gap >= 0.75 * width or (is_spike and gap >= 0.1 * width))

    codes = list(filter(is_code, candidates))
    far = [
        code
        for code in codes
        if max(code - high, low - code) >= FENCE_WIDTHS * (high - low) and abs(code) > 9
    ]
    return tuple(codes if np.isin(numbers, codes).mean() <= CODED_SHARE else far)


@np.errstate(over="ignore", invalid="ignore")
def find_fences(numbers: np.ndarray) -> tuple[float, float]:
    """Find the bounds beyond which a value is wild. They are infinite if the numbers cannot tell."""
    middle = numbers[len(numbers) // 2]
    # Where most cells hold one value, as in a column that is mostly zero, only the others show a spread.
    varied = numbers[numbers != middle] if (numbers == middle).mean() > 0.5 else numbers
    if len(varied) < FEWEST_VALUES:
        return -np.inf, np.inf
    trimmed = max(min(3, len(varied) // 7), int(TRIMMED_SHARE * len(varied)))
    low, high = min(varied[trimmed], middle), max(varied[-1 - trimmed], middle)
    width = high - low
    reach = FENCE_WIDTHS * width
    if not 0 < reach < np.inf:
        return -np.inf, np.inf
    far = numbers[(numbers < low - reach) | (numbers > high + reach)]

    def holds_group(starts: np.ndarray, ends: np.ndarray, share: float) -> np.ndarray:
        neighbours = np.searchsorted(far, ends, side="right") - np.searchsorted(far, starts)
        return neighbours >= max(GROUP_ROWS, share * len(numbers))

    halves, doubles = np.sort([(far + middle) / 2, 2 * far - middle], axis=0)
    groups = far[
        holds_group(far - width, far + width, GROUP_SHARE) | holds_group(halves, doubles, WIDE_GROUP_SHARE)
    ]
    low, high = groups.min(initial=low) - reach, groups.max(initial=high) + reach
    # A tail that runs up to a fence goes on beyond it, in rows that the sample lacks.
    inside = numbers[(low <= numbers) & (numbers <= high)]
    ends = 2 * inside[[GROUP_ROWS, -1 - GROUP_ROWS]] - middle
    return float(min(low, ends[0])), float(max(high, ends[1]))


def find_log_unit(numbers: np.ndarray) -> float | None:
    """Find the unit u of a logarithm, log(1 + |x| / u), that tames heavy skew. None if none is needed."""
    low, high = find_fences(numbers)
    sizes = np.abs(numbers[(low <= numbers) & (numbers <= high)])
    if len(np.unique(sizes)) < MANY_VALUES / 2 or (skewness := _skewness(sizes)) <= HEAVY_SKEW:
        return None
    if (
        _skewness(np.sort(sizes)[: -max(2, len(sizes) // 200)]) <= HEAVY_SKEW / 2
    ):  # a few errors are the cause
        return None
    unit = float(np.median(sizes[sizes > 0]))
    with np.errstate(over="ignore", invalid="ignore"):
        return unit if _skewness(np.log1p(sizes / unit)) < TAMED_SKEW * skewness else None


def _skewness(sizes: np.ndarray) -> float:
    deviations = sizes / sizes.max()
    deviations -= deviations.mean()
    squares = np.square(deviations)
    return float((squares * deviations).mean() / (squares.mean() ** 1.5 or np.inf))


def usual_range(numbers: np.ndarray) -> float:
    """Measure the range of the different values, less the outermost hundredth at each end.

    A range keeps the gaps between groups, which a standard deviation shrinks (Milligan and Cooper, 1988).
    Two values are half a range apart, as two categories are.
    """
    values = np.unique(numbers)
    trimmed = round(len(values) / 100)
    width = float(values[-1 - trimmed] - values[trimmed])
    return 2 * width if len(values) == 2 else width
