"""`doctta-platform data`."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.option_groups import BulkOptions, WorkspaceOptions
from doctta_platform.cli.options import (
    EncodingOption,
    FieldsOption,
    LocaleOption,
    OcrOption,
    RulesOption,
    SkipBadOption,
    named_values,
)
from doctta_platform.cli.output import (
    fail_if_left_out,
    print_json,
    print_json_with_list,
    print_table,
    printable,
)
from doctta_platform.cli.results import print_result
from doctta_platform.errors import UserError, number_of

if TYPE_CHECKING:
    from doctta_platform.data.ingest import Added

app = typer.Typer(help="Add documents to datasets, see what is in them, and erase them.")

NameArgument = Annotated[str, typer.Argument(metavar="DATASET", help="The dataset's name.")]

_EXAMPLES = 10


@app.command()
def add(
    shared: BulkOptions,
    name: NameArgument,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            help="Files, folders or s3:// prefixes of PDFs, images, OCR output, labels or text."
        ),
    ] = None,
    values: Annotated[
        list[str] | None,
        typer.Option(
            "--values",
            metavar="FILE",
            help="A CSV or .xlsx of documents' values. One among the paths is found by itself.",
        ),
    ] = None,
    fields: FieldsOption = None,
    locale: LocaleOption = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Leave this column of the values out. Repeatable."),
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=NAME", help="Give a column's field this name. Repeatable."),
    ] = None,
    infer_types: Annotated[
        bool,
        typer.Option(
            "--infer-types", help="Give each column without a --field its suggested type."
        ),
    ] = False,
    tables: Annotated[
        list[str] | None,
        typer.Option(
            "--table",
            metavar="NAME=COLUMN,COLUMN",
            help="Each row of the values is a line item, with these columns. Repeatable.",
        ),
    ] = None,
    rules: RulesOption = None,
    input_format: Annotated[
        str | None, typer.Option("--format", show_default="by each file's content")
    ] = None,
    labels: Annotated[
        str, typer.Option(metavar="O,B-X,I-X", help="The names of tags that are given as numbers.")
    ] = "",
    box_units: Annotated[
        Literal["page", "1000"] | None,
        typer.Option(help="Of a Hugging Face dataset's boxes.", show_default="by their size"),
    ] = None,
    ocr: OcrOption = "auto",
    encoding: EncodingOption = None,
    skip_bad: SkipBadOption = False,
) -> None:
    """Add documents to a dataset, which is made if need be. One that it has is not added again."""
    with progress_display("Looking at the files") as progress:
        added = (shared.jobs(progress) or shared.workspace(progress)).add_data(
            name,
            paths or [],
            values=values or [],
            fields=named_values(fields),
            locale=locale,
            ignore=ignore or [],
            rename=named_values(rename),
            infer_types=infer_types,
            tables=named_values(tables),
            rules=rules or [],
            format=input_format,
            labels=labels,
            box_units=box_units,
            ocr=ocr,
            encoding=encoding,
            skip_bad=skip_bad,
        )
    if shared.as_json or shared.detach:
        print_result(added, shared.as_json)
    else:
        print_added(added, infer_types)


def print_added(added: "Added", inferred: bool = False) -> None:
    print(*map(printable, [*_describe(added), *_describe_columns(added, inferred)]), sep="\n")


@app.command("list")
def list_datasets(shared: WorkspaceOptions) -> None:
    """List the tenant's datasets."""
    found = shared.workspace().datasets(damaged := list[str]())
    if shared.as_json:
        print_json(found)
    elif not (found or damaged):
        print(f"Tenant {shared.tenant} has no datasets yet. `doctta-platform data add` makes one.")
    else:
        print_table(
            ["dataset", "documents", "labelled", "pages", "words"],
            (
                [one.name, one.documents, one.labelled_documents, one.pages, one.words]
                for one in found
            ),
        )
    fail_if_left_out(damaged, "dataset")


@app.command()
def show(
    shared: WorkspaceOptions,
    name: NameArgument,
    documents: Annotated[bool, typer.Option("--documents", help="Also each document.")] = False,
    draw: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write each labelled page with its labels as PNG."),
    ] = None,
) -> None:
    """Count a dataset's documents, pages, words and labels."""
    drawn = _draw(shared, name, draw) if draw else {}
    workspace = shared.workspace()
    summary = workspace.dataset(name)
    if shared.as_json and documents:
        print_json_with_list(vars(summary) | drawn, "items", workspace.documents(name))
        return
    if shared.as_json:
        print_json(vars(summary) | drawn)
        return
    print(
        f"{name}: {summary.documents} documents ({summary.labelled_documents} labelled,"
        f" {summary.blank_documents} blank), {summary.pages} pages, {summary.words} words"
    )
    if labels := {**dict.fromkeys(summary.fields, 0), **summary.labels}:
        print_table(
            ["label", "entities", "field"],
            ([label, count, summary.fields.get(label, "")] for label, count in labels.items()),
        )
    for rule in (rule for field in summary.fields.values() for rule in field.rules):
        print(printable(f"Rule: {rule}"))
    if documents:
        items = workspace.documents(name)
        print_table(
            ["document", "words", "begins"],
            ([one.id, len(one.words), " ".join(one.words[:10])] for one in items),
        )
    if drawn:
        print(printable(f"Drew {len(drawn['drawings'])} pages in {draw}"))


def _draw(shared: WorkspaceOptions, name: str, folder: Path) -> dict[str, list[str]]:
    if shared.url is not None:
        raise UserError("--draw needs the store itself: a server does not send the pages' images")
    with progress_display() as progress:
        progress.stage("Opening the dataset")
        return {"drawings": list(map(str, shared.local(progress).draw(name, folder)))}


def _describe_columns(added: "Added", inferred: bool) -> list[str]:
    if inferred and added.columns:
        return ["Types: " + ", ".join(f"{one.name}={one.type}" for one in added.columns)]
    if not any(one.type == "text" != one.suggested_type for one in added.columns):
        return []
    types = ", ".join(f"{one.name}={one.suggested_type}" for one in added.columns)
    return [f"Suggested types: {types}", "Add --infer-types to apply them."]


def _describe(added: "Added") -> list[str]:
    counts = {
        f"{added.duplicates} already there": added.duplicates,
        f"{added.relabelled} with new labels": added.relabelled,
        f"{added.mended} mended": added.mended,
        f"{added.labels_lost} of those without the labels that they had": added.labels_lost,
        f"{number_of(added.pages_by_ocr, 'page')} by OCR": added.pages_by_ocr,
        f"{number_of(len(added.skipped), 'file')} skipped": len(added.skipped),
    }
    others = "".join(f", {what}" for what, count in counts.items() if count)
    lines = [
        f"{number_of(added.added, 'document')} added{others}.",
        f"{added.name} has {number_of(added.documents, 'document')},"
        f" {number_of(added.pages, 'page')}, {number_of(added.words, 'word')}.",
    ]
    if added.values:
        by_field = Counter(one.field for one in added.not_found).most_common()
        which = ", ".join(f"{field} {count}" for field, count in by_field)
        lines.append(
            f"{added.values_not_found} of {added.values} values not found"
            + (f": {which}" if which else ".")
        )
        lines += [
            f"  {one.document}: {one.field}: {one.value}" for one in added.not_found[:_EXAMPLES]
        ]
    if added.ambiguous:
        by_field = Counter(one.field for one in added.ambiguous).most_common()
        which = ", ".join(f"{field} {count}" for field, count in by_field)
        lines.append(f"{added.values_ambiguous} ambiguous, and left out of training: {which}")
        lines += [
            f"  {one.document}: {one.field}: {one.value}" for one in added.ambiguous[:_EXAMPLES]
        ]
    if rows := added.rows_without_document:
        lines.append(f"{len(rows)} rows name no document, such as: {', '.join(rows[:_EXAMPLES])}")
    if rules := added.suggested_rules:
        lines.append("The values keep these rules. To use one, give it to `data add` or `train`:")
        lines += [f"  --rule {shlex.quote(rule)}" for rule in rules]
    return lines
