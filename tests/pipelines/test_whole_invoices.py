"""Line items, rules and flags, from an ERP's export to the files that a user gets."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean

import pyarrow.parquet as pq
import pytest

from doctta_platform import Workspace, load_model
from doctta_platform.inference.predictor import Predictor
from doctta_platform.templates.columns import ColumnMatcher
from support.bills import FAST
from support.csv_files import read_csv
from support.invoices import (
    COLUMNS,
    NEW,
    OWN,
    add_invoices,
    invoice,
    train_on_invoices,
    write_invoices,
)
from support.typed_pages import write_typed_page


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("invoices")
    workspace = Workspace(folder / "store")
    train_on_invoices(workspace, folder, tiny_encoder)
    add_invoices(workspace, folder, "own", OWN, range(100, 112))
    add_invoices(workspace, folder, "new", NEW, range(200, 212))
    return workspace


@pytest.fixture
def model(trained):
    return trained.model("invoices", 1)


def test_an_exported_model_gives_each_row_with_its_cells_as_entities(trained, tmp_path):
    trained.export_model("invoices", tmp_path / "exported", version=1)
    text, rows = invoice(OWN, 300)
    page = write_typed_page(tmp_path / "page.json", text)
    (result,) = load_model(tmp_path / "exported").predict(page, draw=tmp_path / "drawn")
    assert set(result.fields) == {"number", "net", "tax", "total"}
    assert [{name: cell.raw for name, cell in row.items()} for row in result.tables["items"]] == [
        {name: row[name] for name in COLUMNS} for row in rows
    ]
    cell = result.tables["items"][0]["amount"]
    assert (cell.normalised, result.entities[cell.entity].label) == (
        float(rows[0]["amount"]),
        "items.amount",
    )
    assert len(list(tmp_path.glob("drawn/*.png"))) == 1


def test_a_broken_rule_is_flagged_with_its_reason_in_every_format(model, tmp_path):
    text, rows = invoice(OWN, 301)
    wrong = text.replace(rows[0]["total"], "9999.99").replace(f" {rows[0]['price']} ", " 77.77 ")
    page = write_typed_page(tmp_path / "page.json", wrong)
    (result,) = model.predict(page, precision=0.01)
    row_reason = "it breaks the rule items.quantity * items.price = items.amount"
    assert result.needs_review.reasons == dict.fromkeys(
        ("net", "tax", "total"), "it breaks the rule net + tax = total"
    ) | {"items": f"row 1: {row_reason}"}
    for name in ("fields-csv", "rows-csv", "parquet"):
        model.write(page, tmp_path / name, name, precision=0.01)
    (fields,), items = read_csv(tmp_path / "fields-csv"), read_csv(tmp_path / "rows-csv")
    assert "total: it breaks the rule net + tax = total" in fields["review reasons"]
    assert [one["items.description"] for one in items] == [row["description"] for row in rows]
    assert [one["review reason"] for one in items] == [row_reason] + [""] * (len(rows) - 1)
    (stored,) = pq.read_table(tmp_path / "parquet").to_pylist()
    assert len(stored["tables"]) == 4 * len(rows)
    assert stored["needs_review"]["rows"] == [{"table": "items", "row": 0, "reason": row_reason}]


def test_rows_written_as_csv_come_back_as_labels(trained, model, tmp_path):
    files = write_invoices(tmp_path / "in", OWN, range(400, 403), labelled=False)
    model.write(files, tmp_path / "rows.csv", "rows-csv", precision=0.9)
    added = trained.add_data("back", files, values=tmp_path / "rows.csv")
    assert [one.name for one in added.columns] == [f"items.{name}" for name in COLUMNS]
    assert trained.evaluate("invoices", "back", version=1).values.fields["items"].f1 == 100


def test_confidence_falls_on_a_template_never_seen_and_the_flag_says_so(model):
    own, new = (model.predict(dataset=name, precision=0.95) for name in ("own", "new"))
    sure = [
        fmean(one.confidence for result in results for one in result.all_values())
        for results in (own, new)
    ]
    assert sure[1] < sure[0] - 0.1
    for results, is_said in ((own, False), (new, True)):
        reasons = " ".join(
            reason for one in results for reason in one.needs_review.reasons.values()
        )
        assert ("the template is unfamiliar" in reasons) is is_said


def test_evaluate_counts_the_documents_that_predict_leaves_unflagged(trained, model):
    passed = [not one.needs_review.fields for one in model.predict(dataset="own", precision=0.9)]
    untouched = trained.evaluate("invoices", "own", version=1, precision=90).untouched
    assert untouched.documents == pytest.approx(100 * fmean(passed))
    assert (untouched.documents > 50, untouched.documents_wrong) == (True, 0)


def test_adapting_learns_a_new_layouts_columns_and_the_verdict_counts_the_rules(trained, tmp_path):
    add_invoices(trained, tmp_path, "march", NEW, range(500, 525))
    summary = trained.adapt("invoices", "march", settings=FAST)
    assert summary.verdict == "promoted"
    assert "the share of rules that it keeps by" in summary.reason
    before, after = (trained.evaluate("invoices", "new", version=n).values for n in (1, 2))
    assert before.f1 < after.f1 - 10
    assert min(after.fields[name].f1 for name in ("items", "total")) > 90
    assert "of documents pass untouched" in Path(summary.report).read_text()


def test_a_job_keeps_the_models_rules_beside_the_datasets(trained, tmp_path):
    files = write_invoices(tmp_path / "in", OWN, range(600, 606))
    trained.add_data("more", files, tables={"items": COLUMNS}, rules="net <= total")
    trained.train(
        "more", "further", from_model="invoices", from_version=1, settings={"source.epochs": 1}
    )
    text, rows = invoice(OWN, 301)
    page = write_typed_page(tmp_path / "page.json", text.replace(rows[0]["total"], "9999.99"))
    (result,) = trained.model("further").predict(page, precision=0.01)
    assert result.needs_review.reasons["total"] == "it breaks the rule net + tax = total"


def test_one_correction_moves_a_column_throughout_its_template(trained):
    predictor = Predictor.of_version(trained._tenant.models.existing("invoices"), 1)
    corrected, other = islice(trained._tenant.datasets.named("own").documents(), 2)
    scores = list(predictor.tag_scores(one.document for one in (corrected, other)))
    swap = {"items.price": "items.quantity", "items.quantity": "items.price"}
    swapped = tuple(replace(one, label=swap.get(one.label, one.label)) for one in corrected.placed)
    matcher = ColumnMatcher(predictor.config.value_fields, {}, {})
    mended = matcher.corrected_by([(0, replace(corrected, placed=swapped), scores[0])])

    def labels(matcher, template):
        rows = matcher.rows(template, scores[1])
        return {cell.entity.words: cell.entity.label for row in rows for cell in row}

    before = labels(matcher, 0)
    assert set(before.values()) >= set(swap)
    assert labels(mended, 0) == {words: swap.get(name, name) for words, name in before.items()}
    assert labels(mended, 1) == before
