"""What a clerk's key may do."""

from starlette.requests import Request

from doctta_platform.data.references import reference_datasets
from doctta_platform.serving.problems import RefusedError
from doctta_platform.store.datasets import Entry
from doctta_platform.store.tenant import Tenant


def admit_clerk(request: Request) -> None:
    """Any route that is not listed here is closed to them."""
    match request.method, request.scope["path"].split("/")[4:]:
        case (
            ("GET", ["review"] | ["jobs", _] | ["models", _, "review", _, *_])
            | ("PUT", ["models", _, "review", _, _, *_])
            | ("POST", ["models", _, "learn"])
        ):
            request.state.is_clerk = True
        case _:
            raise RefusedError(403, "a clerk's key may only review documents, and start `learn`")


def check_may_correct(request: Request, tenant: Tenant, dataset: str, entry: Entry) -> None:
    """Labels that are replaced are lost, as if they were deleted."""
    if entry.labels_key and _is_clerk(request):
        since = reference_datasets(tenant).get(dataset)
        if since and (entry.labelled or "") <= since:
            raise RefusedError(
                403,
                "a model was trained or checked on this document's labels, so a clerk's key may"
                " not change them",
            )


def check_may_learn(request: Request, tenant: Tenant, dataset: str) -> None:
    """A check set that has taught could refuse no model again."""
    if _is_clerk(request) and dataset in reference_datasets(tenant):
        raise RefusedError(
            403,
            f"a model was trained or checked on {dataset}, so a clerk's key may not start learning"
            " from it",
        )


def _is_clerk(request: Request) -> bool:
    return getattr(request.state, "is_clerk", False)
