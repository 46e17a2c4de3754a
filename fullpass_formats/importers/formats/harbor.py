"""Harbor's job folders. A trial's reward decides completion, and its tests are criteria."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import zip_longest
from sys import intern
from typing import Any

from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.grades.verdicts import Verdict
from fullpass_formats.importers.conditions import OTHER_OPTIONS, digest_of, with_conditions
from fullpass_formats.importers.formats.harbor_trials import (
    EXPORTED_PREFIX,
    TRIAL_FILE,
    UNGRADED_REWARD,
    TrialResult,
    with_cache_apart,
)
from fullpass_formats.importers.formats.suite_reports import as_ctrf, tests_in
from fullpass_formats.importers.importer import (
    Candidate,
    ColumnsNeeded,
    Importer,
    Reading,
    some_of,
)
from fullpass_formats.importers.repeats import runs_from
from fullpass_formats.importers.rewards import Rewards, with_tests
from fullpass_formats.importers.shapes import ReportedRun, Spending, StatedTags, TaskReport, day_of
from fullpass_formats.importers.sources import Source
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.run_layout import join
from fullpass_formats.schemas import validated
from fullpass_formats.spelling import field_of

_EARLIEST = datetime.min.replace(tzinfo=UTC)
_CONFIG_FILE = "config.json"
_NO_REPORT = "The verifier gave a reward of 0 and no test report, so it may never have started."


@dataclass(frozen=True, slots=True)
class _Trial:
    task: str
    place: str
    job: str
    name: str
    started_at: datetime
    claim: StatedTags
    # The model as the configuration spells it, for a trial that failed before naming its own.
    configured_model: str
    setup: str
    rewards: tuple[tuple[str, float | None], ...]
    tests: tuple[Verdict, ...] | None
    exception: str
    outage: str
    usage: Spending


class Harbor(Importer[_Trial]):
    name = "harbor"

    def recognise(self, file: Candidate, reading: Reading) -> list[_Trial]:
        """A job's own file has the same name as a trial's, and no task."""
        value, source = file.document, file.source
        marks = ("trial_name", "agent_info", "verifier_result")
        if field_of(value, "task_name") is None or not any(field_of(value, key) for key in marks):
            return []
        reading.allowance.count_results()
        result = validated(TrialResult, value, source.name)
        agent = result.agent_info
        models = (agent.model_info.name,) if agent.model_info.name else ()
        equipment = tuple(result.equipment.items())
        named = StatedTags(models, agent.name, agent.version, conditions=equipment)
        trial = _Trial(
            task=intern(result.task_name),
            place=source.name,
            job=intern(source.folder.rpartition("/")[0]),
            name=result.trial_name[:200],
            started_at=result.started_at or _EARLIEST,
            claim=with_conditions(named, result.options),
            configured_model=intern(result.config.agent.model_name),
            setup=str(result.options.get(OTHER_OPTIONS, "")),
            rewards=tuple(result.verifier_result.rewards.items())[:50],
            tests=_tests(source, reading),
            exception=result.exception_info.exception_type,
            outage=result.outage,
            usage=result.usage,
        )
        return [trial]

    def folders_of(self, source: Source, content: _Trial) -> Sequence[str]:
        return [source.folder] if source.file_name == TRIAL_FILE else []

    def read(self, found: Sequence[tuple[Source, _Trial]], reading: Reading) -> list[ReportedRun]:
        """In each job, the nth trial of every task makes up an agent's nth run."""
        trials = sorted((trial for _, trial in found), key=lambda t: (t.started_at, t.place))
        if any(map(_is_ungraded, trials)):
            message = (
                "This job ran tasks that Fullpass exported, so its rewards are not scores. Run "
                "`fullpass harbor collect JOB BENCHMARK --out DIR`, then grade or submit the runs."
            )
            raise InvalidInput.because("ungraded_job", message)
        rewards = Rewards((_reward(trial, reading) for trial in trials), reading)
        agents: dict[tuple[str, StatedTags, str], list[_Trial]] = defaultdict(list)
        for trial, claim in zip(trials, _claims(trials), strict=True):
            agents[trial.job, claim, trial.setup].append(trial)
        unfinished = {job: _unfinished(job, reading) for job, _, _ in agents}
        parts = [
            replace(part, setup=setup, unfinished=unfinished[job])
            for (job, claim, setup), its_trials in agents.items()
            for part in _parts(its_trials, claim, rewards, reading)
        ]
        return runs_from(parts, reading)

    def task_list(
        self, found: Sequence[tuple[Source, _Trial]], reading: Reading
    ) -> list[str] | None:
        """A finished job ran its whole dataset, unless its configuration picked some tasks."""
        by_job = defaultdict(list)
        for _, trial in found:
            by_job[trial.job].append(trial.task)
        for job, tasks in by_job.items():
            total = _document(job, TRIAL_FILE, reading).get("n_total_trials")
            datasets = _document(job, _CONFIG_FILE, reading).get("datasets")
            filters = ("task_names", "exclude_task_names", "n_tasks")
            picked = isinstance(datasets, list) and any(
                isinstance(each, dict) and any(map(each.get, filters)) for each in datasets
            )
            if type(total) is int and total <= len(tasks) and not picked:
                return None if _unfinished(job, reading) else [trial.task for _, trial in found]
        return None

    def packed(
        self, source: Source, content: _Trial, reading: Reading
    ) -> Iterator[tuple[str, Source | str]]:
        result = validated(TrialResult, source.json(), source.name)
        # The trial's name is always written, as one of the marks by which the file is recognised.
        named = result.model_copy(update={"trial_name": result.trial_name or "unnamed"})
        yield source.name, named.model_dump_json(exclude_defaults=True)
        if content.tests is not None:
            yield join(source.folder, "verifier/ctrf.json"), as_ctrf(content.tests)
        if source.folder and _has_no_end(content.job, reading):
            yield join(content.job, TRIAL_FILE), json.dumps({"finished_at": None})


def _parts(
    trials: Sequence[_Trial], claim: StatedTags, rewards: Rewards, reading: Reading
) -> Iterator[ReportedRun]:
    has_tests = any(trial.tests is not None for trial in trials)
    by_task: dict[str, list[tuple[_Trial, TaskReport]]] = defaultdict(list)
    for trial, spent in zip(trials, with_cache_apart([t.usage for t in trials]), strict=True):
        day = day_of(None if trial.started_at == _EARLIEST else trial.started_at)
        report = replace(_report(trial, has_tests, rewards, reading), spent=spent, day=day)
        by_task[folded(report.task)].append((trial, report))
    for number, nth in enumerate(zip_longest(*by_task.values()), 1):
        held = [pair for pair in nth if pair]
        label = (trials[0].job, *claim.models, f"trial {number} of each task")
        # Early clients sent no trial's name, so it counts only where there is no time.
        names = sorted(
            trial.name.removesuffix("unnamed")
            if trial.started_at == _EARLIEST
            else str(trial.started_at)
            for trial, _ in held
        )
        reports = [report for _, report in held]
        run = ReportedRun(claim, reports, ", ".join(filter(None, label)), origin=digest_of(names))
        yield replace(run, warnings=_untested(reports))


def _untested(reports: Sequence[TaskReport]) -> tuple[Problem, ...]:
    if not (tasks := sorted(report.task for report in reports if report.message == _NO_REPORT)):
        return ()
    message = (
        f"These tasks have a reward of 0 and no test report, though others have one: "
        f"{some_of(tasks, 20)}. Their verifier may never have started. Read their "
        "verifier/test-stdout.txt, and replace any trial that the machine failed."
    )
    return (Problem("no_test_report", message),)


def _report(trial: _Trial, has_tests: bool, rewards: Rewards, reading: Reading) -> TaskReport:
    task, reward = reading.task_named(trial.task), _reward(trial, reading)
    tests = (trial.tests or ()) if has_tests else None
    if reward is None and not trial.tests:
        cause = trial.outage or trial.exception or "no cause given"
        message = f"The trial ended with neither a reward nor tests ({cause})."
        return TaskReport.errored(task, trial.place, message)
    if reward is None:
        report = with_tests(task, trial.place, False, tests)
    else:
        report = rewards.report(task, trial.place, reward, tests)
    # An outage can cost a task its reward, but cannot earn it one.
    if trial.outage and not report.full_pass:
        message = f"The trial ended with {trial.outage}, so Harbor holds its reward invalid."
        return TaskReport.errored(task, trial.place, message)
    # A test script writes a reward of 0 even when it could not install its test runner.
    is_untested = has_tests and reward == 0 and not trial.tests
    return replace(report, message=_NO_REPORT) if is_untested else report


def _reward(trial: _Trial, reading: Reading) -> float | None:
    rewards = {folded(key): value for key, value in trial.rewards}
    chosen = folded(reading.choices.columns.get("resolved", ""))
    if rewards and (chosen or "reward") not in rewards and (chosen or len(rewards) > 1):
        message = (
            f"The rewards are called {some_of(list(rewards))}. Say which one decides completion "
            "(--column resolved=NAME)."
        )
        raise ColumnsNeeded([Problem("ambiguous_reward", message, trial.place)], list(rewards))
    return rewards.get(chosen or "reward", next(iter(rewards.values()), None))


def _tests(trial: Source, reading: Reading) -> tuple[Verdict, ...] | None:
    """From the reports in the verifier's folder, or in that of each step."""
    if (own := tests_in(reading.files.under(join(trial.folder, "verifier")), reading)) is not None:
        return own
    steps, by_step = join(trial.folder, "steps"), defaultdict(list)
    for source in reading.files.under(steps):
        step, folder, *_ = *source.name.removeprefix(f"{steps}/").split("/"), ""
        if folder == "verifier":
            by_step[step].append(source)
    found = [tests for files in by_step.values() if (tests := tests_in(files, reading)) is not None]
    return tuple(verdict for tests in found for verdict in tests) if found else None


def _is_ungraded(trial: _Trial) -> bool:
    return trial.task.startswith(EXPORTED_PREFIX) or UNGRADED_REWARD in dict(trial.rewards)


def _claims(trials: Sequence[_Trial]) -> Iterator[StatedTags]:
    """A trial that failed early may lack the model or version on which its job's others agree."""
    models: dict[tuple[str, ...], set[str]] = defaultdict(set)
    versions: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for trial in trials:
        agent = trial.job, trial.claim.harness, trial.configured_model
        models[agent].update(trial.claim.models)
        versions[agent] |= {trial.claim.harness_version} - {"", "unknown"}
    for trial in trials:
        agent = trial.job, trial.claim.harness, trial.configured_model
        model = _sole(models[agent]) or next(iter(trial.claim.models), trial.configured_model)
        version = _sole(versions[agent]) or trial.claim.harness_version
        yield replace(trial.claim, models=(model,) if model else (), harness_version=version)


def _sole(names: set[str]) -> str:
    return next(iter(names)) if len(names) == 1 else ""


def _document(job: str, name: str, reading: Reading) -> Mapping[str, Any]:
    """One of a job's own files. They only explain, so a damaged one is as good as none."""
    if (job, name) not in reading.side_files:
        value = None
        if source := reading.files.named(job, name):
            with suppress(InvalidInput):
                value = source.json()
        keys = ("n_total_trials", "finished_at", "datasets")
        read = value if isinstance(value, dict) and "task_name" not in value else {}
        reading.side_files[job, name] = {key: read[key] for key in keys if key in read}
    return reading.side_files[job, name]


def _has_no_end(job: str, reading: Reading) -> bool:
    return _document(job, TRIAL_FILE, reading).get("finished_at", "") is None


def _unfinished(job: str, reading: Reading) -> str:
    depth = join(job, "trial/file").count("/")
    begun = (s for s in reading.files.under(job) if s.name.count("/") == depth)
    if any(
        source.file_name == _CONFIG_FILE and not reading.files.named(source.folder, TRIAL_FILE)
        for source in begun
    ):
        return "This job has trials that did not end."
    return "This job did not end." if _has_no_end(job, reading) else ""
