"""Tie an assessment to one grader, and hold it to its token budget."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.db.models import Sum

from fullpass_formats.grades.usage import Usage
from grading.faults import BudgetSpent, GraderChanged, JudgeNotConfigured
from grading.judging.options import JudgeOptions
from grading.judging.prompts import prompt_digest
from leaderboard.models import Assessment, BenchmarkVersion, Criterion, Grader
from leaderboard.names.aliases import name_key
from leaderboard.publishing import lock
from submissions.models import Job

TOKEN_KINDS = tuple(asdict(Usage()))


def grader_for(version: BenchmarkVersion, judging: JudgeOptions | None) -> Grader:
    """What would grade this version here. If every criterion has a check, that is no model."""
    if not Criterion.objects.filter(task__version=version, has_check=False).exists():
        return Grader.objects.get_or_create(slug=Grader.CHECKS, mode=Grader.CHECKS)[0]
    if judging is None:
        raise JudgeNotConfigured(
            "Some of this benchmark's criteria have no check and wait for a model judge. None is "
            "configured: the operator has to set FULLPASS_JUDGE_MODEL."
        )
    identity = {
        "judge_model": str(judging.judge)[:200],
        "refuter_model": str(judging.refuter)[:200],
        "mode": judging.mode,
        "prompt_digest": prompt_digest(judging.mode),
    }
    # A judge that is shown no images is another grader, though its name is the same.
    sight = [judging.judge.sees_images, judging.refuter.sees_images]
    digest = hashlib.sha256(json.dumps([identity, sight]).encode()).hexdigest()
    name = name_key(judging.judge.name).encode("ascii", "ignore").decode()[:60] or "judge"
    return Grader.objects.get_or_create(slug=f"{name}-{digest[:8]}", defaults=identity)[0]


@transaction.atomic
def bind_grader(job: Job, assessment: Assessment, judging: JudgeOptions | None) -> None:
    """The first worker's judge grades the whole assessment.

    Until it has given a verdict another may take its place, as when its name was mistyped.
    """
    grader = grader_for(job.run.version, judging)
    lock(job.run)
    assessment.refresh_from_db(fields=["grader"])
    if assessment.grader == grader:
        return
    judged = assessment.results.filter(sources__contains="M").exists()
    busy = assessment.jobs.filter(state=Job.State.RUNNING).exclude(id=job.id).exists()
    if assessment.grader and (judged or busy):
        raise GraderChanged(
            f"Grading began with another grader ({assessment.grader}), and one run is never graded "
            "by two. It resumes if that one is restored. Or cancel the run and submit it again."
        )
    assessment.grader = grader
    assessment.save(update_fields=["grader"])
    # One judge's unreadable replies must not go on another's report card.
    for counted in (assessment.jobs, assessment.results):
        counted.filter(replies__gt=0).update(replies=0, unreadable_replies=0)
    job.replies = job.unreadable_replies = 0


def tokens_by_stage(assessment: Assessment) -> dict[str, Usage]:
    # A correction copies its results, but spends nothing.
    while assessment.corrects:
        assessment = assessment.corrects
    sums: list[Any] = [Sum(kind) for kind in TOKEN_KINDS]
    rows = assessment.token_uses.values_list("stage").annotate(*sums).order_by("stage")
    return {row[0]: Usage(*row[1:]) for row in rows}


def check_budget(assessment: Assessment, judging: JudgeOptions | None) -> None:
    if judging is None:
        return
    if sum(usage.total for usage in tokens_by_stage(assessment).values()) >= judging.budget_tokens:
        raise BudgetSpent(
            f"Judging this run has used its budget of {judging.budget_tokens:,} tokens. It resumes "
            "where it stopped if the operator raises FULLPASS_JUDGE_BUDGET_TOKENS."
        )
