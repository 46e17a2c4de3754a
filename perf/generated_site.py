"""Fill an empty SQLite site with generated runs, then publish one more for each line of input.

Task results are stored in bulk. Scores and board rows come from the site's own code.
"""

# Django has to be set up before its models are imported.
# ruff: noqa: E402

import sys
import uuid
from dataclasses import asdict
from itertools import count
from pathlib import Path

import django
import numpy as np

django.setup()

from django.db import connection, transaction
from django.db.models import F, OuterRef, Subquery
from django.utils import timezone

from fullpass.startup.migrate import prepare_site
from fullpass_formats.benchmarks import tasks
from fullpass_formats.grades.scoring import percent
from grading.identity import GraderIdentity
from grading.options import GradingOptions
from leaderboard import publishing
from leaderboard.benchmarks import loading
from leaderboard.models import (
    Assessment,
    BenchmarkVersion,
    Entry,
    Grader,
    Provenance,
    Run,
    RunStatus,
    Score,
    TaskResult,
    User,
    Visibility,
)
from leaderboard.names import aliases
from leaderboard.results import assessments
from leaderboard.results.entries import refresh_entries

TASKS = 273
CRITERIA = 8
HARNESSES = 6
RUNS_PER_MODEL = 100
RUNS_PER_OWNER = 20
# How many runs a row averages, and how often.
REPEATS = {1: 0.35, 2: 0.15, 3: 0.25, 5: 0.2, 10: 0.045, 30: 0.005}
GIVEN = ("assessment_id", "task_id", "outcome", "full_pass", "first_verdicts", "verdicts")


class Generator:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.difficulty = self.random.normal(0, 1, (TASKS, 1))
        criteria = tuple(f"Generated criterion {number}" for number in range(CRITERIA))
        source = tasks.Benchmark(
            "Generated benchmark",
            tuple(tasks.Task(f"task-{n}", Path(), "Generated.", criteria) for n in range(TASKS)),
            description="Random verdicts, for measuring speed. None is a real result.",
            criteria_public=True,
        )
        self.version = loading.add_version("generated", source, BenchmarkVersion.Contents.APPS)
        self.task_ids = list(self.version.tasks.values_list("id", flat=True))
        self.task_set = self.version.task_sets.get()
        identity = GraderIdentity.of(GradingOptions(), judged=False)
        self.grader = Grader.objects.create(slug=Grader.CHECKS, **asdict(identity))
        # Ids that rise keep millions of inserts at the end of each index.
        self.ids = (uuid.UUID(int=number) for number in count(1))

    def fill(self, total: int) -> None:
        models = max(2, total // RUNS_PER_MODEL)
        labs = range(max(2, total // RUNS_PER_OWNER))
        owners = User.objects.bulk_create(User(username=f"generated-lab-{n}") for n in labs)
        agents = [
            (*aliases.resolve(_tags(str(model), harness)), skill + self.random.normal(0, 0.3))
            for model, skill in enumerate(self.random.normal(1.5, 0.6, models))
            for harness in range(HARNESSES)
        ]
        runs: list[tuple[Run, float]] = []
        while len(runs) < total:
            model, harness, skill = agents[self.random.integers(len(agents))]
            owner = owners[self.random.integers(len(owners))]
            tags = {"model": model, "harness_version": harness, "owner": owner}
            repeats = self.random.choice(list(REPEATS), p=list(REPEATS.values()))
            runs += [(self._run(**tags), skill) for _ in range(min(repeats, total - len(runs)))]
        self._store(runs)
        Run.objects.update(visibility=Visibility.PUBLISHED, published_at=F("created_at"))
        for run in {(run.owner_id, run.model_id): run for run, _ in runs}.values():
            refresh_entries(run, Entry.Change.PUBLISHED)

    def publish_one_more(self) -> None:
        model, harness = aliases.resolve(_tags("newcomer", 0))
        run = self._run(model=model, harness_version=harness, owner=User.objects.first())
        self._store([(run, 1.5)])
        publishing.publish(run, None)

    def _run(self, **tags: object) -> Run:
        return Run(version=self.version, status=RunStatus.GRADED, **tags)

    def _store(self, runs: list[tuple[Run, float]]) -> None:
        Run.objects.bulk_create(run for run, _ in runs)
        graded = Assessment.objects.bulk_create(
            Assessment(
                id=next(self.ids),
                run=run,
                provenance=Provenance.GRADED,
                grader=self.grader,
                is_live=True,
                finished_at=timezone.now(),
            )
            for run, _ in runs
        )
        own = Assessment.objects.filter(run=OuterRef("id")).values("id")
        Run.objects.filter(assessment=None).update(assessment=Subquery(own))
        Score.objects.bulk_create(
            self._grade(assessment, skill)
            for assessment, (_, skill) in zip(graded, runs, strict=True)
        )

    def _grade(self, assessment: Assessment, skill: float) -> Score:
        margins = skill - self.difficulty + self.random.logistic(0, 1, (TASKS, CRITERIA))
        letters = np.frombuffer(b"FHP", "S1")[np.digitize(margins, [-0.5, 0])].tobytes().decode()
        by_task = [letters[at : at + CRITERIA] for at in range(0, len(letters), CRITERIA)]
        results = [("graded", verdicts == "P" * CRITERIA, verdicts) for verdicts in by_task]
        key = assessment.id.hex
        connection.connection.executemany(
            INSERT_RESULT,
            [(key, task, *row, row[2]) for task, row in zip(self.task_ids, results, strict=True)],
        )
        by_metric = zip(*assessments.shares_from([(*row, None) for row in results]), strict=True)
        figures = dict(zip(assessments.Shares._fields, map(percent, by_metric), strict=True))
        return Score(assessment=assessment, task_set=self.task_set, **figures)


def _tags(model: str, harness: int) -> aliases.Tags:
    return aliases.Tags(f"Generated model {model}", f"Generated harness {harness}", "1.0")


def _insert_result() -> str:
    values = dict.fromkeys(GIVEN, "?")
    for field in TaskResult._meta.concrete_fields:
        if not field.primary_key and not field.null:
            default = field.get_db_prep_save(field.get_default(), connection)
            values.setdefault(field.attname, repr(default))
    columns, slots = ", ".join(values), ", ".join(values.values())
    return f"INSERT INTO {TaskResult._meta.db_table} ({columns}) VALUES ({slots})"


INSERT_RESULT = _insert_result()


def main(runs: int) -> None:
    prepare_site()
    if BenchmarkVersion.objects.exists():
        sys.exit("This site is not empty, and generated runs must never join real ones.")
    connection.cursor().execute("PRAGMA cache_size = -500000")
    with transaction.atomic():
        generator = Generator()
        generator.fill(runs)
    connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
    stored = (Run.objects.count(), TaskResult.objects.count(), Entry.objects.count())
    print("{:,} generated runs, {:,} task results, {:,} rows".format(*stored), flush=True)
    for _ in sys.stdin:
        with transaction.atomic():
            generator.publish_one_more()
        print("published", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
