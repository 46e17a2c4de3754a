"""Every URL pattern, and a small site that has something at each."""

import re
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import quote

from django.db import transaction
from django.db.models import F
from django.urls import URLResolver, get_resolver

from fullpass.accounts import invitations
from leaderboard import blobs
from leaderboard.accounts.tokens import issue_token
from leaderboard.models import Assessment, Criterion, Entry, Run, Task, TaskResult
from leaderboard.results import assessments, entries
from leaderboard.reviews import assignment, disputes
from submissions.models import LaunchedRun
from submissions.regrading import regrades
from tests import factories
from tests.harness_logs import claude_session, lines

PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")
TAGS = {"benchmark": "demo", "model": "Model A", "harness": "Harness H", "harness_version": "2"}


def routes(resolver=None, prefix=""):
    for pattern in (resolver or get_resolver()).url_patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def seed(version, owner, maintainer, *, as_team=False):
    """The owner has a private run and a published one, each with a log, a dispute and an upload.

    They also own a team of two. With `as_team`, they sent all of that for the team.
    """
    member = factories.user("member")
    team = factories.team("crew", owner, member)
    holder, sent_by, for_team = (team, owner, {"team": "crew"}) if as_team else (owner, None, {})
    factories.attach(version, {"_attachments/brief.txt": b"The brief."})
    published = factories.graded_run(version, holder, sent_by=sent_by)
    factories.api_client(maintainer).post(f"/api/v1/runs/{published.id}/publish/")
    factories.graded_run(version, maintainer, ("PP", "PP", "FP"), model="Model B")
    private = factories.graded_run(
        version, holder, model="Unannounced", publish=False, sent_by=sent_by
    )
    log, task = lines(*claude_session(2)), version.tasks.get(key="a")
    log = blobs.put_bytes(log.encode() if isinstance(log, str) else log)
    for run in (published, private):
        run.refresh_from_db()
        run.solutions.create(task=task, log=log)
        dispute = disputes.open_dispute(run, owner, "a", "Please look again.")
    correction = private.corrections.create(task=task, number=1, verdict="PASS", reason="It works.")
    upload = TAGS | for_team | {"size": 4, "key": "k"}
    opened = factories.api_client(owner).post("/api/v1/uploads/", upload)
    invitation = invitations.find(invitations.invite(maintainer, "A colleague"))
    launch = version.launches.create(
        owner=holder, started_by=owner, repeats=1, follow_ups=0, budget=1
    )
    launched = factories.graded_run(
        version, holder, model="Unannounced", publish=False, **factories.run_by_site()
    )
    LaunchedRun.objects.create(launch=launch, run=launched, model="m", harness="h", repeat=1)
    return SimpleNamespace(
        launch=launch,
        invitation=invitation,
        version=version,
        owner=owner,
        team=team,
        member=member,
        maintainer=maintainer,
        published=published,
        private=private,
        dispute=dispute,
        correction=correction,
        import_job=owner.import_jobs.create(version=version, file_name="r.csv", options=for_team),
        upload=opened.json()["run"]["id"],
        review=assignment.next_review(maintainer),
        regrade=regrades.start(version, maintainer, private),
        entries=list(Entry.objects.filter(task_set__key="all")),
        secret_token=issue_token(owner, team=team if as_team else None),
        token=owner.api_tokens.latest("id"),
    )


def parameters(site, route, run):
    """What to put in a route so that it leads to something real, by way of `run` if it can."""
    ids = {
        "assessments/": run.assessment_id,
        "api/v1/uploads/": site.upload,
        "api/v1/imports/jobs/": site.import_job.id,
        "import/": site.import_job.id,
        "account/tokens/": site.token.id,
        "teams/": site.team.members.get(person=site.member).id,
        "launches/": site.launch.id,
        "api/v1/launches/": site.launch.id,
        "maintain/allowances/": site.owner.id,
        "cite/": site.entries[0].id,
        "maintain/corrections/": site.correction.id,
        "maintain/disputes/": site.dispute.id,
        "maintain/invitations/": site.invitation.id,
        "maintain/people/": site.owner.id,
        "maintain/regrades/": site.regrade.id,
        "maintain/results/": run.assessment.results.first().id,
        "maintain/review/": site.review.id,
    }
    actions = {
        "regrades/": "discard",
        "people/": "suspend",
        "members/": "promote",
        "benchmarks/": "close",
        "launches/": "cancel",
    }
    slugs = {
        "graders/": "checks",
        "models/": "model-a",
        "history/": "harness-h",
        "harnesses/": "harness-h",
    }
    return {
        "id": next((id for start, id in ids.items() if route.startswith(start)), run.id),
        "slug": next((slug for part, slug in slugs.items() if part in route), "demo"),
        "action": next((action for part, action in actions.items() if part in route), "withdraw"),
        "other": site.published.assessment_id,
        "row_id": site.entries[0].row_id,
        "version": site.version.id,
        "key": "a",
        "observation": "build-log",
        "extension": "json",
        "name": "crew" if "teams/" in route else "partial",
        "offset": 0,
        "position": 1,
        "number": 1,
    }


def address(route, values):
    return "/" + PARAMETER.sub(lambda found: quote(str(values.get(found[1], "x"))), route)


def enlarge(version, tasks):
    """Copies task b, and each run's result for it."""
    model = version.tasks.get(key="b")
    added = Task.objects.bulk_create(
        Task(version=version, key=f"task-{n}", track=model.track, tree=model.tree)
        for n in range(tasks - version.tasks.count())
    )
    Criterion.objects.bulk_create(
        Criterion(task=task, number=number, text=f"Criterion {number}", has_check=True)
        for task in added
        for number in (1, 2)
    )
    version.task_sets.filter(key__in=["all", model.track]).update(size=F("size") + len(added))
    for assessment in Assessment.objects.exclude(finished_at=None):
        result = assessment.results.filter(task=model).values().get()
        del result["id"], result["task_id"]
        TaskResult.objects.bulk_create(TaskResult(task=task, **result) for task in added)
        assessment.scores.all().delete()
        assessments.finish(assessment)
    Entry.objects.all().delete()
    entries.refresh_rows(list(Run.objects.filter(visibility="published")), Entry.Change.PUBLISHED)
