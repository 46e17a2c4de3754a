"""How far a grader can be trusted, counted from task results' columns. Aggregates only."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple, cast

from django.core.cache import cache
from django.db.models import Count, Max, QuerySet, Sum

from fullpass_formats.grades.agreement import cohen_kappa
from fullpass_formats.grades.verdicts import Outcome, Verdict, decode
from leaderboard import access
from leaderboard.caching.revisions import CACHE_SECONDS
from leaderboard.models import Assessment, Grader, Review, TaskResult, Visibility

Pairs = Counter[tuple[Verdict, Verdict]]


@dataclass(frozen=True)
class Share:
    count: int
    total: int

    @property
    def percent(self) -> float | None:
        return 100 * self.count / self.total if self.total else None


@dataclass(frozen=True)
class Agreement(Share):
    kappa: float | None

    @classmethod
    def of(cls, pairs: Pairs) -> "Agreement":
        same = sum(count for (one, other), count in pairs.items() if one == other)
        return cls(same, pairs.total(), cohen_kappa(list(pairs.elements())))


@dataclass(frozen=True)
class Measures:
    overturned: Share
    unreadable: Share
    repeats: Agreement
    checks: Agreement
    reviewers: Agreement
    reviewed: Share


@dataclass(frozen=True)
class ReportCard:
    grader: Grader
    measures: Measures


class _Row(NamedTuple):
    run_and_task: tuple[object, int]
    is_draft: bool
    # By criterion number, for the verdicts that are the grader's own: first, and after refutation.
    own: dict[int, tuple[Verdict, Verdict]]
    against_checks: list[tuple[Verdict, Verdict]]


def visible_graders(viewer: access.Viewer) -> QuerySet[Grader]:
    graders = Grader.objects.order_by("id")
    if access.is_maintainer(viewer):
        return graders
    public = Assessment.objects.filter(
        run__visibility=Visibility.PUBLISHED, is_draft=False, finished_at__isnull=False
    )
    return graders.filter(id__in=public.values("grader"))


def report_card(grader: Grader) -> ReportCard:
    # A correction's assessment only copies what its original has already counted.
    assessments = grader.assessments.filter(corrects=None, finished_at__isnull=False)
    sample = Review.objects.filter(
        result__assessment__in=assessments, dispute=None, answer__in=list(Verdict)
    )
    # Neither changes once finished, so these figures move whenever the card would.
    latest = assessments.aggregate(at=Max("finished_at"), count=Count("id"))
    stamp = latest["at"].timestamp() if latest["at"] else 0
    drafts = assessments.filter(is_draft=True).count()
    key = f"report-card:{grader.id}:{stamp}:{latest['count']}:{drafts}:{sample.count()}"
    measures = cache.get_or_set(key, lambda: _measure(grader, assessments, sample), CACHE_SECONDS)
    return ReportCard(grader, cast(Measures, measures))


def _measure(
    grader: Grader, assessments: QuerySet[Assessment], sample: QuerySet[Review]
) -> Measures:
    # A judge gets no credit for the steadiness of the checks that ran beside it.
    source = "C" if grader.mode == Grader.CHECKS else "M"
    results = TaskResult.objects.filter(assessment__in=assessments)
    graded = (
        results.filter(outcome=Outcome.GRADED)
        .select_related("assessment")
        .order_by("assessment__run_id", "task_id", "assessment__created_at")
    )
    refutations, repeats, checks = Pairs(), Pairs(), Pairs()
    reviewable = 0
    rows = (_row(result, source) for result in graded.iterator())
    for _, group in groupby(rows, key=lambda row: row.run_and_task):
        gradings = list(group)
        for row in gradings:
            refutations.update(row.own.values())
            checks.update(row.against_checks)
            reviewable += 0 if row.is_draft else len(row.own)
        for earlier, later in pairwise(gradings):
            shared = earlier.own.keys() & later.own.keys()
            repeats.update((earlier.own[number][1], later.own[number][1]) for number in shared)

    credit = Pairs({pair: n for pair, n in refutations.items() if pair[0] != Verdict.FAIL})
    overturned = sum(n for (first, final), n in credit.items() if first != final)
    replies = results.aggregate(
        count=Sum("unreadable_replies", default=0), total=Sum("replies", default=0)
    )
    reviews = _against_reviewers(sample, source)
    return Measures(
        overturned=Share(overturned, credit.total()),
        unreadable=Share(**replies),
        repeats=Agreement.of(repeats),
        checks=Agreement.of(checks),
        reviewers=Agreement.of(reviews),
        reviewed=Share(reviews.total(), reviewable),
    )


def _row(result: TaskResult, source: str) -> _Row:
    first, final = decode(result.first_verdicts), decode(result.verdicts)
    return _Row(
        run_and_task=(result.assessment.run_id, result.task_id),
        is_draft=result.assessment.is_draft,
        own={i + 1: (first[i], final[i]) for i, by in enumerate(result.sources) if by == source},
        against_checks=[
            (decode(opinion)[0], final[i])
            for i, opinion in enumerate(result.second_opinions)
            if opinion != "-" and result.sources[i] == "C"
        ],
    )


def _against_reviewers(sample: QuerySet[Review], source: str) -> Pairs:
    answers = sample.values_list(
        "result", "number", "answer", "result__verdicts", "result__sources"
    )
    # Keyed, because two maintainers dealt at the same moment may have drawn the same verdict.
    by_verdict = {
        (result, number): (decode(verdicts)[number - 1], Verdict(answer))
        for result, number, answer, verdicts, sources in answers
        if sources[number - 1] == source
    }
    return Pairs(by_verdict.values())
