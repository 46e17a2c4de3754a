"""Keep what a harness writes, less its keys, and read it as it comes."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import IO

from fullpass_formats.limits import DEFAULT_LIMITS, MIB
from fullpass_formats.logs import values
from fullpass_formats.logs.events import Failure, LoggedToolCall, Message
from fullpass_formats.logs.reader import LogReader
from fullpass_formats.logs.summary import LogSummary

_MARK = "[redacted]"
SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR)", re.IGNORECASE)
_WORD = "(?:[A-Z]?[a-z]+|[A-Z]+)"
_PHRASE = rf"(?:{_WORD}(?:[-_ ]{_WORD})*[-_]?)?\d*"
_STAND_IN = "(?i:your|placeholder|example|dummy|fake|change.?me|no.key|not.a.real)"
# What ordinary text may hold by chance. Another long phrase may be a passphrase.
_ORDINARY = re.compile(
    r".{0,7}"
    rf"|(?=.{{,15}}$){_PHRASE}"
    rf"|(?=(?:.*[-_ ])?{_STAND_IN}(?![A-Za-z])){_PHRASE}"
    # An app's own address, as in NEXTAUTH_URL. A webhook's random host name is its key.
    r"|https?://(?![\w.-]*?(?=[A-Za-z]*\d)[A-Za-z\d]{12})[\w.-]+(?::\d+)?(?:/[a-z]{0,15})*"
)


class Secrets:
    def __init__(self, variables: Mapping[str, str]) -> None:
        keys = {name: key for name, key in variables.items() if key and SECRET_NAME.search(name)}
        self._anywhere = {
            form: _MARK
            for key in sorted(keys.values(), key=len, reverse=True)
            if not _ORDINARY.fullmatch(key)
            for form in (key, json.dumps(key)[1:-1])
        }
        self._named = {f"{name}={key}": f"{name}={_MARK}" for name, key in keys.items()}

    def out_of_file(self, content: bytes) -> bytes:
        """An ordinary word stays, since replacing it would break the work that is to be graded."""
        return _replaced(content, self._anywhere)

    def out_of_log(self, line: bytes) -> bytes:
        """An ordinary word may still be a password, so it goes where `env` would print it."""
        return _replaced(self.out_of_file(line), self._named)


def _replaced(content: bytes, replacements: Mapping[str, str]) -> bytes:
    for old, new in replacements.items():
        content = content.replace(os.fsencode(old), os.fsencode(new))
    return content


MAX_BYTES = 512 * MIB
_TAIL_CHARACTERS = 600


class Transcript:
    """Written a line at a time, so that a key split between two reads is still found."""

    def __init__(self, file: IO[bytes], secrets: Secrets) -> None:
        self.summary = LogSummary()
        self.size = 0
        self.tail = ""
        self.replied = False
        # The last error, unless the model has replied since.
        self.failure: Failure | None = None
        self._file, self._secrets = file, secrets
        self._reader = LogReader()
        self._pending = bytearray()

    @property
    def recognised(self) -> bool:
        return self._reader.recognised

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._pending += end + b"\n"
            self.flush()
        # No reader takes a longer line, so its end is dropped.
        if len(self._pending) <= DEFAULT_LIMITS.json_bytes:
            self._pending += rest

    def flush(self) -> None:
        line = self._secrets.out_of_log(bytes(self._pending))
        self._pending.clear()
        self._file.write(line)
        text = line.decode(errors="replace")
        self.tail = (self.tail + text)[-_TAIL_CHARACTERS:]
        value = values.parsed(text) if text.lstrip().startswith(("{", "[")) else None
        for event in self._reader.feed_json(value):
            self.summary.add(event)
            match event:
                case Failure(delegated=False):
                    self.failure = _joined(self.failure, event)
                case Message(role="assistant") | LoggedToolCall():
                    self.replied, self.failure = True, None


def _joined(earlier: Failure | None, later: Failure) -> Failure:
    """A harness's closing line may say only that it failed, and the line before it why."""
    if earlier is None or later.api:
        return later
    said = earlier.text if earlier.api else later.text or earlier.text
    return replace(earlier, text=said, code=f"{earlier.code} {later.code}")
