"""The lesson's words and numbers in each language. The words are in a TOML file for each."""

import tomllib
from importlib.resources import files

from centroidal.core.errors import InputError

LANGUAGES = ("en", "pt")
#: Enough to see the last small moves of a run.
DIGITS = 6


class Texts:
    def __init__(self, language: str) -> None:
        if language not in LANGUAGES:
            raise InputError(f"There is no lesson in {language!r}. Choose {' or '.join(LANGUAGES)}.")
        self.words = tomllib.loads(files(__package__).joinpath(f"{language}.toml").read_text("utf-8"))

    def say(self, key: str, **values: str | float) -> str:
        """The sentence at a dotted key, with its blanks filled."""
        section, name = key.split(".")
        filled = {blank: one if isinstance(one, str) else self.number(one) for blank, one in values.items()}
        return self.words[section][name].format(**filled)

    def number(self, value: float) -> str:
        written = f"{value:,}" if isinstance(value, int) else f"{value:,.{DIGITS}g}"
        return written.translate(str.maketrans(",.", self.words["thousands"] + self.words["decimal"]))
