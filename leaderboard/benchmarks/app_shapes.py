"""How to tell a finished app among the files that a run has for a stored task."""

from fullpass_formats.runs.submitted_apps import AppShape
from leaderboard.benchmarks import loading
from leaderboard.models import Task


def app_shape(task: Task) -> AppShape:
    return AppShape(starting_files=loading.starting_app(task))
