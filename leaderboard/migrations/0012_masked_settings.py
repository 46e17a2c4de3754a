from typing import Any

from django.db import migrations

from leaderboard.masking import masked_json, masked_settings


def mask_stored_runs(apps: Any, schema_editor: Any) -> None:
    """Settings and errors are stored masked. Evidence needs nothing: it is masked as it is read."""
    for model, field, mask in (
        ("Run", "settings", masked_settings),
        ("Entry", "settings", masked_settings),
        ("Run", "errors", masked_json),
    ):
        rows = apps.get_model("leaderboard", model).objects
        for id, stored in list(rows.values_list("id", field)):
            if (masked := mask(stored)) != stored:
                rows.filter(id=id).update(**{field: masked})


class Migration(migrations.Migration):
    dependencies = [("leaderboard", "0011_whole_grader_settings")]

    operations = [migrations.RunPython(mask_stored_runs, migrations.RunPython.noop)]
