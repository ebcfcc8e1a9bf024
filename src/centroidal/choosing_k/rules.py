"""From the scores to a k, and to the sentences that say why."""

from collections.abc import Callable
from typing import NamedTuple

from centroidal.choosing_k.scan import Score

#: Without clusters the cost follows a power of k, so the bend (elbow) is near 1. Chance seldom doubles it.
SHARP_BEND = 2.0
#: Sharp bends that are checked for peaks of density, which takes a few fits each.
BENDS_CHECKED = 3
#: Silhouettes this close to the best count as tied. It is twice their sampling error.
SILHOUETTE_TIE = 0.02
#: A bend of this much decides between tied candidates.
CLEAR_BEND = 1.5
#: Cutting a few outliers off the rest gives a high silhouette, and tells nothing about the rest.
DOMINANT_SHARE = 0.85

#: Among fewer different rows, even a wide gap can be chance.
FEWEST_ROWS = 30

ONE_PEAK = "There are no clear clusters: the rows form one group, with no sparse region that divides it."
TOO_FEW_ROWS = "There are no clear clusters: with so few different rows, the gaps between them may be chance."

#: From a k to the number of its clusters that are peaks of density.
PeakCounter = Callable[[int], int]


class Decision(NamedTuple):
    k: int
    has_structure: bool
    runner_up: int | None
    near_ties: list[int]
    explanation: list[str]


def decide_k(
    scores: dict[int, Score], peaks: PeakCounter, rows: int, allow_one: bool, by_elbow: bool
) -> Decision:
    """`by_elbow` says whether a sharp elbow decides alone."""
    k, ties, reason = _pick_best(scores, peaks, by_elbow)
    by_ratio = max(scores, key=lambda other: scores[other].variance_ratio)
    has_structure = peaks(k) > 1 or peaks(by_ratio) > 1
    no_clusters = TOO_FEW_ROWS if rows < FEWEST_ROWS else ONE_PEAK
    if allow_one and not has_structure:
        return Decision(
            1, False, k, [], [no_clusters, f"If the rows must be divided, the runner-up is k = {k}."]
        )
    if has_structure:
        sentences = [reason, _describe_peaks(k, peaks(k))]
    else:
        sentences = [
            no_clusters,
            f"The {k} clusters are one way to divide the rows, which may still be useful.",
            reason,
        ]
    runner_up = None
    if others := {other: score for other, score in scores.items() if other != k}:
        runner_up = _pick_best(others, peaks, by_elbow)[0]
        sentences.append(_describe_runner_up(runner_up, scores[runner_up], scores[k]))
        sentences += _describe_edges(k, scores, has_structure and by_ratio == max(scores))
    return Decision(k, has_structure, runner_up, ties, sentences)


def _pick_best(scores: dict[int, Score], peaks: PeakCounter, by_elbow: bool) -> tuple[int, list[int], str]:
    """Pick k by a sharp elbow whose clusters are peaks of density, or else by the silhouette.

    Also returns the others that tie with it, and the reason.
    """
    by_bend = sorted(scores, key=lambda k: -scores[k].bend)[:BENDS_CHECKED] if by_elbow else []
    if sharp := [k for k in by_bend if scores[k].bend >= SHARP_BEND and peaks(k) > 1]:
        k = max(sharp, key=peaks)  # where groups have groups within them, the finer level
        return k, [], f"k = {k} is at the elbow of the cost curve: {_describe_bend(scores[k].bend)}."
    eligible = [k for k in scores if scores[k].largest_share <= DOMINANT_SHARE] or list(scores)
    highest = max(scores[k].silhouette for k in eligible)
    tied = [k for k in eligible if scores[k].silhouette >= highest - SILHOUETTE_TIE]
    bent = max(tied, key=lambda k: scores[k].bend)
    k = bent if scores[bent].bend >= CLEAR_BEND else min(tied)
    reason = f"k = {k} has the best silhouette ({highest:.2f})."
    if ties := [other for other in tied if other != k]:
        reason = (
            f"k = {k} {'is the smallest' if k == min(tied) else 'has the clearest elbow'} of those that "
            f"nearly tie for the best silhouette ({highest:.2f}); "
            f"the {'others are' if ties[1:] else 'other is'} {', '.join(map(str, ties))}."
        )
    if max(score.silhouette for score in scores.values()) > highest:
        reason += f" Fits that leave over {DOMINANT_SHARE:.0%} of the rows in one cluster were passed over."
    return k, ties, reason


def _describe_runner_up(runner_up: int, own: Score, chosen: Score) -> str:
    silhouettes = f"{own.silhouette:.2f} against {chosen.silhouette:.2f}"
    if own.silhouette > chosen.silhouette + SILHOUETTE_TIE and chosen.bend >= SHARP_BEND:
        return f"The runner-up is k = {runner_up}, which the silhouette alone would favour ({silhouettes})."
    return f"The runner-up is k = {runner_up}, with a silhouette of {silhouettes}."


def _describe_bend(bend: float) -> str:
    times = "over 100" if bend > 100 else f"{bend:.1f}"
    return f"the cost falls {times} times as fast just before it as just after"


def _describe_peaks(k: int, peaks: int) -> str:
    if peaks == k:
        return f"{'Both' if k == 2 else f'All {k}'} clusters stand apart, with few rows between them."
    if peaks == 1:
        return "The rows form more than one dense group, but these clusters overlap."
    return (
        f"At least {peaks} of the {k} clusters stand apart. "
        "Any other touches a neighbour, or is too small to tell."
    )


def _describe_edges(k: int, scores: dict[int, Score], still_rising: bool) -> list[str]:
    lowest, highest = min(scores), max(scores)
    if k == highest:
        return [f"k = {k} is at the upper edge of the range tried, so a larger k may be better."]
    if k == lowest > 2:
        return [f"k = {k} is at the lower edge of the range tried, so a smaller k may be better."]
    if still_rising and (scores[k].bend < SHARP_BEND or scores[highest].silhouette > scores[k].silhouette):
        return [
            f"The variance ratio is highest at k = {highest}, the edge of the range tried. Try a wider range."
        ]
    return []
