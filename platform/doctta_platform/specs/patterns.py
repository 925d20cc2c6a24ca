"""Users' regular expressions. Pydantic's engine never backtracks, so none of them can hang."""

from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema


@lru_cache(maxsize=256)
def matcher_of(pattern: str) -> Callable[[str], bool]:
    """Tells whether a whole text matches. Raises ValueError for what is no pattern."""
    try:
        # By itself first: `a)(b` is no pattern, but would be one within the brackets.
        _, whole = (
            SchemaValidator(core_schema.str_schema(pattern=one, regex_engine="rust-regex"))
            for one in (pattern, f"^(?:{pattern})$")
        )
    except SchemaError as error:
        cause = str(error).splitlines()[-1].strip().removeprefix("error: ")
        raise ValueError(f"is no usable pattern: {cause}") from None
    return whole.isinstance_python
