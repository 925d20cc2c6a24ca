"""`doctta-platform predict`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from doctta_platform.cli.options import (
    DEFAULT_TENANT,
    JsonOption,
    ModelArgument,
    StoreOption,
    TenantOption,
    VersionOption,
)
from doctta_platform.cli.output import print_json_list, print_table, printable


def predict(
    name: ModelArgument,
    files: Annotated[list[Path], typer.Argument(help="Pages in FUNSD's JSON format.")],
    version: VersionOption = None,
    word_order: Annotated[
        Literal["given", "geometric"] | None,
        typer.Option(
            help="geometric sorts the words into lines first, for files in no useful order.",
            show_default="the model's own",
        ),
    ] = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Tag pages with a model's serving version."""
    from doctta_platform.cli.display import LineProgress
    from doctta_platform.store.tenant import Tenant
    from doctta_platform.workflows.predict import predict_files

    model = Tenant.open(store, tenant).models.existing(name)
    results = predict_files(model, version, files, word_order, LineProgress())
    if as_json:
        print_json_list(results)
        return
    for result in results:
        found = f"{len(result.entities)} entities in {len(result.words)} words"
        print(f"{printable(result.document)}: {found} ({result.model} version {result.version})")
        if result.entities:
            rows = ((one.label, f"{one.confidence:.2f}", one.text) for one in result.entities)
            print_table(["label", "confidence", "text"], rows)
