"""Imports under way get a job, and jobs that waited for a maintainer go on waiting."""

from typing import Any

from django.db import migrations


def fill_jobs(apps: Any, schema_editor: Any) -> None:
    Job, ImportJob = (apps.get_model("submissions", name) for name in ("Job", "ImportJob"))
    Job.objects.filter(state="waiting", due_at=None).update(costly_faults=3)
    unfinished = ImportJob.objects.filter(state__in=["waiting", "running"])
    for held in unfinished.order_by("created_at"):
        Job.objects.create(import_job=held, queue="validation")
    unfinished.update(state="waiting")


class Migration(migrations.Migration):
    dependencies = [("submissions", "0006_one_job_table")]
    operations = [migrations.RunPython(fill_jobs, migrations.RunPython.noop)]
