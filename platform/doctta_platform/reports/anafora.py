"""Time expressions as Anafora XML, laid out as `anafora.evaluate` expects."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from doctta_platform.documents.document import Document
from doctta_platform.documents.tags import Entity


def write_anafora(document: Document, entities: Iterable[Entity], folder: Path) -> None:
    name = Path(document.id).name
    root = ElementTree.Element("data")
    annotations = ElementTree.SubElement(root, "annotations")
    for number, found in enumerate(entities, start=1):
        entity = ElementTree.SubElement(annotations, "entity")
        span = ",".join(map(str, document.characters_of(found.words)))
        for tag, text in {
            "id": f"{number}@e@{name}@system",
            "span": span,
            "type": found.label,
        }.items():
            ElementTree.SubElement(entity, tag).text = text
    ElementTree.indent(root)
    file = folder / document.id / f"{name}.TimeNorm.system.completed.xml"
    file.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(file, encoding="UTF-8", xml_declaration=True)
