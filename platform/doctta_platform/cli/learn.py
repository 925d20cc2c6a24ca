"""`doctta-platform learn`."""

from typing import Annotated

import typer

from doctta_platform.cli.display import progress_display
from doctta_platform.cli.option_groups import JobOptions
from doctta_platform.cli.options import ModelArgument
from doctta_platform.cli.results import print_result


def learn(
    shared: JobOptions,
    model: ModelArgument,
    dataset: Annotated[
        str, typer.Option("--from", metavar="DATASET", help="Where the corrected documents are.")
    ],
) -> None:
    """Teach a model from corrected documents, and promote it unless it got worse.

    One correction mends every document of its template. From six on, some check the result.
    """
    with progress_display() as progress:
        summary = shared.runner(progress).learn(
            model, dataset, preset=shared.preset, settings=shared.overrides or ()
        )
    print_result(summary, shared.as_json)
