"""A stored task's task.json, and the shape that it asks of a finished app."""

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


def task_settings(task: Task) -> TaskSettings:
    digest = None if task.is_harbor else blobs.read_tree(task.tree).get(TASK_FILE)
    return validated(TaskSettings, stored_settings(digest) if digest else {}, TASK_FILE)


def app_shape(task: Task) -> AppShape:
    if task.is_harbor:
        return AppShape.of_harbor_task()
    return AppShape.of(task_settings(task), loading.starting_app(task))
