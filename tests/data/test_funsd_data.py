import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from doctta_platform.data.benchmarks import funsd_files
from doctta_platform.data.benchmarks.funsd_files import find_annotations
from doctta_platform.data.benchmarks.splits import write_splits
from doctta_platform.errors import UserError
from doctta_platform.progress import Progress
from doctta_platform.specs.data import FunsdData
from doctta_platform.store.tenant import Tenant
from support.forms import write_benchmark, write_form


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """Serves an archive laid out like the real one; gives its settings and the paths asked for."""
    monkeypatch.setattr(funsd_files, "user_cache_path", lambda name: tmp_path / "cache")
    write_benchmark(tmp_path / "content" / "dataset", pages=5)
    write_form(tmp_path / "content/__MACOSX/dataset/training_data/annotations/._0.json", {})
    shutil.make_archive(str(tmp_path / "dataset"), "zip", tmp_path / "content")
    digest = hashlib.sha256((tmp_path / "dataset.zip").read_bytes()).hexdigest()
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/dataset.zip"
        yield FunsdData(url=url, sha256=digest), requests
        server.shutdown()


def test_funsd_is_downloaded_once(publisher):
    data, requests = publisher
    first, second = find_annotations(data, Progress()), find_annotations(data, Progress())
    assert list(first) == ["00000", "00001", "00002", "00003", "00004"]
    assert first == second
    assert requests == ["/dataset.zip"]


def test_doctta_data_is_used_instead_of_a_download(publisher, tmp_path, monkeypatch):
    data, requests = publisher
    write_benchmark(tmp_path / "mine" / "funsd", pages=2)
    monkeypatch.setenv("DOCTTA_DATA", str(tmp_path / "mine"))
    assert len(find_annotations(data, Progress())) == 2
    assert requests == []


def test_a_bad_download_is_refused_and_not_cached(publisher, tmp_path):
    data, _ = publisher
    with pytest.raises(UserError, match=r"did not give the file.*DOCTTA_DATA"):
        find_annotations(data.model_copy(update={"sha256": "0" * 64}), Progress())
    with pytest.raises(UserError, match=r"cannot fetch.*DOCTTA_DATA"):
        find_annotations(data.model_copy(update={"url": data.url + ".gone"}), Progress())
    assert list((tmp_path / "cache").iterdir()) == []


@pytest.fixture
def split(tmp_path):
    def split(folder, **settings):
        data = FunsdData(folder=str(folder), **settings)
        splits = write_splits(data, Tenant.open(str(tmp_path / "store"), "a"), Progress())
        return {
            name: {page.document.id: len(page.tags) for page in dataset.labelled_documents()}
            for name, dataset in splits.by_name().items()
        }

    return split


def test_the_real_target_is_the_fifty_sparsest_forms(split, real_data):
    train, validation, target = split(real_data("funsd")).values()
    assert (len(train), len(validation), len(target)) == (139, 10, 50)
    assert len(train | validation | target) == 199
    assert max(target.values()) <= min((train | validation).values())
    assert sum((train | validation | target).values()) == 31_485 - 890


def test_the_development_shift_uses_training_pages_only(split, forms):
    sizes = {"target_pages": 10, "validation_pages": 4}
    reported, development = split(forms, **sizes), split(forms, development_pages=5, **sizes)
    assert development["train"] | development["target"] == reported["train"]
    assert development["validation"] == reported["validation"]
    assert len(development["target"]) == 5


def id_files(folder, **texts):
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return {name: str(folder / name) for name in texts}


def test_splits_can_be_listed_in_files(split, forms, tmp_path):
    files = id_files(tmp_path, train="00003\n\n 00001 \n", validation="00002", target="00020\n")
    listed = {name: list(pages) for name, pages in split(forms, split_files=files).items()}
    assert listed == {"train": ["00001", "00003"], "validation": ["00002"], "target": ["00020"]}


@pytest.mark.parametrize(
    ("target", "message"),
    [("00001", "line 1: 00001 is in the train split"), ("\nx", "line 2"), ("", "lists no page")],
)
def test_a_wrong_list_of_ids_is_named(split, forms, tmp_path, target, message):
    files = id_files(tmp_path, train="00001", validation="00002", target=target)
    with pytest.raises(UserError, match=message):
        split(forms, split_files=files)


def test_a_target_of_only_blank_pages_is_refused(split, tmp_path):
    folder = write_benchmark(tmp_path / "forms", pages=5)
    write_form(folder / "testing_data" / "annotations" / "blank.json", {"form": []})
    with pytest.raises(UserError, match="target split has only blank pages"):
        split(folder, target_pages=1, validation_pages=1)


def test_a_validation_split_without_labels_is_refused(split, tmp_path):
    folder = write_benchmark(tmp_path / "forms", pages=5)
    unlabelled = {"form": [{"words": [{"text": "a", "box": [1, 1, 9, 9]}]}]}
    write_form(folder / "testing_data" / "annotations" / "bare.json", unlabelled)
    files = id_files(tmp_path, train="00001", validation="bare", target="00002")
    with pytest.raises(UserError, match="validation split has no labelled entity"):
        split(folder, split_files=files)
