"""Harbor's job folders. A trial's reward decides completion, and its CTRF tests are criteria."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from fullpass_formats.benchmarks.task_ids import TaskIds, folded
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.importers.shapes import Claim, ReportedRun, TaskReport, declared
from fullpass_formats.importers.sources import Source
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.effort import Amount, Count, Effort
from fullpass_formats.schemas import Document, Name, field_of, validated
from fullpass_formats.text_files import parse_json

TRIAL_FILE, TESTS_FILE = "result.json", "verifier/ctrf.json"
# The marks of a task from `fullpass harbor export`, whose verifier grades nothing.
EXPORTED_PREFIX, UNGRADED_REWARD = "fullpass-export/", "not_graded_see_fullpass"
# A repeat may lack this share of its agent's tasks. Zeros for more would swamp the row's mean.
_MOST_LACKING = 0.25
_NAMES_SHOWN = 5

_Moment = Annotated[datetime, AfterValidator(lambda at: at.replace(tzinfo=at.tzinfo or UTC))]


class _Model(Document):
    name: Name = ""


class _Agent(Document):
    name: Name = ""
    version: Name = ""
    model_info: _Model = _Model()


class _AgentSettings(Document):
    model_name: Name = ""


class _Settings(Document):
    agent: _AgentSettings = _AgentSettings()


class _Usage(Document):
    n_input_tokens: Count | None = None
    n_cache_tokens: Count | None = None
    n_output_tokens: Count | None = None
    cost_usd: Amount | None = None


class _Verifier(Document):
    rewards: dict[str, Annotated[float, Field(allow_inf_nan=False)] | None] = {}


class _Exception(Document):
    exception_type: Name = ""


class _Span(Document):
    started_at: _Moment | None = None
    finished_at: _Moment | None = None


class TrialResult(Document):
    """All that is read of a trial's file. The rest can hold the agent's keys."""

    task_name: Name
    started_at: _Moment | None = None
    config: _Settings = _Settings()
    agent_info: _Agent = _Agent()
    agent_result: _Usage = _Usage()
    agent_execution: _Span = _Span()
    verifier_result: _Verifier = _Verifier()
    exception_info: _Exception = _Exception()


class _Test(Document):
    status: Name


class _Tests(Document):
    tests: list[_Test] = []


class _Ctrf(Document):
    results: _Tests


@dataclass(frozen=True)
class Trial:
    source: Source
    result: TrialResult
    tests: Source | None

    @property
    def job(self) -> str:
        return self.source.folder.rpartition("/")[0]


@dataclass(frozen=True)
class _Repeat:
    """An agent's nth trial of each task in one job."""

    job: str
    claim: Claim
    number: int
    reports: list[TaskReport]

    @property
    def label(self) -> str:
        parts = (self.job, *self.claim.models, f"trial {self.number} of each task")
        return ", ".join(filter(None, parts))


def is_trial(value: Any) -> bool:
    """A job's own file has the same name as a trial's, and no task."""
    if not isinstance(value, dict) or field_of(value, "task_name") is None:
        return False
    return any(field_of(value, key) for key in ("trial_name", "agent_info", "verifier_result"))


def read_runs(trials: Sequence[Trial], ids: TaskIds) -> list[ReportedRun]:
    """In each job, the nth trial of every task makes up an agent's nth run."""
    if any(_is_ungraded(trial.result) for trial in trials):
        message = (
            "This job ran tasks that Fullpass exported, so its rewards are not scores. Run "
            "`fullpass harbor collect JOB BENCHMARK --out DIR`, then grade or submit the runs."
        )
        raise InvalidInput.because("ungraded_job", message)
    problems = ProblemList()
    jobs: dict[tuple[str, Claim], dict[str, list[TaskReport]]] = defaultdict(dict)
    with_tests = {trial.job for trial in trials if trial.tests}
    apart = {trial.job for trial in trials if _input_excludes_cache(trial.result.agent_result)}
    earliest = datetime.min.replace(tzinfo=UTC)
    ordered = sorted(trials, key=lambda trial: (trial.job, trial.result.started_at or earliest))
    for trial, claim in zip(ordered, _claims(ordered), strict=True):
        with problems.collecting():
            report = _report(trial, _task_of(trial, ids), trial.job in with_tests)
            report = replace(report, effort=_effort(trial.result, trial.job in apart))
            jobs[trial.job, claim].setdefault(folded(report.task), []).append(report)
    problems.refuse_if_any()
    repeats = [
        _Repeat(job, claim, number, [report for report in reports if report])
        for (job, claim), by_task in jobs.items()
        for number, reports in enumerate(zip_longest(*by_task.values()), 1)
    ]
    by_claim: dict[Claim, list[_Repeat]] = defaultdict(list)
    for repeat in repeats:
        by_claim[repeat.claim].append(repeat)
    for of_one_agent in by_claim.values():
        _check_repeats(of_one_agent, ids, problems)
    problems.refuse_if_any()
    return [ReportedRun(repeat.claim, repeat.reports, repeat.label) for repeat in repeats]


def _check_repeats(repeats: Sequence[_Repeat], ids: TaskIds, problems: ProblemList) -> None:
    """A retry, or a part of a job, would be averaged in as a run of mostly zeros."""
    # Unknown tasks are refused later, under their own cause.
    held = [(repeat, {r.task for r in repeat.reports if ids.find(r.task)}) for repeat in repeats]
    jobs = {repeat.job: tasks for repeat, tasks in held if repeat.number == 1 and tasks}
    total = len(set().union(*jobs.values()))
    if len(jobs) > 1 and sum(map(len, jobs.values())) == total:
        message = (
            f"The job folders {_some(jobs)} have no task in common, so they are parts of one run, "
            "not repeats. Move their trial folders into one job folder."
        )
        problems.add("split_job", message)
        return
    for repeat, tasks in held:
        if not tasks or total - len(tasks) <= math.ceil(_MOST_LACKING * total):
            continue
        share = f"{len(tasks)} of the {total} tasks ({_some(tasks)})"
        if repeat.number > 1:
            message = (
                f"There is a trial {repeat.number} of only {share}, so this is a retry or an "
                "unfinished repeat, not a run. Remove trial folders until these tasks have as "
                "many as the others, or finish the repeat."
            )
        else:
            message = (
                f"This job has only {share}, so it is a retry or a part of a run, not a repeat. "
                "Leave it out, or move its trial folders into the job that they complete, "
                "keeping one trial of each task."
            )
        problems.add("partial_repeat", message, repeat.label)


def _some(names: Collection[str]) -> str:
    shown = ", ".join(f'"{name or "."}"' for name in sorted(names)[:_NAMES_SHOWN])
    return shown if len(names) <= _NAMES_SHOWN else f"{shown} and {len(names) - _NAMES_SHOWN} more"


def _is_ungraded(result: TrialResult) -> bool:
    rewards = result.verifier_result.rewards
    return result.task_name.startswith(EXPORTED_PREFIX) or UNGRADED_REWARD in rewards


def _claims(trials: Sequence[Trial]) -> Iterator[Claim]:
    """A trial that failed early may lack the model or version on which its job's others agree."""
    models: dict[tuple[str, str], set[str]] = defaultdict(set)
    versions: dict[tuple[str, str], set[str]] = defaultdict(set)
    for trial in trials:
        agent = trial.result.agent_info
        models[trial.job, agent.name] |= {agent.model_info.name} - {""}
        versions[trial.job, agent.name] |= {agent.version} - {"", "unknown"}
    for trial in trials:
        agent = trial.result.agent_info
        model = _sole(models[trial.job, agent.name]) or agent.model_info.name
        model = model or trial.result.config.agent.model_name
        version = _sole(versions[trial.job, agent.name]) or agent.version
        yield Claim((model,) if model else (), agent.name, version)


def _sole(names: set[str]) -> str:
    return next(iter(names)) if len(names) == 1 else ""


def _task_of(trial: Trial, ids: TaskIds) -> str:
    """A name may have its publisher in front, as in "publisher/task"."""
    name = trial.result.task_name
    return ids.find(name) or ids.find(name.rpartition("/")[2]) or name


def _report(trial: Trial, task: str, job_has_tests: bool) -> TaskReport:
    reward, verdicts = _reward(trial), _verdicts(trial)
    report = TaskReport(task, trial.source.name)
    if reward is None and not verdicts:
        cause = trial.result.exception_info.exception_type or "no cause given"
        message = f"The trial ended with neither a reward nor tests ({cause})."
        return replace(report, outcome=Outcome.ERRORED, message=message)
    full_pass = reward is not None and reward >= 1
    if full_pass and job_has_tests:
        verdicts = [Verdict.PASS] * max(1, len(verdicts))
    elif job_has_tests and Verdict.FAIL not in verdicts:
        # No test explains the missed reward, so it stands as a criterion of its own.
        verdicts.append(Verdict.FAIL)
    return replace(report, full_pass=full_pass, verdicts=tuple(verdicts))


def _reward(trial: Trial) -> float | None:
    rewards = {folded(key): value for key, value in trial.result.verifier_result.rewards.items()}
    if "reward" not in rewards and len(rewards) > 1:
        message = 'There are several rewards. Name the one that decides completion "reward".'
        raise InvalidInput.because("ambiguous_reward", message, trial.source.name)
    return rewards.get("reward", next(iter(rewards.values()), None))


def _verdicts(trial: Trial) -> list[Verdict]:
    if trial.tests is None:
        return []
    name = trial.tests.name
    tests = validated(_Ctrf, parse_json(trial.tests.text(), name), name).results.tests
    return [Verdict.PASS if folded(test.status) == "passed" else Verdict.FAIL for test in tests]


def _input_excludes_cache(usage: _Usage) -> bool:
    """Harbor means input to include cached tokens, but some agents report the two apart."""
    return (usage.n_cache_tokens or 0) > (usage.n_input_tokens or 0)


def _effort(result: TrialResult, input_excludes_cache: bool) -> Effort | None:
    usage, span = result.agent_result, result.agent_execution
    fresh, seconds = usage.n_input_tokens, None
    if fresh is not None and not input_excludes_cache:
        fresh -= usage.n_cache_tokens or 0
    if span.started_at and span.finished_at and span.started_at <= span.finished_at:
        seconds = (span.finished_at - span.started_at).total_seconds()
    return declared(
        {
            "fresh_input": fresh,
            "cache_read": usage.n_cache_tokens,
            "output": usage.n_output_tokens,
            "cost_usd": usage.cost_usd,
            "seconds": seconds,
        }
    )
