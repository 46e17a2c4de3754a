"""Give each imported run its own counts of zeros, in place of its whole import's."""

from typing import Any

from django.db import migrations

LEFT_OUT = "The imported results leave this task out."
MESSAGES = {
    "missing_task": "Task results that were missing, and so count as zero: {:,}.",
    "no_result": "Task results that are empty or errored, and so count as zero: {:,}.",
}


def count_each_run_apart(apps: Any, schema_editor: Any) -> None:
    runs = apps.get_model("leaderboard", "Run").objects.filter(imported__isnull=False)
    results = apps.get_model("leaderboard", "TaskResult").objects
    for run_id, assessment_id, warnings in list(runs.values_list("id", "assessment", "warnings")):
        if not any(warning["code"] in MESSAGES for warning in warnings):
            continue
        zeros = results.filter(assessment=assessment_id, outcome__in=["missing", "errored"])
        left_out = zeros.filter(message=LEFT_OUT).count()
        counts = {"missing_task": left_out, "no_result": zeros.count() - left_out}
        own = [
            warning | {"message": MESSAGES[code].format(counts[code])}
            if code in counts
            else warning
            for warning in warnings
            if counts.get(code := warning["code"], 1)
        ]
        runs.filter(id=run_id).update(warnings=own)


class Migration(migrations.Migration):
    dependencies = [("submissions", "0004_import_jobs")]

    operations = [migrations.RunPython(count_each_run_apart, migrations.RunPython.noop)]
