"""The Celery app. It only moves job ids; the database records the work."""

import logging
import os
import sys
import warnings

from celery import Celery
from celery.exceptions import SecurityWarning

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fullpass.settings")

# Each worker that root starts would print eight lines about a flag that our commands do not have.
warnings.filterwarnings("ignore", "You're running the worker with superuser", SecurityWarning)
# kombu warns of a missing host name, but the file broker needs none.
logging.getLogger("kombu.connection").addFilter(
    lambda record: not record.getMessage().startswith("No hostname was supplied")
)

# Celery puts the working folder first on the import path. That may be a submitted app, whose
# Python files would then run outside the sandbox.
_import_path = list(sys.path)
app = Celery("fullpass", include=["submissions.tasks"])
sys.path[:] = _import_path
app.config_from_object("django.conf:settings", namespace="CELERY")
# Web threads send jobs too, so the app must be the default in every thread.
app.set_default()
