"""All settings, read from the environment. docs/configuration.md lists the variables."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import dj_database_url
import django_stubs_ext
from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import lazy

from fullpass import environment as env
from fullpass_formats.limits import DEFAULT_LIMITS

django_stubs_ext.monkeypatch()

DATA_DIR = env.data_folder()
_PACKAGE = Path(__file__).parent
# A wheel carries templates, static files and examples inside the package; a checkout, beside it.
_ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent
EXAMPLES_DIR = _ASSETS / "examples"

DEBUG = env.flag("FULLPASS_DEBUG")
# Lazy, so that commands which need no site leave no data folder behind.
SECRET_KEY = env.text("FULLPASS_SECRET_KEY") or lazy(env.stored_secret, str)(DATA_DIR / "secret")

SITE_URL = env.text("FULLPASS_URL").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.words("FULLPASS_HOSTS")]
if _site := env.address("FULLPASS_URL", "https", "http"):
    ALLOWED_HOSTS.append(_site.hostname or "")
    CSRF_TRUSTED_ORIGINS = [SITE_URL]
PROXIES = env.number("FULLPASS_PROXIES", 0, minimum=0)
RATE_LIMITS = env.flag("FULLPASS_RATE_LIMITS", default=True)
SECURE_REDIRECT_EXEMPT = [r"^(healthz|livez|metrics)(/|$)"]
if _site and _site.scheme == "https":
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _site.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    # Joining browsers' preload list takes months to undo, so it is for the domain's owner to ask.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]
FRONT_BENCHMARK = env.text("FULLPASS_FRONT_BENCHMARK", "co-design-bench")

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
    "fullpass.http.cors.ReadOnlyCors",
    "fullpass.http.middleware.content_security_policy",
    "fullpass.http.middleware.refuse_nul_in_path",
    "fullpass.http.request_limits.Admission",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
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

GRADING_SLOTS = env.number("FULLPASS_GRADING_SLOTS", os.cpu_count() or 1)

# Database

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
_database: dict[str, Any] = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": DATA_DIR / "db.sqlite3",
}
if _url := env.text("DATABASE_URL"):
    if not _url.startswith(("postgres://", "postgresql://", "sqlite://")):
        raise ImproperlyConfigured("DATABASE_URL must start with postgres:// or sqlite://.")
    try:
        _database = dict(dj_database_url.parse(_url, conn_health_checks=True))
    except ValueError:
        raise ImproperlyConfigured(f"DATABASE_URL cannot be read. {env.ESCAPE_PASSWORD}") from None
if _database["ENGINE"].endswith("sqlite3"):
    # Without these, a transaction that reads and then writes fails at once when another writes.
    _database["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    }
else:
    # Each job holds a connection, and renews its lease on another.
    _pool = {"min_size": 1, "max_size": max(10, 2 * GRADING_SLOTS + 2), "timeout": 10}
    # Or its pauses between tries would grow to minutes, and outlast the outage.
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
if _bucket := env.text("FULLPASS_S3_BUCKET"):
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
]
WHITENOISE_KEEP_ONLY_HASHED_FILES = True

# Queue and cache

REDIS_URL = env.text("REDIS_URL")
QUEUE_DIR = DATA_DIR / "queue"
if REDIS_URL:
    env.address("REDIS_URL", "redis", "rediss")
    _timeouts = {"socket_connect_timeout": 1, "socket_timeout": 2}
    CACHES = {
        "default": {
            "BACKEND": "fullpass.backends.cache.OptionalRedisCache",
            "LOCATION": REDIS_URL,
            "OPTIONS": _timeouts,
        }
    }
    CELERY_BROKER_URL = REDIS_URL
    # Senders give up at once. Workers reconnect by the settings below.
    CELERY_BROKER_TRANSPORT_OPTIONS = {**_timeouts, "max_retries": 0}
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

WEB_WORKERS = env.number("FULLPASS_WEB_WORKERS", min(2, os.cpu_count() or 1))
JOB_LEASE_SECONDS = env.number("FULLPASS_LEASE_SECONDS", 60)
SWEEP_SECONDS = env.number("FULLPASS_SWEEP_SECONDS", 5)

# Uploads

MAX_UPLOAD_BYTES = env.number("FULLPASS_MAX_UPLOAD_BYTES", DEFAULT_LIMITS.archive_bytes)
MAX_UNPACKED_BYTES = env.number("FULLPASS_MAX_UNPACKED_BYTES", DEFAULT_LIMITS.unpacked_bytes)
MAX_ENTRIES = env.number("FULLPASS_MAX_ENTRIES", DEFAULT_LIMITS.entries)
MAX_DEPTH = env.number("FULLPASS_MAX_DEPTH", DEFAULT_LIMITS.depth)
MAX_JSON_BYTES = env.number("FULLPASS_MAX_JSON_BYTES", DEFAULT_LIMITS.json_bytes)
UPLOAD_PART_BYTES = env.number("FULLPASS_UPLOAD_PART_BYTES", 8 * 1024**2)
DAILY_RUNS = env.number("FULLPASS_DAILY_RUNS", 5, minimum=0)
DAILY_IMPORTS = env.number("FULLPASS_DAILY_IMPORTS", 20, minimum=0)
DAILY_REFUNDS = env.number("FULLPASS_DAILY_REFUNDS", 50)

# Accounts

AUTH_USER_MODEL = "leaderboard.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "submit"
SIGNUP_CLOSED = env.flag("FULLPASS_CLOSE_SIGNUP")
ACCOUNT_ADAPTER = "fullpass.accounts.adapters.AccountAdapter"
ACCOUNT_USERNAME_BLACKLIST = ["examples", "maintainer"]
# allauth counts in the cache, which may be one process's, or down. `request_limits` counts these.
ACCOUNT_RATE_LIMITS = dict.fromkeys(
    [
        *("login", "login_failed", "reauthenticate", "signup", "manage_email"),
        *("change_password", "reset_password", "reset_password_from_key"),
    ]
)
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*", "password2*"]

MAIL_CONFIGURED = False
if _smtp := env.address("FULLPASS_SMTP_URL", "smtp+tls", "smtps", "smtp"):
    MAIL_CONFIGURED = True
    EMAIL_HOST = _smtp.hostname
    EMAIL_PORT = _smtp.port or {"smtp+tls": 587, "smtps": 465, "smtp": 25}[_smtp.scheme]
    EMAIL_HOST_USER = unquote(_smtp.username or "")
    EMAIL_HOST_PASSWORD = unquote(_smtp.password or "")
    EMAIL_USE_TLS = _smtp.scheme == "smtp+tls"
    EMAIL_USE_SSL = _smtp.scheme == "smtps"
    EMAIL_TIMEOUT = 10
    DEFAULT_FROM_EMAIL = env.text(
        "FULLPASS_MAIL_FROM", f"fullpass@{_site.hostname if _site else 'localhost'}"
    )
    ACCOUNT_EMAIL_VERIFICATION = "mandatory"
    ACCOUNT_SIGNUP_FIELDS.insert(1, "email*")

SOCIALACCOUNT_PROVIDERS = {}
if _client_id := env.text("FULLPASS_GITHUB_CLIENT_ID"):
    SOCIALACCOUNT_PROVIDERS["github"] = {
        "APP": {"client_id": _client_id, "secret": env.text("FULLPASS_GITHUB_SECRET")}
    }

# API

REST_FRAMEWORK = {
    # Or the schema's view would put any `?version=` into a header.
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

METRICS_TOKEN = env.text("FULLPASS_METRICS_TOKEN")
EVIDENCE_DAYS = env.number("FULLPASS_EVIDENCE_DAYS", 0, minimum=0)
CLEAN_HOURS = env.number("FULLPASS_CLEAN_HOURS", 1)

_log_format = env.text("FULLPASS_LOG_FORMAT", "plain")
if _log_format not in ("plain", "json"):
    raise ImproperlyConfigured(f"FULLPASS_LOG_FORMAT must be plain or json, not {_log_format!r}.")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"()": "fullpass.operations.logs.PlainFormatter"},
        "json": {"()": "fullpass.operations.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _log_format}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "fullpass": {"level": "INFO"},
        "submissions": {"level": "INFO"},
    },
}
