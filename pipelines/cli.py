"""The `hubless` command."""

import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from ..data.errors import InputError, log
from ..data.resources import keep_freed_memory
from ..data.version import __version__
from .commands import (
    accuracy,
    embedding,
    hubs,
    inspection,
    labelling,
    listing,
    reporting,
    running,
    training,
)

app = typer.Typer(
    help="Few-shot image classification: train once, cache the embeddings, then ask the cache.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(running.run)
app.command()(training.train)
app.command()(embedding.extract)
app.command("import")(inspection.import_)
app.command()(accuracy.evaluate)
app.command()(hubs.hubness)
app.command()(labelling.predict)
app.command()(reporting.report)
app.command()(inspection.info)
app.command("list")(listing.list_)


_RUN_NETWORKS = ("train", "extract", "fit", "predict")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hubless {__version__}")
        raise typer.Exit


@app.callback()
def _before_a_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    if context.invoked_subcommand in _RUN_NETWORKS:
        keep_freed_memory()


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, as a progress bar replaces sys.stderr while it is drawn.
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    handler, level = _Messages(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="hubless")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        mistake = isinstance(error, InputError | PermissionError)
        raise SystemExit(2 if mistake else 1) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
