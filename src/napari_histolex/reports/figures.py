"""What all figures share: a theme, the user's text as text, and drawing without pyplot or global settings."""

import io
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from threading import Lock
from typing import Any

from matplotlib import rc_context
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text

from ..base.files import SOFTWARE
from .fonts import families, has_glyph

OWN_COLOR = "own colour"  # the `gid` of a text that the theme leaves alone
DPI = 96
FONT_SIZE = 8
_EDITABLE_TEXT: dict[Any, Any] = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}  # journals refuse the default Type 3 fonts
_drawing = Lock()  # matplotlib's caches of text layout are shared between figures


@dataclass(frozen=True)
class Theme:
    """The colours of the page that a figure lies on, and colours that show against it."""

    paper: str = "#ffffff"
    ink: str = "#1c2128"

    @property
    def dark(self) -> bool:
        return sum(to_rgb(self.paper)) < 1.5

    @property
    def accent(self) -> str:
        return "#62b0ff" if self.dark else "#1765ad"

    @property
    def highlight(self) -> str:
        return "#ffa94d" if self.dark else "#c2410c"

    @property
    def muted(self) -> str:
        return "#9aa1ab" if self.dark else "#6b7280"

    def ramp(self, color: str) -> Colormap:
        """From nearly the paper's colour to `color`. Missing values are grey."""
        faint = "#1b1e24" if self.dark else "#f7f9fb"
        return LinearSegmentedColormap.from_list("ramp", [faint, color]).with_extremes(bad=self.muted)


def render(
    draw: Callable[[Figure], object], theme: Theme, size: tuple[float, float], scale: float = 1.0, **saving: Any
) -> bytes:
    """What `draw` puts on a figure of `size` logical pixels, with `scale` real pixels to each.

    It is a PNG, unless the options for `Figure.savefig` name another format.
    """
    with _drawing:
        return _saved(_drawn(draw, theme, size, scale), **{"format": "png"} | saving)


def render_formats(
    draw: Callable[[Figure], object], size: tuple[float, float], scale: float, formats: Iterable[str]
) -> dict[str, bytes]:
    """The same figure on white in each format. It is laid out once, which is most of the work."""
    with _drawing:
        figure = _drawn(draw, Theme(), size, scale)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        return {each: _saved(figure, format=each) for each in formats}


def _drawn(draw: Callable[[Figure], object], theme: Theme, size: tuple[float, float], scale: float) -> Figure:
    figure = Figure((size[0] / DPI, size[1] / DPI), dpi=DPI * scale, facecolor=theme.paper, layout="constrained")
    draw(figure)
    _dress(figure, theme)
    return figure


def _saved(figure: Figure, **saving: Any) -> bytes:
    signed = {"Software" if saving["format"] == "png" else "Creator": SOFTWARE}
    with nullcontext() if saving["format"] == "png" else rc_context(_EDITABLE_TEXT):
        figure.savefig(file := io.BytesIO(), dpi="figure", facecolor=figure.get_facecolor(), metadata=signed, **saving)
    return file.getvalue()


def literal(text: str, limit: int = 24) -> str:
    """The user's text for a figure: shortened, never read as mathematics, and with a box where no font has a glyph."""
    text = " ".join(text.split())
    if sum(1 + (ord(letter) >= 0x2E80) for letter in text) > limit:  # CJK letters are twice as wide
        # The end stays, because that is often where two long names differ.
        keep = limit if text.isascii() else limit // 2
        text = f"{text[: keep * 2 // 3]}…{text[-max(keep // 3 - 1, 1) :]}" if len(text) > keep else text
    return "".join(letter if has_glyph(letter) else "□" for letter in text).replace("$", r"\$")


def _dress(figure: Figure, theme: Theme) -> None:
    for axes in figure.axes:
        axes.set_facecolor(theme.paper)
        axes.spines[:].set_color(theme.muted)
        axes.tick_params(color=theme.muted, labelcolor=theme.ink, labelsize=FONT_SIZE, labelfontfamily=families())
    for text in figure.findobj(Text):
        text.set(fontfamily=families(), fontsize=FONT_SIZE)
        if text.get_gid() != OWN_COLOR:
            text.set_color(theme.ink)
