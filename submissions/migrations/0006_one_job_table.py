from django.db import migrations, models
from django.db.models import CASCADE


class Migration(migrations.Migration):
    dependencies = [("submissions", "0005_own_import_warnings")]

    operations = [
        migrations.RemoveField("importjob", "attempts"),
        migrations.RemoveField("importjob", "lease_until"),
        migrations.RemoveField("importjob", "sent_at"),
        migrations.AddField("job", "costly_faults", models.PositiveIntegerField(default=0)),
        migrations.AddField("job", "release", models.CharField(blank=True, max_length=40)),
        migrations.AddField(
            "job",
            "import_job",
            models.ForeignKey("submissions.importjob", CASCADE, null=True, related_name="jobs"),
        ),
        migrations.AlterField(
            "job",
            "run",
            models.ForeignKey("leaderboard.run", CASCADE, null=True, related_name="jobs"),
        ),
    ]
