"""How far a grader can be trusted. It holds totals only, so it shows no hidden criterion.

The totals are kept as assessments finish, so showing a card scans no results. A total's key is a
measure's name, and for a pair of verdicts also their two letters, as in "repeat PF".
"""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise, product
from operator import itemgetter

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from fullpass_formats.grades.agreement import kappa_of_counts
from fullpass_formats.grades.verdicts import Outcome, Verdict, decode, encode
from leaderboard import access
from leaderboard.locks import lock_grader
from leaderboard.models import Assessment, Grader, Review, TaskResult, Visibility

_COLUMNS = (
    *("assessment__run", "task", "assessment__is_draft", "outcome", "replies"),
    *("unreadable_replies", "first_verdicts", "verdicts", "sources", "second_opinions"),
)


def own_source(grader: Grader) -> str:
    """A judge gets no credit for the steadiness of the checks that ran beside it."""
    return "C" if grader.mode == Grader.CHECKS else "M"


def counted(grader: Grader) -> QuerySet[Assessment]:
    """A correction's assessment only copies what its original has already counted."""
    return grader.assessments.filter(corrects=None, finished_at__isnull=False)


def totals(grader: Grader) -> Counter[str]:
    """A grader from before these totals were kept has all its results counted, once."""
    if grader.counts is not None:
        return Counter(grader.counts)
    with transaction.atomic():
        locked = lock_grader(grader.id)
        if locked.counts is None:
            _store(locked, _count(locked, counted(locked)))
        return Counter(locked.counts)


def count_uncounted() -> None:
    """After an upgrade, so that no visitor's request has to wait for the first count."""
    for grader in Grader.objects.filter(counts__isnull=True):
        totals(grader)


def add_finished(assessment: Assessment) -> None:
    """Call in the transaction that finishes it, before the benchmark's revision is bumped."""
    if assessment.grader_id is None or assessment.corrects_id:
        return
    grader = lock_grader(assessment.grader_id)
    if grader.counts is None:
        _store(grader, _count(grader, counted(grader)))
        return
    # Agreement between repeats depends on the run's other gradings.
    of_run = counted(grader).filter(run_id=assessment.run_id)
    counts = Counter(grader.counts) + _count(grader, of_run)
    _store(grader, counts - _count(grader, of_run.exclude(id=assessment.id)))


def add_applied_draft(assessment: Assessment) -> None:
    """Its verdicts were counted when it finished. From now on they can be reviewed too."""
    grader = lock_grader(assessment.grader_id) if assessment.grader_id else None
    if grader and grader.counts is not None:
        reviewable = _count(grader, counted(grader).filter(id=assessment.id))["reviewable"]
        _store(grader, Counter(grader.counts) + Counter(reviewable=reviewable))


def _store(grader: Grader, counts: Counter[str]) -> None:
    grader.counts = dict(counts)
    grader.save(update_fields=["counts"])


def _count(grader: Grader, assessments: QuerySet[Assessment]) -> Counter[str]:
    results = TaskResult.objects.filter(assessment__in=assessments)
    ordered = results.order_by("assessment__run_id", "task_id", "assessment__created_at")
    source = own_source(grader)
    counts: Counter[str] = Counter()
    for _, gradings in groupby(ordered.values_list(*_COLUMNS).iterator(), itemgetter(0, 1)):
        finals = []
        for _, _, is_draft, outcome, replies, unreadable, first, final, by, opinions in gradings:
            counts["replies"] += replies
            counts["unreadable"] += unreadable
            if outcome != Outcome.GRADED:
                continue
            own = {at: final[at] for at, letter in enumerate(by) if letter == source}
            finals.append((own, len(final)))
            counts["reviewable"] += 0 if is_draft else len(own)
            counts.update(f"refuted {first[at]}{final[at]}" for at in own)
            counts.update(
                f"check {opinion}{final[at]}"
                for at, opinion in enumerate(opinions)
                if opinion != "-" and by[at] == "C"
            )
        for (earlier, count), (later, later_count) in pairwise(finals):
            # A verifier script may report other tests the second time, which cannot be paired.
            if count == later_count:
                counts.update(f"repeat {earlier[at]}{later[at]}" for at in earlier.keys() & later)
    return counts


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
    counts = totals(grader)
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
    is_its = counted(grader).filter(id=OuterRef("result__assessment"))
    sample = Review.objects.filter(Exists(is_its), dispute=None, answer__in=list(Verdict))
    answers = sample.values_list(
        "result", "number", "answer", "result__verdicts", "result__sources"
    )
    source = own_source(grader)
    # Keyed, because two maintainers who ask at the same moment may be given the same verdict.
    by_verdict = {
        (result, number): (decode(verdicts)[number - 1], Verdict(answer))
        for result, number, answer, verdicts, sources in answers
        if sources[number - 1] == source
    }
    return Pairs(by_verdict.values())
