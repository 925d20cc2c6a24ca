"""Where FUNSD's files come from: a given folder, `DOCTTA_DATA`, or a cached download."""

import logging
import os
import zipfile
from pathlib import Path

from platformdirs import user_cache_path

from doctta_platform.errors import UserError
from doctta_platform.specs.job import DataSettings
from doctta_platform.specs.names import user_path
from doctta_platform.store.files import key_of, staging_folder
from doctta_platform.workflows.progress import Progress

LICENCE = (
    "FUNSD (Jaume, Ekenel and Thiran, 2019) is licensed for non-commercial research only:"
    " https://guillaumejaume.github.io/FUNSD/"
)


def find_annotations(data: DataSettings, progress: Progress) -> dict[str, Path]:
    """Each page's annotation file, by document id."""
    if data.folder:
        folder, origin = user_path(data.folder), "data.folder"
    elif root := os.environ.get("DOCTTA_DATA"):
        folder, origin = user_path(root) / "funsd", "DOCTTA_DATA"
    else:
        folder, origin = _download(data, progress), "the download"
    if not folder.is_dir():
        raise UserError(f"{origin}: there is no folder {folder}")

    # The publisher's archive has a top folder, which people keep or drop when they unpack it.
    top = folder / "dataset" if (folder / "dataset").is_dir() else folder
    files: dict[str, Path] = {}
    for file in sorted(top.glob("*/annotations/[!.]*.[jJ][sS][oO][nN]")):
        if file.stem in files:
            raise UserError(f"{file} and {files[file.stem]} have the same id; rename one")
        files[file.stem] = file
    if not files:
        raise UserError(f"{origin}: {folder} has no training_data/annotations/*.json")
    return files


def _download(data: DataSettings, progress: Progress) -> Path:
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
