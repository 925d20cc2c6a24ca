"""The command's entry point. Commands import their work late, so that `--help` is instant."""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from doctta_platform.cli import data, erasure, jobs, keys, models, tenants
from doctta_platform.cli.compare import compare
from doctta_platform.cli.evaluate import evaluate
from doctta_platform.cli.keeping import keep
from doctta_platform.cli.learn import learn
from doctta_platform.cli.operations import connect, disconnect, doctor, gc
from doctta_platform.cli.option_groups import expand_group
from doctta_platform.cli.output import printable
from doctta_platform.cli.predict import predict
from doctta_platform.cli.review import calibrate, diff, review
from doctta_platform.cli.serve import serve
from doctta_platform.cli.sweep import adapt, sweep
from doctta_platform.cli.train import train
from doctta_platform.errors import JobFailedError, UserError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (train, adapt, learn, sweep, compare, evaluate, predict, review, serve):
    app.command()(command)
for operation in (connect, disconnect, doctor, gc):
    app.command()(operation)
data.app.command()(keep)
data.app.command()(erasure.remove)
data.app.command("delete")(erasure.delete_data)
models.app.command("delete")(erasure.delete_model)
models.app.command()(diff)
models.app.command()(calibrate)
app.add_typer(data.app, name="data")
app.add_typer(models.app, name="models")
app.add_typer(jobs.app, name="jobs")
app.add_typer(tenants.app, name="tenants")
app.add_typer(keys.app, name="keys")
for commands in (app, data.app, models.app, jobs.app, keys.app):
    for registered in commands.registered_commands:
        registered.callback = registered.callback and expand_group(registered.callback)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"doctta-platform {version('doctta-platform')}")
        raise typer.Exit


@app.callback()
def _top_level(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Adapt a document model to a tenant's unlabelled pages."""


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        status = app(list(arguments) or ["--help"], "doctta-platform", standalone_mode=False)
    except typer.TyperException as error:
        return _complain(f"{error.format_message()} (see --help)", BAD_INPUT)
    except UserError as error:
        return _complain(str(error), BAD_INPUT)
    except JobFailedError as error:
        return _complain(str(error), FAILED)
    except OSError as error:
        wrong_place = isinstance(error, PermissionError | NotADirectoryError | FileNotFoundError)
        return _complain(str(error), BAD_INPUT if wrong_place else FAILED)
    if status == INTERRUPTED:
        print("Interrupted. Finished work is kept: the same command goes on.", file=sys.stderr)
    return int(status or 0)


def main() -> NoReturn:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a document's characters should not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))


def _complain(message: str, status: int) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return status
