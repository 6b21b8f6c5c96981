"""A column as its distinct values, so that each spelling is interpreted once however long the table is."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from ...base.names import plain_text
from .vocabulary import GAPS, MISSING

_PLAIN = str.maketrans(dict.fromkeys("−–—‐‑―", "-") | dict.fromkeys("\u200b\ufeff\ufe0f", "") | {"’": "'"})
_NUMBER = re.compile(r"[+-]?(\d{1,15}(\.\d*)?|\.\d+)(e[+-]?\d{1,2})?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+")


def number(key: str) -> float | None:
    return float(key) if _NUMBER.fullmatch(key) else None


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
        return {key: count for key, count in self.counts.items() if key not in MISSING and key not in GAPS}

    @cached_property
    def title(self) -> str:
        """The header as lower-case words, without notes in brackets."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name)
        return " ".join(re.findall(r"[^\W_]+", re.sub(r"\(.*\)|\[.*\]", " ", plain_text(spaced))))

    def share(self, keys: Iterable[str]) -> float:
        return sum(self.counts.get(key, 0) for key in keys) / len(self.codes)

    def mapped(self, meanings: Mapping[str, object], dtype: type = object) -> np.ndarray:
        """Each row's meaning; None, or NaN among numbers, where its key has none."""
        return np.array([meanings.get(key) for key in self.counts], dtype)[self.codes]

    def first_row(self, key: str) -> Hashable:
        return self.text.index[np.argmax(self.codes == list(self.counts).index(key))]

    def cite(self, keys: Iterable[str]) -> str:
        """Values with the rows in which to find them."""
        keys = list(keys)
        cited = [
            f"{self.spellings[key][:40]!r} in row {self.first_row(key)}"
            + f" and {self.counts[key] - 1:,} more" * (self.counts[key] > 1)
            for key in keys[:3]
        ]
        return ", ".join(cited) + f" and {len(keys) - 3:,} other values" * (len(keys) > 3)
