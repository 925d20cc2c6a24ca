"""Rows that name no document, in an export that names it only beside its first line item."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from doctta_platform.documents.values import readings
from doctta_platform.specs.fields import FieldSettings

_AMOUNT = FieldSettings(type="amount")


@dataclass
class ItemsSoFar:
    """It sums the columns as rows go by, to tell a further item from a row of sums."""

    document: str = ""
    _count: int = 0
    _of_document: dict[int, Decimal] = field(default_factory=dict)
    _of_file: dict[int, Decimal] = field(default_factory=dict)

    def add(self, document: str, cells: Mapping[int, str]) -> None:
        if document != self.document:
            self.document, self._count, self._of_document = document, 0, {}
        self._count += 1
        for column, amount in _amounts(cells).items():
            for sums in (self._of_document, self._of_file):
                sums[column] = sums.get(column, 0) + amount

    def goes_on_with(self, cells: Mapping[int, str]) -> bool:
        filled, amounts = sum(map(bool, cells.values())), _amounts(cells)
        if filled == len(cells) > 0 and (filled > 2 or self._count == 1):
            return True
        if filled < 2 or not amounts:
            return False
        column = max(amounts)
        return amounts[column] not in (self._of_document.get(column), self._of_file.get(column))


def _amounts(cells: Mapping[int, str]) -> dict[int, Decimal]:
    found = {n: readings(cell, _AMOUNT) for n, cell in cells.items() if not cell[:2].isalpha()}
    return {n: own[0] for n, own in found.items() if own and isinstance(own[0], Decimal)}
