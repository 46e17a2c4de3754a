"""The site's own settings, on a scratch data folder and with nothing from the caller's site."""

import atexit
import os
import shutil
import tempfile

from tests.services import PostgreSQL

for name in list(os.environ):
    if name in ("DATABASE_URL", "REDIS_URL") or (
        name.startswith("FULLPASS_") and name not in ("FULLPASS_CHROMIUM", "FULLPASS_NPM_REGISTRY")
    ):
        del os.environ[name]
os.environ["FULLPASS_DATA"] = tempfile.mkdtemp(prefix="fullpass-tests-")
os.environ["FULLPASS_CDN_HOSTS"] = "none"
atexit.register(shutil.rmtree, os.environ["FULLPASS_DATA"], ignore_errors=True)
if os.environ.get("TESTS_DATABASE") == "postgresql":
    # Parallel test processes inherit the address, and so share one server.
    if "TESTS_POSTGRESQL_URL" not in os.environ:
        server = PostgreSQL().__enter__()
        atexit.register(server.__exit__)
        os.environ["TESTS_POSTGRESQL_URL"] = server.url
    os.environ["DATABASE_URL"] = os.environ["TESTS_POSTGRESQL_URL"]

from fullpass.settings import *  # noqa: E402, F403
from fullpass.settings import DATA_DIR, DATABASES, QUEUE_DIR, STATIC_ROOT, STORAGES  # noqa: E402

for folder in (QUEUE_DIR / "messages", STATIC_ROOT):
    folder.mkdir(parents=True)
if "DATABASE_URL" not in os.environ:
    # On disk, so that threads meet the same locking as on a real site.
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}
STORAGES["staticfiles"] = {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"}
WHITENOISE_USE_FINDERS = True
WHITENOISE_AUTOREFRESH = True
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
