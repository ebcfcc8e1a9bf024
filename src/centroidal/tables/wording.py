"""Numbers and shares as a person would say them."""

import math

import numpy as np

#: As many as a reader takes in at once, and as many as stay clear of the rounding in a mean.
DIGITS, MOST_DIGITS = 3, 13


def format_number(value: float, digits: int = DIGITS) -> str:
    """217, 4,202, 0.0312 or 1.2e+15: the digits before the point are all kept."""
    if not math.isfinite(value):
        return "–"
    if value == 0 or not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def format_numbers(values: np.ndarray) -> list[str]:
    """With the same decimals throughout: enough for four digits of the largest, and two of their range."""
    largest = np.abs(values).max() or 1.0
    if not 1e-4 <= largest < 1e15:
        return [f"{value:.4g}" for value in values]
    spread = np.ptp(values) if np.ptp(values) > 1e-12 * largest else largest
    decimals = max(0, 3 - np.floor(np.log10(largest)), min(6, 1 - np.floor(np.log10(spread))))
    return [f"{value:z,.{int(decimals)}f}" for value in values]


def format_count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def format_share(share: float) -> str:
    """A percentage that says 0% and 100% only when it means them."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def spoken(name: str) -> str:
    return name.replace("_", " ").strip() or name


def digits_to_tell(first: float, second: float) -> int:
    """As many as tell two numbers apart: coordinates, for one, need more than usual."""
    return next(
        (n for n in range(DIGITS, MOST_DIGITS + 1) if format_number(first, n) != format_number(second, n)),
        DIGITS,
    )


def number_trait(name: str, own: float, overall: float) -> str:
    digits = digits_to_tell(own, overall)
    label = spoken(name)
    if name[-1].isdigit():  # "column 2 15" would read as one number
        label += ":"
    return f"{label} {format_number(own, digits)} against {format_number(overall, digits)} overall"


def category_trait(name: str, value: str, own: float, overall: float) -> str:
    share = "all" if own == 1 else format_share(own)
    return f"{share} with {spoken(name)} {value}, against {format_share(overall)} overall"
