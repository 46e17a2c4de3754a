"""The text of a document: plain, PDF, spreadsheet, Word or PowerPoint."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from fullpass_formats.text_files import open_text

WITH_LAYOUT = {".docx", ".pdf", ".pptx"}
_MAX_XML_BYTES = 20 * 2**20


class UnknownFormat(Exception):
    """The file is neither text nor a kind of document that is read here."""


def text_of(file: Path, suffix: str, limit: int) -> str:
    """Reading stops once there are `limit` characters."""
    readers = {".pdf": _pdf, ".xlsx": _sheets, ".xlsm": _sheets, ".docx": _word, ".pptx": _slides}
    if suffix not in readers:
        return _plain(file, limit)
    text = ""
    for piece in readers[suffix](file):
        text += f"{piece}\n"
        if len(text) >= limit:
            break
    return text[:limit]


def _plain(file: Path, limit: int) -> str:
    with file.open("rb") as stream, open_text(stream) as content:
        text = content.read(limit)
    if "\0" in text:
        raise UnknownFormat
    return text


def _pdf(file: Path) -> Iterator[str]:
    from pypdf import PdfReader

    for number, page in enumerate(PdfReader(file).pages, 1):
        if text := page.extract_text().strip():
            yield f"[Page {number}]\n{text}"


def _sheets(file: Path) -> Iterator[str]:
    from openpyxl import load_workbook

    with file.open("rb") as stream:
        for sheet in load_workbook(stream, read_only=True, data_only=True).worksheets:
            yield f"[Sheet {sheet.title}]"
            for row in sheet.iter_rows(values_only=True):
                line = io.StringIO()
                csv.writer(line, lineterminator="").writerow(row)
                if any(cell is not None for cell in row):
                    yield line.getvalue().rstrip(",")


def _word(file: Path) -> Iterator[str]:
    with zipfile.ZipFile(file) as archive:
        yield from _paragraphs(archive, "word/document.xml")


def _slides(file: Path) -> Iterator[str]:
    with zipfile.ZipFile(file) as archive:
        matches = (re.fullmatch(r"ppt/slides/slide(\d+)\.xml", name) for name in archive.namelist())
        for number, name in sorted((int(match[1]), match[0]) for match in matches if match):
            yield f"[Slide {number}]"
            yield from _paragraphs(archive, name)


def _paragraphs(archive: zipfile.ZipFile, name: str) -> Iterator[str]:
    with archive.open(name) as stream:
        root = ElementTree.fromstring(stream.read(_MAX_XML_BYTES))
    for paragraph in root.iterfind(".//{*}p"):
        if text := "".join(run.text or "" for run in paragraph.iterfind(".//{*}t")):
            yield text
