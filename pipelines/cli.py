"""The `hubless` command. Libraries are imported inside `main`, where Ctrl-C is handled."""

import io
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from ..common.version import __version__
from .stopping import stoppable

if TYPE_CHECKING:
    from typer import Typer

_COMMANDS_THAT_RUN_NETWORKS = ("train", "extract", "fit", "predict")


def _app(arguments: Sequence[str]) -> "Typer":
    import typer

    from ..common.resources import keep_freed_memory
    from .commands import COMMANDS, load_command

    app = typer.Typer(
        help="Few-shot image classification: train once, cache the embeddings, then ask the cache.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name, summary in COMMANDS.items():
        # Only the command that is named is imported. The others are just listed.
        command = load_command(name) if name in arguments else lambda: None
        app.command(name, help=summary)(command)

    def print_version(asked: bool) -> None:
        if asked:
            print(f"hubless {__version__}")
            raise typer.Exit

    @app.callback()
    def before_a_command(
        context: typer.Context,
        version: Annotated[
            bool, typer.Option("--version", callback=print_version, help="Print the version.")
        ] = False,
    ) -> None:
        if context.invoked_subcommand in _COMMANDS_THAT_RUN_NETWORKS:
            keep_freed_memory()

    return app


def _keep_to_the_quota() -> None:
    """Limit the threads under a CPU quota, where torch and BLAS would count the host's cores."""
    from ..common.resources import free_cores, visible_cores

    if (cores := free_cores()) < visible_cores():
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command that these arguments name. By default, they are the process's own."""
    owns_process = arguments is None
    with stoppable(process_ends=owns_process):
        from .faults import reported

        with reported():
            if "numpy" not in sys.modules:  # the libraries read the limit when they are loaded
                _keep_to_the_quota()
            if owns_process and isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does
            app = _app(sys.argv[1:] if arguments is None else arguments)
            app(arguments, prog_name="hubless")
