"""Inspect's logs. A sample is a task, an epoch is a run, and one score decides completion."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.importers.conditions import OTHER_OPTIONS, digest_of, with_conditions
from fullpass_formats.importers.formats.inspect_files import Header, Sample, is_log, read_log
from fullpass_formats.importers.importer import (
    Candidate,
    ColumnsNeeded,
    Importer,
    Reading,
    some_of,
)
from fullpass_formats.importers.repeats import runs_from
from fullpass_formats.importers.rewards import Rewards
from fullpass_formats.importers.shapes import ReportedRun, Spending, StatedTags, TaskReport, day_of
from fullpass_formats.importers.sources import Source
from fullpass_formats.logs.values import moment
from fullpass_formats.problems import InvalidInput, ProblemList

# Correct, partial, incorrect and no answer, and the words that Inspect also takes for them.
_REWARDS = {
    "c": 1.0,
    "p": 0.5,
    "i": 0.0,
    "n": 0.0,
    "yes": 1.0,
    "true": 1.0,
    "no": 0.0,
    "false": 0.0,
}
_MOST_SCORES = 50


@dataclass(frozen=True, slots=True)
class _Scored:
    task: str
    epoch: int
    # Each score's name and reward. The reward is text where the value is no number.
    scores: tuple[tuple[str, float | str], ...]
    errored: bool
    spent: Spending


@dataclass(frozen=True)
class _Log:
    header: Header
    samples: list[_Scored]


class InspectLogs(Importer[_Log]):
    name = "inspect"

    def recognise(self, file: Candidate, reading: Reading) -> list[_Log]:
        if not is_log(file):
            return []
        header, samples = read_log(file)
        graders = {role.model for name, role in header.eval.model_roles.items() if "grade" in name}
        log = _Log(header, [])
        for sample in samples:
            reading.allowance.count_results()
            spent = _spent(sample, graders - {header.eval.model})
            log.samples.append(
                _Scored(sample.id, sample.epoch, _scores(sample), sample.error, spent)
            )
        return [log]

    def read(self, found: Sequence[tuple[Source, _Log]], reading: Reading) -> list[ReportedRun]:
        for source, log in found:
            _check_scored(source, log)
        samples = [sample for _, log in found for sample in log.samples]
        score = _deciding_score(samples, reading)
        given = (dict(sample.scores).get(score) for sample in samples)
        rewards = Rewards((reward for reward in given if not isinstance(reward, str)), reading)
        logs = sorted(found, key=lambda pair: (pair[1].header.eval.created, pair[0].name))
        parts = [part for pair in logs for part in _epochs(*pair, score, rewards, reading)]
        return runs_from(parts, reading)

    def task_list(self, found: Sequence[tuple[Source, _Log]], reading: Reading) -> list[str] | None:
        datasets = (log.header.eval.dataset for _, log in found)
        return next((d.sample_ids for d in datasets if d.samples == len(d.sample_ids)), None)

    def packed(
        self, source: Source, content: _Log, reading: Reading
    ) -> Iterator[tuple[str, Source | str]]:
        header, samples = read_log(Candidate(source))
        log = header.model_dump(mode="json")
        log["eval"]["task"] = "packed"
        log["samples"] = [
            sample.model_dump(mode="json", exclude_defaults=True) for sample in samples
        ]
        yield f"{source.name.removesuffix('.json')}.json", json.dumps(log)


def _scores(sample: Sample) -> tuple[tuple[str, float | str], ...]:
    """A score whose value is an object holds several."""
    named: list[tuple[str, Any]] = []
    for name, score in sample.scores.items():
        several = score.value if isinstance(score.value, dict) else {"": score.value}
        named += [(f"{name}.{key}" if key else name, value) for key, value in several.items()]
    scores = [(name[:200], _reward(value)) for name, value in named if value is not None]
    return tuple(scores[:_MOST_SCORES])


def _reward(value: Any) -> float | str:
    text = folded(str(value))[:30]
    try:
        reward = _REWARDS[text] if text in _REWARDS else float(text)
    except ValueError:
        return text
    return reward if abs(reward) < float("inf") else text


def _spent(sample: Sample, graders: set[str]) -> Spending:
    """Inspect's input leaves cached tokens out. Some providers' output leaves reasoning out."""
    spent = Spending(seconds=sample.working_time or sample.total_time)
    for model, usage in sample.model_usage.items():
        if model in graders:
            continue
        cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
        unlisted = usage.total_tokens - usage.input_tokens - cached - usage.output_tokens
        added = Spending(
            fresh_input=usage.input_tokens,
            cache_read=usage.input_tokens_cache_read,
            cache_write=usage.input_tokens_cache_write,
            output=usage.output_tokens + (unlisted if unlisted == usage.reasoning_tokens else 0),
            cost_usd=usage.total_cost,
        )
        pairs = zip(spent, added, strict=True)
        spent = Spending(*(a if b is None else (a or 0) + b for a, b in pairs))
    return spent


def _check_scored(source: Source, log: _Log) -> None:
    if log.header.status == "started":
        message = "This evaluation has not ended. Import its log when it has."
        raise InvalidInput.because("unfinished_run", message, source.name)
    if not log.samples:
        message = "This log has no samples. Run the evaluation with its samples logged."
        raise InvalidInput.because("no_results", message, source.name)
    if not any(sample.scores or sample.errored for sample in log.samples):
        message = "This log's samples are unscored. Score them with `inspect score`."
        raise InvalidInput.because("no_results", message, source.name)


def _deciding_score(samples: Sequence[_Scored], reading: Reading) -> str:
    names = list(dict.fromkeys(name for sample in samples for name, _ in sample.scores))
    chosen = reading.choices.columns.get("resolved", "")
    if chosen in names:
        return chosen
    if chosen or any(len({reward for _, reward in sample.scores}) > 1 for sample in samples):
        problems = ProblemList()
        message = (
            f"The samples have the scores {some_of(names, 10)}. Say which one decides completion "
            "(--column resolved=NAME)."
        )
        problems.add("ambiguous_reward", message)
        raise ColumnsNeeded(problems.listed(), names[:_MOST_SCORES])
    return next(iter(names), "")


def _epochs(
    source: Source, log: _Log, score: str, rewards: Rewards, reading: Reading
) -> Iterator[ReportedRun]:
    spec, by_epoch, problems = log.header.eval, defaultdict(list), ProblemList()
    day = day_of(moment(spec.created))
    for sample in log.samples:
        scores = dict(sample.scores)
        is_chosen = "resolved" in reading.choices.columns
        reward = scores.get(score, None if is_chosen else next(iter(scores.values()), None))
        task = reading.task_named(sample.task)
        if isinstance(reward, str):
            message = f'Sample "{task}" has the score "{reward}", which is no number, C, P or I.'
            problems.add("invalid_field", message, source.name)
            continue
        report = None if reward is None else rewards.report(task, source.name, reward)
        if report is None or (sample.errored and not report.full_pass):
            cause = "ended in an error" if sample.errored else "was left unscored"
            report = TaskReport.errored(task, source.name, f"The sample {cause}.")
        by_epoch[sample.epoch].append(replace(report, spent=sample.spent, day=day))
    problems.refuse_if_any()
    options = (spec.task_args, spec.solver_args, log.header.plan.config, spec.model_generate_config)
    claim = StatedTags((spec.model,), spec.solver.rpartition("/")[2])
    for given in (*options, spec.config):
        claim = with_conditions(claim, given)
    for epoch, reports in sorted(by_epoch.items()):
        yield ReportedRun(
            claim,
            reports,
            f"{source.name}, epoch {epoch}",
            origin=digest_of([spec.eval_id, spec.run_id, spec.created, epoch]),
            setup=digest_of([given.get(OTHER_OPTIONS) for given in options]),
            unfinished="" if log.header.status == "success" else "This evaluation was cut short.",
        )
