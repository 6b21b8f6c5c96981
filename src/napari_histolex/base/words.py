"""Numbers and lists as parts of a sentence."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """The number and the noun, in the plural unless there is one.

    >>> counted(1, "class"), counted(2, "class"), counted(1200, "image")
    ('1 class', '2 classes', '1,200 images')
    """
    ending = "" if number == 1 else "es" if noun.endswith(("s", "x", "ch", "sh")) else "s"
    return f"{number:,} {noun}{ending}"


def listed(items: Iterable[object], most: int = 5) -> str:
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + f" and {len(texts) - most:,} more" * (len(texts) > most)


def quoted(names: Iterable[str], most: int = 8) -> str:
    return listed(map(repr, names), most)
