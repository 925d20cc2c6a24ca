"""The source models' documents, and the shifts from them.

Defaults are tuned on DEVELOPMENT alone. These are reported and never tuned on: the short form as a
target, the ad-buy layouts katz-contract and wideorbit-invoice-landscape, invoices9's layouts 6, 7
and 9, and the `reported` shops. The registration forms have only two templates, so the amendment
is both: its reported documents are others than development's.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import invoices9
import vrdu
from bed.values.records import Record, forms, invoices, receipts, shop_of

Records = Callable[[], list[Record]]

_LONGEST_SOURCE = 2500
"""In tokens. Longer contracts only add pages of terms, and would double the time to train."""
# The other two are nearly absent from one of the templates.
_ON_BOTH_FORMS = ("file_date", "registrant_name", "registration_num", "signer_name")


@dataclass(frozen=True)
class Source:
    records: Records
    types: dict[str, str]
    locale: str | None


@dataclass(frozen=True)
class Shift:
    source: str
    records: Records
    """Every other one is adapted to, and the rest are scored."""
    scored_fields: tuple[str, ...] = ()
    """By default, all."""

    def pile(self) -> list[Record]:
        return self.records()[::2]

    def scored(self) -> list[Record]:
        return self.records()[1::2]


def _registration(template: str, start: int, stop: int) -> Records:
    return lambda: forms("registration", template)[start:stop]


def _adbuy(**parts: slice) -> Records:
    def of(template: str) -> list[Record]:
        records = forms("adbuy", _LAYOUTS[template])
        return [one for one in records if template != "contract" or one.tokens <= _LONGEST_SOURCE]

    return lambda: list(chain.from_iterable(of(name)[part] for name, part in parts.items()))


def _invoices(layouts: tuple[int, ...], start: int, stop: int) -> Records:
    return lambda: list(chain.from_iterable(invoices(one)[start:stop] for one in layouts))


def _one_supplier() -> list[Record]:
    """Its name and address are on every page, as if they were printed."""
    records = _invoices((3, 5), 0, 100)()
    (usual, _), *_ = Counter(one.values.get("supplier") for one in records).most_common()
    return [one for one in records if one.values.get("supplier") == usual]


def _one_a_shop(side: str) -> Records:
    return lambda: list({shop_of(one): one for one in receipts(side)}.values())


_LAYOUTS = {
    "contract": "wideorbit-contract",
    "portrait": "wideorbit-invoice-portrait",
    "landscape": "wideorbit-invoice-landscape",
    "sinclair": "sinclair-invoice",
    "katz": "katz-contract",
    "other": "other",
}
_ALL = slice(None)
_FORMS = vrdu.TYPES["registration"], vrdu.LOCALE
_ADS = vrdu.TYPES["adbuy"], vrdu.LOCALE
_INVOICE_TYPES = {name: kind for name, kind in invoices9.HEADER.items() if kind != "text"}
_RECEIPT_TYPES = {"date": "date", "total": "amount"}

SOURCES = {
    "short-form": Source(_registration("short-form", 0, 50), *_FORMS),
    "contract": Source(_adbuy(contract=slice(50)), *_ADS),
    "receipts": Source(lambda: receipts("source")[:130], _RECEIPT_TYPES, None),
    "all-receipts": Source(lambda: receipts("source"), _RECEIPT_TYPES, None),
    "invoice": Source(_invoices((1,), 0, 50), _INVOICE_TYPES, invoices9.LOCALE),
    "stations": Source(_adbuy(contract=slice(17), portrait=slice(17), other=slice(16)), *_ADS),
    "amendment": Source(_registration("amendment", 0, 50), *_FORMS),
}

DEVELOPMENT = {
    "dev-amendment": Shift("short-form", _registration("amendment", 50, 150), _ON_BOTH_FORMS),
    "dev-portrait": Shift("contract", _adbuy(portrait=slice(17, None))),
    "dev-sinclair": Shift("contract", _adbuy(sinclair=_ALL)),
    "dev-mixed": Shift("contract", _adbuy(other=_ALL)),
    "dev-stations": Shift("stations", _adbuy(sinclair=_ALL)),
    "dev-same": Shift("invoice", _invoices((1,), 50, 100)),
    "dev-one-sender": Shift("invoice", _one_supplier),
    "dev-invoices": Shift("invoice", _invoices((2, 3, 5), 0, 34)),
    "dev-shops": Shift("receipts", lambda: receipts("development")[:100]),
}

REPORTED = {
    "to-amendment": Shift("short-form", _registration("amendment", 150, 250), _ON_BOTH_FORMS),
    "to-short-form": Shift("amendment", _registration("short-form", 50, 150), _ON_BOTH_FORMS),
    "adbuy": Shift("contract", _adbuy(landscape=slice(58), katz=slice(42))),
    "adbuy-left-out": Shift("stations", _adbuy(katz=_ALL)),
    "invoices": Shift("invoice", _invoices((6, 7, 9), 0, 34)),
    "new-shops": Shift("receipts", lambda: receipts("reported")),
    "new-shops-more-source": Shift("all-receipts", lambda: receipts("reported")),
    "no-shift": Shift("amendment", _registration("amendment", 150, 250), _ON_BOTH_FORMS),
    "no-two-alike": Shift("receipts", _one_a_shop("reported")),
}

SHIFTS = DEVELOPMENT | REPORTED
