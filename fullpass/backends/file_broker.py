"""The broker of a site without Redis: one file for each message.

kombu's own file transport shows a message before it is written, and a worker that meets an empty
or cut file dies of it. A crash or a full disk leaves such files.
"""

import logging
import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from django.conf import settings
from kombu.transport import virtual
from kombu.utils.json import dumps, loads

logger = logging.getLogger(__name__)


def _folder() -> Path:
    return Path(settings.QUEUE_DIR, "messages")


def _messages(queue: str) -> list[Path]:
    return sorted(_folder().glob(f"*.{queue}.msg"))


class Channel(virtual.Channel):
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        draft = _folder() / f"{time.time_ns()}_{uuid.uuid4()}.draft"
        try:
            draft.write_text(dumps(message))
            draft.rename(draft.with_suffix(f".{queue}.msg"))
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for file in _messages(queue):
            try:
                content = file.read_bytes()
                # If two workers read the file, only one can remove it, and that one gets the
                # message.
                file.unlink()
                return loads(content)
            except FileNotFoundError:
                continue
            except ValueError:
                logger.warning("Dropped the damaged message %s; the sweep sends it anew", file.name)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(_messages(queue))

    def _purge(self, queue: str) -> int:
        files = _messages(queue)
        for file in files:
            file.unlink(missing_ok=True)
        return len(files)


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "files"
    polling_interval = 0.1
