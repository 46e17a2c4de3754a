"""Write draft tasks, and approve them."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from authoring.convert.converter import write_json
from authoring.curate.duplicates import normalised
from authoring.curate.queries import Query
from authoring.curate.screening import masked, secret_in
from authoring.curate.selection import Ranked
from authoring.curate.starting_apps import Recovered
from fullpass_formats.benchmarks.benchmark_folder import DRAFT_FILE, read_task
from fullpass_formats.files.trees import write_tree
from fullpass_formats.problems import InvalidInput, ProblemList
from fullpass_formats.spelling import closest, field_of
from fullpass_formats.text_files import read_json

SETTINGS = """\
description = "Tasks curated from conversations with coding agents."
criteria = "hidden"
caveats = [
    "Tasks were picked by difficulty, verifiability and past failure, so they are not a random \
sample, and a score is not a success rate on everyday requests.",
]

# What a harness may spend on one task. A task past either cap is stopped, and scores zero.
[caps]
seconds = 3600
turns = 120
"""


def task_id(query: Query) -> str:
    """The same request has the same id in every run, so a second run finds its draft."""
    return "task-" + hashlib.sha256(normalised(query.text).encode()).hexdigest()[:12]


def source_of(query: Query) -> dict[str, str]:
    return {
        "log": shown(str(query.log)),
        "place": query.place,
        "conversation": shown(query.conversation),
    }


@lru_cache(maxsize=4096)
def shown(text: str) -> str:
    return f"[withheld: it holds {kind}]" if (kind := secret_in(text)) else masked(text)


def write_draft(
    case: Path, each: Ranked, start: Recovered, criteria: Sequence[str], model: str
) -> None:
    """`criteria` are those that `model` drafted, if any. The folder appears whole or not at all."""
    request, notes = masked(each.query.text), [*start.left_out, *start.app.notes]
    if request != each.query.text:
        notes.append("Personal data in the request was masked. Put made-up values in its place.")
    draft = {
        "source": source_of(each.query),
        "rank": asdict(each.rank),
        "criteria_written_by": model if criteria else None,
        "notes": notes,
    }
    with TemporaryDirectory(dir=case.parent, prefix=".") as scratch:
        folder = Path(scratch, case.name)
        write_tree(start.app.files, folder / "project")
        write_json(folder / "user_queries.json", [{"text": request}])
        write_json(folder / "rubric.json", {"uuid": case.name, "criteria": criteria})
        write_json(folder / DRAFT_FILE, draft)
        if criteria:
            write_json(folder / "task.json", {"labels": {"criteria": "model-written"}})
        folder.rename(case)


def approve(folder: Path, task_ids: Sequence[str]) -> list[str]:
    """Approve the named drafts, or all: every one of them, or none. Returns their ids."""
    if not (folder / "cases").is_dir():
        message = "There is no cases/ folder. Give the folder that `fullpass curate` wrote."
        raise InvalidInput.because("no_tasks", message, str(folder))
    cases = {case.name: case for case in sorted((folder / "cases").iterdir()) if case.is_dir()}
    problems = ProblemList()
    drafts = []
    for name in dict.fromkeys(task_ids) or cases:
        if name not in cases:
            problems.add("unknown_task", f"There is no such task.{closest(name, cases)}", name)
        elif (cases[name] / DRAFT_FILE).exists():
            drafts.append(name)
            with problems.collecting():
                _require_criteria(cases[name])
                read_task(cases[name], allow_draft=True)
    problems.refuse_if_any()
    for name in drafts:
        (cases[name] / DRAFT_FILE).unlink()
    return drafts


def _require_criteria(case: Path) -> None:
    name = f"cases/{case.name}/rubric.json"
    rubric = read_json(case / "rubric.json", name)
    if isinstance(rubric, dict) and not field_of(rubric, "criteria"):
        message = (
            'There are no criteria, so nothing was approved. Write them in "criteria", delete the '
            "task's folder, or name only the tasks that are ready."
        )
        raise InvalidInput.because("no_criteria", message, name)
