"""Which hosts an app may load from, and where their answers are kept."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fullpass_formats.problems import InvalidInput, Problem

DEFAULT_HOSTS = (
    *("cdn.tailwindcss.com", "cdn.jsdelivr.net", "esm.run", "unpkg.com", "cdnjs.cloudflare.com"),
    *("esm.sh", "cdn.skypack.dev", "ga.jspm.io", "ajax.googleapis.com", "code.jquery.com"),
    *("stackpath.bootstrapcdn.com", "maxcdn.bootstrapcdn.com", "d3js.org", "cdn.plot.ly"),
    *("fonts.googleapis.com", "fonts.gstatic.com", "fonts.bunny.net", "use.fontawesome.com"),
)
_HOST = re.compile(r"(http://)?[a-z0-9-]+(\.[a-z0-9-]+)*(:[1-9]\d{0,4})?")


@dataclass(frozen=True)
class CdnOptions:
    """Nothing is fetched unless asked for: the default hosts come with `from_environment`."""

    # Each is `name` or `name:port`, reached by HTTPS unless it starts with `http://`.
    hosts: tuple[str, ...] = ()
    # The folder for cached answers. Needed if there are hosts.
    cache: str = ""

    def __post_init__(self) -> None:
        if self.hosts and not self.cache:
            raise ValueError("CDN hosts need a cache folder.")

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> Self:
        names = environ.get("FULLPASS_CDN_HOSTS", "").lower().replace(",", " ").split()
        if names == ["none"]:
            return cls()
        hosts: list[str] = []
        for name in names or ["default"]:
            if name == "none" or not _HOST.fullmatch(name):
                message = 'Give host names such as "unpkg.com,esm.sh", or "none" alone.'
                raise InvalidInput([Problem("bad_setting", message, "FULLPASS_CDN_HOSTS")])
            hosts += DEFAULT_HOSTS if name == "default" else [name]
        return cls(tuple(hosts), str(cache_folder(environ) / "cdn"))


def cache_folder(environ: Mapping[str, str]) -> Path:
    return _named_folder(environ).expanduser().absolute()


def _named_folder(environ: Mapping[str, str]) -> Path:
    if named := environ.get("FULLPASS_CACHE", "").strip():
        return Path(named)
    if data := environ.get("FULLPASS_DATA", "").strip():
        return Path(data) / "cache"
    return Path(environ.get("XDG_CACHE_HOME") or "~/.cache") / "fullpass"
