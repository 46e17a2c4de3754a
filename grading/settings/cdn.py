"""Which hosts an app may load from, and where their answers are kept."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator

from grading.variables import Variables, Words, cache_folder, expecting

DEFAULT_HOSTS = (
    *("cdn.tailwindcss.com", "cdn.jsdelivr.net", "esm.run", "unpkg.com", "cdnjs.cloudflare.com"),
    *("esm.sh", "cdn.skypack.dev", "ga.jspm.io", "ajax.googleapis.com", "code.jquery.com"),
    *("stackpath.bootstrapcdn.com", "maxcdn.bootstrapcdn.com", "d3js.org", "cdn.plot.ly"),
    *("fonts.googleapis.com", "fonts.gstatic.com", "fonts.bunny.net", "use.fontawesome.com"),
)
_HOST = re.compile(r"(http://)?[a-z0-9-]+(\.[a-z0-9-]+)*(:[1-9]\d{0,4})?")


def _expanded(typed: tuple[str, ...]) -> tuple[str, ...]:
    names = [name.lower() for name in typed]
    if names == ["none"]:
        return ()
    hosts: list[str] = []
    for name in names or ["default"]:
        if name == "none" or not _HOST.fullmatch(name):
            raise ValueError
        hosts += DEFAULT_HOSTS if name == "default" else [name]
    return tuple(hosts)


class CdnVariables(Variables):
    cdn_hosts: Annotated[
        Words,
        AfterValidator(_expanded),
        expecting('host names such as "unpkg.com,esm.sh", or "none" alone'),
    ] = DEFAULT_HOSTS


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
        hosts = CdnVariables.read(environ).cdn_hosts
        return cls(hosts, str(cache_folder(environ) / "cdn")) if hosts else cls()
