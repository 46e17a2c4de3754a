"""Small benchmarks, runs and archives, made through the product's own operations."""

import io
import json
import tempfile
import zipfile
from pathlib import Path

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client

from fullpass.accounts import teams
from fullpass_formats.grades.results import CriterionGrade, Finding, Observation, TaskGrade
from fullpass_formats.grades.verdicts import Outcome, decode
from grading.identity import GraderIdentity
from grading.options import GradingOptions
from leaderboard import blobs
from leaderboard.accounts.tokens import issue_token
from leaderboard.benchmarks import loading
from leaderboard.models import Grader, Provenance, RunStatus, User
from leaderboard.names import aliases
from leaderboard.results import evidence
from submissions.jobs.dispatch import due_jobs
from submissions.jobs.performing import perform
from submissions.jobs.settling import conclude
from submissions.uploads import intake

# In every criterion, reason and unsafe observation, so that a leak is easy to find.
SECRET = "SECRET-MARKER"
PASSWORD = "a long password"
TRACKS = {"a": "X", "b": "X", "c": "Y"}
CHECKS = """
def criterion_1(page):
    assert "one" in page.inner_text("body")

def criterion_2(page):
    assert "two" in page.inner_text("body")
"""


def user(name, maintainer=False):
    return User.objects.create_user(name, password=PASSWORD, is_maintainer=maintainer)


def team(name, *people):
    """The first person is its owner."""
    made = teams.create(name, None)
    for person in people:
        teams.add(made, person)
    return made


def api_client(user, team=None):
    return Client(headers={"Authorization": f"Bearer {issue_token(user, team=team)}"})


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def benchmark_folder(folder, tracks=TRACKS, public=False, checks=CHECKS, toml=""):
    """Each task has two criteria: that the page says "one", and that it says "two"."""
    visibility = "public" if public else "hidden"
    files = {"benchmark.toml": f'name = "Demo"\ncriteria = "{visibility}"\n{toml}'}
    for task, track in tracks.items():
        criteria = [f"The page says {word}. {SECRET}" for word in ("one", "two")]
        files |= {
            f"cases/{task}/project/index.html": "<p>The starting app says nothing yet.</p>",
            f"cases/{task}/user_queries.json": json.dumps([{"text": f"Count, in task {task}."}]),
            f"cases/{task}/rubric.json": json.dumps({"uuid": task, "criteria": criteria}),
            f"cases/{task}/task.json": json.dumps({"track": track}),
        }
        if checks:
            files[f"cases/{task}/checks.py"] = checks
    return write_files(folder, files)


def benchmark(folder, slug="demo", **options):
    return loading.add_benchmark(benchmark_folder(folder, **options), slug)


def attach(version, files):
    """Add these files to every starting app."""
    added = {f"project/{path}": blobs.put_bytes(content) for path, content in files.items()}
    for task in version.tasks.all():
        task.tree = blobs.put_tree(blobs.read_tree(task.tree) | added)
        task.save()


def zip_bytes(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()


def run_files(tasks=TRACKS, says="one two"):
    return {f"{task}/index.html": f"<p>This finished app says {says}.</p>" for task in tasks}


def archive(files=None):
    return SimpleUploadedFile("run.zip", zip_bytes(run_files() if files is None else files))


def submit(owner, version, files=None, model="Model A", **options):
    tags = aliases.Tags(model, "Harness H", "1.0")
    return intake.submit(intake.Submission(owner, version, tags, **options), archive(files))


def work(queue=None):
    """Do the due jobs in this process, as a worker would."""
    while job := due_jobs().filter(**({"queue": queue} if queue else {})).order_by("id").first():
        perform(job.id)


@transaction.atomic
def graded_run(
    version,
    owner,
    verdicts=("PP", "PH", "FF"),
    first=None,
    model="Model A",
    harness="Harness H",
    harness_version="1.0",
    settings=None,
    publish=True,
    grader=Grader.CHECKS,
    **fields,
):
    """A graded run without a browser. `verdicts` and `first` have a string of letters per task."""
    model, harness_version = aliases.resolve(aliases.Tags(model, harness, harness_version))
    run = version.runs.create(
        owner=owner,
        model=model,
        harness_version=harness_version,
        settings=settings or {},
        status=RunStatus.GRADING,
        publish_when_graded=publish,
        **fields,
    )
    identity = {
        "mode": grader,
        "settings": GraderIdentity.of(GradingOptions(), judged=False).settings,
    }
    grader, _ = Grader.objects.get_or_create(slug=grader, defaults=identity)
    assessment = run.assessments.create(provenance=Provenance.GRADED, grader=grader)
    for task, before, after in zip(version.tasks.all(), first or verdicts, verdicts, strict=True):
        result = task_result(task, before, after)
        result.assessment, result.task = assessment, task
        result.save()
    conclude(run, assessment)
    return run


def run_by_site(served="model-a-0501"):
    """The fields with which `graded_run` makes a run that this site ran itself."""
    conditions = {
        "limits": {"seconds": 3600, "turns": None, "follow_ups": 0},
        "providers": ["acme"],
        "served_models": [served],
        "graded_in_place": 0,
        "finished_in_place": 0,
    }
    return {"run_by_site": True, "conditions": conditions}


def task_result(task, before, after):
    def finding(verdict):
        return Finding(verdict=verdict, source="check", reason=SECRET, observations=["dom"])

    criteria = [
        CriterionGrade(first=finding(first), refutation=finding(final) if final != first else None)
        for first, final in zip(decode(before), decode(after), strict=True)
    ]
    observations = [
        Observation(
            id="build-log", kind="build_log", file="log", caption="Log", safe_for_submitter=True
        ),
        Observation(id="diff", kind="diff", file="diff", caption="Diff", safe_for_submitter=True),
        Observation(id="dom", kind="dom", file="dom", caption=SECRET),
    ]
    grade = TaskGrade(
        task_id=task.key, outcome=Outcome.GRADED, criteria=criteria, observations=observations
    )
    with tempfile.TemporaryDirectory() as folder:
        files = {"log": "Nothing to build.", "dom": f"<script>alert('{SECRET}')</script>"}
        files["diff"] = "No file differs."
        return evidence.result_from(grade, write_files(Path(folder), files))
