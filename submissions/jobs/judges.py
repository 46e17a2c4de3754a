"""Tie an assessment to one grader and its token budget, and transcribe each recording only once."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.db.models import F, Q, Sum

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import Usage
from fullpass_formats.grades.verdicts import Outcome
from grading.faults import BudgetSpent, GraderChanged, JudgeNotConfigured
from grading.identity import TIME_LIMITS, GraderIdentity
from grading.judging.attachments.ffmpeg import Undecodable
from grading.judging.attachments.recordings import (
    Recording,
    lacking_transcripts,
    transcribe_once,
    transcript_path,
)
from grading.llm.endpoint import Endpoint
from grading.options import GradingOptions
from grading.settings.judge import JudgeOptions
from leaderboard.connections import release_connection
from leaderboard.locks import lock
from leaderboard.models import Assessment, BenchmarkVersion, Criterion, Grader
from leaderboard.names.aliases import name_key
from submissions.jobs.leases import await_database
from submissions.models import Job, Transcription

TOKEN_KINDS = tuple(asdict(Usage()))


def grader_for(version: BenchmarkVersion, options: GradingOptions) -> Grader:
    """The grader that this worker would use. It has no model if every criterion has a check."""
    judged = Criterion.objects.filter(task__version=version, has_check=False).exists()
    if judged and options.judging is None:
        raise JudgeNotConfigured(
            "Some of this benchmark's criteria have no check and wait for a model judge. None is "
            "configured: the operator has to set FULLPASS_JUDGE_MODEL."
        )
    identity = GraderIdentity.of(options, judged=judged)
    stored = {grader.slug: grader for grader in Grader.objects.defer("counts")}
    if known := next((each for each in stored.values() if each.identity == identity), None):
        return known
    slug = _slug(identity, taken=stored)
    return Grader.objects.get_or_create(slug=slug, defaults=asdict(identity))[0]


def _slug(identity: GraderIdentity, taken: Container[str]) -> str:
    """Links hold it, so it is given once and never worked out again."""
    if identity.mode == Grader.CHECKS:
        is_plain = not identity.changed_settings and Grader.CHECKS not in taken
        return Grader.CHECKS if is_plain else f"{Grader.CHECKS}-{identity.digest[:8]}"
    model = identity.judge_model.partition(":")[2]
    name = name_key(model).encode("ascii", "ignore").decode()[:60] or "judge"
    return f"{name}-{identity.digest[:8]}"


@transaction.atomic
def bind_grader(job: Job, assessment: Assessment, options: GradingOptions) -> None:
    """The first worker's grader grades the whole assessment.

    Until it has given a verdict another may take its place, as when its name was mistyped.
    """
    lock(assessment.run)
    assessment.refresh_from_db(from_queryset=Assessment.objects.select_related("grader", "run"))
    # A version is frozen, so its grader tells whether it is judged, and no criterion need be read.
    bound = assessment.grader.identity if assessment.grader else None
    if bound and bound == GraderIdentity.of(options, judged=bound.mode != Grader.CHECKS):
        return
    grader = grader_for(assessment.run.version, options)
    if assessment.grader == grader:
        return
    busy = assessment.jobs.filter(state=Job.State.RUNNING).exclude(id=job.id).exists()
    if assessment.grader and (busy or _has_own_verdicts(assessment, assessment.grader, grader)):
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


def _has_own_verdicts(assessment: Assessment, old: Grader, new: Grader) -> bool:
    """Whether the old grader gave a result that the new one might not have given."""
    own = Q(sources__contains="M")
    # An agent's graded turns are in its job's checkpoint until its task ends.
    kept = assessment.jobs.filter(queue__startswith=Job.AGENTS).exclude(checkpoint="")
    if kept.filter(replies__gt=F("unreadable_replies")).exists():
        return True
    if any(old.settings.get(limit) != new.settings.get(limit) for limit in TIME_LIMITS):
        own = ~Q(outcome__in=[Outcome.MISSING, Outcome.OVER_CAP, Outcome.LEFT_OUT])
    return assessment.results.filter(own).exists() or assessment.later_results.filter(own).exists()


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


def add_transcripts(task: Task, judging: JudgeOptions | None) -> None:
    """Write them into a worker's copy of the task's folder, as if the benchmark had had them."""
    if not judging or not judging.transcriber or len(task.checked) == len(task.criteria):
        return
    for recording in lacking_transcripts(task):
        # The grade lists a damaged recording among what the judge could not be shown.
        with suppress(Undecodable):
            text = _transcript(recording, judging.transcriber, judging.transcript_cache)
            (file := transcript_path(task, recording.name)).parent.mkdir(
                parents=True, exist_ok=True
            )
            file.write_text(text, encoding="utf-8")


def _transcript(recording: Recording, transcriber: Endpoint, cache: str) -> str:
    key = {"recording": recording.digest, "transcriber": transcriber.name[:200]}
    if kept := Transcription.objects.filter(**key).first():
        return kept.text
    release_connection()
    text = transcribe_once(recording, transcriber, cache)
    await_database()
    # If two machines made one at the same time, both use the first that was stored.
    return Transcription.objects.get_or_create(**key, defaults={"text": text})[0].text
