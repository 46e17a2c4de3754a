"""Prometheus metrics. They come from the database, so any web server reports for all workers."""

import hmac
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.db.models import Count, Min, Q
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily
from prometheus_client.registry import Collector

from fullpass_formats.grades.verdicts import Outcome
from leaderboard.accounts.tokens import use_token
from submissions.jobs.counters import Name
from submissions.models import Chore, Counter, Job

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@never_cache
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not _may_read(token.strip()):
        message = "Send a maintainer's token, or FULLPASS_METRICS_TOKEN, as a bearer token.\n"
        return HttpResponse(message, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    registry.register(_Site())
    return HttpResponse(generate_latest(registry), CONTENT_TYPE)


def _may_read(token: str) -> bool:
    if token and hmac.compare_digest(token.encode(), settings.METRICS_TOKEN.encode()):
        return True
    found = use_token(token)
    return found is not None and found.user.is_maintainer


class _Site(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _queues()
        yield from _totals()
        ran = GaugeMetricFamily(
            "fullpass_chore_last_run_timestamp_seconds", "When it last ended well", labels=["chore"]
        )
        for chore in Chore.objects.all():
            ran.add_metric([chore.name], chore.ran_at.timestamp())
        yield ran


def _queues() -> Iterator[Metric]:
    gauges = {
        name: GaugeMetricFamily(f"fullpass_{name}", meaning, labels=["queue"])
        for name, meaning in {
            "queue_depth": "Jobs that are due, and wait for a worker",
            "queue_oldest_age_seconds": "How long the first of them has been due",
            "jobs_running": "Jobs that a worker holds",
            "jobs_stalled": "Jobs that a fault of ours holds back",
        }.items()
    }
    due = Q(state=Job.State.WAITING, due_at__lte=Now())
    unfinished = Job.objects.filter(state__in=Job.UNFINISHED).order_by("queue")
    in_use = unfinished.values("queue").annotate(
        queue_depth=Count("id", filter=due),
        jobs_running=Count("id", filter=Q(state=Job.State.RUNNING)),
        jobs_stalled=Count("id", filter=Q(stalled=True)),
        oldest=Min("due_at", filter=due),
    )
    by_queue: dict[str, dict[str, Any]] = {queue: defaultdict(int) for queue in Job.Queue.values}
    by_queue |= {figures["queue"]: dict(figures) for figures in in_use}
    for queue, figures in by_queue.items():
        age = (timezone.now() - figures["oldest"]).total_seconds() if figures["oldest"] else 0
        figures["queue_oldest_age_seconds"] = max(0, age)
        for name, gauge in gauges.items():
            gauge.add_metric([queue], figures[name])
    yield from gauges.values()


def _totals() -> Iterator[Metric]:
    totals: dict[str, dict[str, float]] = defaultdict(dict)
    for counter in Counter.objects.order_by("label"):
        totals[counter.name][counter.label] = counter.value

    outcomes = totals[Name.OUTCOMES]
    yield CounterMetricFamily("fullpass_tasks", "Tasks that got a result", sum(outcomes.values()))
    faults = CounterMetricFamily("fullpass_faults", "Faults, by owner", labels=["owner", "code"])
    for code, count in totals[Name.OUR_FAULTS].items():
        faults.add_metric(["platform", code], count)
    for outcome in Outcome:
        if outcome not in (Outcome.GRADED, Outcome.LEFT_OUT):
            faults.add_metric(["submission", outcome.value], outcomes.get(outcome, 0))
    yield faults

    stages = SummaryMetricFamily("fullpass_stage_seconds", "Time in a stage", labels=["stage"])
    for stage, count in totals[Name.STAGES].items():
        stages.add_metric([stage], int(count), totals[Name.STAGE_SECONDS].get(stage, 0))
    yield stages

    tokens = CounterMetricFamily("fullpass_judge_tokens", "Tokens used", labels=["stage", "kind"])
    for label, count in totals[Name.JUDGE_TOKENS].items():
        tokens.add_metric(label.split("/"), count)
    yield tokens
