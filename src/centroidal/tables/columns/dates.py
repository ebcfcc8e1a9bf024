"""Dates and times, as they are stored or typed, in days."""

import polars as pl

from centroidal.io.reading import spelling

CLOCK = (
    r"(?i)(?:^|[ T,]+)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?\s*(?<half>[ap]m)?"
    r"\s*(?:Z|UTC|GMT)?(?:(?<zone_hour>[+-]\d\d):?(?<zone_minute>\d\d)?)?$"
)


def to_days(cells: pl.Series, day_first: bool) -> pl.Series:
    """Count days since 1970-01-01, or since midnight if there is no date. Null for a cell that is neither."""
    if cells.dtype == pl.Time:
        return cells.to_physical() / 86_400e9
    if cells.dtype == pl.Duration:
        return cells.dt.total_milliseconds() / 86_400e3
    if cells.dtype.is_temporal():
        return cells.dt.epoch("ms") / 86_400e3
    text = spelling.tidy(cells).str.replace(r"^(\d{8})\.0$", "${1}")
    date = text.str.replace(CLOCK, "").str.replace_all(r"[-/., ]+", " ")
    return _read_dates(date, day_first).set(date.eq_missing(""), 0) + _read_clocks(text)


def _read_dates(text: pl.Series, day_first: bool) -> pl.Series:
    day_and_month = "%d %m" if day_first else "%m %d"
    formats = {
        r"\d{4} \d\d? \d\d?": "%Y %m %d",
        r"\d{8}": "%Y%m%d",
        r"\d{4} \d\d": "%Y %m",
        r"\d\d? \d\d? \d{4}": f"{day_and_month} %Y",
        r"\d\d? \d\d? \d\d": f"{day_and_month} %y",
        r"\d\d? \pL+ \d{4}": "%d %B %Y",
        r"\d\d? \pL+ \d\d": "%d %B %y",
        r"\pL+ \d\d? \d{4}": "%B %d %Y",
        r"\pL+ \d{4}": "%B %Y",
    }
    dates = [
        pl.when(pl.first().str.contains(f"^{pattern}$")).then(pl.first()).str.to_date(form, strict=False)
        for pattern, form in formats.items()
    ]
    return text.to_frame().select(pl.coalesce(dates).dt.epoch("d").cast(pl.Float64)).to_series()


def _read_clocks(text: pl.Series) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    afternoon = 12 * (pl.col("half").str.to_lowercase() == "pm")
    hours = pl.coalesce(number("hour") % 12 + afternoon, number("hour")) - number("zone_hour")
    minutes = 60 * hours + number("minute") - number("zone_hour").sign() * number("zone_minute")
    parts = text.str.extract_groups(CLOCK).struct.unnest()
    return parts.select((60 * minutes + number("second")) / 86_400).to_series()
