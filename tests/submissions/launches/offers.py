"""An operator's configuration, and launches that no worker takes."""

from django.db import transaction

from leaderboard.models import Grader
from submissions.jobs.settling import settle
from submissions.launches import launching
from submissions.launches.planning import make_plan
from submissions.models import Job
from tests import factories

OFFER = """
[providers.acme]
url = "http://127.0.0.1:9/v1"
key_variable = "ACME_KEY"
apis = ["chat", "responses"]
models.small.price = { input = 1, output = 10 }
models.large = { price = { input = 10, output = 100, cache_read = 1 }, effort = "high" }

[harnesses]
codex.version = "0.177.3"
opencode.version = "1.19.5"
claude-code.version = "2.1.358"
"""
ASKED = {"benchmark": "demo", "models": ["small"], "harnesses": ["codex"], "budget": 10}


def launch(person, version, budget=10, repeats=1, publish=False, owner=None, **chosen):
    chosen = {"models": ["small"], "harnesses": ["codex"], "repeats": repeats, **chosen}
    plan = make_plan(person, owner or person, version, **chosen)
    return launching.start(plan, budget, publish=publish)


def runs_of(launch):
    return list(launching.runs_of(launch).order_by("launched__repeat", "launched__model"))


@transaction.atomic
def finish(run, verdicts):
    """Give each task of a launched run these verdicts, as its workers would."""
    assessment = run.assessment
    assessment.grader = Grader.objects.get_or_create(slug="checks", mode="checks")[0]
    assessment.save()
    for task in run.version.tasks.all():
        result = factories.task_result(task, verdicts, verdicts)
        result.assessment, result.task = assessment, task
        result.save()
    run.jobs.update(state=Job.State.DONE)
    settle(run)
