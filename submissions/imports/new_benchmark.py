"""Make a benchmark from results that state their whole task list."""

from pathlib import Path
from typing import Any

from fullpass_formats.importers.reading import read_results, stated_tasks
from fullpass_formats.problem_list import ProblemList
from leaderboard.benchmarks import loading
from leaderboard.models import BenchmarkVersion
from submissions.imports.planning import agents_of
from submissions.imports.serializers import import_from


def create_benchmark(path: Path, options: dict[str, Any]) -> BenchmarkVersion:
    """The results are checked first, so that an import that is refused leaves no benchmark."""
    request = import_from(options, None, BenchmarkVersion())
    tasks = stated_tasks(path, request.choices)
    cases = dict.fromkeys(tasks, ())
    results = read_results(path, cases, request.missing_as_zero, choices=request.choices)
    agents_of(results, request, ProblemList())
    return loading.add_task_list(options["benchmark"], tasks)
