"""The `driftrec` command.

A command is a function in a module of its own, listed below. It imports numba, DuckDB and the
like inside its body, so that `--help` and the other commands stay quick.
"""

import gc
import io
import sys
from typing import Annotated

import typer

from driftrec import __version__
from driftrec.cli.demo import demo
from driftrec.cli.export import export
from driftrec.cli.models import models
from driftrec.cli.recommend import recommend
from driftrec.cli.replay import replay
from driftrec.cli.send import send
from driftrec.cli.serve import serve
from driftrec.cli.terminal import say
from driftrec.cli.thesis import thesis
from driftrec.cli.tune import tune
from driftrec.errors import DriftrecError

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in demo, serve, replay, send, recommend, export, tune, thesis:
    app.command()(command)
app.add_typer(models, name="models")


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A recommender that learns from each event at once. Start with `driftrec demo`."""
    if version or not context.invoked_subcommand:
        print(__version__ if version else context.get_help())
        raise typer.Exit


def run(arguments: list[str]) -> int:
    """Run a command and give its exit status. A user's mistake is one line on stderr."""
    try:
        return int(app(arguments, prog_name="driftrec", standalone_mode=False) or 0)
    except typer.TyperException as error:
        say(f"error: {error.format_message()}")
        return 2
    except (DriftrecError, OSError) as error:
        say(f"error: {error}")
        return 1
    except MemoryError as error:
        say(f"error: out of memory: {error}")
        return 1


def main() -> None:
    gc.set_threshold(100_000)  # the imports that follow make many objects and little garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a title that the locale lacks
    sys.exit(run(sys.argv[1:]))
