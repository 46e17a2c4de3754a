"""SWE-bench's predictions file: a whole run, as a patch for each task."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fullpass_formats.benchmarks.task_ids import TaskIds
from fullpass_formats.limits import Limits
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.patches import Patch
from fullpass_formats.schemas import Document, Name, validated
from fullpass_formats.text_files import parse_json_records, read_text

PREDICTIONS_SUFFIXES = (".json", ".jsonl", ".ndjson")
# The key, unescaped so that a log which quotes it does not count; or an id that leads to a diff.
_SIGN = re.compile(
    r"""(?<!\\)["']\s*model[\s_-]?patch\s*["']\s*:|\A\s*\{(\s*"[^"]*"\s*:\s*(""|null)\s*,)*+"""
    r"""\s*"[^"]*"\s*:\s*"(diff --git|--- )""",
    re.IGNORECASE,
)
_PATCH_KEY = re.compile(r"\s*model[\s_-]?patch\s*", re.IGNORECASE)


class _Prediction(Document):
    instance_id: Name = ""
    model_patch: str = ""
    model_name_or_path: Any = None


@dataclass(frozen=True)
class PredictionsFile:
    name: str
    text: str


def as_predictions(file: Path, name: str, limits: Limits) -> PredictionsFile | None:
    """None for any other file. One that may be predictions but is too large is refused."""
    try:
        text = read_text(file, name, limits)
    except InvalidInput as refusal:
        if refusal.problems[0].code == "json_too_large" and _starts_like_predictions(file):
            raise
        return None
    return PredictionsFile(name, text) if _SIGN.search(text) else None


def read_predictions(
    files: list[PredictionsFile], ids: TaskIds, problems: ProblemList, warnings: ProblemList
) -> dict[str, Patch]:
    """Several files are shards or copies of one run, so they must agree where they overlap."""
    patches: dict[str, Patch] = {}
    models, others = set(), set()
    for file in files:
        for prediction in _predictions(file, problems):
            if ids.is_subset and not ids.find(prediction.instance_id):
                others.add(prediction.instance_id)
                continue
            if (task_id := ids.require(prediction.instance_id, file.name, problems)) is None:
                continue
            patch = patches.setdefault(task_id, Patch(prediction.model_patch, file.name))
            if patch.source != prediction.model_patch:
                message = f'Task "{task_id}" has two different patches. Send one run at a time.'
                problems.add("duplicate_task", message, file.name)
            if prediction.model_name_or_path:
                models.add(str(prediction.model_name_or_path))
    if others:
        message = (
            "This benchmark is a subset, so predictions for other tasks were ignored: "
            f'{len(others):,}, such as "{min(others)}".'
        )
        warnings.add("predictions_ignored", message, files[0].name)
    if len(models) > 1:
        message = f"The predictions name several models: {', '.join(sorted(models)[:5])}."
        warnings.add("several_models", message, files[0].name)
    return patches


def _starts_like_predictions(file: Path) -> bool:
    with file.open("rb") as content:
        return b"model_patch" in content.read(4096)


def _predictions(file: PredictionsFile, problems: ProblemList) -> Iterator[_Prediction]:
    entries = []
    with problems.collecting():
        entries = list(_entries(file))
    for place, key, entry in entries:
        prediction = None
        with problems.collecting():
            prediction = _prediction(entry, key, file.name, place)
        if prediction:
            yield prediction


def _entries(file: PredictionsFile) -> Iterator[tuple[str, str, Any]]:
    """Each entry's place in the file, the id that it is listed under if any, and the entry."""
    for value, line in parse_json_records(file.text, file.name):
        if isinstance(value, list):
            yield from ((f"Item {n}", "", item) for n, item in enumerate(value, start=1))
        elif line is None and isinstance(value, dict) and not _has_patch(value):
            for key, item in value.items():
                is_bare = item is None or isinstance(item, str)
                yield f'"{key}"', key, {"model_patch": item} if is_bare else item
        else:
            yield f"Line {line or 1}", "", value


def _has_patch(entry: Mapping[str, Any]) -> bool:
    return any(map(_PATCH_KEY.fullmatch, entry))


def _prediction(entry: Any, key: str, name: str, place: str) -> _Prediction:
    prediction = validated(_Prediction, entry, name, place)
    if not _has_patch(entry):
        defect = 'has no "model_patch". For a task that the agent left alone, give an empty one.'
    elif not (key or prediction.instance_id):
        defect = 'has no "instance_id". Add the id of its task.'
    elif key and prediction.instance_id not in ("", key.strip()):
        defect = f'holds the patch of "{prediction.instance_id}". Make the two ids agree.'
    else:
        return prediction.model_copy(update={"instance_id": key or prediction.instance_id})
    raise InvalidInput.because("invalid_field", f"{place} {defect}", name)
