"""How far a grader can be trusted. It holds totals only, so it shows no hidden criterion."""

from collections import Counter
from dataclasses import dataclass
from itertools import product

from django.db.models import Exists, OuterRef, QuerySet

from fullpass_formats.grades.agreement import kappa_of_counts
from fullpass_formats.grades.verdicts import Verdict, decode, encode
from leaderboard import access
from leaderboard.models import Assessment, Grader, Review, Visibility
from leaderboard.reviews import grader_counts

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
        return cls(same, pairs.total(), kappa_of_counts(pairs))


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


def visible_graders(viewer: access.Viewer) -> QuerySet[Grader]:
    graders = Grader.objects.order_by("id")
    if access.is_maintainer(viewer):
        return graders
    public = Assessment.objects.filter(
        run__visibility=Visibility.PUBLISHED, is_draft=False, finished_at__isnull=False
    )
    return graders.filter(Exists(public.filter(grader=OuterRef("id"))))


def report_card(grader: Grader) -> ReportCard:
    counts = grader_counts.totals(grader)
    credit = {pair: n for pair, n in _pairs(counts, "refuted").items() if pair[0] != Verdict.FAIL}
    overturned = sum(n for (first, final), n in credit.items() if first != final)
    reviews = _against_reviewers(grader)
    measures = Measures(
        overturned=Share(overturned, sum(credit.values())),
        unreadable=Share(counts["unreadable"], counts["replies"]),
        repeats=Agreement.of(_pairs(counts, "repeat")),
        checks=Agreement.of(_pairs(counts, "check")),
        reviewers=Agreement.of(reviews),
        reviewed=Share(reviews.total(), counts["reviewable"]),
    )
    return ReportCard(grader, measures)


def _pairs(counts: Counter[str], measure: str) -> Pairs:
    return Pairs(
        {
            (one, other): count
            for one, other in product(Verdict, repeat=2)
            if (count := counts[f"{measure} {encode([one, other])}"])
        }
    )


def _against_reviewers(grader: Grader) -> Pairs:
    # As a subquery, so that the database starts from the few reviews and not from every result.
    is_its = grader_counts.counted(grader).filter(id=OuterRef("result__assessment"))
    sample = Review.objects.filter(Exists(is_its), dispute=None, answer__in=list(Verdict))
    answers = sample.values_list(
        "result", "number", "answer", "result__verdicts", "result__sources"
    )
    source = grader_counts.own_source(grader)
    # Keyed, because two maintainers who ask at the same moment may be given the same verdict.
    by_verdict = {
        (result, number): (decode(verdicts)[number - 1], Verdict(answer))
        for result, number, answer, verdicts, sources in answers
        if sources[number - 1] == source
    }
    return Pairs(by_verdict.values())
