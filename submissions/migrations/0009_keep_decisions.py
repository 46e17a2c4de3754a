"""Move each carried run's origin onto the run, and record the corrections made so far.

No result changes. A correction that a run has lost is marked, so that the desk offers it back.
"""

import json
from typing import Any

from django.db import migrations
from django.db.models import CharField, Q, Value
from django.db.models.functions import Cast, Concat

from leaderboard import blobs

VERDICTS = {"P": "PASS", "H": "PARTIAL", "F": "FAIL"}


def move_origins(apps: Any, schema_editor: Any) -> None:
    Run = apps.get_model("leaderboard", "Run")
    for carried in apps.get_model("submissions", "CarriedRun").objects.all():
        Run.objects.filter(id=carried.run_id).update(origin=carried.origin_id)


def flag_passages(apps: Any, schema_editor: Any) -> None:
    results = apps.get_model("leaderboard", "TaskResult").objects.filter(addresses_judge=True)
    results.update(flag_digest=Concat(Value("task "), Cast("task_id", CharField())))


def record_corrections(apps: Any, schema_editor: Any) -> None:
    Run, TaskResult = (apps.get_model("leaderboard", name) for name in ("Run", "TaskResult"))
    copies = TaskResult.objects.exclude(uncorrected_verdicts="").exclude(evidence="")
    latest = {}
    for copy in copies.select_related("assessment__run", "task").order_by("id"):
        run = copy.assessment.run
        before = TaskResult.objects.get(assessment=copy.assessment.corrects_id, task=copy.task)
        for criterion in copy.task.criteria.all():
            if copy.verdicts[criterion.number - 1] != before.verdicts[criterion.number - 1]:
                subject = run.origin_id or run.id, copy.task.key, criterion.number, criterion.text
                latest[subject] = copy
    for (origin, key, number, text), copy in latest.items():
        letter = copy.verdicts[number - 1]
        correction = apps.get_model("leaderboard", "Correction").objects.create(
            run=copy.assessment.run,
            task=copy.task,
            number=number,
            criterion=text,
            verdict=VERDICTS[letter],
            reason=reason_in(copy, number),
        )
        relatives = Run.objects.filter(Q(id=origin) | Q(origin=origin), status="graded")
        current = TaskResult.objects.filter(
            assessment__in=relatives.values("assessment"), task__key=key, outcome="graded"
        )
        for result in current:
            alike = list(result.task.criteria.filter(text=text).values_list("number", flat=True))
            places = [number] if number in alike else alike
            if len(places) == 1 and result.verdicts[places[0] - 1] != letter:
                correction.dropped_from.add(result.assessment.run_id)


def reason_in(result: Any, number: int) -> Any:
    try:
        grade = json.loads(blobs.read_bytes(blobs.read_tree(result.evidence)["grade.json"]))
    # A lost file must not keep the site from starting.
    except FileNotFoundError:
        return "The reason was lost."
    return grade["criteria"][number - 1]["correction"]["reason"]


class Migration(migrations.Migration):
    dependencies = [
        ("leaderboard", "0016_corrections_and_flags"),
        ("submissions", "0008_container_tasks"),
    ]
    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (move_origins, flag_passages, record_corrections)
    ]
