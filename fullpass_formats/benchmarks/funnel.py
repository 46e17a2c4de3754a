"""How many queries each step of curation left. It holds counts, and no query's text."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from fullpass_formats.schemas import Document, Name, validated
from fullpass_formats.text_files import read_json

FUNNEL_FILE = "funnel.json"
Count = Annotated[int, Field(ge=0, le=10**12)]


class Funnel(Document):
    queries: Count
    deduplicated: Count
    filtered: Count
    selected: Count
    recovered: Count | None = None
    written: Count | None = None
    # Of the selected queries. The share runs from 0 to 1, and is None where none was selected.
    failed_before: Count | None = None
    failed_before_share: Annotated[float, Field(ge=0, le=1)] | None = None
    decided_by: Literal["rules", "model"] | None = None
    model: Name | None = None


def read_funnel(folder: Path) -> Funnel | None:
    file = folder / FUNNEL_FILE
    return validated(Funnel, read_json(file), FUNNEL_FILE) if file.exists() else None
