"""The Celery app. It only moves job ids; the database records the work."""

import logging
import os
import sys
import warnings

from celery import Celery
from celery.exceptions import SecurityWarning

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fullpass.settings")

# Eight lines from each worker that root starts, advising a flag that our commands do not have.
warnings.filterwarnings("ignore", "You're running the worker with superuser", SecurityWarning)
# The file broker has no host.
logging.getLogger("kombu.connection").addFilter(
    lambda record: not record.getMessage().startswith("No hostname was supplied")
)

# Celery puts the working folder first on the import path. That may be a submitted app, whose
# Python files would then run outside the sandbox.
_import_path = list(sys.path)
app = Celery("fullpass", include=["submissions.tasks"])
sys.path[:] = _import_path
app.config_from_object("django.conf:settings", namespace="CELERY")
# The default, not only this thread's current app: web threads send jobs too.
app.set_default()
