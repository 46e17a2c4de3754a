"""SWE-bench's predictions file: a whole run, as a patch for each task."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

from fullpass_formats.benchmarks.task_ids import TaskIds
from fullpass_formats.limits import MIB, Limits, size_in_words
from fullpass_formats.problems import InvalidInput, Problem, ProblemList
from fullpass_formats.runs.submitted_apps import Patch
from fullpass_formats.schemas import Document, Name, validated
from fullpass_formats.spelling import field_of
from fullpass_formats.text_files import iter_json_records, read_text

PREDICTIONS_SUFFIXES = (".json", ".jsonl", ".ndjson")
# SWE-bench's own key, then those of OpenHands, early SWE-bench and SWE-bench Pro.
_PATCH_KEYS = ("model_patch", "git_patch", "prediction", "patch")
# The key, unescaped so that a log which quotes it does not count; or an id that leads to a diff.
_SIGN = re.compile(
    r"""(?<!\\)["']\s*model[\s_-]?patch\s*["']\s*:|\A\s*\{(\s*"[^"]*"\s*:\s*(""|null)\s*,)*+"""
    r"""\s*"(?!patch"|prediction"|git_patch")[^"]*"\s*:\s*"(diff --git|--- )""",
    re.IGNORECASE,
)
_OTHER_SIGN = re.compile(
    r'(?<!\\)"(git[_-]?patch|prediction|patch)"\s*:\s*"(\\n)*(diff --git|--- )', re.IGNORECASE
)
_ID_OR_PATCH = re.compile(
    rb'"(?:instance_id"\s*:\s*"([^"\\]{1,200})"|(?:model_|git_)?patch"|prediction")'
)
_MOST_SEARCHED, _MOST_KEYS = 256 * MIB, 100_000


class _Prediction(Document):
    instance_id: Name = ""
    model_patch: str = ""
    model_name_or_path: Any = None


@dataclass(frozen=True)
class PredictionsFile:
    name: str
    text: str
    # Whether it has SWE-bench's own key. Tools leave files with other keys beside such a one.
    is_standard: bool
    # Why it could not be read.
    refusal: Problem | None = None


def as_predictions(file: Path, name: str, limits: Limits) -> PredictionsFile | None:
    """None for any other file."""
    try:
        text, is_whole = read_text(file, name, limits), True
    except InvalidInput as refusal:
        if refusal.problems[0].code != "json_too_large":
            return None
        with file.open("rb") as content:
            text, is_whole = content.read(MIB).decode(errors="replace"), False
    if not ((is_standard := bool(_SIGN.search(text))) or _OTHER_SIGN.search(text)):
        return None
    return PredictionsFile(
        name, text, is_standard, None if is_whole else _too_large(file, name, limits)
    )


def _too_large(file: Path, name: str, limits: Limits) -> Problem:
    """Names the task with the longest entry, found without parsing the file."""
    with file.open("rb") as content, mmap(content.fileno(), 0, access=ACCESS_READ) as data:
        keys = [
            (key.start(), key[1])
            for key in islice(_ID_OR_PATCH.finditer(data, 0, _MOST_SEARCHED), _MOST_KEYS)
        ]
        end = min(len(data), _MOST_SEARCHED)
    ids = [id.decode(errors="replace") for _, id in keys if id]
    sizes = [after - at for (at, id), (after, _) in pairwise([*keys, (end, b"")]) if not id]
    largest = ""
    if ids and len(ids) == len(sizes):
        size, task = max(zip(sizes, ids, strict=True))
        largest = f' The largest patch is that of task "{task}", with {size_in_words(size)}.'
    message = (
        f"The file is over {size_in_words(limits.json_bytes)}, the limit on JSON and text size."
        f"{largest} Leave dependencies and build output out of the patches, or split the file."
    )
    return Problem("json_too_large", message, name)


def read_predictions(
    files: Sequence[PredictionsFile], ids: TaskIds, problems: ProblemList, warnings: ProblemList
) -> dict[str, Patch]:
    """Several files are shards or copies of one run, so they must agree where they overlap.

    An entry that cannot be read may be any task's, so it ends the reading of the run: no task
    is called missing for it.
    """
    unread = ProblemList()
    patches: dict[str, Patch] = {}
    models, others = set(), set()
    for file in files:
        for prediction in _predictions(file, unread):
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
    if unread:
        raise InvalidInput([*unread.listed(), *problems.listed()])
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


def _predictions(file: PredictionsFile, problems: ProblemList) -> Iterator[_Prediction]:
    if file.refusal:
        problems.extend([file.refusal])
        return
    entries: list[tuple[str, str, Any]] = []
    with problems.collecting():
        # Damaged lines are refused after the sound ones, which are kept by then.
        entries.extend(_entries(file))
    fields = {field for _, _, entry in entries for field in _patches_in(entry)}
    field = next((field for field in _PATCH_KEYS if field in fields), _PATCH_KEYS[0])
    for place, key, entry in entries:
        prediction = None
        with problems.collecting():
            prediction = _prediction(entry, field, key, file.name, place)
        if prediction:
            yield prediction


def _entries(file: PredictionsFile) -> Iterator[tuple[str, str, Any]]:
    """Each entry's place in the file, the id that it is listed under if any, and the entry."""
    for value, line in iter_json_records(file.text, file.name):
        if isinstance(value, list):
            yield from ((f"Item {n}", "", item) for n, item in enumerate(value, start=1))
        elif line is None and isinstance(value, dict) and not _patches_in(value):
            for key, item in value.items():
                is_bare = item is None or isinstance(item, str)
                yield f'"{key}"', key, {"model_patch": item} if is_bare else item
        else:
            yield f"Line {line or 1}", "", value


def _patches_in(entry: Any) -> Mapping[str, Any]:
    if not isinstance(entry, dict):
        return {}
    inner = field_of(entry, "test_result")
    fields = (inner if isinstance(inner, dict) else {}) | entry
    given = {re.sub(r"[\s_-]", "", key).casefold(): value for key, value in fields.items()}
    # In a benchmark's own data, "patch" is the reference solution.
    keys = _PATCH_KEYS[:-1] if "testpatch" in given else _PATCH_KEYS
    return {key: given[bare] for key in keys if (bare := key.replace("_", "")) in given}


def _prediction(entry: Any, field: str, key: str, name: str, place: str) -> _Prediction:
    patches = _patches_in(entry)
    if field != "model_patch" and field in patches:
        entry = entry | {"model_patch": patches[field]}
    prediction = validated(_Prediction, entry, name, place)
    if field not in patches:
        defect = f'has no "{field}". For a task that the agent left alone, give an empty one.'
    elif not (key or prediction.instance_id):
        defect = 'has no "instance_id". Add the id of its task.'
    elif key and prediction.instance_id not in ("", key.strip()):
        defect = f'holds the patch of "{prediction.instance_id}". Make the two ids agree.'
    else:
        return prediction.model_copy(update={"instance_id": key or prediction.instance_id})
    raise InvalidInput.because("invalid_field", f"{place} {defect}", name)
