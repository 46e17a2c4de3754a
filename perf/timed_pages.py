"""Time a site's pages in its own process: a line of input names one, and a line of output times it.

This runs under today's code and under an earlier release's, so it uses only what both have.
Rows are stored directly, with ten task results for each run: no page timed here reads those.
"""

# Django has to be set up before its models are imported.
# ruff: noqa: E402

import sys
import time
import uuid
from collections.abc import Callable
from importlib import import_module
from typing import Any

import django
import numpy as np

django.setup()

from django.conf import settings
from django.core.cache import cache
from django.core.management import call_command
from django.db import transaction
from django.test import Client
from django.utils import timezone

from leaderboard import models

try:
    from leaderboard.caching import revisions
except ModuleNotFoundError:
    # Where 0.1.0 has it.
    revisions = import_module("leaderboard.revisions")

TASKS, CRITERIA, HARNESSES, STORED_RESULTS = 273, 8, 6, 10
# How many runs a row averages, and how often. That makes two runs for each row.
REPEATS = {1: 0.6, 2: 0.1, 3: 0.15, 5: 0.15}


class RowGenerator:
    def __init__(self, rows: int) -> None:
        self.random = np.random.default_rng(0)
        self.difficulty = self.random.normal(0, 1, (TASKS, 1))
        self.benchmark = models.Benchmark.objects.create(slug="generated", name="Generated")
        self.grader = models.Grader.objects.create(slug="checks", mode="checks")
        self.version = self.benchmark.versions.create(
            label="1", contents="apps", current_grader=self.grader
        )
        self.benchmark.current_version = self.version
        self.benchmark.save()
        self.task_set = self.version.task_sets.create(key="all", name="All tasks", size=TASKS)
        self.tasks = [self.version.tasks.create(key=f"task-{n}") for n in range(TASKS)]
        self.owners = [models.User.objects.create(username=f"lab-{n}") for n in range(rows // 10)]
        self.models = [
            (models.LanguageModel.objects.create(slug=f"model-{n}", name=f"Model {n}"), skill)
            for n, skill in enumerate(self.random.normal(1.5, 0.6, min(100, rows * 3 // 4)))
        ]
        harnesses = (
            models.Harness.objects.create(slug=f"harness-{n}", name=f"Harness {n}")
            for n in range(HARNESSES)
        )
        self.harnesses = [harness.versions.create(label="1.0") for harness in harnesses]

    def publish(self, rows: int) -> None:
        entries = [self._entry() for _ in range(rows)]
        now = timezone.now()
        counted = [
            (entry, models.Assessment(run=self._run(entry), **self._source(), finished_at=now))
            for entry in entries
            for _ in range(entry.runs)
        ]
        models.Run.objects.bulk_create(assessment.run for _, assessment in counted)
        models.Assessment.objects.bulk_create(assessment for _, assessment in counted)
        models.Entry.objects.bulk_create(entries)
        link = models.Entry.assessments.through
        link.objects.bulk_create(link(entry=e, assessment=a) for e, a in counted)
        verdicts = {"first_verdicts": "PP", "verdicts": "PF", "sources": "CC"}
        models.TaskResult.objects.bulk_create(
            models.TaskResult(assessment=a, task=t, outcome="graded", full_pass=False, **verdicts)
            for _, a in counted
            for t in self.tasks[:STORED_RESULTS]
        )
        revisions.bump(self.benchmark.id)

    def replace_a_row(self) -> None:
        """Publish one and retire one, so that the board keeps its size."""
        current = models.Entry.objects.filter(retired_at=None)
        current.filter(id=current.earliest("created_at").id).update(retired_at=timezone.now())
        self.publish(1)

    def _source(self) -> dict[str, Any]:
        return {"provenance": "graded", "grader": self.grader}

    def _run(self, entry: models.Entry) -> models.Run:
        names = {name: getattr(entry, name) for name in ("model", "harness_version", "owner")}
        return models.Run(version=self.version, status="graded", visibility="published", **names)

    def _entry(self) -> models.Entry:
        model, skill = self.models[self.random.integers(len(self.models))]
        runs = int(self.random.choice(list(REPEATS), p=list(REPEATS.values())))
        luck = self.random.logistic(self.random.normal(0, 0.3), 1, (runs, TASKS, CRITERIA))
        met = skill - self.difficulty + luck > 0
        finished, covered = met.all(axis=2).mean(axis=0), met.mean(axis=(0, 2))
        completion, coverage = 100 * finished.mean(), 100 * covered.mean()
        attempts = runs * TASKS
        spent = {"cost_per_task": self.random.uniform(0.1, 3)}
        return models.Entry(
            row_id=uuid.uuid4(),
            task_set=self.task_set,
            owner=self.owners[self.random.integers(len(self.owners))],
            model=model,
            harness_version=self.harnesses[self.random.integers(HARNESSES)],
            runs=runs,
            full_pass=completion,
            strict=coverage,
            graded=coverage + 1,
            tasks_passed=finished.sum(),
            full_pass_interval=[0.8 * completion, completion + 4],
            strict_interval=[coverage - 2, coverage + 2],
            task_shares={"full_pass": finished.tolist(), "strict": covered.tolist()},
            effort=spent | {"attempts": attempts, "known_for": dict.fromkeys(spent, attempts)},
            **self._source(),
        )


def seconds(client: Client, path: str) -> float:
    """The processor time of one request."""
    began = time.process_time()
    reply = client.get(path)
    if reply.status_code != 200:
        sys.exit(f"{path} answered {reply.status_code}.")
    return time.process_time() - began


def forget_everything() -> None:
    cache.clear()


def main(rows: int) -> None:
    settings.STORAGES["staticfiles"] = {
        "BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"
    }
    settings.STATIC_ROOT.mkdir(parents=True, exist_ok=True)
    call_command("migrate", verbosity=0)
    with transaction.atomic():
        generator = RowGenerator(rows)
        generator.publish(rows)
    visitor, member = (Client(headers={"Host": "localhost"}) for _ in range(2))
    member.force_login(generator.owners[0])
    cases: dict[str, tuple[Client, Callable[[], object]]] = {
        "after a publish": (visitor, generator.replace_a_row),
        "signed in": (member, lambda: None),
        "with every cache empty": (visitor, forget_everything),
    }
    print(models.Run.objects.count(), flush=True)
    for line in sys.stdin:
        path, case = line.strip().split(" ", 1)
        client, before = cases[case]
        before()
        print(seconds(client, path), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
