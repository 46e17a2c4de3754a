"""Co-Design Bench's verdict files: one for a run, or the run spread over several."""

from collections.abc import Iterator, Sequence
from typing import Any

from fullpass_formats.benchmarks.task_ids import TaskIds
from fullpass_formats.grades.verdict_files import Cases, parse_verdicts
from fullpass_formats.importers.shapes import Claim, ReportedRun, TaskReport
from fullpass_formats.importers.sources import Source
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.schemas import field_of

# Far enough to reach a result inside an event inside a list.
_DEPTH = 3


def holds_verdicts(values: Sequence[Any]) -> bool:
    return any(True for value in values for _ in _results_in(value))


def read_run(documents: Sequence[tuple[Source, Any]], cases: Cases) -> ReportedRun:
    ids, problems, tasks = TaskIds(cases), ProblemList(), []
    for source, values in documents:
        # Where the site has only the ids, the criteria are those that the file lists.
        held = {
            task: cases[task] or _criteria(requirements)
            for value in values
            for name, requirements in _results_in(value)
            if (task := ids.find(name))
        }
        with problems.collecting():
            read = parse_verdicts(source.text(), source.name, held, missing_as_zero=True)
            for task in held.keys() - set(read.missing):
                tasks.append(TaskReport.of(task, source.name, read.verdicts[task]))
    problems.refuse_if_any()
    return ReportedRun(Claim(), tasks)


def _results_in(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each result's task and requirements, unchecked."""
    if isinstance(value, dict) and (requirements := field_of(value, "requirements")) is not None:
        task = field_of(value, "uuid")
        if task is not None or key:
            yield (key if task is None else str(task)), requirements
    elif isinstance(value, dict) and depth < _DEPTH:
        for inner_key, inner in value.items():
            yield from _results_in(inner, inner_key, depth + 1)
    elif isinstance(value, list) and depth < _DEPTH:
        for inner in value:
            yield from _results_in(inner, "", depth + 1)


def _criteria(requirements: Any) -> list[str]:
    items = requirements if isinstance(requirements, list) and requirements else [None]
    texts = [field_of(item, "req") if isinstance(item, dict) else None for item in items]
    return [text if isinstance(text, str) and text.strip() else "(no text)" for text in texts]
