"""The rules by which a sweep ranks its trials. It imports nothing heavy, for the sake of --help."""

from typing import Final, Literal

Rule = Literal["label-free", "source-val"]

DEFAULT_RULE: Final = "label-free"
