"""The `histolex` command. Commands import the numerical code only when they run, so that `--help` is quick."""

import sys

import typer

from .console import reporting_errors
from .demo import demo
from .evaluate import evaluate
from .symptoms import apply_selection, apply_shortlist, symptoms
from .tissue import fetch_encoder, predict, teach, train

app = typer.Typer(
    help="Tissue classifiers for histology, from learned dictionaries, and shorter symptom lists.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, train, predict, evaluate, teach, fetch_encoder, symptoms, apply_selection, apply_shortlist):
    app.command()(reporting_errors(command))


def main() -> None:
    # A redirected Windows console cannot encode every class name.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app()
