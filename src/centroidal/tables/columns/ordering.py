"""Finds the order of categories from their wording: "Agree", "5 - Very much" or "18-29"."""

import itertools
import re
from collections.abc import Sequence

NO_ANSWER = re.compile(
    r"(i )?(do ?n.?t|do not|can.?t|cannot) (know|say|remember)|not (sure|applicable|stated|answered)|unsure"
    r"|no (answer|opinion|response)|(i )?(prefer|rather) not to .*|refused?|unknown|dk|does not apply"
    r"|missing|other|n/a"
)
#: Scales, from their lowest step to their highest. The words of one step are separated by bars.
LADDERS = (
    "never, almost never|hardly ever|very rarely, rarely|seldom, occasionally, sometimes"
    ", often|frequently, usually|very often|very frequently|most of the time"
    ", almost always, always|all the time",
    "never, less often|rarely, yearly|annually|once a year, quarterly|a few times a year"
    ", monthly|once a month, fortnightly|a few times a month, weekly|once a week"
    ", a few times a week|several times a week, daily|every day|once a day",
    "terrible|very poor|very bad, poor|bad, below average, fair|ok|okay, average|neutral, above average, good"
    ", very good|great, excellent, outstanding",
    "none|no, very low|vlow, low, medium|med|mid|middle|moderate|normal|average, high"
    ", very high|vhigh, critical",
    "xs|tiny|very small, s|small, m|medium|med, l|large|big, xl|very large|extra large, xxl|huge",
    "none|absent, minimal, mild|slight, moderate, severe, very severe|extreme",
    "not at all|none, not much|not very|very little, a little|slightly|a bit, somewhat|some"
    ", moderately|a moderate amount|fairly, quite|quite a bit|much, very|very much|a lot"
    ", extremely|a great deal|completely",
    "much worse, worse|somewhat worse, same|the same|about the same, better|somewhat better, much better",
    "definitely not, probably not, maybe|might or might not, probably|probably yes"
    ", definitely|definitely yes",
    "very difficult|very hard, difficult|hard, somewhat difficult, neutral|neither easy nor difficult"
    ", somewhat easy, easy, very easy",
    "beginner|novice, intermediate, advanced, expert",
    "bronze, silver, gold, platinum, diamond",
)
#: How strongly each word qualifies an opinion, as in "strongly agree". An opinion alone has 2.
STRENGTHS = {
    **dict.fromkeys(["slightly", "a little", "a bit"], 0.5),
    **dict.fromkeys(["somewhat", "tend to", "partly", "rather"], 1.0),
    **dict.fromkeys(["moderately", "fairly", "quite", "mostly"], 1.5),
    **dict.fromkeys(["very", "strongly", "highly"], 3.0),
    **dict.fromkeys(["extremely", "completely", "totally", "very strongly"], 4.0),
    **dict.fromkeys(["not very", "not so", "not too"], -1.0),
    "not": -2.0,
    "not at all": -3.0,
}
OPINION = re.compile(rf"(?:({'|'.join(STRENGTHS)}) )?(dis|un|in|im)?(\w+)(?: (strongly|at all))?")
NEUTRAL = re.compile(r"neutral|undecided|indifferent|neither\b.*")
NUMBERED = re.compile(
    r"\(?(-?\d{1,2})\)?(?:\s*[-–=:.(]\s*|\s+)[^\W\d].*|.*[^\W\d]\s*\((-?\d{1,2})\)|(-?\d{1,2})"
)
COUNT = re.compile(r"(<)?(?:>=?|≥)?\s*(-?\d{1,3})\s*(?:\+|(?:or )?more)?")
#: A number in a band, with its multiple and the word after it.
QUANTITY = re.compile(r"(\d+(?:,\d{3})*(?:\.\d+)?)\s*(k|m|million|bn|billion)?\b\+?\s*([^\W\d]*)")
BELOW = re.compile(r"^[<≤]|\b(under|below|less|fewer|younger|up to)\b")
ABOVE = re.compile(r"^[>≥]|\+|\b(over|above|more|older|and up)\b")
RATE = re.compile(r"(?:\ba |\bper |/)(day|week|month|year)")
MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
DAYS = {"min": 1 / 1440, "minute": 1 / 1440, "hr": 1 / 24, "hour": 1 / 24, "day": 1, "week": 7}
DAYS |= {"month": 30.4, "yr": 365, "year": 365}


def is_no_answer(category: str) -> bool:
    """Tell whether an answer is one such as "Don't know" or "9 - Missing"."""
    return bool(NO_ANSWER.fullmatch(category.lower().replace("_", " ").strip("0123456789-–=:.() ")))


def find_positions(categories: Sequence[str]) -> dict[str, float]:
    """Give each category its position on a scale, or return nothing. "Don't know" and the like get none."""
    texts = {category: re.sub(r"[\s_]+", " ", category.lower()) for category in categories}
    texts = {category: text for category, text in texts.items() if not is_no_answer(text)}
    if numbered := _read_numbered(texts) or _read_counts(texts):
        return numbered
    for read in (_read_ladder, _read_opinions, _read_bands):
        if keys := read(list(texts.values())):
            ranks = {key: float(rank) for rank, key in enumerate(sorted(set(keys)), start=1)}
            return {category: ranks[key] for category, key in zip(texts, keys, strict=True)}
    return {}


def _read_numbered(texts: dict[str, str]) -> dict[str, float]:
    """Read answers such as "1 - Not at all", "2" and "Very much (5)", whose numbers run with few gaps."""
    positions = {}
    for category, text in texts.items():
        if not (match := NUMBERED.fullmatch(text)):
            return {}
        positions[category] = float(next(filter(None, match.groups())))
    steps = set(positions.values())
    has_words = any(re.search(r"[^\W\d]", text) for text in texts.values())
    has_units = any(word.removesuffix("s") in DAYS for text in texts.values() for word in text.split())
    is_dense = steps and max(steps) - min(steps) < 3 * len(steps)
    return positions if has_words and not has_units and is_dense else {}


def _read_counts(texts: dict[str, str]) -> dict[str, float]:
    """Read small whole numbers among which are a few other answers. "5+" is 5, and a word is no answer."""
    if not len(texts) / 2 < sum(text.isdecimal() for text in texts.values()) < len(texts):
        return {}
    counts = {category: 0.0 for category, text in texts.items() if text in ("none", "zero")}
    for category, text in texts.items():
        if match := COUNT.fullmatch(text):
            counts[category] = float(match[2]) - bool(match[1])
    return counts


def _read_ladder(texts: list[str]) -> list[float]:
    for ladder in LADDERS:
        steps = {word: rank for rank, step in enumerate(ladder.split(", ")) for word in step.split("|")}
        if all(text in steps for text in texts):
            return [steps[text] for text in texts]
    return []


def _read_opinions(texts: list[str]) -> list[float]:
    """Read degrees of one opinion and of its opposite: "very likely", "neutral", "somewhat unlikely"."""
    matches = {text: OPINION.fullmatch(text) for text in texts if not NEUTRAL.fullmatch(text)}
    # In "important" and "interested", what looks like a negation belongs to the word.
    words = {(match[2] or "") + match[3] for match in matches.values() if match}
    stem = min(words, key=len, default="")
    scores = dict.fromkeys(texts, 0.0)
    for text, match in matches.items():
        if not match or (match[3] != stem and (match[2] or "") + match[3] != stem):
            return []
        strength = STRENGTHS.get(match[1], 2.0) * (1.5 if match[4] else 1)
        scores[text] = -strength if match[2] and match[3] == stem else strength
    return list(scores.values())


def _read_bands(texts: list[str]) -> list[float]:
    """Read ranges such as "under 18", "18-29" and "$50k or more", if they follow each other in one unit."""
    bands, units = [], set()
    for text in texts:
        quantities = [("0", "", "")] if text in ("none", "never") else QUANTITY.findall(text)
        if len(quantities) not in (1, 2) or len(quantities) < len(re.findall(r"\d[\d,.]*", text)):
            return []
        bands.append(_read_band(text, quantities))
        units |= {word.removesuffix("s") for *_, word in quantities} - {"", "to", "or", "and", *DAYS}
    ranked = sorted(bands)
    ends = [end for band in ranked for end in band]
    follow = all(later >= earlier - 0.02 * abs(earlier) for earlier, later in itertools.pairwise(ends))
    has_ranges = any(start < end for start, end in bands) or any(unit in "".join(texts) for unit in DAYS)
    return [float(ranked.index(band)) for band in bands] if follow and has_ranges and len(units) < 2 else []


def _read_band(text: str, quantities: list[tuple[str, str, str]]) -> tuple[float, float]:
    def value(digits: str, multiple: str, word: str) -> float:
        return float(digits.replace(",", "")) * MULTIPLES[multiple] * DAYS.get(word.removesuffix("s"), 1)

    (digits, multiple, word), last = quantities[0], quantities[-1]
    word = word if word.removesuffix("s") in DAYS else last[2]
    # In "10-20k" the multiple is for both ends, and in "500-1k" it is not.
    start, end = value(digits, multiple or last[1], word), value(*last)
    if start > end:
        start = value(digits, multiple, word)
    if len(quantities) == 1 and BELOW.search(text):
        start = 0
    elif len(quantities) == 1 and ABOVE.search(text):
        end = 1.01 * start
    period = DAYS[rate[1]] if (rate := RATE.search(text)) else 1
    return start / period, end / period
