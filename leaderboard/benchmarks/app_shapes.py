"""How to tell a finished app among the files that a run has for a stored task."""

from typing import Any

from fullpass_formats.benchmarks.task_settings import TASK_FILE, TaskSettings
from fullpass_formats.runs.submitted_apps import AppShape
from fullpass_formats.schemas import validated
from fullpass_formats.text_files import decode_text, parse_json
from leaderboard import blobs
from leaderboard.benchmarks import loading
from leaderboard.models import Task


def stored_settings(digest: str) -> dict[str, Any]:
    """A stored task.json, parsed."""
    settings: dict[str, Any] = parse_json(
        decode_text(blobs.read_bytes(digest), TASK_FILE), TASK_FILE
    )
    return settings


def app_shape(task: Task) -> AppShape:
    digest = blobs.read_tree(task.tree).get(TASK_FILE)
    settings = validated(TaskSettings, stored_settings(digest) if digest else {}, TASK_FILE)
    return AppShape.of(settings, loading.starting_app(task))
