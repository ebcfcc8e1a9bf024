"""What a sample of a column's numbers shows: codes for no answer, wild values, skew and the usual range.

Every function takes the numbers sorted, without NaN.
"""

import re

import numpy as np

#: What questionnaires and instruments put for no answer: 9, 77, 88, 97 to 99, 999.9, -1, -9, -99 and so on.
CODE = re.compile(r"[89]|7{2,}|8{2,}|9+[789](\.9+)?|-1|-[789]+(\.9+)?")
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
#: An exponential distribution has skewness 2. Beyond that, a few rows tend to take clusters for themselves.
HEAVY_SKEW = 2.0
#: A logarithm must leave at most this share of the skewness. It cannot if the cause is a far group.
TAMED_SKEW = 0.75


def find_codes(numbers: np.ndarray) -> tuple[float, ...]:
    """Find the repeated values, such as 99 or -1, that look like codes and stand apart from all others."""
    values, counts = np.unique(numbers, return_counts=True)

    def count_codes(ends: np.ndarray) -> int:
        return next((place for place, end in enumerate(ends) if not CODE.fullmatch(f"{end:.15g}")), 0)

    # Ratings may end in a real 8 or 9, so the codes start after the widest gap among the candidates.
    top = len(values) - count_codes(values[::-1])
    if top < len(values):
        top += int(np.diff(values[top - 1 :]).argmax())
    bottom = count_codes(values) if values[:top].max() > 0 else 0
    others = values[bottom:top]
    width, step = others[-1] - others[0], np.diff(others).max(initial=0)
    # A few scattered values, such as the prices 19, 49 and 99, have no range to stand apart from.
    if len(others) < 2 or (len(others) < MANY_VALUES and (step > 2 or (others % 1).any())):
        return ()
    codes: list[float] = []
    if top < len(values) and counts[top:].sum() > 1:
        gap = values[top] - others[-1]
        is_spike = counts[top:].sum() >= max(GROUP_ROWS, 2 * counts[top - 1]) and gap > 2 * step
        if gap > step and (gap >= 0.75 * width or (is_spike and gap >= 0.1 * width)):
            codes += values[top:].tolist()
    if bottom and counts[:bottom].sum() > 1:
        gap = others[0] - values[bottom - 1]
        is_spike = len(others) >= MANY_VALUES and counts[bottom - 1] > 2 * counts[bottom]
        if gap > width or (others[0] >= 0 and (gap > 1 or is_spike)):
            codes += values[:bottom].tolist()
    return tuple(codes)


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
    neighbours = np.searchsorted(far, far + width, side="right") - np.searchsorted(far, far - width)
    groups = far[neighbours >= max(GROUP_ROWS, GROUP_SHARE * len(numbers))]
    low, high = groups.min(initial=low) - reach, groups.max(initial=high) + reach
    # A tail that runs up to a fence goes on beyond it, in rows that the sample lacks.
    inside = numbers[(low <= numbers) & (numbers <= high)]
    ends = inside[[0, -1]] + (inside[[0, -1]] - middle) / 2
    return float(min(low, ends[0])), float(max(high, ends[1]))


def find_log_unit(numbers: np.ndarray) -> float | None:
    """Find the unit u of a logarithm, log(1 + |x| / u), that tames heavy skew. None if none is needed."""
    low, high = find_fences(numbers)
    sizes = np.abs(numbers[(low <= numbers) & (numbers <= high)])
    if len(np.unique(sizes)) < MANY_VALUES / 2 or (skewness := _skewness(sizes)) <= HEAVY_SKEW:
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
