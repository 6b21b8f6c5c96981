"""A column as its distinct values, so that each spelling is interpreted once however long the table is."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from ...base.names import plain_text
from ...base.words import listed
from .vocabulary import GAPS, MISSING, ROMAN

_PLAIN = str.maketrans(dict.fromkeys("−–—‐‑―", "-") | dict.fromkeys("\u200b\ufeff\ufe0f", "") | {"’": "'"})
_NUMBER = re.compile(r"[+-]?(\d{1,15}(\.\d*)?|\.\d+)(e[+-]?\d{1,2})?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+")
_NUMBERED = re.compile(r"(?:grade |score |g)?([0-9]{1,4}|i{1,3}|iv) ?(?:[级級度分°]|[-=:.(] ?([^\W\d].*?)\)?)?")


def number(key: str) -> float | None:
    return float(key) if _NUMBER.fullmatch(key) else None


def numeral(key: str) -> float | None:
    """The number in 2, "grade 2", "II" or "2 - moderate"."""
    found = _NUMBERED.fullmatch(key)
    return float(ROMAN.get(found[1], found[1])) if found else number(key)


def wording(key: str) -> str | None:
    """The words in "2 - moderate"."""
    return found[2] if (found := _NUMBERED.fullmatch(key)) else None


def unrecorded(key: str) -> bool:
    return key in MISSING or wording(key) in MISSING


@lru_cache(4096)
def value_key(text: str, comma: str = "") -> str:
    """What all spellings of one value share. `comma` is "decimal", "thousands" or, where it is not known, empty."""
    key = plain_text(text).translate(_PLAIN)
    if len(key) > 2 and key[0] + key[-1] == "()" and number(key[1:-1]) is None:
        key = key[1:-1].strip()
    key = key.rstrip(".。") or key
    if _THOUSANDS.fullmatch(key) and (comma == "thousands" or not _DECIMAL_COMMA.fullmatch(key)):
        key = key.replace(",", "")
    elif _DECIMAL_COMMA.fullmatch(key) and (comma == "decimal" or not _THOUSANDS.fullmatch(key)):
        key = key.replace(".", "").replace(",", ".")
    return key if (value := number(key)) is None else f"{value + 0:.15g}"


def _comma_use(texts: Iterable[str]) -> str:
    """Whether 1,234 is above a thousand, judged by the column's other numbers."""
    marked = [plain_text(text) for text in texts if "," in text or "." in text]
    if any(_DECIMAL_COMMA.fullmatch(text) and not _THOUSANDS.fullmatch(text) for text in marked):
        return "decimal"
    return "thousands" if any(number(text.replace(",", "")) is not None and "." in text for text in marked) else ""


@dataclass(frozen=True, eq=False)
class Cells:
    name: str
    text: pd.Series
    codes: np.ndarray  # for each row, the position of its key in `counts`
    counts: dict[str, int]
    spellings: dict[str, str]  # each key as it is most often written
    title: str = ""  # the question or variable label, where the file has one beside the name
    order: tuple[str, ...] = ()  # the keys, where the file gives them an order
    question: str = ""  # the column of tick-box answers that this is one of
    missing: frozenset[str] = frozenset()  # the codebook's codes

    @classmethod
    def of(cls, name: str, text: pd.Series) -> Cells:
        codes, distinct = pd.factorize(text.to_numpy())
        comma, uses = _comma_use(distinct), np.bincount(codes)
        keys = [value_key(spelling, comma) for spelling in distinct]
        merged, unique = pd.factorize(np.array(keys, object))
        spellings = {keys[index]: distinct[index] for index in np.argsort(-uses, kind="stable")[::-1]}
        counts = dict(zip(unique, np.bincount(merged[codes]).tolist(), strict=True))
        return cls(name, text, merged[codes], counts, spellings)

    @cached_property
    def written(self) -> dict[str, int]:
        """The counts of the values that are neither a gap nor a mark for missing."""
        others = GAPS | self.missing
        return {key: count for key, count in self.counts.items() if key not in others and not unrecorded(key)}

    def without(self, keys: Iterable[str]) -> Cells:
        """The column with these codes for missing."""
        return replace(self, missing=self.missing | missing) if (missing := frozenset(keys)) else self

    @cached_property
    def headers(self) -> list[str]:
        """The name and the title as lower-case words, without notes in brackets or the number of a tick box."""
        spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text) for text in (self.name, self.title) if text)
        bare = (re.sub(r"\(.*\)|\[.*\]|___\w+$", " ", plain_text(text)) for text in spaced)
        return [" ".join(re.findall(r"[^\W_]+", text)) for text in bare]

    def is_named(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.headers))

    @cached_property
    def filled(self) -> np.ndarray:
        """For each row, whether a value is written."""
        return self.mapped(dict.fromkeys(self.written, True), bool)

    def spelt(self, key: str) -> str:
        """A value as it is most often written, or a number in its plain form."""
        return self.spellings.get(key, key) if number(key) is None else key

    def share(self, keys: Iterable[str]) -> float:
        return sum(self.counts.get(key, 0) for key in keys) / len(self.codes)

    def mapped(self, meanings: Mapping[str, object], dtype: type = object) -> np.ndarray:
        """Each row's meaning; None, or NaN among numbers, where its key has none."""
        return np.array([meanings.get(key) for key in self.counts], dtype)[self.codes]

    def first_row(self, key: str) -> Hashable:
        return self.text.index[np.argmax(self.codes == list(self.counts).index(key))]

    def rows_of(self, keys: Iterable[str]) -> str:
        """Where to find these values, for a note that may be shared."""
        return f"row {listed(self.text.index[self.mapped(dict.fromkeys(keys, True), bool)])}"

    def cite(self, keys: Iterable[str]) -> str:
        """Values with the rows in which to find them, for an error, which only the user sees."""
        keys = list(keys)
        cited = [
            f"{self.spellings[key][:40]!r} in row {self.first_row(key)}"
            + f" and {self.counts[key] - 1:,} more" * (self.counts[key] > 1)
            for key in keys[:3]
        ]
        return ", ".join(cited) + f" and {len(keys) - 3:,} other values" * (len(keys) > 3)
