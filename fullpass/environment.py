"""Read settings from the environment, and refuse values that make no sense."""

import os
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from django.core.exceptions import ImproperlyConfigured

ESCAPE_PASSWORD = "Percent-encode any / # ? or @ in a password."


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def words(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def flag(name: str, default: bool = False) -> bool:
    value = text(name, str(default)).lower()
    if value not in ("0", "1", "false", "true"):
        raise ImproperlyConfigured(f"{name} must be 1 or 0, not {value!r}.")
    return value in ("1", "true")


def number(name: str, default: int, minimum: int = 1) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or int(value) < minimum:
        raise ImproperlyConfigured(f"{name} must be a whole number from {minimum}, not {value!r}.")
    return int(value)


def data_folder() -> Path:
    default = Path(text("XDG_DATA_HOME", "~/.local/share"), "fullpass")
    return Path(text("FULLPASS_DATA", str(default))).expanduser().resolve()


@cache
def stored_secret(path: Path) -> str:
    """The secret kept in `path`. The first process to ask makes it, and all others agree."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    return path.read_text().strip()


def address(name: str, *schemes: str) -> SplitResult | None:
    """A URL with a host. The error does not quote it, as it may hold a password."""
    if not text(name):
        return None
    with suppress(ValueError):
        url = urlsplit(text(name))
        if url.scheme in schemes and url.hostname and url.port != 0:
            return url
    hint = f" {ESCAPE_PASSWORD}" if "@" in text(name) else ""
    raise ImproperlyConfigured(f"{name} must be an address that starts with {schemes[0]}://.{hint}")
