from typing import Any

from django.db import migrations, models


def note_failed_patches(apps: Any, schema_editor: Any) -> None:
    """These were stored as failed builds, which only their message told apart."""
    results = apps.get_model("leaderboard", "TaskResult").objects
    patches = results.filter(outcome="build_failed", message__startswith="The patch ")
    patches.update(noted_cause="patch_failed")


class Migration(migrations.Migration):
    dependencies = [
        ("leaderboard", "0019_teams"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="timelines_public",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="taskresult",
            name="noted_cause",
            field=models.CharField(blank=True, max_length=20),
        ),
        migrations.RunPython(note_failed_patches, migrations.RunPython.noop),
    ]
