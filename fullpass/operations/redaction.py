"""Keep the site's secrets out of text that others will read."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from grading.variables import data_folder

REDACTED = "[redacted]"
# A shorter secret would match ordinary words. A password in a URL is redacted at any length.
SHORTEST_SECRET = 4

_OUR_VARIABLES = ("FULLPASS_", "DATABASE_", "REDIS_", "AWS_", "OPENAI_", "ANTHROPIC_", "PG")
_SECRET_VARIABLES = ("_KEY", "_KEY_ID", "_SECRET", "_TOKEN", "PASSWORD")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:|[?&]password=)((?<=:)[^\s/]+(?=@)|(?<==)[^\s&]+)")
_API_TOKEN = re.compile(r"fp_[\w-]{43}")


def _configured_secrets() -> Iterator[str]:
    for name, value in os.environ.items():
        if name.startswith(_OUR_VARIABLES):
            if name.endswith(_SECRET_VARIABLES):
                yield value.strip()
            for _, password in _URL_PASSWORD.findall(value):
                yield from (password, unquote(password))
    # The file is read directly, because asking the settings for the key would create it.
    with suppress(OSError):
        yield (data_folder() / "secret").read_text().strip()


def redact(text: str) -> str:
    # Longest first, as one secret may contain another.
    for secret in sorted(_configured_secrets(), key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, REDACTED)
    return _API_TOKEN.sub(REDACTED, _URL_PASSWORD.sub(rf"\1{REDACTED}", text))
