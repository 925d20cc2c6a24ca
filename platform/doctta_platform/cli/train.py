"""`doctta-platform train`."""

from typing import Annotated

import typer

from doctta_platform.cli.options import (
    DEFAULT_TENANT,
    AddressOption,
    DetachOption,
    FieldsOption,
    JsonOption,
    LocaleOption,
    OverridesOption,
    PresetOption,
    StoreOption,
    TenantOption,
    UrlOption,
    ValidationOption,
    named_values,
)
from doctta_platform.cli.results import print_result
from doctta_platform.cli.workspaces import open_workspace


def train(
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
    preset: PresetOption = None,
    overrides: OverridesOption = None,
    detach: DetachOption = False,
    address: AddressOption = None,
    url: UrlOption = None,
    store: StoreOption = None,
    tenant: TenantOption = DEFAULT_TENANT,
    as_json: JsonOption = False,
) -> None:
    """Train a model on a labelled dataset. It serves, unless the serving one validates better."""
    from doctta_platform.cli.display import progress_display

    with progress_display() as progress:
        workspace = open_workspace(url, store, tenant, progress, address)
        trained = (workspace.detached if detach else workspace).train(
            dataset,
            name,
            from_model=from_model,
            from_version=from_version,
            validation=validation,
            fields=named_values(fields),
            locale=locale,
            preset=preset,
            settings=overrides or [],
        )
    print_result(trained, as_json)
