"""All settings, read from the environment. docs/configuration.md lists the variables."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import dj_database_url
import django_stubs_ext
from django.utils.functional import lazy

from fullpass.environment import read_site_variables, stored_secret
from grading.variables import data_folder

django_stubs_ext.monkeypatch()

env = read_site_variables()
DATA_DIR = data_folder()
_PACKAGE = Path(__file__).parent
# A wheel carries templates, static files and examples inside the package; a checkout, beside it.
_ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent
EXAMPLES_DIR = _ASSETS / "examples"

DEBUG = env.debug
# Lazy, so that commands which need no site leave no data folder behind.
SECRET_KEY = env.secret_key or lazy(stored_secret, str)(DATA_DIR / "secret")

SITE_URL = env.url.rstrip("/")
NAMED_HOSTS = list(env.hosts)
if _site := urlsplit(env.url) if env.url else None:
    NAMED_HOSTS.append(_site.hostname or "")
    CSRF_TRUSTED_ORIGINS = [SITE_URL]
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *NAMED_HOSTS]
PROXIES = env.proxies
NO_SANDBOX = env.no_sandbox
RATE_LIMITS = env.rate_limits
SECURE_REDIRECT_EXEMPT = [r"^(healthz|livez|metrics)(/|$)"]
if _site and _site.scheme == "https":
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _site.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    # HSTS preloading takes months to undo, so that choice is left to the domain's owner.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]
FRONT_BENCHMARK = env.front_benchmark

INSTALLED_APPS = [
    "fullpass",
    "submissions",
    "leaderboard",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.github",
    "corsheaders",
    "rest_framework",
    "drf_spectacular",
]
MIDDLEWARE = [
    "fullpass.http.middleware.answer_probes_at_any_host",
    "fullpass.http.proxies.TrustProxies",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "fullpass.http.middleware.ReadOnlyCors",
    "fullpass.http.middleware.content_security_policy",
    "fullpass.http.middleware.refuse_nul_in_path",
    "fullpass.http.request_limits.RequestLimits",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "fullpass.http.middleware.members_only",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "fullpass.http.middleware.ShowRefusals",
]
ROOT_URLCONF = "fullpass.urls"
WSGI_APPLICATION = "fullpass.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
TIME_ZONE = "UTC"
USE_I18N = False

GRADING_SLOTS = env.grading_slots
AGENT_SLOTS = env.agent_slots
LAUNCH_CONFIG = env.launch_config

# Database

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
_database: dict[str, Any] = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": DATA_DIR / "db.sqlite3",
}
if env.database_url:
    _database = dict(dj_database_url.parse(env.database_url, conn_health_checks=True))
if _database["ENGINE"].endswith("sqlite3"):
    # Without these, a transaction that reads and then writes fails at once when another writes.
    _database["OPTIONS"] = {
        # The default cache, of 2 MB, is too small for the pages that an import's commit changes.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA cache_size=-8000",
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    }
else:
    # A job or a request gives its connection back while it waits, so the pool need not grow with
    # the slots. PostgreSQL allows 100 connections by default.
    _pool = {"min_size": 1, "max_size": 20, "timeout": 10}
    # Without this, the pool's pauses between tries would grow to minutes, and outlast an outage.
    _pool["reconnect_timeout"] = 5
    _database["OPTIONS"] = {"connect_timeout": 5, "pool": _pool, **_database.get("OPTIONS", {})}
DATABASES = {"default": _database}

# Files

STORAGES: dict[str, dict[str, Any]] = {
    "default": {
        "BACKEND": "fullpass.backends.storage.AtomicFileStorage",
        "OPTIONS": {"location": DATA_DIR / "files"},
    },
    "staticfiles": {"BACKEND": "whitenoise.storage.CompressedManifestStaticFilesStorage"},
}
if _bucket := env.s3_bucket:
    STORAGES["default"] = {
        "BACKEND": "fullpass.backends.s3.Bucket",
        "OPTIONS": {"bucket_name": _bucket},
    }
STATIC_URL = "/static/"
STATIC_ROOT = DATA_DIR / "static"
STATICFILES_DIRS = [_ASSETS / "static"]
STATICFILES_FINDERS = [
    "django.contrib.staticfiles.finders.FileSystemFinder",
    "fullpass.backends.storage.PlotlyFinder",
    "fullpass.backends.storage.AccountScriptsFinder",
]
WHITENOISE_KEEP_ONLY_HASHED_FILES = True

# Queue and cache

REDIS_URL = env.redis_url
QUEUE_DIR = DATA_DIR / "queue"
if REDIS_URL:
    _timeouts = {"socket_connect_timeout": 1, "socket_timeout": 2}
    CACHES = {
        "default": {
            "BACKEND": "fullpass.backends.cache.OptionalRedisCache",
            "LOCATION": REDIS_URL,
            "OPTIONS": _timeouts,
        }
    }
    CELERY_BROKER_URL = REDIS_URL
    # A process that sends a message gives up at once. Workers keep reconnecting, as set below.
    CELERY_BROKER_TRANSPORT_OPTIONS = {**_timeouts, "max_retries": 0}
    # kombu never frees the slot of a message that it failed to acknowledge in Redis, so an outage
    # would leave a busy worker full for ever. Leases and the sweep replace its acknowledgements.
    CELERY_BROKER_TRANSPORT_OPTIONS["ack_emulation"] = False
else:
    CELERY_BROKER_URL = "localhost"
    CELERY_BROKER_TRANSPORT = "fullpass.backends.file_broker:Transport"
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_TASK_IGNORE_RESULT = True
# The sweep sends again what could not be sent, so a request never waits for the broker.
CELERY_TASK_PUBLISH_RETRY = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1

WEB_WORKERS = env.web_workers
JOB_LEASE_SECONDS = env.lease_seconds
SWEEP_SECONDS = env.sweep_seconds

# Uploads

MAX_UPLOAD_BYTES = env.max_upload_bytes
MAX_UNPACKED_BYTES = env.max_unpacked_bytes
MAX_ENTRIES = env.max_entries
MAX_DEPTH = env.max_depth
MAX_JSON_BYTES = env.max_json_bytes
UPLOAD_PART_BYTES = env.upload_part_bytes
DAILY_RUNS = env.daily_runs
DAILY_IMPORTS = env.daily_imports
DAILY_REFUNDS = env.daily_refunds

# Accounts

AUTH_USER_MODEL = "leaderboard.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "submit"
PRIVATE = env.private
SIGNUP_CLOSED = env.close_signup or PRIVATE
ACCOUNT_ADAPTER = "fullpass.accounts.adapters.AccountAdapter"
SOCIALACCOUNT_ADAPTER = "fullpass.accounts.adapters.GitHubAdapter"
ACCOUNT_FORMS = {"reset_password_from_key": "fullpass.accounts.passwords.ResetByMailForm"}
ACCOUNT_USERNAME_BLACKLIST = ["examples", "maintainer"]
# allauth's limits are off, because they count in a cache that may be down or belong to one process.
# `request_limits` counts these routes in the database.
ACCOUNT_RATE_LIMITS = dict.fromkeys(
    [
        *("login", "login_failed", "reauthenticate", "signup", "manage_email", "confirm_email"),
        *("change_password", "reset_password", "reset_password_from_key"),
    ]
)
MFA_FORMS = {
    "authenticate": "fullpass.accounts.signing_in.CodeForm",
    "reauthenticate": "fullpass.accounts.signing_in.CodeAgainForm",
}
MFA_TOTP_ISSUER = "Fullpass"
# A phone's clock may be half a minute off.
MFA_TOTP_TOLERANCE = 1
# An address must be verified before it signs anyone in, so one that is not blocks nobody.
MFA_ALLOW_UNVERIFIED_EMAIL = True
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*", "password2*"]

MAIL_CONFIGURED = False
if env.smtp_url:
    _smtp = urlsplit(env.smtp_url)
    MAIL_CONFIGURED = True
    EMAIL_HOST = _smtp.hostname
    EMAIL_PORT = _smtp.port or {"smtp+tls": 587, "smtps": 465, "smtp": 25}[_smtp.scheme]
    EMAIL_HOST_USER = unquote(_smtp.username or "")
    EMAIL_HOST_PASSWORD = unquote(_smtp.password or "")
    EMAIL_USE_TLS = _smtp.scheme == "smtp+tls"
    EMAIL_USE_SSL = _smtp.scheme == "smtps"
    EMAIL_TIMEOUT = 10
    DEFAULT_FROM_EMAIL = env.mail_from or f"fullpass@{_site.hostname if _site else 'localhost'}"
    ACCOUNT_EMAIL_VERIFICATION = "mandatory"
    ACCOUNT_LOGIN_METHODS = {"username", "email"}
    ACCOUNT_SIGNUP_FIELDS.insert(1, "email*")

SOCIALACCOUNT_PROVIDERS: dict[str, dict[str, Any]] = {}
if _client_id := env.github_client_id:
    SOCIALACCOUNT_PROVIDERS["github"] = {
        "APP": {"client_id": _client_id, "secret": env.github_secret}
    }
    if env.github_url:
        SOCIALACCOUNT_PROVIDERS["github"]["GITHUB_URL"] = env.github_url

# API

REST_FRAMEWORK = {
    # Without this, the schema's view would copy any `?version=` into a header.
    "ALLOWED_VERSIONS": ["1"],
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "leaderboard.api.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
    "DEFAULT_PARSER_CLASSES": [
        "leaderboard.api.parsers.BoundedJSONParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticatedOrReadOnly"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "leaderboard.api.errors.SchemaWithErrors",
    "EXCEPTION_HANDLER": "leaderboard.api.errors.handle_exception",
    "PAGE_SIZE": 100,
}
CORS_URLS_REGEX = r"^/(api/v1/|b/[^/]+/export\.|(b/[^/]+/)?feed\.atom$)"
CORS_ALLOW_ALL_ORIGINS = True
CORS_ALLOW_METHODS = ["GET"]
# No Authorization and no cookies, so another site reads only what is public.
CORS_ALLOW_HEADERS = ["accept", "if-none-match"]
SPECTACULAR_SETTINGS = {
    "TITLE": "Fullpass API",
    "DESCRIPTION": "Rankings of coding agents, and the runs behind them.",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {"VerdictEnum": ["PASS", "PARTIAL", "FAIL"]},
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SERVE_INCLUDE_SCHEMA": False,
}

# Operations

METRICS_TOKEN = env.metrics_token
EVIDENCE_DAYS = env.evidence_days
CLEAN_HOURS = env.clean_hours

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"()": "fullpass.operations.logs.PlainFormatter"},
        "json": {"()": "fullpass.operations.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": env.log_format}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "fullpass": {"level": "INFO"},
        "submissions": {"level": "INFO"},
    },
}
