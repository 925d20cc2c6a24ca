"""A CSV's values from `data add`, through training, to what a model returns."""

import json
import math
import random
from pathlib import Path

import pytest

from doctta_platform import Workspace
from doctta_platform.documents.field_tags import Placer
from doctta_platform.documents.shards import UNLABELLED_COLUMNS, labelled_from
from doctta_platform.documents.tags import Entity, tag_set
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.specs.methods import METHODS
from doctta_platform.specs.settings import SourceSettings
from doctta_platform.store.runs import RunFolder
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.metrics import METRICS, Counts
from doctta_platform.tasks.predictions import read_predictions
from doctta_platform.training.work_items import Adapt, TrainSource
from doctta_platform.training.worker import Worker
from doctta_platform.windows.window import NO_LABEL
from support.stores import serve
from support.training import rows_of
from support.typed_pages import with_values, write_typed_page

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"


def stored(store, name):
    (labelled,) = Tenant.open(str(store), "default").datasets.existing(name).documents()
    return labelled


@pytest.mark.parametrize(
    ("fault", "fields", "expected"),
    [
        ("glued-key", {"vat": "amount"}, [("number", "QM-40817", 0), ("vat", "214.08", 1)]),
        (
            "glued-values",
            {"date": "date,de_DE"},
            [("number", "40817", 1), ("date", "14.03.2025", 1)],
        ),
        ("sheet-zeros", {}, [("customer", "000318", 1)]),
        ("sheet-float", {"total": "amount"}, [("total", "1,284.50", 3)]),
        ("sheet-exponent", {}, [("account", "481726354091", 1)]),
        ("sign-cr", {"total": "amount,en_NZ"}, [("total", "$84.20 CR", 4)]),
    ],
)
def test_each_value_is_tagged_at_its_place_and_nowhere_else(tmp_path, fault, fields, expected):
    added = Workspace(tmp_path).add_data("x", FAULTS / fault, fields=fields)
    assert (added.values_not_found, added.values_ambiguous) == (0, 0)
    labelled = stored(tmp_path, "x")
    text_of = labelled.document.text_of_entity
    assert [(one.label, text_of(one), one.words[0]) for one in labelled.entities] == expected


def test_an_address_is_found_though_its_lines_alternate_with_another_columns(tmp_path):
    left = ["Bill to", "Harrow Bakery", "18 Linden Road", "Marlow SL7 2QX"]
    right = ["Ship to", "Dock Seven Stores", "402 Canal Street", "Leeds LS9 8AB"]
    lines = (f"{one:<40}{other}" for one, other in zip(left, right, strict=True))
    page = write_typed_page(tmp_path / "page.json", "\n".join(lines))
    Workspace(tmp_path / "store").add_data("x", [page, FAULTS / "order-columns/values.csv"])
    (item,) = Workspace(tmp_path / "store").documents("x")
    tagged = [word for word, tag in zip(item.words, item.tags, strict=True) if tag != "O"]
    assert " ".join(tagged) == " ".join(left[1:])


def test_adding_counts_and_names_the_ambiguous_values(tmp_path, cli):
    write_typed_page(tmp_path / "in/a.json", "Page 12\nKunde 12\nSumme 90.00")
    (tmp_path / "in/values.csv").write_text("file,debtor,total,order\na.json,12,90.0,A-17\n")
    add = ("data", "add", "x", tmp_path / "in", "--store", tmp_path / "store")
    said = cli(*add)[1]
    assert "1 of 3 values not found: order 1" in said
    assert "1 ambiguous, and left out of training: debtor 1\n  a: debtor: 12" in said
    added = json.loads(cli(*add, "--json")[1])
    assert (added["duplicates"], added["values_not_found"], added["values_ambiguous"]) == (1, 1, 1)
    assert added["ambiguous"] == [{"document": "a", "field": "debtor", "value": "12"}]


def test_documents_that_were_added_earlier_settle_a_later_one(tmp_path):
    def add(number, debtor):
        page = write_typed_page(tmp_path / f"{number}.json", f"Page 12\nKunde {debtor}")
        (table := tmp_path / "values.csv").write_text(f"file,debtor\n{page.name},{debtor}\n")
        return Workspace(tmp_path / "store").add_data("x", [page, table]).values_ambiguous

    assert [add(number, debtor) for number, debtor in enumerate([31, 47, 58, 12])] == [0] * 4
    *_, last = Workspace(tmp_path / "store").documents("x")
    assert last.tags == ["O", "O", "O", "B-debtor"]


FIELDS = {
    "number": FieldSettings(),
    "day": FieldSettings(type="date", locale="de_DE"),
    "total": FieldSettings(type="amount"),
    "address": FieldSettings(),
    "debtor": FieldSettings(),
}
STREETS = ["Linden Road", "Canal Street", "Mill Lane", "Dock Way"]


def bill(seed):
    """Two values in one word, one after its key, a block beside another, and one in doubt."""
    draw = random.Random(seed)
    number, day, total = draw.randrange(10**4, 10**5), draw.randrange(13, 29), draw.randrange(999)
    ours, theirs = (
        [f"{draw.randrange(99)} {street}", "Leeds"] for street in draw.sample(STREETS, 2)
    )
    lines = [f"{number}/{day}.03.2025", f"{'Bill to':<40}Ship to"]
    lines += [f"{one:<40}{other}" for one, other in zip(ours, theirs, strict=True)]
    lines += [f"Total:{total}.50", "Page 777", "Copy 777"]
    values = {"number": str(number), "day": f"2025-03-{day}", "total": f"{total}.5"}
    return with_values("\n".join(lines), str(seed), **values, address=", ".join(ours), debtor="777")


def bills(seeds):
    pages = list(map(bill, seeds))
    return [placed for placed, _ in map(Placer(FIELDS, pages).place, pages)]


def worker():
    rows = {"train": rows_of(bills(range(16))), "validation": rows_of(bills(range(20, 24)))}
    rows["reviewed"] = rows["labelled-target"] = rows_of(bills(range(30, 34)))
    rows["target"] = rows_of(bills(range(30, 34)), UNLABELLED_COLUMNS)
    return Worker(rows.__getitem__, DistributedContext(), 4096)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_backbone):
    run = RunFolder(tmp_path_factory.mktemp("bills"))
    settings = SourceSettings(epochs=12, batch_size=2, learning_rate=3e-3)
    item = TrainSource(run, tiny_backbone, tag_set(FIELDS), settings, seed=0, fields=FIELDS)
    assert worker().run(item).validation_f1 == 100
    return run.model


def test_a_model_returns_glued_values_bare_and_a_block_whole(trained, tmp_path, cli):
    store = serve(tmp_path / "store", "bills", trained, **{n: str(f) for n, f in FIELDS.items()})
    lines = ["40817/14.03.2025", f"{'Bill to':<40}Ship to", f"{'18 Mill Lane':<40}40 Dock Way"]
    lines += [f"{'Leeds':<40}Leeds", "Total:214.50", "Page 777", "Copy 777"]
    page = write_typed_page(tmp_path / "in/page.json", "\n".join(lines))
    assert cli("models", "export", "bills", tmp_path / "export", "--store", store)[0] == 0
    for model in ("bills", tmp_path / "export"):
        (result,) = json.loads(cli("predict", model, page, "--store", store, "--json")[1])
        values = {name: result["fields"][name]["normalised"] for name in FIELDS if name != "debtor"}
        assert values == {
            "number": "40817",
            "day": "2025-03-14",
            "total": 214.5,
            "address": "18 Mill Lane Leeds",
        }
        words = {one["label"]: one["words"] for one in result["entities"]}
        assert [words[name] for name in values] == [[0], [0], [13], [5, 6, 7, 11]]
        assert result["words"] == " ".join(lines).split()
        assert len(result["tags"]) == len(result["words"])

    table = "file,number,day,address\npage.json,40817,2025-03-14,18 Mill Lane Leeds\n"
    (tmp_path / "in/values.csv").write_text(table)
    Workspace(store).add_data("checked", tmp_path / "in")
    scored = Workspace(store).evaluate("bills", "checked")
    assert scored.fields == {"address": 100, "day": 100, "number": 100}
    assert [scored.labels[name].f1 for name in scored.fields] == [100] * 3


def test_words_in_doubt_are_neither_taught_nor_scored(trained):
    labelled = labelled_from(rows_of(bills([0]))[0])
    windows = Tagger.load(trained).processor.encode_labelled(labelled).windows
    untaught = (
        one.texts[n] for one in windows for n in range(one.positions) if one.tag_ids[n] == NO_LABEL
    )
    assert set(untaught) == {"777"}

    in_doubt, elsewhere = Entity("debtor", (15,)), Entity("debtor", (14,))
    for guess, counts in ((in_doubt, Counts(4, 4, 4)), (elsewhere, Counts(4, 5, 4))):
        assert METRICS["entity_f1"](labelled, [*labelled.entities, guess], "given") == counts


@pytest.mark.parametrize("method", [name for name in METHODS if name != "bn"])
def test_every_method_copes_with_them_and_keeps_the_models_cuts(trained, tmp_path, method):
    """But for `bn`, which needs a bottleneck and has no loss."""
    settings = METHODS[method]()
    if "epochs" in METHODS[method].model_fields:
        settings = settings.model_copy(update={"epochs": min(settings.epochs, 1)})
    run = RunFolder(tmp_path)
    outcome = worker().run(Adapt(run, trained, settings, seed=0, with_reviewed=method == "steady"))
    assert outcome.failure is None
    assert all(math.isfinite(epoch["loss"]) for epoch in outcome.epochs)
    assert ModelConfig.load(run.model).word_cuts == ModelConfig.load(trained).word_cuts != ()
    assert {one.words_read for one in read_predictions(run.predictions())} == {18}


def test_a_model_of_annotated_pages_reads_words_whole_and_its_file_gains_nothing(source_model):
    written = json.loads((source_model / "model.json").read_bytes())
    assert not written.keys() & {"word_cuts", "block_labels"}
    windows = Tagger.load(source_model).processor.encode(bill(0).document).windows
    assert {text for one in windows for text in one.texts} == set(bill(0).document.words)
