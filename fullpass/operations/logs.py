"""The two formats of the log. Both name the current job, and neither shows a secret."""

import json
import logging
import re
from datetime import UTC, datetime

from fullpass.operations.redaction import redact
from submissions.jobs.job_logging import job_fields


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
