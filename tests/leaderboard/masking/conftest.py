import pytest

from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdicts import Outcome
from grading.evidence import Evidence
from leaderboard import blobs
from leaderboard.publishing import publish
from leaderboard.results import evidence
from tests import factories
from tests.harness_logs import lines
from tests.planted_secrets import BARE, DOT_ENV, KEY, new_file


@pytest.fixture
def stored(tmp_path, submitter, maintainer):
    """A public run that was graded before anything was masked."""
    run = factories.graded_run(factories.benchmark(tmp_path / "demo", public=True), submitter)
    publish(run, maintainer)
    grade = TaskGrade.zero("a", 2, Outcome.BUILD_FAILED, f"Cannot sign in with {BARE}")
    found = Evidence(tmp_path / "found", grade.observations)
    found.save("diff", "diff", "Changes", new_file(".env", DOT_ENV) + new_file("a.js", KEY))
    found.save("text", "text", "The page", f"Your key is {KEY}")
    found.save("after", "screenshot", "The page", b"A picture of the key")
    result = evidence.result_from(grade, tmp_path / "found")
    run.assessment.results.filter(task__key="a").update(
        evidence=result.evidence, message=result.message
    )
    log = lines({"type": "user", "message": {"role": "user", "content": f"Use {KEY} or {BARE}"}})
    log = blobs.put_bytes(log.encode() if isinstance(log, str) else log)
    run.solutions.create(task=run.version.tasks.get(key="a"), log=log)
    return run


@pytest.fixture
def unseen(stored):
    """Its stored diff shows no secret."""
    result = stored.assessment.results.get(task__key="a")
    files = blobs.read_tree(result.evidence)
    files["files/diff"] = blobs.put_bytes(b"[further files were not compared]\n")
    result.evidence = blobs.put_tree(files)
    result.save()
    return stored
