"""Comparing and sorting the names that people type."""

import ntpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import count


def plain_text(text: str) -> str:
    """In lower case and normal width, with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def name_key(name: str) -> str:
    """What two spellings of one name share. People vary case, spacing and full stops, and programs write 7 as 7.0."""
    key = plain_text(name)
    return key[:-2] if key.endswith(".0") and key[:-2].isdecimal() else key.rstrip(".。") or key


class Spellings:
    """Gives every name as it was first spelt."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._first = {name_key(name): name for name in known}

    def __call__(self, name: str) -> str:
        return self._first.setdefault(name_key(name), name)


def unique_names(names: Sequence[str]) -> list[str]:
    """The names, with a number after each that came before.

    >>> unique_names(["a", "A", "a (2)", "b"])
    ['a', 'A (3)', 'a (2)', 'b']
    """
    taken, numbers, unique = set(map(name_key, names)), dict[str, Iterator[int]](), []
    for name in names:
        if (key := name_key(name)) in numbers:
            unique.append(next(new for n in numbers[key] if name_key(new := f"{name} ({n})") not in taken))
            taken.add(name_key(unique[-1]))
        else:
            numbers[key] = count(2)
            unique.append(name)
    return unique


def file_stem(name: str, most: int = 80) -> str:
    """As nearly `name` as every file system allows, whatever is put after it.

    >>> file_stem("Tumor: 1+"), file_stem("aux"), file_stem("COM1.left")
    ('Tumor_1', '_aux', '_COM1.left')
    """
    stem = re.sub(r"[^\w.-]+", "_", name).strip("._-")[:most].rstrip(".")
    stem = stem.encode()[:160].decode(errors="ignore")  # a name has at most 255 bytes
    return f"_{stem}" if ntpath.isreserved(stem) else stem


def header_key(name: str) -> str:
    """What two spellings of one header share."""
    return re.sub(r"[\s_]+", "", plain_text(name))


def natural_order(name: str) -> list[str | int]:
    """A sort key under which "grade 2" comes before "grade 10"."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,18})", name))]
