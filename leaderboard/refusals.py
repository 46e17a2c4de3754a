"""Refusals that end by themselves after a wait, such as a spent quota."""

from datetime import datetime
from math import ceil

from django.utils import timezone

from fullpass_formats.problems import InvalidInput, Problem


class TooMany(InvalidInput):
    """Answered with 429 and Retry-After."""

    def __init__(self, code: str, message: str, until: datetime) -> None:
        super().__init__([Problem(code, message)])
        self.until = until

    @property
    def headers(self) -> dict[str, str]:
        return {"Retry-After": str(max(1, ceil((self.until - timezone.now()).total_seconds())))}
