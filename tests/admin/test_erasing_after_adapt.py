"""A real `adapt`, and then what erasure leaves of a document."""

import re
import shutil
from pathlib import Path

import pytest

from doctta_platform import Workspace
from doctta_platform.filesystem.paths import parse_path
from doctta_platform.store.tenant import Tenant
from support.arrivals import add, arrival
from support.bills import FIELDS, NEW, OWN, add_bills, bill
from support.csv_files import write_csv
from support.formats import pdf
from support.searching import files_with
from support.stores import contents, put
from support.typed_pages import typed_page

PAYABLES = Path(__file__).parents[1] / "fixtures" / "format-6" / "store" / "tenants" / "payables"
QUICK = {"adapt.epochs": 1}
COLOURS = {f"zebra{letter}qx": (255, 15 * n, 0) for n, letter in enumerate("abcdefghijklmn")}


def tinted_pdf(text, colour):
    page, tint = typed_page(text), " ".join(str(one / 255) for one in colour)
    words = (
        f"BT /F 7 Tf {box[0] / 2} {(1000 - box[3]) / 2} Td ({word}) Tj ET"
        for word, box in zip(page.words, page.boxes, strict=True)
    )
    return pdf(f"{tint} rg 0 0 500 500 re f 0 g {' '.join(words)}", "/MediaBox [0 0 500 500]")


def with_april(store, folder):
    """Each bill's number is a word of its own. It names its file, whose page is tinted."""
    for name, content in contents(PAYABLES).items():
        put(parse_path(store) / "tenants" / "payables" / name, content)
    rows = []
    for seed, (word, colour) in enumerate(COLOURS.items(), start=500):
        text, values = bill(NEW, seed)
        put(folder / f"{word}.pdf", tinted_pdf(text.replace(values["number"], word), colour))
        rows.append({"file": f"{word}.pdf", **values, "number": word})
    workspace = Workspace(store, "payables")
    workspace.add_data("april", folder)
    # The values come later, so that each document also lies in a part that no longer counts.
    for part in (rows[:1], rows[1:]):
        write_csv(folder.parent / "values.csv", part)
        workspace.add_data("april", values=folder.parent / "values.csv", fields=FIELDS)
    return workspace


@pytest.mark.parametrize(
    "any_store", ["folder", pytest.param("s3", marks=pytest.mark.slow)], indirect=True
)
def test_after_an_adapt_a_removed_documents_word_and_picture_are_in_no_file(
    any_store, tmp_path, ask
):
    workspace, store = with_april(any_store, tmp_path / "april"), parse_path(any_store)
    summary = workspace.adapt("bills", "april", settings=QUICK)
    tenant = Tenant(store, "payables")
    job = tenant.job_of(summary.job)
    shown = job.outcome(job.run("templates")).pile.templates[0].example
    words = {shown, next(iter(job.trials()[0].values.expected))}
    add(tenant, "april", arrival("served", result='{"total": "kept"}'))

    had = set().union(*(files_with(store, word) for word in words))
    kinds = ["april/contents", "april/.*/shard", "own-target/", "templates/predictions"]
    kinds += ["templates/outcome", "trial-001/predictions", "trials/001", "report.html"]
    assert [kind for kind in kinds if not any(re.search(kind, name) for name in had)] == []
    pictured = files_with(store, colour=COLOURS[shown])
    assert {name.rpartition(".")[2] for name in pictured} == {"parquet", "html"}

    before = contents(store)
    options = ["april", *(f"{word}.pdf" for word in words), "--store", store, "--tenant=payables"]
    foreseen = ask("data", "remove", *options, "--dry-run")
    assert contents(store) == before
    erased = ask("data", "remove", *options)
    assert erased == foreseen | {"dry_run": False}
    assert [(one["model"], one["version"]) for one in erased["learnt_by"]] == [("bills", 3)]
    assert erased["jobs_rewritten"] == [summary.job]
    for word in words:
        assert files_with(store, word, COLOURS[word]) == set()

    others = COLOURS.keys() - words
    assert {one.id for one in workspace.documents("april")} == {*others, "served"}
    assert any(word.encode() in workspace.report(summary.job) for word in others)
    assert workspace.job(summary.job).result["verdict"] == summary.verdict


@pytest.mark.slow
def test_a_model_whose_splits_lost_documents_or_all_of_them_still_adapts_and_evaluates(tmp_path):
    shutil.copytree(PAYABLES, tmp_path / "tenants" / "payables")
    workspace, tenant = Workspace(tmp_path, "payables"), Tenant(tmp_path, "payables")
    source = tenant.models.named("bills").version(1)
    names = [min(tenant.data_of(source, split).ids()) for split in ("train", "validation")]
    numbers = [bill(OWN, int(name.removeprefix("bill-")))[1]["number"] for name in names]
    assert all(files_with(tmp_path, number) for number in numbers)

    assert workspace.remove_documents("bills", names[1]).learnt_by == []
    learnt = workspace.remove_documents("bills", names[0]).learnt_by
    assert [(one.version, one.serving) for one in learnt] == [(1, False), (2, True)]
    assert not any(files_with(tmp_path, number) for number in numbers)
    assert workspace.adapt("bills", "march", settings=QUICK).adapted_version == 3

    workspace.delete_dataset("bills")
    assert not files_with(tmp_path, "Harbour")
    assert workspace.adapt("bills", "unseen", settings=QUICK).adapted_version == 4
    add_bills(workspace, tmp_path / "pages", "checked", NEW, range(900, 905))
    assert workspace.evaluate("bills", "checked").values.f1 > 50

    # The same job as one that was deleted with its version.
    workspace.promote("bills", 2)
    workspace.delete_model("bills", 3, 4)
    assert workspace.adapt("bills", "unseen", settings=QUICK).adapted_version == 5


@pytest.mark.slow
def test_after_a_learn_no_corrected_document_is_left_of_a_deleted_dataset(tmp_path):
    store = tmp_path / "store"
    workspace = with_april(str(store), tmp_path / "april")
    workspace.learn("bills", "april", settings=QUICK)
    assert any("own-reviewed" in name for name in files_with(store, "zebra"))
    assert [one.version for one in workspace.delete_dataset("april").learnt_by] == [3]
    assert files_with(store, "zebra") == set()
    assert workspace.adapt("bills", "unseen", settings=QUICK).adapted_version == 4
