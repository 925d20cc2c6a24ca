"""The fields that a model extracts, and how each is written on a page."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from babel import Locale, UnknownLocaleError
from pydantic import AfterValidator, Field, model_validator

from doctta_platform.specs.patterns import matcher_of
from doctta_platform.specs.settings import AnyCase, Settings
from doctta_platform.specs.value_rules import ValueRule, parse_rule

FieldType = Literal["text", "date", "amount"]
MOST_KNOWN_VALUES = 100_000

_SWITCHES = ("free", "optional", "iban")
_PATTERN = re.compile(r"(?:^|,)\s*pattern:(.*)", re.IGNORECASE | re.DOTALL)


def _known_locale(name: str) -> str:
    try:
        return str(Locale.parse(name.strip().replace("-", "_")))
    except (ValueError, TypeError, UnknownLocaleError):
        raise ValueError("should be a locale such as en_US or de_DE") from None


def _usable_pattern(pattern: str) -> str:
    matcher_of(pattern)
    return pattern


def _well_formed(rule: str) -> str:
    return parse_rule(rule).text


def _is_unused(value: object) -> bool:
    return not value


LocaleName = Annotated[str, AfterValidator(_known_locale)]
Pattern = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_usable_pattern)]
RuleText = Annotated[str, AfterValidator(_well_formed)]
KnownValue = Annotated[str, Field(min_length=1, max_length=300, coerce_numbers_to_str=True)]


class FieldSettings(Settings):
    """Also written in short, as words with commas between: `amount, repeated, de_DE`."""

    type: Annotated[FieldType, AnyCase] = "text"
    repeated: bool = False
    """Every value found comes back, in a list. Otherwise the surest one does."""
    locale: LocaleName | None = None
    """Decides what 01/02/2024 and 1.234 mean, and the language of the months."""
    description: str | None = Field(
        default=None, min_length=1, max_length=200, exclude_if=_is_unused
    )
    """What a page might call it, such as "amount due". It helps to find it on a new template."""
    free: bool = Field(default=False, exclude_if=_is_unused)
    """Text that may be anything, even if all the labelled values look like dates or amounts."""
    optional: bool = Field(default=False, exclude_if=_is_unused)
    """A document may lack it, and is not flagged for that."""
    iban: bool = Field(default=False, exclude_if=_is_unused)
    pattern: Pattern | None = Field(default=None, exclude_if=_is_unused)
    known: tuple[KnownValue, ...] = Field(
        default=(), max_length=MOST_KNOWN_VALUES, fail_fast=True, exclude_if=_is_unused
    )
    """These three say what text is valid: an IBAN, a regular expression's match, one of a list."""
    column: bool = Field(default=False, exclude_if=_is_unused)
    """Of the table that its name begins with, as in `items.amount`. It is also `repeated`."""
    rules: tuple[RuleText, ...] = Field(default=(), fail_fast=True, exclude_if=_is_unused)
    """Those that name it first. So they go wherever the fields go."""

    @property
    def is_checked(self) -> bool:
        return bool(self.iban or self.pattern or self.known)

    @property
    def may_be_retyped(self) -> bool:
        """By what its labelled values look like."""
        return self.type == "text" and not (self.free or self.is_checked)

    def __str__(self) -> str:
        words = [self.type, *(name for name in _SWITCHES if getattr(self, name))]
        words += ["repeated" * (self.repeated and not self.column), self.locale or ""]
        words += [f"{len(self.known)} known values" * bool(self.known)]
        return ", ".join(filter(None, [*words, self.pattern and f"pattern:{self.pattern}"]))

    @model_validator(mode="after")
    def _checks_only_text(self) -> Self:
        if self.is_checked and self.type != "text":
            raise ValueError(f"an IBAN, a pattern or a list is text, and cannot be {self.type}")
        return self

    @model_validator(mode="before")
    @classmethod
    def _from_its_short_form(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and str(given.get("type")).lower() == "iban":
            return {**given, "type": "text", "iban": True}
        if not isinstance(given, str):
            return {} if given is None else given
        settings: dict[str, Any] = {}
        # A pattern may have commas of its own, so it comes last.
        if pattern := _PATTERN.search(given):
            settings["pattern"], given = pattern[1], given[: pattern.start()]
        for word in filter(None, map(str.strip, given.split(","))):
            if word.lower() in ("single", "repeated"):
                settings["repeated"] = word.lower() == "repeated"
            elif word.lower() in _SWITCHES:
                settings[word.lower()] = True
            elif word.lower().startswith("list:"):
                raise ValueError("a list cannot be read from a file here; give its values as known")
            else:
                looks_like_locale = len(word.replace("-", "_").partition("_")[0]) <= 3
                settings["locale" if looks_like_locale else "type"] = word
        return settings


Fields = dict[str, FieldSettings]


def table_of(column: str) -> str:
    return column.partition(".")[0]


def heading_of(column: str) -> str:
    return column.partition(".")[2]


def tables_of(fields: Mapping[str, FieldSettings]) -> dict[str, Fields]:
    """Each table's columns, by their whole names."""
    tables: dict[str, Fields] = {}
    for name, field in fields.items():
        if field.column:
            tables.setdefault(table_of(name), {})[name] = field
    return tables


def rules_of(fields: Mapping[str, FieldSettings]) -> list[ValueRule]:
    rules = (parse_rule(text) for field in fields.values() for text in field.rules)
    return [rule for rule in rules if all(name in fields for name in rule.names)]


def table_ruled_by(rule: ValueRule, fields: Mapping[str, FieldSettings]) -> str | None:
    """The table each of whose rows must keep it. None for a rule of the whole document."""
    columns = (one.name for one in rule.variables if not one.is_sum and fields[one.name].column)
    return next(map(table_of, columns), None)


def in_locale(fields: Fields, locale: str | None, declared_with_it: Fields) -> Fields:
    """A locale holds for all fields but those that were just declared with one of their own."""
    own = {name for name, field in declared_with_it.items() if field.locale}
    return {
        name: field.model_copy(update={"locale": locale}) if locale and name not in own else field
        for name, field in fields.items()
    }
