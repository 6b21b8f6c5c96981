"""The label column as classes: one for all spellings of a value, in order, with substages that can be merged."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from ...base.errors import HistolexError
from ...base.names import natural_order
from ...base.words import counted
from .cells import Cells, number, value_key
from .guessing import missing_codes
from .vocabulary import INITIALS, ROMAN, scale_of

MAX_CLASSES = 50
_STAGE = re.compile(
    r"(?:stage|stadium|stade|estadio|第)?[ _]?(?P<stage>[cp]?[tnmf]?(?:iv|i{1,3}|v|\d))"
    r"[ ._-]?(?P<unit>期?)(?P<sub>[a-d]\d?)? ?期?",
    re.IGNORECASE,
)


def class_key(name: str) -> str:
    """What "Stage IIa", "2A" and "ⅡA期" share, or "Y" and "yes"."""
    key = value_key(name)
    if found := _STAGE.fullmatch(key):
        return f"{ROMAN.get(found['stage'], found['stage'])}{found['sub'] or ''}"
    return {"y": "yes", "n": "no"}.get(key, key)


def class_names(cells: Cells) -> dict[str, str]:
    """The class of each value that names one."""
    classes = {*cells.written, *INITIALS, *cells.order, *["-"] * ("+" in cells.counts)}
    keys = [key for key in cells.counts if key in classes and key not in cells.missing]
    codes = label_codes(cells)
    spelt: dict[str, str] = {}
    names = {}
    for key in sorted((key for key in keys if key not in codes), key=lambda key: -cells.counts[key]):
        name = " ".join(unicodedata.normalize("NFKC", cells.spellings[key]).split()).rstrip(".。")
        names[key] = spelt.setdefault(class_key(key), name if number(key) is None else key)
    if not 2 <= len(spelt) <= MAX_CLASSES:
        raise HistolexError(
            f"The column {cells.name!r} cannot be the label, because it has {counted(len(spelt), 'different value')}; "
            f"choose one with 2 to {MAX_CLASSES} classes, such as the stage."
        )
    return names


def label_codes(cells: Cells) -> list[str]:
    """Numbers that stand for a missing label. -1 is a class beside 0 or beside 1 alone."""
    codes = [code for code in missing_codes(cells.written) if code not in ("-1", "7", "8")]
    codes += ["-1"] * ("-1" in cells.counts and "0" not in cells.counts and "-2" not in cells.counts)
    return [code for code in codes if code not in cells.order] if len(cells.written) - len(codes) >= 2 else []


def evident_stages(names: Iterable[str]) -> dict[str, str]:
    """Substage to stage, where that leaves fewer classes and at least two."""
    parsed = {name: found for name in in_order(names) if (found := _STAGE.fullmatch(name))}
    stages: dict[str, str] = {}
    for name, found in sorted(parsed.items(), key=lambda item: bool(item[1]["sub"])):
        whole = name[: found.end("stage")] + "期" * ("期" in name) if found["sub"] else name
        stages.setdefault(class_key(found["stage"]), whole)
    if not 2 <= len(stages) < len(parsed):
        return {}
    return {name: stages[class_key(found["stage"])] for name, found in parsed.items() if found["sub"]}


def in_order(names: Iterable[str], given: Iterable[str] = ()) -> list[str]:
    """In the `given` order, or else stages by their numbers, words by their grades, and the rest alphabetically."""
    keys = {name: class_key(name) for name in names}
    for places in ({class_key(key): place for place, key in enumerate(given)}, scale_of(Counter(keys.values()))):
        if all(key in places for key in keys.values()):
            return sorted(keys, key=lambda name: (places[keys[name]], keys[name]))
    if all(number(key) is not None for key in keys.values()):
        return sorted(keys, key=lambda name: float(keys[name]))
    return sorted(keys, key=lambda name: natural_order(keys[name]))
