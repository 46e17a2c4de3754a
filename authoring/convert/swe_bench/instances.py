"""Read SWE-bench's instances, from parquet, JSON Lines or a JSON list."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fullpass_formats.benchmarks.task_ids import check_ids
from fullpass_formats.importers.task_lists import parquet_rows
from fullpass_formats.limits import DEFAULT_LIMITS, GIB
from fullpass_formats.problems import ProblemList
from fullpass_formats.schemas import Document, Name, Prose, validated
from fullpass_formats.spelling import field_of
from fullpass_formats.text_files import parse_json_records, read_text

# The whole test split is far over the limit on uploaded text.
_LIMITS = replace(DEFAULT_LIMITS, json_bytes=GIB)


def _parsed(tests: Any) -> Any:
    """The published files hold each list of tests as JSON inside a string."""
    try:
        return json.loads(tests) if isinstance(tests, str) else tests
    except ValueError:
        raise ValueError("should be a list of tests, or one written as JSON") from None


_Tests = Annotated[list[str], BeforeValidator(_parsed)]


class Instance(Document):
    # These become names of folders and arguments of git.
    instance_id: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    repo: Annotated[str, Field(pattern=r"^\w[\w.-]*/\w[\w.-]*$")]
    base_commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
    version: Name
    problem_statement: Prose
    patch: str
    test_patch: str
    fail_to_pass: _Tests
    pass_to_pass: _Tests = []
    difficulty: Name = ""


def read_instances(file: Path) -> list[Instance] | None:
    """None if the file is something else."""
    with file.open("rb") as content:
        start = content.read(4096)
    if start.startswith(b"PAR1"):
        rows = parquet_rows(file)
    elif b"{" in start:
        records = parse_json_records(read_text(file, limits=_LIMITS), file.name)
        values = [record.value for record in records]
        rows = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    else:
        return None
    if not any(isinstance(row, dict) and field_of(row, "base_commit") for row in rows):
        return None
    problems, instances = ProblemList(), []
    for number, row in enumerate(rows, 1):
        with problems.collecting():
            instances.append(validated(Instance, row, file.name, f"Instance {number}"))
    check_ids(((instance.instance_id, file.name) for instance in instances), problems)
    problems.refuse_if_any()
    return instances
