"""`histolex demo`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

_DEFAULT_PICTURE = Path("histolex-demo.png")


def demo(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            dir_okay=False,
            help=f"Write a sample image's overlay as a PNG and open no window. "
            f"With no screen, the default is {_DEFAULT_PICTURE}.",
        ),
    ] = None,
    screenshot: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Open the window, save a picture of it here, and exit.")
    ] = None,
) -> None:
    """Open a generated tumour-stroma study in napari, trained and measured, and a sample symptom table."""
    from ..base.errors import HistolexError

    obstacle = _obstacle_to_window()
    if screenshot and obstacle:
        raise HistolexError(f"The window cannot be photographed because {obstacle}.")
    if screenshot:
        from ..widgets.demo import photograph_demo

        screenshot.parent.mkdir(parents=True, exist_ok=True)
        photograph_demo(screenshot)
        typer.echo(f"Saved a picture of the window to {screenshot.resolve()}")
    if output or obstacle:
        if not output:
            typer.echo(f"Writing a picture instead of opening napari, because {obstacle}.")
        _write_overlay(output or _DEFAULT_PICTURE)
    elif not screenshot:
        from ..widgets.demo import show_demo

        show_demo()


def _obstacle_to_window() -> str | None:
    from importlib.util import find_spec

    if sys.platform not in ("darwin", "win32") and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "there is no screen (xvfb-run provides one)"
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        return "Qt is not installed (pip install 'napari[pyqt6]' adds it)"
    return None


def _write_overlay(path: Path) -> None:
    from ..reports.pictures import overlay_picture, save_picture
    from ..study import Example, Study, as_image
    from ..study.sample import SAMPLE_NAME, sample_classes, sample_image, sample_regions
    from ..tissue import TissueModel

    image = as_image(sample_image(), name=SAMPLE_NAME)
    model = TissueModel.train(Study([Example(image, sample_regions())], sample_classes()))
    save_picture(overlay_picture(image, model.predict(image)), path)
    typer.echo(f"Saved the overlay to {path.resolve()}")
