"""The fields that a model extracts, and how each is written on a page."""

from typing import Annotated, Any, Literal

from babel import Locale, UnknownLocaleError
from pydantic import AfterValidator, Field, model_validator

from doctta_platform.specs.settings import AnyCase, Settings

FieldType = Literal["text", "date", "amount"]


def _known_locale(name: str) -> str:
    try:
        return str(Locale.parse(name.strip().replace("-", "_")))
    except (ValueError, TypeError, UnknownLocaleError):
        raise ValueError("should be a locale such as en_US or de_DE") from None


LocaleName = Annotated[str, AfterValidator(_known_locale)]


class FieldSettings(Settings):
    """Also written in short, as words with commas between: `amount, repeated, de_DE`."""

    type: Annotated[FieldType, AnyCase] = "text"
    repeated: bool = False
    """Every value found comes back, in a list. Otherwise the surest one does."""
    locale: LocaleName | None = None
    """Decides what 01/02/2024 and 1.234 mean, and the language of the months."""
    description: str | None = Field(
        default=None, min_length=1, max_length=200, exclude_if=lambda text: text is None
    )
    """What a page might call it, such as "amount due". It helps to find it on a new template."""
    free: bool = Field(default=False, exclude_if=lambda free: not free)
    """Text that may be anything, even if all the labelled values look like dates or amounts."""

    def __str__(self) -> str:
        words = self.type, "free" * self.free, "repeated" * self.repeated, self.locale
        return ", ".join(filter(None, words))

    @model_validator(mode="before")
    @classmethod
    def _from_its_short_form(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return {} if given is None else given
        settings: dict[str, Any] = {}
        for word in filter(None, map(str.strip, given.split(","))):
            if word.lower() in ("single", "repeated"):
                settings["repeated"] = word.lower() == "repeated"
            elif word.lower() == "free":
                settings["free"] = True
            else:
                looks_like_locale = len(word.replace("-", "_").partition("_")[0]) <= 3
                settings["locale" if looks_like_locale else "type"] = word
        return settings


Fields = dict[str, FieldSettings]


def in_locale(fields: Fields, locale: str | None, declared_with_it: Fields) -> Fields:
    """A locale holds for all fields but those that were just declared with one of their own."""
    own = {name for name, field in declared_with_it.items() if field.locale}
    return {
        name: field.model_copy(update={"locale": locale}) if locale and name not in own else field
        for name, field in fields.items()
    }
