"""How people spell numbers and missing values, as operations on whole columns of text."""

import polars as pl

MISSING = [
    *("", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "<na>", "null", "none", "nil", "missing", "\\n"),
    *("-", "--", "---", "–", "—", "?", ".", "..", "...", "(blank)", "(null)"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
]
CURRENCY = r"(?:US|R|A|C|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł|Kč"
SIGN = f"{CURRENCY}|%"
#: A power or a footnote, which normalising would add to the digits before it.
RAISED_DIGIT = r"([0-9])([²³¹⁰⁴-⁹₀-₉①-⑳])"
# Enough cells to tell what kind of column this is. Every cell of a column that is used is then checked.
SAMPLE_SIZE = 1000


def _grammar(decimal: str, group: str) -> str:
    # Groups of two before the last three are the Indian style: 12,34,567.
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group} '’][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+[{group}][0-9]{{3}}"
    digits = rf"(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return rf"^[+-]?(?:{digits})(?:[eE][+-]?[0-9]+)?$"


GRAMMAR = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def tidy(cells: pl.Series) -> pl.Series:
    """Text without padding or compatibility forms (full-width digits), and null where it is missing."""
    text = cells.cast(pl.String)
    if text.str.contains(r"[^\x00-\x7f]").any():
        text = text.str.replace(RAISED_DIGIT, "${1}^${2}").str.normalize("NFKC")
    text = text.str.strip_chars(" \t\r\n\0\u200b\ufeff")
    return text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def bare(text: pl.Series) -> pl.Series:
    """Tidy text without currency and percent signs, and with any kind of minus sign as a leading '-'."""
    if text.str.contains(SIGN).any():
        text = text.str.replace(r"^(-?[0-9]+) ?€ ?([0-9]{2})$", "${1}${2}e-2")  # 10€50, for any decimal mark
        is_inside = text.str.contains(rf"[0-9].*(?:{SIGN}).*[0-9]").fill_null(False)
        text = text.zip_with(is_inside, text.str.replace(rf"\s*(?:{SIGN})\s*", ""))
    return text.str.replace_all("[−–]", "-").str.replace(
        r"^(?:\(\s*([0-9.,][^()]*?)\s*\)|([0-9.,][^-]*)-)$", "-${1}${2}"
    )


def fits(digits: pl.Series, decimal: str) -> pl.Series:
    """Which bare cells are numbers if `decimal` is the decimal mark."""
    return digits.str.contains(GRAMMAR[decimal]).fill_null(False)


def looks_numeric(text: pl.Series) -> pl.Series:
    """Which tidy cells are numbers with either decimal mark."""
    digits = bare(text)
    return fits(digits, ".") | fits(digits, ",")


def mark_votes(digits: pl.Series) -> dict[str, int]:
    """For each decimal mark, how many bare cells are numbers only with that mark."""
    point, comma = fits(digits, "."), fits(digits, ",")
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}


def to_float(digits: pl.Series, decimal: str) -> pl.Series:
    """The value of each bare cell, or null if it is not a number with this decimal mark."""
    plain = digits.set(~fits(digits, decimal), None).str.replace_all(rf"[^0-9eE+{decimal}-]", "")
    return plain.str.replace(",", ".", literal=True).cast(pl.Float64)


def sample(cells: pl.Series, size: int = SAMPLE_SIZE) -> pl.Series:
    """Filled cells from all along a column."""
    filled = cells.drop_nulls()
    return filled.gather_every(len(filled) // size + 1)
