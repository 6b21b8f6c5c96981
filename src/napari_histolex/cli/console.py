"""What every command shares: printing, progress bars, errors as one sentence, and options made from settings."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from ..base.errors import HistolexError
from ..progress import Progress

Command = Callable[..., None]
Encoding = Annotated[str | None, typer.Option(help="The encoding of the table, such as cp1254. Detected if left out.")]


def print_text(*lines: str, err: bool = False) -> None:
    """Print text from the user's files without the control characters that a terminal would obey."""
    for line in lines:
        typer.echo("".join(letter if letter.isprintable() else " " for letter in line), err=err)


def reporting_errors(command: Command) -> Command:
    @wraps(command)
    def run(*args: Any, **kwargs: Any) -> None:
        try:
            command(*args, **kwargs)
        except HistolexError as error:
            print_text(f"Error: {error}", err=True)
            raise typer.Exit(1) from None

    return run


def with_options(settings: type[BaseModel]) -> Callable[[Command], Command]:
    """Give a command that takes `**changes` one option for each field of `settings`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        options = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=Annotated[
                    field.annotation, typer.Option(help=field.description, rich_help_panel="Settings")
                ],
            )
            for name, field in settings.model_fields.items()
        ]
        command.__signature__ = signature.replace(parameters=own + options)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + options}
        return command

    return decorate


@contextmanager
def progress_bar() -> Iterator[Progress]:
    from rich import console, progress

    text = progress.TextColumn("{task.description}", markup=False)  # class names are users' text
    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), text)
    screen = console.Console(stderr=True)
    with progress.Progress(*columns, console=screen, transient=True, disable=not screen.is_interactive) as bar:
        task = bar.add_task("Starting", total=1)
        watched = Progress(lambda done, message: bar.update(task, completed=done, description=message))
        try:
            yield watched
        finally:
            watched.cancel()  # after Ctrl+C, stops the threads that are still at work
