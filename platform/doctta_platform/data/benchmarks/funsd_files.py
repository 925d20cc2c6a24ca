"""Where FUNSD's files come from: a given folder, `DOCTTA_DATA`, or a cached download."""

import logging
import zipfile
from pathlib import Path

from platformdirs import user_cache_path

from doctta_platform.data.benchmarks.corpus import given_folder
from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import staging_folder
from doctta_platform.progress import Progress
from doctta_platform.specs.data import FunsdData
from doctta_platform.store.files import key_of


def find_annotations(data: FunsdData, progress: Progress) -> dict[str, Path]:
    """Each page's annotation file, by document id."""
    folder = given_folder(data) or _download(data, progress)
    # The publisher's archive has a top folder, which people keep or drop when they unpack it.
    top = folder / "dataset" if (folder / "dataset").is_dir() else folder
    files: dict[str, Path] = {}
    for file in sorted(top.glob("*/annotations/[!.]*.[jJ][sS][oO][nN]")):
        if file.stem in files:
            raise UserError(f"{file} and {files[file.stem]} have the same id; rename one")
        files[file.stem] = file
    if not files:
        raise UserError(f"{folder} has no training_data/annotations/*.json")
    return files


def _download(data: FunsdData, progress: Progress) -> Path:
    folder = user_cache_path("doctta-platform") / f"funsd-{key_of(data.sha256)}"
    if folder.is_dir():
        return folder
    import pooch

    progress.note(f"Downloading {data.url}")
    pooch.get_logger().setLevel(logging.WARNING)
    remedy = "download FUNSD yourself and set DOCTTA_DATA to the folder that holds funsd/"
    with staging_folder(folder.parent) as staged:
        try:
            archive = pooch.retrieve(data.url, f"sha256:{data.sha256}", "funsd.zip", staged)
            with zipfile.ZipFile(archive) as opened:
                opened.extractall(staged / "unpacked")
        except (OSError, zipfile.BadZipFile) as error:
            raise UserError(f"cannot fetch {data.url} ({type(error).__name__}); {remedy}") from None
        except ValueError:
            raise UserError(f"{data.url} did not give the file of data.sha256; {remedy}") from None
        if not folder.is_dir():
            (staged / "unpacked").rename(folder)
    return folder
