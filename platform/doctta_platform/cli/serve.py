"""`doctta-platform serve`."""

import signal
import sys
import threading
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.options import AddressOption, JsonOption, StoreOption
from doctta_platform.cli.output import print_json, printable
from doctta_platform.errors import UserError

if TYPE_CHECKING:
    from doctta_platform.filesystem.paths import StorePath
    from doctta_platform.specs.serving import ServeSettings


def _option(words: str, default: str) -> Any:
    return typer.Option(help=words, show_default=default)


def serve(
    host: Annotated[str | None, _option("The address to listen at.", "127.0.0.1")] = None,
    port: Annotated[int | None, _option("The port.", "8000")] = None,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="No keys. Loopback only.")] = False,
    int8: Annotated[
        bool | None, _option("8-bit arithmetic for every version, or none.", "where it agrees")
    ] = None,
    min_replicas: Annotated[int | None, _option("Of the models' replicas.", "1")] = None,
    max_replicas: Annotated[int | None, _option("Under load.", "by the hardware")] = None,
    gpus: Annotated[float | None, _option("Each replica's share of one.", "1 if any")] = None,
    model_megabytes: Annotated[float | None, _option("Kept loaded by a replica.", "2000")] = None,
    rate: Annotated[float | None, _option("A tenant's requests a second.", "100")] = None,
    max_megabytes: Annotated[float | None, _option("Of a file to predict.", "25")] = None,
    max_words: Annotated[int | None, _option("Of a request.", "20000")] = None,
    max_pages: Annotated[int | None, _option("Of a request.", "30")] = None,
    log: Annotated[Path | None, _option("For Ray's log.", "your user log directory")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Take it off the cluster.")] = False,
    handed_over: Annotated[str | None, typer.Option("--as", hidden=True)] = None,
    address: AddressOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve every tenant's promoted models over HTTP: here until Ctrl-C, or on the cluster."""
    given = {name: value for name, value in locals().items() if value is not None}
    from pydantic import TypeAdapter, ValidationError

    from doctta_platform.specs.connection import chosen_address
    from doctta_platform.specs.serving import ServeSettings
    from doctta_platform.specs.validation import describe_mistake
    from doctta_platform.store.tenant import open_store

    kind: TypeAdapter[ServeSettings | None] = TypeAdapter(ServeSettings | None)
    try:
        own = {name: given[name] for name in given.keys() & ServeSettings.model_fields}
        settings = kind.validate_python(None if stop else own | {"auth": not no_auth})
    except ValidationError as error:
        raise UserError(describe_mistake(error).replace("_", "-")) from None
    settings = kind.validate_json(handed_over) if handed_over else settings
    root, cluster = open_store(store), chosen_address(address)
    if cluster:
        with progress_display("Asking the cluster"):
            from doctta_platform.serving.launching import serve_on

            serve_on(cluster, root, settings)
        said = f"Serving at {settings.url} on the cluster's head." if settings else "Stopped."
        _announce(said, settings, as_json)
    elif settings:
        _serve_here(root, settings, log, as_json)
    else:
        raise UserError("--stop is for a cluster; Ctrl-C ends a server on this machine")


def _serve_here(
    store: "StorePath", settings: "ServeSettings", log: Path | None, as_json: bool
) -> None:
    from platformdirs import user_log_path

    log = log or user_log_path("doctta-platform", ensure_exists=True) / f"serve-{settings.port}.log"
    print(printable(f"Starting Ray Serve. Store: {store}. Log: {log}"), file=sys.stderr)
    stdout, ended = sys.stdout, threading.Event()
    with ExitStack() as stack:
        with progress_display("Starting Ray Serve"):
            from doctta_platform.serving.launching import served_here

            stack.enter_context(served_here(store, settings, log))
        # After Ray has set its own.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: ended.set())
        with redirect_stdout(stdout):
            _announce(f"Serving at {settings.url} until Ctrl-C.", settings, as_json)
        ended.wait()


def _announce(words: str, settings: "ServeSettings | None", as_json: bool) -> None:
    if as_json:
        print_json({"url": settings and settings.url})
    else:
        print(printable(words))
    sys.stdout.flush()
