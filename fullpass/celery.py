"""The Celery app. It only moves job ids; the database records the work."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fullpass.settings")

app = Celery("fullpass", include=["submissions.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
# The default, not only this thread's current app: web threads send jobs too.
app.set_default()
