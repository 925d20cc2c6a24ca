"""Files on their way to a server."""

import os
from dataclasses import dataclass
from pathlib import Path

from doctta_platform.api.arguments import Paths, as_sources
from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_FILE_BYTES, read_bytes
from doctta_platform.readers.folders import files_under
from doctta_platform.readers.images import SCAN_SUFFIXES, image_of
from doctta_platform.specs.names import as_text


@dataclass(frozen=True)
class MultipartUpload:
    files: dict[str, tuple[str, Path]]
    """By its name from the folder that holds them all, each file's part of the form and path."""

    @classmethod
    def of(cls, **paths: Paths) -> "MultipartUpload":
        """An image that may show one of the files goes along as a `picture`."""
        named = [(part, file) for part, given in paths.items() for file in _files_of(given)]
        pictures = filter(None, (image_of(file, SCAN_SUFFIXES) for _, file in named))
        files = {
            Path(os.path.abspath(file)): (part, file)  # noqa: PTH100 - a link keeps its name
            for part, file in [*(("picture", one) for one in pictures), *named]
        }
        if sum(file.stat().st_size for file in files) > MAX_FILE_BYTES:
            most = MAX_FILE_BYTES // 10**6
            raise UserError(f"over the limit of {most} MB; send the files in parts")
        root = os.path.commonpath([file.parent for file in files] or [Path()])
        return cls({as_text(file.relative_to(root).as_posix()): files[file] for file in files})

    def parts(self) -> list[tuple[str, tuple[str, bytes]]]:
        return [(part, (name, read_bytes(file))) for name, (part, file) in self.files.items()]

    def as_given(self, name: str | None) -> str | None:
        return as_text(self.files[name][1]) if name in self.files else name


def _files_of(paths: Paths) -> list[Path]:
    files: list[Path] = []
    for path in as_sources(paths):
        if not isinstance(path, Path):
            raise UserError(f"{path}: with --url, give files on this machine")
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a long name
            raise UserError(f"{path}: No such file or directory")
        files += filter(Path.is_file, files_under(path) if path.is_dir() else [path])
    return files
