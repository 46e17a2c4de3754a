from typing import Any

from django.db import migrations


def keep_disputed_verdicts(apps: Any, schema_editor: Any) -> None:
    """Each dispute gets the verdicts that its task had when it was opened."""
    results = apps.get_model("leaderboard", "TaskResult").objects
    for dispute in apps.get_model("leaderboard", "Dispute").objects.all():
        earlier = results.filter(
            task=dispute.task_id,
            assessment__run=dispute.run_id,
            assessment__grader=dispute.grader_id,
            assessment__is_draft=False,
            assessment__finished_at__lte=dispute.created_at,
        )
        if disputed := earlier.order_by("assessment__finished_at").last():
            dispute.verdicts = disputed.verdicts
            dispute.save(update_fields=["verdicts"])


class Migration(migrations.Migration):
    dependencies = [("leaderboard", "0003_people_and_closed_benchmarks")]

    operations = [migrations.RunPython(keep_disputed_verdicts, migrations.RunPython.noop)]
