"""Fill an empty site that has something at every route with many generated runs.

Task results are stored in bulk. Scores and board rows come from the site's own code.
"""

import random
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

from django.db import connection, transaction
from django.utils import timezone

from fullpass.accounts import teams
from fullpass.startup.migrate import prepare_site
from leaderboard import events
from leaderboard.models import (
    Entry,
    Provenance,
    Run,
    RunStatus,
    Score,
    Solution,
    Task,
    TaskResult,
    User,
    Visibility,
)
from leaderboard.names import aliases
from leaderboard.results import assessments, entries
from submissions.models import Job, Launch
from tests import every_route, factories

# Runs with equal skill have equal results, so their scores are worked out once.
SKILLS = range(20, 80, 4)
REPEATS = (1, 1, 2, 3, 5)
VISIBILITIES = (*[Visibility.PUBLISHED] * 8, Visibility.PRIVATE, Visibility.IN_REVIEW)


def generate(folder: Path, runs: int, tasks: int) -> SimpleNamespace:
    """Returns what `every_route.parameters` takes."""
    prepare_site()
    with transaction.atomic():
        version = factories.benchmark(folder / "demo")
        owner, maintainer = factories.user("lab"), factories.user("keeper", maintainer=True)
        site: SimpleNamespace = every_route.seed(version, owner, maintainer)
        every_route.enlarge(version, tasks)
        if connection.vendor == "postgresql":
            # This skips the checks of foreign keys, which would take most of the time.
            connection.cursor().execute("SET LOCAL session_replication_role = replica")
        _Generator(site).fill(runs)
        site.entries = list(Entry.objects.filter(task_set__key="all").order_by("created_at")[:2])
    if connection.vendor == "postgresql":
        # As autovacuum would have by now. Nothing does so for SQLite.
        connection.cursor().execute("VACUUM ANALYZE")
    return site


class _Generator:
    def __init__(self, site: SimpleNamespace) -> None:
        self.site, self.chance = site, random.Random(0)
        self.graded = site.published.assessment.results.get(task__key="b")
        self.scores: dict[int, list[Score]] = {}

    def fill(self, total: int) -> None:
        """People, models, harness versions and a team's members all grow with the runs."""
        site, choose = self.site, self.chance.choice
        labs = User.objects.bulk_create(User(username=f"lab-{n}") for n in range(total // 10 + 1))
        for lab in labs[::5]:
            teams.add(site.team, lab)
        # The team's row counts its owner's runs, so that withdrawing one recounts at every size.
        alike = {"model": site.published.model, "harness_version": site.published.harness_version}
        self._add(Run(owner=site.team, **alike), made := 1)
        while made < total:
            owner = choose([site.owner, site.team, *self.chance.choices(labs, k=3)])
            name = choose(["A", *self.chance.choices(range(len(labs)), k=4)])
            label = f"1.{choose(range(len(labs) // 3 + 1))}"
            tags = aliases.Tags(f"Model {name}", f"Harness {choose('HIJK')}", label)
            model, harness = aliases.resolve(tags)
            for _ in range(min(choose(REPEATS), total - made)):
                made += 1
                self._add(Run(owner=owner, model=model, harness_version=harness), made)
        entries.refresh_rows(list(site.version.runs.all()), Entry.Change.PUBLISHED)

    def _add(self, run: Run, number: int) -> None:
        now, grader = timezone.now(), self.site.published.assessment.grader
        run.version, run.status, run.published_at = self.site.version, RunStatus.GRADED, now
        run.visibility = VISIBILITIES[number % len(VISIBILITIES)]
        run.save(force_insert=True)
        run.assessment = assessment = run.assessments.create(
            provenance=Provenance.GRADED, grader=grader, is_live=True, finished_at=now
        )
        run.save(update_fields=["assessment"])
        events.record(events.Tag.RUN_PUBLISHED, run, run.owner)
        if number % 20 == 0:
            run.disputes.create(task=self.graded.task, grader=grader, reason="Generated.")

        if run.owner == self.site.owner and run.visibility != Visibility.PUBLISHED:
            self._launch(run, number)

        skill = self.chance.choice(SKILLS)
        passes = f"(id * 37) %% 50 + (id * {skill + 1}) %% 47 < {skill}"
        letters = f"CASE WHEN {passes} THEN 'PP' WHEN id %% 3 = 0 THEN 'PH' ELSE 'PF' END"
        self.graded.assessment = assessment
        _for_each_task(self.graded, full_pass=passes, verdicts=letters, first_verdicts=letters)
        effort = {"source": "declared", "turns": skill, "cost_usd": skill / 50, "seconds": 90}
        _for_each_task(Solution(run=run, effort=effort, tree=self.graded.task.tree))
        done = {
            "queue": Job.Queue.GRADING,
            "state": Job.State.DONE,
            "due_at": now,
            "release": "0.3",
        }
        _for_each_task(Job(run=run, assessment=assessment, **done))
        if skill not in self.scores:
            self.scores[skill] = assessments.scores_of(assessment)
        for score in self.scores[skill]:
            score.pk, score.assessment = None, assessment
        Score.objects.bulk_create(self.scores[skill])

    def _launch(self, run: Run, number: int) -> None:
        """Half join the one launch that is timed, and the others lengthen the list of launches."""
        launch = Launch.objects.get(id=self.site.launch.id)
        run.conditions = launch.runs.earliest("repeat").run.conditions
        run.save(update_fields=["conditions"])
        if number % 2:
            launch.id = launch.key = uuid4()
            launch.save(force_insert=True)
        launch.runs.create(run=run, model="m", harness="h", repeat=number)


def _for_each_task(row: TaskResult | Solution | Job, **computed: str) -> None:
    """Copy a row for every task, but for the columns that SQL computes from the task's `id`."""
    computed["task_id"] = "id"
    fields = [f for f in row._meta.concrete_fields if f.attname not in ("id", *computed)]
    columns = ", ".join(f'"{name}"' for name in (*computed, *(f.attname for f in fields)))
    values = ", ".join([*computed.values(), *["%s"] * len(fields)])
    connection.cursor().execute(
        f"INSERT INTO {row._meta.db_table} ({columns}) SELECT {values} FROM {Task._meta.db_table}",
        [f.get_db_prep_save(getattr(row, f.attname), connection) for f in fields],
    )
