"""`doctta-platform train`."""

from typing import Annotated

import typer

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.option_groups import JobOptions
from doctta_platform.cli.options import (
    FieldsOption,
    LocaleOption,
    RulesOption,
    ValidationOption,
    named_values,
)
from doctta_platform.cli.results import print_result


def train(
    shared: JobOptions,
    dataset: Annotated[str, typer.Argument(help="Labelled documents, from `data add`.")],
    name: Annotated[
        str | None,
        typer.Option(help="The model's name.", show_default="that of --from, or the dataset's"),
    ] = None,
    from_model: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="MODEL", help="Go on from this model. New labels are added."
        ),
    ] = None,
    from_version: Annotated[int | None, typer.Option(show_default="the one that serves")] = None,
    validation: ValidationOption = None,
    fields: FieldsOption = None,
    locale: LocaleOption = None,
    rules: RulesOption = None,
) -> None:
    """Train a model on a labelled dataset. It serves, unless the serving one validates better."""
    with progress_display() as progress:
        trained = shared.runner(progress).train(
            dataset,
            name,
            from_model=from_model,
            from_version=from_version,
            validation=validation,
            fields=named_values(fields),
            locale=locale,
            rules=rules or [],
            preset=shared.preset,
            settings=shared.overrides or [],
        )
    print_result(trained, shared.as_json)
