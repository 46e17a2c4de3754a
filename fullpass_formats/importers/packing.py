"""Pack what an import reads, and nothing else, to send it to a site."""

import zipfile
from pathlib import Path

from fullpass_formats.importers.importer import Choices
from fullpass_formats.importers.limits import LOCAL
from fullpass_formats.importers.reading import NO_CHOICES, opened_results
from fullpass_formats.importers.sources import PACKED_FILE, Source, packed_entry
from fullpass_formats.problems import Problem


def pack_results(path: Path, destination: Path, choices: Choices = NO_CHOICES) -> list[Problem]:
    """Write a zip of few entries, however many files. Returns warnings about skipped files."""
    workbooks: dict[str, Path] = {}
    written: set[str] = set()
    with (
        opened_results(path, None, choices, LOCAL) as (found, reading),
        zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        with archive.open(PACKED_FILE, "w") as packed:
            for source, content in found.contents:
                for name, file in found.importer.packed(source, content, reading):
                    if isinstance(file, Source) and file.zip_entries():
                        workbooks[name] = file.path
                    elif name not in written:
                        written.add(name)
                        text = file.text() if isinstance(file, Source) else file
                        packed.write(packed_entry(name, text.encode()))
        for name, workbook in workbooks.items():
            archive.writestr(name, workbook.read_bytes())
    return reading.warnings.listed()
