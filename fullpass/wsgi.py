"""The WSGI application."""

import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fullpass.settings")
# While graders keep the cores busy, numpy's own threads would mostly wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
site = get_wsgi_application()

# These use models, which Django has only now loaded.
from fullpass.http.slow_senders import SlowSenderGuard  # noqa: E402
from fullpass.page_cache.application import PageCache  # noqa: E402

application = PageCache(SlowSenderGuard(site))
