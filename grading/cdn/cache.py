"""Keep the first answer to each address for good, so that every run sees the same bytes."""

import hashlib
import json
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class CdnAnswer:
    status: int
    content_type: str = ""
    # Where a redirect leads.
    location: str = ""
    body: bytes = b""


class Cache:
    """One file for each address: a line of JSON, then the body."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, url: str) -> CdnAnswer | None:
        """Raises ValueError if the file is damaged."""
        path = self._path(url)
        try:
            line, _, body = path.read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        with suppress(ValueError, KeyError, TypeError):
            head = json.loads(line)
            if head["sha256"] == hashlib.sha256(body).hexdigest():
                return CdnAnswer(head["status"], head["content_type"], head["location"], body)
        raise ValueError(f"{path} is damaged. Delete it.")

    def keep(self, url: str, answer: CdnAnswer) -> CdnAnswer:
        """Returns the answer that is kept, which is another grader's if that one came first."""
        head = {
            "url": url,
            "status": answer.status,
            "content_type": answer.content_type,
            "location": answer.location,
            "sha256": hashlib.sha256(answer.body).hexdigest(),
        }
        path = self._path(url)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{uuid.uuid4().hex}.draft")
        try:
            with draft.open("xb") as file:
                file.write(json.dumps(head).encode() + b"\n" + answer.body)
                file.flush()
                os.fsync(file.fileno())
            # Unlike a rename, a link never replaces what is there.
            os.link(draft, path)
        except FileExistsError:
            return self.read(url) or answer
        finally:
            draft.unlink(missing_ok=True)
        return answer

    def _path(self, url: str) -> Path:
        name = hashlib.sha256(url.encode()).hexdigest()
        return self._folder / name[:2] / name
