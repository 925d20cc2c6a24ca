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
    files: Annotated[
        list[Path], typer.Argument(help="Pages in one of the benchmarks' formats, or plain text.")
    ],
    questions: Annotated[
        list[str] | None,
        typer.Option("--question", help="For a model that answers questions. Repeatable."),
    ] = None,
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
    """Tag pages, or answer questions on them, with a model's serving version."""
    from doctta_platform.cli.display import LineProgress
    from doctta_platform.store.tenant import Tenant
    from doctta_platform.workflows.predict import predict_files

    model = Tenant.open(store, tenant).models.existing(name)
    results = predict_files(model, version, files, word_order, LineProgress(), questions or [])
    if as_json:
        print_json_list(results)
        return
    for result in results:
        count = (
            f"{len(result.answers)} answers" if questions else f"{len(result.entities)} entities"
        )
        found = f"{count} in {len(result.words)} words"
        print(f"{printable(result.document)}: {found} ({result.model} version {result.version})")
        if result.entities:
            rows = ((one.label, f"{one.confidence:.2f}", one.text) for one in result.entities)
            print_table(["label", "confidence", "text"], rows)
        if result.answers:
            rows = ((one.question, f"{one.confidence:.2f}", one.text) for one in result.answers)
            print_table(["question", "confidence", "answer"], rows)
