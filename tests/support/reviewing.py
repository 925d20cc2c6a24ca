"""A tenant with documents to review. Its model reads their rows, but misses the totals."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from doctta_platform import Workspace
from doctta_platform.store.keys import Keys
from doctta_platform.store.tenant import Tenant
from support.invoices import NEW, write_invoices
from support.typed_pages import typed_page

_MODELS = Path(__file__).parents[1] / "fixtures/format-6/store/tenants/items/models"


@dataclass
class Office:
    workspace: Workspace
    tenant: Tenant
    key: str
    """A clerk's."""

    @classmethod
    def open(cls, store, name, folder, seeds):
        shutil.copytree(_MODELS, store / "tenants" / name / "models")
        workspace = Workspace(store, name)
        workspace.add_data("inbox", write_invoices(folder / "inbox", NEW, seeds, labelled=False))
        return cls(workspace, Tenant(store, name), Keys(store, name).create("", clerk=True).key)

    def stored(self, name):
        (labelled,) = self.tenant.datasets.named("inbox").documents({name})
        return labelled


def marked_texts(labelled):
    texts = {}
    for entity in labelled.entities:
        texts.setdefault(entity.label, []).append(labelled.document.text_of_entity(entity))
    return texts


def index_of(word, text, last=False):
    words = typed_page(text).words
    return len(words) - 1 - words[::-1].index(word) if last else words.index(word)
