from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("submissions", "0012_refused_call")]

    operations = [
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("state", "waiting")),
                fields=["queue", "sent_at", "id"],
                name="waiting_jobs",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("stalled", True)), fields=["run"], name="stalled_jobs"
            ),
        ),
    ]
