"""The WSGI application."""

import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fullpass.settings")
site = get_wsgi_application()

# It uses models, which Django has only now loaded.
from fullpass.page_cache import PageCache  # noqa: E402

application = PageCache(site)
