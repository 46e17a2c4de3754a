"""Which hosts an app may load from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CdnOptions:
    hosts: tuple[str, ...] = ()
