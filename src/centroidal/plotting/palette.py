"""Colours and markers for clusters, which stay distinct under the common kinds of colour blindness."""

#: Okabe and Ito's colours without the yellow, which is faint on white, then two of Paul Tol's dark ones.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933", "#555555")
#: Matplotlib's codes. Seven markers and nine colours give 63 clusters a pair of their own.
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
#: Of text, of secondary text, and of axis and grid lines.
INK, MUTED, RULE = "#1d2430", "#5b6675", "#dde2e9"


def colour_of(cluster: int) -> str:
    return COLOURS[cluster % len(COLOURS)]


def marker_of(cluster: int) -> str:
    return MARKERS[cluster % len(MARKERS)]
