"""The installed fonts that cover the user's text."""

from functools import cache
from pathlib import Path

from matplotlib import get_data_path
from PIL import ImageFont

_font = cache(ImageFont.truetype)
_LAST_LATIN = "ɏ"  # the base font has every letter up to this
_BASE_FONT = Path(get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
_CJK_FAMILIES = (
    *("Microsoft YaHei", "SimHei", "Malgun Gothic"),
    *("PingFang SC", "Hiragino Sans GB", "Heiti TC", "Arial Unicode MS"),
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Source Han Sans SC", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei"),
    "Droid Sans Fallback",
)


@cache
def families() -> list[str]:
    from matplotlib.font_manager import get_font_names  # its first import lists every font on the computer

    installed = set(get_font_names())
    return ["DejaVu Sans", *(name for name in _CJK_FAMILIES if name in installed)]


def has_glyph(letter: str) -> bool:
    return any(letter in letters for letters in _letters().values())


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont:
    """The font that lacks fewest of the text's letters."""
    if all(letter <= _LAST_LATIN for letter in text):
        return _font(_BASE_FONT, size)
    return _font(min(_letters(), key=lambda file: len(set(text) - _letters()[file])), size)


@cache
def _letters() -> dict[Path, frozenset[str]]:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    files = [findfont(FontProperties(family=[name])) for name in families()]
    return {Path(file): frozenset(map(chr, get_font(file).get_charmap())) for file in files}
