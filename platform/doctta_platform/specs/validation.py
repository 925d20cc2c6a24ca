"""Pydantic's findings as one line for a person."""

import reprlib

from pydantic import ValidationError


def describe_mistake(error: ValidationError) -> str:
    """The first mistake: where it is, what is wrong, and what stood there."""
    mistake = error.errors()[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in mistake["loc"])
    message = mistake["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if mistake["type"] == "missing":
        message = "is missing"
    elif mistake["type"] == "model_type":
        message = "should be keys with values"
    if not isinstance(mistake["input"], dict | list):
        message += f" (got {reprlib.repr(mistake['input'])})"
    return f"{place.lstrip('.')}: {message}" if place else message
