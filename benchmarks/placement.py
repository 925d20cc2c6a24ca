"""How often `data add` tags a CSV's value where the annotators did. It needs DOCTTA_DATA.

    python benchmarks/placement.py [--released PATH/doctta-platform] [--develop] [SET ...]

It writes results/placement.json, or with --released results/placement-released.json. The first
100 documents of each set, in a seeded order, were for development: --develop scores those instead,
lists their faults and writes nothing. docs/results.md defines the measures.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import invoices9
import vrdu

RESULTS = Path(__file__).parent / "results"
SETS = ("registration", "adbuy", "invoices9")
FOR_DEVELOPMENT = 100
_SHORT = 3
_MOSTLY = 0.8


@dataclass(frozen=True)
class Value:
    column: str
    text: str
    kind: str
    place: frozenset[int]
    """The annotated words."""
    row: int | None = None
    """In a table."""


def vrdu_documents(name):
    types = vrdu.TYPES[name]
    for form in vrdu.forms(name):
        values = []
        for field in form["fields"]:
            first = sum(len(page["tokens"]) for page in form["pages"][: field["page"]])
            if field["tokens"] and (text := vrdu.exported(form, field, types)):
                place = frozenset(first + index for index in field["tokens"])
                values.append(Value(field["label"], text, types.get(field["label"], "text"), place))
        yield form["pages"], values


def invoice_documents():
    types = invoices9.HEADER | invoices9.LINES
    for one in invoices9.invoices():
        values = [
            Value(n, text, types[n], frozenset(at), row) for n, text, row, at in one["values"]
        ]
        yield one["pages"], values


def tags_by(command, documents, locale):
    """Each document's words and tags after `data add`, what that said, and its CPU seconds."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows, fields = Path(scratch, "pages"), [], {}
        folder.mkdir()
        for number, (pages, values) in enumerate(documents):
            vrdu.write_pages(folder / f"{number:04d}.tsv", pages)
            by_row = defaultdict(lambda number=number: {"file": f"{number:04d}.tsv"})
            for value in values:
                by_row[value.row or 0][value.column] = value.text
                fields[value.column] = value.kind + ",repeated" * (value.row is not None)
            rows += by_row.values()
        vrdu.write_values(folder / "values.csv", rows)

        def run(*arguments):
            store = ["--store", str(Path(scratch, "store")), "--json"]
            # Another version must not import this one.
            own = {k: v for k, v in os.environ.items() if k != "PYTHONPATH" or len(command) > 1}
            done = subprocess.run(
                [*command, "data", *arguments, *store], stdout=subprocess.PIPE, env=own, check=True
            )
            return json.loads(done.stdout)

        declared = [f"--field={name}={kind}" for name, kind in fields.items()]
        started = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        added = run("add", "set", str(folder), *declared, "--locale", locale)
        seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - started
        items = run("show", "set", "--documents")["items"]
    return {int(item["id"]): item for item in items}, added, seconds


def judge(pages, values, tags):
    """Each value's outcomes, of `place`, `copy` and `wrong`; and the tags that were wrong."""
    tokens = [token for page in pages for token in page["tokens"]]
    written = [index for index, token in enumerate(tokens) if token[0].strip()]
    words = [token[0].strip() for token in tokens]
    outcomes, faults = {value: set() for value in values}, []
    for column, tagged in entities(dict(zip(written, tags, strict=True)), tokens):
        own = [value for value in values if value.column == column]
        others = {word for value in values if value.column != column for word in value.place}
        text = " ".join(words[index] for index in tagged)
        if at := [value for value in own if is_at(value, set(tagged), text, words)]:
            outcomes[at[0]].add("place")
        elif own[0].row is None and is_copy(own[0], text) and others.isdisjoint(tagged):
            outcomes[own[0]].add("copy")
        else:
            # In a table, each wrong tag counts against another value.
            clean = [value for value in own if "wrong" not in outcomes[value]] or own
            outcomes[next((one for one in clean if says(one, text)), clean[0])].add("wrong")
            faults.append((column, text, " ".join(words[max(tagged[0] - 4, 0) : tagged[-1] + 4])))
    return outcomes, faults


def entities(tags, tokens):
    """An I- that follows no word of its label goes on with that label's nearest entity."""
    found, previous = [], None
    for word, tag in tags.items():
        if tag.startswith("I-") and previous and previous[0] == tag[2:]:
            previous[1].append(word)
        elif tag == "O":
            previous = None
        else:
            found.append(previous := (tag[2:], [word], tag[0]))
    whole = [(label, words) for label, words, mark in found if mark == "B"]
    for label, words, mark in found:
        if mark == "I":
            left, top = tokens[words[0]][1:3]
            own = [(abs(one[0] - words[0]) > 400, one) for name, one in whole if name == label]

            def distance(pair, left=left, top=top):
                _, x, y, *_ = tokens[pair[1][0]]
                return pair[0], y > top + 10, abs(y - top) + abs(x - left) / 10

            min(own, key=distance)[1].extend(words)
    return whole


def is_at(value, tagged, text, words):
    if tagged.isdisjoint(value.place):
        return False
    counted = r"\d" if value.kind == "amount" else r"[^\W_]"

    def size(indices):
        return sum(len(re.findall(counted, words[index])) for index in indices)

    share = size(tagged & value.place) / max(size(tagged | value.place), 1)
    return says(value, text) or share >= (_MOSTLY if value.kind == "text" else 1)


def is_copy(value, text):
    return says(value, text) and len(plain(text)) > _SHORT


def says(value, text):
    if value.kind == "date":
        day_first = re.sub(r"^(\d\d?)(\D+)(\d\d?)(?=\D)", r"\3\2\1", text)
        return value.text in (text, vrdu.read_date(text), vrdu.read_date(day_first))
    if value.kind == "amount":
        digits = re.sub(r"[^\d.,]|[.,](?=\d{3})", "", text).replace(",", ".")
        return bool(re.fullmatch(r"\d+(\.\d+)?", digits)) and float(digits) == float(value.text)
    return plain(text).lstrip("0") == plain(value.text).lstrip("0")


def plain(text):
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def measure(name, command, develop):
    is_vrdu = name != "invoices9"
    documents = list(vrdu_documents(name) if is_vrdu else invoice_documents())
    documents = documents[:FOR_DEVELOPMENT] if develop else documents[FOR_DEVELOPMENT:]
    items, added, seconds = tags_by(command, documents, (vrdu if is_vrdu else invoices9).LOCALE)
    by_column = defaultdict(Counter)
    # A document that the set has twice is stored, and scored, once.
    for number, item in sorted(items.items()):
        pages, values = documents[number]
        outcomes, faults = judge(pages, values, item["tags"]) if values else ({}, [])
        for value, outcome in outcomes.items():
            by_column[value.column].update(
                values=1,
                right=bool(outcome - {"wrong"}),
                at_its_place="place" in outcome,
                wrong="wrong" in outcome,
                untagged=not outcome,
            )
            if develop and not outcome - {"wrong"}:
                there = " ".join(item["words"][n] for n in sorted(value.place)[:30])
                print(f"{number} missed {value.column}: {value.text!r} at {there!r}")
        for fault in faults if develop else ():
            print(f"{number} wrong {fault[0]}: {fault[1]!r} in {fault[2]!r}")
    total = sum(by_column.values(), Counter())
    shares = ("right", "at_its_place", "wrong", "untagged")
    return {
        "documents": len(items),
        "values": total["values"],
        "percent": {key: round(100 * total[key] / total["values"], 2) for key in shares},
        "reported": {key: added.get(key) for key in ("values_not_found", "values_ambiguous")},
        "cpu_seconds": round(seconds, 1),
        "columns": {column: dict(counts) for column, counts in sorted(by_column.items())},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS, metavar="SET")
    parser.add_argument("--released", metavar="PATH")
    parser.add_argument("--develop", action="store_true")
    options = parser.parse_args()
    command = [options.released] if options.released else [sys.executable, "-m", "doctta_platform"]
    file = RESULTS / f"placement{'-released' * bool(options.released)}.json"
    for name in options.sets:
        result = measure(name, command, options.develop)
        print(name, json.dumps({key: result[key] for key in result if key != "columns"}))
        if not options.develop:
            results = json.loads(file.read_bytes()) if file.exists() else {}
            file.write_text(json.dumps(results | {name: result}, indent=2) + "\n")


if __name__ == "__main__":
    main()
