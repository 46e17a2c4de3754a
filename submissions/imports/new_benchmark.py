"""Make a benchmark from results that state their whole task list."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.core.exceptions import PermissionDenied

from fullpass_formats.importers.limits import LOCAL, UPLOADED
from fullpass_formats.importers.reading import read_results
from fullpass_formats.problems import ProblemList
from leaderboard.benchmarks import loading
from leaderboard.models import BenchmarkVersion, User
from submissions.imports.planning import agents_of
from submissions.imports.request import import_from


def create_benchmark(
    path: Path, tasks: Sequence[str], options: dict[str, Any], owner: User | None = None
) -> BenchmarkVersion:
    """The results are checked first, so that an import that is refused leaves no benchmark."""
    request = import_from(options, owner, BenchmarkVersion())
    if not request.is_trusted:
        raise PermissionDenied("Only a maintainer can make a benchmark. Ask one to add it.")
    cases, limits = dict.fromkeys(tasks, ()), UPLOADED if owner else LOCAL
    results = read_results(path, cases, request.missing_as_zero, limits, request.choices)
    agents_of(results, request, ProblemList())
    return loading.add_task_list(options["benchmark"], tasks, owner)
