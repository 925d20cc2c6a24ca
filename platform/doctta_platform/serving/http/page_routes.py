"""The pages for browsers, and their files. They hold no tenant's data, so they need no key."""

from functools import cache
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response

router = APIRouter(include_in_schema=False)

_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'"
_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}


@router.get("/")
def try_it() -> Response:
    return _file("page.html")


@router.get("/review")
def review() -> Response:
    return _file("review.html")


@router.get("/page/{name}")
def script_or_style(name: str) -> Response:
    if name not in _names() or not name.endswith((".js", ".css")):
        raise HTTPException(404)
    return _file(name)


def _file(name: str) -> Response:
    content = files(__package__).joinpath("page", name).read_bytes()
    media_type = _MEDIA_TYPES[name.rpartition(".")[2]]
    return Response(content, 200, {"Content-Security-Policy": _POLICY}, media_type)


@cache
def _names() -> set[str]:
    return {file.name for file in files(__package__).joinpath("page").iterdir()}
