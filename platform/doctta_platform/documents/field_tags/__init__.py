"""From each field's value, as a team's records have it, to tags on a document's words.

`sheet` says what a CSV's cell may stand for, and `page` what stands beside what. `spelling` and
`meaning` find a value's candidate places, `evidence` scores them, and `choosing` settles them.
`rows` places a table's cells before those. `marking` takes the places that a person chose.
"""

from doctta_platform.documents.field_tags.marking import Given, with_given_values
from doctta_platform.documents.field_tags.placer import Missing, Placer, Unplaced, tag_fields
from doctta_platform.documents.field_tags.sheet import (
    BETWEEN_VALUES,
    joined_cells,
    meanings_of,
    rounds_to,
    rows_in,
    values_in,
)

__all__ = [
    "BETWEEN_VALUES",
    "Given",
    "Missing",
    "Placer",
    "Unplaced",
    "joined_cells",
    "meanings_of",
    "rounds_to",
    "rows_in",
    "tag_fields",
    "values_in",
    "with_given_values",
]
