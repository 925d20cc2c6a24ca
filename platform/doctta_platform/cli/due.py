"""`doctta-platform adapt --due`."""

from typer.main import get_current_context  # type: ignore[attr-defined]

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.option_groups import JobOptions
from doctta_platform.cli.output import print_json, print_table
from doctta_platform.errors import JobFailedError, UserError


def adapt_due(shared: JobOptions, model: str | None, dry_run: bool, **enough: int) -> None:
    """Of every tenant, unless one is named."""
    from doctta_platform.api.workspace import Workspace
    from doctta_platform.pipelines.due import Due
    from doctta_platform.store.tenant import open_store, tenants_in

    if shared.url:
        raise UserError("--due reads the store itself, so it cannot be used with --url")
    source, names = get_current_context().get_parameter_source("tenant"), [shared.tenant]
    if not model and (source is None or source.name == "DEFAULT"):
        names = [one.name for one in tenants_in(open_store(shared.store))]
    found: list[Due] = []
    with progress_display() as progress:
        for name in names:
            try:
                workspace = Workspace(shared.store, name, address=shared.address, progress=progress)
                found += (workspace.detached if shared.detach else workspace).adapt_due(
                    model,
                    dry_run=dry_run,
                    preset=shared.preset,
                    settings=shared.overrides or (),
                    **enough,
                )
            except UserError as error:
                if len(names) == 1:
                    raise
                found.append(Due(name, "", False, "it could not be looked at", error=str(error)))
    if shared.as_json:
        print_json(found)
    else:
        rows = (
            [
                *(one.tenant, one.model, one.new_documents, one.new_corrections),
                *(one.unknown_templates, f"{'yes' if one.due else 'no'}: {one.reason}"),
                "failed" if one.error else one.verdict or one.job or "",
            ]
            for one in found
        )
        header = ["tenant", "model", "new documents", "new corrections", "unknown templates"]
        print_table([*header, "due", "outcome"], rows)
    if errors := [f"{one.tenant} {one.model}: {one.error}" for one in found if one.error]:
        raise JobFailedError("; ".join(errors[:5]))
