"""The two formats of the log. Both name the current job, and neither shows a secret."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import unquote

from django.conf import settings

from submissions.jobs.job_logging import job_fields, key_variables

REDACTED = "[redacted]"
# A shorter secret would match ordinary words. A password in a URL is redacted at any length.
SHORTEST_SECRET = 4

_OUR_VARIABLES = ("FULLPASS_", "DATABASE_", "REDIS_", "AWS_", "OPENAI_", "ANTHROPIC_", "PG")
_SECRET_VARIABLES = ("_KEY", "_KEY_ID", "_SECRET", "_TOKEN", "PASSWORD")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:|[?&]password=)((?<=:)[^\s/]+(?=@)|(?<==)[^\s&]+)")
_API_TOKEN = re.compile(r"fp_[\w-]{43}")


def _configured_secrets() -> Iterator[str]:
    yield from (os.environ.get(name, "").strip() for name in tuple(key_variables))
    for name, value in os.environ.items():
        if name.startswith(_OUR_VARIABLES):
            if name.endswith(_SECRET_VARIABLES):
                yield value.strip()
            for _, password in _URL_PASSWORD.findall(value):
                yield from (password, unquote(password))
    # The file is read directly, because asking the settings for the key would create it.
    with suppress(OSError):
        yield (settings.DATA_DIR / "secret").read_text().strip()


def redact(text: str) -> str:
    # Longest first, as one secret may contain another.
    for secret in sorted(_configured_secrets(), key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, REDACTED)
    return _API_TOKEN.sub(REDACTED, _URL_PASSWORD.sub(rf"\1{REDACTED}", text))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.entry(record))

    def entry(self, record: logging.LogRecord) -> dict[str, object]:
        time = datetime.fromtimestamp(record.created, UTC)
        entry = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": redact(record.getMessage()),
            **(job_fields.get() or {}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = redact(self.formatException(record.exc_info))
        return entry


class PlainFormatter(JsonFormatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = self.entry(record)
        time, level, logger, message = map(entry.pop, ("time", "level", "logger", "message"))
        traceback = entry.pop("traceback", "")
        pairs = [f"{name}={_quoted(value)}" for name, value in entry.items() if value is not None]
        line = " ".join([f"{time} {level} {logger}: {message}", *pairs])
        # Later lines are indented, so that a user's text cannot look like a log entry.
        return "\n  ".join(f"{line}\n{traceback}".splitlines())


def _quoted(value: object) -> str:
    return str(value) if re.fullmatch(r"[\w./-]+", str(value)) else json.dumps(value)
