"""Terminal-Bench 1's run folders: results.json, with run_metadata.json and tb.lock beside it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Annotated, Any

from pydantic import BeforeValidator

from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.grades.verdicts import Verdict
from fullpass_formats.importers.conditions import (
    OTHER_OPTIONS,
    digest_of,
    with_conditions,
    without_secrets,
)
from fullpass_formats.importers.formats.harbor_trials import Moment, seconds_between
from fullpass_formats.importers.importer import Candidate, Importer, Reading
from fullpass_formats.importers.repeats import runs_from
from fullpass_formats.importers.rewards import with_tests
from fullpass_formats.importers.shapes import ReportedRun, Spending, StatedTags, TaskReport, day_of
from fullpass_formats.importers.sources import Source
from fullpass_formats.runs.effort import Count
from fullpass_formats.runs.run_layout import join
from fullpass_formats.schemas import Document, Name, validated
from fullpass_formats.spelling import field_of

_METADATA, _LOCK = "run_metadata.json", "tb.lock"
_NEVER_RAN = "agent_installation_failed"


class _Result(Document):
    task_id: Name
    id: Name = ""
    trial_name: str = ""
    is_resolved: bool | None = None
    failure_mode: Name = "unset"
    parser_results: dict[str, Name] = {}
    total_input_tokens: Count | None = None
    total_output_tokens: Count | None = None
    agent_started_at: Moment | None = None
    agent_ended_at: Moment | None = None


class _Metadata(Document):
    agent_name: Name = ""
    model_name: Name = ""
    task_ids: list[Name] = []
    dataset_size: int | None = None
    n_tasks: int | None = None
    exclude_task_ids: list[Name] = []
    agent_kwargs: Annotated[dict[str, Any], BeforeValidator(without_secrets)] = {}


class _RunConfig(Document):
    global_timeout_multiplier: float | None = None
    global_agent_timeout_sec: float | None = None


class _Lock(Document):
    run_config: _RunConfig = _RunConfig()


@dataclass(frozen=True, slots=True)
class _Trial:
    name: str
    id: str
    # Its verdicts are the tests as the file gives them.
    report: TaskReport


@dataclass(frozen=True, slots=True)
class _File:
    """A run's results.json or, where the run left none, a trial's."""

    run_folder: str
    is_whole_run: bool
    id: str
    trials: list[_Trial]


def _is_trial(value: Any) -> bool:
    if not isinstance(value, dict) or field_of(value, "task_id") is None:
        return False
    marks = ("trial_name", "failure_mode", "parser_results")
    is_marked = any(field_of(value, mark) is not None for mark in marks)
    return is_marked and ("is_resolved" in value or field_of(value, "is_resolved") is not None)


def _listed(document: dict[str, Any]) -> list[Any]:
    listed = field_of(document, "results")
    return listed if isinstance(listed, list) and any(map(_is_trial, listed[:20])) else []


class TerminalBench(Importer[_File]):
    name = "terminal-bench"

    def recognise(self, file: Candidate, reading: Reading) -> list[_File]:
        source, listed = file.source, _listed(file.document)
        if not listed and not _is_trial(file.document):
            return []
        reading.allowance.count_results(len(listed) or 1)
        trials = [
            _trial(validated(_Result, item, source.name, f"Trial {number}"), source, reading)
            for number, item in enumerate(listed or [file.document], 1)
        ]
        # A trial's file is at <run>/<task>/<trial>/results.json.
        folder = source.folder if listed else "/".join(source.name.split("/")[:-3])
        run_id = str(field_of(file.document, "id") or "")[:200] if listed else ""
        return [_File(folder, bool(listed), run_id, trials)]

    def folders_of(self, source: Source, content: _File) -> Sequence[str]:
        if content.is_whole_run:
            return [join(source.folder, trial.report.task) for trial in content.trials]
        return [source.folder] if source.folder else []

    def read(self, found: Sequence[tuple[Source, _File]], reading: Reading) -> list[ReportedRun]:
        by_run: dict[tuple[str, str], list[_File]] = defaultdict(list)
        for source, file in found:
            by_run[file.run_folder, source.name if file.is_whole_run else ""].append(file)
        parts = [
            part
            for (folder, name), files in sorted(by_run.items())
            for part in _attempts(files, folder, name or folder, reading)
        ]
        if len(by_run) > 1 and not any(part.claim.models for part in parts):
            message = f"No {_METADATA} names these runs' model, so all were taken for one agent's."
            reading.warnings.add("unlike_runs", message)
        return runs_from(parts, reading)

    def task_list(
        self, found: Sequence[tuple[Source, _File]], reading: Reading
    ) -> list[str] | None:
        about = [_metadata(folder, reading) for folder in {file.run_folder for _, file in found}]
        whole = all(
            each.task_ids
            and each.dataset_size in (None, len(each.task_ids))
            and not (each.n_tasks or each.exclude_task_ids)
            for each in about
        )
        return [task for each in about for task in each.task_ids] if whole else None

    def packed(
        self, source: Source, content: _File, reading: Reading
    ) -> Iterator[tuple[str, Source | str]]:
        document, folder = source.json(), content.run_folder
        results = [
            validated(_Result, item, source.name).model_dump(mode="json")
            for item in _listed(document) or [document]
        ]
        whole = {"id": content.id, "results": results}
        yield source.name, json.dumps(whole if content.is_whole_run else results[0])
        if reading.files.named(folder, _METADATA):
            yield join(folder, _METADATA), _metadata(folder, reading).model_dump_json()
        if reading.files.named(folder, _LOCK):
            yield join(folder, _LOCK), _lock(folder, reading).model_dump_json()


def _trial(result: _Result, source: Source, reading: Reading) -> _Trial:
    reading.allowance.count_verdicts(len(result.parser_results))
    never_ran = result.failure_mode == _NEVER_RAN and not result.is_resolved
    if result.is_resolved is None or never_ran:
        message = f"The trial ended with no result ({result.failure_mode.replace('_', ' ')})."
        report = TaskReport.errored(result.task_id, source.name, message)
    else:
        # By name, so that a criterion has the same number in every run.
        statuses = (folded(status) for _, status in sorted(result.parser_results.items()))
        tests = tuple(Verdict.PASS if each == "passed" else Verdict.FAIL for each in statuses)
        report = TaskReport(result.task_id, source.name, result.is_resolved, tests)
    # The harness writes zeros for an agent that reports no usage.
    is_metered = result.total_input_tokens or result.total_output_tokens
    spent = Spending(
        fresh_input=result.total_input_tokens if is_metered else None,
        output=result.total_output_tokens if is_metered else None,
        seconds=seconds_between(result.agent_started_at, result.agent_ended_at),
    )
    report = replace(report, spent=spent, day=day_of(result.agent_started_at))
    return _Trial(result.trial_name[:400], result.id, report)


def _attempts(
    files: Sequence[_File], folder: str, label: str, reading: Reading
) -> Iterator[ReportedRun]:
    """The nth attempt at every task makes up the nth run."""
    about = _metadata(folder, reading)
    options = vars(_lock(folder, reading).run_config) | about.agent_kwargs
    models = (about.model_name,) if about.model_name else ()
    claim = with_conditions(StatedTags(models, about.agent_name), options)
    trials = sorted((t for file in files for t in file.trials), key=lambda t: (len(t.name), t.name))
    has_tests = any(trial.report.verdicts for trial in trials)
    by_task = defaultdict(list)
    for trial in trials:
        by_task[folded(trial.report.task)].append(trial)
    for number, nth in enumerate(zip_longest(*by_task.values()), 1):
        held = [trial for trial in nth if trial]
        is_short = len(held) < len(about.task_ids) or not files[0].is_whole_run
        yield ReportedRun(
            claim,
            [_with_criteria(trial.report) if has_tests else trial.report for trial in held],
            ", ".join(filter(None, (label, f"attempt {number} at each task"))),
            origin=digest_of([files[0].id, sorted((trial.name, trial.id) for trial in held)]),
            setup=str(options.get(OTHER_OPTIONS, "")),
            unfinished="This run did not end." if is_short else "",
        )


def _with_criteria(report: TaskReport) -> TaskReport:
    if report.message:
        return report
    scored = with_tests(report.task, report.place, report.full_pass, report.verdicts)
    return replace(scored, spent=report.spent, day=report.day)


def _metadata(folder: str, reading: Reading) -> _Metadata:
    source = reading.files.named(folder, _METADATA)
    return validated(_Metadata, source.json(), source.name) if source else _Metadata()


def _lock(folder: str, reading: Reading) -> _Lock:
    source = reading.files.named(folder, _LOCK)
    return validated(_Lock, source.json(), source.name) if source else _Lock()
