"""Give stored graders the settings that they left out: the defaults of 0.1.0 and 0.2.0."""

from typing import Any

from django.db import migrations

TIME_LIMITS = {"page_seconds": 30.0, "build_seconds": 180.0}
JUDGING = {
    "context_characters": 48_000,
    "judge_output_tokens": 32_000,
    "refuter_output_tokens": 32_000,
}


def add_defaults(apps: Any, schema_editor: Any) -> None:
    for grader in apps.get_model("leaderboard", "Grader").objects.all():
        judging = {} if grader.mode == "checks" else JUDGING
        steps = {"steps": 40} if grader.mode == "agent" else {}
        grader.settings = TIME_LIMITS | judging | steps | grader.settings
        grader.save(update_fields=["settings"])


class Migration(migrations.Migration):
    dependencies = [("leaderboard", "0010_unheard")]
    operations = [migrations.RunPython(add_defaults, migrations.RunPython.noop)]
