"""FUNSD. The sparsest forms are the target, as sparsely filled ones are in the DocTTA paper."""

from doctta_platform.data.benchmarks.corpus import Corpus, SplitIds, split_ranked
from doctta_platform.data.benchmarks.funsd_files import find_annotations
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import entities_of, tags_in_order
from doctta_platform.progress import Progress
from doctta_platform.readers.funsd import read_funsd
from doctta_platform.readers.images import image_of, with_image
from doctta_platform.specs.data import FunsdData, Split

_CREDIT = (
    "FUNSD (Jaume, Ekenel and Thiran, 2019) is licensed for non-commercial research only:"
    " https://guillaumejaume.github.io/FUNSD/"
)


def open_funsd(data: FunsdData, images: bool, progress: Progress) -> Corpus:
    files = find_annotations(data, progress)

    def sparseness(name: str) -> tuple[int, str]:
        return len(read_funsd(files[name], BoxRepairs()).document.written_words()), name

    def split_by_rule() -> SplitIds:
        return split_ranked(sorted(files, key=sparseness), data.target_pages, data.validation_pages)

    def read(name: str, split: Split, repairs: BoxRepairs) -> LabelledDocument:
        # As in the published results on FUNSD, blank words are neither learnt from nor scored.
        page = read_funsd(files[name], repairs)
        written = page.document.written_words()
        document = page.document.select(written)
        if images:
            document = with_image(document, image_of(files[name]), files[name])
        return LabelledDocument(document, tuple(tags_in_order(entities_of(page.tags), written)))

    return Corpus(files, split_by_rule, read, _CREDIT)
