"""`doctta-platform predict`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.option_groups import BulkOptions
from doctta_platform.cli.options import (
    EncodingOption,
    OcrOption,
    QuestionsOption,
    SkipBadOption,
    VersionOption,
)
from doctta_platform.cli.output import print_json, print_table, printable
from doctta_platform.cli.results import print_result
from doctta_platform.errors import UserError

if TYPE_CHECKING:
    from doctta_platform.inference.results import Result


def predict(
    shared: BulkOptions,
    name: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model's name, or a path to an exported one.")
    ],
    paths: Annotated[
        list[str] | None,
        typer.Argument(help="Files, folders or s3:// prefixes, or a dataset's name."),
    ] = None,
    dataset: Annotated[
        str | None,
        typer.Option("--on", metavar="DATASET", help="A dataset, even if a folder has its name."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the results to this file or s3:// object."
        ),
    ] = None,
    output_format: Annotated[
        str | None,
        typer.Option(
            "--format",
            help="json, jsonl, csv (a row an entity), fields-csv (a row a document),"
            " rows-csv (a row a line item), parquet or label-studio.",
            show_default="by the output's suffix",
        ),
    ] = None,
    draw: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write each page with its entities as PNG."),
    ] = None,
    questions: QuestionsOption = None,
    version: VersionOption = None,
    word_order: Annotated[
        Literal["given", "geometric", "layout"] | None,
        typer.Option(
            help="layout and geometric sort the words by their boxes first.",
            show_default="the model's own",
        ),
    ] = None,
    precision: Annotated[
        float | None,
        typer.Option(help="Mark for review whatever is less likely than this to be right: 0.95."),
    ] = None,
    input_format: Annotated[str | None, typer.Option(show_default="by each file's content")] = None,
    ocr: OcrOption = "auto",
    encoding: EncodingOption = None,
    skip_bad: SkipBadOption = False,
) -> None:
    """Find entities and fields, or answer questions, with a model's serving version."""
    with progress_display(bar=bool(output)) as progress:
        from doctta_platform.api.loaded_model import PredictOptions, load_model
        from doctta_platform.model_ops.predicting import Written
        from doctta_platform.readers.registry import FORMATS
        from doctta_platform.reports.result_files import WRITERS

        paths, jobs = paths or [], shared.jobs(progress)
        is_exported = "/" in name or name == "."
        if jobs and (is_exported or not output):
            raise UserError("a job needs a model of the store, and --output for its results")
        if shared.url is not None:
            if dataset or output or output_format or draw or skip_bad or not paths:
                raise UserError(
                    "with --url, give files; the results are printed, as text or --json"
                )
            results = shared.remote(progress).predict(
                name,
                list(map(Path, paths)),
                questions or [],
                version=version,
                word_order=word_order,
                format=input_format,
                ocr=ocr,
                encoding=encoding,
                precision=precision,
            )
            if shared.as_json:
                print_json(list(results))
            for result in results:
                _print_result(result)
            return
        workspace = shared.local(progress)
        model = load_model(name, progress) if is_exported else workspace.model(name, version)
        names = (
            {one.name for one in workspace.datasets()}
            if len(paths) == 1 and not os.path.lexists(paths[0]) and "://" not in paths[0]
            else set()
        )
        if names and paths[0].rstrip("/") in names and not dataset:
            dataset, paths = paths[0].rstrip("/"), []
        if not input_format and str(output_format).lower() in FORMATS.keys() - WRITERS.keys():
            # As for `data add`, where --format is the input's.
            input_format, output_format = output_format, None
        options = PredictOptions(
            dataset=dataset,
            questions=questions or [],
            draw=draw,
            word_order=word_order,
            input_format=input_format,
            ocr=ocr,
            encoding=encoding,
            skip_bad=skip_bad,
            precision=precision,
        )
        if jobs and output:
            given = jobs.predict(
                name, paths, output=output, format=output_format, version=version, **options
            )
            print_result(given, shared.as_json)
        elif output:
            count = model.write(paths, output, output_format, **options)
            print_result(
                Written(output if "://" in output else str(Path(output)), count), shared.as_json
            )
        elif shared.as_json and output_format not in (None, "json"):
            raise UserError(f"both --json and --format {output_format} were given; give one")
        elif shared.as_json or output_format:
            model.write(paths, None, output_format or "json", **options)
        else:
            for result in model.stream(paths, **options):
                _print_result(result)


def _print_result(result: "Result") -> None:
    from doctta_platform.specs.fields import table_of

    count = (
        f"{len(result.answers)} answers" if result.answers else f"{len(result.entities)} entities"
    )
    by = result.model + (f" version {result.version}" if result.version else "")
    print(printable(f"{result.document}: {count} in {len(result.words)} words ({by})"))
    review = result.needs_review

    def confidence(confidence: float) -> str:
        return f"{confidence:.2f}" + " review" * bool(review and confidence < review.precision)

    if result.entities:
        values = {one.entity: one.normalised for one in result.all_values()}
        rows = (
            [
                one.label,
                confidence(one.confidence),
                one.text,
                *["" if values.get(n) is None else values[n]] * bool(values),
            ]
            for n, one in enumerate(result.entities)
            if table_of(one.label) not in result.tables
        )
        print_table(["label", "confidence", "text", *["field"] * bool(values)], rows)
    for name, items in result.tables.items():
        cells = (
            [n, *(one.raw if one else "" for one in row.values())]
            for n, row in enumerate(items, start=1)
        )
        print_table([name, *items[0]], cells) if items else print(printable(f"{name}: no rows"))
    if absent := [name for name, value in result.fields.items() if value is None]:
        print(printable(f"Not found: {', '.join(absent)}"))
    if review and review.fields:
        print(printable(f"Fields to review: {', '.join(review.fields)}"))
        for name, reason in review.reasons.items():
            print(printable(f"  {name}: {reason}"))
    if result.answers:
        answers = ((one.question, confidence(one.confidence), one.text) for one in result.answers)
        print_table(["question", "confidence", "answer"], answers)
