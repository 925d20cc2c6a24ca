"""Options that several commands share."""

import re
from typing import Annotated, Literal

import typer

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        envvar="DOCTTA_STORE",
        help="The folder or s3://BUCKET/PREFIX that holds datasets, models and jobs.",
        show_default="the connected cluster's, else your user data directory",
    ),
]
TenantOption = Annotated[
    str, typer.Option("--tenant", envvar="DOCTTA_TENANT", help="Whose data and models.")
]
UrlOption = Annotated[
    str | None,
    typer.Option("--url", help="Go through this server, with the key in DOCTTA_API_KEY."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="The model's name.")]
VersionOption = Annotated[
    int | None, typer.Option("--version", help="A version's number.", show_default=False)
]
JobArgument = Annotated[
    str,
    typer.Argument(
        help="funsd, sroie, docvqa, semeval-time, vrdu-registration, vrdu-adbuy, or a YAML file."
    ),
]
PresetOption = Annotated[
    str | None,
    typer.Option(
        "--preset", help="quick, laptop, gpu or paper.", show_default="gpu with a GPU, else laptop"
    ),
]
OverridesOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a field of the job. Repeatable."),
]
AddressOption = Annotated[
    str | None,
    typer.Option(
        "--address",
        envvar="RAY_ADDRESS",
        help="A Ray cluster that reaches the store (http://HOST:8265, HOST:6379, auto), or local.",
        show_default="the connected cluster, else a private local Ray",
    ),
]
BulkAddressOption = Annotated[
    str | None,
    typer.Option(
        "--address",
        help="Run as a job on every node of this Ray cluster. --detach uses the connected one.",
        show_default="every core of this machine",
    ),
]
DetachOption = Annotated[
    bool, typer.Option("--detach", help="Return once the job is under way, and print its id.")
]

FieldsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="NAME=TYPE",
        help="Declare a field: text, date, amount or iban; then any of ',optional', ',repeated',"
        " ',free' and ',LOCALE'; and last ',pattern:REGEX' or ',list:FILE'. Repeatable.",
    ),
]
RulesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--rule",
        help='What values must satisfy: "net + tax = total". none drops earlier ones. Repeatable.',
    ),
]
LocaleOption = Annotated[
    str | None, typer.Option("--locale", help="How the pages write dates and amounts: de_DE.")
]
QuestionsOption = Annotated[
    list[str] | None,
    typer.Option("--question", help="For a model that answers questions. Repeatable."),
]
ValidationOption = Annotated[
    str | None,
    typer.Option("--validation", metavar="DATASET", help="Labelled documents to judge by."),
]
SkipBadOption = Annotated[
    bool, typer.Option("--skip-bad", help="Go on past files that cannot be read, and list them.")
]
OcrOption = Annotated[
    Literal["auto", "always", "never"],
    typer.Option("--ocr", case_sensitive=False, help="auto: only pages that have no text."),
]
EncodingOption = Annotated[
    str | None,
    typer.Option("--encoding", help="Of text files.", show_default="UTF-8, UTF-16 or Windows-1252"),
]

DEFAULT_TENANT = "default"

# A name may have an = in it, and so may a pattern or a file's name.
_NAMED = re.compile(r"(.*?)=((?:[^=]*\b(?:pattern|list):.*)|[^=]*)", re.DOTALL | re.IGNORECASE)


def named_values(pairs: list[str] | None) -> dict[str, str]:
    """Of NAME=VALUE options. A name alone has an empty value: for --field, that is text."""
    split = (_NAMED.fullmatch(pair) or (pair, pair, "") for pair in pairs or ())
    return {found[1].strip(): found[2] for found in split}
