"""Where files live when no other storage is configured."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from django.contrib.staticfiles.finders import AppDirectoriesFinder, BaseFinder
from django.core.files import File
from django.core.files.storage import FileSystemStorage


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


class AtomicFileStorage(FileSystemStorage):
    """A file appears whole or not at all, as in S3, even if the power is cut."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: File[bytes]) -> str:
        target = Path(self.path(name))
        _make_folder(target.parent)
        descriptor, draft = tempfile.mkstemp(dir=target.parent, suffix=".draft")
        try:
            with os.fdopen(descriptor, "wb") as output:
                content.seek(0)
                shutil.copyfileobj(content, output, 1024**2)
                output.flush()
                os.fsync(output.fileno())
            Path(draft).replace(target)
            # The database is about to refer to this file, so the rename must survive a power cut.
            _sync_folder(target.parent)
        finally:
            Path(draft).unlink(missing_ok=True)
        return name


class PlotlyFinder(BaseFinder):
    """Offers the script inside the plotly package as a static file, and none of its data sets."""

    name = "plotly.min.js"
    storage = FileSystemStorage(str(files("plotly") / "package_data"))

    def find(self, path: str, find_all: bool = False, **kwargs: Any) -> Any:
        if path != self.name:
            return []
        return [self.storage.path(path)] if find_all else self.storage.path(path)

    def list(self, ignore_patterns: Any) -> Iterator[tuple[str, FileSystemStorage]]:
        yield self.name, self.storage


class AccountScriptsFinder(AppDirectoriesFinder):
    """Offers the scripts of allauth's account pages, and no other package's static files."""

    def __init__(self) -> None:
        super().__init__(app_names=["allauth.account", "allauth.mfa"])
