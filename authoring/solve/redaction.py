"""Take the keys that a harness was given out of what it leaves."""

import json
import os
import re
from collections.abc import Mapping

_MARK = "[redacted]"
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR)", re.IGNORECASE)
# What ordinary text may hold by chance: a few characters, or a short word, phrase or number.
_WORD = "(?:[A-Z]?[a-z]+|[A-Z]+)"
_ORDINARY = re.compile(rf".{{0,7}}|(?=.{{,15}}$)(?:{_WORD}(?:[-_ ]{_WORD})*[-_]?)?\d*")


class Secrets:
    def __init__(self, variables: Mapping[str, str]) -> None:
        keys = {name: key for name, key in variables.items() if key and _SECRET_NAME.search(name)}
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
