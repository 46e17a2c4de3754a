from pathlib import Path

from fullpass_formats.grades.results import CriterionGrade, Finding, Observation, TaskGrade
from fullpass_formats.grades.verdicts import Outcome
from leaderboard import blobs
from leaderboard.models import Provenance
from leaderboard.results import evidence
from tests import factories

DIFF = "--- a/app.js\n+++ b/app.js\n@@ -1 +1 @@\n-old\n+<b>new</b>\n"


def page_with_a_lost_pass(client, maintainer, folder: Path, has_other_data):
    version = factories.benchmark(folder / "demo", public=True)
    if has_other_data:
        task = version.tasks.get(key="a")
        task.tree = blobs.put_tree({"flip/data.json": blobs.put_bytes(b"{}")})
        task.save()
    run = factories.graded_run(version, maintainer)
    files = {"one": "", "two": "", "diff": DIFF}
    lost = CriterionGrade(
        first=Finding(verdict="PASS", source="check", observations=["one"]),
        refutation=Finding(verdict="FAIL", source="check", observations=["two"]),
    )
    observations = [
        Observation(id=name, kind="diff" if text else "screenshot", file=name, caption=name)
        for name, text in files.items()
    ]
    grade = TaskGrade(
        task_id="a", outcome=Outcome.GRADED, criteria=[lost], observations=observations
    )
    result = evidence.result_from(grade, factories.write_files(folder / "evidence", files))
    run.assessment.results.filter(task__key="a").update(
        evidence=result.evidence, first_verdicts="P", verdicts="F"
    )
    return client.get(f"{run.assessment.get_absolute_url()}tasks/a/").text


def test_a_lost_pass_shows_both_screenshots_and_says_why_they_differ(client, maintainer, tmp_path):
    page = page_with_a_lost_pass(client, maintainer, tmp_path, has_other_data=True)
    assert "1 pass was lost when we ran the app again with different data" in page
    assert 'evidence/one" alt="The app at the first check"' in page
    assert 'evidence/two" alt="The app in the second pass"' in page
    assert 'class="line added" data-number="1">+&lt;b&gt;new' in page


def test_a_task_without_other_data_does_not_claim_any(client, maintainer, tmp_path):
    page = page_with_a_lost_pass(client, maintainer, tmp_path, has_other_data=False)
    assert "We tried the app again in a different way" in page
    assert "different data" not in page


def test_an_imported_task_promises_no_evidence(client, version, maintainer):
    run = factories.graded_run(version, maintainer)
    run.assessments.update(provenance=Provenance.SELF_REPORTED, grader=None)
    page = client.get(f"{run.assessment.get_absolute_url()}tasks/a/").text
    assert "graded elsewhere and imported" in page
    assert "sign in to see" not in page
    assert "criteria are hidden" not in page
