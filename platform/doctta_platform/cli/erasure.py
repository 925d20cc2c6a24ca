"""`doctta-platform data remove`, `data delete` and `models delete`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal

from doctta_platform.cli.data import NameArgument
from doctta_platform.cli.display import progress_display
from doctta_platform.cli.option_groups import WorkspaceOptions
from doctta_platform.cli.options import ModelArgument, YesOption
from doctta_platform.cli.output import confirm, print_json, printable
from doctta_platform.errors import number_of, some_of

if TYPE_CHECKING:
    from doctta_platform.admin.erasure.documents import Erased
    from doctta_platform.admin.erasure.versions import DeletedVersions

DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only say what would be erased.")]
CancelJobsOption = Annotated[
    bool, typer.Option("--cancel-jobs", help="Cancel the running jobs that read them.")
]


def remove(
    shared: WorkspaceOptions,
    name: NameArgument,
    documents: Annotated[
        list[str], typer.Argument(metavar="DOCUMENT...", help="Each one's id, or its file's name.")
    ],
    everywhere: Annotated[
        bool | None,
        typer.Option(
            "--everywhere/--only-here",
            help="If other datasets have the same text: erase it there too, or leave it.",
            show_default=False,
        ),
    ] = None,
    cancel_jobs: CancelJobsOption = False,
    dry_run: DryRunOption = False,
) -> None:
    """Erase documents for good, from a dataset and from every copy, prediction and report."""
    with progress_display("Looking for its copies") as progress:
        erased = shared.workspace(progress).remove_documents(
            name, documents, everywhere=everywhere, cancel_jobs=cancel_jobs, dry_run=dry_run
        )
    _print(erased, _describe(erased, is_whole=False), shared.as_json)


def delete_data(
    shared: WorkspaceOptions,
    name: NameArgument,
    cancel_jobs: CancelJobsOption = False,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
) -> None:
    """Erase a dataset for good, with every copy, prediction and report of its documents."""
    if not (yes or dry_run):
        with progress_display("Looking for its copies"):
            foreseen = shared.workspace().delete_dataset(name, dry_run=True)
        print(*map(printable, _describe(foreseen, is_whole=True)), sep="\n", file=sys.stderr)
        confirm("dataset", name)
    with progress_display("Looking for its copies") as progress:
        erased = shared.workspace(progress).delete_dataset(
            name, cancel_jobs=cancel_jobs, dry_run=dry_run
        )
    _print(erased, _describe(erased, is_whole=True), shared.as_json)


def delete_model(
    shared: WorkspaceOptions,
    name: ModelArgument,
    numbers: Annotated[
        list[int] | None, typer.Argument(metavar="[VERSION]...", show_default="all")
    ] = None,
    versions: Annotated[
        list[int] | None, typer.Option("--version", help="The same as VERSION. Repeatable.")
    ] = None,
    stop_serving: Annotated[
        bool, typer.Option("--stop-serving", help="Delete the whole model, though it serves.")
    ] = False,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
) -> None:
    """Delete versions of a model for good, and the jobs that made them."""
    workspace, wanted = shared.workspace(), [*(numbers or ()), *(versions or ())]
    if not (wanted or yes or dry_run):
        foreseen = workspace.delete_model(name, stop_serving=stop_serving, dry_run=True)
        print(*_describe_versions(foreseen), sep="\n", file=sys.stderr)
        confirm("model", name)
    with progress_display("Deleting"):
        deleted = workspace.delete_model(name, *wanted, stop_serving=stop_serving, dry_run=dry_run)
    _print(deleted, _describe_versions(deleted), shared.as_json)


def _print(outcome: object, lines: list[str], as_json: bool) -> None:
    if as_json:
        print_json(outcome)
    else:
        print(*map(printable, lines), sep="\n")


def _describe(erased: "Erased", is_whole: bool) -> list[str]:
    did, documents = "Would erase" if erased.dry_run else "Erased", erased.documents
    lines = [
        f"{did} {erased.dataset} and its {number_of(len(documents), 'document')}."
        if is_whole
        else f"{did} from {erased.dataset}: {some_of(documents)}"
    ]
    lines += [f"{did} from {name}: {some_of(ids)}" for name, ids in erased.elsewhere.items()]
    if erased.splits:
        jobs = number_of(len(erased.jobs_rewritten), "finished job")
        lines.append(f"{did} the copies in {number_of(erased.splits, 'split')} and {jobs}.")
    if erased.jobs_removed:
        lines.append(f"{did} these jobs whole: {some_of(erased.jobs_removed)}")
    if erased.jobs_running and erased.dry_run:
        lines.append(
            f"It takes --cancel-jobs, as these are running: {some_of(erased.jobs_running)}"
        )
    for name, ids in erased.still_in.items():
        lines.append(f"The same text stays in {name}, unless you give --everywhere: {some_of(ids)}")
    if not erased.learnt_by:
        return [*lines, "No model version learnt from it."]
    lines.append("Weights cannot unlearn. These versions learnt from it:")
    for one in erased.learnt_by:
        shared = f", shared as {one.shared_as}" if one.shared_as else ""
        lines.append(f"  {one.model} version {one.version}{', serving' * one.serving}{shared}")
    return [*lines, "To be rid of them, train or adapt again, and then use `models delete`."]


def _describe_versions(deleted: "DeletedVersions") -> list[str]:
    did, versions = "Would delete" if deleted.dry_run else "Deleted", deleted.versions
    which = f"version{'s' * (len(versions) != 1)} {', '.join(map(str, versions))}"
    jobs = number_of(len(deleted.jobs), "job")
    lines = [f"{did} {deleted.model} {which} and {jobs}: {decimal(deleted.bytes)}."]
    if deleted.serving:
        back = f"version {deleted.rollback_to}" if deleted.rollback_to else "none"
        lines.append(f"Version {deleted.serving} serves, and there is {back} to roll back to.")
    return lines
