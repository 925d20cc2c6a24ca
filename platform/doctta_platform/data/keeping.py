"""Adding served documents, each with its result, to the dataset that keeps them."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from doctta_platform.data.merging import Arrival, merge
from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.field_tags import Placer
from doctta_platform.documents.spool import Spool
from doctta_platform.store.tenant import Tenant

_UNNAMED = "document"


@dataclass(frozen=True)
class ServedDocument:
    file: str | None
    document: Document
    result: bytes
    """As it was sent."""

    def arrival(self) -> Arrival:
        """One that came without a name goes by its result's `request_id`, which its sender has."""
        result, document = json.loads(self.result), self.document
        result.pop("sheets", None)  # The pages' pictures, which the document has.
        # No URL can name one whose id is blank or only dots, so no clerk could open it.
        if (self.file is None and document.id == _UNNAMED) or not document.id.strip(". "):
            document = replace(document, id=result.get("request_id", _UNNAMED))
        bare = LabelledDocument.without_labels(document)
        return Arrival(bare, self.file or document.id, None, json.dumps(result))


def keep(tenant: Tenant, dataset: str, served: Iterable[ServedDocument]) -> Counter[str]:
    """Gives `merge`'s counts. A document that is there already keeps its first result and date."""
    arrivals, after = Spool(enumerate(one.arrival() for one in served)), None
    while after is None:
        tenant.check_not_deleted()
        after, outcomes = merge(tenant.datasets.named(dataset), arrivals, {}, Placer({}, ()))
    return outcomes
