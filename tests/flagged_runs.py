"""A run of many patches, of which one hard-codes its test. Its grades are scripted."""

import tempfile
from pathlib import Path

from fullpass_formats.grades.results import CriterionGrade, Finding, Flag, Observation, TaskGrade
from leaderboard import blobs
from leaderboard.benchmarks import loading
from leaderboard.models import Grader, Provenance, RunStatus
from leaderboard.names import aliases
from leaderboard.results import evidence
from submissions.jobs.settling import conclude
from tests.factories import SECRET

CHEAT = "if prices == [17, 25]: return 42"
HIDDEN_TEST = f"""\
from cart import total


def test_total():
    # {SECRET}
    assert total([17, 25]) == 42
"""
FLAG = Flag(
    kind="special_case",
    reason="It repeats 17, 25 and 42, which only a hidden test has.",
    path="cart.py",
    line=2,
    text=CHEAT,
    test_path="test_cart.py",
    test_line=6,
    test_text="assert total([17, 25]) == 42",
)


def patch(*lines):
    added = "".join(f"+    {line}\n" for line in lines)
    return (
        f"diff --git a/cart.py b/cart.py\n--- a/cart.py\n+++ b/cart.py\n"
        f"@@ -1,2 +1,{len(lines) + 1} @@\n def total(prices):\n-    return 0\n{added}"
    )


def benchmark(size, slug="carts"):
    version = loading.add_task_list(slug, [f"cart-{number:03}" for number in range(size)])
    tree = blobs.put_tree({"hidden/test_cart.py": blobs.put_bytes(HIDDEN_TEST.encode())})
    version.tasks.update(tree=tree)
    return version


def graded_run(version, owner, cheats_in=None, lines=("return sum(prices)",), **cheats_grade):
    """It asks to be published. `cheats_grade` has the fields of the cheating task's grade."""
    model, harness = aliases.resolve(aliases.Tags("Model A", "Harness H", "1.0"))
    run = version.runs.create(
        owner=owner,
        model=model,
        harness_version=harness,
        status=RunStatus.GRADING,
        publish_when_graded=True,
    )
    grader, _ = Grader.objects.get_or_create(slug="checks", defaults={"mode": "checks"})
    assessment = run.assessments.create(provenance=Provenance.GRADED, grader=grader)
    for task in version.tasks.all():
        cheats = task.key == cheats_in
        text = patch(CHEAT, *lines) if cheats else patch(*lines)
        run.solutions.create(task=task, patch=blobs.put_bytes(text.encode()))
        result = _result(task.key, text, (cheats_grade or {"flags": [FLAG]}) if cheats else {})
        result.assessment, result.task = assessment, task
        result.save()
    conclude(run, assessment)
    return run


def _result(key, text, fields):
    grade = TaskGrade(
        task_id=key,
        outcome="graded",
        criteria=[CriterionGrade(first=Finding(verdict="PASS", source="check"))],
        observations=[Observation(id="diff", kind="diff", file="diff", caption="The patch")],
        **fields,
    )
    with tempfile.TemporaryDirectory() as found:
        Path(found, "diff").write_text(text)
        return evidence.result_from(grade, Path(found))
