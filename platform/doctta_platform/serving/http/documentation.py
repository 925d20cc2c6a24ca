"""The API's description at `/openapi.json`, and its viewer at `/docs`, served from a package."""

from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from pydantic import TypeAdapter

from doctta_platform.serving.problems import MEDIA_TYPE, Problem

_INTRODUCTION = """
Press **Authorize** and paste your key. The examples are of a tenant `acme`, with a model
`invoices` and a dataset `march`; put in your own names. Your tenant's name is your key's second
part, as in `doctta.acme.…`. To try a document without writing a request, use [the page](./).
"""
_PROBLEM = {
    "description": "Why not",
    "content": {MEDIA_TYPE: {"schema": TypeAdapter(Problem).json_schema()}},
}
# By the part of the path that comes before the name.
_EXAMPLE_NAMES = {"tenants": "acme", "models": "invoices", "datasets": "march", "review": "march"}


def documented_app() -> FastAPI:
    app = FastAPIOffline(
        title="doctta-platform",
        version=version("doctta-platform"),
        description=_INTRODUCTION,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": _PROBLEM, "503": _PROBLEM},
        swagger_ui_parameters={
            "tryItOutEnabled": True,
            "defaultModelsExpandDepth": 0,
            # The default is a service on the internet.
            "validatorUrl": None,
        },
    )
    app.openapi = cache(partial(_with_examples, app.openapi))  # type: ignore[method-assign]
    return app


def _with_examples(describe: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Each operation also goes under the collection that it is about, such as `models`."""
    schema = describe()
    for path, operations in schema["paths"].items():
        parts = path.split("/")
        examples = dict(zip(parts[1:], map(_EXAMPLE_NAMES.get, parts), strict=False))
        for operation in operations.values():
            operation.setdefault("tags", parts[4:5] or ["server"])
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path" and (name := examples[f"{{{parameter['name']}}}"]):
                    parameter["example"] = name
    return schema
